package engine

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/backstay/backstay/internal/capabilities/conversation"
	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/plain"
	"github.com/backstay/backstay/internal/pure/recovery"
	"github.com/backstay/backstay/internal/storage/store"
)

// CallEnd says how a host's tool call came back.
type CallEnd int

// The ways in which a call comes back.
const (
	CallSucceeded CallEnd = iota
	CallErrored
	CallInterrupted
	CallBackgrounded
	// CallReturned is a call that came back, of which the host does not say whether it worked.
	CallReturned
	// CallDeclined is a call that the host is known not to have started.
	CallDeclined
)

// CallResult is what a host reports of a call.
type CallResult struct {
	Visit
	ID  string  `json:"id" required:"true"`
	End CallEnd `json:"end,omitempty"`
	// ExitCode is that of a shell line that errored, or 0 if there is none.
	ExitCode int `json:"exit_code,omitempty"`
	// Complaint is what the host shows beside Output: standard error, or the text of a failure.
	Complaint  string           `json:"complaint,omitempty"`
	Output     []byte           `json:"output,omitempty"`
	OutputInfo model.OutputInfo `json:"output_info,omitzero"`
	// Unseen means that the model may never have been given it, so a repeat is still taken for one.
	Unseen bool `json:"unseen,omitempty"`
}

// AfterCall records a call's result against each of its actions. It returns
// what the model should be told: that a guarded action is not confirmed.
func (e *Engine) AfterCall(ctx context.Context, r CallResult, settleBy time.Time) (string, error) {
	news, err := e.LateResult(ctx, r, settleBy)
	news = e.withUrgent(ctx, r.Visit, news)
	return e.withPressure(ctx, r.Visit, e.memoryAfterCall(ctx, r.Conversation, news)), err
}

func (e *Engine) recordCall(ctx context.Context, r CallResult, settleBy time.Time) (string, error) {
	defer e.endStep(ctx, r.Conversation, r.ID)
	var actions, all []model.Action
	err := e.read(ctx, func(t txn) (err error) {
		all, err = t.actionsOfCall(r.Conversation, r.ID)
		return err
	})
	if err != nil {
		e.keepUnsent(e.unsentCall(r))
	}
	if actions = unreported(all); err != nil || len(actions) == 0 {
		return "", cmp.Or(err, e.seenAfterAll(ctx, all, r))
	}
	r.Output, r.OutputInfo = e.outputIfKept(actions, r)
	failpoint.Hit(failpoint.AfterEffect)
	if a, found := foremost(actions); found {
		e.showEnded(a.Key, r.End == CallSucceeded)
	}
	err = e.writeUnfenced(ctx, store.Lazy, func(t txn) (err error) {
		actions, err = t.reportUnreported(r)
		failpoint.Hit(failpoint.InsideOutcome)
		return err
	})
	if err != nil {
		e.keepUnsent(e.unsentCall(r))
		return "", err
	}
	failpoint.Hit(failpoint.AfterOutcome)
	return e.followUp(ctx, actions, r, settleBy)
}

func unreported(all []model.Action) []model.Action {
	return slices.DeleteFunc(slices.Clone(all), func(a model.Action) bool { return a.Attempt.Result != "" })
}

func (t txn) reportUnreported(r CallResult) ([]model.Action, error) {
	all, err := t.actionsOfCall(r.Conversation, r.ID)
	if err != nil {
		return nil, err
	}
	actions := unreported(all)
	talk, err := conversation.Get(t.Tx, t.agent, r.Conversation)
	for i := 0; i < len(actions) && err == nil; i++ {
		err = t.reportCall(&actions[i], talk, r)
	}
	return actions, err
}

func (e *Engine) outputIfKept(actions []model.Action, r CallResult) ([]byte, model.OutputInfo) {
	if !slices.ContainsFunc(actions, func(a model.Action) bool { return a.Kind == model.Guarded }) {
		return nil, model.OutputInfo{}
	}
	return e.storableOutput(r.Output, r.OutputInfo)
}

func (t txn) reportCall(a *model.Action, talk model.Conversation, r CallResult) error {
	if r.End != CallDeclined {
		if err := t.waive(*a); err != nil {
			return err
		}
	}
	if !a.Attempt.Detached {
		detach(&a.Attempt)
	}
	o, _ := builtinOutcome(*a, r, outcomeOf(*a, r))
	switch {
	case r.End == CallBackgrounded && a.Kind == model.Guarded:
		a.Basis = "it was left running in the background"
		return t.save(a, change{kind: model.EventObserved, detail: a.Basis})
	case a.Kind == model.Watched && o.Result == model.Uncertain && r.End != CallInterrupted:
		a.Attempt.Result, a.Attempt.ExitCode = o.Result, o.ExitCode
		recovery.Settle(a, model.Ended, o.Reason)
		return t.save(a, change{kind: model.EventOutcome, detail: o.Reason})
	case o.Result == model.Succeeded:
		if !r.Unseen {
			a.Shown = talk.Now()
		}
		learnUndo(&a.Spec, r.text())
		if err := t.supersede(*a); err != nil {
			return err
		}
	}
	return t.report(a, a.Attempt.Number, o, func(*model.Action, model.Outcome, time.Time) {})
}

