package engine

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/backstay/backstay/internal/capabilities/conversation"
	"github.com/backstay/backstay/internal/capabilities/escalation"
	"github.com/backstay/backstay/internal/capabilities/history"
	"github.com/backstay/backstay/internal/capabilities/lease"
	"github.com/backstay/backstay/internal/pure/handoff"
	"github.com/backstay/backstay/internal/pure/loop"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/recovery"
)

// causeWindow is how soon after a refusal an ordinary failure exit is put down to it.
const causeWindow = 10 * time.Second

// Obstacle is what an agent was last turned away from. It is zero if there is nothing.
type Obstacle struct {
	Key       string   `json:"key,omitempty"`
	Questions []string `json:"questions,omitempty"`
	// Answered means that a person has answered a question that this start met.
	Answered bool `json:"answered,omitempty"`
	// Paused lists the conversations of its task that the loop guard has just paused.
	Paused []string `json:"paused,omitempty"`
}

// Obstacle finds what the agent, which has just exited, ran into. If certain is
// false, only a recent refusal counts.
func (r *Run) Obstacle(ctx context.Context, certain bool) (o Obstacle, err error) {
	err = r.engine.read(ctx, func(t txn) error {
		recent := func(at time.Time) bool { return certain || t.now.Sub(at) < causeWindow }
		pauses, err := conversation.Pauses(t.Tx, t.agent)
		if err != nil {
			return err
		}
		for _, p := range pauses {
			if p.Task == r.Task && recent(p.At) {
				o.Paused = append(o.Paused, p.Conversation)
			}
		}
		open, err := t.openQuestions()
		for _, q := range open {
			if q.MetEpoch == t.epoch && recent(q.MetAt) {
				o.Questions = append(o.Questions, q.ID)
			}
		}
		closed, closedErr := escalation.ClosedSince(t.Tx, t.agent, t.now.Add(-time.Minute), 20)
		o.Answered = certain && slices.ContainsFunc(closed, func(q model.Escalation) bool { return q.MetEpoch == t.epoch && q.Answer.By != "" })
		events, eventsErr := history.Latest(t.Tx, t.agent, 100)
		events = slices.DeleteFunc(events, func(e model.Event) bool {
			return e.Epoch != t.epoch || e.Kind != model.EventRefused && e.Kind != model.EventOutcome
		})
		if i := slices.IndexFunc(events, func(e model.Event) bool { return e.State.Open() && recent(e.At) }); i == 0 || i > 0 && certain {
			o.Key = events[i].Key
		}
		return cmp.Or(err, closedErr, eventsErr)
	})
	return o, err
}

// Holdup is what keeps an agent from getting past an obstacle. It is zero if nothing does.
type Holdup struct {
	// For is what is waited for, On what about, and Advice what a person can do.
	For    string `json:"for,omitempty"`
	On     string `json:"on,omitempty"`
	Advice string `json:"advice,omitempty"`
}

// Holdup says what must happen before the agent is worth starting. A pause holds
// it up whatever the obstacle. Of several questions, any one answer is news to it.
func (e *Engine) Holdup(ctx context.Context, o Obstacle) (h Holdup, err error) {
	var a model.Action
	err = e.read(ctx, func(t txn) error {
		if pause, err := t.pause(); err != nil || pause != nil {
			h = Holdup{"a person", "the pause", "The agent is " + pauseText(*cmp.Or(pause, &model.Pause{})) + ". Let it go on with: backstay resume"}
			return err
		}
		if h, err = t.loopHoldup(o); err != nil || h.For != "" {
			return err
		}
		for _, id := range o.Questions {
			q, err := t.question(id)
			if err != nil || q.Answer != nil {
				h, o.Key = Holdup{}, ""
				return err
			}
			h = Holdup{"a person", id, h.Advice + handoff.Question(q, t.now)}
		}
		if h.For == "" && o.Key != "" {
			a, err = t.action(o.Key)
		}
		return err
	})
	if err != nil || a.Key == "" {
		return h, err
	}
	// A probe that only the agent holds gets its next try when the agent is restarted.
	agentCanTry := a.Spec.Probe != nil && a.Spec.Probe.CallerOnly && a.LastProbe != nil && a.LastProbe.Finding == model.CannotTell
	switch view := e.view(a); {
	case view.Next == recovery.Ask && !agentCanTry:
		h = Holdup{"a person", a.Key, fmt.Sprintf("%s is unknown: %s.\nCheck whether it happened, then: %s", a.Key, view.Basis, recovery.ResolveCommand(a.Key))}
	case view.Next == recovery.Wait:
		h = Holdup{"a result", a.Key, fmt.Sprintf("%s is in flight outside this run. Let it finish, or end it.%s", a.Key, stillRunning(a))}
	}
	return h, nil
}

func (t txn) loopHoldup(o Obstacle) (Holdup, error) {
	pauses, err := conversation.Pauses(t.Tx, t.agent)
	if err != nil || len(pauses) == 0 {
		return Holdup{}, err
	}
	l, err := lease.Get(t.Tx, t.agent)
	for _, p := range pauses {
		if p.Task == l.Task && (p.Halts || slices.Contains(o.Paused, p.Conversation)) {
			return Holdup{"a person", "the loop", loop.Paused(p)}, err
		}
	}
	return Holdup{}, err
}

// GaveUp reports whether the run's task has been undone or cancelled. A restart would only do it all again.
func (r *Run) GaveUp(ctx context.Context) (gaveUp bool) {
	_ = r.engine.read(ctx, func(t txn) error {
		own, err := t.ancestry(r.Task)
		gaveUp = len(own) > 0 && (own[0].Status == model.TaskCompensated || own[0].Status == model.TaskPartial || own[0].Status == model.TaskCancelled)
		return err
	})
	return gaveUp
}
