package engine

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/backstay/backstay/internal/capabilities/debt"
	"github.com/backstay/backstay/internal/capabilities/ledger"
	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/internal/pure/handoff"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/storage/store"
	"github.com/backstay/backstay/internal/system/proc"
)

func runHolder(task string) string { return "the run of " + task }
func talkHolder(id string) string  { return "conversation " + id }

// owe records a debt, in place of any that its holder had, so that no earlier acknowledgement covers it.
func (t txn) owe(d model.Debt) error {
	if !t.config().Handoff.Verify {
		return nil
	}
	all, err := debt.All(t.Tx, t.agent)
	for _, old := range all {
		if lapsed(old) {
			err = cmp.Or(err, debt.Clear(t.Tx, t.agent, old.Holder))
		}
	}
	d.Since = t.now
	return cmp.Or(err, debt.Put(t.Tx, t.agent, d))
}

// lapsed is true of the debt of a conversation whose host is gone. It owes anew if it is resumed.
func lapsed(d model.Debt) bool { return d.Host != (model.Process{}) && proc.Check(d.Host) == proc.Gone }

// oweIfResumed is for a run that starts: only a task that was begun before has context to lose.
func (t txn) oweIfResumed(last model.Lease, task string) error {
	if !t.config().Handoff.Verify {
		return nil
	}
	begun, err := ledger.OfTask(t.Tx, t.agent, task, 1)
	if err != nil || last.Task != task && len(begun) == 0 {
		return err
	}
	return t.owe(model.Debt{Holder: runHolder(task), Cause: model.Restarted})
}

// oweAtStart is for a conversation that starts. A new one has lost nothing, unless it comes after one that was cut off.
func (t txn) oweAtStart(v Visit, c model.Conversation, compacted bool) error {
	if !t.config().Handoff.Verify || v.Subagent {
		return nil
	}
	d := model.Debt{Holder: talkHolder(c.ID), Cause: model.Restarted, Host: v.Host}
	if compacted {
		d.Cause = model.Compacted
	}
	left, err := t.interruptedRequest(c)
	if err != nil || !compacted && c.Epoch == 0 && c.Branch == nil && left == nil {
		return err
	}
	return t.owe(d)
}

// debts lists what the caller owes: for its run, for its conversation, and for any task that was handed over.
func (e *Engine) debts(t txn, conversation string) ([]model.Debt, error) {
	if !t.config().Handoff.Verify {
		return []model.Debt{}, nil
	}
	all, err := debt.All(t.Tx, t.agent)
	if err != nil || len(all) == 0 {
		return []model.Debt{}, err
	}
	own, err := e.ownTask(t)
	var above []proc.Entry
	if conversation == "" && e.site == nil { // a command that has lost its variables is still its host's
		above = proc.Lineage()
	}
	return slices.DeleteFunc(all, func(d model.Debt) bool {
		return d.Cause != model.HandedOver && d.Holder != runHolder(own) && d.Holder != talkHolder(conversation) &&
			!slices.ContainsFunc(above, func(p proc.Entry) bool { return p.Process == d.Host })
	}), err
}

// errOwing is the gate's refusal, before the brief is added to it.
var errOwing = errors.New("an acknowledgement is owed")

func (g *gate) checkProof() error {
	if g.owed == nil || failpoint.Off(failpoint.Proof) {
		return nil
	}
	owed, err := g.owed()
	if err == nil && len(owed) > 0 {
		return errOwing
	}
	return err
}

// withBrief turns the gate's refusal into one that carries the brief, and records it.
func (e *Engine) withBrief(ctx context.Context, conversation, what string, cause error) error {
	if !errors.Is(cause, errOwing) {
		return cause
	}
	_ = e.write(ctx, store.Lazy, func(t txn) error { // the refusal stands without its record
		_, err := t.log(model.EventAck, e.task, "refused, as the brief is not acknowledged: "+e.storable(what, 300))
		return err
	})
	return e.unacknowledged(ctx, conversation, "nothing was started, as you have lost context and have not acknowledged the brief.")
}

// Unacknowledged is a refusal with the brief that its reader lacks.
type Unacknowledged struct {
	*model.Refusal
	Brief string
}

func (u Unacknowledged) Error() string { return u.Text + "\n\n" + u.Brief }
func (u Unacknowledged) Unwrap() error { return u.Refusal }

func (e *Engine) unacknowledged(ctx context.Context, conversation, why string) error {
	refusal := Unacknowledged{Refusal: model.Refuse(model.ErrUnacknowledged, "%s", why), Brief: "Read it with: backstay brief"}
	if s, err := e.brief(ctx, conversation); err == nil {
		refusal.Brief = handoff.Brief(forHost(s, conversation))
	}
	return refusal
}

