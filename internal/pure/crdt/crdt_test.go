package crdt_test

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"

	"github.com/backstay/backstay/internal/pure/crdt"
)

const here, there = "aaaaaaaaaaaa", "bbbbbbbbbbbb"

func written(t testing.TB, replica string, writes ...crdt.Write) crdt.Object {
	t.Helper()
	o := crdt.Object{Kind: writes[0].Op.Kind(), Name: "x"}
	for _, w := range writes {
		var err error
		if o, _, err = o.Apply(w, replica, "agent"); err != nil {
			t.Fatal(err)
		}
	}
	return o
}

func TestAKeyCountsOnceAtOneReplicaOrAtTwo(t *testing.T) {
	for _, w := range []crdt.Write{{Op: crdt.Incr, Amount: 1, Key: "k"}, {Op: crdt.Append, Value: "v", Key: "k"}, {Op: crdt.Put, Field: "f", Value: "v", Key: "k"}} {
		if v := crdt.Merge(written(t, here, w, w), written(t, there, w)).Read(""); v.Count != 1 {
			t.Errorf("%s: %+v", w.Op, v)
		}
	}
	add := crdt.Write{Op: crdt.Add, Field: "m", Key: "k"}
	if v := written(t, here, add, crdt.Write{Op: crdt.Remove, Field: "m"}, add).Read(""); v.Count != 0 {
		t.Errorf("a repeat has brought back what was removed: %+v", v)
	}
}

func TestWhatWasSeenOfOneFieldCoversNoOther(t *testing.T) {
	o := written(t, here, crdt.Write{Op: crdt.Put, Field: "a", Value: "1"}, crdt.Write{Op: crdt.Put, Field: "b", Value: "2"})
	other := o
	other.Name = "y"
	for _, seen := range []string{o.Read("b").Seen, other.Read("a").Seen, o.Read("a").Seen + "0", "x"} {
		if _, _, err := o.Apply(crdt.Write{Op: crdt.Put, Field: "a", Seen: seen}, here, ""); err == nil {
			t.Errorf("%q was taken", seen)
		}
	}
}

func TestSiblingsAreBounded(t *testing.T) {
	o, err := crdt.Object{Kind: crdt.Map, Name: "x"}, error(nil)
	for i := 0; i <= crdt.MaxSiblings && err == nil; i++ {
		o, _, err = o.Apply(crdt.Write{Op: crdt.Put, Field: "f"}, here, "")
	}
	if err == nil || len(o.Entries) != crdt.MaxSiblings {
		t.Fatal(len(o.Entries), err)
	}
}

func samples(t testing.TB) []crdt.Object {
	return []crdt.Object{
		written(t, here, crdt.Write{Op: crdt.Incr, Amount: 2}, crdt.Write{Op: crdt.Incr, Amount: 3, Key: "k"}),
		written(t, here, crdt.Write{Op: crdt.Add, Field: "m"}),
		written(t, here, crdt.Write{Op: crdt.Put, Field: "f", Value: "1"}, crdt.Write{Op: crdt.Put, Field: "f", Value: "\x00<2>"}),
		written(t, there, crdt.Write{Op: crdt.Append, Value: "one"}),
	}
}

func TestABadFileIsRefused(t *testing.T) {
	for want, spoil := range map[string]func(o *crdt.Object){
		"no kind":     func(o *crdt.Object) { o.Kind = "tree" },
		"not print":   func(o *crdt.Object) { o.Name = "a\x1bb" },
		"wrong id":    func(o *crdt.Object) { o.Clock["a.b"] = 1 },
		"account for": func(o *crdt.Object) { o.Clock[here] = 1 },
		"no use":      func(o *crdt.Object) { o.Entries[0].Value = "v" },
		"2^53":        func(o *crdt.Object) { o.Entries[0].Amount = crdt.MaxNumber },
		"order":       func(o *crdt.Object) { o.Entries[0], o.Entries[1] = o.Entries[1], o.Entries[0] },
	} {
		objects := samples(t)
		spoil(&objects[0])
		data, _ := json.Marshal(crdt.NewFile("team", objects))
		if _, err := crdt.Parse(data); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}

// FuzzParse also gives each input a right sum, or it would seldom get further than that.
func FuzzParse(f *testing.F) {
	ours := samples(f)
	for _, o := range ours {
		data, _ := json.Marshal(crdt.NewFile("team", []crdt.Object{o}))
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		file, _ := crdt.Parse(data)
		if file = crdt.NewFile(file.Team, file.Objects); file.Check() != nil {
			return
		}
		again, _ := json.Marshal(file)
		if _, err := crdt.Parse(again); err != nil {
			t.Fatal(err)
		}
		for _, theirs := range file.Objects {
			for _, o := range ours {
				if theirs.Name = o.Name; theirs.Kind != o.Kind {
					continue
				}
				joined := crdt.Merge(o, theirs)
				if joined.Read(""); !reflect.DeepEqual(joined, crdt.Merge(theirs, o)) || !reflect.DeepEqual(joined, crdt.Merge(joined, theirs)) {
					t.Fatalf("the laws fail for %+v", theirs)
				}
			}
		}
	})
}
