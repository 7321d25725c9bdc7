package model

import "time"

// What the loop guard records and asks.
const (
	EventLoop EventKind = "loop"
	TopicLoop Topic     = "loop"
)

// LoopPause stops one conversation that went on with a loop.
type LoopPause struct {
	Conversation string    `json:"conversation"`
	Loop         string    `json:"loop"`
	Question     string    `json:"question"`
	At           time.Time `json:"at"`
	// Task is that of its run, if it has one. Halts means that it is all that the run does, so the run's agent is stopped.
	Task  string `json:"task,omitempty"`
	Halts bool   `json:"halts,omitempty"`
}
