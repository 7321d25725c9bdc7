package crdt

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math/big"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/backstay/backstay/internal/pure/plain"
)

// The limits. A merge has more room than a write, so that replicas which are each full can still be joined.
const (
	MaxObjects      = 1000
	MaxValueBytes   = 16 << 10
	MaxSiblings     = 64
	MaxWrittenBytes = 1 << 20
	MaxMergedBytes  = 8 << 20
	MaxFileBytes    = 16 << 20
	// MaxNumber is the greatest that every reader of JSON holds exactly.
	MaxNumber = 1<<53 - 1
)

// New gives an object that has never been written.
func New(kind Kind, name string) (Object, error) {
	if !slices.Contains([]Kind{Counter, Set, Map, Log}, kind) {
		return Object{}, fmt.Errorf("%q is no kind of shared state.\nUse counter, set, map or log", plain.Clip(string(kind), 40))
	}
	return Object{Kind: kind, Name: name}, plain.CheckName("the "+string(kind)+"'s name", name)
}

// Check refuses a write that no object could take.
func (w Write) Check() error {
	kind := w.Op.Kind()
	switch {
	case kind == "":
		return fmt.Errorf("%q is no way to write.\nUse incr, add, remove, put, delete or append", plain.Clip(string(w.Op), 40))
	case w.Seen != "" && w.Op != Put && w.Op != Delete && w.Op != Remove, w.Value != "" && w.Op == Delete:
		return fmt.Errorf("%s has no use for a value or for what was seen.\nLeave it out", w.Op)
	}
	_, err := New(kind, w.Name)
	return cmp.Or(err, checkContent(kind, Entry{Field: w.Field, Value: w.Value, Amount: w.Amount}))
}

func checkContent(kind Kind, e Entry) error {
	fielded := kind == Map || kind == Set
	switch {
	case e.Field != "" && !fielded, e.Value != "" && kind != Map && kind != Log, e.Amount != 0 && kind != Counter, e.Rank != 0 && kind != Log:
		return fmt.Errorf("it has a part that a %s has no use for.\nLeave that out", kind)
	case len(e.Value) > MaxValueBytes || !utf8.ValidString(e.Value):
		return errors.New("a value is UTF-8 text of at most 16 KiB.\nPut anything else in a file, and share its name")
	case e.Amount > MaxNumber || e.Amount < -MaxNumber:
		return errTooGreat
	case fielded:
		return plain.CheckName("the field or member", e.Field)
	}
	return nil
}

var errTooGreat = errors.New("a count must stay within 2^53-1 of zero.\nCount in a larger unit")

// Check refuses a state that no writes and merges within the limits lead to.
func (o Object) Check() error {
	if _, err := New(o.Kind, o.Name); err != nil {
		return err
	}
	for replica, n := range o.Clock {
		if n < 1 || n > MaxNumber || len(replica) != ReplicaBytes || !madeOf(replica, "abcdefghijklmnopqrstuvwxyz0123456789") {
			return errors.New("its clock has a wrong id or number")
		}
	}
	if slices.ContainsFunc(o.Marks, func(m string) bool { return len(m) != markKeyBytes+8 || !madeOf(m, "0123456789abcdef") }) {
		return errors.New("it has a wrong mark")
	}
	for _, e := range o.Entries {
		_, marked := slices.BinarySearch(o.Marks, e.Once)
		if e.N < 1 || !o.Clock.covers(e) || e.Rank < 0 || e.Rank > MaxNumber || e.Once != "" && !marked || len(e.By) > plain.MaxNameBytes {
			return errors.New("it has an entry that its clock or its marks do not account for")
		}
		if err := checkContent(o.Kind, e); err != nil {
			return err
		}
	}
	var sum, amount big.Int
	for _, e := range o.counted() {
		sum.Add(&sum, amount.SetInt64(e.Amount))
	}
	if sum.CmpAbs(big.NewInt(MaxNumber)) > 0 {
		return errTooGreat
	}
	return nil
}

// ReplicaBytes is the length of a replica's id, which is in lower-case letters and digits.
const ReplicaBytes = 12

func madeOf(text, characters string) bool { return strings.Trim(text, characters) == "" }

// Bytes is the size that the limits go by.
func (o Object) Bytes() int {
	data, _ := json.Marshal(o) // every part encodes
	return len(data)
}
