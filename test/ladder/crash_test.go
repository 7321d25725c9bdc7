package ladder_test

import (
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/internal/pure/model"
)

func TestLadderGoesOnAfterAKillAtEachPoint(t *testing.T) {
	t.Parallel()
	for _, point := range failpoint.Ladder() {
		for _, nth := range []failpoint.Point{"#1", "#2"} {
			t.Run(string(point+nth), func(t *testing.T) {
				w := newWorld(t, job, step(runs("echo one >>runs; echo bad")), step(runs("echo two >>runs; echo bad")), step(runs("echo three >>runs; echo good")), watch(`match = "good"`))
				w.KilledAt(point+nth).Backstay("try", "job").Want(128 + 9)
				w.Backstay("status").Want(0, "LADDER  job")
				w.Backstay("brief").Want(0, "stopped half way")
				if r := try(w, "", "simplified", "good\n"); w.Read("runs") != "one\ntwo\nthree\n" || len(r.Verdicts) != 3 {
					t.Errorf("the steps ran as %q: %+v", w.Read("runs"), r)
				}
			})
		}
	}
}

func TestStepThatOutlivedItsLadderIsWaitedForAndItsEffectIsNotRepeated(t *testing.T) {
	w := newWorld(t, job, step(runs(`backstay do --key "mail-$BACKSTAY_TASK" -- sh -c 'echo sent >>inbox'; echo in >>log; while test -e hold; do sleep 0.02; done; echo out >>log; echo done`)))
	w.Write("hold", "")
	first := w.Start("backstay", "try", "job")
	w.AwaitLines("log", 1)
	first.Signal(syscall.SIGKILL)
	second := w.Start("sh", "-c", "until backstay status | grep -q LADDER; do sleep 0.02; done; backstay try job")
	w.Await("the wait", func() bool { return strings.Contains(second.Stderr(), "still running") })
	_ = os.Remove(w.Path("hold"))
	second.Wait().Want(0, "done")
	if w.WantLines("inbox", 1); w.Read("log") != "in\nout\nin\nout\n" {
		t.Errorf("the two overlapped: %q", w.Read("log"))
	}
}

func TestStepThatKeepsKillingItsLadderIsGivenUp(t *testing.T) {
	w := newWorld(t, job, step(runs("kill -9 $PPID")), step(`template = "none"`))
	for range 3 {
		w.Backstay("try", "job").Want(128 + 9)
	}
	wantIn(t, try(w, "", "template", "none\n").Reason, "cut off 3 times")
}

func TestStoppedLadderDoesNotStepDown(t *testing.T) {
	w := newWorld(t, job, step(runs("echo in >>log; test -e quick || sleep 600; echo done")), step(`template = "none"`))
	p := w.Start("backstay", "try", "job")
	w.AwaitLines("log", 1)
	p.Signal(syscall.SIGTERM)
	p.Wait().Want(120, "goes on from step 1")
	try(w, "touch quick;", "full", "done\n")
}

// The script hides the exit code, so only the ledger knows.
const payments = job + `
[[ladder.step]]
command = "backstay do --key card -- sh -c 'echo card >>paid; exit 1' || exit 1; echo by card"
[[ladder.step]]
command = "backstay do --key bank -- sh -c 'echo bank >>paid'; echo by bank"
`

func TestLadderNeverStepsPastAnUnknownAction(t *testing.T) {
	w := newWorld(t, payments)
	for _, flag := range []string{"--json", "--json", "--fresh"} {
		w.Backstay("try", "job", flag).Want(120, "card is unknown", "backstay resolve")
	}
	w.WantLines("paid", 1)
	w.Backstay("resolve", "card", "--as", "confirmed").Want(0)
	try(w, "", "full", "by card\n")
	w.WantLines("paid", 1)
}

func TestWithoutThatItPaysTwice(t *testing.T) {
	w := newWorld(t, payments).Unprotected(failpoint.StopAtUnknown)
	try(w, "", "simplified", "by bank\n")
	w.WantLines("paid", 2)
}

func TestProbeSettlesTheDoubtAndTheSameStepGoesOn(t *testing.T) {
	w := newWorld(t, strings.Replace(payments, "--key card", "--key card --probe 'grep card paid >/dev/null'", 1))
	try(w, "", "full", "by card\n")
	w.WantLines("paid", 1)
}

func TestUnknownOfAnotherTaskHoldsItOnlyIfAStepRunsIntoIt(t *testing.T) {
	w := newWorld(t, payments, "[[ladder]]\nname = \"other\"\n", step(runs("echo fine")))
	w.Backstay("do", "--key", "card", "--", "sh", "-c", "echo card >>paid; exit 1").Want(120)
	w.Backstay("try", "other").Want(0)
	w.Backstay("try", "job").Want(120, "card is unknown")
	w.WantState("card", model.Unknown)
	w.WantLines("paid", 1)
}

func TestRunWaitsForThePersonWhomItsLadderNeeds(t *testing.T) {
	w := newWorld(t, payments)
	run := w.Start("backstay", "run", "--", "backstay", "try", "job")
	w.Await("the wait", func() bool { return strings.Contains(run.Stderr(), "waits for a person") })
	w.Backstay("resolve", "card", "--as", "confirmed").Want(0)
	run.Wait().Want(0, "by card")
}
