package api

import (
	"context"

	"github.com/backstay/backstay/internal/engine"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/remote"
)

// Question is one for a person.
type Question struct {
	Question       string        `json:"question" required:"true"`
	Goal           string        `json:"goal,omitempty"`
	Tried          string        `json:"tried,omitempty"`
	Recommendation string        `json:"recommendation,omitempty"`
	Task           string        `json:"task,omitempty"`
	Options        []string      `json:"options,omitempty"`
	Action         string        `json:"action,omitempty" doc:"An action to hold until somebody says yes."`
	Target         string        `json:"target,omitempty"`
	Confidence     *float64      `json:"confidence,omitempty" doc:"Ask only if this is under the threshold."`
	Timeout        remote.Millis `json:"timeout_ms,omitempty" minimum:"0"`
}

// Raised has no escalation if the confidence was enough.
type Raised struct {
	Escalation *model.Escalation `json:"escalation,omitempty"`
}

// Escalate asks a person. The same question is raised only once.
func Escalate() Op[Question, Raised] {
	return post("/questions", "Ask a person", func(e *engine.Engine, ctx context.Context, q Question) (r Raised, err error) {
		r.Escalation, err = e.Escalate(ctx, engine.Asking{
			Question: q.Question, Goal: q.Goal, Tried: q.Tried, Recommendation: q.Recommendation, Task: q.Task, Options: q.Options,
			Action: q.Action, Target: q.Target, Confidence: q.Confidence, Timeout: q.Timeout.Duration(),
		})
		return r, err
	}).repeatable()
}

// QuestionQuery names one.
type QuestionQuery struct {
	Who
	ID   string `query:"id" required:"true"`
	Wait int64  `query:"wait_ms" minimum:"0" doc:"How long to hold the request for an answer, up to 25 seconds."`
}

// Awaited gives a question once it is answered, or as it stands when the wait is over.
func Awaited() Op[QuestionQuery, model.Escalation] {
	return get("/questions", "A question, with its answer if it has one", func(e *engine.Engine, ctx context.Context, in QuestionQuery) (model.Escalation, error) {
		waiting, stop := context.WithTimeout(ctx, min(remote.Millis(in.Wait).Duration(), engine.LongestHold))
		defer stop()
		if q, err := e.AwaitAnswer(waiting, in.ID); err == nil {
			return q, nil
		}
		return e.FindQuestion(ctx, in.ID)
	})
}

// Answering is a person's word.
type Answering struct {
	ID     string        `json:"id" required:"true"`
	Option string        `json:"option" required:"true" doc:"approve, deny, another of the question's options, or a reply."`
	Note   string        `json:"note,omitempty"`
	By     string        `json:"by,omitempty"`
	Uses   int           `json:"uses,omitempty" minimum:"0"`
	For    remote.Millis `json:"for_ms,omitempty" minimum:"0"`
}

// Answer ends a question.
func Answer() Op[Answering, engine.Answered] {
	return post("/questions/answer", "Approve, deny or answer", func(e *engine.Engine, ctx context.Context, a Answering) (engine.Answered, error) {
		return e.Answer(ctx, engine.Answering{ID: a.ID, Option: a.Option, Note: a.Note, By: Signed(ctx, a.By), Uses: a.Uses, For: a.For.Duration()})
	}).forOperators()
}

// Granting is an approval ahead of time.
type Granting struct {
	Action string        `json:"action" required:"true"`
	Target string        `json:"target" required:"true"`
	Task   string        `json:"task,omitempty"`
	By     string        `json:"by,omitempty"`
	Uses   int           `json:"uses,omitempty" minimum:"0"`
	For    remote.Millis `json:"for_ms,omitempty" minimum:"0"`
}

// Grant gives one.
func Grant() Op[Granting, model.Grant] {
	return post("/grants", "Allow an action ahead of time", func(e *engine.Engine, ctx context.Context, g Granting) (model.Grant, error) {
		return e.Grant(ctx, engine.Granting{Action: g.Action, Target: g.Target, Task: g.Task, By: Signed(ctx, g.By), Uses: g.Uses, For: g.For.Duration()})
	}).forOperators()
}

// GrantList is those that can still be used.
type GrantList struct {
	Grants []model.Grant `json:"grants"`
}

// Grants lists them.
func Grants() Op[Latest, GrantList] {
	return get("/grants", "List the grants that can still be used", func(e *engine.Engine, ctx context.Context, in Latest) (l GrantList, err error) {
		l.Grants, err = e.Grants(ctx, in.Last)
		return l, err
	})
}

// Revoking names a grant.
type Revoking struct {
	ID string `json:"id" required:"true"`
	By string `json:"by,omitempty"`
}

// Revoke ends one.
func Revoke() Op[Revoking, model.Grant] {
	return post("/grants/revoke", "Take a grant back", func(e *engine.Engine, ctx context.Context, r Revoking) (model.Grant, error) {
		return e.Revoke(ctx, r.ID, Signed(ctx, r.By))
	}).forOperators()
}

// Pausing says why.
type Pausing struct {
	Why string `json:"why,omitempty"`
	By  string `json:"by,omitempty"`
}

// Changed is false if it was so already.
type Changed struct {
	Changed bool `json:"changed"`
}

// Pause may be asked for by the agent too.
func Pause() Op[Pausing, Changed] {
	return post("/pause", "Stop the agent's actions", func(e *engine.Engine, ctx context.Context, p Pausing) (c Changed, err error) {
		c.Changed, err = e.Pause(ctx, Signed(ctx, p.By), p.Why)
		return c, err
	}).repeatable()
}

// Resuming may name a conversation that the loop guard has paused.
type Resuming struct {
	Conversation string `json:"conversation,omitempty"`
	By           string `json:"by,omitempty"`
}

// Resume ends a pause.
func Resume() Op[Resuming, Changed] {
	return post("/resume", "Let a paused agent go on", func(e *engine.Engine, ctx context.Context, r Resuming) (c Changed, err error) {
		c.Changed, err = e.Resume(ctx, Signed(ctx, r.By), r.Conversation)
		return c, err
	}).forOperators()
}
