package engine

import (
	"context"
	"math"
	"slices"
	"time"

	"github.com/backstay/backstay/internal/capabilities/lease"
	"github.com/backstay/backstay/internal/capabilities/ledger"
	"github.com/backstay/backstay/internal/pure/backoff"
	"github.com/backstay/backstay/internal/pure/handoff"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/recovery"
	"github.com/backstay/backstay/internal/pure/remote"
)

// Reconciler settles what evidence can settle. It only ever looks: an action is
// dispatched by the caller that wants it, never from here, so a restart sends
// nothing by itself.
type Reconciler struct {
	engine *Engine
	// rests spaces out the probes of actions that stay unknown.
	rests map[attemptID]rest
}

type rest struct {
	probes int
	until  time.Time
	life   model.Life
	// fences counts the tries at raising its fence.
	fences     int
	fenceAfter time.Time
}

// Reconciler returns one that has probed nothing yet.
func (e *Engine) Reconciler() *Reconciler { return &Reconciler{e, map[attemptID]rest{}} }

// Reconciled is what one pass found.
type Reconciled struct {
	// Actions are those that were open, as they stand now.
	Actions []handoff.Action
	// Due is the earliest end of a settle time that a probe waits for, or zero.
	Due time.Time
	// Skew is how far the store's clock, which Due goes by, is ahead of this machine's.
	Skew time.Duration
}

// Pass looks once at every open action.
func (r *Reconciler) Pass(ctx context.Context) (Reconciled, error) {
	e, found := r.engine, Reconciled{Actions: []handoff.Action{}, Skew: r.engine.store.Skew()}
	_ = e.sendSpool(ctx) // what is not delivered stays, and must not stop the probes
	if err := e.Tidy(ctx); err != nil {
		return found, err
	}
	if e.options.Posted != nil && !e.InRun() && len(e.Channels()) > 0 && e.HasLetters(ctx) {
		e.options.Posted(e) // whoever was to send them may have died
	}
	var open []model.Action
	if err := e.read(ctx, func(t txn) (err error) {
		if err = t.fence(lease.Fence); err == nil {
			open, err = t.openActions()
		}
		return err
	}); err != nil {
		return found, err
	}
	rests := map[attemptID]rest{}
	for _, a := range slices.Backward(open) {
		a, life, err := r.visit(ctx, a)
		if err != nil {
			return found, err
		}
		found.Actions = append(found.Actions, handoff.View(a, life, e.clock.Now()))
		if id := (attemptID{a.Key, a.Attempt.Number}); a.State.Open() {
			rests[id] = r.rests[id]
		}
		if due := e.proofDue(a); !due.IsZero() && (found.Due.IsZero() || due.Before(found.Due)) {
			found.Due = due
		}
	}
	r.rests = rests
	return found, e.sweepBeacons(ctx)
}

func (r *Reconciler) visit(ctx context.Context, a model.Action) (model.Action, model.Life, error) {
	e := r.engine
	if e.site != nil && a.State.Open() {
		e.site.ask(remote.Settle, "", a.Key)
	}
	a, life, err := e.observe(ctx, a)
	id, now := attemptID{a.Key, a.Attempt.Number}, e.clock.Now()
	if last := r.rests[id]; err == nil && life != model.Dead && !now.Before(last.fenceAfter) {
		tried := false
		if a, tried, err = e.fenceOff(ctx, a); tried {
			last.fences++
			last.fenceAfter = e.clock.Now().Add(backoff.Delay(last.fences, time.Second, time.Minute))
			r.rests[id], life = last, e.life(a)
		}
	}
	if err != nil || !e.probeable(ctx, a, life) {
		return a, life, err
	}
	last, due := r.rests[id], e.proofDue(a)
	if now.Before(last.until) && last.life == life && (due.IsZero() || now.Before(due)) {
		return a, life, nil
	}
	last.probes, last.until, last.life = last.probes+1, now.Add(backoff.Delay(last.probes+1, time.Second, 5*time.Minute)), life
	r.rests[id] = last
	a, err = e.probe(ctx, a, e.recordedProbe(a), nil)
	return a, life, err
}

// proofDue is when another empty read would prove the action absent, or zero.
func (e *Engine) proofDue(a model.Action) time.Time {
	if !a.State.Open() || e.recordedProbe(a) == nil || a.LastProbe == nil || a.LastProbe.Finding != model.Absent {
		return time.Time{}
	}
	return recovery.SettledAt(a)
}

// probeable leaves an action to its owner for as long as it has one.
func (e *Engine) probeable(ctx context.Context, a model.Action, life model.Life) bool {
	return a.State.Open() && e.recordedProbe(a) != nil && (life != model.Attended || e.ownerIsStale(ctx, a))
}

// examine looks at one action's processes, and probes it if it can.
func (e *Engine) examine(ctx context.Context, a model.Action) (model.Action, model.Life, error) {
	return e.Reconciler().visit(ctx, a)
}

// maxCutOff bounds the watched calls that are looked at: they are never settled,
// so old ones pile up.
const maxCutOff = 100

// openActions lists what is running or unknown, newest first within each kind.
func (t txn) openActions() ([]model.Action, error) {
	var open []model.Action
	for _, kind := range []model.Kind{model.Keyed, model.Guarded, model.Watched} {
		found, err := t.openOfKind(kind)
		if err != nil {
			return nil, err
		}
		open = append(open, found...)
	}
	return open, nil
}

func (t txn) openOfKind(kind model.Kind) ([]model.Action, error) {
	running, err := ledger.InState(t.Tx, t.agent, kind, model.Running, math.MaxInt32)
	if err != nil {
		return nil, err
	}
	if kind != model.Watched {
		unknown, err := ledger.InState(t.Tx, t.agent, kind, model.Unknown, math.MaxInt32)
		return append(running, unknown...), err
	}
	unknown, err := ledger.InState(t.Tx, t.agent, kind, model.Unknown, maxCutOff)
	return append(running, slices.DeleteFunc(unknown, func(a model.Action) bool { return !recovery.NeedsWarning(a, t.now) })...), err
}

// sweepBeacons removes the files of killed processes that no record needs.
func (e *Engine) sweepBeacons(ctx context.Context) error {
	stale := e.beacons.Stale(time.Minute)
	if len(stale) == 0 {
		return nil
	}
	return e.read(ctx, func(t txn) error {
		open, err := t.openActions()
		if err != nil {
			return err
		}
		l, err := lease.Get(t.Tx, t.agent)
		if err != nil {
			return err
		}
		needed := map[string]bool{l.Holder.Beacon: true}
		for _, a := range open {
			if a.Attempt.DeadAt.IsZero() {
				needed[a.Attempt.Trace.Beacon] = true
			}
		}
		for _, name := range stale {
			if !needed[name] {
				e.beacons.Remove(name)
			}
		}
		return nil
	})
}
