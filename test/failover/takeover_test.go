//go:build linux

package failover_test

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/test/machine"
)

const writer = `
backstay do --key first -- sh -c 'echo first >>"$OUTSIDE/effects"'
[ "$here" = a ] || exit 0
echo draft >report
mkdir -p node_modules/x && echo "Ask Dana first." >"$HOME/notes.md"
until_told go-on
backstay do --key second -- sh -c 'echo second >>"$OUTSIDE/effects"'
echo final >report
echo done >"$OUTSIDE/written"
sleep 600`

func TestStandbyOnAnotherMachineGoesOnWithTheFiles(t *testing.T) {
	withControl(t, func(t *testing.T, control bool) {
		f := newFleet(t, writer, "every = '1s'", "[memory]", "paths = ['~/notes.md']")
		a, b := f.Add("a"), f.Add("b")
		if control {
			b.World = b.Unprotected(failpoint.Arrival)
		}
		b.Write("mine", "only on b")
		must(t, os.WriteFile(filepath.Join(b.User, "notes.md"), []byte("An older note.\n"), 0o600))
		holder := f.run(a)
		f.awaitSeated(a, "report", "draft")
		a.Await("the memory", func() bool {
			return strings.Contains(a.Backstay("checkpoint", "share").Stderr+a.Backstay("memory", "list").Stdout, "notes.md")
		})
		standby := f.standBy(b)
		// The holder can share no more, and then does more.
		a.Sh(`mount -t tmpfs -o ro none "$OUTSIDE/shared"`).Want(0)
		f.tell("go-on")
		f.await(a, "written", "done")
		awaitSaid(a, holder, "checkpoints are not being shared")
		a.Await("the status", func() bool { return strings.Contains(a.Backstay("status").Stdout, "UNSHARED") })
		a.Signal(syscall.SIGKILL)

		standby.Wait().Want(0)
		want(t, "effects", f.read("effects"), "first\nsecond\n")
		if control {
			want(t, "the report without the protection", b.Read("report"), "")
			return
		}
		want(t, "the report", b.Read("report"), "draft\n")
		b.Sh(`cat "$HOME/notes.md"`).Want(0, "Ask Dana first.")
		wantIn(t, f.read("brief-b"), "moved from a to b", "may lack what was written", "No newer one could be had", "go by the record: second (confirmed)", "node_modules")
		want(t, "what b had", b.Read("mine"), "")
		b.Backstay("undo").Want(0)
		want(t, "what b had, after an undo", b.Read("mine"), "only on b")
	})
}

// ranOnA leaves two checkpoints of a's in the shared place, of which b has fetched nothing.
func ranOnA(t *testing.T) (f fleet, a, b *machine.Machine) {
	f = newFleet(t, `[ "$here" = b ] || echo line >>report`)
	a, b = f.Add("a"), f.Add("b")
	f.run(a).Wait().Want(0)
	f.run(a).Wait().Want(0)
	return f, a, b
}

func TestTakeoverThatIsKilledIsDoneAgain(t *testing.T) {
	f, a, b := ranOnA(t)
	plain := b.World
	for _, point := range []failpoint.Point{failpoint.AfterMovePlanned, failpoint.AfterMoveApplied, failpoint.BeforeSeated} {
		b.World = plain.KilledAt(point)
		if code := f.run(b, "--standby").Wait().Code; code != 137 {
			t.Fatalf("at %s it exited %d", point, code)
		}
	}
	b.World = plain
	f.run(b).Wait().Want(0, "as it was left there")
	want(t, "the report", b.Read("report"), a.Read("report"))
}

