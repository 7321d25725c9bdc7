package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/backstay/backstay/internal/capabilities/identity"
	"github.com/backstay/backstay/internal/pure/dossier"
	"github.com/backstay/backstay/internal/pure/keylog"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/storage/store"
)

// Signature is a delegation, and a statement of its run key.
type Signature struct{ Delegation, Statement keylog.Line }

func (s Signature) String() string { return keylog.Text(s.Delegation, s.Statement) }

// ParseSignature reads the two lines.
func ParseSignature(text []byte) (Signature, error) {
	lines := keylog.Lines(text)
	if len(lines) != 2 {
		return Signature{}, fmt.Errorf("a signature has two lines, and this has %d.\nGive the file that backstay id sign printed", len(lines))
	}
	return Signature{lines[0], lines[1]}, nil
}

// SignFile signs a digest.
func (e *Engine) SignFile(ctx context.Context, sum keylog.Digest) (Signature, error) {
	return e.sign(ctx, keylog.OfFile, keylog.Statement{SHA256: sum}, fmt.Sprintf("signed the file with the SHA-256 %x", sum[:]))
}

// sign lets no signature out before it is on record for the next key event to list.
func (e *Engine) sign(ctx context.Context, kind keylog.Kind, statement keylog.Statement, detail string) (signature Signature, err error) {
	if e.stage != nil {
		return signature, errors.New("nothing is signed inside a stage, as its work may be discarded.\nSign it after the commit")
	}
	err = e.withSelf(ctx, func(before self) error {
		s, k, err := e.runKey(ctx)
		if err != nil {
			return err
		}
		if s.Last != before.Last {
			_, _ = e.Sync(ctx, true) // or nobody could verify what the new key signs
		}
		return e.write(ctx, store.Durable, func(t txn) error {
			if now, err := e.selfIn(t); err != nil || now.Last != s.Last {
				return cmp.Or(err, errLogMoved)
			}
			if n, err := identity.Unsealed(t.Tx, t.agent); err != nil || n >= keylog.MaxSealed {
				return cmp.Or[error](err, model.Refuse(model.ErrBreaker, "one key may sign %d times, and this one has.\nA person gives it a new one with: backstay id rotate", n))
			}
			statement.From, statement.At, statement.ID = s.ID, keylog.TimeOf(t.now), randomTag()
			signature = Signature{k.line, statement.Sign(k.signer, kind)}
			_, err := t.log(model.EventIdentity, e.task, detail)
			return cmp.Or(err, identity.AddSignature(t.Tx, t.agent, signature.Statement.Digest().Tag()))
		})
	})
	return signature, err
}

// Verdict is what a signature is worth.
type Verdict struct {
	Result keylog.Standing `json:"result"`
	Reason string          `json:"reason"`
	// The rest is what the signature says of itself.
	ID       keylog.ID       `json:"id"`
	Seq      int             `json:"seq"`
	Epoch    int64           `json:"epoch"`
	At       time.Time       `json:"at,omitzero"`
	Warnings []string        `json:"warnings"`
	Relays   []dossier.Relay `json:"relays"`
}

// Wanted is what a signature must be of, and by whom if ID is set.
type Wanted struct {
	ID     keylog.ID
	Kind   keylog.Kind
	SHA256 keylog.Digest
	Head   keylog.Head
}

// Verify judges a signature by the newest key log that can be had.
func (q Inquirer) Verify(ctx context.Context, signature Signature, w Wanted) (Verdict, error) {
	v, _, err := q.verify(ctx, signature, w)
	return v, err
}

func (q Inquirer) verify(ctx context.Context, signature Signature, w Wanted) (v Verdict, known dossier.Dossier, err error) {
	d, err := keylog.OpenDelegation(signature.Delegation)
	var s keylog.Statement
	if err == nil {
		s, err = d.Open(signature.Statement)
	}
	v = Verdict{Result: keylog.Invalid, Warnings: []string{}, Relays: []dossier.Relay{}}
	if err != nil {
		v.Reason = err.Error()
		return v, known, nil
	}
	switch v.ID, v.Seq, v.Epoch, v.At = d.ID, d.Seq, d.Epoch, s.At.Time(); {
	case w.ID != "" && d.ID != w.ID:
		v.Reason = "it is by another identity, " + string(d.ID)
	case s.Type != w.Kind || s.SHA256 != w.SHA256 || s.Head != w.Head:
		v.Reason = "it is the signature of something else, or what was signed has changed"
	}
	if v.Reason != "" {
		return v, known, nil
	}
	known, relays, err := q.inquire(ctx, d.ID)
	if errors.Is(err, errUnknownIdentity) {
		v.Result, v.Reason = keylog.Unknown, err.Error()
		return v, known, nil
	} else if err != nil {
		return v, known, err
	}
	v.Result, v.Reason = known.Judge(d, keylog.Evidence{Tag: signature.Statement.Digest().Tag(), Claimed: s.At, Latest: known.Latest()})
	v.Warnings, v.Relays = known.Warnings(q.settings().TooFast), append(v.Relays, relays...)
	if !answered(relays) && !q.owns(ctx, d.ID) {
		v.Warnings = append(v.Warnings, "no relay has confirmed the key log at hand, so a later revocation would not be seen")
	}
	return v, known, nil
}

func (q Inquirer) owns(ctx context.Context, id keylog.ID) bool {
	if q.Engine == nil {
		return false
	}
	own, _ := q.Engine.OwnID(ctx)
	return own == id
}
