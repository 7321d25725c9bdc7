package backup_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/internal/pure/model"
)

func TestKilledRestoreIsFinishedByRepeatingIt(t *testing.T) {
	old := newSite(t)
	old.Write("src/work", "backed up")
	old.send("one").Want(0)
	old.backup()
	for _, point := range slices.Concat(failpoint.Revival(), []failpoint.Point{failpoint.AfterRowsLoaded + "#3", failpoint.AfterPathPlaced, failpoint.AfterMoveApplied}) {
		t.Run(string(point), func(t *testing.T) {
			t.Parallel()
			s := old.machine(t)
			s.Write("src/work", "was here")
			s.on(s.KilledAt(point)).restore().Want(128 + int(syscall.SIGKILL))
			if r := s.Backstay("status"); r.Code == 0 && !strings.Contains(r.Stdout, "a gap is open") {
				t.Fatalf("the agent is there with no gap:\n%s", r.Stdout)
			}
			s.restore().Want(0)
			s.wantFile("src/work", "backed up")
			s.send("one").Want(0, "sent one")
			s.send("two").Want(model.ExitUnknown)
			s.Backstay("doctor").Want(0)
			s.Sh(`for c in $(backstay checkpoint list | awk '/before the restore/ {print $1}'); do backstay diff $c; done`).Want(0, "was here")
		})
	}
}

func TestMemoryVersionsAndHeldActionsComeBack(t *testing.T) {
	old := newSite(t, guarded)
	old.Write("MEMORY.md", "Ann prefers mornings.\n")
	old.Backstay("stage", "--", "backstay", "do", "--key", "held", "--", "./send.sh", "held")
	old.backup()
	stage := old.Status().Stages[0].ID
	old.Backstay("stage", "commit", stage).Want(0)

	s := old.moved()
	s.Backstay("stage", "commit", stage).Want(0)
	s.WantState("held", model.Confirmed)
	s.wantEffects("held")
	s.Write("MEMORY.md", noise(4096))
	s.Backstay("run", "--", "true").Want(0)
	s.wantFile("MEMORY.md", "Ann prefers mornings.\n")
}

func TestRestoreKeepsANewerLedgerAndRefusesADivergedOne(t *testing.T) {
	s := newSite(t)
	s.Write("work", "backed up")
	s.probed("one", "--undo", "./send.sh undone").Want(0)
	s.backup()
	s.send("two").Want(0)
	s.Write("work", "newer")
	s.Write("extra", "only here")
	s.must(os.RemoveAll(filepath.Join(s.Home, "agents", "1", "vault")))
	s.Backstay("restore", "--key-file", s.key).Want(0, "was kept", "still stand", "two")
	s.wantFile("work", "backed up")
	s.wantFile("extra", "only here")
	s.send("two").Want(0)
	s.Backstay("undo").Want(0)
	s.wantFile("work", "newer")

	s.must(os.RemoveAll(s.Dir))
	s.Dir = s.machine(t).Dir
	s.restore("--to", s.Dir).Want(0, "was kept")
	s.Backstay("compensate", "--key", "one").Want(0)
	s.Backstay("doctor").Want(0)
	s.wantEffects("one two undone")

	stranger := s.machine(t)
	stranger.Backstay("init", "--name", "releaser").Want(0)
	stranger.restore().Want(model.ExitOwnFailure, "has diverged")
	stranger.wantFile("work", "")
}

func TestRestoreSharesAHomeAndStaysInItsTarget(t *testing.T) {
	old := newSite(t)
	old.Write("docs/page", "inside")
	old.Backstay("do", "--key", "twice", "--failed-on", "1", "--", "false").Want(1)
	old.Backstay("do", "--key", "twice", "--", "sh", "-c", "exit 9").Want(model.ExitUnknown)
	old.Backstay("resolve", "twice", "--as", "confirmed", "--note", "seen on the page").Want(0)
	old.Backstay("checkpoint", "-m", "early").Want(0)
	old.Backstay("fork", "--name", "side").Want(0)
	old.Write("docs/page", "later")
	old.backup()
	log := old.Backstay("log", "twice", "--json").Want(0, "seen on the page").Stdout

	neighbour := old.lose()
	neighbour.Backstay("init", "--name", "neighbour").Want(0)
	for _, key := range []string{"twice", "own"} {
		neighbour.Backstay("do", "--key", key, "--", "echo", "the neighbour's").Want(0)
	}
	neighbour.Backstay("checkpoint").Want(0)
	neighbour.restore().Want(model.ExitOwnFailure, "belongs to the agent neighbour")

	s, elsewhere := neighbour.on(neighbour.With()), t.TempDir()
	s.Dir = filepath.Join(neighbour.User, "new place")
	s.must(os.Mkdir(s.Dir, 0o700))
	s.must(os.Symlink(elsewhere, s.Path("docs")))
	neighbour.restore("--to", s.Dir).Want(0)
	if written, _ := os.ReadDir(elsewhere); len(written) > 0 {
		t.Fatal("the restore wrote through a link")
	}
	s.wantFile("docs/page", "later")
	if got := s.Backstay("log", "twice", "--json").Want(0).Stdout; got != log {
		t.Fatalf("the log was\n%s\nand is\n%s", log, got)
	}
	s.Backstay("rollback", "early").Want(0)
	s.wantFile("docs/page", "inside")
	s.Backstay("doctor").Want(0)
	neighbour.Backstay("doctor").Want(0)
	neighbour.Backstay("do", "--key", "new", "--", "true").Want(0)

	neighbour.backup("--to", s.shelf, "--recipient", s.recipient)
	third := s.machine(t)
	third.restore().Want(model.ExitOwnFailure, "several agents: neighbour, releaser")
	third.restore("--agent", "neighbour").Want(0)
	third.Backstay("do", "--key", "twice", "--", "echo", "the neighbour's").Want(0)
}

func TestWorkInAForkComesBack(t *testing.T) {
	old := newSite(t)
	old.Sh(`echo unsaved >"$(backstay fork --name idea)/work"`).Want(0)
	old.backup()
	s := old.machine(t)
	_, advice, _ := strings.Cut(s.restore("--old-instance-stopped").Want(0, "The fork idea has no folder here").Stderr, "Get it back with: ")
	command, _, _ := strings.Cut(advice, "\n")
	s.Backstay("checkpoint", "prune").Want(0)
	s.Sh(command + " && backstay merge idea").Want(0)
	s.wantFile("work", "unsaved\n")
}
