package client

// Each method here is the engine's of the same name.

import (
	"context"

	"github.com/backstay/backstay/internal/doors/api"
	"github.com/backstay/backstay/internal/engine"
	"github.com/backstay/backstay/internal/pure/crdt"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/queue"
	"github.com/backstay/backstay/internal/pure/remote"
)

// Enqueue adds a task to the team's queue.
func (c *Client) Enqueue(ctx context.Context, q engine.Queueing) (queue.Task, error) {
	if err := mustBeText(append([]string{q.ID, q.Goal, q.Input}, q.After...)...); err != nil {
		return queue.Task{}, err
	}
	q.Goal, q.Input, q.Constraints = c.Redact(q.Goal), c.Redact(q.Input), c.redacted(q.Constraints)
	return call(ctx, c, api.Enqueue(), q)
}

// ListQueue lists it.
func (c *Client) ListQueue(ctx context.Context, q engine.QueueQuery) (engine.QueueList, error) {
	return call(ctx, c, api.Queue(), api.Latest{Last: min(q.Last, maxListed)})
}

// ShowQueued gives one task of it.
func (c *Client) ShowQueued(ctx context.Context, id string) (queue.Detail, error) {
	return call(ctx, c, api.ShowQueued(), api.TaskQuery{ID: id})
}

// CancelQueued ends one.
func (c *Client) CancelQueued(ctx context.Context, q engine.QueueChange) (queue.Task, error) {
	return c.changeQueued(ctx, api.CancelQueued(), q)
}

// RetryQueued gives one its tries again.
func (c *Client) RetryQueued(ctx context.Context, q engine.QueueChange) (queue.Task, error) {
	return c.changeQueued(ctx, api.RetryQueued(), q)
}

// WithdrawResult takes one's result back.
func (c *Client) WithdrawResult(ctx context.Context, q engine.QueueChange) (queue.Task, error) {
	return c.changeQueued(ctx, api.WithdrawResult(), q)
}

func (c *Client) changeQueued(ctx context.Context, op api.Op[engine.QueueChange, queue.Task], q engine.QueueChange) (queue.Task, error) {
	q.Why = c.Redact(q.Why)
	return call(ctx, c, op, q)
}

// ClaimNext first delivers what was kept, which the task's next owner must know.
func (c *Client) ClaimNext(ctx context.Context, in engine.Claiming) (engine.Claimed, error) {
	if err := c.deliver(ctx); err != nil {
		return engine.Claimed{}, err
	}
	return call(ctx, c, api.ClaimNext(), in)
}

// RenewClaim extends a claim.
func (c *Client) RenewClaim(ctx context.Context, r engine.Renewing) (queue.Try, error) {
	return call(ctx, c, api.RenewClaim(), r)
}

// FinishClaim gives its result.
func (c *Client) FinishClaim(ctx context.Context, f engine.Finishing) (queue.Task, error) {
	f.Result = c.Redact(f.Result)
	return call(ctx, c, api.FinishClaim(), f)
}

// FailClaim ends it with none.
func (c *Client) FailClaim(ctx context.Context, f engine.Failing) (queue.Task, error) {
	f.Why = c.Redact(f.Why)
	return call(ctx, c, api.FailClaim(), f)
}

// InFlightUnder lists what was dispatched under a claim, and still runs on this machine.
func (c *Client) InFlightUnder(ctx context.Context, claim string) ([]string, error) {
	return c.living(ctx, func(look *remote.Look) bool { return look.Claim == claim })
}

// BriefUnder is the brief of the task that a claim is on.
func (c *Client) BriefUnder(ctx context.Context, claim string) (string, error) {
	q := c.request(api.Brief().Route, api.BriefQuery{})
	q.Claim = claim
	brief, err := exchange[engine.Briefed](ctx, c, q)
	return brief.Text, err
}

// TakeLock takes one step towards a lock.
func (c *Client) TakeLock(ctx context.Context, r engine.LockRequest) (model.Lock, error) {
	if err := mustBeText(r.Name, r.Holder); err != nil {
		return model.Lock{}, err
	}
	return call(ctx, c, api.TakeLock(), r)
}

// RenewLock extends one.
func (c *Client) RenewLock(ctx context.Context, r engine.LockRequest) (model.Lock, error) {
	return call(ctx, c, api.RenewLock(), r)
}

// ReleaseLock gives one up.
func (c *Client) ReleaseLock(ctx context.Context, r engine.LockRelease) (engine.LockReleased, error) {
	return call(ctx, c, api.ReleaseLock(), r)
}

// Locks lists them.
func (c *Client) Locks(ctx context.Context) (model.Locks, error) {
	return call(ctx, c, api.Locks(), api.Who{})
}

// WriteState changes a shared object.
func (c *Client) WriteState(ctx context.Context, w crdt.Write) (engine.StateWritten, error) {
	if err := mustBeText(w.Name, w.Field, w.Value, w.Key); err != nil {
		return engine.StateWritten{}, err
	}
	typed := w.Value
	w.Value = c.Redact(typed)
	q := c.request(api.WriteState().Route, w)
	q.Repeatable = w.Key != ""
	done, err := exchange[engine.StateWritten](ctx, c, q)
	done.Redacted = done.Redacted || w.Value != typed
	return done, err
}

// ListState lists them.
func (c *Client) ListState(ctx context.Context) (engine.StateList, error) {
	return call(ctx, c, api.ListState(), api.Who{})
}

// ReadState gives one's value.
func (c *Client) ReadState(ctx context.Context, q engine.StateQuery) (crdt.Value, error) {
	return call(ctx, c, api.ReadState(), api.StateQuery{Kind: string(q.Kind), Name: q.Name, Field: q.Field})
}
