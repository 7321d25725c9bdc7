package engine

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/backstay/backstay/internal/capabilities/escalation"
	"github.com/backstay/backstay/internal/capabilities/ledger"
	"github.com/backstay/backstay/internal/pure/handoff"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/permit"
	"github.com/backstay/backstay/internal/pure/recovery"
	"github.com/backstay/backstay/internal/pure/weblink"
	"github.com/backstay/backstay/internal/storage/store"
)

// meet records that the agent has run into a question, and raises it if it is new.
func (t txn) meet(q *model.Escalation) error {
	q.MetAt, q.MetEpoch = t.now, t.epoch
	if q.ID != "" {
		return escalation.Put(t.Tx, t.agent, *q)
	}
	// Two parts of one call may ask the same, and a lapsed question must end first.
	last, err := escalation.Latest(t.Tx, t.agent, q.Subject)
	switch {
	case err != nil:
		return err
	case last != nil && last.Lapsed(t.now):
		if err := t.timeOut(last); err != nil {
			return err
		}
	case last != nil && last.Answer == nil:
		*q = *last
		return t.meet(q)
	}
	if open, err := escalation.CountOpen(t.Tx, t.agent); err != nil {
		return err
	} else if open >= model.MaxOpenQuestions {
		if err := t.lapse(); err != nil {
			return err
		}
		if open, err = escalation.CountOpen(t.Tx, t.agent); err != nil || open >= model.MaxOpenQuestions {
			return cmp.Or[error](err, model.Refuse(model.ErrBreaker, "%d questions already wait for a person, which is the limit, so nothing was asked or started.\nSee them with: backstay status", open))
		}
	}
	return t.raise(q)
}

func (t txn) raise(q *model.Escalation) error {
	q.ID, q.RaisedAt = newID("e"), t.now
	if q.Trigger == model.TopicApproval {
		q.ID = newID("a")
	}
	if q.ExpiresAt.IsZero() {
		q.ExpiresAt = t.now.Add(t.config().Escalation.Patience())
	}
	above, err := t.ancestry(q.Task)
	if i := slices.IndexFunc(above, func(task model.Task) bool { return task.Goal != "" }); i >= 0 && (q.Trigger != model.TopicQuestion || q.Goal == "") {
		q.Goal = above[i].Goal
	}
	if err != nil {
		return err
	}
	if _, err := t.log(model.EventEscalation, q.Task, q.ID+": "+handoff.Headline(*q)); err != nil {
		return err
	}
	if err := t.post(q.Trigger, q.ID, weblink.Question(t.inForce.Name, q.ID), handoff.Notice(*q, t.inForce.Name)); err != nil {
		return err
	}
	if t.config().Modes.Of(q.Trigger) == model.HonestFailure && q.Offers(model.Deny) {
		return t.conclude(q, model.Answer{Option: model.Deny, Note: fmt.Sprintf("the mode of %s is honest_failure, so nobody is asked", q.Trigger)}, nil)
	}
	return escalation.Put(t.Tx, t.agent, *q)
}

// conclude ends a question, and tells the actions that wait on it. grant is what a yes gave.
func (t txn) conclude(q *model.Escalation, answer model.Answer, grant *model.Grant) error {
	answer.At, q.Answer = t.now, &answer
	wait := model.Wait{Question: q.ID, Approved: answer.Option == model.Approve, Until: t.now.Add(t.config().Escalation.Patience())}
	if grant != nil {
		answer.Grant, wait.Grant, wait.Until = grant.ID, grant.ID, grant.ExpiresAt
	}
	q.Holds = q.Holds && !wait.Approved
	verdict := q.ID + " was " + permit.Verdict(answer)
	if _, err := t.log(model.EventAnswer, q.Task, verdict); err != nil {
		return err
	}
	if err := escalation.Put(t.Tx, t.agent, *q); err != nil {
		return err
	}
	if q.Trigger == model.TopicIrreversible {
		return t.decideCrossing(*q)
	}
	return t.eachWaiting(func(a *model.Action) bool {
		if a.Wait.Question != q.ID {
			return false
		}
		state := model.Expired
		if wait.Approved {
			state = model.Waiting
		} else if answer.Option == model.Deny {
			state = model.Denied
		}
		recovery.Hold(a, a.Spec, state, verdict, &wait)
		return true
	})
}

// maxWaiting bounds the waiting actions that one answer brings up to date. Any
// others lapse by themselves.
const maxWaiting = 10_000

// eachWaiting saves the waiting actions that change reports as changed.
func (t txn) eachWaiting(changed func(*model.Action) bool) error {
	waiting, err := ledger.InState(t.Tx, t.agent, model.Keyed, model.Waiting, maxWaiting)
	for i := 0; i < len(waiting) && err == nil; i++ {
		if a := &waiting[i]; changed(a) {
			err = t.save(a, change{kind: model.EventObserved, detail: a.Basis})
		}
	}
	return err
}

