package engine

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/backstay/backstay/internal/capabilities/history"
	"github.com/backstay/backstay/internal/capabilities/lease"
	"github.com/backstay/backstay/internal/pure/call"
	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/storage/store"
)

// ToolCall is a call that a host is about to make. It brings no key.
type ToolCall struct {
	Visit
	call.Call
	ID  string `json:"id" required:"true"`
	Dir string `json:"dir,omitempty"`
	// Log is the transcript that holds the call, which for a subagent is its own.
	Log string `json:"log,omitempty"`
	// File is the one that the tool writes, if it names one.
	File      string `json:"file,omitempty"`
	Delegated bool   `json:"delegated,omitempty"`
	// CanAsk means that a person is at the host's own prompt.
	CanAsk bool `json:"can_ask,omitempty"`
	// Attended, if set, says whether a person is there all the same. CanHalt means that an answer can end the host's turn.
	Attended func() bool `json:"-"`
	CanHalt  bool        `json:"can_halt,omitempty"`
	// rehearsal is set where the call is only explained.
	rehearsal *rehearsal

	// presumed keeps content that differs at each reading from being presumed for ever.
	presumed bool
	// started is the start time of the hook, and remote means that it comes through the API.
	started uint64
	remote  bool
	// relay is the trace of a call that this process passes on itself.
	relay *model.Trace
	// api is set for a request to an API.
	api *apiCall
}

// piece is a part of a call, with the action that it would become.
type piece struct {
	call.Part
	action model.Action
	spec   model.Spec
	// input is the digest of a tool's arguments.
	input string
	// want and cleared are set only if the part has a demand.
	want    want
	cleared clearance
}

// BeforeCall judges a call and, if it may run, records its intent. Until
// settleBy it may wait for evidence on earlier actions.
func (e *Engine) BeforeCall(ctx context.Context, c ToolCall, settleBy time.Time) (call.Answer, error) {
	e.brandHost(c.Visit)
	c.started, c.remote = e.started(), e.site != nil
	return e.guardHooked(ctx, c, settleBy, func() (call.Answer, error) { return e.beforeCall(ctx, c, settleBy) })
}

func (e *Engine) beforeCall(ctx context.Context, c ToolCall, settleBy time.Time) (call.Answer, error) {
	if call.IsOwn(c.Tool) {
		e.noteCaller(ctx, c.Visit)
		return call.Answer{}, nil
	}
	if c.IsShell {
		c.Call = c.Parsed()
	}
	if !mayWrite(c) {
		return e.judgeAfresh(ctx, c, settleBy)
	}
	var since int64
	if err := e.read(ctx, func(t txn) (err error) {
		since, err = history.Head(t.Tx, t.agent)
		return err
	}); err != nil {
		return call.Answer{}, err
	}
	answer, err := e.judgeAfresh(ctx, c, settleBy)
	if err == nil && answer.Decision != call.Deny {
		answer.Warning = e.beginStep(ctx, c, since)
	}
	return answer, err
}

func (e *Engine) judgeAfresh(ctx context.Context, c ToolCall, settleBy time.Time) (call.Answer, error) {
	for {
		answer, err := e.judgeCall(ctx, c, settleBy)
		if !errors.Is(err, errRepinned) && !errors.Is(err, errPresumed) {
			return answer, e.withBrief(ctx, c.Conversation, cmp.Or(c.Command, c.Tool), err)
		}
		c.presumed = c.presumed || errors.Is(err, errPresumed)
		if err := e.refresh(ctx); err != nil {
			return answer, err
		}
	}
}

func (e *Engine) judgeCall(ctx context.Context, c ToolCall, settleBy time.Time) (call.Answer, error) {
	inForce := e.inForce.Load()
	c.World = e.worldAt(ctx, c.Dir)
	plan := call.Split(inForce.Pinned.Config.Policy(), c.Call)
	if c.rehearsal != nil {
		return e.rehearse(ctx, inForce.Revision, c, plan, settleBy)
	}
	if len(plan.Parts) == 0 || plan.Operator != "" {
		return call.Decide(c.Call, plan, nil, c.CanAsk, e.clock.Now()), nil
	}
	pieces, err := e.lookInto(ctx, c, plan, settleBy)
	if err != nil {
		return call.Answer{}, err
	}
	durability := store.Lazy
	if plan.Guarded() {
		durability = intentDurability()
	}
	var answer call.Answer
	var again error
	failpoint.Hit(failpoint.BeforeIntent)
	err = e.writeUnfenced(ctx, durability, func(t txn) error {
		if err := t.fence(lease.FenceDispatch); err != nil {
			return err
		}
		answer, err = e.decideCall(t, inForce.Revision, c, plan, slices.Clone(pieces))
		if again = nil; errors.Is(err, errPresumed) {
			again, err = err, nil // what was presumed must be committed
		}
		failpoint.Hit(failpoint.InsideIntent)
		return err
	})
	failpoint.Hit(failpoint.AfterIntent)
	if err == nil && again == nil && answer.Decision != call.Deny {
		e.showCall(ctx, c)
	}
	return answer, cmp.Or(err, again)
}

