// Package crdt holds counters, sets, maps and logs that merge. Merge is commutative,
// associative and idempotent, and a write is replaced only by one that has seen it.
package crdt

import (
	"cmp"
	"maps"
	"slices"
	"strings"
)

// Kind says how an object is written, merged and read.
type Kind string

// The kinds.
const (
	Counter Kind = "counter"
	Set     Kind = "set"
	Map     Kind = "map"
	Log     Kind = "log"
)

// Clock holds, for each replica, how many of its writes are known.
type Clock map[string]int64

func (c Clock) covers(e Entry) bool { return e.N <= c[e.Replica] }

// Entry is a write that still stands. Replica and N identify it.
type Entry struct {
	Replica string `json:"replica"`
	N       int64  `json:"n"`
	// Field is a map's field or a set's member.
	Field string `json:"field,omitempty"`
	Value string `json:"value,omitempty"`
	// Amount is a counter's: that of one write with a key, or else the replica's total of those with none.
	Amount int64 `json:"amount,omitempty"`
	// Rank is greater than that of every entry that the log had when this one was added.
	Rank int64 `json:"rank,omitempty"`
	// Once is the mark of a write with a key.
	Once string `json:"once,omitempty"`
	By   string `json:"by,omitempty"`
}

func compare(a, b Entry) int {
	if order := cmp.Or(cmp.Compare(a.Rank, b.Rank), cmp.Compare(a.Field, b.Field), cmp.Compare(a.Replica, b.Replica), cmp.Compare(a.N, b.N)); order != 0 {
		return order
	}
	return cmp.Or(cmp.Compare(a.Value, b.Value), cmp.Compare(a.Amount, b.Amount), cmp.Compare(a.Once, b.Once), cmp.Compare(a.By, b.By))
}

// Object is one replica's state of one named thing. A write that the clock covers
// and the entries lack has been removed, so a removal leaves nothing behind.
type Object struct {
	Kind    Kind    `json:"kind"`
	Name    string  `json:"name"`
	Clock   Clock   `json:"clock,omitempty"`
	Entries []Entry `json:"entries,omitempty"`
	// Marks are those of every write with a key, which outlast their entries.
	Marks []string `json:"marks,omitempty"`
}

// ID tells the object from all others of its team.
func (o Object) ID() string { return string(o.Kind) + " " + o.Name }

// Merge joins two states of one object, and changes neither.
func Merge(a, b Object) Object {
	joined := Object{Kind: a.Kind, Name: a.Name, Clock: Clock{}}
	maps.Copy(joined.Clock, a.Clock)
	for replica, n := range b.Clock {
		joined.Clock[replica] = max(joined.Clock[replica], n)
	}
	joined.Entries = slices.Concat(a.survivors(b), b.survivors(a))
	joined.Marks = slices.Concat(a.Marks, b.Marks)
	return joined.tidy()
}

type dot struct {
	replica string
	n       int64
}

// survivors are o's entries that the other has not removed. Nothing is ever removed from a log or a counter.
func (o Object) survivors(other Object) []Entry {
	if o.Kind == Log || o.Kind == Counter {
		return o.Entries
	}
	has := map[dot]bool{}
	for _, e := range other.Entries {
		has[dot{e.Replica, e.N}] = true
	}
	return slices.DeleteFunc(slices.Clone(o.Entries), func(e Entry) bool { return other.Clock.covers(e) && !has[dot{e.Replica, e.N}] })
}

// tidy gives equal states one form. It may change o's slices.
func (o Object) tidy() Object {
	slices.SortFunc(o.Entries, compare)
	slices.Sort(o.Marks)
	o.Entries, o.Marks = slices.Compact(o.Entries), slices.Compact(o.Marks)
	if o.Kind == Counter {
		latest := map[string]Entry{}
		for _, e := range o.Entries {
			if e.Once == "" {
				latest[e.Replica] = e
			}
		}
		o.Entries = slices.DeleteFunc(o.Entries, func(e Entry) bool { return e.Once == "" && e != latest[e.Replica] })
	}
	if len(o.Entries) == 0 {
		o.Entries = nil
	}
	if len(o.Marks) == 0 {
		o.Marks = nil
	}
	if len(o.Clock) == 0 {
		o.Clock = nil
	}
	return o
}

// Named is the empty object that has an ID.
func Named(id string) Object {
	kind, name, _ := strings.Cut(id, " ")
	return Object{Kind: Kind(kind), Name: name}
}
