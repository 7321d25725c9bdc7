package plain

import (
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"pgregory.net/rapid"
)

func TestTextCannotDriveATerminal(t *testing.T) {
	if got, want := Line("a\x1b[2K\r\n\u202eb\u009b\xff é"), `a\x1b[2K\x0d\n\u202eb\u009b\xff é`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	rapid.Check(t, func(t *rapid.T) {
		text := string(rapid.SliceOf(rapid.Byte()).Draw(t, "bytes")) + rapid.String().Draw(t, "text")
		limit := rapid.IntRange(0, 40).Draw(t, "limit")
		for _, got := range []string{Line(text), Short(text, limit)} {
			if !utf8.ValidString(got) || strings.ContainsFunc(got, func(r rune) bool { return unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) }) {
				t.Fatalf("%q became %q", text, got)
			}
		}
	})
}

func TestClipKeepsCharactersWhole(t *testing.T) {
	if got := Clip("aéé", 4); got != "aé…" {
		t.Errorf("got %q", got)
	}
}

func TestNothingHidesInTextThatIsToBeApproved(t *testing.T) {
	for text, want := range map[string]string{
		"a b   c":                           "a b   c",
		"a" + strings.Repeat(" ", 80) + "b": "a [80 spaces] b",
		"a\u00a0\u3000\u2800\u3164b":        `a\u00a0\u3000\u2800\u3164b`,
		"a\ufe0f\u200d\u2066\U000e0041b":    `a\ufe0f\u200d\u2066\ue0041b`,
		"déployer 部署":                       "déployer 部署",
	} {
		if got := Exact(text); got != want || Exact(got) != got {
			t.Errorf("%q: got %s, then %s; want %s", text, got, Exact(got), want)
		}
	}
}

func TestCountAgreesWithItsNumber(t *testing.T) {
	got := []string{Count(0, "rule"), Count(1, "rule"), Count(1, "pass is", "passes are"), Count(int64(2), "pass is", "passes are")}
	if strings.Join(got, "|") != "0 rules|1 rule|1 pass is|2 passes are" {
		t.Errorf("%q", got)
	}
}