// lookInto does the slow work outside the transaction: it reads each part's
// content, and seeks evidence on the open actions that the part may repeat.
func (e *Engine) lookInto(ctx context.Context, c ToolCall, plan call.Plan, settleBy time.Time) ([]piece, error) {
	slow, cancel := context.WithDeadline(ctx, settleBy)
	defer cancel()
	var watched []model.Action
	if err := e.read(ctx, func(t txn) (err error) {
		watched, err = t.openOfKind(model.Watched)
		return err
	}); err != nil {
		return nil, err
	}
	pieces := make([]piece, len(plan.Parts))
	for i, part := range plan.Parts {
		p := piece{Part: part, spec: model.Spec{Fingerprint: e.Fingerprint(part.Words...), Command: e.storable(part.Text, 1000)}}
		p.action = model.Action{Kind: model.Watched, Name: e.storable(part.Name, model.MaxKeyBytes)}
		p.input = e.inputDigest(c.Call)
		related := sameWords(watched, p.spec.Fingerprint)
		if m := part.Match; m != nil {
			p.action = model.Action{Kind: model.Guarded, Name: m.Rule.Action, Target: e.storable(m.Target, model.MaxKeyBytes)}
			e.applyRule(slow, &p.spec, part, c.Dir)
			e.applyToolUses(&p.spec, m)
			p.spec.Irreversible, p.spec.Costly, p.spec.SelfResolve = m.Rule.Irreversible, m.Rule.Costly, m.Rule.SelfResolve
			var err error
			if related, err = e.openWithEffect(ctx, *m); err != nil {
				return nil, err
			}
		}
		if r := c.rehearsal; r != nil {
			r.related, related = append(r.related, related...), nil
		}
		for _, a := range related {
			a, err := e.lendProbe(ctx, a, p.spec)
			if err := cmp.Or(err, e.pursue(ctx, slow, a, c.Conversation)); err != nil {
				return nil, err
			}
		}
		if part.Demand != nil {
			p.want = e.wantOf(plan, part, c.Dir, p.spec.Content, nil)
		}
		pieces[i] = p
	}
	return pieces, nil
}

func sameWords(actions []model.Action, fingerprint string) (same []model.Action) {
	for _, a := range actions {
		if a.Spec.Fingerprint == fingerprint {
			same = append(same, a)
		}
	}
	return same
}

// transcriptLag is how long a host is given to write down that it declined a call.
const transcriptLag = time.Second

// pursue seeks evidence on one action for as long as waiting can help and slow lasts.
func (e *Engine) pursue(ctx, slow context.Context, a model.Action, asker string) error {
	reconciler, began := e.Reconciler(), e.clock.Now()
	deadline, _ := slow.Deadline()
	for a.State.Open() && !a.Waived {
		// The look at its processes is recorded even when no time is left to probe.
		observed, _, err := e.observe(ctx, a)
		if err != nil {
			return err
		}
		probed, life, err := reconciler.visit(slow, observed)
		if slow.Err() != nil {
			return nil
		}
		waited, due := e.clock.Now().Sub(began), e.proofDue(probed)
		mayBeDeclined := life == model.Attended && a.Attempt.Call != nil && !a.Attempt.Call.Relayed && a.Attempt.Call.Conversation == asker && waited < transcriptLag
		worthWaiting := mayBeDeclined || life == model.Orphaned && e.recordedProbe(a) != nil || !due.IsZero() && due.Before(deadline)
		if err != nil || !probed.State.Open() || !worthWaiting || e.clock.Sleep(slow, pollDelay(waited)) != nil {
			return err
		}
		if a, err = e.load(ctx, a.Key); err != nil {
			return err
		}
	}
	return nil
}
