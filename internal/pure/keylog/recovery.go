package keylog

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/internal/pure/plain"
)

// The lines of a recovery by guardians, and a relay's word on a log.
const (
	kindRequest Kind = "request"
	kindVouch   Kind = "vouch"
	kindWaited  Kind = "waited"
	kindWitness Kind = "witness"
)

// MaxGuardians also bounds the relays that time a recovery.
const MaxGuardians = 16

const longestWait = 365 * 24 * time.Hour

// Guardians are who can bring an identity back. With no members, nobody can.
type Guardians struct {
	Members []Guardian `json:"members,omitempty"`
	Need    int        `json:"need,omitempty"`
	// Wait is in milliseconds. More than half of Relays must see it pass.
	Wait   int64 `json:"wait,omitempty"`
	Relays []Key `json:"relays,omitempty"`
}

// Guardian is a person with a key.
type Guardian struct {
	Name string `json:"name"`
	Key  Key    `json:"key"`
}

// Waiting is the waiting period.
func (g Guardians) Waiting() time.Duration { return time.Duration(g.Wait) * time.Millisecond }

// Quorum is how many relays must have timed a recovery.
func (g Guardians) Quorum() int { return len(g.Relays)/2 + 1 }

// Validate refuses terms that could never be met, or that one person could meet twice.
func (g Guardians) Validate() error {
	keys, names := map[Key]bool{}, map[string]bool{}
	for _, m := range g.Members {
		if m.Name == "" || len(m.Name) > 40 || strings.Trim(strings.ToLower(m.Name), "abcdefghijklmnopqrstuvwxyz0123456789._-@") != "" {
			return errors.New("a guardian's name is up to 40 of the letters a to z, digits and . _ - @")
		}
		keys[m.Key], names[strings.ToLower(m.Name)] = true, true
	}
	for _, relay := range g.Relays {
		keys[relay] = true
	}
	switch n := len(g.Members); {
	case n == 0 && g.Need == 0 && g.Wait == 0 && len(g.Relays) == 0:
	case n > MaxGuardians || len(g.Relays) == 0 || len(g.Relays) > MaxGuardians:
		return fmt.Errorf("there must be from 1 to %d guardians, and of relays too", MaxGuardians)
	case len(names) < n || len(keys) < n+len(g.Relays):
		return errors.New("a guardian or a relay is named twice")
	case g.Need < 1 || g.Need > n:
		return fmt.Errorf("%d of %d guardians cannot be needed", g.Need, n)
	case g.Wait < 1000 || g.Wait > longestWait.Milliseconds():
		return errors.New("the waiting period must be from a second to a year")
	}
	return nil
}

// Request asks guardians to vouch for the key that has signed it, as an identity's new root key.
type Request struct {
	Header
	ID    ID     `json:"id"`
	Basis Digest `json:"basis"`
	At    Time   `json:"at"`
}

// Ask makes a request.
func (s State) Ask(newMaster Secret, at Time) Line {
	return seal(Master.Signer(newMaster), kindRequest, &Request{ID: s.ID, Basis: s.Basis, At: at})
}

// OpenRequest checks that its new key has signed it.
func OpenRequest(l Line) (r Request, err error) {
	if err = l.open(kindRequest, &r); err != nil {
		err = fmt.Errorf("the request is not valid: %w", err)
	}
	return r, err
}

// Code is what its maker reads out to a guardian, so that they vouch for this request and no other.
func Code(request Line) string {
	d := request.Digest()
	return fmt.Sprintf("%x-%x-%x-%x-%x", d[:2], d[2:4], d[4:6], d[6:8], d[8:10])
}

// word is a guardian's vouch for a request, or a relay's receipt for its wait.
type word struct {
	Header
	Request Digest `json:"request"`
	From    Time   `json:"from,omitempty"`
	At      Time   `json:"at"`
}

// Vouch is a guardian's word for one request.
func Vouch(guardian Signer, request Line, at Time) Line {
	return seal(guardian, kindVouch, &word{Request: request.Digest(), At: at})
}

// Waited is a relay's word that it has shown a request between two times, and has seen no veto.
func Waited(relay Signer, request Line, from, to Time) Line {
	return seal(relay, kindWaited, &word{Request: request.Digest(), From: from, At: to})
}

