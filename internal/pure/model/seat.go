package model

import "time"

// Seat says which machine's workspace is the agent's present one. It outlasts the lease.
type Seat struct {
	// Site stands for the state folder, and is empty until a run has taken the seat.
	Site   string `json:"site"`
	Host   string `json:"host"`
	Folder string `json:"folder"`
	// Checkpoint is the latest of that workspace that is whole in the shared place.
	Checkpoint string `json:"checkpoint,omitempty"`
	// Final means that the checkpoint was taken once the agent had stopped, so it lacks nothing.
	Final bool `json:"final,omitempty"`
	// Trouble is why a newer one could not be shared.
	Trouble string `json:"trouble,omitempty"`
	// Holder is the beacon of the run that took the seat last.
	Holder  string     `json:"holder"`
	Arrival *Arrival   `json:"arrival,omitempty"`
	Leave   *Departure `json:"leave,omitempty"`
}

// Arrival is what came along when the agent last changed machines.
type Arrival struct {
	From string    `json:"from"`
	To   string    `json:"to"`
	At   time.Time `json:"at"`
	Task string    `json:"task"`
	// Checkpoint is what the workspace was made into, and TakenAt when that was saved. It is empty if there was none.
	Checkpoint string    `json:"checkpoint"`
	TakenAt    time.Time `json:"taken_at,omitzero"`
	Final      bool      `json:"final"`
	// Trouble is why the files are not those of the last checkpoint, or why that is old.
	Trouble string `json:"trouble,omitempty"`
	// Saved holds what the workspace had before.
	Saved string `json:"saved,omitempty"`
	// Left are the first of LeftCount paths that are not as they were on the other machine.
	Left      []Skip `json:"left,omitempty"`
	LeftCount int    `json:"left_count"`
	// Since and Until bound the events that the files may not show.
	Since int64 `json:"since"`
	Until int64 `json:"until"`
}

// Departure is a person's request that the run hand the agent to a standby.
type Departure struct {
	// Holder is the beacon of the run that is asked.
	Holder string `json:"holder"`
	// Failure says why it kept the agent after all.
	Failure string `json:"failure,omitempty"`
}

// What a change of machines adds to the record.
const (
	ForStandby   Occasion = "standby"
	MoveTakeover MoveKind = "takeover"
)
