package ladder_test

import (
	"os"
	"strings"
	"testing"

	"github.com/backstay/backstay/internal/pure/model"
)

func TestRetryIsToldWhyTheLastTryFailed(t *testing.T) {
	w := newWorld(t, job, step(runs(`echo "$BACKSTAY_TRY $BACKSTAY_WHY" >>tries; test "$BACKSTAY_TRY" = 3 || { echo "no luck" >&2; exit 1; }; cat`), "retries = 2"))
	r := try(w, "echo question |", "full", "question\n")
	wantIn(t, w.Read("tries"), "1 \n", "2 step 1 (", "3 try 2 of step 1", "exited 1: no luck")
	if len(r.Verdicts) != 3 || len(w.Status().Ladders) != 0 {
		t.Errorf("want three verdicts and nothing left open: %+v", r)
	}
}

// small works on at most six lines.
const small = `tee seen | awk '{ all = all $0 " " } END { if (NR > 6) exit 1; print all }'`

func TestContextIsReduced(t *testing.T) {
	w := newWorld(t, job, step(runs(small)), step(`adjust = "reduce_context"`))
	try(w, "seq -f 'line-%g-of-the-input' 8 |", "simplified", "line-1-of-the-input line-2-of-the-input  [80 bytes are left out here] line-7-of-the-input line-8-of-the-input \n")
}

func TestTaskIsSplitAndJoined(t *testing.T) {
	w := newWorld(t, job, step(runs(small)), step(`adjust = "split_task"`, "parts = 3", `join = "tr -d '\\n'"`))
	try(w, "seq 9 |", "full", "1 2 3 4 5 6 7 8 9 ")
}

func TestRelaxedWatcherBindsOnlyTheFullTier(t *testing.T) {
	w := newWorld(t, job, step(runs(`echo "rough $BACKSTAY_ADJUST"`)), step(`adjust = "relax_constraints"`), watch(`match = "polished"`, "relax = true"), watch("min_length = 3"))
	r := try(w, "", "simplified", "rough relax_constraints\n")
	wantIn(t, r.Verdicts[1].Why, "length; not held to pattern")
}

func TestStartingOverPutsTheFilesBackAndLosesNone(t *testing.T) {
	w := newWorld(t, job, step(runs(`test -n "$BACKSTAY_ADJUST" || { echo mess >code; exit 1; }; cat code; echo "$BACKSTAY_ADVICE" >advice`)), step(`adjust = "start_over"`))
	w.Write("code", "clean\n")
	try(w, "", "full", "clean\n")
	wantIn(t, w.Read("advice"), "Take another approach", "exited 1")
	w.Sh("backstay undo && cat code").Want(0, "mess")
}

func TestAnotherAgentWorksUnderItsOwnLedger(t *testing.T) {
	w := newWorld(t, job, step(runs("backstay do --key draft -- true; false")), step(`agent = "spare"`), step(`template = "none"`))
	w.Sh(`mkdir ../spare && cd ../spare && cat >backstay.toml <<'E' && backstay init
[agent]
name = "spare"
command = 'echo "$BACKSTAY_ADVICE" >advice; backstay do --key theirs -- tr a-z A-Z'
E`).Want(0)
	try(w, "echo question |", "full", "QUESTION\n")
	wantIn(t, w.Read("../spare/advice"), "do not repeat them: draft")
	if w.Backstay("status", "--agent", "spare").Want(0, "theirs"); w.Action("theirs").State != "" {
		t.Error("the other agent's action is in this one's ledger")
	}
}

func TestCachedResultHasItsAgeAndIsOnlyForTheSameInput(t *testing.T) {
	w := newWorld(t, job, step(runs("test ! -e down && cat")), step(`cache = "1h"`), step(`template = "Nothing today: {why}"`))
	try(w, "echo monday |", "full", "monday\n")
	w.Write("down", "")
	if r := try(w, "echo monday |", "simplified", "monday\n"); !r.Cached || !strings.Contains(r.Reason, " old)") {
		t.Errorf("want an age: %+v", r)
	}
	w.Sh("echo tuesday | backstay try job").Want(0, "Nothing today: step 1", "tier TEMPLATE", "no earlier result")
	w.Sh("sed -i.old s/1h/1ms/ backstay.toml && backstay apply && echo monday | backstay try job").Want(0, "tier TEMPLATE", "at most")
}

