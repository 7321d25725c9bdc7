package engine

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/backstay/backstay/internal/capabilities/history"
	"github.com/backstay/backstay/internal/capabilities/ledger"
	"github.com/backstay/backstay/internal/pure/handoff"
	"github.com/backstay/backstay/internal/pure/model"
)

// EventsAfter lists up to limit events that follow one, in order.
func (e *Engine) EventsAfter(ctx context.Context, seq int64, limit int) (events []model.Event, err error) {
	err = e.read(ctx, func(t txn) error {
		events, err = history.From(t.Tx, t.agent, min(seq, math.MaxInt64-1)+1, limit)
		return err
	})
	return events, err
}

// AwaitEvents is EventsAfter that waits until there is one.
func (e *Engine) AwaitEvents(ctx context.Context, seq int64, limit int) (events []model.Event, err error) {
	err = e.poll(ctx, func(t txn) (bool, error) {
		events, err = history.From(t.Tx, t.agent, min(seq, math.MaxInt64-1)+1, limit)
		return len(events) > 0, err
	})
	return events, err
}

// ActionsBefore lists up to limit keyed and guarded actions in some states, or in any, newest first. next is 0 after the last page.
func (e *Engine) ActionsBefore(ctx context.Context, states []model.State, cursor int64, limit int) (page []handoff.Action, next int64, err error) {
	if len(states) == 0 {
		states = []model.State{model.Waiting, model.Denied, model.Running, model.Confirmed, model.Failed, model.Unknown, model.Compensated, model.Expired, model.Ended}
	}
	var found []model.Action
	err = e.read(ctx, func(t txn) error {
		for _, kind := range []model.Kind{model.Keyed, model.Guarded} {
			for _, state := range states {
				some, err := ledger.Before(t.Tx, t.agent, kind, state, cmp.Or(cursor, math.MaxInt64), limit+1)
				if found = append(found, some...); err != nil {
					return err
				}
			}
		}
		return nil
	})
	slices.SortFunc(found, func(a, b model.Action) int { return cmp.Compare(b.ID, a.ID) })
	if len(found) > limit {
		next = found[limit-1].ID
	}
	page = []handoff.Action{}
	for _, a := range firstN(found, limit) {
		page = append(page, e.view(a))
	}
	return page, next, err
}

// FindQuestion gives one as it stands.
func (e *Engine) FindQuestion(ctx context.Context, id string) (q model.Escalation, err error) {
	err = e.read(ctx, func(t txn) error {
		q, err = t.question(id)
		return err
	})
	return q, err
}

// OpenKeys names the actions that are running or unknown, oldest first.
func (e *Engine) OpenKeys(ctx context.Context) (keys []string, err error) {
	keys = []string{}
	err = e.read(ctx, func(t txn) error {
		open, err := t.openActions()
		for _, a := range slices.Backward(open) {
			keys = append(keys, a.Key)
		}
		return err
	})
	return keys, err
}

// UnknownOfCall names the guarded actions of a host's call that are unknown.
func (e *Engine) UnknownOfCall(ctx context.Context, conversation, id string) (keys []string, err error) {
	err = e.read(ctx, func(t txn) error {
		actions, err := t.actionsOfCall(conversation, id)
		for _, a := range actions {
			if a.Kind == model.Guarded && a.State == model.Unknown {
				keys = append(keys, a.Key)
			}
		}
		return err
	})
	return keys, err
}

// Conversation is the caller's, if it has one.
func (e *Engine) Conversation() string { return e.options.Conversation }

// PinnedScripts maps the scripts that the rules name to their SHA-256.
func (e *Engine) PinnedScripts() map[string]string { return e.pinned().Scripts }
