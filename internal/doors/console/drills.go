package console

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/backstay/backstay/internal/pure/drill"
	"github.com/backstay/backstay/internal/pure/markup"
	"github.com/backstay/backstay/internal/pure/plain"
	"github.com/backstay/backstay/internal/pure/score"
)

func (v *visit) drills() (page, error) {
	const mostReports = 30
	r, err := v.engine.Resilience(v.ctx(), mostReports)
	p := page{title: "Drills", tab: "Drills", live: true}
	if err != nil || len(r.Latest) == 0 {
		p.body = live("drills", empty("No drill has been run.", "A drill breaks a copy of the agent, and sees whether it recovers. Give it a [drill] table in backstay.toml, and then:", "backstay drill kill sweep"))
		return p, err
	}
	now := r.Course[len(r.Course)-1]
	var untested []string
	for _, s := range now.Scores {
		untested = append(untested, s.Untested...)
	}
	slices.SortStableFunc(r.Latest, func(a, b drill.Recorded) int {
		return strings.Count(string(b.Outcome), "failed") - strings.Count(string(a.Outcome), "failed")
	})
	p.body = live("drills", fill(`<div class="columns">%s</div>`, each(now.Scores, func(s score.Score) markup.HTML { return tile(s, r.Course) }))+v.courseInWords(r.Course)+
		section("The latest result of each drill", rows(each(r.Latest, v.drillRow))+
			when(len(untested) > 0, below(fill(`Never run, and so worth nothing: %s. Run them all with <code>backstay drill</code>.`, strings.Join(untested, ", "))))))
	return p, nil
}

func (v *visit) drillRow(r drill.Recorded) markup.HTML {
	parts := []string{string(r.Area), fmt.Sprint("seed ", r.Seed)}
	if r.RecoveryMS != nil {
		parts = append(parts, "recovered in "+plain.Span(time.Duration(*r.RecoveryMS)*time.Millisecond))
	}
	if r.Duplicated+r.Lost > 0 {
		parts = append(parts, fmt.Sprintf("%d duplicated, %d lost", r.Duplicated, r.Lost))
	}
	return row(pill(r.Outcome), fill(`<p>%s <span class="aside">%s</span> %s</p>`, said(r.Name), strings.Join(parts, " · "), when(!r.Current, toned("warn", "under other rules")))+
		when(r.Reason != "", below(said(r.Reason)))+when(r.Fix != "", below("Fix: "+said(r.Fix))), v.ago(r.At))
}

// tile is one area's score, over its course.
func tile(s score.Score, course []score.Moment) markup.HTML {
	const left, right, top, bottom = 30, 292, 8, 98
	first, last := course[0].At, course[len(course)-1].At
	span, area := max(last.Sub(first), time.Millisecond), slices.Index(drill.Areas(), s.Area)
	var points string
	var dots markup.HTML
	for _, m := range course {
		x := fmt.Sprintf("%.1f", left+float64(right-left)*float64(m.At.Sub(first))/float64(span))
		y := fmt.Sprintf("%.1f", bottom-float64((bottom-top)*m.Scores[area].Score)/100)
		points, dots = points+x+","+y+" ", dots+when(m.Report, fill(`<circle cx="%s" cy="%s" r="3"/>`, x, y))
	}
	grid := each([]int{0, 50, 100}, func(level int) markup.HTML {
		return fill(`<path d="M%s %sH%s"/><text x="%s" y="%[2]s" dy="3" text-anchor="end">%[5]s</text>`, left, bottom-(bottom-top)*level/100, right, left-7, level)
	})
	return fill(`<figure class="card tile"><figcaption><h2>%s</h2><p><strong>%s</strong> <span class="aside">of 100 · %s of %s drills passed</span></p></figcaption>
<svg class="chart" viewBox="0 0 300 118" role="img" aria-label="The score for %[1]s went from %[5]s to %[2]s in %[6]s.">%[7]s<polygon points="%[8]s%[9]s,%[11]s %[10]s,%[11]s"/><polyline points="%[8]s"/>%[12]s
<text x="%[10]s" y="114">%[6]s ago</text><text x="%[9]s" y="114" text-anchor="end">now</text></svg></figure>`,
		s.Area, s.Score, len(s.Passed), s.Of, course[0].Scores[area].Score, plain.Span(span), grid, points, right, left, bottom, dots)
}

func (v *visit) courseInWords(course []score.Moment) markup.HTML {
	var body markup.HTML
	for i, m := range slices.Backward(course) {
		if m.Report || i == len(course)-1 {
			body += fill(`<tr><th scope="row">%s</th>%s</tr>`, stamp(m.At, m.At.Local().Format(time.DateTime)), each(m.Scores, func(s score.Score) markup.HTML { return fill(`<td>%s</td>`, s.Score) }))
		}
	}
	return fill(`<details id="course"><summary>The score as a table: now, and after each run of drills</summary><table class="card"><tr><th scope="col">when</th>%s</tr>%s</table></details>`,
		each(drill.Areas(), func(a drill.Area) markup.HTML { return fill(`<th scope="col">%s</th>`, a) }), body)
}
