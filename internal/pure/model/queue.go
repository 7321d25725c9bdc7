package model

// The questions that a team's queue asks.
const (
	// TopicParked asks what is to become of a task that has used up its tries.
	TopicParked Topic = "parked"
	// TopicDispute asks which of a task's results stands.
	TopicDispute Topic = "dispute"
)

// The answers to them, beside the number of a result.
const (
	RetryTask  = "retry"
	CancelTask = "cancel"
)
