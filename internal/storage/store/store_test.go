package store

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"testing/fstest"
	"time"

	"github.com/backstay/backstay/internal/pure/model"
)

func created(t *testing.T) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "odd ?#% name.db")
	if err := Create(path); err != nil {
		t.Fatal(err)
	}
	return path
}

func opened(t *testing.T, path string) *Store {
	t.Helper()
	s, err := Open(path, Options{Patience: 50 * time.Millisecond})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = s.Close() })
	return s
}

func addAgent(name any) func(*Tx) error {
	return func(tx *Tx) error { return tx.Exec("INSERT INTO agents (name, pinned) VALUES (?, '{}')", name) }
}

func number(t *testing.T, s *Store, query string) (n int) {
	t.Helper()
	if err := s.Read(t.Context(), func(tx *Tx) error { _, err := tx.Get(query, nil, &n); return err }); err != nil {
		t.Fatal(err)
	}
	return n
}

// together queues the writes behind a transaction that is under way, then lets them go.
func together(t *testing.T, s *Store, underWay Durability, levels []Durability, fn func(i int, tx *Tx) error) []error {
	t.Helper()
	errs, inside, release := make([]error, len(levels)), make(chan struct{}), make(chan struct{})
	var all sync.WaitGroup
	enter := sync.OnceFunc(func() { close(inside) })
	all.Go(func() { _ = s.Write(t.Context(), underWay, func(*Tx) error { enter(); <-release; return nil }) })
	<-inside
	for i, level := range levels {
		all.Go(func() { errs[i] = s.Write(t.Context(), level, func(tx *Tx) error { return fn(i, tx) }) })
	}
	for queued := 0; queued < len(levels); runtime.Gosched() {
		s.writes.mu.Lock()
		queued = len(s.writes.waiting[Everyone])
		s.writes.mu.Unlock()
	}
	close(release)
	all.Wait()
	return errs
}

func TestConcurrentWritersShareOneDurableCommit(t *testing.T) {
	s := opened(t, created(t))
	levels := make([]Durability, 64)
	levels[40] = Durable
	transactions := map[*Tx]bool{}
	errs := together(t, s, Lazy, levels, func(i int, tx *Tx) error {
		transactions[tx] = true
		return addAgent(i)(tx)
	})
	const full = 2
	if err := errors.Join(errs...); err != nil || len(transactions) != 1 || number(t, s, "PRAGMA synchronous") != full || number(t, s, "SELECT count(*) FROM agents") != 64 {
		t.Errorf("%d transactions at level %d: %v", len(transactions), number(t, s, "PRAGMA synchronous"), err)
	}
}

func TestLateWriterJoinsOnlyATransactionThatIsDurableEnough(t *testing.T) {
	const normal, full = 1, 2
	for _, c := range []struct {
		underWay, late Durability
		level          int
	}{{Durable, Lazy, full}, {Lazy, Lazy, normal}, {Lazy, Durable, full}} {
		level := 0
		errs := together(t, opened(t, created(t)), c.underWay, []Durability{c.late}, func(_ int, tx *Tx) error {
			_, err := tx.Get("PRAGMA synchronous", nil, &level)
			return err
		})
		if errs[0] != nil || level != c.level {
			t.Errorf("%+v: it ran at level %d: %v", c, level, errs[0])
		}
	}
}

func TestOneWritersFailureLeavesTheOthersWhole(t *testing.T) {
	s := opened(t, created(t))
	errs := together(t, s, Lazy, make([]Durability, 4), func(i int, tx *Tx) error {
		err := addAgent(i)(tx)
		switch i {
		case 1:
			return errors.New("refused")
		case 2:
			panic("a bug")
		}
		return err
	})
	if errs[0] != nil || errs[1] == nil || errs[2] == nil || errs[3] != nil || number(t, s, "SELECT count(*) FROM agents") != 2 {
		t.Errorf("%d rows, errors %v", number(t, s, "SELECT count(*) FROM agents"), errs)
	}
}

func withMigration(t *testing.T, script string) fs.FS {
	t.Helper()
	migrations := fstest.MapFS{"migrations/9999_next.sql": {Data: []byte(script)}}
	names, _ := fs.Glob(embedded, "migrations/*.sql")
	for _, name := range names {
		data, _ := embedded.ReadFile(name)
		migrations[name] = &fstest.MapFile{Data: data}
	}
	return migrations
}

func wantRefusedUntouched(t *testing.T, path, text string) {
	t.Helper()
	before, _ := os.ReadFile(path)
	_, err := Open(path, Options{})
	if after, _ := os.ReadFile(path); !errors.Is(err, model.ErrStore) || !strings.Contains(err.Error(), text) || !bytes.Equal(before, after) {
		t.Errorf("got %v, and the file changed: %v", err, !bytes.Equal(before, after))
	}
}

func TestMigrationKeepsDataAndThenOlderCodeRefusesTheStore(t *testing.T) {
	path := created(t)
	old := opened(t, path)
	if err := errors.Join(old.Write(t.Context(), Durable, addAgent("a")), old.Close()); err != nil {
		t.Fatal(err)
	}
	if _, err := openFile(path, Options{}, withMigration(t, "CREATE TABLE extra (id {{serial}}); NOT SQL")); err == nil {
		t.Fatal("a broken migration passed")
	}
	newer, err := openFile(path, Options{}, withMigration(t, "CREATE TABLE extra (id {{serial}}); INSERT INTO extra SELECT id FROM agents"))
	if err != nil || number(t, newer, "SELECT count(*) FROM extra") != 1 || newer.Close() != nil {
		t.Fatalf("the migration did not apply whole: %v", err)
	}
	wantRefusedUntouched(t, path, "Upgrade backstay")
}

func TestDamagedStoreIsRefusedUntouched(t *testing.T) {
	for _, content := range []string{"", strings.Repeat("not a database ", 500)} {
		path := created(t)
		if err := errors.Join(os.WriteFile(path, []byte(content), 0o600), Create(path)); err != nil {
			t.Fatal(err)
		}
		wantRefusedUntouched(t, path, "is damaged")
	}
}

func TestOpenMakesNoStore(t *testing.T) {
	dir := t.TempDir()
	_, err := Open(filepath.Join(dir, "none.db"), Options{})
	if entries, _ := os.ReadDir(dir); !errors.Is(err, fs.ErrNotExist) || len(entries) > 0 {
		t.Errorf("got %v and %v", err, entries)
	}
}

func TestLockedStoreRefusesWritesAndStillReads(t *testing.T) {
	path := created(t)
	other := opened(t, path)
	_ = opened(t, path).Write(t.Context(), Lazy, func(*Tx) error {
		if err := other.Write(t.Context(), Durable, addAgent("a")); !errors.Is(err, model.ErrStore) || !strings.Contains(err.Error(), "stayed locked") {
			t.Errorf("got %v", err)
		}
		number(t, other, "SELECT count(*) FROM agents")
		return nil
	})
	if err := other.Write(t.Context(), Durable, addAgent("a")); err != nil {
		t.Errorf("after the lock was released: %v", err)
	}
}

func TestWriteToADeletedStoreIsNotCalledDurable(t *testing.T) {
	path := created(t)
	s := opened(t, path)
	if err := errors.Join(s.Write(t.Context(), Durable, addAgent("a")), os.Remove(path)); err != nil {
		t.Fatal(err)
	}
	if err := s.Write(t.Context(), Durable, addAgent("b")); !errors.Is(err, model.ErrStore) {
		t.Errorf("got %v", err)
	}
}