func TestAgentDoesNotStartWithoutFilesThatAreOnlyOutOfReach(t *testing.T) {
	f, _, b := ranOnA(t)
	b.Sh(`mount -t tmpfs none "$OUTSIDE/shared"`).Want(0)
	b.Sh(`echo edit >edited; backstay checkpoint; test -z "$(ls "$OUTSIDE/shared")"`).Want(0, "Check that it is mounted")
	f.run(b, "--max-restarts", "1").Wait().Want(model.ExitOwnFailure, "its files from a cannot be had", "--keep-files")
	want(t, "starts", f.read("starts"), "a\na\n")
	f.run(b, "--keep-files").Wait().Want(0)
	wantIn(t, f.read("brief-b"), "NO FILES came with it")
}

func TestLostCheckpointIsNamedAndAnOlderOneUsed(t *testing.T) {
	f := newFleet(t, `[ "$here" = b ] || echo line >>report`)
	a, b := f.Add("a"), f.Add("b")
	f.run(a).Wait().Want(0)
	a.Sh(`ls "$OUTSIDE"/shared/*/* >"$HOME/first"`).Want(0)
	f.run(a).Wait().Want(0)
	a.Sh(`rm $(ls "$OUTSIDE"/shared/*/* | grep -vFf "$HOME/first")`).Want(0)
	f.run(b).Wait().Want(0)
	want(t, "the report", b.Read("report"), "line\n")
	wantIn(t, f.read("brief-b"), "may lack what was written", "cannot be read", "is missing")
}

// slowAction stops a's attempt short of its effect. Its flags go between the two halves.
const slowAction = `
backstay do --key pay --probe 'grep -q pay "$OUTSIDE/effects" || exit 3' --settle 100ms `

const slowEffect = ` -- sh -c '
  if [ "$BACKSTAY_EPOCH" = 1 ]; then echo begun >"$OUTSIDE/begun"; until [ -e "$OUTSIDE/late" ]; do sleep 0.02; done; fi
  [ "$BACKSTAY_EPOCH" -ge "$(cat "$OUTSIDE/fence" 2>/dev/null || echo 0)" ] && echo pay >>"$OUTSIDE/effects"
  echo tried >"$OUTSIDE/tried-$BACKSTAY_EPOCH"'`

func TestHolderThatCannotRenewIsGoneBeforeTheStandbyStartsAndShowsItsDead(t *testing.T) {
	withControl(t, func(t *testing.T, control bool) {
		f := newFleet(t, "trap '' TERM"+slowAction+slowEffect)
		a, b := f.Add("a"), f.Add("b")
		if control {
			a.World = a.Unprotected(failpoint.SelfStop)
		}
		holder := f.run(a)
		f.await(a, "begun", "begun")
		standby := f.standBy(b)
		a.Cut()
		f.await(b, "starts", "b")
		alive := false
		for _, p := range a.Processes() {
			alive = alive || p.Name == "agent" || p.Name == "sh"
		}
		if want(t, "a's agent lives beside b's", alive, control); control {
			return
		}
		// Only a can show that its attempt is dead.
		awaitSaid(b, standby, "waits for")
		want(t, "effects", f.read("effects"), "")
		a.Heal()
		holder.Wait().Want(model.ExitFenced, "could not be renewed in time")
		standby.Wait().Want(0)
		want(t, "effects", f.read("effects"), "pay\n")
	})
}

func TestHolderThatNobodyReplacedGoesOn(t *testing.T) {
	f := newFleet(t, slowAction+slowEffect)
	a := f.Add("a")
	holder := f.run(a)
	f.await(a, "begun", "begun")
	a.Cut()
	awaitSaid(a, holder, "could not be renewed")
	a.Heal()
	holder.Wait().Want(0)
	want(t, "effects", f.read("effects"), "pay\n")
}

