package model

import (
	"strings"
	"time"
)

// Escalation is a question to a person. A request for approval is one too.
type Escalation struct {
	ID      string `json:"id"`
	Trigger Topic  `json:"trigger"`
	// Key, Action and Target are those of the action in question, as far as it has them.
	Key    string `json:"key"`
	Action string `json:"action"`
	Target string `json:"target"`
	Task   string `json:"task"`
	// Call is what a yes lets run.
	Call           *Call     `json:"call,omitempty"`
	Goal           string    `json:"goal"`
	Failure        string    `json:"failure"`
	Tried          string    `json:"tried"`
	Recommendation string    `json:"recommendation"`
	Options        []Option  `json:"options"`
	RaisedAt       time.Time `json:"raised_at"`
	ExpiresAt      time.Time `json:"expires_at"`
	// Answer is nil while the question is open.
	Answer *Answer `json:"answer,omitempty"`

	Docket `json:"-"`
}

// Docket is what backstay keeps with a question for its own use.
type Docket struct {
	// Subject is the same for two questions that ask the same.
	Subject string `json:"subject"`
	// Holds means that its action needs approval until somebody says yes.
	Holds bool `json:"holds,omitempty"`
	// GrantTask is the task that a yes is bound to, if any.
	GrantTask string `json:"grant_task,omitempty"`
	// Grantable means that a grant for its action and target answers it too.
	Grantable bool `json:"grantable,omitempty"`
	// Crosses lists the actions that a yes lets a compensation go past.
	Crosses []string `json:"crosses,omitempty"`
	// Rivals are the two instructions that tie, the older first.
	Rivals []string `json:"rivals,omitempty"`
	// Conversation is the one whose loop it is about.
	Conversation string `json:"conversation,omitempty"`
	// MetAt and MetEpoch say when the agent last ran into it, and in which run.
	MetAt    time.Time `json:"met_at,omitzero"`
	MetEpoch int64     `json:"met_epoch,omitempty"`
	// Overdue is set once a question that cannot lapse has passed its time.
	Overdue bool `json:"overdue,omitempty"`
}

// Lapsed reports whether the time for an answer is over. An unknown action has
// no safe default, so its question stays.
func (e Escalation) Lapsed(now time.Time) bool {
	return e.Answer == nil && !e.Trigger.Outlasts() && !now.Before(e.ExpiresAt)
}

// Offers reports whether name is one of the options.
func (e Escalation) Offers(name string) bool {
	for _, o := range e.Options {
		if o.Name == name {
			return true
		}
	}
	return false
}

// Call is one exact use of a command or a tool.
type Call struct {
	Command string `json:"command"`
	// Line is the whole shell line, where the rest of it can change what Command does.
	Line   string `json:"line,omitempty"`
	Folder string `json:"folder,omitempty"`
	// Scripts maps each file that it runs to its SHA-256.
	Scripts map[string]string `json:"scripts,omitempty"`
	// Variables are the NAME=value of those that its text names.
	Variables []string `json:"variables,omitempty"`
	Content   string   `json:"content,omitempty"`
	// Digest covers all of the above, uncut.
	Digest string `json:"digest"`
}

// Option is one possible answer.
type Option struct {
	Name    string `json:"name"`
	Meaning string `json:"meaning"`
}

// The options that backstay itself acts on, beside the states Confirmed and Failed.
const (
	Approve = "approve"
	Deny    = "deny"
	// Reply is an answer in the person's own words.
	Reply = "reply"
)

// The ways in which a question ends with no answer.
const (
	TimedOut  = "timed_out"
	Withdrawn = "withdrawn"
)

// Answer is what ended a question.
type Answer struct {
	Option string    `json:"option"`
	Note   string    `json:"note,omitempty"`
	By     string    `json:"by,omitempty"`
	At     time.Time `json:"at"`
	// Grant is the one that a yes made.
	Grant string `json:"grant,omitempty"`
}

// Words gives what a person said, unless that was no or nobody answered.
func (a Answer) Words() (text string, given bool) {
	if a.Option == Approve {
		return strings.TrimSpace(a.Option + " " + a.Note), true
	}
	return a.Note, a.By != "" && a.Option != Deny
}

// Limits on questions and grants.
const (
	MaxOpenQuestions = 500
	MaxOptions       = 10
	MaxLifetime      = 365 * 24 * time.Hour
	// MaxWildcardGrants is for one action: each is compared with every call.
	MaxWildcardGrants = 200
)
