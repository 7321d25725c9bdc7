package model

// What an identity and its mail record and tell.
const (
	EventIdentity EventKind = "identity"
	EventMail     EventKind = "mail"

	TopicIdentity Topic = "identity"
	TopicRelay    Topic = "relay"
)
