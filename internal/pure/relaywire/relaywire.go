// Package relaywire is what an agent and a relay say to each other. docs/relay-protocol.md specifies it.
package relaywire

import (
	"fmt"
	"time"

	"github.com/backstay/backstay/internal/pure/keylog"
)

// The routes. An id follows those that end in a slash.
const (
	PathRelay      = "/v1/relay"
	PathAgents     = "/v1/agents"
	PathSessions   = "/v1/sessions"
	PathLogs       = "/v1/logs/"
	PathRecoveries = "/v1/recoveries/"
	PathMail       = "/v1/mail"
)

// The limits.
const (
	MaxRequestBytes = 2 << 20
	// MaxPageBytes bounds the lines in one request or answer, and MaxBatch the messages.
	MaxPageBytes = 1 << 20
	MaxBatch     = 250
	MaxBodyBytes = 64 << 10
	// LongestLife is the most that a message may wait for its reader.
	LongestLife = 30 * 24 * time.Hour
)

// Page is the first lines that fit in one request.
func Page(lines []keylog.Line) []keylog.Line {
	size := 0
	for i, l := range lines {
		if size += len(l); size > MaxPageBytes {
			return lines[:i]
		}
	}
	return lines
}

// Code says why a relay refuses.
type Code string

// The codes.
const (
	Malformed Code = "malformed"
	TooLarge  Code = "too_large"
	TooFast   Code = "too_fast"
	// Unsigned is for a signature that is missing, wrong, too old or seen before, and WrongRelay for one that is meant for another.
	Unsigned   Code = "unsigned"
	WrongRelay Code = "wrong_relay"
	// Expired is for a credential or a run key.
	Expired      Code = "expired"
	Unregistered Code = "unregistered"
	Blocked      Code = "blocked"
	// Behind means that the relay lacks events, Retired that the caller does, and Differs that their logs disagree.
	Behind     Code = "behind"
	Retired    Code = "retired"
	Differs    Code = "differs"
	Forked     Code = "forked"
	Fenced     Code = "fenced"
	Deprecated Code = "deprecated"
	Vetoed     Code = "vetoed"
	Superseded Code = "superseded"
	NotFound   Code = "not_found"
	Full       Code = "full"
	Broken     Code = "broken"
)

// Refusal is the body of any answer but a 200.
type Refusal struct {
	Code    Code   `json:"code"`
	Message string `json:"message"`
	// Events is the length of the relay's log. Run is the delegation that fences the caller.
	Events int         `json:"events,omitempty"`
	Run    keylog.Line `json:"run,omitempty"`
}

func (r *Refusal) Error() string { return r.Message }

// Refuse makes one.
func Refuse(c Code, format string, args ...any) *Refusal {
	return &Refusal{Code: c, Message: fmt.Sprintf(format, args...)}
}

// About is a relay's own description.
type About struct {
	Key keylog.Key  `json:"key"`
	At  keylog.Time `json:"at"`
}

// Events are lines of a log, the first of which has the number From.
type Events struct {
	From  int           `json:"from"`
	Lines []keylog.Line `json:"lines"`
}

// View is what anyone may know of an identity. Its Events may be only a page.
type View struct {
	Events
	// Length is that of the whole log, and Last its last event's digest.
	Length  int           `json:"length"`
	Last    keylog.Digest `json:"last"`
	Witness keylog.Line   `json:"witness"`
	// Run is the delegation of the latest run.
	Run        keylog.Line   `json:"run,omitempty"`
	Forks      []keylog.Fork `json:"forks,omitempty"`
	Recoveries []Pending     `json:"recoveries,omitempty"`
}

// Pending is a recovery whose wait a relay is timing. Receipt is given to its maker once that is over.
type Pending struct {
	keylog.Proof
	Opened  keylog.Time `json:"opened"`
	Receipt keylog.Line `json:"receipt,omitempty"`
}

// Login asks for a credential. Last is the digest of the caller's last event.
type Login struct {
	Delegation keylog.Line   `json:"delegation"`
	Last       keylog.Digest `json:"last"`
}

// Session is a credential, which is of no use without its run key.
type Session struct {
	Credential string      `json:"credential"`
	Expires    keylog.Time `json:"expires"`
}

// Post hands mail in, lets go of what has been stored, and asks for more.
type Post struct {
	Put   []keylog.Line `json:"put,omitempty"`
	Taken []Copy        `json:"taken,omitempty"`
}

// Copy is one try of one message.
type Copy struct {
	From keylog.ID  `json:"from"`
	ID   keylog.Tag `json:"id"`
	Try  int        `json:"try"`
}

// Delivery answers a Post.
type Delivery struct {
	// Refused holds, by their place in Put, the messages that the relay does not hold.
	Refused map[int]*Refusal `json:"refused,omitempty"`
	Mail    []Envelope       `json:"mail,omitempty"`
	// Recoveries and Forks are of the caller's own identity.
	Recoveries []Pending     `json:"recoveries,omitempty"`
	Forks      []keylog.Fork `json:"forks,omitempty"`
}

// Envelope is a message with what its reader needs to check it.
type Envelope struct {
	Copy
	Delegation keylog.Line `json:"delegation"`
	Statement  keylog.Line `json:"statement"`
	Received   keylog.Time `json:"received"`
}
