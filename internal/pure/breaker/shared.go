package breaker

import (
	"time"

	"github.com/backstay/backstay/internal/pure/llm"
)

// forgetAfter is how long past its rest a breaker stays open that no gateway has tried.
const forgetAfter = time.Hour

// Shared is a breaker that is open for all the gateways of a team. A closed one has no record.
type Shared struct {
	Class  llm.Class `json:"class"`
	Status int       `json:"status,omitempty"`
	Why    string    `json:"why"`
	// By is the agent whose gateway last saw the model fail.
	By   string        `json:"by"`
	Rest time.Duration `json:"rest_ns"`
	// Until is when the next probe is due.
	Until time.Time `json:"until"`
}

// Shares reports whether a fault is the server's. A limit or a refusal is one key's, and another agent's key may work.
func Shares(c llm.Class) bool {
	return c == llm.Overload || c == llm.Stall || c == llm.Cut || c == llm.Malformed
}

// Move is what a gateway has to say of a shared breaker.
type Move string

// The moves.
const (
	Open   Move = "open"   // its own breaker has opened
	Probe  Move = "probe"  // it asks to be the one that tries the model
	Reopen Move = "reopen" // its probe failed
	Close  Move = "close"  // the model has answered
)

// Apply gives the breaker after a move, which is nil if it is closed. seen is the failure
// behind an Open or a Reopen. granted answers a Probe: of all that ask in one rest, one may go.
func Apply(was *Shared, move Move, seen Shared, now time.Time) (is *Shared, granted bool) {
	if was != nil && was.Forgotten(now) {
		was = nil
	}
	switch {
	case move == Close, was == nil && move == Reopen: // another has had an answer since that probe began
		return nil, false
	case was == nil && move == Probe:
		return nil, true
	case was == nil:
		seen.Rest = min(max(firstRest, seen.Rest), longestRest)
	case move == Reopen:
		seen.Rest = min(2*was.Rest, longestRest)
	case move == Open, now.Before(was.Until):
		return was, false
	default:
		seen, granted = *was, true
	}
	seen.Until = now.Add(seen.Rest)
	return &seen, granted
}

// Forgotten is true of one that says nothing of the present.
func (s Shared) Forgotten(now time.Time) bool { return now.Sub(s.Until) > forgetAfter }

// Fault is what a request is told that the breaker turns away.
func (s Shared) Fault() *llm.Fault {
	return &llm.Fault{Class: s.Class, Status: s.Status, Message: s.Why}
}

// Resting is the length of the present rest, or 0 while failures have not opened the breaker.
func (b *Breaker) Resting() time.Duration { return b.rest }
