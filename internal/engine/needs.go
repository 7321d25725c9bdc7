package engine

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/backstay/backstay/internal/capabilities/ledger"
	"github.com/backstay/backstay/internal/capabilities/registry"
	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/internal/pure/handoff"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/plain"
	"github.com/backstay/backstay/internal/pure/recovery"
	"github.com/backstay/backstay/internal/storage/store"
)

// ErrChanged refuses a decision on something that is no longer as it was shown.
var ErrChanged = errors.New("it has changed since it was shown")

func changedSince(what string) error {
	return model.Refuse(ErrChanged, "%s is no longer as it was shown, so nothing was done.", what)
}

// stale reports whether a decision that is bound to what was shown would fall on something else.
func stale(shown, present string) bool {
	return shown != "" && shown != present && !failpoint.Off(failpoint.AsShown)
}

func digestOfShown(shown any) string {
	data, _ := json.Marshal(shown) // it holds only what the store has held as JSON
	return fmt.Sprintf("%.12x", sha256.Sum256(data))
}

func shownQuestion(q model.Escalation) string {
	return digestOfShown([]any{q.ID, q.Call, q.Options, handoff.Headline(q), handoff.Facts(q)})
}

// shownDoubt names one attempt, for as long as nobody has settled it.
func shownDoubt(a model.Action) string {
	return strconv.FormatInt(a.IntentEvent, 10) + "-" + strconv.FormatBool(a.State.Open())
}

// Need is something that waits for a person: a question, or an action that is unknown.
type Need struct {
	Agent    string
	Since    time.Time
	Question model.Escalation
	// Action is set for an unknown one. Question then only words it, and may have no id.
	Action *handoff.Action
	// Goal is that of an unknown action's task.
	Goal string
	// Shown stands for all of this. A decision that brings it back can fall on nothing else.
	Shown string
}

// Needs are those of all the agents that a person may see, oldest first.
type Needs struct {
	List []Need
	// More means that there were too many to look at them all.
	More bool
}

// The bounds on one look at what is needed.
const (
	mostAgentsInNeed = 200
	mostNeeds        = 500
)

// NeedsOf writes nothing, yet takes an attempt whose processes are gone for the unknown that it is.
func (f *Fleet) NeedsOf(ctx context.Context, p Person) (n Needs, err error) {
	var names []string
	if err := f.base.store.Read(ctx, func(tx *store.Tx) error {
		names, err = registry.Unsettled(tx, p.Agent, mostAgentsInNeed+1)
		return err
	}); err != nil {
		return n, err
	}
	for i, name := range names {
		if n.More = i == mostAgentsInNeed || len(n.List) >= mostNeeds; n.More {
			break
		}
		e, err := f.Open(ctx, p, name)
		if err == nil {
			err = errors.Join(e.read(ctx, func(t txn) error { return e.addNeeds(t, &n) }), e.Close())
		}
		if err != nil {
			return n, err
		}
		if n.More {
			break
		}
	}
	slices.SortStableFunc(n.List, func(a, b Need) int { return a.Since.Compare(b.Since) })
	return n, nil
}

func (e *Engine) addNeeds(t txn, n *Needs) error {
	questions, err := t.openQuestions()
	for _, q := range questions {
		if q.Trigger != model.TopicUnknown {
			n.List = append(n.List, e.needOf(q))
		}
	}
	for _, kind := range []model.Kind{model.Keyed, model.Guarded} {
		for _, state := range []model.State{model.Unknown, model.Running} {
			open, openErr := ledger.InState(t.Tx, t.agent, kind, state, mostNeeds)
			n.More, err = n.More || len(open) == mostNeeds, cmp.Or(err, openErr)
			for _, a := range open {
				if need := e.doubtOf(a); need != nil && !a.Waived && !a.Away && (a.Escalation != "" || need.Action.Next != recovery.Wait) {
					err = cmp.Or(err, t.addGoal(need))
					n.List = append(n.List, *need)
				}
			}
		}
	}
	return err
}

func (t txn) addGoal(n *Need) error {
	above, err := t.ancestry(n.Action.Task)
	for _, task := range above {
		n.Goal = cmp.Or(n.Goal, task.Goal)
	}
	return err
}

func (e *Engine) needOf(q model.Escalation) Need {
	return Need{Agent: e.agent.Name, Since: q.RaisedAt, Question: q, Shown: shownQuestion(q)}
}

// doubtOf is nil unless the action is unknown.
func (e *Engine) doubtOf(a model.Action) *Need {
	seen, life, _ := e.asSeen(a)
	if seen.State != model.Unknown {
		return nil
	}
	view, q := handoff.View(seen, life, e.clock.Now()), recovery.Question(seen)
	if q.ID = a.Escalation; a.Spec.Probe != nil && a.LastProbe == nil {
		q.Tried = plain.Count(a.Attempt.Number, "attempt") + "; its probe has not been run yet"
	}
	return &Need{Agent: e.agent.Name, Since: view.StartedAt, Question: q, Action: &view, Shown: shownDoubt(a)}
}

// NeedOfQuestion gives a question as it stands, which may be answered.
func (e *Engine) NeedOfQuestion(ctx context.Context, id string) (Need, error) {
	q, err := e.FindQuestion(ctx, id)
	return e.needOf(q), err
}

// NeedOfAction is nil unless the action is unknown, or waits for an answer.
func (e *Engine) NeedOfAction(ctx context.Context, key string) (*Need, error) {
	a, err := e.load(ctx, key)
	if err != nil {
		return nil, err
	}
	if doubt := e.doubtOf(a); doubt != nil {
		return doubt, e.read(ctx, func(t txn) error { return t.addGoal(doubt) })
	} else if a.State != model.Waiting {
		return nil, nil
	}
	need, err := e.NeedOfQuestion(ctx, a.Wait.Question)
	if err != nil || need.Question.Answer != nil {
		return nil, err
	}
	return &need, nil
}

// AnswerShown answers a question if it is open and as it was shown. It takes only the name of an option.
func (e *Engine) AnswerShown(ctx context.Context, shown string, a Answering) error {
	q, err := e.FindQuestion(ctx, a.ID)
	switch {
	case err != nil:
		return err
	case q.Answer != nil || shown == "" || q.Trigger == model.TopicUnknown: // that is bound to an attempt, by ResolveShown
		return changedSince("The question")
	}
	if err := checkLinkedAnswer(q, a.Option, a.Note); err != nil {
		return err
	}
	a.shown = shown
	_, err = e.Answer(ctx, a)
	return err
}

// ResolveShown settles the attempt that was shown as unknown, and no other. It never corrects an earlier word.
func (e *Engine) ResolveShown(ctx context.Context, shown string, r Resolution) error {
	if shown == "" {
		return changedSince("The action")
	}
	if err := cmp.Or(e.RequireOperator(ctx, "settling an unknown"), checkLinkedAnswer(recovery.Question(model.Action{}), string(r.As), r.Why)); err != nil {
		return err
	}
	r.shown = shown
	_, err := e.resolve(ctx, r)
	return err
}
