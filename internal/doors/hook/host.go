package hook

import (
	"context"
	"encoding/json"
	"fmt"
	"path/filepath"

	"github.com/backstay/backstay/internal/engine"
	"github.com/backstay/backstay/internal/pure/call"
	"github.com/backstay/backstay/internal/pure/model"
)

// Host is all that backstay knows of one program that runs agents.
type Host struct {
	// Name is what commands take, Title what people call it, and Program its command.
	Name, Title, Program string
	// Folder holds the user's settings for it, and Skills the user's skills. Neither need exist.
	Folder, Skills func(engine.Environ) (string, error)

	// Attach and Detach return the files that they changed, or would in a dry run. Both are safe to repeat.
	Attach func(env engine.Environ, l Launcher, dryRun bool) ([]Change, error)
	Detach func(engine.Environ) ([]Change, error)
	// AfterAttach is what the user must do before new hooks take effect.
	AfterAttach string
	// Check says whether the hooks would fire in a folder. If there are none, its detail is NotAttached.
	Check func(ctx context.Context, env engine.Environ, dir string) (engine.Health, string)
	// Prove, if there is one, starts the host to see the hooks fire. An error means that it could not tell.
	Prove func(context.Context, *Trial) (engine.Health, string, error)
	// Trusted and TrustCopy are for a host that runs only the hooks which its user has trusted.
	// The first says whether the user has. The second carries that over to a drill's scratch HOME.
	Trusted   func(engine.Environ) bool
	TrustCopy func(context.Context, *Trial) error

	// CallOf is the call that Read would find in a payload with this tool and input.
	CallOf func(tool string, input json.RawMessage) call.Call
	// Read takes a payload apart. Even with an error it returns an Exchange, to word the answer.
	Read func(payload []byte, env engine.Environ) (Exchange, error)
	// ConversationVariable, if there is one, tells the agent's commands which conversation runs them.
	ConversationVariable string
	// Resume, if there is one, turns a command line of Program into one that goes on with a conversation, or nil.
	Resume      func(argv []string, conversation string) []string
	Transcripts Transcripts
	// Residence, if there is one, says what the host keeps for a folder that is its own workspace, or gives nil.
	Residence func(env engine.Environ, folder string) *engine.Residence
}

// NotAttached is what Check says of a host that has none of backstay's hooks.
const NotAttached = "not attached"

// ConversationVariable names the conversation for which backstay runs one of its own commands.
const ConversationVariable = "BACKSTAY_CONVERSATION"

// Launcher says how a host is to start backstay.
type Launcher struct {
	Binary string // absolute path of backstay
	Home   string // BACKSTAY_HOME to default to, or "" for none
}

// Change is what attach or detach does to one file.
type Change struct {
	Path string `json:"path"`
	// What reads after "will" or "would", as in "add hooks for Stop".
	What string `json:"what"`
}

// Transcripts reads a host's own record of its conversations. Any of it may be nil.
// engine.Options says what the last three do.
type Transcripts struct {
	Owns     func(path string) bool
	NeverRan func(model.HostCall) bool
	Branch   func(model.Branching) (string, error)
	Read     func(path, bookmark string, maxBytes int) (model.Talk, error)
}

// UserFolder is the folder that variable names, or else the one at inHome under HOME.
func UserFolder(env engine.Environ, variable, inHome string) (string, error) {
	if dir := env.Get(variable); variable != "" && dir != "" {
		return filepath.Abs(dir)
	}
	if env.Get("HOME") == "" {
		return "", fmt.Errorf("cannot find ~/%s, as HOME is not set", inHome)
	}
	return filepath.Abs(filepath.Join(env.Get("HOME"), inHome))
}
