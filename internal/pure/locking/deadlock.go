package locking

import (
	"cmp"
	"slices"
	"time"

	"github.com/backstay/backstay/internal/pure/model"
)

const (
	maxDeadlocks = 10
	creditLasts  = 24 * time.Hour
)

// Credit keeps a loser's age for its next try.
type Credit struct {
	Agent string    `json:"agent"`
	Work  string    `json:"work"`
	Age   int64     `json:"age"`
	At    time.Time `json:"at"`
}

// link is a lock that will not be let go until a wait under it ends.
type link struct{ held, wait *Claim }

// cycle returns nil if there is none. Whoever is ahead in a queue waits for the
// same holders, so the order of a queue adds no cycle of its own.
func (t *Table) cycle() []link {
	var held, waits []*Claim
	for i := range t.Claims {
		if c := &t.Claims[i]; c.Held {
			held = append(held, c)
		} else if c.waits() {
			waits = append(waits, c)
		}
	}
	seen := map[*Claim]bool{}
	var search func(h *Claim, path []link) []link
	search = func(h *Claim, path []link) []link {
		if seen[h] {
			if i := slices.IndexFunc(path, func(l link) bool { return l.held == h }); i >= 0 {
				return path[i:]
			}
			return nil
		}
		seen[h] = true
		for _, l := range linksFrom(h, held, waits) {
			if found := search(l.held, append(path, link{h, l.wait})); found != nil {
				return found
			}
		}
		return nil
	}
	for _, h := range held {
		if found := search(h, nil); found != nil {
			return found
		}
	}
	return nil
}

// linksFrom pairs each wait under h with each lock that is in its way.
func linksFrom(h *Claim, held, waits []*Claim) (next []link) {
	for _, w := range waits {
		if !w.under(*h) {
			continue
		}
		for _, blocker := range held {
			if blocks(*blocker, *w) {
				next = append(next, link{blocker, w})
			}
		}
	}
	return next
}

// refuseYoungest cannot starve anyone: the oldest never loses, and a loser keeps
// its age, so it is the oldest once those before it have finished.
func (t *Table) refuseYoungest(cycle []link) {
	loser := slices.MaxFunc(cycle, func(a, b link) int {
		return cmp.Or(slices.Compare(a.held.Ages, b.held.Ages), cmp.Compare(a.wait.Ticket, b.wait.Ticket))
	})
	first, d := slices.Index(cycle, loser), model.Deadlock{At: t.Now}
	for _, l := range slices.Concat(cycle[first:], cycle[:first]) {
		d.Cycle = append(d.Cycle, model.LockWait{Agent: l.held.Agent, Holder: l.held.Holder, Holds: l.held.Name, Wants: l.wait.Name})
	}
	loser.wait.Lost, loser.held.Lost = &d, cmp.Or(loser.held.Lost, &d)
	t.Deadlocks = slices.Concat([]model.Deadlock{d}, t.Deadlocks[:min(len(t.Deadlocks), maxDeadlocks-1)])

	credits := slices.DeleteFunc(slices.Clone(t.Credits), func(c Credit) bool { return t.Now.Sub(c.At) > creditLasts })
	for _, c := range t.Claims {
		age := c.Ages[len(c.Ages)-1]
		if loser.wait.under(c) && !slices.ContainsFunc(credits, func(had Credit) bool { return had.Age == age }) {
			credits = append(credits, Credit{c.Agent, c.Work, age, t.Now})
		}
	}
	t.Credits = credits[max(0, len(credits)-MaxClaims):]
}

// agesOf gives a new claim its holder's ages. A new holder is as old as the work that it tries again, or else is the youngest.
func (t *Table) agesOf(c Claim) []int64 {
	if same := t.first(func(o Claim) bool { return o.Agent == c.Agent && o.Holder == c.Holder }); same != nil {
		return same.Ages
	}
	var above []int64
	for _, o := range t.Claims {
		if c.under(o) && len(o.Ages) > len(above) {
			above = o.Ages
		}
	}
	own := c.Ticket
	if i := slices.IndexFunc(t.Credits, func(credit Credit) bool { return credit.Agent == c.Agent && credit.Work == c.Work }); i >= 0 {
		own, t.Credits = t.Credits[i].Age, slices.Concat(t.Credits[:i], t.Credits[i+1:])
	}
	return slices.Concat(above, []int64{own})
}
