package postgres

import (
	"errors"
	"path/filepath"
	"testing"

	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/test/rig"
)

// settled gives a world on SQLite that has a past, and the same with an empty database.
func settled(t *testing.T) (old, moved *rig.World) {
	old = rig.NewOnDatabase(t, "")
	send(old, "k").Want(0)
	old.Backstay("checkpoint", "--label", "before").Want(0)
	url := rig.Postgres(t)
	moved = old.With("BACKSTAY_DB=" + url)
	moved.Database = url
	return old, moved
}

func TestAMoveTakesAllAlongAndClosesTheOldStore(t *testing.T) {
	t.Parallel()
	old, moved := settled(t)
	fork := filepath.Join(old.User, "fork")
	old.Backstay("fork", "--name", "trial", "--to", fork).Want(0)
	open := program(old, nil)
	old.Backstay("migrate", "--to", moved.Database).Want(0, "1 agent")

	send(old, "k").Want(125, "has moved to the database 127.0.0.1")
	if _, err := act(open, "late", func() { t.Error("it ran") }); !errors.Is(err, model.ErrStore) {
		t.Errorf("a process that had it open got %v", err)
	}
	old.Backstay("migrate", "--to", rig.NewOnDatabase(t, rig.Postgres(t)).Database).Want(125, "second ledger")
	send(moved, "k").Want(0, "receipt", "not run again")
	moved.Backstay("-C", fork, "status").Want(0)
	send(moved, "new").Want(0)
	moved.Backstay("rollback", "before").Want(0)
	moved.WantLines("effects", 1)
	moved.Backstay("doctor").Want(0, "the hash chain holds, and the ledger agrees")
}

func TestAMoveThatIsKilledLeavesOneLedgerAndCanBeFinished(t *testing.T) {
	t.Parallel()
	for _, point := range failpoint.Migration() {
		old, moved := settled(t)
		moved.KilledAt(point).Backstay("migrate").Want(137)
		if send(old, "between").Code == 0 && send(moved, "between").Code == 0 {
			t.Errorf("after %s both stores are in use", point)
		}
		moved.Backstay("migrate").Want(0)
		send(moved, "k").Want(0, "not run again")
		send(moved, "between").Want(0)
		moved.WantLines("effects", 2)
	}
	old, moved := settled(t)
	moved.Unprotected(failpoint.Seal).Backstay("migrate").Want(0)
	send(old, "control").Want(0)
	send(moved, "control").Want(0)
	moved.WantLines("effects", 3)
}

func TestAMoveThatIsRefusedLeavesTheOldStoreInUse(t *testing.T) {
	t.Parallel()
	old, moved := settled(t)
	old.Backstay("migrate", "--to", rig.NewOnDatabase(t, rig.Postgres(t)).Database).Want(125, "already has agents")
	for i, argv := range [][]string{{"run"}, {"do", "--key", "slow"}} {
		p := old.Start(append(append([]string{"backstay"}, argv...), "--", "sh", "-c", "echo up >>up; until rm go 2>/dev/null; do sleep 0.05; done")...)
		old.AwaitLines("up", i+1)
		moved.Backstay("migrate").Want(model.ExitFenced, "nothing was moved")
		old.Write("go", "")
		p.Wait().Want(0)
	}
	for table, spoil := range map[string]string{"events": "NEW.detail = 'x'; RETURN NEW", "actions": "RETURN NULL"} {
		rig.SQL(t, moved.Database, "CREATE FUNCTION spoil() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN "+spoil+"; END $$; CREATE TRIGGER spoil BEFORE INSERT ON "+table+" FOR EACH ROW EXECUTE FUNCTION spoil()")
		moved.Backstay("migrate").Want(125, "the SQLite store is still in use")
		send(old, table).Want(0)
		rig.SQL(t, moved.Database, "DROP FUNCTION spoil CASCADE")
	}
	moved.Backstay("migrate").Want(0)
	send(moved, "events").Want(0, "not run again")
}
