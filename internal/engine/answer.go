package engine

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/backstay/backstay/internal/capabilities/conversation"
	"github.com/backstay/backstay/internal/capabilities/escalation"
	"github.com/backstay/backstay/internal/capabilities/ledger"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/permit"
	"github.com/backstay/backstay/internal/pure/plain"
	"github.com/backstay/backstay/internal/pure/recovery"
	"github.com/backstay/backstay/internal/storage/store"
)

// Answering is a person's word on a question.
type Answering struct {
	// ID may be any beginning of one that names it alone.
	ID string
	// Option is one of the question's. Where it takes a reply, other text is that reply.
	Option, Note, By string
	// Uses and For widen a yes beyond one use within the escalation timeout.
	Uses int
	For  time.Duration

	// shown, if set, binds it to the question as that was shown.
	shown string
}

// Answered is a question with its answer, and the grant that a yes made.
type Answered struct {
	model.Escalation
	Grant *model.Grant `json:"grant,omitempty"`
	// Rebuild and Baseline are what became of an answer on decay.
	Rebuild  *Rebuilt `json:"rebuild,omitempty"`
	Baseline string   `json:"baseline,omitempty"`
}

// Answer ends a question on an operator's word.
func (e *Engine) Answer(ctx context.Context, a Answering) (Answered, error) {
	if err := e.RequireOperator(ctx, "answering a question"); err != nil {
		return Answered{}, err
	}
	return e.answer(ctx, a)
}

func (e *Engine) answer(ctx context.Context, a Answering) (done Answered, err error) {
	if err := cmp.Or(checkLifetime(a.For), checkUses(a.Uses), e.Tidy(ctx)); err != nil {
		return done, err
	}
	if len(a.Option)+len(a.Note) > maxAnswerBytes {
		return done, fmt.Errorf("the answer is longer than %d bytes.\nKeep the text in a file, and name the file here", maxAnswerBytes)
	}
	var answer model.Answer
	if err := e.read(ctx, func(t txn) (err error) {
		if done.Escalation, err = t.findShown(a.ID, a.shown); err == nil {
			answer, err = recovery.Choose(done.Escalation, a.Option, a.Note)
		}
		return err
	}); err != nil {
		return done, err
	}
	answer.By, answer.Note = e.storable(a.By, 200), e.storable(answer.Note, maxAnswerBytes)
	if done.Trigger == model.TopicDecay {
		return e.answerDecay(ctx, done.ID, answer)
	}
	if done.Trigger == model.TopicUnknown {
		if _, err := e.resolve(ctx, Resolution{Key: done.Key, As: model.State(answer.Option), By: answer.By, Why: answer.Note, question: done.ID}); err != nil {
			return done, err
		}
		done.Escalation, err = e.AwaitAnswer(ctx, done.ID)
		return done, err
	}
	id := done.ID
	err = e.write(ctx, store.Durable, func(t txn) error {
		if done.Escalation, err = t.findShown(id, a.shown); err != nil {
			return err
		}
		if done.Grant, err = t.act(done.Escalation, answer, a); err != nil {
			return err
		}
		if err := t.conclude(&done.Escalation, answer, done.Grant); err != nil {
			return err
		}
		switch done.Trigger {
		case model.TopicConflict:
			return t.reviewConflicts()
		case model.TopicParked, model.TopicDispute:
			return t.answerQueued(done.Escalation)
		}
		return nil
	})
	return done, err
}

const maxAnswerBytes = 2000

