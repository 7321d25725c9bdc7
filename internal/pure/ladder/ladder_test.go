package ladder_test

import (
	"bytes"
	"fmt"
	"testing"
	"time"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/backstay/backstay/internal/pure/ladder"
)

func TestTiersOnlyGoDown(t *testing.T) {
	l := ladder.Ladder{Steps: []ladder.Step{
		{Command: "a"}, {Adjust: ladder.SplitTask}, {Adjust: ladder.StartOver, Command: "b"}, {Agent: "other"}, {Command: "c"}, {Agent: "other"}, {Cache: time.Hour}, {Ask: "?"},
	}}
	if m := l.Complete(); m != nil {
		t.Fatal(m)
	}
	var tiers []ladder.Tier
	for _, s := range l.Steps {
		tiers = append(tiers, s.Tier)
	}
	if got := fmt.Sprint(tiers); got != "[full full full full simplified simplified simplified human]" || l.Steps[1].Command != "a" {
		t.Errorf("the tiers are %s, and the steps %+v", got, l.Steps)
	}
}

func TestSplittingLosesNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		input := []byte("x " + rapid.StringOf(rapid.SampledFrom([]rune("aé \n\r"))).Draw(t, "input"))
		step := ladder.Step{Adjust: ladder.SplitTask, Parts: rapid.IntRange(2, ladder.MaxParts).Draw(t, "parts")}
		pieces := step.Inputs(input)
		if !bytes.Equal(bytes.Join(pieces, nil), input) || len(pieces) > step.Parts {
			t.Fatalf("%q", pieces)
		}
		for _, piece := range pieces {
			if len(piece) == 0 || !utf8.Valid(piece) {
				t.Fatalf("%q", pieces)
			}
		}
	})
}

func TestJSONStaysJSON(t *testing.T) {
	split, reduce := ladder.Step{Adjust: ladder.SplitTask, Parts: 2}, ladder.Step{Adjust: ladder.ReduceContext}
	for want, got := range map[string][][]byte{
		"[[1] [2,3]]":              split.Inputs([]byte("[1, 2, 3]\n")),
		`[{"a":1} {"a":1}]`:        split.Inputs([]byte(`{"a":1}`)),
		"[[1,5]]":                  reduce.Inputs([]byte("[1,2,3,4,5]")),
		"[[1,2,3]\n]":              {ladder.Joined([][]byte{[]byte("[1]\n"), []byte("[2,3]")})},
		"[a\nb\n]":                 {ladder.Joined([][]byte{[]byte("a"), []byte("b\n")})},
		`[{"e":"a \"b\""}` + "\n]": {ladder.Step{Template: `{"e":"{why}"}`}.Filled(`a "b"`)},
	} {
		if fmt.Sprintf("%s", got) != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
