package sharing_test

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/test/rig"
)

func awaitClaims(w *rig.World, n int) {
	w.T.Helper()
	w.Await(fmt.Sprint(n, " claims"), func() bool { return len(decode[model.Locks](w, "lock", "list").Locks) == n })
}

// hold runs a command under the lock x until the file ../go is there.
func hold(w *rig.World, flags ...string) *rig.Process {
	w.T.Helper()
	p := w.Start(slices.Concat([]string{"backstay", "lock", "x"}, flags, []string{"--", "sh", "-c", "echo $BACKSTAY_FENCE >> fence; until [ -e ../go ]; do sleep 0.02; done; echo >> ended"})...)
	w.AwaitLines("fence", 1)
	return p
}

func number(t *testing.T, text string) int64 {
	t.Helper()
	n, err := strconv.ParseInt(strings.TrimSpace(text), 10, 64)
	if err != nil {
		t.Fatal(err)
	}
	return n
}

// ring has each of three agents take a lock, and then want the next one's.
func ring(t *testing.T, off ...failpoint.Protection) (agents []*rig.World, running []*rig.Process) {
	t.Parallel()
	w := rig.Empty(t).Unprotected(off...)
	for i, name := range []string{"ada", "bob", "cy"} {
		a := join(w, name, "crew", "[[notify]]\nkind = 'command'\ncommand = 'cat >> ../told'")
		a.Write("work", fmt.Sprintf("#!/bin/sh\necho >> ../holding; until [ -e ../go ]; do sleep 0.02; done\nbackstay lock r%d -- sh -c 'echo %s >> ../done'\n", (i+1)%3, name))
		agents, running = append(agents, a), append(running, a.Start("sh", "-c", fmt.Sprintf("until backstay lock r%d -- ./work; do [ $? = 118 ] || exit 1; done", i)))
		a.AwaitLines("../holding", i+1)
	}
	w.Write("../go", "")
	return agents, running
}

func TestThreeAgentsDeadlockAndFinish(t *testing.T) {
	agents, running := ring(t)
	const cycle = `cy holds "r2" and wants "r0"; ada holds "r0" and wants "r1"; bob holds "r1" and wants "r2"`
	running[0].Wait().Want(0)
	running[1].Wait().Want(0)
	running[2].Wait().Want(0, cycle)
	agents[0].WantLines("../done", 3)
	agents[0].Backstay("status").Want(0, "DEADLOCK", cycle)
	agents[2].Backstay("log").Want(0, cycle)
	agents[2].Await("the news", func() bool { return strings.Contains(agents[2].Read("../told"), "A deadlock was broken") })
	awaitClaims(agents[0], 0)
}

func TestControlWithNoDetectionTheyWaitForEver(t *testing.T) {
	agents, running := ring(t, failpoint.Deadlocks)
	awaitClaims(agents[0], 6)
	for _, p := range running {
		agents[0].Await("a long wait", func() bool { return strings.Contains(p.Stderr(), "waiting for the lock") })
	}
	agents[0].WantLines("../done", 0)
}

func TestALoserThatDoesNotLetGoIsStopped(t *testing.T) {
	t.Parallel()
	a := team(t, "ada", "bob")
	sh(a[0], "backstay lock take x --holder h --lease 1h")
	stubborn := a[1].Start("backstay", "lock", "y", "--lease", "3s", "--", "sh", "-c", "until backstay lock x -- true; do sleep 0.2; done")
	awaitClaims(a[0], 3)
	a[0].Backstay("lock", "take", "y", "--holder", "h").Want(0)
	stubborn.Wait().Want(118, "the command was stopped", "deadlock")
	if list := decode[model.Locks](a[0], "lock", "list"); len(list.Deadlocks) != 1 {
		t.Fatalf("%+v", list)
	}
}

func TestALockGoesToEachInTurnWithAGreaterFence(t *testing.T) {
	t.Parallel()
	a := team(t, "ada", "bob")
	running := []*rig.Process{hold(a[0])}
	for i := range 4 {
		running = append(running, a[i%2].Start("backstay", "lock", "x", "--", "sh", "-c", fmt.Sprintf("mkdir ../in && echo %d $BACKSTAY_FENCE >> ../order && sleep 0.05 && rmdir ../in", i)))
		awaitClaims(a[0], i+2)
	}
	a[1].Backstay("lock", "x", "--no-wait", "--", "true").Want(118, "is another's")
	a[1].Backstay("lock", "x", "--timeout", "20ms", "--", "true").Want(118, "is another's")
	a[0].Write("../go", "")
	for _, p := range running {
		p.Wait().Want(0)
	}
	last := number(t, a[0].Read("fence"))
	for i, line := range slices.Collect(strings.Lines(a[0].Read("../order"))) {
		who, fence, _ := strings.Cut(line, " ")
		if who != strconv.Itoa(i) || number(t, fence) <= last {
			t.Fatal(a[0].Read("../order"))
		}
		last = number(t, fence)
	}
}

