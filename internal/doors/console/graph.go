package console

import (
	"cmp"
	"slices"

	"github.com/backstay/backstay/internal/pure/markup"
	"github.com/backstay/backstay/internal/pure/plain"
)

// node is a task in a graph.
type node struct {
	id, goal, state, parent, href string
	after                         []string
	column, line                  int
}

func (n node) sources() []string { return append([]string{n.parent}, n.after...) }

// A box's size, and how far apart boxes are.
const (
	boxWidth, boxHeight = 200, 52
	stepX, stepY        = 244, 68
	margin              = 4
)

// graph draws the tasks that are tied to another, each to the right of those that it is under or after.
// The list that follows it says the same in words.
func graph(id string, all []node) markup.HTML {
	nodes := arrange(all)
	if len(nodes) == 0 {
		return ""
	}
	var lines markup.HTML
	width, height := 0, 0
	for _, to := range nodes {
		width, height = max(width, to.x()+boxWidth+margin), max(height, to.y()+boxHeight+margin)
		for _, from := range nodes {
			if slices.Contains(to.sources(), from.id) {
				x1, y1, x2, y2 := from.x()+boxWidth, from.y()+boxHeight/2, to.x(), to.y()+boxHeight/2
				class := fill(`class="tie" marker-end="url(#%s-arrow)"`, id)
				if from.id == to.parent {
					class = `class="tie under"`
				}
				// It bends in the first gap, so that it does not pass behind the boxes of its source's line.
				lines += fill(`<path %s d="M%s %sC%s %[3]s %[4]s %[5]s %[6]s %[5]sH%[7]s"/>`, class, x1, y1, x1+(stepX-boxWidth)/2, y2, x1+stepX-boxWidth-8, x2-1)
			}
		}
	}
	return fill(`<figure class="card"><div class="scroll" tabindex="0" role="group" aria-label="Graph of the %s, which the list below gives in words">
<svg class="graph" width="%s" height="%s" aria-hidden="true"><marker id="%[1]s-arrow" viewBox="0 0 8 8" refX="7" refY="4" markerWidth="6" markerHeight="6" orient="auto"><path d="M0 0 8 4 0 8z"/></marker>%[4]s%[5]s</svg></div>
<figcaption class="aside">An arrow leads to the task that comes after, and a dashed line to a subtask.</figcaption></figure>`, id, width, height, lines, each(nodes, box))
}

func (n node) x() int { return margin + n.column*stepX }
func (n node) y() int { return margin + n.line*stepY }

func box(n node) markup.HTML {
	const mostRunes = 23
	cut := func(text string) string {
		if runes := []rune(plain.Exact(plain.Clip(text, 200))); len(runes) > mostRunes {
			return string(runes[:mostRunes-1]) + "…"
		}
		return text
	}
	// An svg of its own clips whatever is wider or taller than its letters are counted.
	drawn := fill(`<svg class="task %s" x="%s" y="%s" width="%s" height="%s"><title>%s</title><rect x=".5" y=".5" width="%s" height="%s" rx="8"/><text class="goal" x="12" y="22">%s</text><text x="12" y="40">%s</text></svg>`,
		toneOf(n.state), n.x(), n.y(), boxWidth, boxHeight, plain.Clip(n.goal, 200), boxWidth-1, boxHeight-1, cut(cmp.Or(n.goal, n.id)), cut(n.state+" · "+n.id))
	if n.href == "" {
		return drawn
	}
	return fill(`<a href="%s" tabindex="-1">%s</a>`, n.href, drawn)
}

// arrange gives each tied task a column past all of its sources, and the first free line from that of its first source.
func arrange(all []node) (nodes []node) {
	index := map[string]int{}
	for i, n := range all {
		index[n.id] = i
	}
	taken, seen := map[[2]int]bool{}, map[string]bool{}
	var place func(i int)
	place = func(i int) {
		n := &all[i]
		if seen[n.id] { // which also ends a cycle
			return
		}
		seen[n.id], n.line = true, -1
		leftmost := len(all)
		for _, id := range n.sources() {
			if j, known := index[id]; known {
				place(j)
				leftmost = min(leftmost, all[j].column)
				if n.column = max(n.column, all[j].column+1); n.line < 0 {
					n.line = all[j].line
				}
			}
		}
		// The way from a far source is kept clear too, or a box on it would read as a link in a chain.
		way := func() (cells [][2]int) {
			for column := min(leftmost+1, n.column); column <= n.column; column++ {
				cells = append(cells, [2]int{column, n.line})
			}
			return cells
		}
		for n.line = max(n.line, 0); slices.ContainsFunc(way(), func(cell [2]int) bool { return taken[cell] }); {
			n.line++
		}
		for _, cell := range way() {
			taken[cell] = true
		}
		nodes = append(nodes, *n)
	}
	for i, n := range all {
		if tied(n, all) {
			place(i)
		}
	}
	return nodes
}

func tied(n node, all []node) bool {
	return slices.ContainsFunc(all, func(other node) bool {
		return slices.Contains(n.sources(), other.id) || slices.Contains(other.sources(), n.id)
	})
}
