package engine

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/backstay/backstay/internal/capabilities/backlog"
	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/queue"
	"github.com/backstay/backstay/internal/storage/store"
)

// underClaim loads the task of a claim that must hold it.
func (t txn) underClaim(c queue.Claim) (*queue.Task, error) {
	q, err := backlog.Get(t.Tx, t.team(), c.Task)
	return q, cmp.Or(err, queue.Fence(q, t.inForce.Name, c))
}

// Renewing is a worker's word that it is still there.
type Renewing struct {
	Claim string `json:"claim"`
	// Draining lets no more actions start under the claim, so that its command can be stopped without cutting one off.
	Draining bool `json:"draining,omitempty"`
}

// RenewClaim extends a claim by its lease. The error is model.ErrFenced if it is over.
func (e *Engine) RenewClaim(ctx context.Context, r Renewing) (renewed queue.Try, err error) {
	c, err := queue.ParseClaim(r.Claim)
	if err != nil {
		return renewed, err
	}
	// It is flushed, or the lease could end before its holder thinks that it does. It need not keep other
	// agents waiting: they change a running task only by writeAcross, which runs beside nothing.
	err = e.writeUnfenced(ctx, store.Durable, func(t txn) error {
		q, err := t.underClaim(c)
		if err := cmp.Or(t.fenceRun(), err); err != nil {
			return err
		}
		try := q.Try(c.Epoch)
		try.ExpiresAt, try.Draining = t.now.Add(try.Lease), try.Draining || r.Draining
		renewed = *try
		return backlog.Put(t.Tx, t.team(), *q)
	})
	return renewed, err
}

// Finishing is a worker's result.
type Finishing struct {
	Claim  string `json:"claim"`
	Result string `json:"result"`
}

// FinishClaim ends a try with its result, and can be repeated. It is refused with model.ErrUnknown while an
// action of the task is unsettled. Under a claim that is over, the result is kept as evidence, and the error is model.ErrFenced.
func (e *Engine) FinishClaim(ctx context.Context, f Finishing) (done queue.Task, err error) {
	c, err := queue.ParseClaim(f.Claim)
	text, redacted, textErr := e.queueText("result", f.Result)
	if err := cmp.Or(err, textErr); err != nil {
		return done, err
	}
	result := queue.Result{Digest: e.Fingerprint(text), Redacted: redacted}
	var refusal error
	// Not even a stale run is fenced here: what it has found out may be the only sign of a conflict.
	err = e.writeAcrossUnfenced(ctx, store.Durable, func(t txn) error {
		q, err := backlog.Get(t.Tx, t.team(), c.Task)
		if err != nil || q == nil || q.Try(c.Epoch) == nil || q.Try(c.Epoch).Agent != t.inForce.Name {
			return cmp.Or(err, queue.Fence(q, t.inForce.Name, c))
		}
		refusal, err = t.takeResult(q, c, result, text)
		done = *q
		failpoint.Hit(failpoint.InsideResult)
		return err
	})
	return done, cmp.Or(err, refusal)
}

// takeResult gives a refusal apart from an error, as the evidence is to be committed.
func (t txn) takeResult(q *queue.Task, c queue.Claim, result queue.Result, text string) (refusal, err error) {
	try := *q.Try(c.Epoch)
	if try.End == "" {
		if err := cmp.Or(t.fenceRun(), t.mustBeSettled(q.ID)); err != nil {
			return nil, err
		}
	}
	var textErr error
	err = t.changeQueued(q, func() string {
		number := q.Report(try, result, t.now)
		if number == 0 {
			return ""
		}
		textErr = backlog.PutText(t.Tx, t.team(), q.ID, number, text) // before any question that quotes it
		return fmt.Sprintf("%s has result %d, %s", q.ID, number, q.Results[number-1].Label())
	})
	err = cmp.Or(textErr, err)
	i := slices.IndexFunc(q.Results, func(r queue.Result) bool { return r.Epoch == c.Epoch && r.Digest == result.Digest })
	kept := "It was kept as evidence"
	switch {
	case i < 0:
		kept = "It was not kept, as the task has too many already"
	case !q.Results[i].Late:
		return nil, err
	case q.Stop == queue.Disputed:
		kept += ", and a person is asked which result stands"
	}
	return model.Refuse(model.ErrFenced, "the claim %s is over (%s), so this result does not count.\n%s: backstay queue show %s", c, try.Outcome(), kept, q.ID), err
}

