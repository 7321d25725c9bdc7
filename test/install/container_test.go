//go:build linux

package install_test

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/system/proc"
	"github.com/backstay/backstay/test/rig"
)

// container is a PID namespace with its own /proc. Its exit code is that of its first process.
type container struct {
	*rig.Process
	w *rig.World
}

func unshare(w *rig.World, argv ...string) []string {
	rig.Need(w.T, "unshare", "nsenter")
	command := []string{"unshare", "--pid", "--kill-child"}
	if os.Geteuid() != 0 {
		command = append(command, "--map-root-user")
	}
	if tried := w.Start(append(command, "--mount-proc", "true")...).Wait(); tried.Code != 0 {
		rig.Skip(w.T, "namespaces cannot be made (run as root, or allow user namespaces): %s", tried.Stderr)
	}
	return append(command, argv...)
}

func contain(w *rig.World, argv ...string) container {
	return container{w.Start(unshare(w, append([]string{"--mount-proc"}, argv...)...)...), w}
}

func containRun(w *rig.World, script string, flags ...string) container {
	const prelude = "idle() { while :; do sleep 0.2 & wait $!; done; }\n"
	return contain(w, slices.Concat([]string{"backstay", "run"}, flags, []string{"--", "sh", "-c", prelude + script})...)
}

// first is its first process, as it is known outside.
func (c container) first() model.Process {
	return proc.Family(func(p proc.Entry) bool { return p.Parent == c.PID })[0].Process
}

// exec is docker exec.
func (c container) exec(script string) rig.Result {
	enter := []string{"nsenter", "--target", strconv.Itoa(c.first().PID), "--pid", "--mount", "--wd"}
	if os.Geteuid() != 0 {
		enter = append(enter, "--user", "--preserve-credentials")
	}
	return c.w.Start(append(enter, "sh", "-c", script)...).Wait()
}

// state is the letter of a process inside, or empty once it is collected.
func (c container) state(pid string) string {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/root/proc/%s/stat", c.first().PID, strings.TrimSpace(pid)))
	_, rest, _ := strings.Cut(string(stat), ") ")
	return rest[:min(1, len(rest))]
}

// orphan leaves a process behind, and gives its PID once it has died.
func (c container) orphan() string {
	pid := c.exec(`rm -f die; (until [ -e die ]; do sleep 0.02; done) >/dev/null 2>&1 & echo $!`).Want(0).Stdout
	if c.state(pid) == "" {
		c.w.T.Fatalf("process %s cannot be seen", pid)
	}
	c.w.Write("die", "")
	c.w.Await("its death", func() bool { return slices.Contains([]string{"Z", ""}, c.state(pid)) })
	return pid
}

func TestFirstProcessCollectsOrphansAlsoAsAStandby(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	holder := containRun(w, `echo $PPID >>parents; idle`)
	w.AwaitLines("parents", 1)
	if w.Read("parents") != "1\n" {
		t.Fatalf("the supervisor is process %s", w.Read("parents"))
	}
	standby, control := containRun(w, `idle`, "--standby"), containRun(w.Unprotected(failpoint.Reaping), `idle`, "--standby")
	awaitSaid(w, standby.Process, "standing by")
	awaitSaid(w, control.Process, "standing by")
	for _, c := range []container{holder, standby} {
		pid := c.orphan()
		w.Await("the orphan to be collected", func() bool { return c.state(pid) == "" })
	}
	if pid := control.orphan(); !stays(func() bool { return control.state(pid) == "Z" }) {
		t.Fatal("something else collects orphans, so this shows nothing")
	}
}

func TestFirstProcessKnowsItsAgentsExitAmongOrphans(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	const orphans = `for i in 1 2 3 4 5 6 7 8; do (sh -c 'sleep 0.0$0; exit 9' $i &); done; sleep 0.05; `
	said := containRun(w, orphans+`exit 7`, "--max-restarts", "4", "--backoff", "1ms").Wait().Want(model.ExitBreaker).Stderr
	if strings.Count(said, "the agent exited 7") != 5 {
		t.Fatal(said)
	}
	containRun(w, orphans).Wait().Want(0)
	contain(w, "backstay", "run", "--", "./missing").Wait().Want(127)
}

func TestFirstProcessPassesSignalsOnAndEndsOnSIGTERM(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	c := containRun(w, `for s in USR1 USR2; do trap "echo $s >>got" $s; done; trap 'echo TERM >>got; exit' TERM
backstay do --key k -- sh -c 'echo >>began; until [ -e proceed ]; do sleep 0.02; done; echo >>effects' & idle`)
	w.AwaitLines("began", 1)
	for i, sig := range []syscall.Signal{syscall.SIGUSR1, syscall.SIGUSR2} {
		proc.Signal(c.first(), sig)
		w.AwaitLines("got", i+1)
	}
	proc.Signal(c.first(), syscall.SIGTERM)
	awaitSaid(w, c.Process, "giving k up to")
	w.Write("proceed", "")
	c.Wait().Want(0)
	w.WantState("k", model.Confirmed)
	if got := w.Read("got"); got != "USR1\nUSR2\nTERM\n" {
		t.Fatalf("the agent got %q", got)
	}

	// The control: the kernel gives a first process no signal that it has no handler for.
	naive := contain(w, "sh", "-c", `echo >>naive; exec sleep 600`)
	w.AwaitLines("naive", 1)
	proc.Signal(naive.first(), syscall.SIGTERM)
	if !stays(func() bool { return !naive.Ended() }) {
		t.Fatal("any program ends here, so this shows nothing")
	}
}

func TestRestartEndsTheAgentsOrphansAndSparesAVisitors(t *testing.T) {
	t.Parallel()
	spares := func(w *rig.World) bool {
		c := containRun(w, `(env -i setsid sleep 600 & echo $! >>own); echo $$ >>starts; idle`)
		w.AwaitLines("starts", 1)
		visitor := c.exec(`sleep 600 >/dev/null 2>&1 & echo $!; backstay grant --action a --target t >&2`).Want(0).Stdout
		own := w.Read("own")
		c.exec(`kill -9 $(cat starts)`).Want(0)
		w.AwaitLines("starts", 2)
		w.Await("the agent's orphan to be gone", func() bool { return c.state(own) == "" })
		return c.state(visitor) == "S"
	}
	if !spares(rig.New(t)) {
		t.Error("what was started from outside was killed")
	}
	if spares(rig.New(t).Unprotected(failpoint.Visitors)) {
		t.Error("it is spared without the protection too, so this shows nothing")
	}
}

func TestKilledContainerIsKnownDeadByTheNextAndALivingOneIsNot(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.Write("act", `exec backstay do --key k --probe 'test -e effects || exit 3' --settle 10ms "$@" -- sh -c 'echo >>began; until [ -e proceed ]; do sleep 0.02; done; echo >>effects'`)
	first := containRun(w, `sh act`, "--lease", "1h")
	w.AwaitLines("began", 1)
	containRun(w, `true`).Wait().Want(model.ExitFenced)
	contain(w, "backstay", "reconcile").Wait()
	w.WantState("k", model.Running)

	proc.Signal(first.first(), syscall.SIGKILL) // the kernel takes the janitor and the action with it
	first.Wait()
	w.Write("proceed", "")
	containRun(w, `sh act`).Wait().Want(0)
	w.WantLines("began", 2)
	w.WantLines("effects", 1)
}

func TestRunRefusesTheProcessTableOfAnotherNamespace(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.Start(unshare(w, "backstay", "run", "--", "sh", "-c", "echo >>starts")...).Wait().Want(125, "--mount-proc")
	w.WantLines("starts", 0)
}
