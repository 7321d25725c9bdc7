package model

import "time"

// Checkpoint is a workspace and its agent at one moment.
type Checkpoint struct {
	ID     string    `json:"id"`
	At     time.Time `json:"at"`
	Folder string    `json:"folder"`
	Reason Occasion  `json:"reason"`
	Label  string    `json:"label"`
	Good   bool      `json:"good"`
	// Tree names its files in the vault.
	Tree  string `json:"tree"`
	Files int64  `json:"files"`
	Bytes int64  `json:"bytes"`
	// Added is how much the vault grew by.
	Added int64 `json:"added"`
	// Skipped are the first of SkippedCount paths that it does not hold.
	Skipped      []Skip `json:"skipped"`
	SkippedCount int    `json:"skipped_count"`
	// Event is its place in the history. The notes up to there are its notes.
	Event int64 `json:"event"`
	// Tasks are those that were open.
	Tasks        []string    `json:"tasks"`
	Conversation *Transcript `json:"conversation,omitempty"`
	// Shared means that it is whole in the shared place. It is worked out when asked for, and not stored.
	Shared bool `json:"shared,omitempty"`
	// KeptFor names what rests on it, such as a fork. Retention leaves it alone meanwhile.
	KeptFor []string `json:"kept_for,omitempty"`
	// DroppedFork is the id of the fork that it was taken in, once that is dropped. It then has no Folder.
	DroppedFork string `json:"dropped_fork,omitempty"`
}

// Occasion is why a checkpoint was taken.
type Occasion string

// The occasions.
const (
	OnRequest        Occasion = "manual"
	BeforeCall       Occasion = "call"
	BeforeCompaction Occasion = "compaction"
	UnderPressure    Occasion = "pressure"
	BeforeStart      Occasion = "start"
	// BeforeMove saves what a rollback, an undo or a merge is about to replace.
	BeforeMove Occasion = "saved"
)

// Skip is a path that was not saved, or not changed, and why.
type Skip struct {
	Path string `json:"path"`
	Why  string `json:"why"`
}

// Transcript is a host's record of a conversation, as far as it had been written.
type Transcript struct {
	ID   string `json:"id"`
	Path string `json:"path"`
	// Content and Size name its copy in the vault.
	Content string `json:"content"`
	Size    int64  `json:"size"`
}

// Move is one change to a folder, from one tree to another.
type Move struct {
	ID     string    `json:"id"`
	Kind   MoveKind  `json:"kind"`
	State  MoveState `json:"state"`
	Folder string    `json:"folder"`
	// What says what it was: the command, or where a rollback went.
	What string `json:"what"`
	// Checkpoint was taken just before it, and From is that one's tree.
	Checkpoint string    `json:"checkpoint"`
	From       string    `json:"from"`
	To         string    `json:"to"`
	At         time.Time `json:"at"`
	EndedAt    time.Time `json:"ended_at,omitzero"`
	// Since and Until bound the events of the effects that it made, or went back past.
	Since int64 `json:"since"`
	Until int64 `json:"until"`
	// Call is set for a tool call, and Only where that names the one file that it writes.
	Call *HostCall `json:"call,omitempty"`
	Only string    `json:"only,omitempty"`
	// CutOff means that its end was not seen, so it holds all that changed until the next look.
	CutOff bool `json:"cut_off,omitempty"`
	// Undoes is the move that it takes back.
	Undoes string `json:"undoes,omitempty"`
	// Fork is the id of the fork that it merges, and Merged that one's tree at the time.
	Fork   string `json:"fork,omitempty"`
	Merged string `json:"merged,omitempty"`
	// Stage is the id of the stage that it commits.
	Stage string `json:"stage,omitempty"`
	// Partial marks a rollback of some paths only.
	Partial bool `json:"partial,omitempty"`
	// Rebuild is the question whose answer asked for it.
	Rebuild string       `json:"rebuild,omitempty"`
	Memory  []MemorySwap `json:"memory,omitempty"`
	// Conflicts are those that a merge left to settle.
	Conflicts []Conflict `json:"conflicts,omitempty"`
	// Tasks maps those whose status it changes to their status afterwards.
	Tasks map[string]TaskStatus `json:"tasks,omitempty"`
}

// MoveKind says what made a move.
type MoveKind string

// The kinds of move.
const (
	MoveCall     MoveKind = "call"
	MoveRollback MoveKind = "rollback"
	MoveUndo     MoveKind = "undo"
	MoveRedo     MoveKind = "redo"
	MoveMerge    MoveKind = "merge"
)

// MoveState is how far a move has come.
type MoveState string

// The states of a move.
const (
	MoveOpen     MoveState = "open"     // a tool call that has not returned
	MoveApplying MoveState = "applying" // backstay's own, to be finished after a crash
	MoveDone     MoveState = "done"
	MoveUndone   MoveState = "undone"
)
