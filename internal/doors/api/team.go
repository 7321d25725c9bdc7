package api

import (
	"context"

	"github.com/backstay/backstay/internal/engine"
	"github.com/backstay/backstay/internal/pure/crdt"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/queue"
)

// Enqueue adds a task to the team's queue.
func Enqueue() Op[engine.Queueing, queue.Task] {
	return post("/queue", "Add a task to the team's queue", (*engine.Engine).Enqueue).large()
}

// Queue lists it.
func Queue() Op[Latest, engine.QueueList] {
	return get("/queue", "List the team's unfinished tasks, and the latest finished ones",
		func(e *engine.Engine, ctx context.Context, in Latest) (engine.QueueList, error) {
			return e.ListQueue(ctx, engine.QueueQuery{Last: in.Last})
		})
}

// ShowQueued gives one task of it.
func ShowQueued() Op[TaskQuery, queue.Detail] {
	return get("/queue/show", "A queued task, with its input, tries and results",
		func(e *engine.Engine, ctx context.Context, in TaskQuery) (queue.Detail, error) {
			return e.ShowQueued(ctx, in.ID)
		})
}

// CancelQueued ends one.
func CancelQueued() Op[engine.QueueChange, queue.Task] {
	return post("/queue/cancel", "End a queued task", (*engine.Engine).CancelQueued)
}

// RetryQueued gives one its tries again.
func RetryQueued() Op[engine.QueueChange, queue.Task] {
	return post("/queue/retry", "Give a parked task its tries again", (*engine.Engine).RetryQueued)
}

// WithdrawResult takes one's result back.
func WithdrawResult() Op[engine.QueueChange, queue.Task] {
	return post("/queue/withdraw", "Take a result back", (*engine.Engine).WithdrawResult)
}

// ClaimNext takes one. The gate holds a worker as it does a run.
func ClaimNext() Op[engine.Claiming, engine.Claimed] {
	return post("/queue/claim", "Claim the next task that is ready", func(e *engine.Engine, ctx context.Context, in engine.Claiming) (engine.Claimed, error) {
		if err := e.RequireGate(ctx); err != nil {
			return engine.Claimed{}, err
		}
		return e.ClaimNext(ctx, in)
	})
}

// RenewClaim extends a claim.
func RenewClaim() Op[engine.Renewing, queue.Try] {
	return post("/queue/renew", "Extend a claim", (*engine.Engine).RenewClaim)
}

// FinishClaim gives its result.
func FinishClaim() Op[engine.Finishing, queue.Task] {
	return post("/queue/done", "Finish a claimed task", (*engine.Engine).FinishClaim).large()
}

// FailClaim ends it with none.
func FailClaim() Op[engine.Failing, queue.Task] {
	return post("/queue/fail", "End a try that has not worked", (*engine.Engine).FailClaim)
}

// byLease leaves out a holder's commands, whose marks a server may be unable to read. Its lease then decides.
func byLease(r engine.LockRequest) engine.LockRequest {
	if r.Trace.Marker != "" {
		r.Trace = model.Trace{}
	}
	return r
}

// TakeLock takes one step towards a lock.
func TakeLock() Op[engine.LockRequest, model.Lock] {
	return post("/locks/take", "Take a lock, or a place in its line",
		func(e *engine.Engine, ctx context.Context, in engine.LockRequest) (model.Lock, error) {
			return e.TakeLock(ctx, byLease(in))
		}).repeatable()
}

// RenewLock extends one.
func RenewLock() Op[engine.LockRequest, model.Lock] {
	return post("/locks/renew", "Extend a lock",
		func(e *engine.Engine, ctx context.Context, in engine.LockRequest) (model.Lock, error) {
			return e.RenewLock(ctx, byLease(in))
		})
}

// ReleaseLock gives one up.
func ReleaseLock() Op[engine.LockRelease, engine.LockReleased] {
	return post("/locks/release", "Give a lock up", func(e *engine.Engine, ctx context.Context, in engine.LockRelease) (engine.LockReleased, error) {
		in.By = Signed(ctx, in.By)
		return e.ReleaseLock(ctx, in)
	})
}

// Locks lists them.
func Locks() Op[Who, model.Locks] {
	return get("/locks", "List the team's locks", func(e *engine.Engine, ctx context.Context, _ Who) (model.Locks, error) { return e.Locks(ctx) })
}

// WriteState changes a shared object.
func WriteState() Op[crdt.Write, engine.StateWritten] {
	return post("/state", "Change a shared counter, set, map or log", (*engine.Engine).WriteState)
}

// ListState lists them.
func ListState() Op[Who, engine.StateList] {
	return get("/state", "List the shared objects", func(e *engine.Engine, ctx context.Context, _ Who) (engine.StateList, error) { return e.ListState(ctx) })
}

// StateQuery names one, or a field of a map.
type StateQuery struct {
	Who
	Kind  string `query:"kind" required:"true"`
	Name  string `query:"name" required:"true"`
	Field string `query:"field"`
}

// ReadState gives its value.
func ReadState() Op[StateQuery, crdt.Value] {
	return get("/state/value", "The value of a shared object", func(e *engine.Engine, ctx context.Context, in StateQuery) (crdt.Value, error) {
		return e.ReadState(ctx, engine.StateQuery{Kind: crdt.Kind(in.Kind), Name: in.Name, Field: in.Field})
	})
}
