package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/backstay/backstay/internal/capabilities/identity"
	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/internal/pure/keylog"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/score"
	"github.com/backstay/backstay/internal/storage/store"
	"github.com/backstay/backstay/internal/system/keyfolder"
)

// Authority is who asks for a change to the identity, with the master secret if they have brought it.
type Authority struct {
	By     string
	Master *keylog.Secret
}

const bringMaster = "Give the master secret with --from, as its backup file or its shares"

func (s self) master(a Authority) (keylog.Secret, error) {
	if a.Master == nil {
		master, err := s.secret(keylog.Master)
		if err != nil {
			err = fmt.Errorf("the master secret is not at hand in %s: %w.\n%s", s.keys, err, bringMaster)
		}
		return master, err
	}
	if keylog.Master.Signer(*a.Master).Key() != s.Root {
		return keylog.Secret{}, fmt.Errorf("that is not the master secret of %s: it is another identity's, or guardians have replaced it. Nothing was changed.\nFind this one's backup", s.ID)
	}
	return *a.Master, nil
}

func (s self) next(a Authority) (keylog.Secret, error) {
	next, nextErr := s.secret(keylog.Next)
	if nextErr == nil && a.Master == nil {
		return next, nil
	}
	master, err := s.master(a)
	switch {
	case err != nil && a.Master != nil:
		return next, err
	case err != nil:
		return next, model.Refuse(model.ErrApproval, "that takes the next key or the master secret, and neither is at hand in %s. The working key is not enough, as it may be the one that was stolen.\n%s.", s.keys, bringMaster)
	}
	keys, ok := s.Derive(master)
	if !ok {
		return next, errors.New("the key log was extended with keys that do not come from the master secret, so the next key was stolen.\nTake the identity back with: backstay id recover")
	}
	return keys.Next, nil
}

// Rotate retires the working key, and makes the change with the same event.
func (e *Engine) Rotate(ctx context.Context, a Authority, c keylog.Change) error {
	if err := e.RequireOperator(ctx, "changing the identity's keys"); err != nil {
		return err
	}
	return e.withSelf(ctx, func(s self) error {
		if err := e.tidyKeys(ctx, s); err != nil {
			return err
		}
		return e.rotate(ctx, s, a, c)
	})
}

func (e *Engine) rotate(ctx context.Context, s self, a Authority, c keylog.Change) error {
	next, err := s.next(a)
	if err == nil {
		return e.extend(ctx, s, keylog.Draft{Role: keylog.Next, Secret: next, Change: c}, a.By)
	}
	// A veto must work whatever a thief has done to the chain.
	if master, masterErr := s.master(a); masterErr == nil && c.Veto {
		return e.extend(ctx, s, keylog.Draft{Role: keylog.Master, Secret: master, Salt: randomTag(), Change: c}, a.By)
	}
	return err
}

const superseded = "its keys were changed on another machine, so this one no longer speaks for it. Only if that was not your doing, take it back with: backstay id recover"

// workingKey first replaces one that is lost, or whose time has come.
func (e *Engine) workingKey(ctx context.Context, s self) (keylog.Secret, error) {
	if err := e.tidyKeys(ctx, s); err != nil {
		return keylog.Secret{}, err
	}
	working, err := s.secret(keylog.Working)
	lost := errors.Is(err, keyfolder.ErrMissing) || errors.Is(err, keyfolder.ErrDamaged)
	switch {
	case s.Successor != "":
		return working, fmt.Errorf("%s is deprecated in favour of %s, and signs nothing.\nIf that was not your doing, take it back with: backstay id recover", s.ID, s.Successor)
	case err == nil:
		return working, e.renewIfDue(ctx, s)
	case s.own.Superseded: // to replace the key would take the identity from its new home
		return working, model.Refuse(model.ErrFenced, "%s: %s.", s.ID, superseded)
	case !lost:
		return working, fmt.Errorf("the working key cannot be read: %w", err)
	}
	next, nextErr := s.next(Authority{})
	if nextErr != nil || failpoint.Off(failpoint.KeyRepair) {
		return working, fmt.Errorf("the working key is %w in %s, and no key that can replace it is at hand.\nCheck BACKSTAY_KEYS, or bring the identity back with: backstay id recover", err, s.keys)
	}
	why := "the working key was " + err.Error()
	if err := e.extend(ctx, s, keylog.Draft{Role: keylog.Next, Secret: next}, why); err != nil {
		return working, err
	}
	_ = e.write(ctx, store.Lazy, func(t txn) error { // the history has it
		return cmp.Or(t.incident(score.KeyLoss, fmt.Sprint(s.Events), score.Unaided), t.news(model.TopicIdentity, "", "A key was replaced, as "+why))
	})
	return working, errLogMoved
}

func (e *Engine) renewIfDue(ctx context.Context, s self) error {
	var unsealed int
	if err := e.read(ctx, func(t txn) (err error) {
		unsealed, err = identity.Unsealed(t.Tx, t.agent)
		return err
	}); err != nil {
		return err
	}
	next, err := s.next(Authority{})
	if err != nil {
		return nil // the present key goes on, and doctor says if it is overdue
	}
	why := "by its schedule"
	if unsealed >= keylog.MaxSealed/2 {
		why = "to list its signatures"
	} else if !e.rotationDue(s) {
		if s.own.NextAway {
			return nil
		}
		return s.keys.Put(keylog.Next, next) // which the master secret gives again if it was lost
	}
	return cmp.Or(e.extend(ctx, s, keylog.Draft{Role: keylog.Next, Secret: next}, why), errLogMoved)
}

func (e *Engine) rotationDue(s self) bool {
	since := s.History[s.Seq()].At.Time()
	if s.Seq() == 0 {
		since = s.own.Since
	}
	every := e.Config().Identity.RotateEvery
	return every > 0 && e.clock.Now().Sub(since) >= every
}
