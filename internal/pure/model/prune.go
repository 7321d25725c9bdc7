package model

import "fmt"

// The events of shared state that was joined, and of pruning.
const (
	EventState EventKind = "state"
	EventPrune EventKind = "prune"
)

// Anchor stands for a history's events up to Seq, most of which have been pruned.
type Anchor struct {
	Seq int64 `json:"seq"`
	// Hash is that of event Seq, from which the chain goes on. Kept is a chain over the earlier events that remain.
	Hash string `json:"hash"`
	Kept string `json:"kept"`
	// Event is the later one whose detail states all this, so that the chain covers its own anchor.
	Event int64 `json:"event"`
}

// Detail is that of the anchor's event.
func (a Anchor) Detail() string {
	return fmt.Sprintf("pruned up to event %d, with hash %s; kept %s", a.Seq, a.Hash, a.Kept)
}