// outcomeOf says what a whole call's result proves about one of its actions.
func outcomeOf(a model.Action, r CallResult) model.Outcome {
	o := model.Outcome{Result: model.Uncertain, ExitCode: r.ExitCode, Lingering: a.Attempt.Trace.Marker != ""}
	switch {
	case r.End == CallSucceeded && a.Attempt.Call.ProvedBySuccess:
		o.Result, o.Reason = model.Succeeded, "it succeeded"
		if a.Kind == model.Guarded {
			o.Output, o.OutputInfo = r.Output, r.OutputInfo
			o.OutputInfo.Mixed = a.Attempt.Call.SharesOutput
		}
	case r.End == CallSucceeded:
		o.Reason = "its line succeeded, but that says nothing of this command"
	case r.End == CallDeclined:
		o.Result, o.Reason, o.Lingering = model.NotStarted, "the host did not run it", false
	case r.End == CallReturned:
		o.Reason = "the host did not say how it ended"
	case r.End == CallInterrupted:
		o.Reason = "it was interrupted"
	case r.End == CallBackgrounded:
		o.Reason = "it was left running in the background"
	case r.ExitCode == 0:
		o.Reason = "the host reported an error"
	default:
		o.Reason = fmt.Sprintf("its line exited %d", r.ExitCode)
		if slices.Contains(a.Spec.FailedOn, r.ExitCode) {
			o.Result = model.Rejected
		}
	}
	return o
}

// waive records that a person let a call run although earlier ones were unknown.
// They stay unknown, and no longer hold new calls up.
func (t txn) waive(by model.Action) error {
	for _, key := range by.Attempt.Call.Waives {
		a, err := t.action(key)
		if err != nil {
			return err
		}
		if a.Waived {
			continue
		}
		a.Waived = true
		evidence := &model.Evidence{Attempt: a.Attempt.Number, Source: model.FromPerson, Finding: model.CannotTell}
		if err := t.save(&a, change{kind: model.EventEvidence, detail: "a person at the host's prompt chose to go on with " + by.Key, evidence: evidence}); err != nil {
			return err
		}
	}
	return nil
}

// followUp probes the guarded actions that the call's result left unknown.
func (e *Engine) followUp(ctx context.Context, actions []model.Action, r CallResult, settleBy time.Time) (string, error) {
	slow, cancel := context.WithDeadline(ctx, settleBy)
	defer cancel()
	var news []string
	for _, a := range actions {
		if a.Kind != model.Guarded || a.State != model.Unknown {
			continue
		}
		a, err := e.lookAfter(ctx, slow, a, r)
		if err != nil {
			return "", err
		}
		switch a.State {
		case model.Confirmed:
			if err := e.shownWith(ctx, a.Key, r); err != nil {
				return "", err
			}
			news = append(news, fmt.Sprintf("%s did happen: its probe found it. Do not repeat it.", recovery.Label(a)))
		case model.Unknown:
			if a.Spec.Resumable() {
				news = append(news, fmt.Sprintf("%s (%s) is unknown: %s.%s Check before you rely on it.", recovery.Label(a), a.Key, plain.Line(a.Basis), recovery.ProbeNews(a)))
				if err := e.shownWith(ctx, a.Key, r); err != nil {
					return "", err
				}
				continue
			}
			told := fmt.Sprintf("%s (%s) is unknown: %s.%s A repeat will be held until that is settled.", recovery.Label(a), a.Key, plain.Line(a.Basis), recovery.ProbeNews(a))
			if !a.Attempt.Call.ProvedBySuccess {
				told += " Run guarded commands alone or joined by &&, so that their exit status counts."
			}
			news = append(news, told)
		}
	}
	if len(news) == 0 {
		return "", nil
	}
	return "backstay: " + strings.Join(news, "\n"), nil
}

func (e *Engine) markShown(ctx context.Context, key, to string) error {
	_, err := e.update(ctx, key, func(t txn, a *model.Action) error {
		talk, err := conversation.Get(t.Tx, t.agent, to)
		if err != nil {
			return err
		}
		a.Shown = talk.Now()
		return t.keep(a)
	})
	return err
}
