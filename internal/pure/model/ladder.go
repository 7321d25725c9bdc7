package model

// What a ladder records and tells.
const (
	EventLadder  EventKind = "ladder"
	EventVerdict EventKind = "verdict"

	TopicDegraded  Topic = "degraded"
	TopicExhausted Topic = "exhausted"

	// OfLadder is the origin of the task that owns the actions of one use of a ladder.
	OfLadder TaskOrigin = "ladder"
)
