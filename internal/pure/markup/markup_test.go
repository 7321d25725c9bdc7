package markup

import (
	"errors"
	"html"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestFilledTextStaysText(t *testing.T) {
	pieces := rapid.SampledFrom([]string{"<", ">", `"`, "'", "&", "&lt;", "%s", "</p>", "é", " ", "a"})
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOf(pieces).Draw(t, "text"), "")
		for _, value := range []any{text, errors.New(text)} {
			if got := string(Fill("%s", value)); strings.ContainsAny(got, `<>"'`) || html.UnescapeString(got) != text {
				t.Fatalf("%q became %q", text, got)
			}
		}
	})
}

func TestFilledMarkupStaysMarkup(t *testing.T) {
	if got := Fill("<p>%s</p>", Fill("<b>%s</b>", "<")); got != "<p><b>&lt;</b></p>" {
		t.Fatalf("got %q", got)
	}
}