// endWaits closes the actions, but for one, that a dead grant had approved.
func (t txn) endWaits(grant, except, basis string) error {
	return t.eachWaiting(func(a *model.Action) bool {
		if a.Wait.Grant != grant || a.Key == except {
			return false
		}
		recovery.Settle(a, model.Expired, basis)
		return true
	})
}

// abandon withdraws the question that an action raised and no longer needs,
// unless another action waits on it too.
func (t txn) abandon(key string, wait *model.Wait, why string) error {
	if wait == nil {
		return nil
	}
	q, err := escalation.Get(t.Tx, t.agent, wait.Question)
	if err != nil || q == nil || q.Answer != nil || q.Key != key || q.Trigger == model.TopicLimit {
		return err
	}
	shared := false
	if err := t.eachWaiting(func(a *model.Action) bool {
		shared = shared || a.Wait.Question == q.ID
		return false
	}); err != nil || shared {
		return err
	}
	return t.conclude(q, model.Answer{Option: model.Withdrawn, Note: why}, nil)
}

func (t txn) timeOut(q *model.Escalation) error {
	if err := t.conclude(q, model.Answer{Option: model.TimedOut}, nil); err != nil || q.Trigger == model.TopicLimit {
		return err
	}
	return t.newsAt(weblink.Question(t.inForce.Name, q.ID), model.TopicTimeout, q.Task, "Nobody answered in time, which counts as no: "+handoff.Headline(*q), "Question", q.ID)
}

// lapse ends the questions and waits whose time is over.
func (t txn) lapse() error {
	open, err := escalation.Open(t.Tx, t.agent)
	for i := 0; i < len(open) && err == nil; i++ {
		switch q := &open[i]; {
		case q.Lapsed(t.now):
			err = t.timeOut(q)
		case overdue(*q, t):
			q.Overdue = true
			if err = escalation.Put(t.Tx, t.agent, *q); err == nil {
				err = t.newsAt(weblink.Question(t.inForce.Name, q.ID), model.TopicTimeout, q.Task, unanswered(*q)+handoff.Headline(*q), "Question", q.ID)
			}
		}
	}
	if err != nil {
		return err
	}
	return t.eachWaiting(func(a *model.Action) bool { return recovery.Lapse(a, t.now) })
}

func unanswered(q model.Escalation) string {
	if q.Trigger == model.TopicUnknown {
		return "Nobody has answered, so it stays unknown and is not repeated: "
	}
	return "Nobody has answered, so " + handoff.Timeout(q, q.ExpiresAt) + ": "
}

func overdue(q model.Escalation, t txn) bool { return !q.Overdue && !t.now.Before(q.ExpiresAt) }

// Tidy takes up newly pinned rules, and ends what has timed out. Nothing depends
// on it for safety: every decision looks at the clock itself.
func (e *Engine) Tidy(ctx context.Context) error {
	if err := e.refresh(ctx); err != nil {
		return err
	}
	due := false
	err := e.read(ctx, func(t txn) error {
		open, err := escalation.Open(t.Tx, t.agent)
		due = slices.ContainsFunc(open, func(q model.Escalation) bool { return overdue(q, t) })
		return cmp.Or(err, t.eachWaiting(func(a *model.Action) bool {
			due = due || recovery.Lapse(a, t.now)
			return false
		}))
	})
	if err != nil || !due {
		return err
	}
	return e.write(ctx, store.Lazy, txn.lapse)
}

// question reads one as it stands, even if its lapse is not yet recorded.
func (t txn) question(id string) (model.Escalation, error) {
	q, err := escalation.Get(t.Tx, t.agent, id)
	if err != nil || q == nil {
		return model.Escalation{}, cmp.Or(err, fmt.Errorf("there is no question %q", id))
	}
	if q.Lapsed(t.now) {
		q.Answer = &model.Answer{Option: model.TimedOut, At: q.ExpiresAt}
	}
	return *q, nil
}

// openQuestions lists those that can still be answered, oldest first.
func (t txn) openQuestions() ([]model.Escalation, error) {
	open, err := escalation.Open(t.Tx, t.agent)
	return slices.DeleteFunc(open, func(q model.Escalation) bool { return q.Lapsed(t.now) }), err
}

// AwaitAnswer blocks until a question has ended, or ctx has.
func (e *Engine) AwaitAnswer(ctx context.Context, id string) (q model.Escalation, err error) {
	err = e.poll(ctx, func(t txn) (bool, error) {
		q, err = t.question(id)
		return q.Answer != nil, err
	})
	if err == nil && q.Answer.Option == model.TimedOut {
		err = e.Tidy(ctx)
	}
	return q, err
}

func (e *Engine) poll(ctx context.Context, look func(txn) (bool, error)) error {
	for began, done := e.clock.Now(), false; ; {
		changed := e.Changed()
		err := e.read(ctx, func(t txn) (err error) {
			done, err = look(t)
			return err
		})
		if err != nil || done {
			return err
		}
		if err := e.Rest(ctx, changed, pollDelay(e.clock.Now().Sub(began))); err != nil {
			return err
		}
	}
}
