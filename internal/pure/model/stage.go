package model

import "time"

// Stage is work done in an isolated view of a workspace: files that have not
// reached it, and outside actions that have not run.
type Stage struct {
	ID     string     `json:"id"`
	State  StageState `json:"state"`
	Folder string     `json:"folder"`
	At     time.Time  `json:"at"`
	// Command is what ran in it, and Outcome how that ended.
	Command   string    `json:"command"`
	Outcome   string    `json:"outcome"`
	Isolation Isolation `json:"isolation"`
	Offline   bool      `json:"offline"`
	// Base and Result are the checkpoints of the view before and after.
	Base   string `json:"base"`
	Result string `json:"result"`
	// Changed counts the paths in which they differ.
	Changed int `json:"changed"`
	// Unsaved are the paths that changed in the view, and that Result cannot hold.
	Unsaved []Skip `json:"unsaved"`
	Check   *Check `json:"check,omitempty"`
	// DecidedBy is who committed or discarded it.
	DecidedBy string `json:"decided_by,omitempty"`
	// Event is its place in the history.
	Event int64 `json:"event"`
	// Saved is the checkpoint of the workspace just before its files were merged.
	Saved string `json:"saved,omitempty"`
	// Conflicts and Unmerged are what its commit left for someone to settle.
	Conflicts []Conflict `json:"conflicts"`
	Unmerged  []Skip     `json:"unmerged"`
	// Origin is what the stage was started with.
	Origin StageOrigin `json:"origin,omitzero"`
}

// Unsettled reports whether the workspace lacks some of what the held actions expect.
func (s Stage) Unsettled() bool { return len(s.Conflicts)+len(s.Unmerged) > 0 }

// StageOrigin lets a call in a stage tell what it inherited from what it was given.
type StageOrigin struct {
	Owner Process `json:"owner"`
	// Variables are fingerprints of the environment's entries.
	Variables []string `json:"variables"`
	// Stdin identifies the file of its standard input.
	Stdin string `json:"stdin"`
}

// StageState is how far a stage has come.
type StageState string

// The states of a stage.
const (
	StageRunning   StageState = "running"
	StageOpen      StageState = "open"    // it waits for a review
	StageMerging   StageState = "merging" // its commit has begun
	StageMerged    StageState = "merged"  // its files are in, and conflicts or held actions are left
	StageCommitted StageState = "committed"
	StageDiscarded StageState = "discarded"
)

// Closed reports whether nothing is left to decide or to do.
func (s StageState) Closed() bool { return s == StageCommitted || s == StageDiscarded }

// Isolation is how a view is kept apart from the rest of the machine.
type Isolation string

// The isolations.
const (
	Overlay   Isolation = "overlay"
	Landlock  Isolation = "landlock"
	PlainCopy Isolation = "copy"
)

// Isolations lists them from the strongest.
func Isolations() []Isolation { return []Isolation{Overlay, Landlock, PlainCopy} }

// Check is the word of a command on a stage.
type Check struct {
	Command string `json:"command"`
	Passed  bool   `json:"passed"`
	Outcome string `json:"outcome"`
	// Score is the number on its last line of output, if that is one.
	Score *float64 `json:"score,omitempty"`
}

// HeldAction is an outside action that was asked for in a stage, and not run.
type HeldAction struct {
	Number int `json:"number"`
	// Identity is the same for a repeat of the call.
	Identity string `json:"identity"`
	// Key is empty for a call that brought none.
	Key    string `json:"key"`
	Name   string `json:"action"`
	Target string `json:"target"`
	Task   string `json:"task"`
	// What is the call, for a person to read.
	What string `json:"what"`
	// One of these is set: how to run it, what it undoes, or why only the agent can repeat it.
	Replay  *Replay   `json:"replay,omitempty"`
	Undo    *HeldUndo `json:"undo,omitempty"`
	ByAgent string    `json:"by_agent,omitempty"`
	// Done is confirmed or skipped, once a commit has passed it.
	Done string `json:"done"`
}

// HeldUndo names the task, or else the action, to compensate.
type HeldUndo struct {
	Task string `json:"task,omitempty"`
	Key  string `json:"key,omitempty"`
}

// Replay is a command with all that its caller said about it.
type Replay struct {
	Argv []string `json:"argv"`
	// Program is where the caller's PATH led.
	Program string `json:"program,omitempty"`
	// Setting is its folder and its variables.
	Setting       Script         `json:"setting"`
	Probe         string         `json:"probe,omitempty"`
	Undo          string         `json:"undo,omitempty"`
	Fence         string         `json:"fence,omitempty"`
	UndoProbe     string         `json:"undo_probe,omitempty"`
	Irreversible  bool           `json:"irreversible,omitempty"`
	Confidence    *float64       `json:"confidence,omitempty"`
	AbsentOn      []int          `json:"absent_on,omitempty"`
	FailedOn      []int          `json:"failed_on,omitempty"`
	Settle        *time.Duration `json:"settle,omitempty"`
	IdempotentFor time.Duration  `json:"idempotent_for,omitempty"`
	Retries       int            `json:"retries,omitempty"`
	Timeout       time.Duration  `json:"timeout,omitempty"`
}

// EventStage is the kind of a stage's events.
const EventStage EventKind = "stage"

// MaxHeldActions bounds those of one stage.
const MaxHeldActions = 1000