func (t txn) mustBeSettled(id string) error {
	steps, err := t.stepsOf(id)
	if i := slices.IndexFunc(steps, func(a model.Action) bool { return a.State.Open() && !a.Waived }); i >= 0 && !failpoint.Off(failpoint.Claims) {
		return model.Refuse(model.ErrUnknown, "%s is not done, as its action %s is unknown or still running.\nRepeat that call, which probes it or waits for it. Or see: backstay status", id, steps[i].Key)
	}
	return err
}

// Failing is a worker's word that its try has not worked.
type Failing struct {
	Claim string `json:"claim"`
	Why   string `json:"why"`
	// Final gives up the tries that are left, so the task goes to its fallback or is parked.
	Final bool `json:"final,omitempty"`
	// Release means that the fault is not the task's, so the try does not count.
	Release bool `json:"release,omitempty"`
}

// FailClaim ends a try with no result, and can be repeated. One that has run into a question
// does not count, and the task waits for the answer: no other agent is to try a way around it.
func (e *Engine) FailClaim(ctx context.Context, f Failing) (failed queue.Task, err error) {
	c, err := queue.ParseClaim(f.Claim)
	if err != nil {
		return failed, err
	}
	why := e.storable(strings.TrimSpace(f.Why), queue.MaxReasonBytes)
	if why == "" {
		return failed, fmt.Errorf("the reason is empty.\nSay why %s failed, as the next try is told", c.Task)
	}
	err = e.writeAcrossUnclaimed(ctx, store.Durable, func(t txn) error {
		q, err := t.underClaim(c)
		if q == nil || q.Try(c.Epoch) == nil || q.Try(c.Epoch).Agent != t.inForce.Name {
			return err
		}
		if try := q.Try(c.Epoch); try.End == "" {
			err = t.fail(q, f, why)
		} else if (try.End == queue.Failed || try.End == queue.Released) && strings.HasPrefix(try.Why, why) {
			err = nil
		}
		failed = *q
		return err
	})
	return failed, err
}

func (t txn) fail(q *queue.Task, f Failing, why string) error {
	asked, err := t.questionMet(q.ID)
	switch {
	case err != nil:
		return err
	case asked != "" && !f.Final:
		q.Awaits = &queue.Question{Agent: t.inForce.Name, ID: asked}
		return t.endTry(q, queue.Released, why+" (it waits for the answer to "+asked+")", false)
	case f.Release:
		return t.endTry(q, queue.Released, why, false)
	}
	return t.endTry(q, queue.Failed, why, f.Final)
}

// questionMet finds an open question that keeps a task from going on.
func (t txn) questionMet(id string) (string, error) {
	open, err := t.openQuestions()
	tasks, tasksErr := t.subtree(id)
	for _, q := range open {
		holds := q.Call != nil || slices.Contains([]model.Topic{model.TopicUnknown, model.TopicLimit, model.TopicQuestion}, q.Trigger)
		if holds && slices.ContainsFunc(tasks, func(own model.Task) bool { return own.ID == q.Task }) {
			return q.ID, nil
		}
	}
	return "", cmp.Or(err, tasksErr)
}

// InFlightUnder lists the keys of the actions that were dispatched under a claim, and are still alive.
func (e *Engine) InFlightUnder(ctx context.Context, claim string) (keys []string, err error) {
	c, err := queue.ParseClaim(claim)
	if err != nil {
		return nil, err
	}
	var open []model.Action
	home := int64(0)
	err = e.read(ctx, func(t txn) error {
		q, err := t.queued(c.Task)
		if err != nil || q.Try(c.Epoch) == nil {
			return err
		}
		theirs, ok, err := t.as(q.Try(c.Epoch).Agent)
		if home = theirs.agent; ok {
			open, err = theirs.openActions()
		}
		return err
	})
	for _, a := range open {
		if a.Attempt.Home = home; a.Attempt.Claim != claim || a.State != model.Running {
			continue
		}
		if life := e.life(a); life == model.Attended || life == model.Orphaned {
			keys = append(keys, a.Key)
		}
	}
	return keys, err
}
