package relay

import (
	"cmp"
	"context"
	"errors"
	"reflect"
	"slices"

	"github.com/backstay/backstay/internal/capabilities/identity"
	"github.com/backstay/backstay/internal/capabilities/mailbox"
	"github.com/backstay/backstay/internal/pure/dossier"
	"github.com/backstay/backstay/internal/pure/httpsig"
	"github.com/backstay/backstay/internal/pure/keylog"
	"github.com/backstay/backstay/internal/pure/relaywire"
	"github.com/backstay/backstay/internal/pure/score"
	"github.com/backstay/backstay/internal/storage/store"
)

// scoring is one transaction on one identity's score. Its checks return a *relaywire.Refusal for what does not count.
type scoring struct {
	tx      *store.Tx
	subject mailbox.Account
	mailbox.Score
	card score.Card
}

func isRefusal(err error) bool {
	_, is := errors.AsType[*relaywire.Refusal](err)
	return is
}

func notValid(err error) error {
	if err == nil {
		return nil
	}
	return relaywire.Refuse(relaywire.Malformed, "the signature does not count: %v", err)
}

// judge reads the signer's whole log only if that has grown, so a reader cannot make the relay do so again and again.
func (s *scoring) judge(j *mailbox.Judged, signer mailbox.Account) error {
	if j.Last == signer.Log.Last {
		return nil
	}
	log, err := identity.Log(s.tx, noAgent, signer.ID, keylog.Log{})
	if j.Last = signer.Log.Last; err != nil {
		return err
	}
	return notValid(j.Judge(log, dossier.Dossier{Log: log, Hearsay: signer.Hearsay}.Latest()))
}

func (s *scoring) checkScore(j *mailbox.Judged) (score.Card, error) {
	card, err := j.Card(s.subject.ID, now(s.tx))
	if err != nil {
		return card, notValid(err)
	}
	return card, s.judge(j, s.subject)
}

func (s *scoring) checkPeer(j *mailbox.Judged) error {
	peer, err := mailbox.Get(s.tx, j.Signer())
	if err != nil {
		return err
	}
	if peer.Blocked {
		return notAdmitted(peer)
	}
	if _, err := j.Countersigns(s.card, s.subject.Log, peer.Log, now(s.tx)); err != nil {
		return notValid(err)
	}
	return s.judge(j, peer)
}

// weed drops the countersignatures that do not count for the card.
func (s *scoring) weed() error {
	var kept []mailbox.Judged
	for _, j := range s.Peers {
		if err := s.checkPeer(&j); err == nil {
			kept = append(kept, j)
		} else if !isRefusal(err) {
			return err
		}
	}
	s.Peers = kept
	return nil
}

// withScore hands fn what still counts of an identity's score, and stores what it leaves.
func withScore(tx *store.Tx, subject mailbox.Account, fn func(*scoring) error) error {
	held, err := mailbox.GetScore(tx, subject.ID)
	s := &scoring{tx: tx, subject: subject, Score: held}
	if err == nil && s.Signature.Statement != "" {
		if s.card, err = s.checkScore(&s.Signature); isRefusal(err) {
			s.Signature, s.card, err = mailbox.Judged{}, score.Card{}, nil // its peers stay, as it may be signed again
		} else if err == nil {
			err = s.weed()
		}
	}
	if err != nil {
		return err
	}
	if err = fn(s); !reflect.DeepEqual(s.Score, held) {
		return cmp.Or(mailbox.PutScore(tx, subject.ID, s.Score), err)
	}
	return err
}

func (s *scoring) mustHaveOne() error {
	if s.Signature.Statement == "" || s.subject.Blocked {
		return relaywire.Refuse(relaywire.NotFound, "this relay has no valid score of %s", s.subject.ID)
	}
	return nil
}

// Score is open to anyone.
func (r *Relay) Score(ctx context.Context, id keylog.ID) (v relaywire.Scored, err error) {
	err = r.decide(ctx, store.Lazy, id, func(tx *store.Tx, a *mailbox.Account) error {
		return withScore(tx, *a, func(s *scoring) error {
			v = relaywire.Scored{Label: score.LabelOf(len(s.Peers)), Scores: s.card.Scores(now(tx)), Signature: s.Signature.Signed}
			for _, j := range s.Peers {
				v.Countersignatures = append(v.Countersignatures, j.Signed)
			}
			return s.mustHaveOne()
		})
	})
	return v, err
}

// bringOwn lets a registered agent hand in a signature of its own about an identity.
func (r *Relay) bringOwn(ctx context.Context, request httpsig.Signed, id keylog.ID, signed score.Signed, take func(*scoring, mailbox.Judged) error) error {
	p, err := r.poster(ctx, request)
	if err != nil {
		return err
	}
	return r.decide(ctx, store.Durable, p.ID, func(tx *store.Tx, caller *mailbox.Account) error {
		subject, err := mailbox.Get(tx, id)
		switch err = cmp.Or(err, r.standing(*caller, p.Delegation, now(tx))); {
		case err != nil:
			return err
		case !caller.Registered:
			return unregistered()
		case signed.Signer() != p.ID:
			return relaywire.Refuse(relaywire.Malformed, "the statement cannot be read, or is not the caller's own")
		}
		signed.Received = now(tx)
		return withScore(tx, subject, func(s *scoring) error { return take(s, mailbox.Judged{Signed: signed}) })
	})
}

// Publish takes a score that is newer than the one held. Countersignatures stay if it claims the same passes.
func (r *Relay) Publish(ctx context.Context, request httpsig.Signed, id keylog.ID, signed score.Signed) error {
	return r.bringOwn(ctx, request, id, signed, func(s *scoring, j mailbox.Judged) error {
		card, err := s.checkScore(&j)
		switch {
		case err != nil || j.Statement == s.Signature.Statement:
			return err
		case card.At < s.card.At:
			return relaywire.Refuse(relaywire.Superseded, "this relay has a later score, of %s", s.card.At.Time())
		}
		s.Signature, s.card = j, card
		return s.weed()
	})
}

// Countersign takes a peer's word for the score that is held, in place of any that it gave before.
func (r *Relay) Countersign(ctx context.Context, request httpsig.Signed, id keylog.ID, signed score.Signed) error {
	return r.bringOwn(ctx, request, id, signed, func(s *scoring, j mailbox.Judged) error {
		if err := cmp.Or(s.mustHaveOne(), s.checkPeer(&j)); err != nil {
			return err
		}
		others := slices.DeleteFunc(slices.Clone(s.Peers), func(other mailbox.Judged) bool { return other.Signer() == j.Signer() })
		if len(others) >= score.MaxPeers {
			return relaywire.Refuse(relaywire.Full, "%d peers have countersigned this score already", len(others))
		}
		s.Peers = slices.Concat(others, []mailbox.Judged{j})
		return nil
	})
}
