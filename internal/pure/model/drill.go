package model

// What drills record and tell.
const (
	EventDrill EventKind = "drill"
	TopicDrill Topic     = "drill"
)
