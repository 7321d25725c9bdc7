package clients_test

import (
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/creack/pty"

	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/internal/pure/loop"
	"github.com/backstay/backstay/test/claude"
	"github.com/backstay/backstay/test/provider"
)

const (
	nudgedAt = 5
	pausedAt = 2*nudgedAt + loop.Refusals
	// forEver is past the pause, and lets a loop that nothing stops end.
	forEver = pausedAt + 2
)

// stuck is a model that heeds no warning.
func (w *world) stuck() []*provider.Server {
	return []*provider.Server{provider.New(w.T, func(r provider.Request) provider.Reply {
		if !r.HasTools || len(r.Results()) >= forEver {
			return provider.Reply{Text: finalText}
		}
		return provider.Reply{Calls: w.client.shell("./step.sh 1")}
	})}
}

// wantLoop checks after how many rounds the model was first nudged, if ever, and how many there were.
func (w *world) wantLoop(model *provider.Server, nudged, rounds int) {
	w.T.Helper()
	requests, got := model.Requests(), 0
	if i := slices.IndexFunc(requests, func(r provider.Request) bool { return strings.Contains(r.Text(), "times in a row") }); i >= 0 {
		got = len(requests[i].Results())
	}
	h := requests[len(requests)-1].Header
	w.T.Logf("User-Agent: %q, Originator: %q", h.Get("User-Agent"), h.Get("Originator"))
	if got != nudged || w.Lines("effects") != rounds {
		w.T.Errorf("it was nudged after %d of %d rounds, want %d of %d", got, w.Lines("effects"), nudged, rounds)
	}
}

func TestHeadlessLoopIsNudgedAndThenPaused(t *testing.T) {
	each(t, hosts, func(t *testing.T, w *world) {
		models := w.stuck()
		front := newTap(t, w.serve("when_shaky", models))
		if p := w.start(front.route); p.Wait() == 0 || !strings.Contains(p.Output(), "backstay resume") {
			t.Errorf("it exited %d, and should fail and say how to go on:\n%s", p.Wait(), tail(p.Output()))
		}
		w.wantLoop(models[0], nudgedAt, pausedAt)
		sent := front.passed()
		if got := len(models[0].Requests()); got != pausedAt || len(sent) <= got {
			t.Fatalf("the model got %d of %d requests, want the first %d", got, len(sent), pausedAt)
		}
		for _, p := range sent[pausedAt:] {
			if p.status != http.StatusBadRequest {
				t.Errorf("a request after the pause got %d", p.status)
			}
		}
	})
}

func TestUnguardedLoopGoesOn(t *testing.T) {
	each(t, hosts, func(t *testing.T, w *world) {
		models := w.stuck()
		if p := w.start(w.serve("when_shaky", models, failpoint.Loops)); p.Wait() != 0 {
			t.Errorf("it failed:\n%s", tail(p.Output()))
		}
		w.wantLoop(models[0], 0, forEver)
	})
}

// The gateway has only a host's headers to tell that a person is there, who can stop it themselves.
func TestLoopAtATerminalIsOnlyNudged(t *testing.T) {
	each(t, hosts, func(t *testing.T, w *world) {
		models := w.stuck()
		front := newTap(t, w.serve("when_shaky", models))
		w.startAtTerminal(front.route)
		w.Await("the loop to end or be paused", func() bool {
			return slices.ContainsFunc(front.passed(), func(p passed) bool { return p.status == http.StatusBadRequest }) ||
				slices.ContainsFunc(models[0].Requests(), func(r provider.Request) bool { return len(r.Results()) == forEver })
		})
		w.wantLoop(models[0], nudgedAt, forEver)
	})
}

func (w *world) startAtTerminal(r route) {
	if w.client.name == claudeCode.name { // it would ask before it used a new ANTHROPIC_API_KEY
		claude.New(w.T).Conversation(w.Dir, "ANTHROPIC_BASE_URL="+r.url, "ANTHROPIC_API_KEY=", "ANTHROPIC_AUTH_TOKEN="+r.key).Interactive("--allowedTools", "Bash").Type(prompt)
		return
	}
	u := codexUser(w.T, w.Dir, r)
	cmd, log := u.Command(w.Dir, u.Env("DUMMY_KEY="+r.key), u.Binary, "--no-daemon", prompt), u.NewLog()
	tty, err := pty.StartWithSize(cmd, &pty.Winsize{Rows: 50, Cols: 120})
	u.Must(err)
	w.T.Cleanup(func() { tty.Close() })
	u.Watch(cmd, log.Name())
	go func() {
		defer log.Close()
		_, _ = io.Copy(log, tty)
	}()
}
