//go:build linux

package run_test

import (
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/test/rig"
)

func TestFailureRestartsAndExitZeroEndsTheRun(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	supervise(w, `echo $BACKSTAY_EPOCH >>epochs; case $start in 1) exit 7;; 2) kill -9 $$;; esac; echo finished`, "--backoff", "1ms").
		Wait().Want(0, "exited 7; restarting", "SIGKILL; restarting", "finished")
	if got := w.Read("epochs"); got != "1\n2\n3\n" {
		t.Errorf("epochs: %q", got)
	}
	if run := w.Status().Run; run != nil {
		t.Errorf("the lease is still held: %+v", run)
	}
}

func TestPinnedCommandRunsInTheWorkspaceRoot(t *testing.T) {
	t.Parallel()
	w := rig.New(t, "[agent]", `name = "pinned"`, `command = ["./agent"]`)
	w.Write("agent", `echo "$BACKSTAY_AGENT read $(cat) in $PWD"`)
	w.Sh("mkdir below && cd below && echo input | backstay run").Want(0, "pinned read input in "+w.Dir+"\n")
}

func TestRestartsBackOffUntilTheCrashLoopLimit(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	r := supervise(w, "exit 1", "--max-restarts", "4", "--backoff", "40ms").Wait().Want(model.ExitBreaker, "; restarting\n", "5 failures in a row")
	w.WantLines("starts", 5)
	waits := regexp.MustCompile(`restarting in (\S+)`).FindAllStringSubmatch(r.Stderr, -1)
	if len(waits) != 3 {
		t.Fatalf("want three waits:\n%s", r.Stderr)
	}
	for i, wait := range waits {
		most := 40 * time.Millisecond << i
		if d, err := time.ParseDuration(wait[1]); err != nil || d < most/2 || d > most {
			t.Errorf("wait %d was announced as %s, want %s to %s", i+1, wait[1], most/2, most)
		}
	}
}

func TestStopEndsABackoff(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	run := supervise(w, "exit 1", "--backoff", "1h")
	awaitSaid(w, run, "restarting in")
	run.Signal(syscall.SIGTERM)
	run.Wait().Want(0)
	w.WantLines("starts", 2)
}

func TestCommandThatCannotStartIsNotRetried(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.Sh("touch plain").Want(0)
	for command, code := range map[string]int{"./missing": 127, "no-such-program": 127, "./plain": 126} {
		if r := w.Backstay("run", "--", command).Want(code, "cannot start the agent"); strings.Contains(r.Stderr, "restarting") {
			t.Errorf("%s was retried:\n%s", command, r.Stderr)
		}
	}
	if left := w.Processes(); len(left) > 0 {
		t.Errorf("left running: %+v", left)
	}
}

func TestBadUsageStartsNothing(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.Backstay("run").Want(model.ExitOwnFailure, "no command to run")
	for _, flag := range []string{"--lease=0", "--max-restarts=-1", "--drain=-1s", "--silence=1ms", "--grace=5", "--task=a\nb"} {
		supervise(w, "", flag).Wait().Want(model.ExitOwnFailure)
	}
	w.WantLines("starts", 0)
}

func TestTaskLastsUntilTheAgentExitsZero(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	const work = `backstay do --key "digest-$BACKSTAY_TASK" -- sh -c 'echo >>effects'; echo $BACKSTAY_TASK >>tasks; `
	crashed := supervise(w, work+"[ $start = 1 ] && exit 1; idle")
	w.AwaitLines("tasks", 2)
	crash(w, crashed)
	stopped := supervise(w, "trap 'exit 0' TERM; "+work+"idle")
	w.AwaitLines("tasks", 3)
	stopped.Signal(syscall.SIGTERM)
	stopped.Wait().Want(0)
	supervise(w, work).Wait().Want(0)
	w.WantLines("effects", 1)

	supervise(w, work).Wait().Want(0)
	w.WantLines("effects", 2)
	if tasks := strings.Fields(w.Read("tasks")); len(tasks) != 5 || tasks[0] != tasks[3] || len(slices.Compact(tasks)) != 2 {
		t.Errorf("want one task four times, then another:\n%s", w.Read("tasks"))
	}
	supervise(w, "echo on $BACKSTAY_TASK", "--task", "named").Wait().Want(0, "on named")
}
