package crdt_test

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/backstay/backstay/internal/pure/crdt"
)

type mergeFunc func(a, b crdt.Object) crdt.Object

// fact is a write, with the earlier ones that it was made to replace.
type fact struct {
	crdt.Write
	replaces []int
}

// replica is a state, and the numbers of the facts that it has heard of.
type replica struct {
	crdt.Object
	knows map[int]bool
}

// story is a random run of three replicas. Its facts are a model that knows nothing of clocks.
type story struct {
	merge    mergeFunc
	facts    []fact
	replicas [3]replica
	// past is every state that a replica has been in, any of which may be read or delivered late.
	past []replica
}

func (s *story) standing(r replica) (ids []int) {
	for _, id := range slices.Sorted(maps.Keys(r.knows)) {
		replaced := false
		for other := range r.knows {
			replaced = replaced || slices.Contains(s.facts[other].replaces, id)
		}
		if op := s.facts[id].Op; !replaced && op != crdt.Remove && op != crdt.Delete {
			ids = append(ids, id)
		}
	}
	return ids
}

var ops = map[crdt.Kind][]crdt.Op{crdt.Counter: {crdt.Incr}, crdt.Log: {crdt.Append}, crdt.Set: {crdt.Add, crdt.Add, crdt.Remove}, crdt.Map: {crdt.Put, crdt.Put, crdt.Delete}}

func tell(t *rapid.T, kind crdt.Kind, merge mergeFunc) *story {
	s := &story{merge: merge}
	for i := range s.replicas {
		s.replicas[i] = replica{crdt.Object{Kind: kind, Name: "x"}, map[int]bool{}}
	}
	s.past = []replica{s.replicas[0]}
	for range rapid.IntRange(1, 25).Draw(t, "steps") {
		i, other := rapid.IntRange(0, 2).Draw(t, "at"), rapid.SampledFrom(s.past).Draw(t, "other")
		if rapid.Bool().Draw(t, "delivery") {
			s.replicas[i] = s.join(s.replicas[i], other)
		} else {
			s.write(t, i, other)
		}
		s.past = append(s.past, s.replicas[i])
	}
	return s
}

func (s *story) join(a, b replica) replica {
	knows := maps.Clone(a.knows)
	maps.Copy(knows, b.knows)
	return replica{s.merge(a.Object, b.Object), knows}
}

// write rests on a read that may be stale, as when two agents of one store each read and then write.
func (s *story) write(t *rapid.T, i int, read replica) {
	r, id := s.replicas[i], len(s.facts)
	f := fact{Write: crdt.Write{Op: rapid.SampledFrom(ops[r.Kind]).Draw(t, "op"), Name: "x"}}
	if rapid.Bool().Draw(t, "keyed") {
		f.Key = fmt.Sprint(id)
	}
	switch r.Kind {
	case crdt.Counter:
		f.Amount = rapid.Int64Range(-9, 9).Draw(t, "amount")
	case crdt.Map, crdt.Set:
		if f.Op == crdt.Add || !knowsAll(r, read) {
			read = r
		}
		if f.Field = rapid.SampledFrom([]string{"a", "b"}).Draw(t, "field"); f.Op != crdt.Add {
			f.Seen = read.Read(rapid.SampledFrom([]string{"", f.Field}).Draw(t, "read")).Seen
		}
		f.replaces = slices.DeleteFunc(s.standing(read), func(id int) bool { return s.facts[id].Field != f.Field })
	}
	if f.Op == crdt.Put || f.Op == crdt.Append {
		f.Value = fmt.Sprint(id)
	}
	after, _, err := r.Apply(f.Write, fmt.Sprintf("%012d", i), "agent")
	if err != nil || f.Check() != nil || after.Check() != nil {
		t.Fatalf("%+v: %v, %v, %v", f, err, f.Check(), after.Check())
	}
	s.facts, s.replicas[i] = append(s.facts, f), replica{after, maps.Clone(r.knows)}
	s.replicas[i].knows[id] = true
}

func knowsAll(a, b replica) bool {
	for id := range b.knows {
		if !a.knows[id] {
			return false
		}
	}
	return true
}

