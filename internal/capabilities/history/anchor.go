package history

import (
	"encoding/hex"
	"fmt"
	"time"

	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/storage/store"
)

// Pruning is how far an agent's has come.
type Pruning struct {
	Anchor model.Anchor `json:"anchor"`
	// After is the last spared action that this pass has looked at again, and Ended when a pass last did.
	After string    `json:"after,omitempty"`
	Ended time.Time `json:"ended,omitzero"`
}

// GetPruning is zero for an agent that has never been pruned.
func GetPruning(tx *store.Tx, agent int64) (p Pruning, err error) {
	_, err = tx.Get("SELECT record FROM anchors WHERE agent_id = ?", []any{agent}, store.JSON(&p))
	return p, err
}

// PutPruning stores it.
func PutPruning(tx *store.Tx, agent int64, p Pruning) error {
	return tx.Exec("INSERT INTO anchors (agent_id, record) VALUES (?, ?) ON CONFLICT (agent_id) DO UPDATE SET record = excluded.record", agent, store.JSON(&p))
}

// Drop deletes an event that the anchor is about to pass.
func Drop(tx *store.Tx, agent, seq int64) error {
	return tx.Exec("DELETE FROM events WHERE agent_id = ? AND seq = ?", agent, seq)
}

// Keep adds an event, with its own hash, to the chain of those that stay behind an anchor.
func Keep(kept string, e model.Event) string { return hex.EncodeToString(Link([]byte(kept+e.Hash), e)) }

// Checker recomputes a history, given its events in order.
type Checker struct {
	anchor model.Anchor
	kept   string
	// Seq and Hash are those of the last event so far.
	Seq  int64
	Hash []byte
}

// NewChecker begins behind an anchor, which is zero if nothing was pruned.
func NewChecker(a model.Anchor) *Checker {
	hash, _ := hex.DecodeString(a.Hash) // a wrong one fails the next event
	return &Checker{anchor: a, Seq: a.Seq, Hash: hash}
}

// Next says what is wrong with an event, if anything.
func (c *Checker) Next(e model.Event) (fault string) {
	if e.Seq <= c.anchor.Seq && c.Seq == c.anchor.Seq {
		c.kept = Keep(c.kept, e)
		return ""
	}
	switch c.Seq, c.Hash = c.Seq+1, Link(c.Hash, e); {
	case e.Seq != c.Seq:
		return fmt.Sprintf("event %d is missing", c.Seq)
	case hex.EncodeToString(c.Hash) != e.Hash:
		return fmt.Sprintf("event %d does not match its hash", e.Seq)
	case e.Seq == c.anchor.Event && (e.Kind != model.EventPrune || e.Detail != c.anchor.Detail()):
		return fmt.Sprintf("the anchor is not the one that event %d states", e.Seq)
	}
	return ""
}

// End says what is wrong with the whole, if anything.
func (c *Checker) End() (fault string) {
	switch {
	case c.kept != c.anchor.Kept:
		return fmt.Sprintf("an event that was kept from before %d is missing or has been changed", c.anchor.Seq+1)
	case c.anchor != model.Anchor{} && (c.anchor.Event <= c.anchor.Seq || c.anchor.Event > c.Seq):
		return "no event states the anchor"
	}
	return ""
}
