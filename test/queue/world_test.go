package queue_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/backstay/backstay/internal/pure/queue"
	"github.com/backstay/backstay/test/rig"
)

func TestMain(m *testing.M) { os.Exit(rig.Main(m.Run)) }

// agent is one member of a team. All members' workspaces are side by side, so ../effects is the outside world's count.
type agent struct{ *rig.World }

func config(name string, more ...string) string {
	return fmt.Sprintf("[agent]\nname = %q\n[team]\nname = \"crew\"\n%s\n", name, strings.Join(more, "\n"))
}

// team makes the agents ann and bob.
func team(t *testing.T, more ...string) (ann, bob agent) {
	t.Helper()
	t.Parallel()
	ann = agent{rig.New(t, config("ann", more...))}
	return ann, ann.member("bob", config("bob", more...))
}

func (a agent) member(name, toml string) agent {
	a.T.Helper()
	other := a.With()
	other.Dir = filepath.Join(filepath.Dir(a.Dir), name)
	other.Write("backstay.toml", toml)
	other.Backstay("init").Want(0)
	return agent{other}
}

func (a agent) add(id string, flags ...string) {
	a.T.Helper()
	a.Backstay(append([]string{"queue", "add", "the goal of " + id, "--id", id}, flags...)...).Want(0)
}

// claim takes the next task, which must be the one wanted, and returns the world under that claim.
func (a agent) claim(want string, flags ...string) agent {
	a.T.Helper()
	if got := a.Backstay(append([]string{"queue", "claim", "--lease", "1h"}, flags...)...).Want(0).Stdout; got != want+"\n" {
		a.T.Fatalf("claimed %q, want %s", got, want)
	}
	return agent{a.With("BACKSTAY_CLAIM=" + want)}
}

func (a agent) done(result string) rig.Result {
	a.T.Helper()
	return a.Backstay("queue", "done", "--result", result)
}

func (a agent) wantNothingToClaim(texts ...string) {
	a.T.Helper()
	a.Backstay("queue", "claim").Want(3, texts...)
}

func (a agent) show(id string) (d queue.Detail) {
	a.T.Helper()
	if err := json.Unmarshal([]byte(a.Backstay("queue", "show", id, "--json").Want(0).Stdout), &d); err != nil {
		a.T.Fatal(err)
	}
	return d
}

func (a agent) want(state queue.State, ids ...string) {
	a.T.Helper()
	for _, id := range ids {
		if d := a.show(id); d.State != state {
			a.T.Fatalf("%s is %s, want %s:\n%s", id, d.State, state, d.Text())
		}
	}
}

func (a agent) wantResult(id, text string) {
	a.T.Helper()
	if d := a.show(id); d.State != queue.Done || d.Texts[d.Result] != text {
		a.T.Fatalf("want %s done with %q:\n%s", id, text, d.Text())
	}
}

// work starts a worker that runs shell text.
func (a agent) work(script string, flags ...string) *rig.Process {
	a.T.Helper()
	return a.Start(append(append([]string{"backstay", "work", "--grace", "1s"}, flags...), "--", "sh", "-c", script)...)
}

// question is the id of the one that is open.
func (a agent) question() string {
	a.T.Helper()
	s := a.Status()
	open := slices.Concat(s.Escalations, s.Approvals)
	if len(open) != 1 {
		a.T.Fatalf("want one open question, got %+v", open)
	}
	return open[0].ID
}

// pause is shell text that says that it has come this far, and waits to be let go.
const pause = `echo >> ../paused; until [ -e ../go ]; do sleep 0.02; done`

func (a agent) awaitPause() {
	a.T.Helper()
	a.AwaitLines("../paused", 1)
}

func (a agent) letGo() { a.Write("../go", "") }

// awaitClaim takes a task as soon as it is free.
func (a agent) awaitClaim(want string) agent {
	a.T.Helper()
	a.Await(want, func() bool { return a.Backstay("queue", "claim", "--lease", "1h").Stdout == want+"\n" })
	return agent{a.With("BACKSTAY_CLAIM=" + want)}
}

// freeze stops a worker with all that it has started, at a moment when none of them is writing to the store.
func (a agent) freeze(p *rig.Process) {
	a.T.Helper()
	if a.Database == "" { // a server cuts a frozen writer off by itself
		defer a.LockStore()()
	}
	p.SignalGroup(syscall.SIGSTOP)
}

func wantSoundLedgers(agents ...agent) {
	for _, a := range agents {
		a.T.Helper()
		a.Sh("backstay doctor | grep history").Want(0, "the hash chain holds, and the ledger agrees with it")
	}
}
