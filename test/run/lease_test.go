//go:build linux

package run_test

import (
	"database/sql"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	_ "modernc.org/sqlite"

	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/system/proc"
	"github.com/backstay/backstay/test/rig"
)

func TestSecondRunIsRefused(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	first := supervise(w, "await finish", "--lease", "1h")
	w.AwaitLines("starts", 1)
	supervise(w, "").Wait().Want(model.ExitFenced, "already running", "--standby")
	touch(w, "finish")
	first.Wait().Want(0)
	w.WantLines("starts", 1)
}

func TestOneOfManyStandbysTakesOver(t *testing.T) {
	t.Parallel()
	for _, sig := range []syscall.Signal{syscall.SIGKILL, syscall.SIGTERM} {
		t.Run(sig.String(), func(t *testing.T) {
			t.Parallel()
			w := rig.New(t)
			holder := supervise(w, "idle", "--lease", "1h")
			agent := listed(w, "starts", 1)
			var standbys []*rig.Process
			for range 3 {
				standbys = append(standbys, supervise(w, "idle", "--standby", "--lease", "1h"))
				awaitSaid(w, standbys[len(standbys)-1], "standing by")
			}
			w.WantLines("starts", 1)
			holder.Signal(sig)
			if w.AwaitLines("starts", 2); alive(agent) {
				t.Error("two agents ran at once")
			}
			winner := w.Status().Run
			for _, standby := range standbys {
				if standby.PID != winner.PID {
					standby.Signal(syscall.SIGTERM)
					standby.Wait().Want(0)
				}
			}
			if w.WantLines("starts", 2); winner.Epoch != 2 {
				t.Errorf("the run is %+v, want epoch 2", winner)
			}
		})
	}
}

func openStore(w *rig.World) *sql.DB {
	w.T.Helper()
	rig.NeedSQLite(w.T)
	db, err := sql.Open("sqlite", "file:"+filepath.Join(w.Home, "backstay.db")+"?_txlock=immediate&_pragma=busy_timeout(60000)")
	if err != nil {
		w.T.Fatal(err)
	}
	w.T.Cleanup(func() { db.Close() })
	return db
}

// freeze stops the processes until thaw. It holds the store's write lock
// meanwhile, so that none of them is frozen with it.
func freeze(w *rig.World, family []proc.Entry) (thaw func()) {
	w.T.Helper()
	signal := func(sig syscall.Signal) {
		for _, p := range family {
			proc.Signal(p.Process, sig)
		}
	}
	lock, err := openStore(w).Begin()
	if err != nil {
		w.T.Fatal(err)
	}
	defer lock.Rollback() //nolint:errcheck // nothing was written
	signal(syscall.SIGSTOP)
	for _, p := range family {
		w.Await("the freeze", func() bool { return !alive(p.Process) || strings.Contains(procFile(p.PID, "stat"), ") T ") })
	}
	return func() { signal(syscall.SIGCONT) }
}

// backstays picks backstay's own processes. Freezing a shell could catch it in
// vfork, where it never shows as stopped.
func backstays(w *rig.World) []proc.Entry {
	return slices.DeleteFunc(w.Processes(), func(p proc.Entry) bool { return p.Name != "backstay" })
}

// usurp starts a run that takes over from a frozen one.
func usurp(w *rig.World, script string, flags ...string) *rig.Process {
	w.T.Helper()
	run := supervise(w, script, append(flags, "--standby", "--lease", "1h")...)
	w.AwaitLines("starts", 2)
	return run
}

func TestRunThatLostItsLeaseChangesNothing(t *testing.T) {
	t.Parallel()
	for name, command := range map[string]string{
		"do":      "do --key late -- touch started",
		"note":    "note stale",
		"resolve": "resolve doubt --as confirmed",
		"task":    "task add stale",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			withControl(t, failpoint.Fence, func(w *rig.World) bool {
				w.Backstay("do", "--key", "doubt", "--", "false").Want(model.ExitUnknown)
				supervise(w, "await act; backstay "+command+"; echo $? >code; idle", "--lease", "100ms")
				w.AwaitLines("starts", 1)
				freeze(w, backstays(w))
				usurp(w, "idle")
				before := len(logOf(w).Events)
				touch(w, "act")
				w.AwaitLines("code", 1)
				return w.Read("code") == "122\n" && len(logOf(w).Events) == before && w.Sh("[ -e started ]").Code != 0
			})
		})
	}
}

