// Package model holds the words that every layer shares: actions, attempts,
// evidence, events, tasks and runs. It has no behaviour beyond naming them.
package model

import "time"

// State is what the record says about an action's effect.
type State string

// The states of an action.
const (
	Waiting     State = "waiting" // for a person's approval
	Denied      State = "denied"
	Running     State = "running"
	Confirmed   State = "confirmed"
	Failed      State = "failed"
	Unknown     State = "unknown"
	Compensated State = "compensated"
	Expired     State = "expired"
	// Ended is for watched calls and built-in rules: the agent saw the call return, but its
	// exit status says nothing certain about the effect.
	Ended State = "ended"
)

// Open reports whether the effect is still undecided.
func (s State) Open() bool { return s == Running || s == Unknown }

// Kind says how an action is recognised when it is asked for again.
type Kind string

// The kinds of action.
const (
	Keyed   Kind = "keyed"   // by the caller's key
	Guarded Kind = "guarded" // by the name and target that a rule gives it
	Watched Kind = "watched" // by its exact words
)

// Action is one real-world effect.
type Action struct {
	ID        int64
	Key       string
	Kind      Kind
	State     State
	Name      string
	Target    string
	Task      string
	LastEvent int64
	// Was is its state in the store, against which a change shows.
	Was State
	Record
}

// Record is the part of an action that no query filters on. It is stored as JSON.
type Record struct {
	Spec           Spec      `json:"spec"`
	IdempotencyKey string    `json:"idempotency_key,omitempty"`
	KeyFirstUsed   time.Time `json:"key_first_used,omitzero"`
	Attempt        Attempt   `json:"attempt"`
	// IntentEvent is the event of its latest attempt, by which a task's steps are ordered.
	IntentEvent int64 `json:"intent_event,omitempty"`
	// DoubtSince is the start of the earliest attempt whose effect is undecided.
	DoubtSince time.Time  `json:"doubt_since,omitzero"`
	LastProbe  *Probe     `json:"last_probe,omitempty"`
	Output     OutputInfo `json:"output,omitzero"`
	// Basis says in words why the action is in its state.
	Basis     string    `json:"basis,omitempty"`
	UpdatedAt time.Time `json:"updated_at"`
	// Escalation is the open question of whether it happened.
	Escalation string `json:"escalation,omitempty"`
	// Wait is set while it waits for leave to run, or was refused that.
	Wait *Wait `json:"wait,omitempty"`
	// Failures are the latest different ways in which it has failed.
	Failures []Failure `json:"failures,omitempty"`
	// OpenUndo is the key of its undo while that is running or unknown. Until then it cannot be said to stand.
	OpenUndo string `json:"open_undo,omitempty"`
	// CrossedBy is who let a compensation go past it.
	CrossedBy string `json:"crossed_by,omitempty"`
	// OnWord means that the state rests on a person's word alone.
	OnWord bool `json:"on_word,omitempty"`
	// Shown is where an agent last learned this action's state.
	Shown Sighting `json:"shown,omitzero"`
	// Waived is set once a person, told that this is unknown, chose to go on.
	Waived bool `json:"waived,omitempty"`
	// Gap is the Event of the latest gap in which it has been looked for.
	Gap int64 `json:"gap,omitempty"`
	// Twins are the other agents that have it in their ledgers. Away means that its task is now with one of them.
	Twins []string `json:"twins,omitempty"`
	Away  bool     `json:"away,omitempty"`
}

// Wait ties an action to the question that holds it.
type Wait struct {
	Question string `json:"question"`
	Approved bool   `json:"approved,omitempty"`
	Grant    string `json:"grant,omitempty"`
	// Until is when the question lapses, or after that its grant.
	Until time.Time `json:"until"`
}

// Failure is one approach to a step that is known not to have worked.
type Failure struct {
	Fingerprint string `json:"fingerprint"`
	Command     string `json:"command"`
	Basis       string `json:"basis"`
}

