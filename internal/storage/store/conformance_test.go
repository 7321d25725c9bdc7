package store_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/backstay/backstay/internal/pure/dburl"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/storage/store"
	"github.com/backstay/backstay/test/rig"
)

func TestMain(m *testing.M) {
	code := m.Run()
	rig.StopPostgres()
	os.Exit(code)
}

// opener opens one store, as another process would each time.
type opener func(patience time.Duration) *store.Store

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func inFile(t *testing.T) opener {
	path := filepath.Join(t.TempDir(), "store.db")
	must(t, store.Create(path))
	return func(patience time.Duration) *store.Store {
		s, err := store.Open(path, store.Options{Patience: patience})
		must(t, err)
		t.Cleanup(func() { _ = s.Close() })
		return s
	}
}

func inDatabase(t *testing.T, text string) opener {
	return func(patience time.Duration) *store.Store {
		url, err := dburl.Parse(text)
		must(t, err)
		s, err := store.OpenPostgres(t.Context(), url, store.Options{Patience: patience}, true)
		must(t, err)
		t.Cleanup(func() { _ = s.Close() })
		return s
	}
}

// conform runs a test on each kind of store.
func conform(t *testing.T, test func(*testing.T, opener)) {
	t.Run("sqlite", func(t *testing.T) { test(t, inFile(t)) })
	t.Run("postgres", func(t *testing.T) { test(t, inDatabase(t, rig.Postgres(t))) })
	t.Run("pgbouncer", func(t *testing.T) { test(t, inDatabase(t, rig.PgBouncer(t, rig.Postgres(t)))) })
}

func put(agent int64, holder, record string) func(*store.Tx) error {
	return func(tx *store.Tx) error {
		return tx.Exec("INSERT INTO debts (agent_id, holder, record) VALUES (?, ?, ?)", agent, holder, record)
	}
}

func texts(t testing.TB, s *store.Store, query string, args ...any) (found []string) {
	t.Helper()
	must(t, s.Read(t.Context(), func(tx *store.Tx) (err error) {
		found, err = store.List(tx, query, args, func(scan store.Scan) (text string, err error) {
			err = scan(&text)
			return text, err
		})
		return err
	}))
	return found
}

func TestAnyTextComesBackAsItWasAndSortsByItsBytes(t *testing.T) {
	conform(t, func(t *testing.T, open opener) {
		s, agent := open(0), int64(0)
		pieces := rapid.SampledFrom([]string{"a", "é", "\x00", "\xff", "\xf4", "\x8f", "\U0010FE00", "\U0010FEFF", "\U0010FFFF", "\uFFFD", "'?", `\x`})
		rapid.Check(t, func(rt *rapid.T) {
			text := strings.Join(rapid.SliceOf(pieces).Draw(rt, "text"), "")
			agent++
			must(t, s.Write(t.Context(), store.Lazy, put(agent, text, text)))
			if got := texts(t, s, "SELECT record FROM debts WHERE holder <> 'why?' AND agent_id = ? AND holder = ?", agent, text); !slices.Equal(got, []string{text}) {
				rt.Fatalf("got %q", got)
			}
		})
		words := []string{"B", "_z", "a b", "a-c", "ab", "b", "é"}
		for _, word := range slices.Backward(words) {
			must(t, s.Write(t.Context(), store.Lazy, put(0, word, "")))
		}
		if got := texts(t, s, "SELECT holder FROM debts WHERE agent_id = 0 AND holder < ? ORDER BY holder", "\xff"); !slices.Equal(got, words) {
			t.Errorf("got %q", got)
		}
	})
}

func TestValuesAndIDsAreTheSame(t *testing.T) {
	conform(t, func(t *testing.T, open opener) {
		const insert = "INSERT INTO actions (agent_id, key, kind, state, name, target, task, last_event, shown_in, record, output) VALUES (1, ?, '', '', '', '', '', ?, '', ?, ?)"
		var last int64
		for i, output := range [][]byte{nil, {0, 0xff, '\\'}, []byte(strings.Repeat("x", 1<<20))} {
			c := store.Change{Agent: 1, Ahead: func(tx *store.Tx) {
				if i == 1 {
					tx.Reserve("actions")
				}
			}}
			must(t, open(0).Apply(t.Context(), c, func(tx *store.Tx) error {
				record, back, stored, number, yes := map[string]string{"nul": "\x00"}, map[string]string{}, []byte{1}, int64(0), false
				id, err := tx.Insert(insert, fmt.Sprint(i), int64(-1<<63), store.JSON(&record), output)
				found, getErr := tx.Get("SELECT record, output, last_event, id > 0 FROM actions WHERE id = ?", []any{id}, store.JSON(&back), &stored, &number, &yes)
				if !found || id <= last || !reflect.DeepEqual(record, back) || !slices.Equal(stored, output) || number != -1<<63 || !yes {
					t.Errorf("row %d came back as %d, %v, %d bytes, %d, %v", i, id, back, len(stored), number, yes)
				}
				last = id
				return errors.Join(err, getErr)
			}))
		}
	})
}

func TestEveryKindHasTheSameSchema(t *testing.T) {
	var first []store.Table
	conform(t, func(t *testing.T, open opener) {
		must(t, open(0).Read(t.Context(), func(tx *store.Tx) error {
			_, tables, err := tx.Schema()
			if first == nil {
				first = tables
			} else if !reflect.DeepEqual(tables, first) {
				t.Errorf("got %v\nwant %v", tables, first)
			}
			return err
		}))
	})
}

