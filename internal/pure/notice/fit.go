package notice

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/backstay/backstay/internal/pure/plain"
)

const (
	maxTextBytes    = 16000
	minTextBytes    = 48
	maxTitleBytes   = 200
	maxNameBytes    = 64
	maxCommandBytes = 400
	maxLines        = 16
)

// budget is how much of a message is shown.
type budget struct {
	textBytes int // of each text, before escapes
	lines     int // fields of the message, and as many commands
	itemLines int // the same for each member of a digest
	items     int
}

// smaller gives up what matters least. The longest texts go first, and a
// digest's members go after their details, since a member carries a link.
func (b budget) smaller() (budget, bool) {
	switch {
	case b.textBytes > maxTitleBytes:
		b.textBytes -= b.textBytes / 12
	case b.items > 0 && b.itemLines > 0:
		b.itemLines--
	case b.textBytes > minTextBytes:
		b.textBytes -= b.textBytes / 12
	case b.items > 0:
		b.items--
	case b.lines > 0:
		b.lines--
	default:
		return b, false
	}
	return b, true
}

// fit returns as much of m, made inert, as size puts within maxBytes. Escapes
// lengthen text unevenly, so only the finished rendering can be measured.
func (m Message) fit(maxBytes int, size func(Message) int) Message {
	b := budget{maxTextBytes, maxLines, maxLines, min(len(m.Items), digestItems)}
	for {
		next, more := b.smaller()
		if !more {
			return m.within(b)
		}
		// Rendering what is plainly too long would take seconds for a large digest.
		if m.fieldBytes(b) <= maxBytes {
			if shown := m.within(b); size(shown) <= maxBytes {
				return shown
			}
		}
		b = next
	}
}

func (m Message) fieldBytes(b budget) int {
	total := 0
	for _, f := range m.Fields[:min(b.lines, len(m.Fields))] {
		total += min(len(f.Text), b.textBytes)
	}
	for _, item := range m.Items[:b.items] {
		total += item.fieldBytes(budget{textBytes: b.textBytes, lines: b.itemLines})
	}
	return total
}

func (m Message) within(b budget) Message {
	c := cutter{textBytes: b.textBytes}
	shown := c.message(m, b.lines)
	for _, item := range m.Items[:b.items] {
		shown.Items = append(shown.Items, c.message(item, b.itemLines))
	}
	if rest := len(m.Items) - b.items; rest > 0 {
		c.cut = true
		shown.Fields = append(shown.Fields, Field{"No room for", fmt.Sprintf("%d more%s", rest, ofWhichQuestions(m.Items[b.items:]))})
	}
	if c.cut {
		// First, because a phone shows only the top of a message.
		shown.Fields = slices.Insert(shown.Fields, 0, Field{"Incomplete", "parts of this message were cut. Before you act on it, run `" + statusCommand + "`"})
	}
	return shown
}

// MaxLinkBytes is the longest link that is sent.
const MaxLinkBytes = 512

// cutter makes messages inert and remembers whether anything was lost.
type cutter struct {
	textBytes int
	cut       bool
}

func (c *cutter) message(m Message, lines int) Message {
	shown := Message{
		ID: m.WireID(), At: m.At.UTC(), Link: c.link(m.Link),
		Agent: c.text(m.Agent, maxNameBytes), Event: c.text(m.Event, maxNameBytes), Mode: c.text(m.Mode, maxNameBytes),
	}
	fields := m.Fields
	if len(m.Title) > maxTitleBytes {
		// Too long for a subject line, so the body carries it.
		shown.Title = shorten(m.Title, min(c.textBytes, maxTitleBytes))
		fields = slices.Concat([]Field{{"Title", m.Title}}, fields)
	} else {
		shown.Title = c.text(m.Title, maxTitleBytes)
	}
	c.cut = c.cut || len(fields) > lines || len(m.Commands) > lines
	for _, f := range fields[:min(lines, len(fields))] {
		shown.Fields = append(shown.Fields, Field{c.text(f.Label, maxNameBytes), c.text(f.Text, maxTextBytes)})
	}
	for _, command := range m.Commands[:min(lines, len(m.Commands))] {
		// A command will be pasted into a shell, so it is exact or absent.
		if len(command) > maxCommandBytes || inert(command) != command {
			c.cut = true
			continue
		}
		shown.Commands = append(shown.Commands, command)
	}
	return shown
}

func (c *cutter) text(s string, maxBytes int) string {
	maxBytes = min(maxBytes, c.textBytes)
	c.cut = c.cut || len(s) > maxBytes
	return shorten(s, maxBytes)
}

func (c *cutter) link(s string) string {
	web := strings.HasPrefix(s, "https://") || strings.HasPrefix(s, "http://")
	if web && len(s) <= MaxLinkBytes && plain.Line(s) == s && !strings.ContainsAny(s, ` <>|"\`) {
		return s
	}
	c.cut = c.cut || s != ""
	return ""
}

func shorten(s string, maxBytes int) string {
	if len(s) <= maxBytes {
		return inert(s)
	}
	for back := 1; back < utf8.UTFMax && !utf8.RuneStart(s[maxBytes]); back++ {
		maxBytes--
	}
	return inert(s[:maxBytes]) + "… [cut: " + plain.Count(len(s)-maxBytes, "more byte") + "]"
}

// WireID is the ID as receivers see it. One that a header or a signature could
// not carry unambiguously is replaced by its hash.
func (m Message) WireID() string {
	if madeOf(m.ID, "_-") && len(m.ID) <= 64 {
		return m.ID
	}
	sum := sha256.Sum256([]byte(m.ID))
	return hex.EncodeToString(sum[:16])
}
