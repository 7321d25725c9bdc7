package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/backstay/backstay/internal/capabilities/ledger"
	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/recovery"
	"github.com/backstay/backstay/internal/pure/remote"
	"github.com/backstay/backstay/internal/storage/store"
)

// LongestHold bounds how long a server keeps a request waiting.
const LongestHold = 25 * time.Second

// Awaiting is a refusal that a person can still end.
type Awaiting struct{ error }

func (a Awaiting) Unwrap() error { return a.error }

// Ask is Do for a caller that makes the attempt itself. It takes one step.
func (e *Engine) Ask(ctx context.Context, ask remote.Ask) (remote.Reply, error) {
	r, trace := e.requestOf(ask), model.Trace{Owner: ask.Owner, Beacon: ask.ID, Remote: true}
	if ask.Command != nil {
		trace.Marker, trace.From = attemptVariable+"="+ask.ID, ask.Owner.Start
	}
	if err := e.prepare(&r); err != nil {
		return remote.Reply{}, err
	}
	c := &caller{Engine: e, began: e.clock.Now()}
	for {
		reply, again, err := c.answerAsk(ctx, r, ask, trace)
		if errors.Is(err, errRepinned) {
			again, err = true, e.refresh(ctx)
		}
		if err == nil && again || err != nil && c.outwait(ctx, err) {
			continue
		}
		_, paused := errors.AsType[pausedError](err)
		err = c.truthfully(e.withBrief(ctx, e.options.Conversation, r.Key, err))
		if err != nil && (paused || c.last.State == model.Waiting || c.last.Escalation != "" && errors.Is(err, model.ErrUnknown)) {
			err = Awaiting{err}
		}
		return reply, err
	}
}

func (e *Engine) requestOf(ask remote.Ask) (r Request) {
	var settle *time.Duration
	if ask.Settle != nil {
		settle = new(ask.Settle.Duration())
	}
	if c := ask.Command; c != nil {
		r = e.commandRequest(&Command{Argv: c.Argv, Dir: c.Dir, Probe: c.Probe, Undo: c.Undo, UndoProbe: c.UndoProbe, AbsentOn: c.AbsentOn, FailedOn: c.FailedOn})
		r.Probe = nil
	} else {
		r.Spec.Fingerprint = ask.Fingerprint
	}
	if ask.Probe && r.Spec.Probe == nil {
		r.Spec.Probe = &model.Script{CallerOnly: true}
	}
	if ask.Undo && r.Spec.Undo == nil {
		r.Spec.Undo = &model.Script{CallerOnly: true}
	}
	r.Key, r.Name, r.Target, r.Task, r.Wait = ask.Key, ask.Action, ask.Target, ask.Task, min(ask.Wait.Duration(), LongestHold)
	r.Spec.Settle, r.Spec.IdempotentFor, r.Spec.Irreversible, r.Spec.Confidence = settle, ask.Idempotent.Duration(), ask.Irreversible, ask.Confidence
	return r
}

