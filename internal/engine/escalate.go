package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/backstay/backstay/internal/capabilities/escalation"
	"github.com/backstay/backstay/internal/capabilities/ledger"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/recovery"
	"github.com/backstay/backstay/internal/pure/weblink"
	"github.com/backstay/backstay/internal/storage/store"
)

// Asking is a question that an agent puts to a person.
type Asking struct {
	Question, Goal, Tried, Recommendation, Task string
	Options                                     []string
	// Action and Target name what may not run until somebody says yes.
	Action, Target string
	// Confidence, if set, raises the question only under the threshold.
	Confidence *float64
	Timeout    time.Duration
}

// Escalate raises a question, unless the same one is open or has just been
// answered. It returns nil if the agent is confident enough to go on.
func (e *Engine) Escalate(ctx context.Context, a Asking) (*model.Escalation, error) {
	q, err := e.wordQuestion(a)
	if err != nil || a.Confidence != nil && *a.Confidence >= e.pinned().Config.Escalation.Threshold() {
		return nil, err
	}
	var raised model.Escalation
	err = e.write(ctx, store.Durable, func(t txn) error {
		l, err := e.lineageOf(t, cmp.Or(a.Task, e.task))
		if err != nil {
			return err
		}
		raised = q
		raised.Task, raised.Subject = l.task, "asked "+e.Fingerprint(l.task, q.Failure, q.Action, q.Target, strings.Join(a.Options, "\n"))
		if a.Timeout > 0 {
			raised.ExpiresAt = t.now.Add(a.Timeout)
		}
		// An agent that crashed before it read the answer asks again. Outside a
		// task, the same words may as well be about another occasion.
		last, err := t.justAnswered(raised.Subject)
		if last != nil && l.task != "" {
			raised = *last
			return err
		}
		return cmp.Or(err, t.meet(&raised))
	})
	return &raised, err
}

func (t txn) justAnswered(subject string) (*model.Escalation, error) {
	q, err := escalation.Latest(t.Tx, t.agent, subject)
	if q == nil || q.Answer == nil || q.Answer.By == "" || t.now.Sub(q.Answer.At) > t.config().Escalation.Patience() {
		return nil, err
	}
	return q, err
}

func (e *Engine) wordQuestion(a Asking) (q model.Escalation, err error) {
	q = model.Escalation{
		Trigger: model.TopicQuestion, Action: a.Action, Target: e.storable(a.Target, model.MaxKeyBytes), Goal: e.storable(a.Goal, 2000),
		Tried: cmp.Or(e.storable(a.Tried, 4000), "the agent did not say"), Recommendation: cmp.Or(e.storable(a.Recommendation, 2000), "the agent gave none"),
	}
	q.Holds = a.Action != ""
	if q.Failure, err = e.userText("question", a.Question); err != nil {
		return q, err
	}
	if a.Target != "" && a.Action == "" {
		return q, errors.New("a target needs its action.\nName the action that is to wait for the answer")
	}
	if c := a.Confidence; c != nil {
		q.Trigger, q.Tried = model.TopicConfidence, fmt.Sprintf("%s (its confidence is %.2g)", q.Tried, *c)
	}
	if q.Options, err = e.optionsOf(a); err != nil {
		return q, err
	}
	return q, cmp.Or(checkConfidence(a.Confidence), checkLifetime(a.Timeout), e.checkName("action", a.Action), e.checkName("task", a.Task))
}

func (e *Engine) optionsOf(a Asking) (options []model.Option, err error) {
	if len(a.Options) > model.MaxOptions {
		return nil, fmt.Errorf("there are %d options, and the limit is %d.\nLeave the rest to the person's own words", len(a.Options), model.MaxOptions)
	}
	// An option that reads as yes or no must act as one.
	texts := slices.DeleteFunc(slices.Clone(a.Options), func(text string) bool {
		return slices.Contains([]string{"yes", "no"}, strings.ToLower(strings.TrimSpace(text)))
	})
	yesOrNo := len(texts) == 0 || a.Action != "" || slices.ContainsFunc(a.Options, func(text string) bool { return strings.EqualFold(strings.TrimSpace(text), "yes") })
	if yesOrNo {
		options = []model.Option{{Name: model.Approve, Meaning: "yes, go ahead"}, {Name: model.Deny, Meaning: "no"}}
	}
	// The agent words the meanings but never the names, so it cannot make "deny" mean yes.
	names := recovery.OptionNames(texts)
	for i, text := range texts {
		if text = strings.TrimSpace(text); text == "" || len(text) > 500 {
			return nil, errors.New("an option is empty, or longer than 500 bytes.\nGive each as one short sentence")
		}
		options = append(options, model.Option{Name: names[i], Meaning: e.storable(text, 500)})
	}
	if !yesOrNo {
		options = append(options, model.Option{Name: model.Deny, Meaning: "none of these"})
	}
	return append(options, model.Option{Name: model.Reply, Meaning: "answer in your own words"}), nil
}

