// Package dossier gathers what files and relays say of an identity. It keeps only what
// is signed, so a relay can withhold a fact and cannot make one up.
package dossier

import (
	"fmt"
	"slices"
	"time"

	"github.com/backstay/backstay/internal/pure/keylog"
	"github.com/backstay/backstay/internal/pure/relaywire"
)

// Hearsay is what is known beside the log.
type Hearsay struct {
	// Run is the delegation of the latest run.
	Run        keylog.Line         `json:"run,omitempty"`
	Forks      []keylog.Fork       `json:"forks,omitempty"`
	Recoveries []relaywire.Pending `json:"recoveries,omitempty"`
}

// MaxPending bounds the recoveries that are followed at once.
const MaxPending = 8

// Dossier is all that is known of one identity.
type Dossier struct {
	keylog.Log
	Hearsay
}

// Latest is the delegation of the latest run, or zero.
func (d Dossier) Latest() keylog.Delegation {
	latest, err := keylog.OpenDelegation(d.Run)
	if err != nil || latest.Seq >= d.Events || d.History[latest.Seq].Key != latest.By || latest.ID != d.ID {
		return keylog.Delegation{}
	}
	return latest
}

// Merge adds another's knowledge. Its log must have been checked, and be of the same identity or empty.
func (d Dossier) Merge(other Dossier) Dossier {
	basis := d.Basis
	var fork *keylog.Fork
	d.Log, fork = d.Meet(other.Log)
	d.Forks = keylog.WithFork(d.Forks, fork)
	for _, f := range other.Forks[:min(len(other.Forks), MaxPending)] {
		if f.Seen = min(f.Seen, d.Events); !slices.Contains(d.Forks, f) && d.Proves(f) {
			d.Forks = keylog.WithFork(d.Forks, &f)
		}
	}
	if other.Run != d.Run {
		if offered, held := (Dossier{d.Log, other.Hearsay}).Latest(), d.Latest(); offered.ID != "" && (held.ID == "" || offered.Succeeds(held)) {
			d.Run = other.Run
		}
	}
	if basis != d.Basis {
		d.Recoveries = nil
	}
	for _, p := range other.Recoveries {
		if d.pending(p.Request) || len(d.Recoveries) == MaxPending {
			continue
		}
		if _, err := d.Vouched(p.Proof); err == nil {
			d.Recoveries = append(slices.Clip(d.Recoveries), relaywire.Pending{Proof: p.Proof, Opened: p.Opened})
		}
	}
	return d
}

func (h Hearsay) pending(request keylog.Line) bool {
	return slices.ContainsFunc(h.Recoveries, func(p relaywire.Pending) bool { return p.Request == request })
}

// Warnings are what should give a peer pause, or make the owner act.
func (d Dossier) Warnings(tooFast time.Duration) []string {
	warnings := []string{}
	for _, f := range d.Forks {
		if !d.Settles(f) {
			warnings = append(warnings, fmt.Sprintf("its key log has FORKED: another event %d was signed too, by a copy of a key or from an older log. Its owner ends that with: backstay id recover --replace", f.Seq))
		}
	}
	for _, p := range d.Recoveries {
		names, _ := d.Vouched(p.Proof)
		warnings = append(warnings, fmt.Sprintf("the guardians %v have vouched for a new key, which can take it over from %s. Its owner can stop that with: backstay id veto",
			names, p.Opened.Add(d.Guardians.Waiting()).Time().Format(time.RFC3339)))
	}
	for _, r := range d.PastRecoveries(tooFast) {
		if r.TooFast {
			warnings = append(warnings, fmt.Sprintf("at key %d it was %s", r.Seq, r))
		}
	}
	if d.Successor != "" {
		warnings = append(warnings, "it is DEPRECATED in favour of "+string(d.Successor))
	}
	return slices.Compact(warnings)
}

// News is what has changed since an earlier state, that a person would want to know.
func (d Dossier) News(before Dossier, tooFast time.Duration) (news []string) {
	if shared := d.Shared(before.Log); before.Events > 0 {
		for _, r := range d.PastRecoveries(tooFast) {
			if r.Seq >= shared && !r.TooFast {
				news = append(news, "it was "+r.String())
			}
		}
	}
	old := before.Warnings(tooFast)
	return append(news, slices.DeleteFunc(d.Warnings(tooFast), func(w string) bool { return slices.Contains(old, w) })...)
}

// Notice is what a notice means, going by the log alone.
func (d Dossier) Notice(tooFast time.Duration) string {
	if past := d.PastRecoveries(tooFast); len(past) > 0 {
		last := past[len(past)-1]
		return fmt.Sprintf("At %s this identity was %s.", last.At.Format(time.RFC3339), last)
	}
	if d.Inherits != "" {
		return fmt.Sprintf("This identity says that it follows %s. See whether the old key log confirms that with: backstay id show %s", d.Inherits, d.ID)
	}
	return "This identity has sent a notice, and its key log shows no recovery."
}

// Relay is how one relay has last answered.
type Relay struct {
	URL string     `json:"url"`
	Key keylog.Key `json:"key,omitzero"`
	// Events is how many of the log it is known to hold.
	Events int `json:"events"`
	// Code and Trouble are empty if it has answered well.
	Code    relaywire.Code `json:"code,omitempty"`
	Trouble string         `json:"trouble,omitempty"`
}
