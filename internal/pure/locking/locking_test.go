package locking_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/backstay/backstay/internal/pure/locking"
	"github.com/backstay/backstay/internal/pure/model"
)

type table struct{ locking.Table }

func newTable() *table { return &table{locking.Table{Now: time.Unix(1e9, 0)}} }

func (t *table) take(holder, name string, within ...string) locking.Claim {
	if t.Find("a", holder, name) == nil {
		t.Join(locking.Claim{Lock: model.Lock{Agent: "a", Holder: holder, Name: name}, Work: holder, Within: within, Lease: time.Minute})
		t.Settle()
	}
	return *t.Find("a", holder, name)
}

func (t *table) leave(holder string) {
	t.Drop(func(c locking.Claim) bool { return c.Holder == holder })
	t.Settle()
}

func TestALoserKeepsItsAge(t *testing.T) {
	locks := newTable()
	cross := func(first, second, loser string) {
		t.Helper()
		locks.take(first, "x")
		locks.take(second, "y")
		locks.take(first, "y")
		locks.take(second, "x")
		if got := locks.Deadlocks[0].Cycle[0].Holder; got != loser {
			t.Fatalf("%s has lost, want %s", got, loser)
		}
		locks.leave(first)
		locks.leave(second)
	}
	cross("one", "two", "two")
	cross("three", "two", "three")
	cross("four", "two", "two") // it has finished since, so it is young again
}

func TestNestedWorkReentersButExcludesItsSiblings(t *testing.T) {
	locks := newTable()
	outer := locks.take("outer", "x")
	locks.take("stranger", "x")
	first, second := locks.take("first", "x", "outer"), locks.take("second", "x", "outer")
	if !first.Held || first.Fence != outer.Fence || second.Held || len(locks.Deadlocks) > 0 {
		t.Fatalf("%+v", locks)
	}
	locks.Join(locking.Claim{Lock: model.Lock{Agent: "b", Holder: "outer", Name: "x"}, Within: []string{"outer", "first", "second"}})
	if locks.leave("first"); !locks.take("second", "x").Held || locks.Find("b", "outer", "x").Held {
		t.Fatalf("%+v", locks)
	}
}

func TestSweep(t *testing.T) {
	for _, c := range []struct {
		life   model.Life
		later  time.Duration
		wanted string
		stays  bool
	}{
		{model.Attended, 0, "x", true}, {model.Dead, 0, "", false}, {model.Attended, time.Hour, "x", false},
		{model.Attended, time.Hour, "y", true}, {model.Attended, 48 * time.Hour, "", false}, {model.Orphaned, 48 * time.Hour, "x", true},
	} {
		locks := newTable()
		locks.take("one", "x")
		locks.Now = locks.Now.Add(c.later)
		if locks.Sweep(func(locking.Claim) model.Life { return c.life }, c.wanted); (locks.HolderOf("x") != nil) != c.stays {
			t.Errorf("%+v", c)
		}
	}
}

// Each worker takes its locks in an order of its own, and begins again whenever it loses.
func TestEveryWorkerFinishesAloneAndInTurn(t *testing.T) {
	deadlocks := 0
	rapid.Check(t, func(t *rapid.T) {
		locks, plans, fences := newTable(), map[string][]string{}, map[string]int64{}
		var working []string
		for i := range rapid.IntRange(2, 6).Draw(t, "workers") {
			working = append(working, fmt.Sprint(i))
			plans[working[i]] = rapid.Permutation([]string{"p", "q", "r", "s"}).Draw(t, "plan")[:3]
		}
		got := map[string]int{}
		for round := 0; len(working) > 0; round++ {
			if round > 200 {
				t.Fatalf("%v never finish", working)
			}
			for _, w := range rapid.Permutation(working).Draw(t, "order") {
				switch c := locks.take(w, plans[w][got[w]]); {
				case c.Held && c.Fence <= fences[c.Name]:
					t.Fatalf("the fence has not grown: %+v", c)
				case c.Held:
					if fences[c.Name], got[w] = c.Fence, got[w]+1; got[w] == len(plans[w]) {
						locks.leave(w)
						working = slices.DeleteFunc(working, func(o string) bool { return o == w })
					}
				case c.Lost != nil:
					locks.leave(w)
					got[w], deadlocks = 0, deadlocks+1
				}
				wantExclusiveAndFair(t, locks.Claims)
			}
		}
	})
	if deadlocks == 0 {
		t.Fatal("no run had a deadlock")
	}
}

func wantExclusiveAndFair(t *rapid.T, claims []locking.Claim) {
	for i, c := range claims {
		if c.Held && slices.ContainsFunc(claims[:i], func(ahead locking.Claim) bool { return ahead.Name == c.Name && (ahead.Held || ahead.Lost == nil) }) {
			t.Fatalf("%s holds %s out of turn: %+v", c.Holder, c.Name, claims)
		}
	}
}
