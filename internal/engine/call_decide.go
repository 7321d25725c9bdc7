package engine

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	"github.com/backstay/backstay/internal/capabilities/conversation"
	"github.com/backstay/backstay/internal/capabilities/ledger"
	"github.com/backstay/backstay/internal/pure/call"
	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/plain"
	"github.com/backstay/backstay/internal/pure/recovery"
)

func (e *Engine) decideCall(t txn, revision int64, c ToolCall, plan call.Plan, pieces []piece) (call.Answer, error) {
	talk, err := conversation.Get(t.Tx, t.agent, c.Conversation)
	if err != nil {
		return call.Answer{}, err
	}
	known, err := t.actionsOfCall(c.Conversation, c.ID)
	if err != nil {
		return call.Answer{}, err
	}
	if slices.ContainsFunc(known, func(a model.Action) bool { return answeredAlready(a, c, pieces, t.now) }) {
		return call.Answer{}, nil
	}
	g, err := e.openGate(t, revision, cmp.Or(e.task, talk.Task), c.Conversation, false)
	if err := cmp.Or(err, t.noteHost(c.Visit, talk)); err != nil {
		return call.Answer{}, err
	}
	judged := make([]call.Judged, len(pieces))
	if c.rehearsal != nil {
		c.rehearsal.judged = judged
	}
	for i, p := range pieces {
		if judged[i], err = e.judgePiece(t, talk, plan, p); err != nil {
			return call.Answer{}, err
		}
		c.api.resumes(g, &pieces[i], &judged[i])
	}
	if err := g.presumeGuarded(c, pieces, judged); err != nil {
		return call.Answer{}, err
	}
	answer := call.Decide(c.Call, plan, judged, c.CanAsk, t.now)
	if answer.Decision != call.Deny && e.holding() {
		if refusal, held, err := e.holdCall(t, c, judged, g.task); held {
			return refusal, err
		}
	}
	if answer.Decision != call.Deny && plan.Guarded() {
		if err := g.clearPieces(pieces, judged, c.CanAsk); err != nil {
			return answer, err
		}
		answer = call.Decide(c.Call, plan, judged, c.CanAsk, t.now)
	}
	if err := t.noteTelling(talk, answer); err != nil || answer.Decision == call.Deny {
		return answer, err
	}
	number := len(known)
	for i, p := range pieces {
		if judged[i].Ruling == recovery.GiveResult {
			continue
		}
		number++
		if err := g.recordPiece(c, p, judged[i], callKey(c.Conversation, c.ID, number), plan.SharesOutput()); err != nil {
			return answer, err
		}
	}
	return answer, nil
}

// clearPieces puts the parts that are to run through the gate. Where a person at
// the host's prompt can decide on all that is held, no question is raised.
func (g *gate) clearPieces(pieces []piece, judged []call.Judged, canAsk bool) (err error) {
	clearances := make([]clearance, len(pieces))
	for i := range pieces {
		if p := &pieces[i]; p.Demand != nil && judged[i].Ruling != recovery.GiveResult {
			if p.cleared, err = g.weigh(p.want); err != nil {
				return err
			}
			clearances[i] = p.cleared
		}
	}
	held := heldAmong(clearances)
	atPrompt := canAsk && !slices.ContainsFunc(held, func(h clearance) bool { return !h.hold.Askable })
	for _, h := range held {
		i := slices.IndexFunc(clearances, func(c clearance) bool { return c.hold == h.hold })
		if atPrompt {
			pieces[i].cleared.permits = append(pieces[i].cleared.permits, model.Permit{By: "the person at the host's prompt"})
		} else if err := g.turnAway(&h, ""); err != nil {
			return err
		} else if _, err := g.log(model.EventRefused, g.task, h.hold.Fact+" "+pieces[i].spec.Command); err != nil {
			return err
		}
		judged[i].Hold = h.hold
	}
	return nil
}

// answeredAlready is true where the hook is installed twice, and its twin has just recorded this call.
func answeredAlready(a model.Action, c ToolCall, pieces []piece, now time.Time) bool {
	return a.State == model.Running && !a.Attempt.Detached && a.Attempt.Trace.Owner == c.Host && now.Sub(a.Attempt.StartedAt) < time.Minute &&
		slices.ContainsFunc(pieces, func(p piece) bool { return p.spec.Fingerprint == a.Spec.Fingerprint })
}