// lost says how a replica's value differs from what the model gives.
func (s *story) lost(r replica) string {
	var want, got []string
	var sum int64
	for _, id := range s.standing(r) {
		f := s.facts[id]
		want, sum = append(want, f.Field+f.Value), sum+f.Amount
	}
	v := r.Read("")
	for _, item := range v.Items {
		got = append(got, item.Field+item.Value)
	}
	slices.Sort(want)
	slices.Sort(got)
	if want = slices.Compact(want); r.Kind == crdt.Counter && v.Count != sum || r.Kind != crdt.Counter && !slices.Equal(got, want) {
		return fmt.Sprintf("got %d %q, want %d %q", v.Count, got, sum, want)
	}
	return ""
}

func forEachKind(t *testing.T, property func(*rapid.T, *story)) {
	for _, kind := range []crdt.Kind{crdt.Counter, crdt.Set, crdt.Map, crdt.Log} {
		t.Run(string(kind), rapid.MakeCheck(func(t *rapid.T) { property(t, tell(t, kind, crdt.Merge)) }))
	}
}

func TestMergeIsCommutativeAssociativeAndIdempotent(t *testing.T) {
	forEachKind(t, func(t *rapid.T, s *story) {
		a, b, c := s.replicas[0].Object, s.replicas[1].Object, rapid.SampledFrom(s.past).Draw(t, "c").Object
		for law, sides := range map[string][2]crdt.Object{
			"commutative": {crdt.Merge(a, b), crdt.Merge(b, a)},
			"associative": {crdt.Merge(crdt.Merge(a, b), c), crdt.Merge(a, crdt.Merge(b, c))},
			"idempotent":  {crdt.Merge(a, a), a},
		} {
			if !reflect.DeepEqual(sides[0], sides[1]) {
				t.Fatalf("not %s: %+v", law, sides)
			}
		}
	})
}

func TestReplicasConvergeInAnyOrderWithDuplicates(t *testing.T) {
	forEachKind(t, func(t *rapid.T, s *story) {
		var ends []crdt.Object
		for _, r := range s.replicas {
			mail := slices.Concat(s.replicas[:], rapid.SliceOfN(rapid.SampledFrom(s.past), 0, 8).Draw(t, "late"))
			for _, m := range rapid.Permutation(mail).Draw(t, "order") {
				r = s.join(r, m)
			}
			if ends = append(ends, r.Object); !reflect.DeepEqual(r.Object, ends[0]) {
				t.Fatalf("they differ: %+v", ends)
			}
		}
	})
}

func (s *story) anyLost() string {
	for _, r := range append(s.past, s.join(s.join(s.replicas[0], s.replicas[1]), s.replicas[2])) {
		if lost := s.lost(r); lost != "" {
			return lost
		}
	}
	return ""
}

func TestNoConcurrentWriteIsLost(t *testing.T) {
	forEachKind(t, func(t *rapid.T, s *story) {
		if lost := s.anyLost(); lost != "" {
			t.Fatal(lost)
		}
	})
}

// lastWriterWins keeps one entry of each field: the last in an order that all replicas share.
func lastWriterWins(a, b crdt.Object) crdt.Object {
	o := crdt.Merge(a, b)
	slices.Reverse(o.Entries)
	o.Entries = slices.CompactFunc(o.Entries, func(x, y crdt.Entry) bool { return x.Field == y.Field })
	slices.Reverse(o.Entries)
	return o
}

func TestControlLastWriterWinsLosesWrites(t *testing.T) {
	for _, kind := range []crdt.Kind{crdt.Counter, crdt.Map, crdt.Log} {
		losses := 0
		rapid.Check(t, func(t *rapid.T) {
			if tell(t, kind, lastWriterWins).anyLost() != "" {
				losses++
			}
		})
		if losses == 0 {
			t.Errorf("the property finds no loss in a %s", kind)
		}
	}
}

func TestALogKeepsWhatAWriterHadSeenBeforeItsEntry(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := tell(t, crdt.Log, crdt.Merge)
		all := s.join(s.join(s.replicas[0], s.replicas[1]), s.replicas[2]).Read("").Items
		place := func(id int) int {
			return slices.IndexFunc(all, func(i crdt.Item) bool { return i.Value == fmt.Sprint(id) })
		}
		for id := range s.facts {
			writer := s.past[slices.IndexFunc(s.past, func(r replica) bool { return r.knows[id] })]
			for seen := range writer.knows {
				if place(seen) > place(id) {
					t.Fatalf("%d comes after %d in %v", seen, id, all)
				}
			}
		}
	})
}
