package score_test

import (
	"strings"
	"syscall"
	"testing"

	"github.com/backstay/backstay/internal/pure/drill"
	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/test/rig"
)

const gated = "[agent]\ncommand = ['sh', '-c', 'echo >>ran']\n[drill]\ncheck = './check'\nrequire_gate = true\n"

func TestRunRefusesAnAgentThatHasNotPassedTheGateUnderItsRules(t *testing.T) {
	t.Parallel()
	w := rig.New(t, gated)
	w.Backstay("run").Want(118, "never been run", "backstay drill gate")
	w.Backstay("doctor").Want(0, "will not start")
	unclean := reportOf(drill.Passed, drill.Gate)
	unclean.Clean.Outcome = drill.Failed
	record(w, unclean)
	w.Backstay("run", "--standby").Want(118, "never been run")
	w.WantLines("ran", 0)
	w.Unprotected(failpoint.DrillGate).Backstay("run").Want(0)
	w.WantLines("ran", 1)

	record(w, reportOf(drill.Passed, drill.Gate))
	w.Write("backstay.toml", gated+"timeout = '1m'\n[modes]\ndrill = 'transparent'\n[[schedule]]\nname = 'x'\ngoal = 'Drill'\nevery = '1h'\ncommand = './other'\n")
	w.Sh("backstay apply && backstay run && backstay doctor").Want(0, "the gate is passed")
	w.Write("check", "#!/bin/sh\ntrue\n")
	w.Sh("backstay apply && backstay run").Want(118, "other rules")
	record(w, reportOf(drill.Passed, drill.Gate))
	record(w, reportOf(drill.Failed, drill.HardReset))
	w.Backstay("run").Want(118, "failed, in hard-reset")
	w.WantLines("ran", 2)
}

func TestAStandbyTakesOverOnlyOnceTheGateIsPassedAgain(t *testing.T) {
	t.Parallel()
	w := rig.New(t, gated)
	record(w, reportOf(drill.Passed, drill.Gate))
	first := w.Start("backstay", "run", "--", "sh", "-c", "echo >>began; sleep 600")
	w.AwaitLines("began", 1)
	standby := w.Start("backstay", "run", "--standby")
	w.Await("the standby", func() bool { return strings.Contains(standby.Stderr(), "standing by") })
	record(w, reportOf(drill.Failed, drill.HardReset))
	w.Await("its warning", func() bool { return strings.Contains(standby.Stderr(), "unable to take over") })
	first.Signal(syscall.SIGTERM)
	first.Wait().Want(0)
	w.WantLines("ran", 0)
	record(w, reportOf(drill.Passed, drill.HardReset))
	standby.Wait().Want(0)
	w.WantLines("ran", 1)
}

func TestAScheduledCommandRunsWhileTheGateIsShut(t *testing.T) {
	t.Parallel()
	w := rig.New(t, gated, "[[schedule]]\nname = 'gate'\ngoal = 'Drill'\nevery = '1s'\ncommand = 'echo >>fired'\n")
	w.Start("backstay", "schedule", "run")
	w.Await("a firing", func() bool { return w.Lines("fired") > 0 })
}
