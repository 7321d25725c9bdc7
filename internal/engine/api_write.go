package engine

import (
	"context"
	"crypto/rand"
	"slices"
	"time"

	"github.com/backstay/backstay/internal/capabilities/ledger"
	"github.com/backstay/backstay/internal/pure/call"
	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/policy"
	"github.com/backstay/backstay/internal/pure/recovery"
	"github.com/backstay/backstay/internal/storage/store"
	"github.com/backstay/backstay/internal/system/proc"
)

// For is the engine as one of a gateway's callers meets it: fenced by that caller's
// epoch, and in its task. It shares this one's store, and is not to be closed.
func (e *Engine) For(t Ticket) *Engine {
	view := &Engine{
		store: e.store, options: e.options, clock: e.clock, home: e.home, local: e.local, address: e.address, agent: e.agent, root: e.root, beacons: e.beacons,
		redactor: e.redactor, homeless: e.homeless, stage: e.stage, unrecorded: e.unrecorded, resender: e.resender, task: t.Task, claim: e.claim,
	}
	view.options.ForAgent = true
	view.inForce.Store(e.inForce.Load())
	view.epoch.Store(t.Epoch)
	return view
}

// APICall is a request to a configured API. Its Tool is "API METHOD /path?query", and its Input the body's fields.
type APICall struct {
	call.Call
	Conversation string
	// IdempotentFor is how long the API remembers a key, and OwnKey the one that the client sent, if it did.
	IdempotentFor time.Duration
	OwnKey        string
}

// APIPassage is the word on a request. Action is the one that it is an attempt
// of, or whose result it is given, and is empty for a request that only reads.
type APIPassage struct {
	call.Answer
	Action model.Action
	// Result is the recorded body of a request that has happened before, and nil unless the record has it whole.
	Result []byte
}

// apiCall is what a ToolCall carries to the transaction that judges it, and back.
type apiCall struct {
	APICall
	begun model.Action
}

// BeforeAPI judges a request and, if it is an action that may run, records its intent. One that
// repeats an unknown request becomes its next attempt, while the API still remembers the stored key.
func (e *Engine) BeforeAPI(ctx context.Context, r APICall, settleBy time.Time) (p APIPassage, err error) {
	r.Digest = e.digest([]string{r.Tool, policy.CanonicalInput(r.Input)})[:12]
	if len(r.OwnKey) > model.MaxKeyBytes || e.redactor.Surely(r.OwnKey) {
		r.OwnKey = e.digest([]string{r.OwnKey})
	}
	// The key must still be known when the request arrives, and not only when it is judged.
	r.IdempotentFor -= min(r.IdempotentFor/10, time.Minute)
	trace, api := model.Trace{Owner: proc.Self()}, &apiCall{APICall: r}
	c := ToolCall{Visit: Visit{Conversation: r.Conversation, Host: trace.Owner}, Call: r.Call, ID: rand.Text(), Dir: e.root, relay: &trace, api: api}
	if p.Answer, err = e.judgeAfresh(ctx, c, settleBy); err != nil {
		return APIPassage{}, err
	}
	if p.Decision == call.Proceed {
		p.Action = api.begun
	} else if len(p.Told) > 0 && p.Told[0].Replayed {
		_ = e.read(ctx, func(t txn) (err error) { // the message quotes it too
			if p.Action, err = t.action(p.Told[0].Key); err != nil || p.Action.Attempt.Call == nil || p.Action.Attempt.Call.Status == 0 || p.Action.Output.Flaw() != "" {
				return err
			}
			if p.Result, err = ledger.Output(t.Tx, p.Action); err == nil && p.Result == nil {
				p.Result = []byte{}
			}
			return err
		})
	}
	return p, nil
}

// resumes takes a repeat of the one unknown request that holds it up for another attempt at that request.
func (c *apiCall) resumes(g *gate, p *piece, j *call.Judged) {
	if c == nil {
		return
	}
	if c.begun, p.spec.IdempotentFor = (model.Action{}), c.IdempotentFor; failpoint.Off(failpoint.StoredKey) {
		return
	}
	if p.action.IdempotencyKey = c.OwnKey; j.Ruling != recovery.InDoubt || c.IdempotentFor == 0 {
		return
	}
	if i := slices.IndexFunc(j.Because, func(a model.Action) bool {
		return a.Spec.Fingerprint == p.spec.Fingerprint && !a.Attempt.DeadAt.IsZero() && recovery.Idempotent(a, g.now)
	}); i >= 0 {
		p.action, g.earlier = j.Because[i], j.Because[i].Attempt
		p.want.Alone, j.Ruling, j.Because = true, recovery.Allow, nil
	}
}

// AfterAPI records what became of an attempt. status is that of the API's answer, if one came.
func (e *Engine) AfterAPI(ctx context.Context, attempt model.Action, status int, o model.Outcome) (a model.Action, err error) {
	o = e.storableOutcome(o)
	failpoint.Hit(failpoint.AfterEffect)
	e.showEnded(attempt.Key, o.Result == model.Succeeded)
	err = e.writeUnfenced(ctx, store.Lazy, func(t txn) (err error) {
		if a, err = t.action(attempt.Key); err != nil {
			return err
		}
		if o.Result == model.Succeeded {
			a.Attempt.Call.Status = status
		}
		return t.report(&a, attempt.Attempt.Number, o, func(*model.Action, model.Outcome, time.Time) {})
	})
	if err != nil {
		e.unrecorded.Store(attemptID{attempt.Key, attempt.Attempt.Number}, true)
		result := unsentFor(attempt, o)
		result.Status = status
		e.keepUnsent(result)
	}
	failpoint.Hit(failpoint.AfterOutcome)
	return a, err
}