func (c *caller) answerAsk(ctx context.Context, r Request, ask remote.Ask, trace model.Trace) (reply remote.Reply, again bool, err error) {
	if err := c.bind(ctx, r); err != nil {
		return reply, false, err
	}
	ad, err := c.admit(ctx, trace)
	switch at := c.last.Attempt; {
	case err != nil:
		return reply, false, err
	case len(ad.held) > 0:
		return reply, true, c.outwaitHold(ctx, ad.held)
	// A caller sends the same id again only if it never heard that it may run.
	case ad.verdict == recovery.Dispatch, c.last.State == model.Running && at.Trace.Beacon == ask.ID && !failpoint.Off(failpoint.SameAsk):
		c.showBegun(c.last, 0)
		return replyOf(remote.Run, c.last), false, nil
	case ad.verdict == recovery.Replay:
		reply = replyOf(remote.Replay, c.last)
		reply.Output, reply.Flaws = ad.output, c.last.Output
		return reply, false, nil
	case ad.verdict != recovery.Unsettled:
		return reply, false, c.turnedAway(ad.verdict)
	}
	s, err := c.see(ctx, c.Key, ask.Seen, c.Spec.Probe != nil, func(a *model.Action) {
		if c.Spec.Probe != nil {
			a.Spec.Probe, a.Spec.AbsentOn = c.Spec.Probe, c.Spec.AbsentOn
		}
		a.Spec.Settle = recovery.LongerSettle(a.Spec.Settle, c.Spec.Settle)
	})
	if err != nil {
		return reply, false, err
	}
	c.last = s.Action
	now := c.clock.Now()
	if recovery.RetryPending(s.Action, now) { // a local owner is about to try again
		s.Life, s.Stale = model.Attended, false
	} else if !s.Action.State.Open() {
		return reply, true, nil
	}
	switch look := remote.NextLook(s, now); {
	case look != nil && !ask.GiveUp:
		return lookAt(s.Action, look), false, nil
	case look == nil && s.Life == model.Dead && recovery.Idempotent(s.Action, now) && !c.claim.Probed:
		c.claim.Probed = true
		return reply, true, nil
	}
	return reply, false, c.giveUp(ctx, s.Life, nil)
}

func replyOf(next remote.Next, a model.Action) remote.Reply {
	r := remote.Reply{Next: next, Attempt: a.Attempt.Number, IdempotencyKey: a.IdempotencyKey, Since: a.DoubtSince, State: a.State, Basis: a.Basis, UpdatedAt: a.UpdatedAt}
	if a.Spec.Command != "" || a.Kind == model.Guarded {
		r.Variables, r.FailedOn = actionVariables(a), a.Spec.FailedOn
	}
	return r
}

func lookAt(a model.Action, look *remote.Look) remote.Reply {
	r := replyOf(remote.Watch, a)
	if r.Look, look.Call = look, a.Attempt.Call; hasScript(a) {
		look.Script, look.AbsentOn = a.Spec.Probe, a.Spec.AbsentOn
	}
	return r
}

// hasScript is false of a probe that came with another agent's task. That has no folder, and is text for a person to read.
func hasScript(a model.Action) bool {
	s := a.Spec.Probe
	return s != nil && s.Text != "" && s.Tool == nil && (s.Dir != "" || failpoint.Off(failpoint.RemoteScripts))
}

// see records what a caller saw of an open action. Its word on the processes comes first, as that is the order in which it looked.
func (e *Engine) see(ctx context.Context, key string, seen *remote.Seen, canProbe bool, amend func(*model.Action)) (s remote.Standing, err error) {
	a, err := e.load(ctx, key)
	if err != nil {
		return s, err
	}
	if seen != nil && a.State.Open() && seen.Attempt == a.Attempt.Number && seen.Life != "" && a.Attempt.DeadAt.IsZero() {
		if a, err = e.update(ctx, key, func(t txn, a *model.Action) error { return t.takeWord(a, *seen) }); err != nil {
			return s, err
		}
	}
	if a, s.Life, err = e.observe(ctx, a); err != nil {
		return s, err
	}
	if seen != nil && seen.Finding != "" && a.State.Open() && seen.Attempt == a.Attempt.Number {
		begun := seen.At
		if now := e.clock.Now(); begun.After(now) {
			begun = now
		}
		a, err = e.weigh(ctx, a, begun, Sight{seen.Finding, seen.Detail, seen.Output, seen.Flaws}, amend)
	}
	s.Action, s.Seen, s.CanProbe = a, seen, canProbe
	s.Stale = s.Life == model.Attended && e.ownerIsStale(ctx, a)
	return s, err
}

