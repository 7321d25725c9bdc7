package crdt

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/internal/pure/model"
)

// Op is a way to change an object.
type Op string

// The ops.
const (
	Incr   Op = "incr"
	Add    Op = "add"
	Remove Op = "remove"
	Put    Op = "put"
	Delete Op = "delete"
	Append Op = "append"
)

// Kind is that of the objects which the op changes, or empty if it is no op.
func (op Op) Kind() Kind {
	return map[Op]Kind{Incr: Counter, Add: Set, Remove: Set, Put: Map, Delete: Map, Append: Log}[op]
}

// Write is one change.
type Write struct {
	Op   Op     `json:"op"`
	Name string `json:"name"`
	// Field is a map's field, or a set's member.
	Field  string `json:"field,omitempty"`
	Value  string `json:"value,omitempty"`
	Amount int64  `json:"amount,omitempty"`
	// Seen is from the read that the write rests on. It replaces or removes only what that read showed.
	Seen string `json:"seen,omitempty"`
	// Key makes a repeat of the write count once.
	Key string `json:"key,omitempty"`
}

// markKeyBytes is the part of a mark that stands for the key. The rest stands for what was written.
const markKeyBytes = 24

// mark leaves Seen out, as a writer that has crashed reads again before it repeats itself.
func (w Write) mark() string {
	if w.Key == "" {
		return ""
	}
	return digest(w.Key)[:markKeyBytes] + digest(string(w.Op), w.Field, w.Value, fmt.Sprint(w.Amount))[:8]
}

func digest(texts ...string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", texts))
	return hex.EncodeToString(sum[:])
}

// Apply makes a write at a replica, which must hold all its own earlier ones.
// A repeat under a key changes nothing.
func (o Object) Apply(w Write, replica, by string) (after Object, repeat bool, err error) {
	mark := w.mark()
	if _, repeat = slices.BinarySearch(o.Marks, mark); repeat {
		return o, true, nil
	}
	if mark != "" && slices.ContainsFunc(o.Marks, func(m string) bool { return strings.HasPrefix(m, mark[:markKeyBytes]) }) {
		return o, false, model.Refuse(model.ErrKeyConflict, "the key %q belongs to another write to the %s %q, so nothing was changed.\nGive each write a key of its own.", w.Key, o.Kind, o.Name)
	}
	seen, err := o.seenBy(w)
	if err != nil {
		return o, false, err
	}
	after = Object{o.Kind, o.Name, Clock{}, slices.Clone(o.Entries), slices.Clone(o.Marks)}
	maps.Copy(after.Clock, o.Clock)
	after.Entries = slices.DeleteFunc(after.Entries, func(e Entry) bool { return e.Field == w.Field && seen.covers(e) })
	if w.Op != Remove && w.Op != Delete {
		after.Clock[replica]++
		after.Entries = append(after.Entries, o.entryFor(w, Entry{Replica: replica, N: after.Clock[replica], Once: mark, By: by}))
	}
	if mark != "" {
		after.Marks = append(after.Marks, mark)
	}
	after = after.tidy()
	if w.Op == Put && len(after.Read(w.Field).Items) > max(MaxSiblings, len(o.Read(w.Field).Items)) {
		return o, false, fmt.Errorf("%q already has %d values side by side, which is the limit.\nRead them, and write one in their place with --seen", w.Field, MaxSiblings)
	}
	return after, false, nil
}

// seenBy covers the entries that a write takes the place of.
func (o Object) seenBy(w Write) (Clock, error) {
	switch {
	case w.Op == Put && failpoint.Off(failpoint.Siblings), o.Kind == Set && w.Seen == "":
		return o.Clock, nil
	case w.Seen != "":
		return o.parseSeen(w.Seen, w.Field)
	case w.Op == Delete:
		return nil, errors.New("a delete removes only the values that it has seen.\nRead the field, and pass on what the read gives as --seen")
	}
	return nil, nil
}

func (o Object) entryFor(w Write, e Entry) Entry {
	e.Field, e.Value, e.Amount = w.Field, w.Value, w.Amount
	switch {
	case w.Op == Append:
		if e.Rank = 1; len(o.Entries) > 0 {
			e.Rank += o.Entries[len(o.Entries)-1].Rank
		}
	case w.Op == Incr && e.Once == "":
		e.By = "" // the total is that of all who write at the replica
		if i := slices.IndexFunc(o.Entries, func(old Entry) bool { return old.Replica == e.Replica && old.Once == "" }); i >= 0 {
			e.Amount += o.Entries[i].Amount
		}
	}
	return e
}
