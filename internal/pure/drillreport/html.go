package drillreport

import (
	"cmp"
	"crypto/sha256"
	_ "embed" // for the style sheet
	"encoding/base64"
	"fmt"
	"slices"
	"strings"

	"github.com/backstay/backstay/internal/pure/drill"
	"github.com/backstay/backstay/internal/pure/markup"
	"github.com/backstay/backstay/internal/pure/plain"
)

//go:embed style.css
var style markup.HTML

// HTML is the report as one page, which has no script and loads nothing.
func HTML(r drill.Report) []byte {
	hash := sha256.Sum256([]byte(style))
	agent := plain.Short(cmp.Or(r.Agent, "agent"), maxNameBytes)
	class, title := headline(r)
	var said markup.HTML
	for _, note := range notes(r) {
		said += markup.Fill("<p class=\"note\">%s</p>\n", note)
	}
	return []byte(markup.Fill(`<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'sha256-%s'; base-uri 'none'; form-action 'none'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>%s: %s</title>
<style>%s</style>
</head>
<body>
<main>
<header>
<p class="aside">Drills of <bdi>%s</bdi> · %s · seed&nbsp;%s</p>
<h1 class="%s">%s</h1>
</header>
%s%s%s</main>
</body>
</html>
`, base64.StdEncoding.EncodeToString(hash[:]), agent, title, style, agent, r.At.UTC().Format("2006-01-02 15:04 UTC"), r.Seed, class, title, overview(r), said, sections(r)))
}

func headline(r drill.Report) (class drill.Outcome, title string) {
	passed, failed := r.Count(drill.Passed), r.Count(drill.Failed)
	switch {
	case r.Clean.Outcome != drill.Passed:
		return drill.Failed, "Nothing was scored"
	case failed > 0:
		return drill.Failed, fmt.Sprintf("Failed %d of %s", failed, drills(passed+failed))
	case passed == 0:
		return drill.NotApplicable, "No drill applied"
	}
	return drill.Passed, "Passed " + drills(passed)
}

func drills(n int) string {
	if n == 1 {
		return "1 drill"
	}
	return fmt.Sprintf("%d drills", n)
}

func overview(r drill.Report) markup.HTML {
	if r.Clean.Outcome != drill.Passed {
		return markup.Fill("<p>%s</p>\n", nothingScored)
	}
	var links markup.HTML
	for i, d := range r.Drills {
		if d.Outcome == drill.Failed {
			links += markup.Fill(`<a href="#drill-%s">✕ %s</a> `, i, name(d))
		}
	}
	if links != "" {
		links = markup.Fill("<nav aria-label=\"Failures\">%s</nav>\n", links)
	}
	return markup.Fill("<p>%s</p>\n%s", totals(r), links)
}

// sections are the areas. Those with a failure come first, as does a failure within its area.
func sections(r drill.Report) (page markup.HTML) {
	if r.Clean.Outcome != drill.Passed {
		clean := r.Clean
		clean.Name, clean.Outcome = drill.Clean, drill.Failed
		return card(0, clean, r.Seed)
	}
	rank := func(i int) int {
		return slices.Index([]drill.Outcome{drill.Failed, drill.Passed, drill.NotApplicable}, r.Drills[i].Outcome)
	}
	const other = "other"
	members := map[drill.Area][]int{}
	for i, d := range r.Drills {
		if !slices.Contains(drill.Areas(), d.Area) {
			d.Area = other
		}
		members[d.Area] = append(members[d.Area], i)
	}
	var rest markup.HTML
	for _, area := range append(drill.Areas(), other) {
		slices.SortStableFunc(members[area], func(a, b int) int { return rank(a) - rank(b) })
		var cards markup.HTML
		var part drill.Report
		for _, i := range members[area] {
			cards += card(i, r.Drills[i], r.Seed)
			part.Drills = append(part.Drills, r.Drills[i])
		}
		section := markup.Fill("<section>\n<h2>%s <small>%s</small></h2>\n%s</section>\n", area, share(part), cards)
		if part.Count(drill.Failed) > 0 {
			page += section
		} else if cards != "" {
			rest += section
		}
	}
	return page + rest
}

