package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/backstay/backstay/internal/pure/plain"
)

const (
	maxQuoteBytes = 300
	maxListed     = 10
)

// shown is somebody's text as one short line with no secret.
func (f Facts) shown(text string) string { return plain.Short(f.Redact(text), maxQuoteBytes) }

func (f Facts) quote(text string) string { return code(f.shown(text)) }

func (f Facts) quoteAll(texts []string) (quoted []string) {
	for _, text := range texts {
		quoted = append(quoted, f.quote(text))
	}
	return quoted
}

// code makes a span that nothing in the line can end. Readers of Markdown disagree on
// whether a bar after two backslashes ends a table's cell, so that never arises.
func code(line string) string {
	line = strings.ReplaceAll(strings.ReplaceAll(line, "`", `\x60`), `\|`, `\x5c|`)
	return "`" + cmp.Or(line, `""`) + "`"
}

func list(items []string) string {
	if len(items) > maxListed {
		items = append(items[:maxListed:maxListed], fmt.Sprintf("%d more", len(items)-maxListed))
	}
	if last := len(items) - 1; last > 0 {
		return strings.Join(items[:last], ", ") + " and " + items[last]
	}
	return strings.Join(items, "")
}

// sentences joins those that are not empty.
func sentences(all ...string) string {
	return strings.Join(slices.DeleteFunc(all, func(s string) bool { return s == "" }), " ")
}

func when(holds bool, text string) string { return either(holds, text, "") }

func either[T any](holds bool, then, otherwise T) T {
	if holds {
		return then
	}
	return otherwise
}

// exact is a setting as it was written, where plain.Span would round it.
func exact(d time.Duration) string {
	text := d.String()
	if strings.HasSuffix(text, "m0s") {
		text = strings.TrimSuffix(text, "0s")
	}
	if strings.HasSuffix(text, "h0m") {
		text = strings.TrimSuffix(text, "0m")
	}
	return text
}

func day(t time.Time) string { return t.UTC().Format(time.DateOnly) }
