package codex

import (
	"context"
	"fmt"
	"net"
	"slices"
	"strings"

	"github.com/backstay/backstay/internal/doors/hook"
	"github.com/backstay/backstay/internal/engine"
)

// prove asks Codex's app server what it makes of the hooks, and then has it start a turn.
// That turn is not saved, and its model is a port of this process that never answers.
func prove(ctx context.Context, t *hook.Trial) (health engine.Health, found string, err error) {
	deadEnd, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", "", err
	}
	defer deadEnd.Close()
	flags := []string{"-c", `model_provider="backstay"`,
		"-c", fmt.Sprintf(`model_providers.backstay={name="backstay",base_url="http://%s/v1",wire_api="responses"}`, deadEnd.Addr())}
	err = withAppServer(ctx, t, flags, func(server *appServer, l listing) error {
		if health, found = engine.Broken, l.problem(); found != "" {
			return nil
		}
		var started struct{ Thread struct{ ID string } }
		server.ask("thread/start", object{"ephemeral": true, "sandbox": "read-only", "cwd": t.Scratch}, &started)
		if server.ask("turn/start", object{"threadId": started.Thread.ID, "input": []object{{"type": "text", "text": "backstay doctor"}}}, new(any)); server.err != nil {
			return server.err
		}
		go server.ignore()
		if found = "Codex trusts the hooks, but started a turn and none reached backstay. See why with /hooks in codex"; t.Await(ctx) {
			health, found = engine.Well, "Codex trusts every hook, and fired one in a trial"
		}
		return nil
	})
	return health, found, err
}

// listing is what Codex would run in one folder.
type listing struct {
	Hooks []struct {
		EventName, Command, TrustStatus string
		Key, CurrentHash                string
		Enabled                         bool
	}
	Warnings []string
}

func (l listing) problem() string {
	var missing, untrusted, disabled []string
	for _, event := range settings.Events {
		state := &missing
		for _, h := range l.Hooks {
			switch {
			case state == nil || !strings.EqualFold(h.EventName, event) || !settings.Owns(h.Command):
			case !slices.Contains([]string{"trusted", "managed"}, h.TrustStatus):
				state = &untrusted
			case !h.Enabled:
				state = &disabled
			default:
				state = nil
			}
		}
		if state != nil {
			*state = append(*state, event)
		}
	}
	switch {
	case len(missing) > 0 && len(l.Warnings) > 0:
		return "Codex does not load the hooks, so no call is guarded. It says: " + strings.Join(l.Warnings, "; ")
	case len(missing) > 0:
		return "Codex does not load the hooks for " + strings.Join(missing, ", ") + ". Check that its hooks feature is on, and that no policy forbids a user's hooks"
	case len(untrusted) > 0:
		return "the hooks for " + strings.Join(untrusted, ", ") + " are not trusted, so Codex skips them. To guard its calls, " + trustStep
	case len(disabled) > 0:
		return "the hooks for " + strings.Join(disabled, ", ") + " are switched off. Switch them on with /hooks in codex"
	}
	return ""
}
