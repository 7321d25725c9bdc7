package model

import "time"

// Gap is the time between a backup and its restore, of which the ledger knows nothing.
type Gap struct {
	Backup string `json:"backup"`
	// Since is when the backup was taken, and Until when the old instance was said to be stopped.
	Since time.Time `json:"since"`
	Until time.Time `json:"until"`
	// Event is the restore's own, and tells this gap from an earlier one.
	Event    int64  `json:"event"`
	Question string `json:"question"`
}

// Presumption marks an attempt that no record shows, but that may have been made in a gap.
type Presumption struct {
	// KeyLost means that its probe may look by an idempotency key that is lost,
	// so that finding nothing proves nothing.
	KeyLost bool `json:"key_lost,omitempty"`
	// Limited names the actions whose limits it counts against if it did happen, in the task Root.
	Limited []string `json:"limited,omitempty"`
	Root    string   `json:"root,omitempty"`
}

// The topics of backups.
const (
	TopicGap    Topic = "gap"
	TopicBackup Topic = "backup"
)

// CloseGap is the one answer to the question of a gap.
const CloseGap = "close"

// The events, checkpoints and moves of backups.
const (
	MoveRestore  MoveKind  = "restore"
	EventRestore EventKind = "restore"
	ForBackup    Occasion  = "backup"
)

// Outlasts reports whether a question has no safe default, and so stays open past its time.
func (t Topic) Outlasts() bool {
	return t == TopicUnknown || t == TopicGap || t == TopicDecay || t == TopicConflict || t == TopicParked || t == TopicDispute
}
