package queue_test

import (
	"strings"
	"testing"

	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/internal/pure/queue"
)

func TestAFailingTaskGoesToAMoreCapableAgentThatIsToldWhy(t *testing.T) {
	ann, _ := team(t)
	senior := ann.member("senior", config("senior", `can = ["deep"]`))
	ann.add("t", "--for", "ann", "--fallback-needs", "deep", "--tries", "2")
	senior.wantNothingToClaim()
	ann.work(send+"; echo the proof has a gap >&2; exit 4", "--once").Wait().Want(118)
	ann.work("sleep 600", "--once", "--timeout", "50ms").Wait().Want(118, "as its fallback")
	ann.wantNothingToClaim()
	senior.work(`cat "$BACKSTAY_BRIEF" "$BACKSTAY_ASSIGNMENT" >&2; `+send, "--once").Wait().
		Want(0, "You are its fallback", "exited 4: the proof has a gap", "timed out after 50ms", `"fallback":true`)
	ann.wantResult("t", "receipt")
	ann.WantLines("../effects", 1)
}

// poison kills the worker of the task that is named so.
const poison = `[ $BACKSTAY_TASK != poison ] || kill -9 $PPID`

func TestAPoisonousTaskIsParkedUntilAPersonAnswers(t *testing.T) {
	ann, bob := team(t)
	ann.add("poison", "--tries", "2")
	ann.add("after", "--after", "poison")
	ann.add("unrelated")
	for range 2 {
		bob.work(poison, "--until-empty").Wait().Want(137)
	}
	bob.work(poison, "--until-empty").Wait().Want(0)
	ann.want(queue.Parked, "poison")
	ann.want(queue.Held, "after")
	ann.want(queue.Done, "unrelated")
	id := ann.question()
	ann.Backstay("status").Want(0, "keeps failing, and was parked", "try 2 by bob: its worker, process", "answer "+id+" retry")
	bob.Backstay("brief").Want(0, "parked: poison", "held by poison")
	ann.Backstay("answer", id, "retry").Want(0)
	bob.claim("poison@3").Backstay("queue", "fail", "--final", "-m", "hopeless").Want(0, "poison is parked")
	ann.Backstay("answer", ann.question(), "cancel").Want(0)
	ann.want(queue.Cancelled, "poison")
	ann.want(queue.Held, "after")
	bob.Backstay("queue", "retry", "poison").Want(0)
	bob.claim("poison@4").Backstay("queue", "fail", "--final", "-m", "hopeless").Want(0)
	bob.Backstay("queue", "retry", "poison").Want(0)
	if open := ann.Status().Escalations; len(open) != 0 {
		t.Errorf("a question outlasted the retry: %+v", open)
	}
	bob.work("true", "--until-empty").Wait().Want(0)
	ann.want(queue.Done, "poison", "after")
}

func TestWithoutParkingAPoisonousTaskKillsEveryWorker(t *testing.T) {
	ann, _ := team(t)
	ann.add("poison", "--tries", "2")
	for range 3 {
		agent{ann.Unprotected(failpoint.Parking)}.work(poison, "--until-empty").Wait().Want(137)
	}
}

func TestAWaitForApprovalIsNoFailureAndNoReasonToFallBack(t *testing.T) {
	ann, bob := team(t, "[[rule]]\naction = \"touch\"\nmatch = \"touch {f}\"\ntarget = \"{f}\"\napprove = true")
	ann.add("t", "--for", "ann", "--fallback", "bob", "--tries", "1")
	const script = "backstay do --key k -- touch done"
	ann.work(script, "--until-empty").Wait().Want(0, "is answered")
	bob.wantNothingToClaim()
	ann.wantNothingToClaim()
	ann.Backstay("approve", ann.question()).Want(0)
	ann.work(script, "--once").Wait().Want(0, "t is done")
}

// rivals has a late result come after the one that stands, when the task after it is already done.
func rivals(t *testing.T, late string, off failpoint.Protection) (ann, bob agent) {
	t.Helper()
	ann, bob = team(t)
	ann.add("count")
	ann.add("sum", "--after", "count")
	ann.add("mail", "--after", "sum")
	stale := ann.claim("count@1", "--lease", "50ms")
	second := bob.awaitClaim("count@2")
	second.done("41").Want(0)
	second.done("41").Want(0)
	bob.claim("sum@1").done("made from 41").Want(0)
	agent{stale.Unprotected(off)}.done(late).Want(122)
	return ann, bob
}

