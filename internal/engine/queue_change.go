package engine

import (
	"cmp"
	"context"
	"fmt"

	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/queue"
	"github.com/backstay/backstay/internal/storage/store"
)

// QueueChange names a queued task, and says why it is changed.
type QueueChange struct {
	ID  string `json:"id"`
	Why string `json:"why,omitempty"`
}

// onQueued changes a task if allow lets it. allow gives false where there is nothing left to do.
func (e *Engine) onQueued(ctx context.Context, c QueueChange, did string, allow func(queue.Task, model.Authority) (bool, error), change func(txn, *queue.Task, string)) (changed queue.Task, err error) {
	caller, err := e.authority(ctx)
	if err != nil {
		return changed, err
	}
	news := did
	if c.Why != "" {
		news += ": " + e.storable(c.Why, queue.MaxReasonBytes)
	}
	err = e.writeAcross(ctx, store.Durable, func(t txn) error {
		q, err := t.queued(c.ID)
		if err != nil {
			return err
		}
		due, err := allow(*q, caller)
		if err == nil && due {
			err = t.changeQueued(q, func() string { change(t, q, news); return q.ID + ": " + news })
		}
		changed = *q
		return err
	})
	return changed, err
}

// CancelQueued ends a task that is no longer wanted, and holds those after it. It undoes nothing.
func (e *Engine) CancelQueued(ctx context.Context, c QueueChange) (queue.Task, error) {
	return e.onQueued(ctx, c, "it was cancelled", func(q queue.Task, caller model.Authority) (bool, error) {
		if q.Result != 0 {
			return false, fmt.Errorf("%s has a result, so it is too late to cancel it.\nTake that back first: backstay queue withdraw %[1]s", q.ID)
		}
		return q.Stop != queue.Cancelled, mayOverrule(caller, model.Task{ID: q.ID, Plan: model.Plan{Weight: model.Weight{By: q.By}}}, "cancelling")
	}, func(t txn, q *queue.Task, _ string) { q.Cancel(t.now) })
}

// RetryQueued gives a parked or cancelled task all its tries again. Only a person may.
func (e *Engine) RetryQueued(ctx context.Context, c QueueChange) (queue.Task, error) {
	if err := e.RequireOperator(ctx, "retrying a parked or cancelled task"); err != nil {
		return queue.Task{}, err
	}
	return e.onQueued(ctx, c, "it was given its tries again", func(q queue.Task, _ model.Authority) (bool, error) {
		if q.Result != 0 {
			return false, fmt.Errorf("%s has a result, so there is nothing to retry.\nTo have it done afresh: backstay queue withdraw %[1]s", q.ID)
		}
		return q.Stop != "", nil
	}, func(_ txn, q *queue.Task, _ string) { q.Retry() })
}

// WithdrawResult takes back a task's result. It is to be done afresh, and until then all that rests on it is held.
// An agent may withdraw only its own, and not while a person is asked about it.
func (e *Engine) WithdrawResult(ctx context.Context, c QueueChange) (queue.Task, error) {
	return e.onQueued(ctx, c, "its result was withdrawn", func(q queue.Task, caller model.Authority) (bool, error) {
		switch r := q.Standing(); {
		case r == nil && q.Reopened != "":
			return false, nil
		case r == nil:
			return false, fmt.Errorf("%s is %s, and has no result to withdraw.\nTo stop it: backstay queue cancel %[1]s", q.ID, q.State)
		case caller != model.ByOperator && (r.Agent != e.agent.Name || q.Stop != ""):
			return false, notForAgents(fmt.Sprintf("withdrawing a result that is %s,", cmp.Or(string(q.Stop), "another agent's")))
		}
		return true, nil
	}, func(_ txn, q *queue.Task, why string) { q.Reopen(why) })
}
