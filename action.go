package backstay

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/backstay/backstay/internal/engine"
	"github.com/backstay/backstay/internal/pure/model"
)

// Action is one real-world effect with a result of type T, which is recorded as JSON.
type Action[T any] struct {
	// Key names this effect for good. For what recurs, put the occurrence in it.
	Key string
	// Name, Target and Task say what it is, as in "deploy" to "production". Rules,
	// grants and scopes bind it by these.
	Name, Target, Task string
	// Input is what Run acts on. Only its hash is kept, to refuse a key that is
	// used again for something else.
	Input any

	// Run makes the effect. See [Failed] for what its error means.
	Run func(context.Context, Attempt) (T, error)
	// Probe looks for the effect of an unknown attempt. It returns the result if
	// the effect is there and [ErrAbsent] if not; any other error means that it
	// cannot tell.
	Probe func(context.Context, Attempt) (T, error)
	// Settle is the longest that a write can take to land and to show in a read.
	// While it is zero, Probe can only confirm.
	Settle time.Duration
	// Undo reverses the effect, given its recorded result. See [Undo].
	Undo func(context.Context, Attempt, T) error

	// Irreversible makes it need approval, and stops a compensation before it.
	Irreversible bool
	// Wait is how long to wait for a person, where one is needed. It can be [Forever].
	Wait time.Duration

	// IdempotentFor is how long the service ignores a repeat that carries the
	// same [Attempt.IdempotencyKey]. It can be [Forever].
	IdempotentFor time.Duration
	// Retries is how many more attempts one call may make, where that is safe.
	Retries int
	// Timeout bounds each attempt's context, and the wait for another caller's attempt.
	Timeout time.Duration
}

// Forever is the [Action.IdempotentFor] of an effect that can always be repeated.
const Forever = model.Forever

// Attempt says which try at which action a function is called for.
type Attempt struct {
	Key string
	// IdempotencyKey was on disk before the first attempt, and is the same for
	// each. Send it to a service that takes one.
	IdempotencyKey string
	// Number counts from 1.
	Number int
	// Since is when the earliest attempt that is still in doubt began. A probe
	// should not count an effect older than that.
	Since time.Time
}

func attemptOf(a model.Action) Attempt {
	return Attempt{Key: a.Key, IdempotencyKey: a.IdempotencyKey, Number: a.Attempt.Number, Since: a.DoubtSince}
}

// Do makes the effect happen unless it already has, and returns its result. Of
// callers that race on one key, in any process, one runs and the rest wait for it.
func Do[T any](ctx context.Context, agent *Agent, action Action[T]) (T, error) {
	var zero T
	if action.Run == nil {
		return zero, errors.New("backstay: the action has no Run")
	}
	if action.Settle < 0 || action.IdempotentFor < 0 || action.Timeout < 0 {
		return zero, errors.New("backstay: Settle, IdempotentFor and Timeout cannot be negative")
	}
	r := engine.Request{Key: action.Key, Name: action.Name, Target: action.Target, Task: cmp.Or(action.Task, agent.taskIn(ctx))}
	if r.Spec.Irreversible = action.Irreversible; action.Undo != nil {
		r.Spec.Undo = &model.Script{CallerOnly: true}
	}
	if action.Input != nil {
		input, err := json.Marshal(action.Input)
		if err != nil {
			return zero, fmt.Errorf("backstay: the input of %s must encode as JSON: %w", action.Key, err)
		}
		r.Spec.Fingerprint = agent.record.Fingerprint(string(input))
	}
	return perform(ctx, agent, r, action)
}

// Undo reverses a confirmed action with its Undo, after which its key may run
// again. The undo is an action too: it is not repeated, and it can be unknown.
func Undo[T any](ctx context.Context, agent *Agent, action Action[T]) error {
	if action.Undo == nil {
		return errors.New("backstay: the action has no Undo")
	}
	if agent.engine == nil {
		return errNeedsStore
	}
	undoing, err := agent.engine.PrepareUndo(ctx, action.Key)
	if err != nil {
		return err
	}
	result, err := recorded[T](undoing.Original, undoing.Output)
	if err != nil {
		return err
	}
	_, err = perform(ctx, agent, undoing.Request, Action[struct{}]{
		Retries: action.Retries, Timeout: action.Timeout, Wait: action.Wait,
		Run: func(ctx context.Context, at Attempt) (struct{}, error) {
			return struct{}{}, action.Undo(ctx, at, result)
		},
	})
	return err
}

func perform[T any](ctx context.Context, agent *Agent, r engine.Request, action Action[T]) (value T, err error) {
	var runErr error
	r.Retries, r.Timeout, r.Wait, r.Spec.IdempotentFor = action.Retries, action.Timeout, action.Wait, action.IdempotentFor
	r.Run = func(ctx context.Context, d engine.Dispatch) model.Outcome {
		if action.Timeout > 0 {
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeout(ctx, action.Timeout)
			defer cancel()
		}
		value, runErr = action.Run(ctx, attemptOf(d.Action))
		return outcomeOf(value, runErr)
	}
	if action.Probe != nil {
		r.Spec.Probe, r.Probe = &model.Script{CallerOnly: true}, probeOf(action)
	}
	if action.Settle > 0 {
		r.Spec.Settle = &action.Settle
	}
	result, err := agent.record.Do(ctx, r)
	if refusal, ok := errors.AsType[*model.Refusal](err); ok && runErr != nil {
		refusal.Cause = errors.Join(refusal.Cause, hideClasses{runErr})
	}
	if err != nil {
		var zero T
		return zero, err
	}
	if result.Fresh {
		return value, nil
	}
	return recorded[T](result.Action, result.Output)
}
