package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/backstay/backstay/internal/pure/handoff"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/plain"
	"github.com/backstay/backstay/internal/pure/policy"
	"github.com/backstay/backstay/internal/pure/recovery"
	"github.com/backstay/backstay/internal/pure/weblink"
	"github.com/backstay/backstay/internal/storage/store"
)

// Resolution is a person's word on an unknown action.
type Resolution struct {
	Key string      `json:"key" required:"true"`
	As  model.State `json:"as" required:"true"`
	By  string      `json:"by,omitempty"`
	Why string      `json:"why,omitempty"`
	// Force settles an action whose attempt is still alive.
	Force bool `json:"force,omitempty"`

	// question, if set, is the one being answered, and must still be open.
	question string
	byAgent  bool
	// shown, if set, binds it to the attempt that was shown.
	shown string
}

// Resolve settles an action on a person's word, and records who said so and why.
func (e *Engine) Resolve(ctx context.Context, r Resolution) (handoff.Action, error) {
	if refused := e.RequireOperator(ctx, "settling an unknown"); errors.Is(refused, model.ErrApproval) {
		r.By, r.byAgent = "the agent itself", true
	} else if refused != nil {
		return handoff.Action{}, refused
	}
	return e.resolve(ctx, r)
}

// checkAgentMay holds an agent to what its rule allows: its own unknown, once
// nothing of it runs, with evidence.
func (t txn) checkAgentMay(a model.Action, r Resolution) error {
	stillAllowed := slices.ContainsFunc(t.config().Rules, func(rule policy.Rule) bool { return rule.Action == a.Name && rule.SelfResolve })
	switch {
	case !a.Spec.SelfResolve || !stillAllowed:
		return notForAgents("settling an unknown whose rule has no self_resolve")
	case r.Force || a.State != model.Unknown && a.State != r.As:
		return notForAgents("forcing a resolution, or changing an action that is " + string(a.State) + ",")
	case strings.TrimSpace(r.Why) == "":
		return model.Refuse(model.ErrApproval, "an agent may settle %s only with evidence. Nothing was changed.\nCheck the outside system, and say what you saw with --note.", a.Key)
	case r.As == model.Failed && t.now.Before(recovery.SettledAt(a)):
		return model.Refuse(model.ErrUnknown, "%s may still land, so not finding it is no evidence yet.\nLook again in %s.", a.Key, plain.Span(recovery.SettledAt(a).Sub(t.now)))
	}
	return nil
}

func (e *Engine) resolve(ctx context.Context, r Resolution) (handoff.Action, error) {
	a, err := e.load(ctx, r.Key)
	if err != nil {
		return handoff.Action{}, err
	}
	a, life, err := e.observe(ctx, a)
	if err != nil {
		return handoff.Action{}, err
	}
	if r.As == model.Failed && !r.Force && (life == model.Attended || life == model.Orphaned) {
		return handoff.Action{}, model.Refuse(model.ErrUnknown, "%s is still running, so it may yet happen. It was not resolved.%s\nWait for it or stop it. If you are sure that it cannot write, add --force.", a.Key, stillRunning(a))
	}
	seen := a.Attempt.Number
	err = e.write(ctx, store.Durable, func(t txn) error {
		if a, err = t.action(r.Key); err != nil {
			return err
		}
		if stale(r.shown, shownDoubt(a)) {
			return changedSince("The action")
		}
		if a.Attempt.Number != seen {
			return fmt.Errorf("%s has just been dispatched again, and was not resolved.\nSee: backstay status", a.Key)
		}
		if r.question != "" && a.Escalation != r.question {
			return fmt.Errorf("%s is already decided: %s is %s.\nSee: backstay status", r.question, a.Key, a.State)
		}
		if r.byAgent {
			if err := t.checkAgentMay(a, r); err != nil {
				return err
			}
		}
		return t.resolve(&a, r, e.storable(r.By, 200), e.storable(r.basis(), 1000))
	})
	return handoff.View(a, life, e.clock.Now()), err
}

func (r Resolution) basis() string {
	basis := fmt.Sprintf("%s resolved it as %s", r.By, r.As)
	if r.Why != "" {
		basis += ": " + r.Why
	}
	return basis
}

func (t txn) resolve(a *model.Action, r Resolution, by, basis string) error {
	as := r.As
	switch {
	case a.State == as:
		return nil
	case a.State == model.Waiting || a.State == model.Denied || a.Wait != nil:
		return fmt.Errorf("%s is %s and was not started, so there is nothing to resolve.\nSee what it needs with: backstay status", a.Key, a.State)
	case a.State == model.Confirmed && !a.OnWord, a.State == model.Compensated:
		// A person may correct a person's word, but not a result or a probe.
		return fmt.Errorf("%s is %s: %s. The ledger does not take that back.\nTo make the effect again, use a new key", a.Key, a.State, a.Basis)
	}
	if a.State == model.Confirmed && a.Spec.Undoes != "" {
		if err := t.unmarkCompensated(*a); err != nil {
			return err
		}
	}
	recovery.Settle(a, as, basis)
	c := change{kind: model.EventEvidence, detail: basis, by: by, evidence: &model.Evidence{Attempt: a.Attempt.Number, Source: model.FromPerson, Finding: model.Absent}}
	a.Output, a.OnWord = model.OutputInfo{}, true
	if as == model.Confirmed {
		a.Output.Lost, c.confirmed, c.evidence.Finding = true, true, model.Present
	}
	if !r.byAgent {
		return t.save(a, c)
	}
	c.evidence.Source = model.FromAgent
	return cmp.Or(t.save(a, c), t.newsAt(weblink.Action(t.inForce.Name, a.Key), model.TopicSelfResolved, a.Task, a.Key+" was unknown, and "+basis, "Command", a.Spec.Command))
}
