package engine

import (
	"context"
	"slices"
	"time"

	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/system/proc"
)

// OpenCall is a host's call whose result has not been reported.
type OpenCall struct {
	model.HostCall
	// DeadAt is when nothing was seen to be left of it, if that has been.
	Began  time.Time     `json:"began"`
	DeadAt time.Time     `json:"dead_at,omitzero"`
	Host   model.Process `json:"host"`
	// Shell means that it starts processes, which can outlast it.
	Shell bool        `json:"shell"`
	Trace model.Trace `json:"trace"`
}

// OpenCalls lists those of a conversation, for a host that fires no hook for some results.
func (e *Engine) OpenCalls(ctx context.Context, conversation string) (open []OpenCall, err error) {
	err = e.read(ctx, func(t txn) error {
		for _, kind := range []model.Kind{model.Guarded, model.Watched} {
			actions, err := t.openOfKind(kind)
			if err != nil {
				return err
			}
			for _, a := range actions {
				at := a.Attempt
				if at.Call != nil && at.Call.Conversation == conversation && at.Result == "" && !slices.ContainsFunc(open, func(c OpenCall) bool { return c.ID == at.Call.ID }) {
					open = append(open, OpenCall{*at.Call, at.StartedAt, at.DeadAt, at.Trace.Owner, at.Trace.Marker != "", at.Trace})
				}
			}
		}
		return nil
	})
	return open, err
}

// StillRuns reports whether a process of the call is alive.
func (e *Engine) StillRuns(c OpenCall) bool {
	return c.Shell && !proc.Extinct(proc.Traced(c.Trace))
}

// LateResult is AfterCall for a result that was found in the host's own record.
func (e *Engine) LateResult(ctx context.Context, r CallResult, settleBy time.Time) (string, error) {
	nudge := e.returned(ctx, r.Visit, r.ID, r.sum())
	news, err := e.recordCall(ctx, r, settleBy)
	return andNudge(news, nudge), err
}

// shownWith marks an action as shown, if the result is one that the model is being given.
func (e *Engine) shownWith(ctx context.Context, key string, r CallResult) error {
	if r.Unseen {
		return nil
	}
	return e.markShown(ctx, key, r.Conversation)
}

// seenAfterAll notes that the model has now been given a result that was recorded late.
func (e *Engine) seenAfterAll(ctx context.Context, reported []model.Action, r CallResult) error {
	for _, a := range reported {
		if a.Kind == model.Guarded && a.Attempt.Result == model.Succeeded && a.Shown.Conversation == "" {
			if err := e.shownWith(ctx, a.Key, r); err != nil {
				return err
			}
		}
	}
	return nil
}
