package postgres

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/system/proc"
	"github.com/backstay/backstay/test/rig"
)

func TestEachMachineHasItsOwnFolders(t *testing.T) {
	t.Parallel()
	url := rig.Postgres(t)
	first, second := rig.NewOnDatabase(t, url), rig.OnDatabase(t, url)
	send(first, "k").Want(0)
	// The second machine does not have the first one's folder.
	if err := os.Rename(first.Dir, first.Dir+".away"); err != nil {
		t.Fatal(err)
	}
	second.Backstay("init").Want(125, "on another machine", "--share")
	second.Backstay("init", "--share").Want(0)
	send(second, "k").Want(0, "not run again")
	if err := os.Rename(first.Dir+".away", first.Dir); err != nil {
		t.Fatal(err)
	}

	third := rig.OnDatabase(t, url)
	third.Dir = first.Dir
	third.Backstay("status").Want(125, "no agent is set up")
	first.Write("backstay.toml", "")
	third.Backstay("init", "--name", "other").Want(0)
	send(third, "k").Want(0)
	send(first, "k").Want(0, "not run again")
	first.WantLines("effects", 2)

	// Rules that one machine pins are denied from the other's copy in an outage.
	first.Write("backstay.toml", deployRule)
	first.Backstay("apply").Want(0)
	second.Backstay("status").Want(0)
	if said := hook(second.With("BACKSTAY_DB=nonsense"), "PreToolUse", "1", "./deploy.sh prod"); !strings.Contains(said, `"deny"`) {
		t.Error(said)
	}
}

func TestStoresThatShareAStateFolderShareNoFiles(t *testing.T) {
	t.Parallel()
	w := rig.OnDatabase(t, "")
	for _, url := range []string{"", rig.Postgres(t), rig.Postgres(t)} {
		w := w.With("BACKSTAY_DB=" + url)
		w.Backstay("init", "--afresh").Want(0)
		w.Backstay("checkpoint").Want(0)
	}
	if vaults := w.Sh(`find "$BACKSTAY_HOME" -name vault`).Stdout; strings.Count(vaults, "agents/1/vault") != 3 {
		t.Error(vaults)
	}
}

func TestAnotherMachineOfTheSameNameIsNotAnEarlierBoot(t *testing.T) {
	t.Parallel()
	w := rig.NewOnDatabase(t, rig.Postgres(t))
	w.Start("backstay", "run", "--", "sh", "-c", "echo up >up; sleep 600")
	w.AwaitLines("up", 1)
	rig.SQL(t, w.Database, "UPDATE leases SET holder = replace(replace(holder, '"+proc.Self().Boot+"', 'another'), '\"beacon\":\"', '\"beacon\":\"x')")
	w.Backstay("run", "--", "true").Want(model.ExitFenced, "already running")
	if err := os.WriteFile(filepath.Join(w.Home, "databases", "these.boots", "boot-another"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	w.Backstay("run", "--", "true").Want(0)
}

type skewed time.Duration

func (s skewed) Now() time.Time { return time.Now().Add(time.Duration(s)) }

func (skewed) Sleep(ctx context.Context, d time.Duration) error {
	time.Sleep(d)
	return context.Cause(ctx)
}

func TestAMachineWithAWrongClockGoesByTheDatabases(t *testing.T) {
	t.Parallel()
	w := rig.NewOnDatabase(t, rig.Postgres(t))
	slow, fast := program(w, skewed(-time.Hour)), program(w, skewed(time.Hour))
	if _, err := slow.StartRun(t.Context(), 10*time.Minute, "", "agent"); err != nil {
		t.Fatal(err)
	}
	if _, err := fast.StartRun(t.Context(), time.Minute, "", "agent"); !errors.Is(err, model.ErrFenced) {
		t.Errorf("the lease was taken early: %v", err)
	}
	r, err := act(fast, "k", func() {})
	for _, at := range []time.Time{slow.Now(), fast.Now(), r.Action.Attempt.StartedAt, r.Action.Attempt.DeadAt} {
		if err != nil || time.Since(at).Abs() > time.Minute {
			t.Errorf("it is %v: %v", at, err)
		}
	}
}
