package console

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/backstay/backstay/internal/engine"
	"github.com/backstay/backstay/internal/pure/markup"
	"github.com/backstay/backstay/internal/pure/plain"
)

// The bounds on one page of differences.
const (
	mostPatches = 40
	mostLines   = 2000
	mostPaths   = 300
)

// patches is how many files' lines may be shown. A read token is for the record, and not for the workspace's files.
func (v *visit) patches() int {
	if !v.person.Operator {
		return 0
	}
	return mostPatches
}

func (v *visit) diff() (page, error) {
	const present = "the workspace"
	if !v.engine.HasWorkspace() {
		return page{}, errElsewhere
	}
	from, to, tab := v.query("from"), v.query("to"), "Checkpoints"
	if _, err := v.engine.FindFork(v.ctx(), to); err == nil {
		tab = "Forks"
	}
	changes, err := v.engine.Differences(v.ctx(), from, to, v.patches())
	body := v.changes(changes, cmp.Or(from, present), cmp.Or(to, present))
	if len(changes) == 0 {
		body = empty("They are the same.", "No file differs, leaving .git aside.", "")
	}
	if from == "" || to == "" {
		body = v.folderGone("Until then it is compared as if it were empty.") + body
	}
	return page{title: "Diff", tab: tab, heading: fill(`From %s to %s`, said(cmp.Or(from, present)), said(cmp.Or(to, present))), body: body}, err
}

func pathOf(f engine.FileChange) markup.HTML {
	return fill(`<span class="said literal">%s%s</span>`, f.Path, when(f.Folder, "/"))
}

func paths(changes []engine.FileChange) markup.HTML {
	return rows(each(firstOf(changes, mostPaths), func(f engine.FileChange) markup.HTML {
		return row(pill(f.Change), pathOf(f)+below(fill(`%s`, f.Remark)), "")
	})) +
		when(len(changes) > mostPaths, below(fill(`And %s more. See them all with <code>backstay diff</code>.`, len(changes)-mostPaths)))
}

// changes shows each patch side by side, for as long as there is room, and names the other paths.
func (v *visit) changes(changes []engine.FileChange, left, right string) (shown markup.HTML) {
	var rest []engine.FileChange
	room := mostLines
	for _, f := range changes {
		lines := strings.Split(strings.TrimSuffix(f.Patch, "\n"), "\n")
		first := slices.IndexFunc(lines, func(line string) bool { return strings.HasPrefix(line, "@@ ") })
		if first < 0 || room <= 0 {
			if first >= 0 {
				f.Remark = strings.TrimSpace(f.Remark + " " + engine.NoRoom)
			}
			rest = append(rest, f)
			continue
		}
		lines = lines[first:]
		if markReturns(lines) {
			f.Remark += ` Line endings differ: \r marks a line that ends in CRLF.`
		}
		kept := firstOf(lines, min(room, mostLines/4))
		room -= len(kept)
		shown += fill(`<article class="card patch" data-item tabindex="-1"><header>%s %s%s</header><div class="pair sides">%s%s</div>%s%s</article>`, pill(f.Change), pathOf(f), below(fill(`%s`, f.Remark)), said(left), said(right),
			sideBySide(kept), when(len(kept) < len(lines), fill(`<p class="hunk">%s more. See them with <code>backstay diff</code>.</p>`, plain.Count(len(lines)-len(kept), "line"))))
	}
	others := paths(rest) + when(len(rest) > 0 && !v.person.Operator, below("What is in the files is shown only to an operator."))
	if shown == "" {
		return others
	}
	return shown + section("Other paths", others)
}

// markReturns spells out the carriage returns at the ends of a patch's lines, if only some have one.
func markReturns(lines []string) (mixed bool) {
	has := func(line string) bool { return strings.HasSuffix(line, "\r") }
	lacks := false
	for i, line := range lines {
		unbroken := i+1 < len(lines) && strings.HasPrefix(lines[i+1], `\`)
		lacks = lacks || !has(line) && !unbroken && strings.IndexAny(line, `@\`) != 0
	}
	if !lacks || !slices.ContainsFunc(lines, has) {
		return false
	}
	for i, line := range lines {
		if has(line) {
			lines[i] = strings.TrimSuffix(line, "\r") + `\r`
		}
	}
	return true
}

// sideBySide lays out the hunks of a unified diff. On a narrow screen the style puts the halves one above the other.
func sideBySide(lines []string) markup.HTML {
	var b strings.Builder
	var gone, come []markup.HTML
	var oldLine, newLine int
	half := func(element markup.HTML, number *int, text string) markup.HTML {
		*number++
		return fill(`<div class="half"><span class="number" aria-hidden="true">%s</span><%s class="said literal">%s</%[2]s></div>`, *number-1, element, verbatim(text))
	}
	flush := func() {
		if len(gone)+len(come) > 0 {
			join := func(h markup.HTML) markup.HTML { return h }
			b.WriteString(string(fill(`<div class="pair"><div>%s</div><div>%s</div></div>`, each(gone, join), each(come, join))))
		}
		gone, come = nil, nil
	}
	for _, line := range lines {
		switch sign, text := line[:min(1, len(line))], line[min(1, len(line)):]; sign {
		case "-":
			gone = append(gone, half("del", &oldLine, text))
		case "+":
			come = append(come, half("ins", &newLine, text))
		case "@":
			flush()
			var before, after string
			_, _ = fmt.Sscanf(line, "@@ -%s +%s", &before, &after) // a header that cannot be read numbers from 0
			oldLine, newLine = startOf(before), startOf(after)
			b.WriteString(string(when(b.Len() > 0, `<p class="hunk">⋯</p>`)))
		case `\`:
			note := markup.HTML(`<p class="hunk">no line break at the end</p>`)
			if len(come) > 0 {
				come = append(come, note)
			} else if len(gone) > 0 {
				gone = append(gone, note)
			}
		default:
			flush()
			b.WriteString(string(fill(`<div class="pair same">%s%s</div>`, half("span", &oldLine, text), half("span", &newLine, text))))
		}
	}
	flush()
	return markup.HTML(b.String())
}

func startOf(span string) int {
	start, _, _ := strings.Cut(span, ",")
	n, _ := strconv.Atoi(start)
	return n
}
