package score

import (
	"fmt"
	"strings"
	"time"

	"github.com/backstay/backstay/internal/pure/keylog"
	"github.com/backstay/backstay/internal/pure/plain"
)

// Sheet is a score as it is shown. Its JSON form is that of score --json.
type Sheet struct {
	Agent string    `json:"agent"`
	ID    keylog.ID `json:"id,omitempty"`
	Label Label     `json:"label"`
	// Drawn is when its card was made, and At the time that it is faded to.
	Drawn     time.Time `json:"drawn"`
	At        time.Time `json:"at"`
	Scores    []Score   `json:"scores"`
	Peers     []Peer    `json:"peers"`
	Warnings  []string  `json:"warnings"`
	Signature Signed    `json:"signature,omitzero"`
}

// Sheet fades a card to a time. It is unsigned until SignedBy.
func (c Card) Sheet(now time.Time) Sheet {
	return Sheet{Agent: c.Agent, Label: Unsigned, Drawn: c.At.Time(), At: now.UTC(), Scores: c.Scores(keylog.TimeOf(now)), Peers: []Peer{}, Warnings: []string{}}
}

// SignedBy takes a signature and peers that have been checked.
func (s Sheet) SignedBy(signature Signed, peers ...Peer) Sheet {
	s.ID, s.Signature, s.Label, s.Peers = signature.Signer(), signature, LabelOf(len(peers)), append([]Peer{}, peers...)
	return s
}

func (s Sheet) String() string {
	var b strings.Builder
	fmt.Fprintf(&b, "%s: %s\n", plain.Short(s.Agent, 100), s.Label)
	if s.ID != "" {
		fmt.Fprintf(&b, "signed by %s %s\n", s.ID, s.ago(s.Drawn))
	}
	for _, p := range s.Peers {
		fmt.Fprintf(&b, "countersigned by %s, who ran the drills %s\n", p.ID, s.ago(p.Ran))
	}
	for _, area := range s.Scores {
		fmt.Fprintf(&b, "\n%-10s %3d   drills %.2f of %d", area.Area, area.Score, area.Earned, area.Of)
		if area.Incidents.Happened >= 0.005 {
			fmt.Fprintf(&b, "; incidents %.2f, recovered %.2f", area.Incidents.Happened, area.Incidents.Recovered)
		}
		b.WriteString("\n")
		for _, row := range []struct {
			label string
			names []string
		}{{"passed", area.Passed}, {"FAILED", area.Failed}, {"not applicable", area.NotApplicable}, {"under other rules", area.Outdated}, {"never run", area.Untested}} {
			if len(row.names) > 0 {
				fmt.Fprintf(&b, "  %s: %s\n", row.label, plain.Short(strings.Join(row.names, ", "), 1000))
			}
		}
	}
	return b.String()
}

func (s Sheet) ago(t time.Time) string {
	if s.At.Sub(t) < time.Second {
		return "just now"
	}
	return plain.Span(s.At.Sub(t)) + " ago"
}