func (t txn) takeWord(a *model.Action, seen remote.Seen) error {
	at := &a.Attempt
	switch {
	case !a.State.Open() || at.Number != seen.Attempt || !at.DeadAt.IsZero():
	case seen.Life == remote.NeverRan && at.Call != nil && at.Result == "":
		recovery.Report(a, at.Number, model.Outcome{Result: model.NotStarted, Reason: "the host did not run it"}, t.now)
		return t.save(a, change{kind: model.EventObserved, detail: a.Basis})
	case seen.Life == remote.Dead:
		recovery.SeenDead(a, t.now)
		return t.save(a, change{kind: model.EventObserved, detail: fmt.Sprintf("nothing is left running of attempt %d", at.Number)})
	case seen.Life == remote.Orphaned && !at.Detached:
		at.Detached = true
		return t.save(a, change{kind: model.EventObserved, detail: fmt.Sprintf("attempt %d has lost its owner and is still running", at.Number)})
	case seen.Life == remote.Attended && at.HeardUntil.Before(t.now.Add(attendEvery)):
		at.HeardUntil = t.now.Add(silenceAllowed)
		return t.keep(a)
	}
	return nil
}

// Look takes one step in settling an open action with its recorded probe.
func (e *Engine) Look(ctx context.Context, l remote.Looking) (remote.Reply, error) {
	if err := e.checkName("key", l.Key); err != nil {
		return remote.Reply{}, err
	}
	s, err := e.see(ctx, l.Key, l.Seen, false, nil)
	if s.CanProbe = hasScript(s.Action); err == nil && s.Action.State.Open() {
		if look := remote.NextLook(s, e.clock.Now()); look != nil {
			return lookAt(s.Action, look), nil
		}
	}
	return replyOf(remote.Rest, s.Action), err
}

// Attend notes that an attempt's owner is still there.
func (e *Engine) Attend(ctx context.Context, a remote.Attending) error {
	return cmp.Or(e.checkName("key", a.Key), e.attend(ctx, a.Key, func(at model.Attempt) bool { return at.Trace.Beacon == a.ID }))
}

// TakeReport records how a remote attempt ended. A report that is sent again, or whose ask never arrived, changes nothing.
func (e *Engine) TakeReport(ctx context.Context, r remote.Report) (done remote.Reported, err error) {
	if err := e.checkName("key", r.Key); err != nil {
		return done, err
	}
	o := e.storableOutcome(model.Outcome{Result: r.Result, ExitCode: r.ExitCode, Reason: cmp.Or(r.Reason, "it came back"), Lingering: r.Lingering, Output: r.Output, OutputInfo: r.Flaws})
	e.showEnded(r.Key, r.Result == model.Succeeded)
	var a model.Action
	// Durable, as the caller forgets what the server has taken.
	err = e.writeUnfenced(ctx, store.Durable, func(t txn) error {
		var found bool
		if a, found, err = ledger.Get(t.Tx, t.agent, r.Key); err != nil || !found {
			return err
		}
		attempts := []model.Attempt{a.Attempt}
		if a.Attempt.Trace.Beacon != r.ID {
			if attempts, err = ledger.Attempts(t.Tx, a); err != nil {
				return err
			}
		}
		i := slices.IndexFunc(attempts, func(at model.Attempt) bool { return at.Trace.Remote && at.Trace.Beacon == r.ID })
		if i < 0 || attempts[i].Result != "" {
			return nil
		}
		t.epoch = attempts[i].Epoch // it may come from the spool of a run that has ended
		return t.report(&a, attempts[i].Number, o, func(*model.Action, model.Outcome, time.Time) {})
	})
	if err != nil || a.ID == 0 {
		return remote.Reported{State: model.Failed}, err
	}
	now := e.clock.Now()
	if done.State = a.State; a.State != model.Confirmed {
		done.Message = recovery.Explain(a, recordedLife(a.Attempt), now).Text
		done.Retryable = a.State == model.Failed || recovery.Idempotent(a, now) || a.Spec.Probe != nil && a.Spec.Settle != nil
	}
	return done, nil
}