func share(r drill.Report) string {
	if tried := r.Count(drill.Passed) + r.Count(drill.Failed); tried > 0 {
		return fmt.Sprintf("%d of %d passed", r.Count(drill.Passed), tried)
	}
	return "not tested"
}

func card(id int, d drill.Result, seed uint32) markup.HTML {
	var open markup.HTML
	class, badge, figures := drill.Passed, "✓ passed", measures(d)
	switch d.Outcome {
	case drill.Passed:
	case drill.NotApplicable:
		class, badge, figures = d.Outcome, "– n/a", plain.Short(d.Reason, maxLineBytes)
	default:
		class, badge, open = drill.Failed, "✕ failed", " open"
	}
	most := inFile()
	fields := field("The drill", "", does(d.Name)) +
		field("Why", "why", lines(d.Reason)...) +
		field("Duplicated", "said", firstOf(d.Duplicated, most.effects)...) +
		field("Lost", "said", firstOf(d.Lost, most.effects)...) +
		field("Fix", "fix", lines(d.Fix)...) +
		timeline(shorten(d.Timeline, most.moments)) +
		field("Output", "said", lastLines(d.Output, most.outputLines)...)
	if class == drill.Failed {
		fields += field("Repeat it", "said", repeat(d, seed))
	}
	return markup.Fill(`<details id="drill-%s" class="%s"%s>
<summary><span class="badge">%s</span> <b>%s</b> <span class="aside">%s</span></summary>
<dl>
%s</dl>
</details>
`, id, class, open, badge, name(d), figures, fields)
}

func measures(d drill.Result) string {
	var parts []string
	if d.RecoveryMS != nil {
		parts = append(parts, "recovery "+recovery(d))
	}
	if len(d.Duplicated) > 0 {
		parts = append(parts, fmt.Sprintf("%d duplicated", len(d.Duplicated)))
	}
	if len(d.Lost) > 0 {
		parts = append(parts, fmt.Sprintf("%d lost", len(d.Lost)))
	}
	return strings.Join(append(parts, "took "+span(d.TookMS)), " · ")
}

func does(name string) string {
	for _, d := range drill.Catalog() {
		if d.Name == name {
			return d.Does
		}
	}
	if name == drill.Clean {
		return "runs the agent with no fault"
	}
	return "is one of your own, from [[drill.custom]]"
}

func field(label, class string, lines ...string) markup.HTML {
	if len(lines) == 0 {
		return ""
	}
	return markup.Fill("<dt>%s</dt><dd class=\"%s\">%s</dd>\n", label, class, strings.Join(lines, "\n"))
}

func timeline(rows []row) markup.HTML {
	if len(rows) == 0 {
		return ""
	}
	// A word and a shape tell the kinds apart, as colour does not for every reader.
	signs := map[drill.MomentKind]string{drill.OfAgent: "○", drill.OfFault: "▲", drill.OfOperator: "■", drill.OfJudge: "◆"}
	var items markup.HTML
	for _, r := range rows {
		if r.leftOut > 0 {
			items += markup.Fill("<li class=\"gap\">%s</li>\n", r.gap())
			continue
		}
		if signs[r.Kind] == "" {
			r.Kind = drill.OfAgent
		}
		items += markup.Fill("<li class=\"%s\"><span class=\"at\">%ss</span> <span class=\"who\">%s %s</span> <span class=\"what\">%s</span></li>\n",
			r.Kind, seconds(r.AtMS), signs[r.Kind], r.Kind, plain.Short(r.Text, maxLineBytes))
	}
	return markup.Fill("<dt>Timeline</dt><dd class=\"timeline\"><ol>\n%s</ol></dd>\n", items)
}
