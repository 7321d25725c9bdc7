package crdt

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// Value is what an object holds. Its texts are other agents' words.
type Value struct {
	Kind Kind   `json:"kind"`
	Name string `json:"name"`
	// Count is a counter's sum, or else the number of items.
	Count int64 `json:"count"`
	// Items are a set's members, a map's values, or a log's entries in order.
	Items []Item `json:"items"`
	// Conflicts are the fields that have different values side by side.
	Conflicts []string `json:"conflicts"`
	// Seen stands for this read in a write to a map or a set.
	Seen string `json:"seen,omitempty"`
}

// Item is one value, with the agent that wrote it.
type Item struct {
	Field string `json:"field,omitempty"`
	Value string `json:"value"`
	By    string `json:"by"`
}

// counted leaves out the copies of a write that was made under one key at several replicas.
func (o Object) counted() []Entry {
	met := map[string]bool{}
	return slices.DeleteFunc(slices.Clone(o.Entries), func(e Entry) (again bool) {
		again, met[e.Once] = met[e.Once], e.Once != ""
		return again
	})
}

// Read gives the whole value, or that of one field or member.
func (o Object) Read(field string) Value {
	v := Value{Kind: o.Kind, Name: o.Name, Items: []Item{}, Conflicts: []string{}}
	var last Entry
	for _, e := range o.counted() {
		switch {
		case o.Kind == Counter:
			v.Count += e.Amount
		case field != "" && e.Field != field, o.Kind == Set && e.Field == last.Field:
			continue
		case o.Kind == Set:
			v.Items = append(v.Items, Item{Value: e.Field, By: e.By})
		default:
			v.Items = append(v.Items, Item{e.Field, e.Value, e.By})
		}
		if o.Kind == Map && e.Field == last.Field && e.Value != last.Value {
			v.Conflicts = append(v.Conflicts, e.Field)
		}
		last = e
	}
	v.Count, v.Conflicts = v.Count+int64(len(v.Items)), slices.Compact(v.Conflicts)
	if o.Kind == Map || o.Kind == Set {
		v.Seen = o.seen(field)
	}
	return v
}

// seen is a clock that covers what a read shows, behind a check that ties it to
// that read. Taken for another object's or field's, it would cover writes that nobody saw.
func (o Object) seen(field string) string {
	clock, text := Clock{}, ""
	for _, e := range o.Entries {
		if field == "" || e.Field == field {
			clock[e.Replica] = max(clock[e.Replica], e.N)
		}
	}
	for _, replica := range slices.Sorted(maps.Keys(clock)) {
		text += fmt.Sprintf(".%s-%d", replica, clock[replica])
	}
	return o.check(field, text) + text
}

const checkBytes = 8

func (o Object) check(field, clock string) string { return digest(o.ID(), field, clock)[:checkBytes] }

func (o Object) parseSeen(seen, field string) (Clock, error) {
	check, text := seen[:min(len(seen), checkBytes)], seen[min(len(seen), checkBytes):]
	if check != o.check(field, text) && check != o.check("", text) {
		return nil, fmt.Errorf("what the write has seen is not from a read of %q in the %s %q, so nothing was changed.\nTake it from: backstay state get %[2]s NAME --json", field, o.Kind, o.Name)
	}
	clock := Clock{}
	for part := range strings.SplitSeq(text, ".") {
		replica, number, _ := strings.Cut(part, "-")
		clock[replica], _ = strconv.ParseInt(number, 10, 64) // what cannot be read covers nothing
	}
	return clock, nil
}
