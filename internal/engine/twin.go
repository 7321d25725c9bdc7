package engine

import (
	"cmp"
	"context"
	"slices"

	"github.com/backstay/backstay/internal/capabilities/ledger"
	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/recovery"
	"github.com/backstay/backstay/internal/system/beacon"
)

// An action that has gone with a queued task has a twin in the ledger of each agent that has held the task.
// All change in one transaction, so a result, a probe or a person's word on either side settles them all.

// twin enters another agent's action in this one's ledger, which is then the one that asks a person about it.
func (t txn) twin(c carried, taskID string) error {
	own, found, err := ledger.Get(t.Tx, t.agent, c.Key)
	giver := c.from.inForce.Name
	if known := slices.Contains(own.Twins, giver); err != nil || known && !own.Away || !known && own.State == model.Confirmed {
		return err
	}
	all := asSet(slices.Concat(c.Twins, []string{giver, t.inForce.Name}))
	for _, name := range all {
		if err := t.join(name, c.Key, all); err != nil {
			return err
		}
	}
	if own.Twins, own.Away = without(all, t.inForce.Name), false; !found {
		own.Key, own.Kind = c.Key, c.Kind
	}
	if own.Name, own.Target, own.Task = c.Name, c.Target, taskID; found {
		err = ledger.Relabel(t.Tx, own)
	}
	return cmp.Or(err, t.mirror(&own, c, "came from "+giver+" with its task"))
}

func without(names []string, name string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(n string) bool { return n == name })
}

// join tells another agent's twin of all the others, and that the task has gone.
func (t txn) join(name, key string, all []string) error {
	theirs, ok, err := t.as(name)
	if !ok || theirs.agent == t.agent {
		return err
	}
	a, found, err := ledger.Get(t.Tx, theirs.agent, key)
	if !found {
		return err
	}
	a.Twins, a.Away = without(all, name), true
	return cmp.Or(theirs.askIfUnsettled(&a, ""), ledger.Put(t.Tx, theirs.agent, &a))
}

// mirror makes this agent's twin say what another says.
func (t txn) mirror(own *model.Action, c carried, detail string) error {
	if !recovery.SameAttempt(own.Attempt, c.Attempt) && own.ID != 0 {
		if err := ledger.Supersede(t.Tx, *own); err != nil {
			return err
		}
	}
	recovery.Mirror(own, c.Action, c.from.agent)
	output, err := ledger.Output(t.Tx, c.Action)
	if err := cmp.Or(err, t.save(own, change{kind: model.EventObserved, detail: detail, mirrored: true})); err != nil {
		return err
	}
	own.IntentEvent = cmp.Or(own.IntentEvent, own.LastEvent)
	return ledger.PutWithOutput(t.Tx, own, output)
}

// tellTwins passes a stored change on. With no detail, it was only bookkeeping.
func (t txn) tellTwins(a model.Action, detail string) error {
	if len(a.Twins) == 0 || failpoint.Off(failpoint.Twins) {
		return nil
	}
	if !t.across {
		return errAcross
	}
	for _, name := range a.Twins {
		theirs, ok, err := t.as(name)
		var twin model.Action
		if ok {
			twin, _, err = ledger.Get(t.Tx, theirs.agent, a.Key)
		}
		switch {
		case err != nil:
		case !slices.Contains(twin.Twins, t.inForce.Name) || !recovery.Lags(twin, a):
		case detail == "":
			twin.Attempt.Trace, twin.Attempt.HeardUntil = a.Attempt.Trace, a.Attempt.HeardUntil
			err = ledger.Put(t.Tx, theirs.agent, &twin)
		default:
			err = theirs.mirror(&twin, carried{a, t}, "from "+t.inForce.Name+": "+detail)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// beaconsOf is where an attempt's beacon is.
func (e *Engine) beaconsOf(at model.Attempt) beacon.Dir {
	if at.Home == 0 {
		return e.beacons
	}
	return beacon.Dir(e.home.Agent(at.Home).Beacons())
}

// lendProbe gives another agent's open attempt the probe that this one's rule has for the same effect.
func (e *Engine) lendProbe(ctx context.Context, a model.Action, spec model.Spec) (model.Action, error) {
	if a.Attempt.Home == 0 || spec.Probe == nil || a.Spec.Probe != nil && !a.Spec.Probe.CallerOnly || a.Spec.Fingerprint != spec.Fingerprint {
		return a, nil
	}
	return e.update(ctx, a.Key, func(t txn, a *model.Action) error {
		a.Spec.Probe, a.Spec.AbsentOn, a.Spec.Settle = spec.Probe, spec.AbsentOn, recovery.LongerSettle(a.Spec.Settle, spec.Settle)
		return t.keep(a)
	})
}
