package model

import (
	"slices"
	"time"
)

// Plan is how a task is to be gone about.
type Plan struct {
	Weight
	// After lists the tasks that must be done first.
	After     []string  `json:"after,omitempty"`
	Steps     []Step    `json:"steps,omitempty"`
	StartedAt time.Time `json:"started_at,omitzero"`
	// UrgentSince is the event at which it became urgent, or 0 while it is not.
	UrgentSince int64 `json:"urgent_since,omitempty"`
	// Listed is the priority that the board last gave it.
	Listed Priority `json:"listed,omitempty"`
	// Delisted means that it was cancelled only because the board no longer listed it.
	Delisted bool `json:"delisted,omitempty"`
	// Began lists the earlier conversations of a request that was interrupted.
	Began []string `json:"began,omitempty"`
	// Handover is its latest, to or from this agent.
	Handover *Handover `json:"handover,omitempty"`
	// Queued means that it is a task of the team's queue, which only a claim gives the right to act in.
	Queued bool `json:"queued,omitempty"`
}

// Step is one part of a task, as its agent reports it.
type Step struct {
	Text   string    `json:"text"`
	State  StepState `json:"state"`
	Result string    `json:"result,omitempty"`
}

// StepState says how far a step has come. It only moves forward.
type StepState string

// The states of a step.
const (
	StepPending StepState = "pending"
	StepStarted StepState = "started"
	StepDone    StepState = "done"
)

// The limits of a plan, which is read whole for every brief.
const (
	MaxPlanSteps = 100
	MaxStepBytes = 500
	MaxAfter     = 32
)

// OfBoard is the origin of a task that the outside board listed.
const OfBoard TaskOrigin = "board"

// Started reports whether anyone has taken the task up.
func (p Plan) Started() bool { return !p.StartedAt.IsZero() }

// NextStep is the first step that was started and not finished, or else the first
// that is pending. Steps count from 1.
func (p Plan) NextStep() (number int, step Step, ok bool) {
	for _, state := range []StepState{StepStarted, StepPending} {
		if i := slices.IndexFunc(p.Steps, func(s Step) bool { return s.State == state }); i >= 0 {
			return i + 1, p.Steps[i], true
		}
	}
	return 0, Step{}, false
}
