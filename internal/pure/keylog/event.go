package keylog

import (
	"errors"
	"fmt"

	"github.com/backstay/backstay/internal/pure/failpoint"
)

// The kinds of event.
const (
	Inception Kind = "inception"
	// Rotation is signed by the next key, Restore by the root key, and Recovery by a new root key that guardians have vouched for.
	Rotation Kind = "rotation"
	Restore  Kind = "restore"
	Recovery Kind = "recovery"
)

// The limits of a log.
const (
	MaxEvents   = 20_000
	MaxLogBytes = 32 << 20
	// MaxSealed is how many signatures one event can list.
	MaxSealed = 2000
)

// Event is one line of a log. Each retires the working key before it.
type Event struct {
	Header
	ID    ID     `json:"id,omitempty"`
	Seq   int    `json:"seq"`
	Prior Digest `json:"prior,omitzero"`
	At    Time   `json:"at,omitempty"`
	// Key is the new working key, and Next the digest of the key that may sign the next rotation.
	Key  Key    `json:"key"`
	Next Digest `json:"next"`
	// Salt begins a new chain of keys.
	Salt Tag `json:"salt,omitzero"`
	Change
	// Proof is set in a recovery.
	Proof *Proof `json:"proof,omitempty"`
	Seal
}

// Change is what an event does beside changing the keys.
type Change struct {
	// Veto ends every recovery that has been asked for.
	Veto      bool       `json:"veto,omitempty"`
	Guardians *Guardians `json:"guardians,omitempty"`
	// Successor deprecates this identity, and Inherits claims to follow another.
	Successor ID `json:"successor,omitempty"`
	Inherits  ID `json:"inherits,omitempty"`
}

// Seal is what an event fixes of the past, so that whoever steals a retired key cannot add to it.
type Seal struct {
	// Head is the ledger's last event.
	Head Head `json:"head,omitzero"`
	// Signed lists the signatures that were made since the last event. Partial means that there may be more.
	Signed  []Tag `json:"signed,omitempty"`
	Partial bool  `json:"partial,omitempty"`
}

// Head names an event of the ledger.
type Head struct {
	Seq  int64  `json:"seq"`
	Hash Digest `json:"hash"`
}

// State is where a log stands. The zero State is before its first event.
type State struct {
	ID     ID     `json:"id"`
	Events int    `json:"events"`
	Bytes  int    `json:"bytes"`
	Last   Digest `json:"last"`
	Root   Key    `json:"root"`
	Key    Key    `json:"key"`
	Next   Digest `json:"next"`
	// Salt and Steps lead from the master secret to the present keys.
	Salt      Tag       `json:"salt"`
	Steps     int       `json:"steps"`
	Guardians Guardians `json:"guardians,omitzero"`
	// Basis is the event that a request for recovery must name.
	Basis     Digest `json:"basis"`
	Inherits  ID     `json:"inherits,omitempty"`
	Successor ID     `json:"successor,omitempty"`
	// Final means that the master secret has deprecated it, which nothing takes back.
	Final bool `json:"final,omitempty"`
}

// Seq is the number of the last event, and so of the working key.
func (s State) Seq() int { return s.Events - 1 }

// Commitment is the digest of the key that a role's secret must sign with.
func (s State) Commitment(r Role) Digest {
	switch r {
	case Master:
		return s.Root.Digest()
	case Next:
		return s.Next
	}
	return s.Key.Digest()
}

// ErrElsewhere is for an event that follows another than the last.
var ErrElsewhere = errors.New("it does not follow the event before it")

// Apply checks the next event.
func (s State) Apply(l Line) (State, Event, error) {
	var e Event
	err := l.read(&e)
	if err == nil {
		err = s.admits(e, l)
	}
	if err == nil {
		err = l.check(e.By)
	}
	if err != nil {
		return s, e, fmt.Errorf("event %d of the key log is not valid: %w", s.Events, err)
	}
	return s.after(e, l), e, nil
}

