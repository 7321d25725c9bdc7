package store_test

import (
	"errors"
	"fmt"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/storage/store"
	"github.com/backstay/backstay/test/rig"
)

func forAgent(agent int64) store.Change { return store.Change{Agent: agent, Ahead: func(*store.Tx) {}} }

func TestAFrozenWriterHoldsUpOnlyItsOwnAgentAndNotForLong(t *testing.T) {
	t.Parallel()
	open := inDatabase(t, rig.Postgres(t))
	frozen, other, runs := open(time.Minute), open(time.Minute), 0
	must(t, frozen.Apply(t.Context(), forAgent(1), func(tx *store.Tx) error {
		if runs++; runs == 1 {
			must(t, other.Apply(t.Context(), forAgent(5), put(5, "beside", "")))
			_, err := tx.Get("SELECT 1", nil, new(int)) // it still has its lock
			must(t, err)
			must(t, other.Apply(t.Context(), forAgent(1), put(1, "after the timeout", "")))
		}
		return put(1, fmt.Sprint("run ", runs), "")(tx)
	}))
	if got := fmt.Sprint(texts(t, other, "SELECT holder FROM debts ORDER BY holder")); got != "[after the timeout beside run 2]" {
		t.Error(got)
	}
}

func TestAWriterCutOffInsideAMessageIsEvicted(t *testing.T) {
	t.Parallel()
	url := rig.Postgres(t)
	cutter, stuck := rig.Cut(t, url), make(chan struct{})
	cutOff, other := inDatabase(t, cutter.URL)(time.Hour), inDatabase(t, url)(time.Minute)
	cutter.At("second", rig.HalfCommit, func() { close(stuck) })
	var all sync.WaitGroup
	all.Go(func() {
		must(t, cutOff.Apply(t.Context(), forAgent(1), func(tx *store.Tx) error { return errors.Join(put(1, "first", "")(tx), put(1, "second", "")(tx)) }))
	})
	<-stuck
	must(t, other.Apply(t.Context(), forAgent(1), put(1, "other", "")))
	all.Wait()
}

func TestACommitWhoseAnswerIsLostTakesEffectOnce(t *testing.T) {
	t.Parallel()
	url := rig.Postgres(t)
	for i, url := range []string{url, rig.PgBouncer(t, url)} {
		cutter := rig.Cut(t, url)
		s := inDatabase(t, cutter.URL)(time.Minute)
		for _, fault := range []rig.Fault{rig.LoseCommit, rig.LoseReply} {
			cutter.At("marked", fault, nil)
			must(t, s.Write(t.Context(), store.Durable, put(int64(i), fmt.Sprint(fault), "marked"))) // a second one would collide
		}
		if got := texts(t, s, "SELECT holder FROM debts WHERE agent_id = ?", i); len(got) != 2 || cutter.Cuts.Load() != 2 {
			t.Errorf("%v after %d cuts", got, cutter.Cuts.Load())
		}
	}
}

func TestASilentServerGivesAnErrorAndNeverAHang(t *testing.T) {
	t.Parallel()
	cutter := rig.Cut(t, rig.Postgres(t))
	inDatabase(t, cutter.URL)(0)
	s := inDatabase(t, cutter.URL)(2 * time.Second)
	err := s.Write(t.Context(), store.Durable, func(tx *store.Tx) error {
		cutter.Silent.Store(true)
		return put(1, "a", "")(tx)
	})
	if !errors.Is(err, model.ErrStore) || !errors.Is(err, store.ErrInDoubt) {
		t.Errorf("at the commit: %v", err)
	}
	var all sync.WaitGroup
	for i := range int64(50) {
		all.Go(func() {
			for _, err := range []error{s.Apply(t.Context(), forAgent(i), put(i, "b", "")), s.Read(t.Context(), put(i, "b", ""))} {
				if !errors.Is(err, model.ErrStore) || errors.Is(err, store.ErrInDoubt) {
					t.Errorf("got %v", err)
				}
			}
		})
	}
	all.Wait()
}

func TestAStoreOutlivesItsServersRestartsAndStillHearsOthers(t *testing.T) {
	t.Parallel()
	server := rig.NewServer(t, "fsync=off")
	open := inDatabase(t, server.Database(t))
	s, other := open(time.Minute), open(time.Minute)
	for i, down := range []func(){func() {}, server.Stop, server.Kill} {
		if down(); i > 0 {
			server.Start(t)
		}
		if !closed(s.Changed(7), 5*time.Second) && i == 0 { // as it begins to listen
			t.Fatal("it never listened")
		}
		for closed(s.Changed(7), 100*time.Millisecond) {
			continue
		}
		own, unrelated := s.Changed(1), s.Changed(2)
		must(t, other.Apply(t.Context(), forAgent(1), put(1, fmt.Sprint(i), "")))
		if !closed(own, 10*time.Second) || closed(unrelated, 10*time.Millisecond) || len(texts(t, s, "SELECT holder FROM debts")) != i+1 {
			t.Errorf("round %d: the write was lost, or woke the wrong waiters", i)
		}
	}
}

func TestAThousandAgentsShareAFewConnectionsAndCommits(t *testing.T) {
	t.Parallel()
	url := rig.Postgres(t)
	s := inDatabase(t, url)(time.Minute)
	var all sync.WaitGroup
	for agent := range int64(1000) {
		all.Go(func() { must(t, s.Apply(t.Context(), forAgent(1+agent), put(agent, "a", ""))) })
	}
	all.Wait()
	sessions, _ := strconv.Atoi(rig.SQL(t, url, "SELECT count(*) - 1 FROM pg_stat_activity WHERE datname = current_database() AND usename = 'backstay'"))
	commits, _ := strconv.Atoi(rig.SQL(t, url, "SELECT count(DISTINCT xmin::text) FROM debts"))
	if rows := len(texts(t, s, "SELECT holder FROM debts")); rows != 1000 || sessions > 8 || commits > 500 {
		t.Errorf("%d rows by %d sessions in %d commits", rows, sessions, commits)
	}
}

func TestOnlyAWriteThatWillBeRepeatedSkipsTheFlush(t *testing.T) {
	t.Parallel()
	url := rig.Postgres(t)
	rig.SQL(t, url, "DO $$ BEGIN EXECUTE 'ALTER DATABASE ' || current_database() || ' SET synchronous_commit = off'; END $$")
	s := inDatabase(t, url)(0)
	for _, c := range []struct {
		store.Change
		want string
	}{{store.Change{Durability: store.Durable, Repeated: true}, "on"}, {store.Change{}, "on"}, {store.Change{Repeated: true}, "off"}} {
		var got string
		must(t, s.Apply(t.Context(), c.Change, func(tx *store.Tx) error { _, err := tx.Get("SHOW synchronous_commit", nil, &got); return err }))
		if got != c.want {
			t.Errorf("%+v ran with %s", c, got)
		}
	}
	if off, err := s.Check(t.Context()); fmt.Sprint(off) != "[synchronous_commit]" {
		t.Errorf("%v, %v", off, err)
	}
}
