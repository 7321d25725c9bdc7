package console

import (
	"fmt"
	"strings"
	"time"

	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/internal/pure/markup"
	"github.com/backstay/backstay/internal/pure/plain"
)

// fill is markup.Fill for text that may also hold escape sequences, bidi marks or padding. Every page is made with it.
func fill(format markup.HTML, values ...any) markup.HTML {
	for i, value := range values {
		if _, own := value.(markup.HTML); own {
			continue
		}
		if values[i] = plain.Exact(fmt.Sprint(value)); failpoint.Off(failpoint.Escaping) {
			values[i] = markup.HTML(fmt.Sprint(value))
		}
	}
	return markup.Fill(format, values...)
}

func when(so bool, then markup.HTML) markup.HTML {
	if !so {
		return ""
	}
	return then
}

func each[T any](list []T, show func(T) markup.HTML) markup.HTML {
	var b strings.Builder
	for _, item := range list {
		b.WriteString(string(show(item)))
	}
	return markup.HTML(b.String())
}

func firstOf[T any](list []T, n int) []T { return list[:min(n, len(list))] }

// said is text that an agent may have written.
func said(text any) markup.HTML { return fill(`<span class="said">%s</span>`, text) }

// brief is said for a list, where the whole text is a click away.
func brief(text string) markup.HTML { return said(plain.Clip(text, 240)) }

func linked(href, text string) markup.HTML {
	return fill(`<a class="said" href="%s">%s</a>`, href, plain.Clip(text, 120))
}

// verbatim keeps the indentation of a file's line.
func verbatim(line string) markup.HTML {
	const longest = 1000
	return markup.Fill(`%s`, plain.Line(strings.ReplaceAll(plain.Clip(strings.TrimSuffix(line, "\r"), longest), "\t", "    ")))
}

func fact(label string, text any) markup.HTML {
	if made, own := text.(markup.HTML); own || text == "" {
		return when(made != "", fill(`<dt>%s</dt><dd>%s</dd>`, label, made))
	}
	return fill(`<dt>%s</dt><dd class="said">%s</dd>`, label, text)
}

func facts(rows ...markup.HTML) markup.HTML {
	return fill(`<dl>%s</dl>`, each(rows, func(row markup.HTML) markup.HTML { return row }))
}

// pill shows a state in the product's own word for it. Its colour only repeats the word.
func pill(state any) markup.HTML {
	word := strings.ReplaceAll(fmt.Sprint(state), "_", " ")
	return toned(toneOf(word), word)
}

func toneOf(word string) string {
	switch word {
	case "confirmed", "done", "passed", "approved", "good", "added", "succeeded":
		return "good"
	case "unknown", "partial", "held", "parked", "disputed", "paused", "modified":
		return "warn"
	case "failed", "denied", "deleted", "silent":
		return "alarm"
	case "running", "waiting", "started", "approval", "escalation":
		return "busy"
	}
	return ""
}

func toned(tone, word string) markup.HTML { return fill(`<span class="pill %s">%s</span>`, tone, word) }

func (v *visit) ago(t time.Time) markup.HTML {
	words := "just now"
	if age := v.fleet.Now().Sub(t); age >= time.Second {
		words = plain.Span(age) + " ago"
	}
	return stamp(t, words)
}

func stamp(t time.Time, words string) markup.HTML {
	return fill(`<time datetime="%s" title="%s">%s</time>`, t.UTC().Format(time.RFC3339), t.Local().Format("2006-01-02 15:04:05 MST"), words)
}

// empty says what would be here, and which command puts it there.
func empty(heading, text, command string) markup.HTML {
	return fill(`<div class="card empty"><p class="lead">%s</p><p>%s</p>%s</div>`, heading, text, when(command != "", fill(`<p><code>%s</code></p>`, command)))
}

func banner(tone string, text markup.HTML) markup.HTML {
	return fill(`<p class="banner %s">%s</p>`, tone, text)
}

func section(heading string, body markup.HTML) markup.HTML {
	return when(body != "", fill(`<section><h2>%s</h2>%s</section>`, heading, body))
}

// live is a part of a page that the script replaces when it changes.
func live(id string, body markup.HTML) markup.HTML {
	return fill(`<div id="%s" class="live stack">%s</div>`, id, body)
}

// rows is a list in which each item has a mark, its matter, and something at its end.
func rows(items markup.HTML) markup.HTML {
	return when(items != "", fill(`<ul class="card rows">%s</ul>`, items))
}

func row(mark, matter, end markup.HTML) markup.HTML {
	return fill(`<li data-item tabindex="-1"><div class="mark">%s</div><div class="matter">%s</div><div class="end">%s</div></li>`, mark, matter, end)
}

func below(text markup.HTML) markup.HTML {
	return when(text != "", fill(`<p class="aside">%s</p>`, text))
}

func more(href, words string) markup.HTML {
	return fill(`<p class="more"><a href="%s">%s</a></p>`, href, words)
}
