package engine

import (
	"cmp"
	"context"
	"crypto/rand"
	"slices"
	"time"

	"github.com/backstay/backstay/internal/capabilities/lease"
	"github.com/backstay/backstay/internal/capabilities/ledger"
	"github.com/backstay/backstay/internal/pure/call"
	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/policy"
	"github.com/backstay/backstay/internal/storage/store"
	"github.com/backstay/backstay/internal/system/proc"
)

// Relay is a call that this process is about to pass on to a tool's server.
type Relay struct {
	call.Call
	Conversation string
	// HostID is the id under which the host's hooks know the call, if the host says.
	HostID string
	// Server is how to see whether the server still runs. It is zero for one on the network.
	Server model.Trace
}

// Passage is the word on a relayed call.
type Passage struct {
	call.Answer
	// Key is empty if nothing was recorded. Conversation is the hook's, if a hook saw the call first.
	Key, Conversation string
	Guarded           bool
	// Replayed means that the call has happened before. Result is then the tool's own, if the record has it whole.
	Replayed bool
	Result   []byte
}

// Unrecorded reports whether the rules, as they are now, leave a call that only reads alone.
func (e *Engine) Unrecorded(ctx context.Context, c call.Call) bool {
	if !c.ReadOnly {
		return false
	}
	_ = e.refresh(ctx) // what was last read is the next best
	return len(call.Split(e.Policy(), c).Parts) == 0
}

// BeforeRelay is BeforeCall for a proxy, and takes no checkpoint. A call that a hook
// has just let through is not judged again: the proxy takes its action over.
func (e *Engine) BeforeRelay(ctx context.Context, r Relay, settleBy time.Time) (Passage, error) {
	r.Server.Owner = proc.Self()
	c := ToolCall{Visit: Visit{Conversation: r.Conversation, Host: r.Server.Owner, Proven: true}, Call: r.Call, ID: rand.Text(), Dir: e.options.Fronted.Dir, relay: &r.Server}
	e.brandHost(c.Visit)
	if p, err := e.takeOver(ctx, r); err != nil || p.Key != "" {
		return p, err
	}
	answer, err := e.judgeAfresh(ctx, c, settleBy)
	if err != nil {
		return Passage{}, err
	}
	p := Passage{Answer: answer, Conversation: r.Conversation}
	if plan := call.Split(e.Policy(), r.Call); answer.Decision == call.Proceed && len(plan.Parts) > 0 {
		p.Key, p.Guarded = callKey(c.Conversation, c.ID, 1), plan.Parts[0].Match != nil
	}
	if p.Replayed = len(answer.Told) > 0 && answer.Told[0].Replayed; p.Replayed {
		_ = e.read(ctx, func(t txn) error { // the message quotes it too
			a, err := t.action(answer.Told[0].Key)
			if err == nil && a.Attempt.Result == model.Succeeded && a.Attempt.Call != nil && a.Attempt.Call.Relayed && a.Output.Flaw() == "" {
				p.Result, err = ledger.Output(t.Tx, a)
			}
			return err
		})
	}
	return p, nil
}

func (e *Engine) inputDigest(c call.Call) string {
	if c.IsShell {
		return ""
	}
	return e.Fingerprint(policy.CanonicalInput(c.Input))
}

// takeOver finds the action that a hook recorded for the call, if there is one.
func (e *Engine) takeOver(ctx context.Context, r Relay) (p Passage, err error) {
	if failpoint.Off(failpoint.OneAction) {
		return p, nil
	}
	var part call.Part
	var found *model.Action
	find := func(t txn) error {
		guarded, err := ledger.InState(t.Tx, t.agent, model.Guarded, model.Running, maxCutOff)
		if err != nil {
			return err
		}
		watched, err := ledger.InState(t.Tx, t.agent, model.Watched, model.Running, maxCutOff)
		running := slices.DeleteFunc(append(guarded, watched...), func(a model.Action) bool { return a.Attempt.Call == nil || a.Attempt.Call.Relayed })
		if found = nil; len(running) == 0 {
			return err
		}
		if plan := call.Split(e.Policy(), r.Call); len(plan.Parts) > 0 {
			part = plan.Parts[0]
		}
		seen := call.Seen{Part: part, Tool: r.Tool, HostID: r.HostID, Input: e.inputDigest(r.Call), Below: startedBy}
		if i := slices.IndexFunc(running, func(a model.Action) bool { return seen.Is(a) && e.life(a) != model.Dead }); i >= 0 {
			found = &running[i]
		}
		return nil
	}
	if err := e.read(ctx, find); err != nil || found == nil {
		return p, err
	}
	err = e.writeUnfenced(ctx, store.Lazy, func(t txn) error { // the hook has flushed the intent
		if err := cmp.Or(t.fence(lease.FenceDispatch), find(t)); err != nil || found == nil {
			return err
		}
		found.Attempt.Trace, found.Attempt.Call.Relayed = r.Server, true
		if part.Match != nil {
			e.applyToolUses(&found.Spec, part.Match)
		}
		return t.keep(found)
	})
	if err != nil || found == nil {
		return p, err
	}
	return Passage{Key: found.Key, Conversation: found.Attempt.Call.Conversation, Guarded: found.Kind == model.Guarded}, nil
}