func TestPersonIsAskedOnceAndTheirAnswerIsTheResult(t *testing.T) {
	w := newWorld(t, job, step(runs("echo ran >>runs; test -e up && echo mended")), step(`ask = "What shall I send?"`))
	w.Backstay("try", "job").Want(121, "backstay answer")
	waiting := w.Start("backstay", "try", "job", "--wait")
	w.Await("the wait", func() bool { return strings.Contains(waiting.Stderr(), "waiting for a person") })
	asked := w.Status().Escalations
	if len(asked) != 1 || !strings.Contains(asked[0].Tried, "exited 1") {
		t.Fatalf("want one question with what was tried: %+v", asked)
	}
	w.Backstay("answer", asked[0].ID, "Say that we are closed.").Want(0)
	waiting.Wait().Want(0, "Say that we are closed.\n", "tier HUMAN")
	w.WantLines("runs", 1)

	w.Backstay("try", "job").Want(121)
	w.Write("up", "")
	if w.Backstay("try", "job", "--fresh").Want(0, "mended"); len(w.Status().Escalations) > 0 {
		t.Error("the question is still open")
	}
}

func TestLadderThatRunsOutSaysSo(t *testing.T) {
	w := newWorld(t, job, step(runs("sleep 600"), `timeout = "100ms"`), step(runs("head -c 2000000 /dev/zero")), step(`agent = "nobody"`))
	if r := w.Backstay("try", "job").Want(1, "every step", "did not finish in 100ms", "larger than 1 MiB", "no agent named"); r.Stdout != "" {
		t.Errorf("it printed %.100q", r.Stdout)
	}
	w.Backstay("try", "jobs").Want(125, `there are ["job"]`)
}

func TestKeyNamesOneResult(t *testing.T) {
	w := newWorld(t, job, step(runs("echo ran >>runs; sleep 0.2; cat")))
	w.Sh("for i in 1 2 3; do echo a | backstay try job --key k & done; wait").Want(0, "a\na\na\n", "nothing was run")
	w.WantLines("runs", 1)
	w.Sh("echo b | backstay try job --key k").Want(123)
}

func TestEarlierStepsAreUndoneFirstWhereAStepSaysSo(t *testing.T) {
	w := newWorld(t, job, step(runs(`backstay do --key seat --undo 'rm seat' -- touch seat; false`)), step(runs("test ! -e seat && echo by train"), "compensate = true"))
	try(w, "", "simplified", "by train\n")
	w.WantState("seat", model.Compensated)
}

func TestStepThatARuleGuardsIsNoWayAroundIt(t *testing.T) {
	w := newWorld(t, "[[rule]]\naction = \"deploy\"\nmatch = \"touch {env}\"\ntarget = \"{env}\"\napprove = true\n", job, step(runs("touch production")), step(`template = "none"`))
	w.Backstay("try", "job").Want(121)
	if _, err := os.Stat(w.Path("production")); err == nil {
		t.Fatal("it ran without approval")
	}
	w.Backstay("approve", w.Status().Approvals[0].ID).Want(0)
	try(w, "", "full", "")
	w.Sh("test -e production").Want(0)
}

func TestStepIsAnAgentAndItsScriptIsPinned(t *testing.T) {
	w := newWorld(t)
	w.Write("step.sh", "#!/bin/sh\nbackstay grant --action a --target b || echo refused\n")
	w.Write("backstay.toml", job+step(runs("./step.sh")))
	try(w, "backstay apply 2>/dev/null &&", "full", "refused\n")
	w.Write("step.sh", "#!/bin/sh\necho edited\n")
	w.Backstay("try", "job").Want(1, "has changed since it was pinned")
	w.Sh("backstay apply && backstay pause && backstay try job").Want(118)
}
