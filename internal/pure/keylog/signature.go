package keylog

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/backstay/backstay/internal/pure/failpoint"
)

const kindDelegation Kind = "delegation"

// The kinds of statement.
const (
	OfFile Kind = "file"
	OfHead Kind = "head"
	Mail   Kind = "mail"
	// Notice is mail that tells of a recovery, and Ack a reader's word that it has stored mail.
	Notice Kind = "notice"
	Ack    Kind = "ack"
	// OfScore has a score card for its body, and Countersign is a peer's word for the passes in one.
	OfScore     Kind = "score"
	Countersign Kind = "countersign"
)

const (
	// RunKeyLife is the longest that a delegation may last.
	RunKeyLife = time.Hour
	// Skew is how far two machines' clocks may differ.
	Skew = 5 * time.Minute
)

// Delegation is a working key's word that a run key speaks for one epoch.
type Delegation struct {
	Header
	ID ID `json:"id"`
	// Seq is the event that names the working key.
	Seq     int   `json:"seq"`
	Epoch   int64 `json:"epoch"`
	Key     Key   `json:"key"`
	At      Time  `json:"at"`
	Expires Time  `json:"expires"`
}

// Delegate needs only the working key.
func (s State) Delegate(working Signer, to Key, epoch int64, at Time) Line {
	return seal(working, kindDelegation, &Delegation{ID: s.ID, Seq: s.Seq(), Epoch: epoch, Key: to, At: at, Expires: at.Add(RunKeyLife)})
}

// OpenDelegation checks it as far as one can without the log.
func OpenDelegation(l Line) (d Delegation, err error) {
	if err = l.open(kindDelegation, &d); err == nil && (d.ID == "" || d.Seq < 0 || d.Epoch < 0 || d.At < 0 || d.Expires > d.At.Add(RunKeyLife)) {
		err = errors.New("it lasts for more than an hour, or names no identity")
	}
	if err != nil {
		err = fmt.Errorf("the run key's delegation is not valid: %w", err)
	}
	return d, err
}

// Covers reports whether it holds at a time by another's clock.
func (d Delegation) Covers(at Time) bool { return at >= d.At.Add(-Skew) && at <= d.Expires.Add(Skew) }

// Succeeds reports whether it is of a later run. A new working key begins the count again, so that whoever stole the last cannot use it up.
func (d Delegation) Succeeds(other Delegation) bool {
	return d.Seq > other.Seq || d.Seq == other.Seq && d.Epoch > other.Epoch
}

// Statement is what a run key signs.
type Statement struct {
	Header
	// From keeps another identity from passing it off as its own.
	From ID   `json:"from"`
	At   Time `json:"at"`
	// ID is random, or for mail what its copies share.
	ID     Tag    `json:"id"`
	SHA256 Digest `json:"sha256,omitzero"`
	Head   Head   `json:"head,omitzero"`
	To     ID     `json:"to,omitempty"`
	// Try counts the times that it has been sent for want of an acknowledgement.
	Try     int    `json:"try,omitempty"`
	Expires Time   `json:"expires,omitempty"`
	Body    []byte `json:"body,omitempty"`
	Acks    []Tag  `json:"acks,omitempty"`
}

// Sign signs it as the given kind.
func (s Statement) Sign(run Signer, kind Kind) Line { return seal(run, kind, &s) }

// Open checks that the delegation's key has signed a statement, while it could.
func (d Delegation) Open(l Line) (s Statement, err error) {
	if err = l.read(&s); err == nil {
		err = l.check(s.By)
	}
	switch {
	case err != nil:
		return s, fmt.Errorf("the statement is not valid: %w", err)
	case s.By != d.Key || s.From != d.ID:
		return s, errors.New("the statement is not by the run key that was delegated")
	case !d.Covers(s.At):
		return s, errors.New("the run key had expired when it signed")
	}
	return s, nil
}

// Peek reads a statement and checks nothing.
func Peek(l Line) (s Statement, err error) {
	err = l.read(&s)
	return s, err
}

// Standing is what a signature is worth.
type Standing string

// The standings.
const (
	Valid   Standing = "valid"
	Invalid Standing = "invalid"
	// Unknown means that it may have been made after its key was revoked, or that the log at hand is too short to tell.
	Unknown Standing = "unknown"
)

// Evidence is what is known of when a statement was made. Its own date is a claim, as a thief can give any.
type Evidence struct {
	// Tag finds it among those that events have sealed.
	Tag     Tag
	Claimed Time
	// Received is when a relay took it, if one did.
	Received Time
	// Latest is the newest delegation that has been seen, if any.
	Latest Delegation
}

// Judge says whether a run key spoke for the identity when it signed.
func (l Log) Judge(d Delegation, e Evidence) (Standing, string) {
	switch {
	case d.ID != l.ID:
		return Invalid, "it is by " + string(d.ID)
	case d.Seq >= l.Events:
		return Unknown, fmt.Sprintf("it is by key %d, and the key log at hand ends with key %d", d.Seq, l.Seq())
	case l.History[d.Seq].Key != d.By:
		return Invalid, "its key is not in the key log"
	case l.History[d.Seq].Successor != "":
		return Invalid, "the identity was deprecated before it was made"
	case slices.ContainsFunc(l.History[d.Seq+1:], func(later Event) bool { return slices.Contains(later.Signed, e.Tag) }):
		return Valid, fmt.Sprintf("key %d has been retired, and the key log lists this among what it had signed", d.Seq)
	case e.Received != 0 && !d.Covers(e.Received):
		return Invalid, "its run key had expired"
	case e.Latest.Seq == d.Seq && e.Latest.Epoch > d.Epoch && max(e.Claimed, e.Received) > e.Latest.At && !failpoint.Off(failpoint.RunFence):
		return Invalid, fmt.Sprintf("it is by the run of epoch %d, after that of epoch %d had taken over", d.Epoch, e.Latest.Epoch)
	case d.Seq == l.Seq() || failpoint.Off(failpoint.Revocation):
		return Valid, fmt.Sprintf("key %d is the current one", d.Seq)
	}
	return judgeRetired(l.History[d.Seq+1], e)
}

func judgeRetired(end Event, e Evidence) (Standing, string) {
	revoked := fmt.Sprintf("key %d was revoked at %s", end.Seq-1, end.At.Time().Format(time.RFC3339))
	switch {
	case e.Received != 0 && e.Received <= end.At:
		return Valid, revoked + ", after a relay had taken this"
	case e.Received == 0 && end.Partial && e.Claimed <= end.At:
		return Unknown, revoked + ", and the record of what it had signed was lost. Only its own date says that this is older"
	}
	return Invalid, revoked + ", and had not signed this by then"
}
