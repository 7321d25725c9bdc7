package engine

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/backstay/backstay/internal/capabilities/lease"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/plain"
	"github.com/backstay/backstay/internal/pure/recovery"
)

// orphanPatience is how long a caller with no timeout waits for an attempt that
// nobody is going to report on.
const orphanPatience = 30 * time.Second

// waiter is one caller's wait for an action that is in flight or unknown.
type waiter struct {
	*caller
	began time.Time
	// awaited means that another caller's attempt was seen running.
	awaited bool
	// probed is the last attempt that was probed, and probedLife how it stood then.
	probed     int
	probedLife model.Life
	// fenced is the last attempt whose fence it has tried to raise.
	fenced int
	// orphan is the last attempt that was seen to lose its owner, and beforeOrphan the wait until then.
	orphan       int
	beforeOrphan time.Duration
	told         string
	// changed is from before the last look at the action.
	changed <-chan struct{}
}

// await returns nil once the action is worth asking for again: it has been
// settled, or may be repeated. Otherwise its error says what is known.
func (c *caller) await(ctx context.Context) error {
	// The attempt that turned this caller away may end before the first look below.
	w := &waiter{caller: c, began: c.clock.Now(), awaited: c.last.State == model.Running}
	for {
		w.changed = c.Changed()
		a, err := c.load(ctx, c.Key)
		if err != nil {
			return err
		}
		a, life, err := c.observe(ctx, a)
		if err != nil {
			return err
		}
		c.last = a
		if done, err := w.step(ctx, life); done || err != nil {
			return err
		}
	}
}

func (w *waiter) step(ctx context.Context, life model.Life) (done bool, err error) {
	a, now := w.last, w.clock.Now()
	retrying := recovery.RetryPending(a, now) && a.Attempt.Number != w.claim.Owns
	if !a.State.Open() && !retrying {
		rejected := a.Attempt.Result == model.Rejected || a.Attempt.Result == model.NotStarted
		if w.awaited && a.State == model.Failed && rejected && a.Spec.Fingerprint == w.claim.Fingerprint {
			return true, w.refusal(life) // the result that this caller waited for
		}
		return true, nil
	}
	if life == model.Attended && w.options.Environ.Get(attemptVariable) == a.Attempt.Trace.Beacon {
		return true, model.Refuse(model.ErrUnknown, "%s is running: this call is inside its own command.\nGive the inner action another key.", a.Key)
	}
	if retrying || life == model.Attended && !w.ownerIsStale(ctx, a) {
		w.awaited = true
		return false, w.pause(ctx, life, w.Timeout, a.Key+" is running in another process; waiting for its result.")
	}
	return w.settle(ctx, life)
}

// settle works on an attempt that no current owner will report on.
func (w *waiter) settle(ctx context.Context, life model.Life) (done bool, err error) {
	a, now := w.last, w.clock.Now()
	if life != model.Dead && w.fenced != a.Attempt.Number {
		tried := false
		if w.last, tried, err = w.fenceOff(ctx, a); tried || err != nil {
			w.fenced = a.Attempt.Number
			return false, err
		}
	}
	probe := w.probeFor(a)
	settledAt := recovery.SettledAt(a)
	unproved := a.LastProbe != nil && a.LastProbe.Finding == model.Absent && !settledAt.IsZero()
	switch {
	case probe != nil && (w.probed != a.Attempt.Number || w.probedLife != life || unproved && !now.Before(settledAt)):
		w.probed, w.probedLife = a.Attempt.Number, life
		w.last, err = w.probe(ctx, a, probe, w.adopt)
		return false, err
	case life == model.Dead && recovery.Idempotent(a, now):
		w.claim.Probed = true
		return true, nil
	case probe != nil && unproved:
		news := fmt.Sprintf("%s is unknown and its probe has not found it; waiting out the settle time of %s.", a.Key, a.Spec.Settle)
		return false, w.pause(ctx, life, 0, news)
	case (life == model.Orphaned || life == model.Attended) && (probe != nil || recovery.Idempotent(a, now)),
		life == model.Attended && a.Attempt.Claim != "": // the command of a worker that is gone may still report
		return false, w.pauseForOrphan(ctx, life)
	}
	return true, w.giveUp(ctx, life, nil)
}

