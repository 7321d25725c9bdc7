package engine

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/backstay/backstay/internal/capabilities/credential"
	"github.com/backstay/backstay/internal/pure/config"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/plain"
	"github.com/backstay/backstay/internal/system/workspace"
)

type (
	// Keyring holds the keys of an upstream.
	Keyring = credential.Ring
	// Key is one of them.
	Key = credential.Key
)

// Keyring is shared by all upstreams with the same sources, so that one refresh serves them all.
func (e *Engine) Keyring(c config.Credentials) *Keyring {
	name := fmt.Sprintf("%#v", c.Sources)
	ring, found := e.keyrings.Load(name)
	if !found {
		ring, _ = e.keyrings.LoadOrStore(name, credential.NewRing(c.Sources, credential.Place{
			Getenv: e.options.Environ.Get, ReadFile: e.readKeyFile, Run: e.runKeyCommand,
			Kept: e.Files().Keys(), Locks: e.home.KeyLocks(), Now: e.clock.Now, Learn: e.redactor.Learn,
			IsToken: func(secret string) bool {
				if e.store == nil { // a stranger has no gateway
					return false
				}
				tokens, err := e.Tokens()
				_, ok := tokens.Bearer(secret)
				return err == nil && ok
			},
			Changed: func(news string) {
				if e.store != nil {
					_ = e.NoteModel(context.Background(), "", news) // the new key works without it
				}
			},
		}))
	}
	return ring.(*Keyring)
}

// MissingKeys says which variables and files that should hold a key do not. It runs no command.
func (e *Engine) MissingKeys() (missing []string) {
	for _, name := range e.Config().KeysFrom(config.KeyEnv) {
		if e.options.Environ.Get(name) == "" {
			missing = append(missing, "key_env "+name+" is not set here")
		}
	}
	for _, path := range e.Config().KeysFrom(config.KeyFile) {
		if _, err := e.readKeyFile(path); err != nil {
			missing = append(missing, "a key_file cannot be read: "+err.Error())
		}
	}
	return slices.Compact(missing)
}

func (e *Engine) checkGateway(context.Context) (Health, string, error) {
	if missing := e.MissingKeys(); len(missing) > 0 {
		return Warning, strings.Join(missing, "; "), nil
	}
	return Well, fmt.Sprintf("%s and %s are pinned", plain.Count(len(e.Config().Models), "model"), plain.Count(len(e.Config().APIs), "API")), nil
}

func (e *Engine) readKeyFile(path string) ([]byte, error) {
	if rest, inHome := strings.CutPrefix(path, "~/"); inHome {
		path = workspace.Under(e.options.Environ.Get("HOME"), rest)
	}
	return readAtMost(workspace.Under(e.root, path), credential.MaxKeyBytes+1)
}

// runKeyCommand passes on nothing that the command says, which may hold a secret of any shape.
func (e *Engine) runKeyCommand(ctx context.Context, command string) ([]byte, error) {
	result, _, err := e.runScript(ctx, model.Script{Text: command, Dir: e.root, Pins: e.pinsOf(command), Ruled: true}, nil)
	if err == nil && result.Code != 0 {
		err = fmt.Errorf("it %s; run it yourself to see why", result.Exit)
	}
	return result.Output, err
}