func TestResultsThatDifferAreShownAndWhatRestsOnThemWaits(t *testing.T) {
	ann, bob := rivals(t, "42", "")
	ann.want(queue.Disputed, "count")
	ann.want(queue.Held, "sum", "mail")
	bob.wantNothingToClaim()
	ann.Backstay("status").Want(0, "has results that differ", `from try 2 by bob: "41"`, `from try 1 by ann, after its claim was over: "42"`)
	ann.With("BACKSTAY_CLAIM=count@1").Backstay("answer", ann.question(), "2").Want(122)
	ann.Backstay("answer", ann.question(), "2").Want(0)
	ann.wantResult("count", "42")
	ann.want(queue.Held, "mail")
	bob.work(`echo "made from $(cat "$BACKSTAY_RESULTS"/*)"`, "--until-empty").Wait().Want(0)
	ann.wantResult("mail", "made from made from 42")
}

func TestUpholdingTheFirstResultRedoesNothing(t *testing.T) {
	ann, bob := rivals(t, "42", "")
	ann.Backstay("answer", ann.question(), "1").Want(0)
	ann.wantResult("sum", "made from 41")
	bob.claim("mail@1")
}

func TestALateResultThatAgreesAsksNobody(t *testing.T) {
	_, bob := rivals(t, "41", "")
	bob.claim("mail@1")
}

func TestWithoutDisputesWorkGoesOnFromADoubtfulResult(t *testing.T) {
	_, bob := rivals(t, "42", failpoint.Disputes)
	bob.claim("mail@1")
}

func TestASecondResultUnderOneClaimIsDisputedToo(t *testing.T) {
	ann, bob := team(t)
	ann.add("t")
	under := bob.claim("t@1")
	under.done("yes").Want(0)
	under.done("no").Want(122, "a person is asked")
	ann.Backstay("answer", ann.question(), "retry").Want(0)
	bob.claim("t@2").done("maybe").Want(0)
	ann.wantResult("t", "maybe")
}

// withdrawal takes back a result with one task done from it and the next one running.
func withdrawal(t *testing.T, off failpoint.Protection) (ann, bob, running agent) {
	t.Helper()
	ann, bob = team(t)
	ann.add("prices")
	ann.add("quote", "--after", "prices")
	ann.add("order", "--after", "quote")
	ann.add("unrelated", "--priority", "low")
	ann.claim("prices@1").done("10").Want(0)
	ann.claim("quote@1").done("ten").Want(0)
	running = bob.claim("order@1")
	ann.Unprotected(off).Backstay("queue", "withdraw", "prices", "-m", "last year's list").Want(0)
	return ann, bob, running
}

func TestWhatRestsOnAWithdrawnResultIsHeldUntilItIsMadeGood(t *testing.T) {
	ann, bob, running := withdrawal(t, "")
	ann.want(queue.Held, "quote", "order")
	running.Sh(send).Want(122, "held by prices")
	ann.WantLines("../effects", 0)
	bob.Backstay("status").Want(0, "done, but not to be relied on: held by prices")
	again := ann.claim("prices@2")
	again.Backstay("brief").Want(0, "afresh", "last year's list")
	bob.claim("unrelated@1").done("").Want(0)
	again.done("10").Want(0)
	ann.wantResult("quote", "ten")
	bob.claim("order@2").Sh(send).Want(0)
	if d := ann.show("order"); d.Failures != 0 {
		t.Errorf("the hold was counted as a failure:\n%s", d.Text())
	}
}

func TestWithoutHoldsWorkGoesOnFromAWithdrawnResult(t *testing.T) {
	ann, _, running := withdrawal(t, failpoint.Holds)
	running.Sh(send).Want(0)
	ann.WantLines("../effects", 1)
}

func TestCancellingARunningTaskStopsItsCommand(t *testing.T) {
	ann, bob := team(t)
	ann.add("t")
	w := bob.work(pause, "--once", "--lease", "1500ms")
	ann.awaitPause()
	ann.Backstay("queue", "cancel", "t").Want(0)
	if r := w.Wait().Want(122, "the task was cancelled"); strings.Contains(r.Stderr, "is done") {
		t.Error(r.Stderr)
	}
}