// Spec is what the caller said about an action before it ran. Secrets are
// already redacted from it.
type Spec struct {
	Fingerprint string `json:"fingerprint,omitempty"`
	Command     string `json:"command,omitempty"`
	Dir         string `json:"dir,omitempty"`
	// Content tells a repeat from a new action with the same name and target.
	Content  Content        `json:"content,omitzero"`
	Probe    *Script        `json:"probe,omitempty"`
	AbsentOn []int          `json:"absent_on,omitempty"`
	Settle   *time.Duration `json:"settle,omitempty"`
	Undo     *Script        `json:"undo,omitempty"`
	// Fence has the service refuse the writes of every epoch before the one that it is given.
	Fence *Script `json:"fence,omitempty"`
	// UndoProbe is the probe of the undo.
	UndoProbe *Script `json:"undo_probe,omitempty"`
	FailedOn  []int   `json:"failed_on,omitempty"`
	// Irreversible and Costly effects stop a compensation until a person agrees.
	Irreversible bool `json:"irreversible,omitempty"`
	Costly       bool `json:"costly,omitempty"`
	// SelfResolve lets the agent settle it when it is unknown.
	SelfResolve bool `json:"self_resolve,omitempty"`
	// Confidence is what the caller reported, from 0 to 1.
	Confidence *float64 `json:"confidence,omitempty"`
	// IdempotentFor is how long the service remembers the idempotency key.
	IdempotentFor time.Duration `json:"idempotent_for,omitempty"`
	// Builtin is set if a built-in rule guards it.
	Builtin *Builtin `json:"builtin,omitempty"`
	// Undoes is the key of the action that this one reverses.
	Undoes string `json:"undoes,omitempty"`
}

// Forever is the IdempotentFor of a service that never forgets a key.
const Forever = time.Duration(1<<63 - 1)

// Content is what an action carries: the commit, the message body.
type Content struct {
	Text string `json:"text,omitempty"`
	// Digest is empty when the content could not be read.
	Digest string `json:"digest,omitempty"`
	// Inferred content stands in for a rule that names none, so any later change
	// to the workspace may have changed what the action would carry.
	Inferred bool `json:"inferred,omitempty"`
}

// Script is a probe or an undo, with what another process needs to run it the
// way its author meant.
type Script struct {
	Text string            `json:"text,omitempty"`
	Dir  string            `json:"dir,omitempty"`
	Env  map[string]string `json:"env,omitempty"`
	// Look is set for the probe of a built-in rule, which Text then only describes.
	Look []string `json:"look,omitempty"`
	// Secrets names the variables that it needs and that are not stored.
	Secrets []string `json:"secrets,omitempty"`
	// Pins maps the files that it runs to their SHA-256 when rules were pinned.
	Pins map[string]string `json:"pins,omitempty"`
	// CallerOnly marks one that the record cannot hold: Go code, or text with a
	// secret in it. Only a repeat of the original call can run it.
	CallerOnly bool `json:"caller_only,omitempty"`
	// Tool is set if it is no command. Text then only describes it.
	Tool *ToolUse `json:"tool,omitempty"`
	// Ruled marks one that a pinned rule gave.
	Ruled bool `json:"ruled,omitempty"`
	// GoneAfter turns an action's probe into that of its undo: from this time on,
	// an empty read shows that the undo happened.
	GoneAfter time.Time `json:"gone_after,omitzero"`
}

// OutputInfo says how the recorded output differs from what was produced.
type OutputInfo struct {
	Cut      bool `json:"cut,omitempty"`
	Redacted bool `json:"redacted,omitempty"`
	Lost     bool `json:"lost,omitempty"`
	// Pruned output was lost to retention.
	Pruned bool `json:"pruned,omitempty"`
	// Mixed output is that of a whole tool call, of which the action was one part.
	Mixed bool `json:"mixed,omitempty"`
}

// Flaw words what is missing from the output. It is empty when nothing is.
func (o OutputInfo) Flaw() string {
	switch {
	case o.Lost:
		return "was lost"
	case o.Cut:
		return "was cut"
	case o.Redacted:
		return "had secrets redacted"
	case o.Mixed:
		return "is mixed with that of the commands around it"
	}
	return ""
}

// Limits on what one action may put in the record.
const (
	MaxOutputBytes = 1 << 20
	MaxKeyBytes    = 512
	MaxTextBytes   = 16 << 10
)