func (c *caller) probeFor(a model.Action) ProbeFunc {
	if c.Probe != nil {
		return c.Probe
	}
	return c.recordedProbe(a)
}

// adopt lets a repeated call bring the probe that the first one lacked. It can
// lengthen the settle time, never shorten it.
func (c *caller) adopt(a *model.Action) {
	if c.Probe != nil {
		a.Spec.Probe, a.Spec.AbsentOn = c.Spec.Probe, c.Spec.AbsentOn
	}
	a.Spec.Settle = recovery.LongerSettle(a.Spec.Settle, c.Spec.Settle)
}

func (w *waiter) pause(ctx context.Context, life model.Life, patience time.Duration, news string) error {
	waited := w.clock.Now().Sub(w.began)
	if patience > 0 && waited >= patience {
		return w.giveUp(ctx, life, nil)
	}
	if news != w.told && waited > 500*time.Millisecond {
		w.told = news
		w.Tell(news)
	}
	if err := w.Rest(ctx, w.changed, pollDelay(waited)); err != nil {
		return w.giveUp(ctx, life, err)
	}
	return nil
}

// pauseForOrphan does not count the time that was spent waiting for a live owner
// against the orphan, unless the caller set a timeout for the whole wait.
func (w *waiter) pauseForOrphan(ctx context.Context, life model.Life) error {
	if n := w.last.Attempt.Number; w.orphan != n {
		w.orphan, w.beforeOrphan = n, w.clock.Now().Sub(w.began)
	}
	news := fmt.Sprintf("an earlier attempt of %s is still running; waiting up to %s for it to end.", w.Key, plain.Span(cmp.Or(w.Timeout, orphanPatience)))
	return w.pause(ctx, life, cmp.Or(w.Timeout, w.beforeOrphan+orphanPatience), news)
}

// ownerIsStale is true of a run that lost its lease, and may be frozen for good.
func (e *Engine) ownerIsStale(ctx context.Context, a model.Action) (stale bool) {
	if stale = e.claimIsOver(ctx, a.Attempt); stale || a.Attempt.Epoch == 0 {
		return stale
	}
	_ = e.read(ctx, func(t txn) error {
		l, err := lease.Get(t.Tx, t.agent)
		stale = err == nil && lease.Fence(l, a.Attempt.Epoch) != nil
		return err
	})
	return stale
}

// giveUp records that the caller was turned away, which is how its supervisor
// knows what it waits for, and withdraws any retry that it had planned.
func (c *caller) giveUp(ctx context.Context, life model.Life, cause error) error {
	a, err := c.update(context.WithoutCancel(ctx), c.Key, func(t txn, a *model.Action) error {
		if a.Attempt.Number == c.claim.Owns {
			a.Attempt.RetryAt = time.Time{}
		}
		return t.save(a, change{kind: model.EventRefused, detail: "it was not run again"})
	})
	if err == nil && a.State == c.last.State {
		c.last = a
	}
	refusal := c.refusal(life)
	refusal.Cause = cause
	return refusal
}

func (c *caller) refusal(life model.Life) *model.Refusal {
	refusal := recovery.Explain(c.last, life, c.clock.Now())
	if life == model.Orphaned {
		refusal.Text += stillRunning(c.last)
	}
	return refusal
}

// stillRunning names some of an attempt's living processes, each on a new line.
func stillRunning(a model.Action) (text string) {
	for _, p := range firstN(survivors(a.Attempt.Trace), 3) {
		text += fmt.Sprintf("\nStill running: process %d (%s).", p.PID, plain.Line(p.Name))
	}
	return text
}

func firstN[T any](list []T, n int) []T { return list[:min(n, len(list))] }
