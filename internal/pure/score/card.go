package score

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/backstay/backstay/internal/pure/drill"
	"github.com/backstay/backstay/internal/pure/keylog"
)

// Card is all that a score is worked out from. It holds no score, so that none can be claimed which does not follow.
type Card struct {
	Agent string      `json:"agent"`
	At    keylog.Time `json:"at"`
	// Rules is the digest of those that were in force.
	Rules     string               `json:"rules"`
	Drills    []Entry              `json:"drills"`
	Incidents map[drill.Area]Tally `json:"incidents"`
}

// Entry is a drill's latest result.
type Entry struct {
	Name    string        `json:"name"`
	Area    drill.Area    `json:"area"`
	Outcome drill.Outcome `json:"result"`
	At      keylog.Time   `json:"at"`
	// Outdated means that it was found under other rules.
	Outdated bool `json:"outdated,omitempty"`
}

// Draw makes a card. It takes none of the texts of a result, which may quote the agent.
func Draw(agent, rules string, latest []drill.Recorded, incidents []Incidents, now time.Time) Card {
	c := Card{Agent: agent, At: keylog.TimeOf(now), Rules: rules, Drills: []Entry{}, Incidents: map[drill.Area]Tally{}}
	for _, r := range latest {
		c.Drills = append(c.Drills, Entry{r.Name, r.Area, r.Outcome, min(keylog.TimeOf(r.At), c.At), !r.Current})
	}
	for _, some := range incidents {
		tally, weight := c.Incidents[some.Kind.area()], float64(some.Count)*fade(keylog.TimeOf(some.At), c.At)
		c.Incidents[some.Kind.area()] = Tally{tally.Happened + weight, tally.Recovered + weight*some.Ending.credit()}
	}
	return c
}

// check refuses what Draw cannot have made, and would lift a score.
func (c Card) check() error {
	for i, e := range c.Drills {
		switch {
		case slices.ContainsFunc(c.Drills[:i], func(earlier Entry) bool { return earlier.Name == e.Name }):
			return fmt.Errorf("it has two results of %.64q", e.Name)
		case e.At > c.At || e.At < 0:
			return fmt.Errorf("its result of %.64q is dated after it, or before 1970", e.Name)
		case !slices.Contains([]drill.Outcome{drill.Passed, drill.Failed, drill.NotApplicable}, e.Outcome):
			return fmt.Errorf("its result of %.64q is none that a drill has", e.Name)
		}
	}
	for _, tally := range c.Incidents {
		if tally.Recovered < 0 || tally.Recovered > tally.Happened {
			return errors.New("it has recovered from more incidents than it has had")
		}
	}
	return nil
}

func (e Entry) builtIn() bool {
	return slices.ContainsFunc(drill.Catalog(), func(d drill.Drill) bool { return d.Name == e.Name })
}

func (e Entry) earns() bool { return e.Outcome == drill.Passed && !e.Outdated && e.builtIn() }

// Passes lists the results that earn something.
func (c Card) Passes() []Entry {
	return slices.DeleteFunc(slices.Clone(c.Drills), func(e Entry) bool { return !e.earns() })
}

// Claim is the digest of what a peer can check. It stays the same when a card is signed again with the same passes.
func (c Card) Claim() keylog.Digest {
	text := fmt.Appendf(nil, "%s\n%s\n", c.Agent, c.Rules)
	for _, e := range c.Passes() {
		text = fmt.Appendf(text, "%s %d\n", e.Name, e.At)
	}
	return sha256.Sum256(text)
}