func checkConfidence(c *float64) error {
	if c == nil || *c >= 0 && *c <= 1 {
		return nil
	}
	return fmt.Errorf("the confidence is %v.\nGive a number from 0 to 1, such as 0.6", *c)
}

func checkLifetime(d time.Duration) error {
	if d < 0 || d > model.MaxLifetime {
		return fmt.Errorf("%s is not a time from now to a year.\nGive one such as 30m or 24h", d)
	}
	return nil
}

// askIfUnsettled keeps one question open for as long as only a person can settle the action.
func (t txn) askIfUnsettled(a *model.Action, by string) error {
	if id := a.Escalation; id != "" && (!a.State.Open() || a.Waived || a.Away) {
		a.Escalation = ""
		q, err := escalation.Get(t.Tx, t.agent, id)
		if err != nil || q == nil {
			return err
		}
		answer := model.Answer{Option: model.Withdrawn, Note: fmt.Sprintf("it is %s: %s", a.State, a.Basis)}
		if by != "" {
			answer = model.Answer{Option: string(a.State), By: by, Note: a.Basis}
		}
		return t.conclude(q, answer, nil)
	}
	if a.Escalation != "" || a.State != model.Unknown || a.Waived || a.Away || recovery.Next(*a, recordedLife(a.Attempt), t.now).Move != recovery.Ask {
		return nil
	}
	q := recovery.Question(*a)
	q.Subject = "unknown " + a.Key
	err := t.raise(&q)
	a.Escalation = q.ID
	return err
}

// stepOf names the step that an action is an approach to.
func stepOf(a model.Action) string {
	if a.Name == "" {
		return "failed " + a.Key
	}
	return fmt.Sprintf("failed %q %q %q", a.Name, a.Target, a.Task)
}

// noteFailure raises a question once a step has failed in two different ways. It
// holds nothing up: the agent may still find a third.
func (t txn) noteFailure(a *model.Action) error {
	if at := a.Attempt; at.Result == "" || at.Result == model.NotStarted && at.Call != nil || a.Spec.Undoes != "" {
		return nil // a crash or a declined prompt says nothing of the approach
	}
	a.Failures = recovery.AddFailure(a.Failures, model.Failure{Fingerprint: a.Spec.Fingerprint, Command: short(a.Spec.Command), Basis: short(a.Basis)})
	if err := t.newsAt(weblink.Action(t.inForce.Name, a.Key), model.TopicFailed, a.Task, a.Key+" failed: "+a.Basis, "Command", a.Spec.Command); err != nil {
		return err
	}
	failures, err := t.failuresOfStep(*a)
	if err != nil || len(failures) < 2 {
		return err
	}
	q := recovery.FailedTwice(*a, failures)
	q.Subject = stepOf(*a)
	if t.config().Modes.Of(q.Trigger) != model.Participatory {
		return t.newsAt(weblink.Action(t.inForce.Name, a.Key), q.Trigger, a.Task, q.Failure, "Tried", q.Tried)
	}
	if answered, err := t.justAnswered(q.Subject); err != nil || answered != nil {
		return err
	}
	if err := t.meet(&q); !errors.Is(err, model.ErrBreaker) {
		return err
	}
	return nil // too many questions must not keep an outcome from being recorded
}

func (t txn) failuresOfStep(a model.Action) (failures []model.Failure, err error) {
	var others []model.Action
	if a.Name != "" {
		others, err = ledger.WithEffect(t.Tx, t.agent, a.Name, a.Target, 20)
	}
	slices.SortFunc(others, func(a, b model.Action) int { return cmp.Compare(b.IntentEvent, a.IntentEvent) })
	if i := slices.IndexFunc(others, func(o model.Action) bool { return o.State == model.Confirmed }); i >= 0 {
		others = others[:i]
	}
	others = slices.DeleteFunc(others, func(o model.Action) bool { return o.Task != a.Task || o.Key == a.Key })
	slices.Reverse(others)
	for _, o := range append(others, a) {
		for _, f := range o.Failures {
			failures = recovery.AddFailure(failures, f)
		}
	}
	return failures, err
}

// noteSuccess withdraws the question on a step that has now worked.
func (t txn) noteSuccess(a *model.Action) error {
	if a.Name == "" && len(a.Failures) == 0 {
		return nil
	}
	a.Failures = nil
	q, err := escalation.Latest(t.Tx, t.agent, stepOf(*a))
	if err != nil || q == nil || q.Answer != nil {
		return err
	}
	return t.conclude(q, model.Answer{Option: model.Withdrawn, Note: a.Key + " has now worked"}, nil)
}
