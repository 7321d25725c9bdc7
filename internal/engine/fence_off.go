package engine

import (
	"context"
	"fmt"
	"strconv"

	"github.com/backstay/backstay/internal/capabilities/lease"
	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/recovery"
)

// fenceOff raises the fence that an attempt's write must pass. Once that has succeeded the
// attempt can write no more, wherever it is and whether or not it lives, so it counts as dead.
// It reports whether it tried. The epoch is the lease's own, so the holder is never shut out.
func (e *Engine) fenceOff(ctx context.Context, a model.Action) (_ model.Action, tried bool, err error) {
	if a.Spec.Fence == nil || e.site != nil || e.stage != nil {
		return a, false, nil
	}
	var l model.Lease
	if err := e.read(ctx, func(t txn) (err error) {
		l, err = lease.Get(t.Tx, t.agent)
		return err
	}); err != nil || !recovery.Fenceable(a, l.Epoch) {
		return a, false, err
	}
	variables := append(actionVariables(a), "BACKSTAY_AGENT="+e.agent.Name, "BACKSTAY_EPOCH="+strconv.FormatInt(l.Epoch, 10))
	failure := ""
	if !failpoint.Off(failpoint.RaiseFence) {
		if result, complaint, err := e.runScript(ctx, *a.Spec.Fence, variables); err != nil {
			failure = err.Error()
		} else if result.Code != 0 {
			failure = fmt.Sprintf("it %s%s", result.Exit, complaint)
		}
	}
	if ctx.Err() != nil {
		return a, true, context.Cause(ctx)
	}
	fenced, err := e.update(ctx, a.Key, func(t txn, stored *model.Action) error {
		if stored.Attempt.Number != a.Attempt.Number || !recovery.Fenceable(*stored, l.Epoch) || failure != "" && stored.Attempt.Unfenced {
			return nil
		}
		if stored.Attempt.Unfenced = failure != ""; failure != "" {
			return t.save(stored, change{kind: model.EventObserved, detail: e.storable("its fence could not be raised: "+failure, 400)})
		}
		recovery.SeenDead(stored, t.now)
		return t.save(stored, change{kind: model.EventObserved, detail: fmt.Sprintf("its fence was raised to epoch %d, so attempt %d can write no more", l.Epoch, a.Attempt.Number)})
	})
	if err != nil {
		return a, true, err
	}
	return fenced, true, nil
}
