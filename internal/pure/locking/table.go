// Package locking decides who holds a team's named locks. A lock goes to those
// who wait in the order in which they asked, and no cycle of waits outlasts the
// step that made it.
package locking

import (
	"slices"
	"time"

	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/internal/pure/model"
)

// MaxClaims is how many locks a team may hold and wait for at once.
const MaxClaims = 1024

// Claim is a lock that is held, waited for, or was refused to end a deadlock.
type Claim struct {
	model.Lock
	// Ticket is its place in the queue.
	Ticket int64 `json:"ticket"`
	// Within are the same agent's holders that it is nested in, outermost first.
	Within []string `json:"within,omitempty"`
	// Ages are those of the holders above it and then its own. A smaller one is older.
	Ages []int64 `json:"ages"`
	// Work is what a new try at the same thing has in common with this one.
	Work  string        `json:"work"`
	Lease time.Duration `json:"lease"`
	// AgentID, Epoch, Trace and Waiter say how to tell that its holder is gone.
	AgentID int64         `json:"agent_id"`
	Epoch   int64         `json:"epoch,omitempty"`
	Trace   model.Trace   `json:"trace,omitzero"`
	Waiter  model.Process `json:"waiter,omitzero"`
	// Lost is set on the loser's wait, and on the lock that it has to let go.
	Lost *model.Deadlock `json:"lost,omitempty"`
}

func (c Claim) waits() bool { return !c.Held && c.Lost == nil }

// under reports whether c is part of the work that holds h.
func (c Claim) under(h Claim) bool {
	return c.Agent == h.Agent && (c.Holder == h.Holder || slices.Contains(c.Within, h.Holder))
}

// Book is what outlasts the claims.
type Book struct {
	Counter   int64            `json:"counter"`
	Credits   []Credit         `json:"credits,omitempty"`
	Deadlocks []model.Deadlock `json:"deadlocks,omitempty"`
}

// Table is a team's locks at one moment. Claims are in the order of their tickets.
type Table struct {
	Book
	Claims []Claim
	Now    time.Time
}

// next is never behind the clock, so that numbers go on growing in a store that has lost its counter.
func (t *Table) next() int64 {
	t.Counter = max(t.Counter+1, t.Now.UnixMicro())
	return t.Counter
}

// Find returns nil if the holder has no claim to the lock.
func (t *Table) Find(agent, holder, name string) *Claim {
	return t.first(func(c Claim) bool { return c.Agent == agent && c.Holder == holder && c.Name == name })
}

// HolderOf returns nil if the lock is free.
func (t *Table) HolderOf(name string) *Claim {
	return t.first(func(c Claim) bool { return c.Held && c.Name == name })
}

// Yielding finds a lock above c that has to be let go, if there is one.
func (t *Table) Yielding(c Claim) *Claim {
	return t.first(func(h Claim) bool { return h.Held && h.Lost != nil && c.under(h) })
}

func (t *Table) first(is func(Claim) bool) *Claim {
	if i := slices.IndexFunc(t.Claims, is); i >= 0 {
		return &t.Claims[i]
	}
	return nil
}

// Drop removes claims, and reports whether there were any. Follow it with Settle.
func (t *Table) Drop(is func(Claim) bool) bool {
	before := len(t.Claims)
	t.Claims = slices.DeleteFunc(t.Claims, is)
	return len(t.Claims) < before
}

// Join puts a claim at the end of the queue. Follow it with Settle.
func (t *Table) Join(c Claim) {
	c.Ticket, c.Since, c.ExpiresAt = t.next(), t.Now, t.Now.Add(c.Lease)
	c.Ages = t.agesOf(c)
	t.Claims = append(t.Claims, c)
}

// lapsedFor is how long a lock that nobody wants can still be renewed after its lease.
const lapsedFor = 24 * time.Hour

// Sweep drops the claims of the dead, and those whose lease is over. A lock that nobody else wants
// stays, as after a laptop's sleep, and so does one whose command is seen to have outlived its holder.
func (t *Table) Sweep(life func(Claim) model.Life, wanted string) {
	contested, lives := map[string]bool{wanted: true}, map[int64]model.Life{}
	for _, c := range t.Claims {
		if lives[c.Ticket] = life(c); c.waits() && lives[c.Ticket] != model.Dead && !t.Now.After(c.ExpiresAt) {
			contested[c.Name] = true
		}
	}
	full := len(t.Claims) >= MaxClaims
	t.Drop(func(c Claim) bool {
		if life := lives[c.Ticket]; life == model.Dead || life == model.Orphaned {
			return life == model.Dead
		}
		return t.Now.After(c.ExpiresAt) && (!c.Held || contested[c.Name] || full || t.Now.Sub(c.ExpiresAt) > lapsedFor)
	})
}

// Free reports whether c could be granted now.
func (t *Table) Free(c Claim) bool {
	return failpoint.Off(failpoint.Exclusion) || t.first(func(h Claim) bool { return blocks(h, c) }) == nil
}

func blocks(h, c Claim) bool { return h.Held && h.Name == c.Name && !c.under(h) }

// Settle grants what is free, and then breaks every cycle. A lock is handed on in
// the step that frees it, so a newcomer cannot get in ahead of those who wait.
func (t *Table) Settle() {
	for i := range t.Claims {
		c := &t.Claims[i]
		if !c.waits() || !t.Free(*c) {
			continue
		}
		// The work around it goes on writing under its own number, which a greater one would fence out.
		if outer := t.HolderOf(c.Name); outer != nil {
			c.Fence = outer.Fence
		} else {
			c.Fence = t.next()
		}
		c.Held, c.Since = true, t.Now
	}
	for cycle := t.cycle(); cycle != nil && !failpoint.Off(failpoint.Deadlocks); cycle = t.cycle() {
		t.refuseYoungest(cycle)
	}
}
