package codex

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/backstay/backstay/internal/doors/hook"
	"github.com/backstay/backstay/internal/engine"
)

const configName = "config.toml"

// trusted reports whether the user has trusted a hook before tool calls. Only Codex can
// tell whether that trust is of today's command, and doctor asks it.
func trusted(env engine.Environ) bool {
	dir, err := folder(env)
	if err != nil {
		return false
	}
	var c struct {
		Hooks struct {
			State map[string]struct {
				Hash string `toml:"trusted_hash"`
			}
		}
	}
	text, _ := os.ReadFile(filepath.Join(dir, configName))
	_ = toml.Unmarshal(text, &c) // a file that cannot be read trusts nothing
	for key, state := range c.Hooks.State {
		if strings.Contains(key, settings.Name+":pre_tool_use:") && state.Hash != "" {
			return true
		}
	}
	return false
}

// trustCopy writes, in a scratch HOME, what Codex does when its user trusts backstay's hooks.
func trustCopy(ctx context.Context, t *hook.Trial) error {
	var entries strings.Builder
	err := withAppServer(ctx, t, nil, func(_ *appServer, l listing) error {
		for _, h := range l.Hooks {
			if settings.Owns(h.Command) && h.TrustStatus == "untrusted" {
				fmt.Fprintf(&entries, "\n[hooks.state.%q]\ntrusted_hash = %q\n", h.Key, h.CurrentHash)
			}
		}
		return nil
	})
	dir, noFolder := folder(t.Environ)
	if err = errors.Join(err, noFolder); err != nil {
		return err
	}
	file, err := os.OpenFile(filepath.Join(dir, configName), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	_, err = file.WriteString(entries.String())
	return errors.Join(err, file.Close())
}