// Proof is what a recovery rests on.
type Proof struct {
	Request  Line   `json:"request"`
	Vouches  []Line `json:"vouches"`
	Receipts []Line `json:"receipts,omitempty"`
}

// ErrVetoed is for a request that can no longer succeed.
var ErrVetoed = errors.New("the request has been vetoed, or the guardians or the master secret have acted since it was made")

// Vouched checks a request and its vouches, and names the guardians.
func (s State) Vouched(p Proof) (names []string, err error) {
	r, err := OpenRequest(p.Request)
	switch {
	case err != nil:
		return nil, err
	case r.ID != s.ID:
		return nil, fmt.Errorf("the request is for %s", r.ID)
	case r.Basis != s.Basis && !failpoint.Off(failpoint.Veto) || s.Final:
		return nil, ErrVetoed
	case len(s.Guardians.Members) == 0:
		return nil, errors.New("the identity has named no guardians")
	case len(p.Vouches) > MaxGuardians || len(p.Receipts) > MaxGuardians:
		return nil, fmt.Errorf("there are more than %d vouches or receipts", MaxGuardians)
	}
	for n, line := range p.Vouches {
		var w word
		err := line.open(kindVouch, &w)
		i := slices.IndexFunc(s.Guardians.Members, func(g Guardian) bool { return g.Key == w.By })
		switch {
		case err != nil:
			return nil, fmt.Errorf("vouch %d is not valid: %w", n+1, err)
		case i < 0:
			return nil, fmt.Errorf("vouch %d is by %s, who is no guardian", n+1, w.By)
		case w.Request != p.Request.Digest():
			return nil, fmt.Errorf("%s has vouched for another request", s.Guardians.Members[i].Name)
		case slices.Contains(names, s.Guardians.Members[i].Name):
			return nil, fmt.Errorf("%s's vouch is given twice", s.Guardians.Members[i].Name)
		}
		names = append(names, s.Guardians.Members[i].Name)
	}
	if len(names) < s.Guardians.Need {
		return names, fmt.Errorf("%s vouched, and %d must", plain.Count(len(names), "guardian has", "guardians have"), s.Guardians.Need)
	}
	return names, nil
}

// Timed checks one receipt, and gives its relay and the time that this has seen pass.
func (s State) Timed(request, receipt Line) (relay Key, waited time.Duration, err error) {
	var w word
	switch err := receipt.open(kindWaited, &w); {
	case err != nil:
		return relay, 0, fmt.Errorf("a relay's receipt is not valid: %w", err)
	case w.Request != request.Digest() || !slices.Contains(s.Guardians.Relays, w.By):
		return relay, 0, errors.New("a receipt is for another request, or from a relay that was not named to time it")
	case w.From < 0 || w.At < w.From || int64(w.At-w.From) < s.Guardians.Wait && !failpoint.Off(failpoint.WaitingPeriod):
		return relay, 0, errors.New("a receipt is for less than the waiting period")
	}
	return w.By, time.Duration(min(int64(w.At-w.From), 100*longestWait.Milliseconds())) * time.Millisecond, nil
}

func (s State) proves(p Proof, root Key) error {
	if _, err := s.Vouched(p); err != nil {
		return err
	}
	if r, _ := OpenRequest(p.Request); r.By != root {
		return errors.New("the guardians have vouched for another key")
	}
	relays := map[Key]bool{}
	for _, receipt := range p.Receipts {
		relay, _, err := s.Timed(p.Request, receipt)
		if relays[relay] = true; err != nil {
			return err
		}
	}
	if len(relays) < s.Guardians.Quorum() {
		return fmt.Errorf("%s seen the waiting period pass, and %d must", plain.Count(len(relays), "relay has", "relays have"), s.Guardians.Quorum())
	}
	return nil
}

type witness struct {
	Header
	ID     ID     `json:"id"`
	Seq    int    `json:"seq"`
	Digest Digest `json:"digest"`
	At     Time   `json:"at"`
}

// Witness is a relay's word that a log ends here.
func (s State) Witness(relay Signer, at Time) Line {
	return seal(relay, kindWitness, &witness{ID: s.ID, Seq: s.Seq(), Digest: s.Last, At: at})
}

// WitnessedBy gives the relay whose word a line is, if it is on this very state.
func (s State) WitnessedBy(l Line) (relay Key, ok bool) {
	var w witness
	ok = l.open(kindWitness, &w) == nil && w.Digest == s.Last
	return w.By, ok
}