// forHost keeps a brief within what a host passes on whole.
func forHost(s handoff.Situation, conversation string) handoff.Situation {
	if conversation != "" {
		s.Budget = min(s.Budget, handoff.HostBudget)
	}
	return s
}

// Acknowledged is what came of an acknowledgement.
type Acknowledged struct {
	// Cleared are the debts that it ended. There are none if none was owed.
	Cleared  []model.Debt `json:"cleared"`
	Restored string       `json:"restored,omitempty"`
	// Escalation is set if the loss was admitted.
	Escalation *model.Escalation `json:"escalation,omitempty"`
}

// Acknowledge ends the caller's debts if it names its situation rightly.
func (e *Engine) Acknowledge(ctx context.Context, a handoff.Ack) (done Acknowledged, err error) {
	talk := e.options.Conversation
	s, err := e.brief(ctx, talk)
	if err != nil {
		return done, err
	}
	var faults []string
	err = e.write(ctx, store.Durable, func(t txn) error {
		owed, err := e.debts(t, talk)
		if err != nil {
			return err
		}
		faults = s.Faults(a, func(key string) bool {
			named, found, _ := ledger.Get(t.Tx, t.agent, key)
			return found && len(owed) > 0 && named.UpdatedAt.After(s.OwedSince()) && named.Attempt.StartedAt.Before(s.OwedSince())
		})
		if !slices.Equal(owed, s.Owed) {
			faults = []string{"you have lost context again since it was made"}
		}
		if done = (Acknowledged{Cleared: owed, Restored: s.Restored()}); len(faults) > 0 {
			_, err = t.log(model.EventAck, e.task, "refused: "+e.storable(strings.Join(faults, "; "), 1000))
			return err
		}
		if len(owed) == 0 {
			return nil
		}
		return cmp.Or(t.clearDebts(owed, a.Task, "acknowledged"), t.news(model.TopicRestored, a.Task, "After a "+string(owed[0].Cause)+" the agent has its context back, "+done.Restored))
	})
	if err == nil && len(faults) > 0 {
		return Acknowledged{}, e.unacknowledged(ctx, talk, "the acknowledgement does not count: "+strings.Join(faults, "; ")+".")
	}
	return done, err
}

// AdmitLoss ends the caller's debts on its word that it lacks its context, and puts that before a person.
func (e *Engine) AdmitLoss(ctx context.Context, words string) (done Acknowledged, err error) {
	s, err := e.briefOfRecord(ctx, e.options.Conversation)
	if err != nil {
		return done, err
	}
	err = e.write(ctx, store.Durable, func(t txn) error {
		owed, err := e.debts(t, e.options.Conversation)
		q := s.LossQuestion(e.storable(words, 2000))
		done = Acknowledged{Cleared: owed, Escalation: &q}
		return cmp.Or(err, t.clearDebts(owed, q.Task, "admitted the loss of its context"), t.meet(&q))
	})
	return done, err
}

func (t txn) clearDebts(owed []model.Debt, task, how string) (err error) {
	for _, d := range owed {
		_, logErr := t.log(model.EventAck, task, d.Holder+" "+how+" after a "+string(d.Cause))
		err = cmp.Or(err, logErr, debt.Clear(t.Tx, t.agent, d.Holder))
	}
	return err
}

// Brief is what the run's agent is told at its next start. A restart's debt is recorded with
// its epoch, which comes later, so that nothing left of the last start can pay it.
func (r *Run) Brief(ctx context.Context, restart bool) (handoff.Situation, error) {
	s, err := r.engine.brief(ctx, "")
	if restart && r.engine.pinned().Config.Handoff.Verify {
		s.Owed = append(s.Owed, model.Debt{Holder: runHolder(r.Task), Cause: model.Restarted, Since: s.At})
	}
	return s, err
}

// FiringBrief is what a firing's command is told that runs beside the run's agent.
func (r *Run) FiringBrief(ctx context.Context, task string) (handoff.Situation, error) {
	o := r.engine.options
	o.Agent, o.Environ = r.engine.agent.Name, o.Environ.With("BACKSTAY_AGENT="+r.engine.agent.Name, "BACKSTAY_TASK="+task, "BACKSTAY_EPOCH=")
	e, err := Open(ctx, o)
	if err != nil {
		return handoff.Situation{}, err
	}
	defer e.Close()
	return e.brief(ctx, "")
}
