package score

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/backstay/backstay/internal/pure/keylog"
)

// MaxBodyBytes bounds the body of a score or a countersignature.
const MaxBodyBytes = 32 << 10

// Signed is the signature of a score, or a countersignature.
type Signed struct {
	Delegation keylog.Line `json:"delegation"`
	Statement  keylog.Line `json:"statement"`
	// Received is when a relay took it, by that relay's word.
	Received keylog.Time `json:"received,omitempty"`
}

// open checks all that can be without the key log.
func (s Signed) open(kind keylog.Kind, body any, now keylog.Time) (statement keylog.Statement, err error) {
	d, err := keylog.OpenDelegation(s.Delegation)
	if err == nil {
		statement, err = d.Open(s.Statement)
	}
	switch {
	case err != nil:
		return statement, err
	case statement.Type != kind:
		return statement, fmt.Errorf("it is a %.20q line, and not a %s", statement.Type, kind)
	case statement.At > now.Add(keylog.Skew):
		return statement, errors.New("it is dated in the future")
	case len(statement.Body) > MaxBodyBytes || json.Unmarshal(statement.Body, body) != nil:
		return statement, errors.New("its body is larger than 32 KiB, or cannot be read")
	}
	return statement, nil
}

// Card reads a score of an identity. Whether its key spoke for that is for Judge to say.
func (s Signed) Card(of keylog.ID, now keylog.Time) (c Card, err error) {
	statement, err := s.open(keylog.OfScore, &c, now)
	switch {
	case err != nil:
		return c, err
	case statement.From != of:
		return c, errors.New("it is the score of another identity, " + string(statement.From))
	case c.At > statement.At.Add(keylog.Skew):
		return c, errors.New("its card is dated after its signature")
	}
	return c, c.check()
}

// Signer is who it says that it is by.
func (s Signed) Signer() keylog.ID {
	statement, _ := keylog.Peek(s.Statement) // one that cannot be read is by nobody
	return statement.From
}

// Judge holds it against its signer's key log. A relay's time counts only where the record of what the key had signed was
// lost, so a score outlives the loss of a machine, and one that a thief has published ends with the key.
func (s Signed) Judge(signer keylog.Log, latest keylog.Delegation) error {
	d, err := keylog.OpenDelegation(s.Delegation)
	var statement keylog.Statement
	if err == nil {
		statement, err = d.Open(s.Statement)
	}
	if err != nil {
		return err
	}
	evidence := keylog.Evidence{Tag: s.Statement.Digest().Tag(), Claimed: statement.At, Latest: latest}
	standing, why := signer.Judge(d, evidence)
	if standing == keylog.Unknown && s.Received != 0 {
		evidence.Received = s.Received
		standing, why = signer.Judge(d, evidence)
	}
	if standing != keylog.Valid {
		return errors.New(why)
	}
	return nil
}
