package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/backstay/backstay/internal/capabilities/identity"
	"github.com/backstay/backstay/internal/pure/dossier"
	"github.com/backstay/backstay/internal/pure/keylog"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/storage/store"
)

// Recovering asks to bring an identity back with its master secret.
type Recovering struct {
	Authority
	Inquirer
	// ID is needed only where the agent has none, and guardians have replaced the secret that founded it.
	ID keylog.ID
	// Replace revokes keys that are here and in order. Offline goes on though no relay has answered.
	Replace, Offline bool
	KeepMaster       bool
}

// Recover begins a new chain of keys, as the lost ones may be in other hands. alone means that no later log than its own could be looked for.
func (e *Engine) Recover(ctx context.Context, r Recovering) (alone bool, err error) {
	if err := e.RequireOperator(ctx, "recovering the identity"); err != nil {
		return false, err
	}
	had, err := e.self(ctx)
	if err != nil && !errors.Is(err, ErrNoIdentity) {
		return false, err
	}
	founding := foundedBy(*r.Master)
	id := cmp.Or(had.ID, r.ID, founding.ID)
	keys, err := e.newKeyFolder(id)
	if err != nil {
		return false, err
	}
	r.Engine, r.Logs = e, append(r.Logs, founding, copyIn(keys, id))
	d, relays, err := r.gather(ctx, id)
	switch {
	case err != nil:
		return false, err
	case len(relays) > 0 && !answered(relays) && !r.Offline:
		return false, fmt.Errorf("no relay has answered, and they may hold a later key log. Nothing was changed.%s\nTry again, or go on with --offline, which overrules any rotation that is not known here", troubles(relays))
	case d.Events == 0:
		return false, fmt.Errorf("%w for %s, and the secret did not found it.\nGive its file with --log, or a relay that has it with --relay", errUnknownIdentity, id)
	}
	s := self{Dossier: d, keys: keys}
	if _, err := s.master(r.Authority); err != nil {
		return false, err
	}
	if h := s.holding(); had.ID != "" && h.Working == here && (h.Next == here || had.own.NextAway) && s.Successor == "" && !r.Replace {
		return false, fmt.Errorf("the keys of %s are here and in order, so nothing was changed.\nTo test a backup, run: backstay id check. If the next key may be stolen, add --replace", id)
	}
	if err := e.adopt(ctx, d, r.By, func(own *identity.Own) { own.Checked, own.NextAway = d.Root, false }); err != nil {
		return false, err
	}
	if r.KeepMaster {
		if err := keys.Put(keylog.Master, *r.Master); err != nil {
			return false, err
		}
	}
	return had.ID == "" && !answered(relays), e.withSelf(ctx, func(s self) error {
		return e.extend(ctx, s, keylog.Draft{Role: keylog.Master, Secret: *r.Master, Salt: randomTag()}, r.By)
	})
}

// adopt makes an identity the agent's own, keys or none.
func (e *Engine) adopt(ctx context.Context, d dossier.Dossier, by string, change func(*identity.Own)) error {
	if _, err := e.learn(ctx, d); err != nil {
		return err
	}
	return e.write(ctx, store.Durable, func(t txn) error {
		own, err := identity.Get(t.Tx, t.agent)
		if own.ID != "" && own.ID != d.ID {
			return fmt.Errorf("this agent's identity is %s, and not %s.\nUse another agent", own.ID, d.ID)
		} else if err == nil && own.ID == "" {
			own.ID, own.Since = d.ID, t.now
			_, err = t.log(model.EventIdentity, "", by+" began to recover "+string(d.ID))
		}
		change(&own)
		return cmp.Or(err, identity.Put(t.Tx, t.agent, own))
	})
}

// Migrate goes on under a new id. proved means that the old log names its successor, which takes its next key or its master secret.
func (e *Engine) Migrate(ctx context.Context, a Authority, unproved bool) (proved bool, err error) {
	if err := e.RequireOperator(ctx, "migrating the identity"); err != nil {
		return false, err
	}
	old, err := e.self(ctx)
	if err != nil {
		return false, err
	}
	farewell := keylog.Draft{Role: keylog.Master, Salt: randomTag()}
	if farewell.Secret, err = old.master(a); err != nil && a.Master == nil {
		farewell = keylog.Draft{Role: keylog.Next}
		farewell.Secret, err = old.next(a)
	}
	if proved = err == nil && !old.Final; err != nil && a.Master != nil {
		return false, err
	} else if !proved && !unproved {
		return false, model.Refuse(model.ErrApproval, "no key that can deprecate %s is at hand, so peers would have only the new identity's word for the link.\n%s, ask the guardians, or go on with --unproved.", old.ID, bringMaster)
	}
	fresh, keys, err := e.found()
	heir := keylog.Draft{Role: keylog.Next, Secret: keys.Next, Change: keylog.Change{Inherits: old.ID}}
	if err := cmp.Or(err, fresh.putKeys(heir.Keys())); err != nil {
		return false, err
	}
	if err := e.write(ctx, store.Durable, func(t txn) (err error) {
		if farewell.Successor = fresh.ID; proved {
			err = e.addEvent(t, old, farewell, a.By)
		} else {
			_, err = identity.TakeSignatures(t.Tx, t.agent)
		}
		return cmp.Or(err, t.become(fresh, fmt.Sprintf("%s deprecated %s in favour of %s", a.By, old.ID, fresh.ID)), e.addEvent(t, fresh, heir, a.By))
	}); err != nil {
		return false, err
	}
	return proved, e.afterEvent(ctx)
}
