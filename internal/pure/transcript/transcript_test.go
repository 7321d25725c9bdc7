package transcript_test

import (
	"bytes"
	"fmt"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/backstay/backstay/internal/pure/llm"
	"github.com/backstay/backstay/internal/pure/rawjson"
	"github.com/backstay/backstay/internal/pure/transcript"
)

// Whatever a client drops, repeats or rewrites, and wherever a crash tears the file.
func TestTranscriptIsTheLastRequestWithEachTurnOnce(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var file []byte
		for range rapid.IntRange(1, 8).Draw(t, "requests") {
			var raw []rawjson.Value
			for _, n := range rapid.SliceOfN(rapid.IntRange(0, 9), 1, 12).Draw(t, "turns") {
				raw = append(raw, fmt.Appendf(nil, `{"role":"user","content":"<%d>"}`, n))
			}
			state, _ := transcript.Read(file)
			lines := state.Follow(llm.Chat.TalkOf(raw), time.Time{}, func(v rawjson.Value) rawjson.Value { return v })
			if rapid.Bool().Draw(t, "torn") {
				file = append(append(file, lines[:rapid.IntRange(0, len(lines)).Draw(t, "at")]...), '\n')
				continue
			}
			file = append(file, lines...)
			if _, turns := transcript.Read(file); !slices.EqualFunc(turns, raw, func(a, b rawjson.Value) bool { return bytes.Equal(a, b) }) {
				t.Fatalf("got %s, want %s", turns, raw)
			}
			if again, _ := transcript.Read(file); len(again.Follow(llm.Chat.TalkOf(raw), time.Time{}, nil)) > 60 {
				t.Fatal("a repeat wrote turns again")
			}
		}
	})
}