func TestThawedSupervisorStopsItsAgentAndExitsFenced(t *testing.T) {
	t.Parallel()
	for name, ending := range map[string]string{"agent still running": "idle", "agent exited 0": "exit 0", "agent failed": "exit 1"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := rig.New(t)
			stale := supervise(w, "await act; "+ending, "--lease", "100ms", "--max-restarts", "0")
			agent := listed(w, "starts", 1)
			thaw := freeze(w, backstays(w))
			owner := usurp(w, "idle")
			if touch(w, "act"); ending != "idle" {
				awaitGone(w, agent)
			}
			thaw()
			stale.Wait().Want(model.ExitFenced, "lost its lease")
			s := w.Status()
			if alive(agent) || !alive(listed(w, "starts", 2)) || s.Run == nil || s.Run.PID != owner.PID || s.Run.Phase != model.Active || len(s.Tasks) != 1 {
				t.Errorf("old agent alive: %t; run: %+v; tasks: %+v", alive(agent), s.Run, s.Tasks)
			}
		})
	}
}

func TestActionOfAFrozenRunStaysTrackedAndHappensOnce(t *testing.T) {
	t.Parallel()
	withControl(t, failpoint.NoBlindRepeat, func(w *rig.World) bool {
		const script = "backstay do --key release -- " + slowEffect
		stale := supervise(w, script, "--lease", "100ms")
		w.AwaitLines("began", 1)
		thaw := freeze(w, backstays(w))
		owner := usurp(w, script, "--max-restarts", "0")
		w.Await("the new run to ask", func() bool {
			return strings.Contains(owner.Stderr(), "waits for a result") || w.Lines("began") > 1 || owner.Ended()
		})
		w.WantState("release", model.Running)
		touch(w, "proceed")
		thaw()
		stale.Wait().Want(model.ExitFenced)
		owner.Wait().Want(0)
		w.WantState("release", model.Confirmed)
		late := slices.ContainsFunc(logOf(w, "release").Evidence, func(e model.Evidence) bool {
			return e.Source == model.FromLateResult && e.Finding == model.Present
		})
		return late && w.Lines("effects") == 1
	})
}

func TestExpiredLeaseThatNobodyTookRenews(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	run := supervise(w, "await act; backstay do --key after -- true", "--lease", "1s")
	w.AwaitLines("starts", 1)
	thaw := freeze(w, backstays(w))
	w.Await("the lease to expire", func() bool { return w.Status().Run.Expired })
	thaw()
	w.Await("the lease to be renewed", func() bool { return !w.Status().Run.Expired })
	touch(w, "act")
	run.Wait().Want(0)
	w.WantLines("starts", 1)
	w.WantState("after", model.Confirmed)
}

func TestLeaseThatNamesAnUnrelatedProcessIsTakenAtOnce(t *testing.T) {
	t.Parallel()
	for name, differ := range map[string]func(*model.Process){
		"reused PID":        func(p *model.Process) { p.Start-- },
		"another boot":      func(p *model.Process) { p.Boot = "an earlier boot" },
		"another namespace": func(p *model.Process) { p.Namespace = "1" },
		"another container": func(p *model.Process) { p.Host, p.Namespace = "rebuilt", "1" },
		"control":           func(*model.Process) {},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := rig.New(t)
			dead := supervise(w, "idle", "--lease", "1h")
			w.AwaitLines("starts", 1)
			crash(w, dead)
			unrelated := w.Start("sh", "-c", prelude+"await finish")
			holder := listed(w, "starts", 2)
			differ(&holder)
			_, err := openStore(w).Exec(`UPDATE leases SET holder = json_set(holder, '$.owner', json_object('host', ?, 'boot', ?, 'ns', ?, 'pid', ?, 'start', ?))`,
				holder.Host, holder.Boot, holder.Namespace, holder.PID, holder.Start)
			if err != nil {
				t.Fatal(err)
			}
			want := 0
			if name == "control" {
				want = model.ExitFenced // the row names exactly that process
			}
			supervise(w, "").Wait().Want(want)
			touch(w, "finish")
			unrelated.Wait().Want(0)
		})
	}
}
