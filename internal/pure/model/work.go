package model

import "time"

// Task is a goal that owns actions.
type Task struct {
	ID     string     `json:"id"`
	Goal   string     `json:"goal"`
	Origin TaskOrigin `json:"origin"`
	Status TaskStatus `json:"status"`
	// Conversation is the one that owns a task whose origin is a request.
	Conversation string    `json:"conversation,omitempty"`
	CreatedAt    time.Time `json:"created_at"`
	Parent       string    `json:"parent,omitempty"`
	// Scope lists what its actions may be, as ACTION or ACTION:TARGET. If it is
	// empty, only the scopes of the tasks above it bind.
	Scope []string `json:"scope,omitempty"`
	// Undoing is set from the start of its compensation to the end.
	Undoing bool `json:"undoing,omitempty"`
	Plan
}

// MaxTaskDepth is how many tasks may stand above one another.
const MaxTaskDepth = 16

// Pause stops every action of an agent.
type Pause struct {
	By  string    `json:"by"`
	Why string    `json:"why,omitempty"`
	At  time.Time `json:"at"`
}

// TaskOrigin says who opened a task, and so who closes it.
type TaskOrigin string

// The origins of a task.
const (
	Declared  TaskOrigin = "declared"
	OfRun     TaskOrigin = "run"
	OfRequest TaskOrigin = "request"
)

// TaskStatus says whether a task is finished.
type TaskStatus string

// The statuses of a task.
const (
	TaskOpen TaskStatus = "open"
	TaskDone TaskStatus = "done"
	// TaskPartial ended with a step that failed, is unknown, or could not be undone.
	TaskPartial     TaskStatus = "partial"
	TaskCompensated TaskStatus = "compensated"
	// TaskCancelled is no longer wanted.
	TaskCancelled TaskStatus = "cancelled"
	// TaskHanded has gone to another agent.
	TaskHanded TaskStatus = "handed"
	// TaskRequeued has gone back to the team's queue.
	TaskRequeued TaskStatus = "requeued"
)

// Lease is the right to be an agent's one live run.
type Lease struct {
	Epoch     int64
	Phase     Phase
	ExpiresAt time.Time
	// Holder's owner is the supervisor; its marker is on the agent's processes.
	Holder Trace
	Task   string
}

// Phase is where a run stands.
type Phase string

// The phases of a run.
const (
	Active   Phase = "active"
	Draining Phase = "draining" // may finish actions but start none
	Held     Phase = "waiting"  // its agent is down until a person decides
	Released Phase = "released"
)
