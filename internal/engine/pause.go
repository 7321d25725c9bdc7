package engine

import (
	"cmp"
	"context"
	"strings"

	"github.com/backstay/backstay/internal/capabilities/registry"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/storage/store"
)

// Pause keeps the agent from starting any action. Those in flight finish. An
// agent may pause itself, but only a person lets it go on.
func (e *Engine) Pause(ctx context.Context, by, why string) (changed bool, err error) {
	if inside, _ := e.isAgent(ctx); inside {
		by = "the agent"
	}
	pause := model.Pause{By: e.storable(by, 200), Why: e.storable(strings.TrimSpace(why), 1000)}
	err = e.write(ctx, store.Durable, func(t txn) error {
		changed, err = t.setPause(&pause, pauseText(pause))
		return err
	})
	return changed, err
}

// Resume ends the pause of one conversation, or with no id every pause.
func (e *Engine) Resume(ctx context.Context, by, conversation string) (changed bool, err error) {
	if err := e.RequireOperator(ctx, "ending a pause"); err != nil {
		return false, err
	}
	by = e.storable(by, 200)
	err = e.write(ctx, store.Durable, func(t txn) error {
		if changed, err = t.endLoopPauses(conversation, by); err != nil || conversation != "" {
			return err
		}
		whole, err := t.setPause(nil, "resumed by "+by)
		changed = changed || whole
		return err
	})
	return changed, err
}

func (t txn) setPause(pause *model.Pause, detail string) (changed bool, err error) {
	now, err := t.pause()
	if err != nil || (now == nil) == (pause == nil) {
		return false, err
	}
	if pause != nil {
		pause.At = t.now
	}
	_, err = t.log(model.EventPause, "", detail)
	return true, cmp.Or(err, registry.SetPause(t.Tx, t.agent, pause), t.news(model.TopicPaused, "", "The agent was "+detail))
}

func (t txn) pause() (*model.Pause, error) {
	standing, err := registry.StandingOf(t.Tx, t.agent)
	return standing.Pause, err
}

func pauseText(p model.Pause) string { return strings.TrimSuffix("paused by "+p.By+": "+p.Why, ": ") }

// pausedError is a refusal that a caller can wait out.
type pausedError struct{ *model.Refusal }

func (p pausedError) Unwrap() error { return p.Refusal }

func (e *Engine) paused(p model.Pause) error {
	return pausedError{model.Refuse(model.ErrBreaker, "%s is %s.\nNothing was started. A person lets it go on with: backstay resume", e.agent.Name, short(pauseText(p)))}
}
