package engine

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/backstay/backstay/internal/capabilities/lease"
	"github.com/backstay/backstay/internal/pure/backoff"
	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/plain"
	"github.com/backstay/backstay/internal/pure/recovery"
	"github.com/backstay/backstay/internal/storage/store"
	"github.com/backstay/backstay/internal/system/beacon"
	"github.com/backstay/backstay/internal/system/proc"
)

const (
	firstRetryDelay = 250 * time.Millisecond
	maxRetryDelay   = 30 * time.Second
	attemptVariable = "BACKSTAY_ATTEMPT"
)

// newTrace is made before the intent, so that no recorded attempt is ever without one.
func (c *caller) newTrace() (model.Trace, *beacon.Beacon, error) {
	if !c.spawns {
		trace, err := c.ownTrace()
		return trace, nil, err
	}
	b, err := c.light()
	if err != nil {
		return model.Trace{}, nil, err
	}
	self := proc.Self()
	return model.Trace{Owner: self, Beacon: b.Name, Marker: attemptVariable + "=" + b.Name, From: self.Start}, b, nil
}

// attempt runs an admitted attempt and records its outcome.
func (c *caller) attempt(ctx context.Context, light *beacon.Beacon) (result Result, again bool, err error) {
	failpoint.Hit(failpoint.AfterIntent)
	c.showBegun(c.last, 0)
	c.attempts++
	c.claim.Owns, c.claim.Probed = c.last.Attempt.Number, false
	outcome := c.runToOutcome(ctx, Dispatch{Action: c.last, beacon: light})
	failpoint.Hit(failpoint.AfterEffect)
	c.showEnded(c.Key, outcome.Result == model.Succeeded)
	if outcome.Result != model.Succeeded {
		c.lastOutcome = Sum([]byte(outcome.Reason), outcome.Output)
	}
	outcome.Final = outcome.Final || ctx.Err() != nil
	if err := c.record(ctx, outcome); err != nil {
		return result, false, err
	}
	failpoint.Hit(failpoint.AfterOutcome)
	a := c.last
	if light != nil && (!a.State.Open() || !outcome.Lingering) {
		light.Remove()
	}
	switch {
	case outcome.Result == model.Succeeded:
		return Result{Fresh: true}, false, nil
	case a.State == model.Confirmed:
		return result, true, nil // evidence got there first; replay it
	case a.Attempt.Number != c.claim.Owns:
		return result, false, c.refusal(recordedLife(a.Attempt))
	case a.Attempt.RetryAt.IsZero():
		if !outcome.Final && c.foundInstead(ctx) {
			return result, true, nil
		}
		return result, false, c.refusal(recordedLife(c.last.Attempt))
	}
	delay := a.Attempt.RetryAt.Sub(c.clock.Now())
	c.Tell(fmt.Sprintf("%s is %s: %s. Retry %d of %d in %s.", a.Key, a.State, a.Basis, c.attempts, c.Retries, plain.Span(delay)))
	if err := c.clock.Sleep(ctx, delay); err != nil {
		return result, false, c.giveUp(ctx, recordedLife(a.Attempt), err)
	}
	return result, true, nil
}

// foundInstead asks the probe where a retry is left but is not safe. Without a
// settle time it cannot clear the action to run again, yet it can confirm it.
func (c *caller) foundInstead(ctx context.Context) bool {
	if look := c.probeFor(c.last); look != nil && c.last.State == model.Unknown && c.attempts <= c.Retries {
		c.last, _ = c.probe(ctx, c.last, look, nil) // on an error it is as unknown as before
	}
	return c.last.State == model.Confirmed
}

// runToOutcome records an unknown if the effect panics or ends its goroutine.
// Otherwise the attempt would count as running for as long as the process lives.
func (c *caller) runToOutcome(ctx context.Context, d Dispatch) model.Outcome {
	returned := false
	defer func() {
		if !returned {
			_ = c.record(ctx, model.Outcome{Result: model.Uncertain, Reason: "it panicked", Final: true})
		}
	}()
	if !c.InRun() { // a run speaks for its own
		key, number := c.Key, d.Action.Attempt.Number
		defer repeatedly(func() { _ = c.attend(ctx, key, func(at model.Attempt) bool { return at.Number == number }) })()
	}
	outcome := c.Run(ctx, d)
	returned = true
	return outcome
}

