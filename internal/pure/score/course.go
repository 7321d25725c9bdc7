package score

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/backstay/backstay/internal/pure/drill"
)

// Moment is the score at one time.
type Moment struct {
	At     time.Time
	Scores []Score
	// Report is false for the present, and for the moment before a report, by which the one before it has faded.
	Report bool
}

// Course works the score out again as it stood at each of the latest reports, and now. Each report is judged by its own
// rules, and an incident by how it has ended since. results must hold each drill's latest reports+1.
func Course(results []drill.Recorded, incidents []Incidents, rules string, reports int, now time.Time) (course []Moment) {
	latest := map[string]drill.Recorded{}
	note := func(at time.Time, rules string, report bool) {
		standing := slices.SortedFunc(maps.Values(latest), func(a, b drill.Recorded) int { return cmp.Compare(a.Name, b.Name) })
		for i := range standing {
			standing[i].Current = standing[i].Rules == rules
		}
		card := Draw("", rules, standing, slices.DeleteFunc(slices.Clone(incidents), func(some Incidents) bool { return some.At.After(at) }), at)
		course = append(course, Moment{at, card.Scores(card.At), report})
	}
	byEvent := map[int64][]drill.Recorded{}
	for _, r := range results {
		byEvent[r.Event] = append(byEvent[r.Event], r)
	}
	var last drill.Recorded
	for i, event := range slices.Sorted(maps.Keys(byEvent)) {
		report, shown := byEvent[event][0], i >= len(byEvent)-reports
		if report.At.Before(last.At) { // a long run that began before a short one
			report.At = last.At
		}
		if len(course) > 0 {
			note(report.At, last.Rules, false)
		}
		for _, r := range byEvent[event] {
			latest[r.Name] = r
		}
		if last = report; shown {
			note(report.At, report.Rules, true)
		}
	}
	note(now, rules, false)
	return course
}