func TestOnlyTheTeamIsExcluded(t *testing.T) {
	t.Parallel()
	a := team(t, "ada", "bob")
	hold(a[0])
	try := []string{"lock", "x", "--no-wait", "--", "true"}
	a[1].Backstay(try...).Want(118)
	join(a[0], "eve", "other").Backstay(try...).Want(0)
	a[1].Unprotected(failpoint.Exclusion).Backstay(try...).Want(0)
}

func TestADeadHoldersLockIsFreeAtOnceButNotWhileItsCommandLives(t *testing.T) {
	t.Parallel()
	a := team(t, "ada", "bob")
	p := hold(a[0], "--lease", "1h")
	p.Signal(syscall.SIGKILL)
	p.Wait()
	a[1].Backstay("lock", "x", "--no-wait", "--", "true").Want(118)
	p.SignalGroup(syscall.SIGKILL)
	a[1].Backstay("lock", "x", "--", "true").Want(0)

	owner := a[0].Start("sleep", "600")
	sh(a[0], fmt.Sprint("backstay lock take x --holder h --lease 1h --pid ", owner.PID))
	a[1].Backstay("lock", "x", "--no-wait", "--", "true").Want(118)
	owner.Signal(syscall.SIGKILL)
	a[1].Backstay("lock", "x", "--", "true").Want(0)
}

func TestALockEndsWithItsRun(t *testing.T) {
	t.Parallel()
	a := team(t, "ada", "bob")
	a[0].Backstay("run", "--", "backstay", "lock", "take", "x", "--holder", "h", "--lease", "1h").Want(0)
	a[1].Unprotected(failpoint.Fence).Backstay("lock", "x", "--no-wait", "--", "true").Want(118)
	a[1].Backstay("lock", "x", "--no-wait", "--", "true").Want(0)
	a[0].With("BACKSTAY_EPOCH=1").Backstay("lock", "x", "--", "true").Want(122)
}

func TestAFrozenHolderLosesItsLockAndStopsItsCommand(t *testing.T) {
	t.Parallel()
	a := team(t, "ada", "bob")
	p := hold(a[0], "--lease", "3s")
	unlock := func() {}
	if a[0].Database == "" {
		unlock = a[0].LockStore() // so that it is not frozen inside a write
	}
	p.Signal(syscall.SIGSTOP)
	unlock()
	if number(t, sh(a[1], "backstay lock take x --holder h")) <= number(t, a[0].Read("fence")) {
		t.Fatal("the fence has not grown")
	}
	p.Signal(syscall.SIGCONT)
	p.Wait().Want(122, "the command was stopped")
	a[0].WantLines("ended", 0)
	a[1].Backstay("lock", "renew", "x", "--holder", "h").Want(0)
}

func TestAHolderThatCannotRenewStopsItsCommand(t *testing.T) {
	rig.NeedSQLite(t)
	t.Parallel()
	a := team(t, "ada", "bob")
	control := hold(join(a[0], "eve", "other").Unprotected(failpoint.LockStop), "--lease", "3s")
	p := a[0].Start("backstay", "lock", "x", "--lease", "3s", "--", "sh", "-c", "trap 'echo >> stopped; exit' TERM; echo >> begun; sleep 600 & wait")
	a[0].AwaitLines("begun", 1)
	unlock := a[0].LockStore()
	a[0].AwaitLines("stopped", 1)
	unlock()
	p.Wait().Want(122, "could not be renewed")
	a[0].Write("../go", "")
	control.Wait().Want(0)
}

func TestAProgramsLocks(t *testing.T) {
	t.Parallel()
	a := team(t, "ada", "bob")
	fence := sh(a[0], "backstay lock take x --holder h")
	a[0].Backstay("lock", "take", "x", "--holder", "h").Want(0, fence)
	a[0].Backstay("lock", "renew", "x", "--holder", "h").Want(0, fence)
	a[1].Backstay("lock", "renew", "x", "--holder", "h").Want(122, "does not hold")
	a[1].Backstay("lock", "release", "x", "--holder", "h").Want(0, "nothing was changed")
	a[1].Backstay("run", "--", "sh", "-c", "backstay lock release x --force; true").Want(0, "is for a person")
	a[1].Backstay("lock", "release", "x", "--force").Want(0)
	a[0].Backstay("lock", "renew", "x", "--holder", "h").Want(122)

	a[0].Backstay("lock", "x", "--", "backstay", "lock", "x", "--", "sh", "-c", "exit 7").Want(7)
	a[0].Backstay("lock", "x", "--", "no-such-program").Want(127)
	a[0].Backstay("lock", "x", "true").Want(125, "then --")
	a[0].Backstay("lock", "x\n", "--", "true").Want(125, "does not print")
	a[0].Backstay("lock", "x", "--lease", "1ms", "--", "true").Want(125, "from 1s to 24h")
	awaitClaims(a[0], 0)
}