func (e *Engine) judgePiece(t txn, talk model.Conversation, plan call.Plan, p piece) (j call.Judged, err error) {
	j.Part = p.Part
	if p.Match == nil {
		open, err := t.openOfKind(model.Watched)
		for _, a := range sameWords(open, p.spec.Fingerprint) {
			if recovery.NeedsWarning(a, t.now) && !plan.OnPurpose && !failpoint.Off(failpoint.NoBlindRepeat) {
				j.Ruling, j.Because = recovery.RefuseOnce, append(j.Because, a)
			}
		}
		return j, err
	}
	earlier, err := t.earlier(talk, e.task, p.action.Name, p.action.Target)
	if err != nil {
		return j, err
	}
	if p.Match.Builtin != nil { // under a user's rule, a target that cannot be read is put to a person anyway
		open, err := t.openLike(p.action.Name, p.action.Target)
		if err != nil {
			return j, err
		}
		for _, a := range open {
			if a.Target != p.action.Target {
				earlier = append(earlier, recovery.Earlier{Action: a})
			}
		}
	}
	asked := recovery.Call{Conversation: talk, Content: p.spec.Content, Fingerprint: p.spec.Fingerprint, OnPurpose: plan.OnPurpose, Now: t.now}
	if j.Ruling, j.Because = recovery.JudgeGuarded(asked, earlier); j.Ruling == recovery.GiveResult || j.Ruling == recovery.RefuseOnce {
		j.Output, err = ledger.Output(t.Tx, j.Because[0])
	}
	return j, err
}

// noteTelling records what an answer tells the conversation about earlier actions.
func (t txn) noteTelling(talk model.Conversation, answer call.Answer) error {
	for _, told := range answer.Told {
		a, err := t.action(told.Key)
		if err != nil {
			return err
		}
		c := change{kind: model.EventRefused, detail: "a call that may repeat it was held"}
		if told.Replayed {
			c = change{kind: model.EventReplayed, detail: "a repeat was given its recorded result"}
		}
		if told.Enough {
			seen := talk.Now()
			seen.Replayed = told.Sticky
			err = t.show(talk, &a, seen)
		}
		if err := cmp.Or(err, t.save(&a, c)); err != nil {
			return err
		}
	}
	return nil
}

func (g *gate) recordPiece(c ToolCall, p piece, j call.Judged, key string, mixed bool) error {
	a := p.action
	if a.Key == "" {
		a.Key, a.Task = key, g.task
	}
	hostCall := &model.HostCall{
		Conversation: c.Conversation, ID: c.ID, Transcript: c.Log, Delegated: c.Delegated,
		ProvedBySuccess: p.ProvedBySuccess, SharesOutput: mixed,
	}
	if !c.IsShell {
		hostCall.Tool, hostCall.Input = plain.Clip(c.Tool, model.MaxKeyBytes), p.input
	}
	if j.Ruling == recovery.InDoubt {
		for _, overruled := range j.Because {
			hostCall.Waives = append(hostCall.Waives, overruled.Key)
		}
	}
	trace := model.Trace{Owner: c.Host, Remote: c.remote}
	if c.IsShell {
		// The command starts after this hook, and the host's earlier ones before it.
		trace.Marker, trace.From = c.Marker, c.started
	}
	if c.relay != nil {
		trace, hostCall.Tool, hostCall.Relayed = *c.relay, "", true
	}
	attempt := model.Attempt{Number: a.Attempt.Number + 1, Trace: trace, Call: hostCall}
	if err := cmp.Or(g.pass(a.Key, &attempt, p.cleared), g.begin(&a, p.spec, attempt)); err != nil || c.api == nil {
		return err
	}
	c.api.begun = a
	return nil
}

// callKey names the nth action of a call, so that the call's result can find it.
func callKey(conversation, id string, n int) string {
	sum := sha256.Sum256([]byte(conversation + "\x00" + id))
	return fmt.Sprintf("call-%x.%d", sum[:6], n)
}

func (t txn) actionsOfCall(conversation, id string) (actions []model.Action, err error) {
	for n := 1; ; n++ {
		a, found, err := ledger.Get(t.Tx, t.agent, callKey(conversation, id, n))
		if err != nil || !found {
			return actions, err
		}
		actions = append(actions, a)
	}
}
