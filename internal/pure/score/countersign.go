package score

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/backstay/backstay/internal/pure/drill"
	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/internal/pure/keylog"
)

const (
	// CountersignatureLasts runs from when the peer ran the drills.
	CountersignatureLasts = HalfLife
	// MaxPeers is how many may countersign one score.
	MaxPeers = 32
)

// Witnessed is the body of a countersignature.
type Witnessed struct {
	// Ran is when the peer ran the drills.
	Ran keylog.Time `json:"ran"`
}

func (w Witnessed) check(now keylog.Time) error {
	switch {
	case w.Ran > now.Add(keylog.Skew):
		return errors.New("the drills are dated in the future")
	case w.Ran < now.Add(-CountersignatureLasts):
		return errors.New("the drills were run more than 30 days ago")
	}
	return nil
}

// Peer is one whose countersignature counts.
type Peer struct {
	ID  keylog.ID `json:"id"`
	Ran time.Time `json:"ran"`
}

// Label says whose word a score is.
type Label string

// The labels.
const (
	Unsigned      Label = "unsigned"
	SelfReported  Label = "self-reported"
	Countersigned Label = "countersigned"
)

// LabelOf is that of a signed score with so many countersignatures that count.
func LabelOf(peers int) Label {
	if peers > 0 {
		return Countersigned
	}
	return SelfReported
}

var errNoPass = errors.New("the score claims no pass, so there is nothing to bear out")

// BorneOut checks that a peer's own run of the drills has every pass that the card claims.
func (c Card) BorneOut(r drill.Report, now keylog.Time) (Witnessed, error) {
	var lacking []string
	for _, claimed := range c.Passes() {
		results := slices.DeleteFunc(slices.Clone(r.Drills), func(found drill.Result) bool { return found.Name != claimed.Name })
		if len(results) == 0 {
			lacking = append(lacking, claimed.Name+" (not run)")
		} else if i := slices.IndexFunc(results, func(found drill.Result) bool { return found.Outcome != drill.Passed }); i >= 0 {
			lacking = append(lacking, fmt.Sprintf("%s (%.20s)", claimed.Name, results[i].Outcome))
		}
	}
	w := Witnessed{keylog.TimeOf(r.At)}
	switch {
	case len(c.Passes()) == 0:
		return w, errNoPass
	case r.Agent != c.Agent:
		return w, fmt.Errorf("the report is of the agent %.64q, and the score of %.64q", r.Agent, c.Agent)
	case r.Clean.Outcome != drill.Passed:
		return w, errors.New("in the report the agent did not pass its run with no fault")
	case len(lacking) > 0:
		return w, errors.New("the report does not bear out these passes: " + strings.Join(lacking, ", "))
	}
	return w, w.check(now)
}

// Kin reports whether two identities are one, or one has followed the other.
func Kin(a, b keylog.State) bool {
	return a.ID == b.ID || a.Inherits == b.ID || b.Inherits == a.ID
}

// Countersigns checks that it is another's word for the passes of this card of this identity, and not too old.
// Whether its key spoke for the peer is for Judge to say.
func (s Signed) Countersigns(c Card, of, peer keylog.State, now keylog.Time) (Peer, error) {
	var w Witnessed
	statement, err := s.open(keylog.Countersign, &w, now)
	p := Peer{statement.From, w.Ran.Time()}
	switch {
	case err != nil || failpoint.Off(failpoint.Countersignature):
		return p, err
	case statement.From != peer.ID || Kin(of, peer):
		return p, errors.New("it is not by another identity")
	case statement.To != of.ID || statement.SHA256 != c.Claim():
		return p, errors.New("it is of another score")
	case len(c.Passes()) == 0:
		return p, errNoPass
	case w.Ran > statement.At.Add(keylog.Skew):
		return p, errors.New("it was signed before its drills were run")
	}
	return p, w.check(now)
}
