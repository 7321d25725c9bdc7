package engine

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/backstay/backstay/internal/capabilities/lease"
	"github.com/backstay/backstay/internal/capabilities/ledger"
	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/permit"
	"github.com/backstay/backstay/internal/pure/recovery"
	"github.com/backstay/backstay/internal/storage/store"
)

// admission is what the transaction of a keyed call decided.
type admission struct {
	verdict recovery.Verdict
	output  []byte
	// held lists what kept a call that was due for dispatch from starting.
	held []clearance
}

// admit is the one transaction that fences, decides, spends approvals and records the intent.
func (c *caller) admit(ctx context.Context, trace model.Trace) (ad admission, err error) {
	failpoint.Hit(failpoint.BeforeIntent)
	var a model.Action
	err = c.change(ctx, c.on(c.Key, intentDurability(), true), func(t txn) error {
		if err := t.fence(lease.FenceDispatch); err != nil {
			return err
		}
		var found bool
		if a, found, err = ledger.Get(t.Tx, t.agent, c.Key); err != nil {
			return err
		}
		if ad = (admission{verdict: recovery.Dispatch}); found {
			ad.verdict = recovery.Admit(a, c.claim, t.now)
		}
		switch ad.verdict {
		case recovery.Dispatch:
			if ad.held, err = c.intend(t, &a, trace); a.State == model.Unknown && len(ad.held) == 0 {
				ad.verdict = recovery.Unsettled // it may have run in a gap
			}
		case recovery.Replay:
			ad.output, err = ledger.Output(t.Tx, a)
			err = cmp.Or(err, c.correctUndo(t, &a))
		case recovery.HalfUndone: // this tells a supervisor what its agent is about to exit over
			var undo model.Action
			if undo, err = t.action(a.OpenUndo); err == nil {
				err = t.save(&undo, change{kind: model.EventRefused, detail: a.Key + " was asked for before this was settled"})
			}
		case recovery.Overdue:
			recovery.Expire(&a)
			err = t.save(&a, change{kind: model.EventObserved, detail: "its retry was too late to send"})
		}
		return err
	})
	if err == nil {
		c.last = a
	}
	return ad, err
}

func intentDurability() store.Durability { return store.Durability(!failpoint.Off(failpoint.Fsync)) }

func (c *caller) intend(t txn, a *model.Action, trace model.Trace) (held []clearance, err error) {
	g, err := c.openGate(t, c.revision, c.Task, c.options.Conversation, c.despitePause)
	if err != nil {
		return nil, err
	}
	if recovery.SameRequest(*a, c.Spec.Fingerprint) {
		g.earlier = a.Attempt
	}
	spec, wants := c.insist(*a)
	if presumed, err := c.presumeKeyed(g, a, spec, wants); presumed || err != nil {
		return nil, err
	}
	clearances := make([]clearance, len(wants))
	for i, w := range wants {
		if clearances[i], err = g.weigh(w); err != nil {
			return nil, err
		}
	}
	if held = heldAmong(clearances); len(held) > 0 {
		return held, c.park(g, a, spec, held)
	}
	attempt, waited := model.Attempt{Number: a.Attempt.Number + 1, Trace: trace}, a.Wait
	if err := cmp.Or(c.label(g, a), ledger.Supersede(t.Tx, *a), g.reopenTask(spec), g.pass(c.Key, &attempt, clearances...)); err != nil {
		return nil, err
	}
	if err := cmp.Or(t.begin(a, spec, attempt), t.abandon(a.Key, waited, "it is no longer needed")); err != nil {
		return nil, err
	}
	failpoint.Hit(failpoint.InsideIntent)
	return nil, nil
}