func TestNoWriterInterleavesWithAnotherOfItsAgent(t *testing.T) {
	conform(t, func(t *testing.T, open opener) {
		const agents, writers, turns = 6, 36, 8
		stores := []*store.Store{open(time.Minute), open(time.Minute), open(time.Minute)}
		var all sync.WaitGroup
		for i := range writers {
			agent, query := int64(1+i%agents), "SELECT count(*) FROM debts WHERE agent_id = ?"
			c := []store.Change{{Agent: agent}, {Agent: store.Everyone}, {Agent: agent, Ahead: func(tx *store.Tx) { tx.Ahead(agent, query, agent) }}}[min(i/agents, 2)]
			all.Go(func() {
				for turn := range turns {
					if err := stores[(i+turn)%len(stores)].Apply(t.Context(), c, func(tx *store.Tx) error {
						var n int
						_, err := tx.GetBehind(agent, query, []any{agent}, &n)
						tx.Forget(agent)
						return errors.Join(err, put(agent, fmt.Sprint(n), "")(tx)) // two that saw the same count would collide
					}); err != nil {
						t.Error(err)
					}
				}
			})
		}
		if all.Wait(); len(texts(t, stores[0], "SELECT holder FROM debts")) != writers*turns {
			t.Error("some writes are missing")
		}
	})
}

func TestAFailedWriteLeavesNothingAndSparesThoseBesideIt(t *testing.T) {
	conform(t, func(t *testing.T, open opener) {
		s, errs := open(0), make([]error, 40)
		must(t, s.Write(t.Context(), store.Durable, put(0, "taken", "")))
		var all sync.WaitGroup
		for i := range errs {
			all.Go(func() {
				errs[i] = s.Apply(t.Context(), store.Change{Agent: int64(1 + i%8), Ahead: func(*store.Tx) {}}, func(tx *store.Tx) error {
					switch err := put(1, fmt.Sprint(i), "")(tx); i {
					case 11:
						return put(0, "taken", "")(tx)
					case 22:
						return errors.New("refused")
					case 33:
						return tx.Exec("DELETE FROM debts WHERE holder = ?", struct{}{})
					case 35:
						panic("a bug")
					default:
						return err
					}
				})
			})
		}
		all.Wait()
		kept := texts(t, s, "SELECT holder FROM debts WHERE agent_id = 1")
		for i, err := range errs {
			if bad := slices.Contains([]int{11, 22, 33, 35}, i); (err != nil) != bad || slices.Contains(kept, fmt.Sprint(i)) == bad {
				t.Errorf("write %d: %v, among %v", i, err, kept)
			}
		}
	})
}

func TestAReadSeesOneViewAndMayNest(t *testing.T) {
	conform(t, func(t *testing.T, open opener) {
		s, other, rows := open(0), open(0), 0
		must(t, s.Write(t.Context(), store.Lazy, func(tx *store.Tx) (err error) {
			for i := 0; i < 1200 && err == nil; i++ {
				err = put(1, fmt.Sprintf("%04d", i), "old")(tx)
			}
			return err
		}))
		must(t, s.Read(t.Context(), func(tx *store.Tx) error {
			return tx.Each("SELECT holder FROM debts WHERE agent_id = 1 ORDER BY holder", nil, func(scan store.Scan) error {
				if rows++; rows == 1 {
					must(t, other.Write(t.Context(), store.Lazy, func(tx *store.Tx) error { return tx.Exec("UPDATE debts SET record = 'new'") }))
				}
				var holder, record string
				if must(t, scan(&holder)); rows%100 != 0 {
					return nil
				}
				_, err := tx.Get("SELECT record FROM debts WHERE agent_id = 1 AND holder = ?", []any{holder}, &record)
				if record != "old" || holder != fmt.Sprintf("%04d", rows-1) {
					t.Errorf("row %d is %s, %s", rows, holder, record)
				}
				return err
			})
		}))
		if rows != 1200 {
			t.Errorf("%d rows", rows)
		}
	})
}

func TestALockedStoreRefusesInTimeAndStillReads(t *testing.T) {
	conform(t, func(t *testing.T, open opener) {
		holder, other := open(0), open(time.Second)
		must(t, holder.Write(t.Context(), store.Lazy, func(*store.Tx) error {
			if err := other.Apply(t.Context(), store.Change{Agent: 1}, put(1, "a", "")); !errors.Is(err, model.ErrStore) || errors.Is(err, store.ErrInDoubt) {
				t.Errorf("got %v", err)
			}
			return nil
		}))
		must(t, other.Write(t.Context(), store.Durable, put(1, "a", "")))
	})
}

func closed(c <-chan struct{}, within time.Duration) bool {
	select {
	case <-c:
		return true
	case <-time.After(within):
		return false
	}
}

func TestAWriteWakesThoseWhoWaitOnItsAgent(t *testing.T) {
	conform(t, func(t *testing.T, open opener) {
		s := open(0)
		own, all := s.Changed(1), s.Changed(store.Everyone)
		must(t, s.Apply(t.Context(), store.Change{Agent: 1}, put(1, "a", "")))
		if !closed(own, time.Second) || !closed(all, time.Second) {
			t.Error("it woke nobody")
		}
	})
}
