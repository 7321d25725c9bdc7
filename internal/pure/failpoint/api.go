package failpoint

// The protections of the API.
const (
	// TokenAgent, switched off, lets a token reach any agent.
	TokenAgent Protection = "token-agent"
	// TokenScope, switched off, takes every token for an operator's.
	TokenScope Protection = "token-scope"
	// SameAsk, switched off, takes an ask that is sent again for a new caller's.
	SameAsk Protection = "same-ask"
	// OneRecord off lets a variable that is missing lead to an empty record.
	OneRecord Protection = "one-record"
	// RemoteScripts, switched off, lets others run the probes that came through the API.
	RemoteScripts Protection = "remote-scripts"
)
