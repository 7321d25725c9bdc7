package api_test

import (
	"strings"
	"syscall"
	"testing"

	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/test/rig"
)

func TestRunRestartsWaitsAndFinishesOnAServer(t *testing.T) {
	w, operator := deployer(serve(t), withApproval)
	w.Write("agent.sh", `#!/bin/sh
echo "$BACKSTAY_EPOCH $BACKSTAY_TASK" >>starts
backstay do --key "d-$BACKSTAY_TASK" -- ./deploy.sh prod || exit
test -e crashed || { touch crashed; kill -9 $$; }
grep -q "deploy prod" "$BACKSTAY_BRIEF"`)
	run := w.Start("backstay", "run", "--", "./agent.sh")
	w.Await("the wait", func() bool { return strings.Contains(run.Stderr(), "and waits") })
	w.Backstay("run", "--", "true").Want(122)
	operator.Backstay("approve", w.Status().Approvals[0].ID).Want(0)
	run.Wait().Want(0, "restarting")
	w.WantLines("deploys", 1)
	w.WantLines("starts", 3)
	w.With("BACKSTAY_EPOCH=1").Backstay("do", "--key", "stale", "--", "true").Want(122)
	// Inside a run, even an operator's token that was left about approves nothing.
	operator.Backstay("run", "--max-restarts", "0", "--", "backstay", "grant", "--action", "deploy", "--target", "*").Want(118, "is for a person")
}

func TestKilledRunIsReplacedAtOnceOnItsOwnMachine(t *testing.T) {
	w, _ := deployer(serve(t))
	run := []string{"backstay", "run", "--lease", "1h", "--drain", "1ms", "--", "backstay", "do", "--key", "d1", "--", "./deploy.sh", "prod"}
	w.Write("hold", "")
	first := w.Start(run...)
	w.AwaitLines("deploys", 1)
	first.Signal(syscall.SIGKILL)
	first.Wait()
	w.Start(run...).Wait().Want(0, "was not run again")
	w.WantLines("deploys", 1)
}

func TestRunThatLosesItsServerStopsItsAgent(t *testing.T) {
	t.Parallel()
	for off, stops := range map[failpoint.Protection]bool{"": true, failpoint.SelfStop: false} {
		s := rig.Empty(t).API()
		w, _ := s.Agent("a")
		run := w.Unprotected(off).Start("backstay", "run", "--lease", "4s", "--", "sh", "-c", "trap 'echo >>stopped; exit 1' TERM; echo >>starts; while sleep 0.02; do :; done")
		w.AwaitLines("starts", 1)
		s.Kill()
		if !stops {
			w.Await("a failed renewal", func() bool { return strings.Contains(run.Stderr(), "could not be renewed") })
			w.Sh("sleep 4").Want(0)
			w.WantLines("stopped", 0)
			continue
		}
		w.AwaitLines("stopped", 1)
		s.Restart()
		w.AwaitLines("starts", 2)
	}
}

func TestAgentNeverRunsTheProbeOfAnotherInItsTeam(t *testing.T) {
	t.Parallel()
	for off, runs := range map[failpoint.Protection]bool{"": false, failpoint.RemoteScripts: true} {
		s := rig.Empty(t).Unprotected(off).API()
		first, _ := s.Agent("first", "[team]\nname = 'shop'")
		second, _ := s.Agent("second", "[team]\nname = 'shop'")
		first.Backstay("queue", "add", "Send it").Want(0)
		first.KilledAt(failpoint.AfterEffect).Backstay("work", "--once", "--", "backstay", "do", "--key", "k", "--probe", "echo >>"+second.Path("ran"), "--", "true")
		second.Await("the task", func() bool { return second.Backstay("queue", "claim").Code == 0 })
		second.Backstay("reconcile").Want(0, "k")
		if ran := second.Lines("ran") > 0; ran != runs {
			t.Errorf("with %q off, the probe ran: %v", off, ran)
		}
	}
}

func TestTeamSharesAQueueLocksAndStateOnAServer(t *testing.T) {
	s := serve(t)
	const team = "[team]\nname = 'shop'"
	first, _ := s.Agent("first", team)
	second, _ := s.Agent("second", team)
	stranger, _ := s.Agent("stranger")
	effects := first.Path("effects")
	job := `backstay do --key "send-$BACKSTAY_TASK" --probe 'test -s ` + effects + ` || exit 3' --settle 1ms -- sh -c 'echo >>` + effects + `' && cat "$BACKSTAY_INPUT"`

	first.Backstay("queue", "add", "Send it", "--id", "one", "--input", "the input").Want(0)
	first.KilledAt(failpoint.AfterEffect).Backstay("work", "--once", "--", "sh", "-c", job)
	first.WantLines("effects", 1)
	second.Backstay("work", "--until-empty", "--", "sh", "-c", job).Want(0)
	first.WantLines("effects", 1)
	first.Backstay("queue", "show", "one").Want(0, "second", "the input")

	second.Backstay("lock", "take", "db", "--holder", "h").Want(0)
	first.Backstay("lock", "db", "--no-wait", "--", "true").Want(118)
	stranger.Backstay("lock", "db", "--no-wait", "--", "true").Want(0)
	first.Backstay("lock", "release", "db", "--force").Want(121)
	second.Backstay("lock", "release", "db", "--holder", "h").Want(0)
	first.Backstay("lock", "db", "--", "backstay", "state", "incr", "sent").Want(0)
	second.Backstay("state", "incr", "sent").Want(0, "2")

	if seen := stranger.Sh("backstay queue list --json; backstay state list --json; backstay lock list --json").Stdout; strings.Contains(seen, "Send it") || strings.Contains(seen, `"sent"`) {
		t.Errorf("an agent of no team sees: %s", seen)
	}
	stranger.Backstay("queue", "show", "one").Want(125)
}
