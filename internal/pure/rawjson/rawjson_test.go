package rawjson

import (
	"encoding/json"
	"reflect"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

var awkward = rapid.StringOfN(rapid.SampledFrom([]rune("a\"\\{}[],: \né")), 0, 6, -1)

func anyValue(depth int) *rapid.Generator[any] {
	kinds := []*rapid.Generator[any]{awkward.AsAny(), rapid.Float64Range(-9, 9).AsAny(), rapid.Bool().AsAny(), rapid.Just[any](nil)}
	if depth > 0 {
		inner := anyValue(depth - 1)
		kinds = append(kinds, rapid.SliceOfN(inner, 0, 3).AsAny(), rapid.MapOfN(awkward, inner, 0, 3).AsAny())
	}
	return rapid.OneOf(kinds...)
}

func rebuild(v Value) (value any) {
	switch {
	case v.IsObject():
		object := map[string]any{}
		for name, member := range v.Members() {
			object[string(name)] = rebuild(member)
		}
		return object
	case v.IsArray():
		list := []any{}
		for element := range v.Elements() {
			list = append(list, rebuild(element))
		}
		return list
	case v[0] == '"':
		return v.Text()
	}
	_ = json.Unmarshal(v, &value)
	return value
}

func TestItReadsWhatTheStandardLibraryReads(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := []byte(Of(anyValue(3).Draw(t, "value")))
		if rapid.Bool().Draw(t, "indented") {
			text, _ = json.MarshalIndent(json.RawMessage(text), " ", "\t")
		}
		var want any
		_ = json.Unmarshal(text, &want)
		if v, ok := Parse(text); !ok || !reflect.DeepEqual(rebuild(v), want) {
			t.Fatalf("%s was read as %s", text, v)
		}
	})
}

func TestAnyTextCanBeWalked(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.SliceOfN(rapid.SampledFrom([]byte(`{}[]"\:, a1`)), 0, 12).Draw(t, "text")
		if v := Value(text); len(v.Get("a"))+len(v.Text())+len(slices.Concat(slices.Collect(v.Elements())...)) > len(text) {
			t.Fatalf("more came out of %s than is in it", text)
		}
	})
}

func TestWhatIsCutShortIsNoValue(t *testing.T) {
	whole := `{"a":["b\"",{"c":1}]}`
	for n := range len(whole) {
		if v, ok := Parse([]byte(whole[:n])); ok {
			t.Errorf("%s was taken", v)
		}
	}
}

func TestAnOutlineIsWhatMembersAndElementsGive(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text, _ := json.MarshalIndent(map[string]any{"a": anyValue(2).Draw(t, "a"), "list": rapid.SliceOfN(anyValue(2), 1, 3).Draw(t, "list"), "z": 1}, "", " ")
		var others []Value
		elements, ok := Outline(text, "list", func(_ []byte, value Value) { others = append(others, value) })
		if v := Value(text); !ok || !reflect.DeepEqual(elements, slices.Collect(v.Get("list").Elements())) || !reflect.DeepEqual(others, []Value{v.Get("a"), v.Get("z")}) {
			t.Fatalf("%s was read as %s and %s", text, elements, others)
		}
		cut := text[:rapid.IntRange(0, len(text)-1).Draw(t, "cut")]
		if _, ok := Outline(cut, "list", func([]byte, Value) {}); ok {
			t.Fatalf("%s was taken", cut)
		}
	})
}

func TestAnEditLeavesTheRestAsItWas(t *testing.T) {
	v := Value(`{"a": 1.50, "b": "\u00e9", "c": [ 1 ]}`)
	if got := string(v.With("a", nil).With("c", Of("<")).With("d", Array(nil))); got != `{"b":"\u00e9","c":"<","d":[]}` {
		t.Error(got)
	}
}