func TestRaisedFenceLetsAFrozenMachinesAttemptBeProvedAbsent(t *testing.T) {
	const raise = `echo "$BACKSTAY_EPOCH" >"$OUTSIDE/fence"`
	withControl(t, func(t *testing.T, control bool) {
		f := newFleet(t, slowAction+`--fence '`+raise+`'`+slowEffect)
		a, b := f.Add("a"), f.Add("b")
		effects := "pay\n"
		if control {
			b.World, effects = b.Unprotected(failpoint.RaiseFence), "pay\npay\n"
		}
		f.run(a)
		f.await(a, "begun", "begun")
		standby := f.standBy(b)
		a.Signal(syscall.SIGSTOP)
		standby.Wait().Want(0)
		f.tell("late")
		thaw(a, "sh", "sleep")
		f.await(a, "tried-1", "tried")
		want(t, "effects", f.read("effects"), effects)
	})
}

func TestRulesFenceThatFailsProvesNothing(t *testing.T) {
	f := newFleet(t, `backstay do --key pay -- ./pay rent`,
		"[[rule]]", "action = 'pay'", "match = './pay {what}'", "probe = 'exit 3'", "settle = '10ms'", `fence = './raise {what}'`)
	f.Files["pay"] = "#!/bin/sh\necho $BACKSTAY_EPOCH >>\"$OUTSIDE/attempts\"\n[ $BACKSTAY_EPOCH != 1 ] || sleep 600"
	f.Files["raise"] = "#!/bin/sh\ntest -e \"$OUTSIDE/up-$1\""
	a, b := f.Add("a"), f.Add("b")
	f.run(a)
	f.await(a, "attempts", "1")
	standby := f.standBy(b)
	a.Signal(syscall.SIGKILL)
	awaitSaid(b, standby, "waits for")
	b.Backstay("log", "pay").Want(0, "its fence could not be raised")
	want(t, "attempts", f.read("attempts"), "1\n")
	f.tell("up-rent")
	standby.Wait().Want(0)
	b.Backstay("log", "pay").Want(0, "its fence was raised", "proved it absent")
}

const worker = `
[ "$here" = a ] || exec sleep 600
trap 'echo last words >report; exit 1' TERM
backstay do --key slow -- sh -c 'echo begun >"$OUTSIDE/begun"; until [ -e "$OUTSIDE/finish" ]; do sleep 0.02; done; echo slow >>"$OUTSIDE/effects"'
while :; do sleep 0.05; done`

func TestHandoverDrainsAndLosesNothing(t *testing.T) {
	withControl(t, func(t *testing.T, control bool) {
		f := newFleet(t, worker)
		a, b := f.Add("a"), f.Add("b")
		if control {
			a.World = a.Unprotected(failpoint.Drain)
		}
		holder := f.run(a)
		f.await(a, "begun", "begun")
		f.standBy(b)
		handover := b.Start("backstay", "handover")
		if control {
			handover.Wait().Want(model.ExitUnknown, "Cut off, and unknown: slow")
			return
		}
		awaitSaid(a, holder, "giving slow")
		f.tell("finish")
		handover.Wait().Want(0, "b has the agent", "as it was left there")
		holder.Wait().Want(0, "handed over")
		want(t, "the report", b.Read("report"), "last words\n")
		b.Backstay("status", "--json").Want(0, `"state": "confirmed"`)
		want(t, "effects", f.read("effects"), "slow\n")
	})
}

func TestHandoverThatCannotBeMadeSaysSoAndTheAgentGoesOn(t *testing.T) {
	f := newFleet(t, `backstay handover 2>>"$OUTSIDE/refusals"; date +%N >report; exec sleep 600`)
	a, b := f.Add("a"), f.Add("b")
	b.Backstay("handover").Want(model.ExitOwnFailure, "no live run")
	f.run(a)
	f.await(a, "refusals", "is for a person")
	b.Backstay("handover").Want(model.ExitOwnFailure, "a keeps the agent", "no standby took over")
	f.await(a, "starts", "a\na\n")

	f.standBy(b)
	a.Sh(`mount -t tmpfs -o ro none "$OUTSIDE/shared"`).Want(0)
	b.Backstay("handover").Want(model.ExitOwnFailure, "a keeps the agent", "could not be shared")
	f.await(a, "starts", "a\na\na\n")
}