// record needs no fsync: an outcome lost to a power cut is only unknown again.
func (c *caller) record(ctx context.Context, o model.Outcome) error {
	o = c.storableOutcome(o)
	var a model.Action
	result, change := unsentFor(c.last, o), c.on(c.Key, store.Lazy, false)
	// A program stays, and can write it again if the database loses it.
	change.Repeated = c.resender != nil && !c.spawns
	err := c.change(context.WithoutCancel(ctx), change, func(t txn) (err error) {
		result.written = t.Incarnation()
		if a, err = t.action(c.Key); err != nil {
			return err
		}
		if err := t.report(&a, c.claim.Owns, o, c.planRetry); err != nil {
			return err
		}
		failpoint.Hit(failpoint.InsideOutcome)
		return nil
	})
	if err != nil {
		c.unrecorded.Store(attemptID{c.Key, c.claim.Owns}, true)
		if result.written = ""; c.keepUnsent(result) {
			return &model.Refusal{Class: model.ErrUnknown, Cause: err, Text: fmt.Sprintf(
				"%s ran (%s), but that could not be recorded. The result is kept on this machine, and the next command here delivers it.\n%v", c.Key, o.Reason, err)}
		}
		return &model.Refusal{Class: model.ErrUnknown, Cause: err, Text: fmt.Sprintf(
			"%s ran (%s), but that could not be recorded, so it counts as unknown and will not be repeated.\n%v\nThen: %s",
			c.Key, o.Reason, err, recovery.ResolveCommand(c.Key))}
	}
	if c.last = a; change.Repeated && !failpoint.Off(failpoint.Spool) {
		c.resendSoon(result)
	}
	return nil
}

func (c *caller) planRetry(a *model.Action, o model.Outcome, now time.Time) {
	provable := a.Spec.Probe != nil && a.Spec.Settle != nil
	safe := a.State == model.Failed || a.State == model.Unknown && (recovery.Idempotent(*a, now) || provable)
	if safe && !o.Final && c.attempts <= c.Retries {
		a.Attempt.RetryAt = now.Add(backoff.Delay(c.attempts, firstRetryDelay, maxRetryDelay))
	}
}

// report applies an owner's result. One that comes from a stale run, or after
// the attempt was given up on, is late: it is kept as evidence, and plans nothing.
func (t txn) report(a *model.Action, attempt int, o model.Outcome, plan func(*model.Action, model.Outcome, time.Time)) error {
	fenced := t.fence(lease.Fence)
	if fenced != nil && !errors.Is(fenced, model.ErrFenced) {
		return fenced
	}
	late := fenced != nil || a.State != model.Running || a.Attempt.Number != attempt
	hadResult := a.State == model.Confirmed && !a.OnWord
	recovery.Report(a, attempt, o, t.now)
	c := change{kind: model.EventOutcome, detail: o.Reason, output: o.Output, confirmed: a.State == model.Confirmed && !a.OnWord && !hadResult}
	if !late {
		plan(a, o, t.now)
		return t.save(a, c)
	}
	finding := model.Absent
	switch o.Result {
	case model.Succeeded:
		finding = model.Present
	case model.Uncertain:
		finding = model.CannotTell
	}
	c.kind, c.detail = model.EventEvidence, fmt.Sprintf("late result of attempt %d: %s", attempt, o.Reason)
	c.evidence = &model.Evidence{Attempt: attempt, Source: model.FromLateResult, Finding: finding}
	return t.save(a, c)
}

// redactionMargin is read past a limit, so that a secret across it is seen whole.
const redactionMargin = 8 << 10

func (e *Engine) storableOutcome(o model.Outcome) model.Outcome {
	o.Reason = e.storable(o.Reason, 500)
	if o.Result != model.Succeeded {
		o.Output = nil
	}
	o.Output, o.OutputInfo = e.storableOutput(o.Output, o.OutputInfo)
	return o
}

func (e *Engine) storableOutput(output []byte, info model.OutputInfo) ([]byte, model.OutputInfo) {
	if len(output) == 0 {
		return nil, info
	}
	raw := string(output[:min(len(output), model.MaxOutputBytes+redactionMargin)])
	text := e.redactor.Text(raw)
	info.Redacted = info.Redacted || text != raw // a remote caller takes out its own secrets
	keep := model.MaxOutputBytes
	if len(raw) == model.MaxOutputBytes+redactionMargin {
		keep = min(keep, max(0, len(text)-redactionMargin)) // the end may be half a secret
	}
	if len(text) > keep {
		text, info.Cut = text[:keep], true
	}
	return []byte(text), info
}