func (s State) admits(e Event, l Line) error {
	switch {
	case s.Events == 0 && (e.Type != Inception || e.Seq != 0 || e.ID != "" || e.Prior != Digest{} || e.Change != Change{}):
		return errors.New("a log begins with its inception")
	case e.Seq != s.Events || e.Prior != s.Last || e.ID != s.ID:
		return ErrElsewhere
	case s.Final, s.Successor != "" && e.Type == Rotation:
		return fmt.Errorf("the identity is deprecated, in favour of %s", s.Successor)
	// The last room is kept from whoever steals the next key.
	case s.Events >= MaxEvents || s.Bytes+len(l) > MaxLogBytes,
		e.Type == Rotation && e.Successor == "" && (s.Events >= MaxEvents-100 || s.Bytes+len(l) > MaxLogBytes-1<<20):
		return errors.New("the log is full. Go on under a new id with: backstay id migrate")
	case len(e.Signed) > MaxSealed, e.Inherits != "" && e.Seq != 1, (e.Proof != nil) != (e.Type == Recovery), e.Seq > 0 && (e.Successor == s.ID || e.Inherits == s.ID):
		return errors.New("it holds what its kind and place do not allow")
	case e.Guardians != nil && e.Guardians.Validate() != nil:
		return e.Guardians.Validate()
	}
	return s.authorizes(e)
}

func (s State) authorizes(e Event) error {
	switch {
	case s.Events == 0:
	case e.Type == Rotation && e.By.Digest() != s.Next && !failpoint.Off(failpoint.PreRotation):
		return errors.New("it is not signed by the next key, to which the event before it has committed")
	case e.Type == Restore && e.By != s.Root:
		return errors.New("it is not signed by the master secret")
	case e.Type == Recovery:
		return s.proves(*e.Proof, e.By)
	case e.Type != Rotation && e.Type != Restore:
		return fmt.Errorf("%.20q is no kind of event that can stand here", e.Type)
	}
	return nil
}

func (s State) after(e Event, l Line) State {
	s.Events, s.Bytes, s.Last, s.Key, s.Next, s.Steps = s.Events+1, s.Bytes+len(l), l.Digest(), e.Key, e.Next, s.Steps+1
	if e.Type == Inception {
		s.ID = idOf(s.Last)
	}
	if e.Type != Rotation {
		s.Root, s.Salt, s.Steps = e.By, e.Salt, 0
	}
	if e.Type != Rotation || e.Veto || e.Guardians != nil {
		s.Basis = s.Last
	}
	if e.Guardians != nil {
		s.Guardians = *e.Guardians
	}
	if e.Inherits != "" {
		s.Inherits = e.Inherits
	}
	s.Successor, s.Final = e.Successor, e.Successor != "" && e.Type == Restore
	return s
}

// Found makes the first event. It depends on the secret alone, so shares of that bring the id back.
func Found(master Secret) (Line, Keys) {
	keys := firstKeys(master, Tag{})
	return State{}.sign(Master.Signer(master), Inception, Event{}, keys), keys
}

func (s State) sign(by Signer, kind Kind, e Event, keys Keys) Line {
	e.ID, e.Seq, e.Prior = s.ID, s.Events, s.Last
	e.Key, e.Next = Working.Signer(keys.Working).Key(), Next.Signer(keys.Next).Key().Digest()
	return seal(by, kind, &e)
}

// Draft is an event before it is signed.
type Draft struct {
	// Role is that of Secret: Next for a rotation, and Master for a restore or, with a Proof, a recovery.
	Role   Role
	Secret Secret
	Salt   Tag
	Proof  *Proof
	Change
}

// Keys are known before the event is, so they can be on disk first.
func (d Draft) Keys() Keys {
	if d.Role == Master {
		return firstKeys(d.Secret, d.Salt)
	}
	return keysOf(d.Secret)
}

// Sign makes the event that follows. Apply says whether it may.
func (s State) Sign(d Draft, at Time, past Seal) Line {
	kind := Rotation
	if d.Proof != nil {
		kind = Recovery
	} else if d.Role == Master {
		kind = Restore
	}
	return s.sign(d.Role.Signer(d.Secret), kind, Event{At: at, Salt: d.Salt, Change: d.Change, Proof: d.Proof, Seal: past}, d.Keys())
}

// Derive gives the present keys. It fails if someone with a next key has left the master secret's chain.
func (s State) Derive(master Secret) (keys Keys, ok bool) {
	keys = firstKeys(master, s.Salt)
	for range s.Steps {
		keys = keysOf(keys.Next)
	}
	return keys, Next.Signer(keys.Next).Key().Digest() == s.Next
}
