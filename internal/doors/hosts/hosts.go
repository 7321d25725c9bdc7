// Package hosts is the registry of the programs that backstay attaches to. Nothing above it names one.
package hosts

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/backstay/backstay/internal/doors/hook"
	"github.com/backstay/backstay/internal/doors/hook/claudecode"
	"github.com/backstay/backstay/internal/doors/hook/codex"
	"github.com/backstay/backstay/internal/doors/hook/openclaw"
	"github.com/backstay/backstay/internal/engine"
	"github.com/backstay/backstay/internal/pure/model"
)

// All lists every host. Where two claim a transcript, the later one has it.
func All() []hook.Host {
	return []hook.Host{
		claudecode.Host(),
		codex.Host(),
		openclaw.Host(),
	}
}

// Names lists what commands take.
func Names() (names []string) {
	for _, h := range All() {
		names = append(names, h.Name)
	}
	return names
}

// Named finds a host by its name.
func Named(name string) (hook.Host, bool) {
	if i := slices.Index(Names(), name); i >= 0 {
		return All()[i], true
	}
	return hook.Host{}, false
}

// Installed lists the hosts whose program is on PATH, or whose settings folder exists.
func Installed(env engine.Environ) []hook.Host {
	return slices.DeleteFunc(All(), func(h hook.Host) bool {
		if _, err := exec.LookPath(h.Program); err == nil {
			return false
		}
		dir, err := h.Folder(env)
		info, missing := os.Stat(dir)
		return err != nil || missing != nil || !info.IsDir()
	})
}

// Conversation is the one in which a host has run the calling command, if one has.
func Conversation(env engine.Environ) string {
	if id := env.Get(hook.ConversationVariable); id != "" {
		return id
	}
	for _, h := range All() {
		if id := env.Get(h.ConversationVariable); h.ConversationVariable != "" && id != "" {
			return id
		}
	}
	return ""
}

// Resume gives the command line that goes on with a conversation, or nil if argv is no host's that can.
func Resume(argv []string, conversation string) []string {
	for _, h := range All() {
		if h.Resume != nil && filepath.Base(argv[0]) == h.Program {
			return h.Resume(argv, conversation)
		}
	}
	return nil
}

// Equip gives the engine what only hosts know.
func Equip(o engine.Options) engine.Options {
	o.Conversation = Conversation(o.Environ)
	o.NeverRan = func(c model.HostCall) bool {
		neverRan := transcriptsAt(c.Transcript).NeverRan
		return neverRan != nil && neverRan(c)
	}
	o.Branch = func(b model.Branching) (string, error) {
		if branch := transcriptsAt(b.Of.Path).Branch; branch != nil {
			return branch(b)
		}
		return "", errors.New("its host cannot start from a saved conversation")
	}
	o.ReadTalk = func(path, bookmark string, maxBytes int) (model.Talk, error) {
		if read := transcriptsAt(path).Read; read != nil {
			return read(path, bookmark, maxBytes)
		}
		return model.Talk{}, errors.New("its host keeps it in a form that backstay does not read")
	}
	env := o.Environ
	o.Residence = func(folder string) (found *engine.Residence) {
		for _, h := range All() {
			if found == nil && h.Residence != nil {
				found = h.Residence(env, folder)
			}
		}
		return found
	}
	return o
}

func transcriptsAt(path string) hook.Transcripts {
	if isGateways(path) {
		return gatewayTranscripts()
	}
	for _, h := range slices.Backward(All()) {
		if t := h.Transcripts; t.Owns != nil && t.Owns(path) {
			return t
		}
	}
	return hook.Transcripts{}
}
