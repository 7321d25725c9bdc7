package engine

import (
	"context"
	"errors"
	"strings"

	"github.com/backstay/backstay/internal/storage/store"
)

// team names what the agent shares with others. One that is in no team has one of its own, under a name that no team can have.
func (t txn) team() string {
	if name := t.config().Team.Name; name != "" {
		return strings.ToLower(name)
	}
	return "@" + t.inForce.Name
}

// writeAcross is write for a transaction that changes what is not this agent's alone: a team's rows, or another agent's.
func (e *Engine) writeAcross(ctx context.Context, d store.Durability, fn func(txn) error) error {
	return e.writeAcrossUnfenced(ctx, d, fenced(fn))
}

func (e *Engine) writeAcrossUnfenced(ctx context.Context, d store.Durability, fn func(txn) error) error {
	return e.change(ctx, store.Change{Agent: store.Everyone, Durability: d}, func(t txn) error {
		t.across = true
		return fn(t)
	})
}

// errAcross has an agent's own transaction run again as writeAcross, once it finds that it must be one.
var errAcross = errors.New("the transaction reaches another agent")
