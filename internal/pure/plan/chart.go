package plan

import (
	"fmt"
	"strings"
	"unicode"

	"github.com/backstay/backstay/internal/pure/plain"
)

const (
	// maxEdges is under the 500 at which Mermaid refuses to draw.
	maxEdges      = 300
	maxLabelBytes = 60
)

// chart is a Mermaid flowchart. Nodes have numbers for names, so text appears only in labels.
type chart struct {
	numbers map[string]int
	drawn   map[string]bool
	lines   []string
	leftOut int
}

type node struct {
	key   string
	shape shape
	label string
}

type shape string

const (
	box   shape = `["%s"]`
	round shape = `(["%s"])`
	store shape = `[("%s")]`
)

func newChart() *chart { return &chart{numbers: map[string]int{}, drawn: map[string]bool{}} }

func (c *chart) needs(from, to node, why string) { c.edge(from, "-->", why, to) }
func (c *chart) fails(from, to node, how string) { c.edge(from, "-.->", how, to) }

func (c *chart) edge(from node, arrow, words string, to node) {
	key := strings.Join([]string{from.key, arrow, words, to.key}, "\x00")
	if c.drawn[key] {
		return
	}
	if c.drawn[key] = true; len(c.lines) == maxEdges {
		c.leftOut++
		return
	}
	c.lines = append(c.lines, c.name(from)+" "+arrow+when(words != "", `|"`+label(words)+`"|`)+" "+c.name(to))
}

// name gives a node its label where it first appears.
func (c *chart) name(n node) string {
	if number, known := c.numbers[n.key]; known {
		return fmt.Sprint("n", number)
	}
	c.numbers[n.key] = len(c.numbers) + 1
	return c.name(n) + fmt.Sprintf(string(n.shape), label(n.label))
}

// label writes as an entity all that Mermaid, or the Markdown and HTML inside it, could act on.
// Even in quotes it obeys "direction TB", and makes a link of "www.".
func label(text string) string {
	var b strings.Builder
	text = plain.Clip(text, maxLabelBytes)
	for i, r := range text {
		before := strings.ToLower(text[:i])
		obeyed := r == ' ' && strings.HasSuffix(before, "direction") || r == '.' && strings.HasSuffix(before, "www")
		if !obeyed && (unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune(" ,./-", r)) {
			b.WriteRune(r)
		} else {
			fmt.Fprintf(&b, "#%d;", r)
		}
	}
	return b.String()
}

func (c *chart) String() string {
	return "flowchart LR\n  " + strings.Join(c.lines, "\n  ") + "\n" + when(c.leftOut > 0, `  more["`+plain.Count(c.leftOut, "more arrow")+`, not drawn"]`+"\n")
}
