package keylog

import (
	"fmt"
	"strings"
	"time"

	"github.com/backstay/backstay/internal/pure/plain"
)

// Recovered is how an identity came back, and how fast.
type Recovered struct {
	Seq int       `json:"seq"`
	At  time.Time `json:"at"`
	// By is "master secret" or "guardians".
	By        string   `json:"by"`
	Guardians []string `json:"guardians"`
	// WaitedSeconds is the least that any relay saw pass. A master secret needs no wait.
	WaitedSeconds int64 `json:"waited_seconds"`
	TooFast       bool  `json:"too_fast"`
	// Why says what was too fast.
	Why string `json:"why,omitempty"`
}

// PastRecoveries lists them. One by guardians is too fast if it waited for less than least, or if they had been named less than that before.
func (l Log) PastRecoveries(least time.Duration) []Recovered {
	all := []Recovered{}
	var before State
	var named Time
	for i, e := range l.History {
		r := Recovered{Seq: i, At: e.At.Time(), By: "master secret", Guardians: []string{}}
		if e.Type == Recovery {
			waited, asked := before.waitOf(*e.Proof)
			r.Guardians, _ = before.Vouched(*e.Proof)
			if r.By, r.WaitedSeconds = "guardians", int64(waited.Seconds()); waited < least {
				r.Why = fmt.Sprintf("it left %s for a veto, and not %s", waited.Truncate(time.Second), least)
			} else if asked < named.Add(least) {
				r.Why = fmt.Sprintf("its guardians had been named less than %s before", least)
			}
		}
		if r.TooFast = r.Why != ""; e.Type == Recovery || e.Type == Restore && e.Successor == "" {
			all = append(all, r)
		}
		if before = before.after(e, l.Lines[i]); e.Guardians != nil {
			named = e.At
		}
	}
	return all
}

func (s State) waitOf(p Proof) (least time.Duration, asked Time) {
	for i, receipt := range p.Receipts {
		var w word
		_ = receipt.read(&w)
		if _, waited, _ := s.Timed(p.Request, receipt); i == 0 || waited < least {
			least, asked = waited, w.From
		}
	}
	return least, asked
}

func (r Recovered) String() string {
	text := "recovered with its master secret"
	if r.By == "guardians" {
		text = fmt.Sprintf("recovered by the guardians %s, after a wait of %s", strings.Join(r.Guardians, ", "), time.Duration(r.WaitedSeconds)*time.Second)
	}
	if r.TooFast {
		text += ". That is TOO FAST: " + r.Why
	}
	return text
}

// Words says what an event did.
func (e Event) Words() string {
	words := []string{map[Kind]string{Inception: "founded", Rotation: "rotated", Restore: "restored with the master secret", Recovery: "recovered by guardians"}[e.Type]}
	if e.Veto {
		words = append(words, "vetoed any recovery")
	}
	if g := e.Guardians; g != nil && len(g.Members) == 0 {
		words = append(words, "removed its guardians")
	} else if g != nil {
		words = append(words, fmt.Sprintf("named %s, of whom %d must vouch, with a wait of %s", plain.Count(len(g.Members), "guardian"), g.Need, g.Waiting()))
	}
	if e.Inherits != "" {
		words = append(words, fmt.Sprintf("inherited the first %d events of the ledger from %s", e.Head.Seq, e.Inherits))
	}
	if e.Successor != "" {
		words = append(words, "deprecated in favour of "+string(e.Successor))
	}
	return strings.Join(words, ", and ")
}
