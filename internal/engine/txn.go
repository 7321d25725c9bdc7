package engine

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/backstay/backstay/internal/capabilities/history"
	"github.com/backstay/backstay/internal/capabilities/lease"
	"github.com/backstay/backstay/internal/capabilities/ledger"
	"github.com/backstay/backstay/internal/capabilities/registry"
	"github.com/backstay/backstay/internal/pure/config"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/plain"
	"github.com/backstay/backstay/internal/pure/queue"
	"github.com/backstay/backstay/internal/storage/store"
)

// txn is one transaction on behalf of one agent and run.
type txn struct {
	*store.Tx
	agent int64
	epoch int64
	now   time.Time
	// inForce is the agent as it was last pinned.
	inForce *registry.Agent
	// posted is set if a letter was put in the outbox.
	posted *bool
	// begun, unless it is nil, collects the actions whose intents are written.
	begun *[]model.Action
	claim queue.Claim
	// across means that it may change a team's rows, and other agents'.
	across bool
}

func (t txn) config() *config.Config { return &t.inForce.Pinned.Config }

func (e *Engine) in(posted *bool, fn func(txn) error) func(*store.Tx) error {
	return func(tx *store.Tx) error {
		return fn(txn{tx, e.agent.ID, e.epoch.Load(), tx.Now(), e.inForce.Load(), posted, nil, e.claim, false})
	}
}

func (e *Engine) read(ctx context.Context, fn func(txn) error) error {
	return e.store.Read(ctx, e.in(nil, fn))
}

// write is for every change but the report of a result: a stale run makes none.
func (e *Engine) write(ctx context.Context, d store.Durability, fn func(txn) error) error {
	return e.writeUnfenced(ctx, d, fenced(fn))
}

func fenced(fn func(txn) error) func(txn) error {
	return func(t txn) error {
		if err := t.fence(lease.Fence); err != nil {
			return err
		}
		return fn(t)
	}
}

func (e *Engine) writeUnfenced(ctx context.Context, d store.Durability, fn func(txn) error) error {
	return e.change(ctx, store.Change{Agent: e.agent.ID, Durability: d}, fn)
}

func (e *Engine) change(ctx context.Context, c store.Change, fn func(txn) error) error {
	posted := false
	var begun []model.Action
	err := e.store.Apply(ctx, c, e.in(&posted, func(t txn) error {
		if begun = nil; e.resender != nil {
			t.begun = &begun
		}
		return e.informed(fn)(t)
	}))
	e.withdraw(begun, err)
	if errors.Is(err, errAcross) {
		return e.writeAcrossUnfenced(ctx, c.Durability, fn)
	}
	if posted && err == nil && e.options.Posted != nil {
		e.options.Posted(e)
	}
	return err
}

func (t txn) fence(check func(model.Lease, int64) error) error {
	if err := t.fenceClaim(); err != nil || t.epoch == 0 {
		return err
	}
	l, err := lease.Get(t.Tx, t.agent)
	if err != nil {
		return err
	}
	return check(l, t.epoch)
}

// on describes a write that begins by reading one action, and then adds to the history.
func (e *Engine) on(key string, d store.Durability, admits bool) store.Change {
	return store.Change{Agent: e.agent.ID, Durability: d, Ahead: func(tx *store.Tx) {
		ledger.Expect(tx, e.agent.ID, key, admits)
		if history.Expect(tx, e.agent.ID); admits {
			registry.ExpectStanding(tx, e.agent.ID)
		}
	}}
}

// action loads an action that must exist.
func (t txn) action(key string) (model.Action, error) {
	a, found, err := ledger.Get(t.Tx, t.agent, key)
	if err == nil && !found {
		err = fmt.Errorf("no action has the key %q.\nList the keys with: backstay status", key)
	}
	return a, err
}

func (e *Engine) load(ctx context.Context, key string) (a model.Action, err error) {
	err = e.read(ctx, func(t txn) error {
		a, err = t.action(key)
		return err
	})
	return a, err
}

// update reloads an action and changes it in one lazy transaction.
func (e *Engine) update(ctx context.Context, key string, change func(txn, *model.Action) error) (a model.Action, err error) {
	err = e.write(ctx, store.Lazy, func(t txn) error {
		if a, err = t.action(key); err != nil {
			return err
		}
		return change(t, &a)
	})
	return a, err
}

// log appends an event that belongs to no action.
func (t txn) log(kind model.EventKind, taskID, detail string) (int64, error) {
	return history.Append(t.Tx, t.agent, model.Event{At: t.now, Kind: kind, Task: taskID, Epoch: t.epoch, Detail: detail})
}

// change is what an event says about an action, and what it brings with it.
type change struct {
	kind     model.EventKind
	detail   string
	evidence *model.Evidence
	// output is stored if the change is the one that confirmed the action.
	output    []byte
	confirmed bool
	// by is who settled it on their word.
	by string
	// mirrored means that it comes from a twin, which tells the others itself.
	mirrored bool
}

// save is the one way in which an action's state is written, so that the ledger,
// the history and the open questions cannot disagree.
func (t txn) save(a *model.Action, c change) (err error) {
	a.UpdatedAt = t.now
	a.LastEvent, err = history.Append(t.Tx, t.agent, model.Event{
		At: t.now, Kind: c.kind, Key: a.Key, State: a.State, Task: a.Task, Epoch: t.epoch, Detail: c.detail, Previous: a.LastEvent,
	})
	if err != nil {
		return err
	}
	if c.kind == model.EventIntent || a.Attempt.Number == 0 {
		a.IntentEvent = a.LastEvent
	}
	if err := cmp.Or(t.countUnknown(a, c), t.react(a, c.by)); err != nil {
		return err
	}
	if c.confirmed {
		err = ledger.PutWithOutput(t.Tx, a, c.output)
	} else {
		err = ledger.Put(t.Tx, t.agent, a)
	}
	if err == nil && c.evidence != nil {
		c.evidence.At, c.evidence.Detail = t.now, plain.Clip(c.detail, model.MaxTextBytes)
		err = ledger.AddEvidence(t.Tx, *a, *c.evidence)
	}
	if err == nil && a.Spec.Undoes != "" {
		err = t.noteOpenUndo(*a)
	}
	if err == nil && c.confirmed && a.Spec.Undoes != "" {
		err = t.markCompensated(*a)
	}
	if err == nil && !c.mirrored {
		err = t.tellTwins(*a, cmp.Or(c.detail, string(c.kind)))
	}
	return err
}

// react does what follows from an action's new state.
func (t txn) react(a *model.Action, by string) (err error) {
	was := a.Was
	a.Was = a.State
	switch {
	case a.Kind == model.Watched || was == a.State:
	case a.State == model.Failed && was.Open():
		err = t.noteFailure(a)
	case a.State == model.Confirmed:
		err = cmp.Or(t.noteSuccess(a), t.countPresumed(a))
	}
	if err == nil && a.Attempt.Result == model.NotStarted {
		err = t.giveBack(a)
	}
	return cmp.Or(err, t.askIfUnsettled(a, by))
}

// newID is short enough to type, and long enough not to recur in one agent.
func newID(prefix string) string { return prefix + "-" + strings.ToLower(rand.Text()[:10]) }

// keep stores a change to an action's bookkeeping that is not worth an event.
func (t txn) keep(a *model.Action) error {
	if err := t.askIfUnsettled(a, ""); err != nil {
		return err
	}
	return cmp.Or(ledger.Put(t.Tx, t.agent, a), t.tellTwins(*a, ""))
}