func startedBy(host model.Process) bool {
	return slices.ContainsFunc(proc.Lineage(), func(p proc.Entry) bool { return p.Process == host })
}

// RelayEnd is what became of a relayed call. More may follow one that has no answer.
type RelayEnd struct {
	// Answer is nil if the server gave none. Of it, only End and the output count.
	Answer *CallResult
	// Why there is none. Unsent means that the server is known not to have run the call.
	Why    string
	Unsent bool
}

// AfterRelay records what became of a call. A result that follows its cancellation is kept as
// evidence. No conversation counts as knowing the result until Delivered is called.
func (e *Engine) AfterRelay(ctx context.Context, p Passage, end RelayEnd) (a model.Action, err error) {
	var r CallResult
	if end.Answer != nil {
		r = *end.Answer
		if r.Unseen = true; p.Guarded {
			r.Output, r.OutputInfo = e.storableOutput(r.Output, r.OutputInfo)
		}
	}
	failpoint.Hit(failpoint.AfterEffect)
	e.showEnded(p.Key, end.Answer != nil && r.End == CallSucceeded)
	o := model.Outcome{Result: model.Uncertain, Reason: e.storable(end.Why, 500)}
	switch {
	case end.Unsent:
		o.Result = model.NotStarted
	case failpoint.Off(failpoint.UnansweredUnknown):
		o.Result = model.Rejected
	}
	err = e.writeUnfenced(ctx, store.Lazy, func(t txn) (err error) {
		defer failpoint.Hit(failpoint.InsideOutcome)
		if a, err = t.action(p.Key); err != nil {
			return err
		}
		if end.Answer != nil {
			return t.reportRelayed(&a, r)
		}
		a.Attempt.Detached, o.Lingering = true, !end.Unsent && a.Attempt.Trace.Marker != ""
		return cmp.Or(t.waive(a), t.report(&a, a.Attempt.Number, o, func(*model.Action, model.Outcome, time.Time) {}))
	})
	if err != nil {
		e.unrecorded.Store(attemptID{p.Key, 1}, true)
		result := unsent{Epoch: e.Epoch()}
		if o.Lingering = !end.Unsent; end.Answer != nil {
			result = e.unsentCall(r)
		}
		result.Key, result.Attempt, result.Outcome = p.Key, 1, o
		e.keepUnsent(result)
	}
	failpoint.Hit(failpoint.AfterOutcome)
	return a, err
}

func (t txn) reportRelayed(a *model.Action, r CallResult) error {
	a.Attempt.Detached, a.Attempt.Trace = true, model.Trace{Owner: a.Attempt.Trace.Owner} // the server is done with it
	return t.reportCall(a, model.Conversation{}, r)
}

// Delivered notes that the client has been handed a confirmed call's result.
func (e *Engine) Delivered(ctx context.Context, p Passage) {
	_ = e.markShown(ctx, p.Key, p.Conversation) // without it, a repeat is told of this call first
}

// FollowRelay is followUp for a relayed call whose client is about to be told of its
// end. It returns the action as it then stands.
func (e *Engine) FollowRelay(ctx context.Context, p Passage, a model.Action, end RelayEnd, settleBy time.Time) model.Action {
	slow, cancel := context.WithDeadline(ctx, settleBy)
	defer cancel()
	r := CallResult{End: CallInterrupted}
	if end.Answer != nil {
		r = *end.Answer
		r.Output, r.OutputInfo = e.storableOutput(r.Output, r.OutputInfo)
	}
	r.Conversation = p.Conversation
	if looked, err := e.lookAfter(ctx, slow, a, r); err == nil {
		return looked
	}
	return a
}

// PassOwn looks once at the open actions whose probe is a tool of the fronted server, as
// this process may alone have the credentials for it. It reports whether any is left.
func (r *Reconciler) PassOwn(ctx context.Context) (left bool) {
	e := r.engine
	var open []model.Action
	_ = e.read(ctx, func(t txn) (err error) { // the next call meets the same fault, and tells of it
		open, err = t.openOfKind(model.Guarded)
		return err
	})
	for _, a := range open {
		if s := a.Spec.Probe; s != nil && s.Tool != nil && s.Tool.Server.ID == e.reached().Tool.Server.ID && !a.Waived {
			a, _, err := r.visit(ctx, a)
			left = left || err == nil && a.State.Open()
		}
	}
	return left
}
