package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/backstay/backstay/internal/capabilities/identity"
	"github.com/backstay/backstay/internal/pure/dossier"
	"github.com/backstay/backstay/internal/pure/keylog"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/storage/store"
	"github.com/backstay/backstay/internal/system/relaylink"
)

// Recovering asks to bring an identity back with its master secret.
type Recovering struct {
	Authority
	Inquirer
	// ID is needed only where the agent has none, and guardians have replaced the secret that founded it.
	ID keylog.ID
	// Replace revokes keys that are here and in order. Offline goes on though no relay has the log.
	Replace, Offline bool
	KeepMaster       bool
}

// Recover begins a new chain of keys, as the lost ones may be in other hands. alone means that no store and no relay had its log.
func (e *Engine) Recover(ctx context.Context, r Recovering) (alone bool, err error) {
	if err := e.RequireOperator(ctx, "recovering the identity"); err != nil {
		return false, err
	}
	had, err := e.self(ctx)
	if err != nil && !errors.Is(err, ErrNoIdentity) {
		return false, err
	}
	founding := foundedBy(*r.Master)
	if wanted := cmp.Or(r.ID, founding.ID); had.Events == 1 && had.ID != wanted {
		if !r.Replace {
			return false, fmt.Errorf("that is not the master secret of %s, which this agent has, but of %s. Nothing was changed.\nIf backstay id init was run by mistake, add --replace", had.ID, wanted)
		}
		had = self{}
	}
	s, id := self{}, cmp.Or(had.ID, r.ID, founding.ID)
	if s.keys, err = e.newKeyFolder(id); err != nil {
		return false, err
	}
	r.Engine, r.Logs = e, append(r.Logs, founding, copyIn(s.keys, id))
	if s.Dossier, alone, err = r.latest(ctx, id); err != nil {
		return false, err
	}
	if _, err := s.master(r.Authority); err != nil {
		return false, err
	}
	if h := s.holding(); had.ID != "" && h.Working == here && (h.Next == here || had.own.NextAway) && s.Successor == "" && !r.Replace {
		return false, fmt.Errorf("the keys of %s are here and in order, so nothing was changed.\nTo test a backup, run: backstay id check. If the next key may be stolen, add --replace", id)
	}
	if r.KeepMaster {
		err = s.keys.Put(keylog.Master, *r.Master)
	}
	if err == nil {
		err = e.adopt(ctx, s.Dossier, r.By, func(own *identity.Own) { own.Checked, own.NextAway = s.Root, false })
	}
	if err != nil {
		return false, err
	}
	overrule := keylog.Change{Veto: slices.ContainsFunc(s.Forks, func(f keylog.Fork) bool { return !s.Settles(f) })}
	return alone && had.ID == "", e.withSelf(ctx, func(s self) error {
		return e.extend(ctx, s, keylog.Draft{Role: keylog.Master, Secret: *r.Master, Salt: randomTag(), Change: overrule}, r.By)
	})
}

// latest is the log to go on from. Of two branches it takes the longer, so that the least is overruled, or the one that guardians have recovered.
func (r Recovering) latest(ctx context.Context, id keylog.ID) (d dossier.Dossier, alone bool, err error) {
	d, relays, err := r.gather(ctx, id)
	alone = !slices.ContainsFunc(relays, func(r dossier.Relay) bool { return r.Trouble == "" })
	switch {
	case err != nil:
		return d, alone, err
	case len(relays) > 0 && alone && !r.Offline:
		return d, alone, fmt.Errorf("no relay has given the key log, which may go further than what is at hand. Nothing was changed.%s\nPin the relays that the agent had, or go on with --offline", troubles(relays))
	case d.Events == 0:
		return d, alone, fmt.Errorf("%w for %s, and the secret did not found it.\nGive its file with --log, or a relay that has it with --relay", errUnknownIdentity, id)
	}
	for _, relay := range relays {
		if len(d.Forks) > 0 && relay.Trouble == "" {
			theirs, _, _ := relaylink.Relay(relay.URL).Pull(ctx, id, d.Log) // one that fails now has no branch
			if theirs.Events > d.Events || theirs.Events > theirs.Shared(d.Log) && theirs.Root != d.Root && d.Root == keylog.Master.Signer(*r.Master).Key() {
				d = theirs.Merge(d)
			}
		}
	}
	return d, alone, nil
}

// adopt makes an identity the agent's own, with this very log, keys or none.
func (e *Engine) adopt(ctx context.Context, d dossier.Dossier, by string, change func(*identity.Own)) error {
	return e.write(ctx, store.Durable, func(t txn) error {
		own, err := identity.Get(t.Tx, t.agent)
		held, heldErr := e.dossier(t, d.ID)
		if err = cmp.Or(err, heldErr); err == nil && own.ID != d.ID {
			own = identity.Own{ID: d.ID, Since: t.now}
			_, err = t.log(model.EventIdentity, "", by+" began to recover "+string(d.ID))
		}
		change(&own)
		from := d.Shared(held.Log)
		return cmp.Or(err, identity.PutLines(t.Tx, t.agent, d.ID, from, d.Lines[from:]), identity.PutHearsay(t.Tx, t.agent, d.ID, d.Hearsay), identity.Put(t.Tx, t.agent, own))
	})
}

// Migrate goes on under a new id. proved means that the old log names its successor, which takes its next key or its master secret.
func (e *Engine) Migrate(ctx context.Context, a Authority, unproved bool) (proved bool, err error) {
	if err := e.RequireOperator(ctx, "migrating the identity"); err != nil {
		return false, err
	}
	_, _ = e.Sync(ctx, false) // the old id's mail cannot be fetched afterwards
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
