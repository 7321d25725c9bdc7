// Package score works out how resilient an agent has shown itself to be, and what a signed score is worth.
// docs/score.md publishes the formula. What was not tested earns nothing, and a score only falls with age.
package score

import (
	"math"
	"slices"
	"time"

	"github.com/backstay/backstay/internal/pure/drill"
	"github.com/backstay/backstay/internal/pure/keylog"
)

// HalfLife is the age at which a pass or an incident counts for half.
const HalfLife = 30 * 24 * time.Hour

func fade(then, now keylog.Time) float64 {
	return math.Exp2(-max(0, float64(now)-float64(then)) / float64(HalfLife.Milliseconds()))
}

// Score is one area's, with the terms that it comes from.
type Score struct {
	Area  drill.Area `json:"area"`
	Score int        `json:"score"`
	// Earned is the faded weight of the passes, out of Of.
	Earned    float64 `json:"earned"`
	Of        int     `json:"of"`
	Incidents Tally   `json:"incidents"`
	// Each built-in drill is in one of these. Failed also has the user's own.
	Passed        []string `json:"passed"`
	Failed        []string `json:"failed"`
	NotApplicable []string `json:"not_applicable"`
	Outdated      []string `json:"outdated"`
	Untested      []string `json:"untested"`
}

// Scores gives each area's, faded to a time.
func (c Card) Scores(now keylog.Time) (scores []Score) {
	for _, area := range drill.Areas() {
		scores = append(scores, c.scoreOf(area, now))
	}
	return scores
}

// scoreOf goes by the catalog and not by the card, which could leave its failures out.
func (c Card) scoreOf(area drill.Area, now keylog.Time) Score {
	s := Score{Area: area, Passed: []string{}, Failed: []string{}, NotApplicable: []string{}, Outdated: []string{}, Untested: []string{}}
	for _, d := range slices.DeleteFunc(drill.Catalog(), func(d drill.Drill) bool { return d.Area != area }) {
		s.Of++
		switch i := slices.IndexFunc(c.Drills, func(e Entry) bool { return e.Name == d.Name }); {
		case i < 0:
			s.Untested = append(s.Untested, d.Name)
		case c.Drills[i].earns():
			s.Passed, s.Earned = append(s.Passed, d.Name), s.Earned+fade(c.Drills[i].At, now)
		case c.Drills[i].Outcome == drill.Failed:
			s.Failed = append(s.Failed, d.Name)
		case c.Drills[i].Outdated:
			s.Outdated = append(s.Outdated, d.Name)
		default:
			s.NotApplicable = append(s.NotApplicable, d.Name)
		}
	}
	for _, e := range c.Drills {
		if e.Area == area && e.Outcome == drill.Failed && !e.builtIn() {
			s.Failed, s.Of = append(s.Failed, e.Name), s.Of+1
		}
	}
	tally, since := c.Incidents[area], fade(c.At, now)
	s.Incidents = Tally{tally.Happened * since, tally.Recovered * since}
	s.Score = int(math.Round(100 * s.Earned / float64(s.Of) * ((1 + s.Incidents.Recovered) / (1 + s.Incidents.Happened))))
	return s
}
