package dossier

import (
	"fmt"
	"strings"
	"time"

	"github.com/backstay/backstay/internal/pure/keylog"
	"github.com/backstay/backstay/internal/pure/plain"
)

// Report is an identity as a person or a program is shown it.
type Report struct {
	ID keylog.ID `json:"id"`
	// Seq is the number of the working key.
	Seq int        `json:"seq"`
	Key keylog.Key `json:"key"`
	// Epoch is that of the latest run that has been heard of.
	Epoch      int64              `json:"epoch"`
	Guardians  *keylog.Guardians  `json:"guardians"`
	Recoveries []keylog.Recovered `json:"recoveries"`
	Forked     bool               `json:"forked"`
	// Successor is set if it is deprecated.
	Successor keylog.ID    `json:"successor,omitempty"`
	Inherits  *Inheritance `json:"inherits"`
	Warnings  []string     `json:"warnings"`
	Relays    []Relay      `json:"relays"`
	// Holding is set for the agent's own.
	Holding *Holding `json:"holding,omitempty"`

	recent []string
}

// Inheritance is an identity's link to the one before it.
type Inheritance struct {
	ID keylog.ID `json:"id"`
	// Events is how much of the ledger was made under that one.
	Events int64 `json:"events"`
	// Confirmed means that the old log names this successor. Otherwise anyone could have made the claim.
	Confirmed bool `json:"confirmed"`
}

// Holding is which secrets are on this machine. Each is "here", "away", "missing" or "damaged".
type Holding struct {
	Folder  string `json:"folder"`
	Working string `json:"working"`
	Next    string `json:"next"`
	Master  string `json:"master"`
	// BackedUp means that a backup of the master secret has been read back.
	BackedUp bool `json:"backed_up"`
}

// Report takes the log of the identity that this one claims to follow, as far as that is known.
func (d Dossier) Report(former keylog.Log, relays []Relay, tooFast time.Duration) Report {
	r := Report{
		ID: d.ID, Seq: d.Seq(), Key: d.Key, Epoch: d.Latest().Epoch, Recoveries: d.PastRecoveries(tooFast),
		Successor: d.Successor, Warnings: d.Warnings(tooFast), Relays: append([]Relay{}, relays...),
	}
	if len(d.Guardians.Members) > 0 {
		r.Guardians = &d.Guardians
	}
	for _, f := range d.Forks {
		r.Forked = r.Forked || !d.Settles(f)
	}
	if d.Inherits != "" {
		r.Inherits = &Inheritance{d.Inherits, d.History[1].Head.Seq, former.Successor == d.ID}
	}
	const shown = 5
	for _, e := range d.History[max(1, d.Events-shown):] {
		r.recent = append(r.recent, fmt.Sprintf("%d, %s: %s", e.Seq, e.At.Time().Format(time.RFC3339), e.Words()))
	}
	return r
}

func (r Report) String() string {
	var b strings.Builder
	row := func(label, format string, args ...any) {
		fmt.Fprintf(&b, "%-10s %s\n", label, plain.Line(fmt.Sprintf(format, args...)))
	}
	row("id", "%s", r.ID)
	row("key", "number %d, %s", r.Seq, r.Key)
	if h := r.Holding; h != nil {
		row("secrets", "working key %s, next key %s, master secret %s; in %s", h.Working, h.Next, h.Master, h.Folder)
	}
	if g := r.Guardians; g != nil {
		var names []string
		for _, m := range g.Members {
			names = append(names, m.Name)
		}
		row("guardians", "%d of %s; a wait of %s, timed by %d of %d relays", g.Need, strings.Join(names, ", "), g.Waiting(), g.Quorum(), len(g.Relays))
	}
	if i := r.Inherits; i != nil && i.Confirmed {
		row("inherits", "the first %d events of its ledger from %s, which is deprecated and names it as its successor", i.Events, i.ID)
	} else if i != nil {
		row("inherits", "the first %d events of its ledger from %s, which it calls deprecated. That is only its own claim: the old key log does not confirm it", i.Events, i.ID)
	}
	for _, line := range r.recent {
		row("event", "%s", line)
	}
	for _, recovered := range r.Recoveries {
		row("recovery", "key %d, %s: %s", recovered.Seq, recovered.At.Format(time.RFC3339), recovered)
	}
	for _, relay := range r.Relays {
		row("relay", "%s", relay)
	}
	for _, warning := range r.Warnings {
		row("WARNING", "%s", warning)
	}
	return b.String()
}

func (r Relay) String() string {
	if r.Trouble != "" {
		return r.URL + ": " + r.Trouble
	}
	return fmt.Sprintf("%s has witnessed key %d", r.URL, r.Events-1)
}