// insist keeps a caller that was held for its own doubts from getting past by dropping them.
func (c *caller) insist(a model.Action) (model.Spec, []want) {
	spec, wants := c.Spec, slices.Clone(c.wants)
	if (a.Wait != nil || a.Attempt.Presumed != nil) && a.Spec.Fingerprint == spec.Fingerprint {
		spec.Irreversible = spec.Irreversible || a.Spec.Irreversible
		if was := a.Spec.Confidence; was != nil && (spec.Confidence == nil || *was < *spec.Confidence) {
			spec.Confidence = was
		}
	}
	wants[0].Confidence = spec.Confidence
	wants[0].Irreversible = wants[0].Irreversible || spec.Irreversible
	for _, w := range wants {
		spec.Irreversible, spec.Costly = spec.Irreversible || w.Irreversible, spec.Costly || w.Costly
	}
	spec.SelfResolve = !slices.ContainsFunc(wants, func(w want) bool { return !w.SelfResolve })
	return spec, wants
}

// heldAmong gives the holds on a call. If a rule denies one part, nobody is asked about the rest.
func heldAmong(clearances []clearance) []clearance {
	held := slices.DeleteFunc(slices.Clone(clearances), func(c clearance) bool { return c.hold == nil })
	if i := slices.IndexFunc(held, func(c clearance) bool { return c.question == nil || c.question.Answer != nil }); i >= 0 {
		return held[i : i+1]
	}
	return held
}

func (c *caller) label(g *gate, a *model.Action) error {
	if a.State.Open() {
		return nil
	}
	if a.Name, a.Target, a.Task = c.Request.Name, c.Target, g.task; a.ID == 0 {
		a.Key, a.Kind = c.Key, model.Keyed
		return nil
	}
	return ledger.Relabel(g.Tx, *a)
}

// park records a call that was held, and raises its questions.
func (c *caller) park(g *gate, a *model.Action, spec model.Spec, held []clearance) (err error) {
	for i := range held {
		if err := g.turnAway(&held[i], c.Key); err != nil {
			return err
		}
	}
	if a.ID != 0 { // the end of a lapsed question may have changed it
		if *a, err = g.action(a.Key); err != nil {
			return err
		}
	}
	state, wait, waited := model.Denied, (*model.Wait)(nil), a.Wait
	if q := held[0].question; q != nil {
		if wait = (&model.Wait{Question: q.ID, Until: q.ExpiresAt}); q.Answer == nil {
			state = model.Waiting
		}
	}
	if err := c.label(g, a); err != nil {
		return err
	}
	recovery.Hold(a, spec, state, strings.TrimSuffix(held[0].hold.Fact, "."), wait)
	if err := g.save(a, change{kind: model.EventRefused, detail: held[0].hold.Fact}); err != nil {
		return err
	}
	if waited != nil && slices.ContainsFunc(held, func(h clearance) bool { return h.question != nil && h.question.ID == waited.Question }) {
		return nil
	}
	return g.abandon(a.Key, waited, "the call was changed")
}

func (g *gate) reopenTask(spec model.Spec) error {
	if g.task == "" || spec.Undoes != "" {
		return nil
	}
	return g.reopen(g.binding[0])
}

// begin records the intent of an action's next attempt.
func (t txn) begin(a *model.Action, spec model.Spec, attempt model.Attempt) error {
	attempt.Epoch, attempt.Claim, attempt.StartedAt = t.epoch, t.claim.String(), t.now
	freshKey := uuid.NewString()
	if a.ID == 0 && a.IdempotencyKey != "" { // a client's own, by which it may know the effect for good
		freshKey = a.IdempotencyKey
	}
	recovery.Begin(a, spec, attempt, freshKey)
	if t.begun != nil {
		*t.begun = append(*t.begun, *a)
	}
	detail := fmt.Sprintf("attempt %d", a.Attempt.Number)
	for _, p := range attempt.Permits {
		detail += " (" + permit.Basis(p) + ")"
	}
	return t.save(a, change{kind: model.EventIntent, detail: strings.TrimSpace(detail + " " + spec.Command)})
}