// act makes the grant that a yes stands for, if the question is about a call.
func (t txn) act(q model.Escalation, answer model.Answer, a Answering) (*model.Grant, error) {
	grant := model.Grant{Kind: model.Exact, Action: q.Action, Target: q.Target, Task: q.GrantTask, Call: q.Call, Uses: cmp.Or(a.Uses, 1), By: answer.By, Question: q.ID}
	switch {
	case q.Trigger == model.TopicGap:
		_, err := t.closeGap(answer.By)
		return nil, err
	case q.Trigger == model.TopicConflict:
		return nil, t.settleConflict(q, answer)
	case q.Trigger == model.TopicLoop && answer.Option != model.Deny:
		return nil, conversation.Resume(t.Tx, t.agent, q.Conversation)
	case q.Trigger == model.TopicLost && answer.Option == model.PauseAgent:
		pause := model.Pause{By: answer.By, Why: "it had lost its context"}
		_, err := t.setPause(&pause, pauseText(pause))
		return nil, err
	case answer.Option != model.Approve:
		return nil, nil
	case q.Trigger == model.TopicLimit:
		grant.Kind, grant.Target = model.Excess, ""
	case q.Call == nil && (a.Uses != 0 || a.For != 0):
		return nil, fmt.Errorf("a yes to %s makes no grant, so it has no uses or lifetime to set. Nothing was changed.\nSay it plainly: backstay approve %[1]s", q.ID)
	case q.Holds:
		return nil, t.liftWhere(q.Action, func(target string) bool { return q.Target == "" || target == q.Target })
	case q.Call == nil:
		return nil, nil
	}
	if err := t.issue(&grant, a.For); err != nil {
		return nil, err
	}
	return &grant, t.liftHolds(grant)
}

// liftHolds lets a later yes end the hold of a question that got none. A yes for
// one target leaves a hold on every target in place.
func (t txn) liftHolds(g model.Grant) error {
	return t.liftWhere(g.Action, func(target string) bool {
		return g.Kind != model.Excess && (target == g.Target || g.Kind == model.Wildcard && g.Target == "*")
	})
}

func (t txn) liftWhere(action string, covered func(target string) bool) error {
	holding, err := escalation.Holding(t.Tx, t.agent, action)
	for _, q := range holding {
		if err == nil && q.Answer != nil && covered(q.Target) {
			q.Holds = false
			err = escalation.Put(t.Tx, t.agent, q)
		}
	}
	return err
}

func (t txn) findShown(id, shown string) (model.Escalation, error) {
	q, err := t.findQuestion(id)
	if err == nil && stale(shown, shownQuestion(q)) {
		err = changedSince("The question")
	}
	return q, err
}

// findQuestion finds the open question that an id names.
func (t txn) findQuestion(id string) (model.Escalation, error) {
	q, err := pick(id, "question", "backstay status", func(prefix string) ([]model.Escalation, error) {
		return escalation.Beginning(t.Tx, t.agent, prefix)
	}, func(q model.Escalation) string { return q.ID })
	if err != nil {
		if a, found, _ := ledger.Get(t.Tx, t.agent, id); found && a.State == model.Waiting {
			err = fmt.Errorf("%s is the key of an action, which can change. Its question is %s.\nRead that in backstay status, and use its id", id, a.Wait.Question)
		}
		return q, err
	}
	if q, err = t.question(q.ID); err == nil && q.Answer != nil {
		err = fmt.Errorf("%s is already decided, %s ago: it was %s.\nSee what is open with: backstay status", q.ID, plain.Span(t.now.Sub(q.Answer.At)), permit.Verdict(*q.Answer))
	}
	return q, err
}

// shortestID keeps a slip of the hand from naming something that was never read.
const shortestID = 6

// pick finds the one thing whose id begins with what a person typed.
func pick[T any](typed, what, lister string, beginning func(string) ([]T, error), idOf func(T) string) (none T, err error) {
	prefix := strings.ToLower(strings.TrimSpace(typed))
	found, err := beginning(plain.Clip(prefix, 64))
	ids := make([]string, len(found))
	for i, item := range found {
		ids[i] = idOf(item)
	}
	switch {
	case err != nil:
		return none, err
	case len(found) == 0 || prefix == "":
		return none, fmt.Errorf("no %s has the id %q.\nList them with: %s", what, plain.Clip(typed, 64), lister)
	case len(found) > 1 && !slices.Contains(ids, prefix):
		return none, fmt.Errorf("%q is ambiguous: it begins %s.\nGive more of the id", prefix, strings.Join(ids, ", "))
	case len(prefix) < shortestID:
		return none, fmt.Errorf("%q is too short to be sure of.\nIf you mean %s, give at least %d characters of it", prefix, ids[0], shortestID)
	}
	return found[0], nil
}
