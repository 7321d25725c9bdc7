package client

// Each method here is the engine's of the same name. Text is redacted before it leaves, as the server does not know this machine's secrets.

import (
	"context"

	"github.com/backstay/backstay/internal/doors/api"
	"github.com/backstay/backstay/internal/engine"
	"github.com/backstay/backstay/internal/pure/handoff"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/remote"
)

const maxListed = 10_000

// Status first delivers what was kept.
func (c *Client) Status(ctx context.Context, last int) (handoff.Situation, error) {
	if err := c.deliver(ctx); err != nil {
		return handoff.Situation{}, err
	}
	s, err := call(ctx, c, api.Status(), api.Latest{Last: min(last, maxListed)})
	s.Folder = c.Root()
	return s, err
}

// Log gives the history.
func (c *Client) Log(ctx context.Context, key string, last int) (engine.Log, error) {
	return call(ctx, c, api.Log(), api.LogQuery{Key: key, Last: min(last, maxListed)})
}

// Briefed gives the brief, with its text.
func (c *Client) Briefed(ctx context.Context, budget int) (engine.Briefed, error) {
	if err := c.deliver(ctx); err != nil {
		return engine.Briefed{}, err
	}
	return call(ctx, c, api.Brief(), api.BriefQuery{Budget: budget})
}

// Resolve settles an unknown action.
func (c *Client) Resolve(ctx context.Context, r engine.Resolution) (handoff.Action, error) {
	r.Why = c.Redact(r.Why)
	return call(ctx, c, api.Resolve(), r)
}

// Escalate asks a person.
func (c *Client) Escalate(ctx context.Context, a engine.Asking) (*model.Escalation, error) {
	raised, err := call(ctx, c, api.Escalate(), api.Question{
		Question: c.Redact(a.Question), Goal: c.Redact(a.Goal), Tried: c.Redact(a.Tried), Recommendation: c.Redact(a.Recommendation), Task: a.Task,
		Options: c.redacted(a.Options), Action: a.Action, Target: a.Target, Confidence: a.Confidence, Timeout: remote.MillisOf(a.Timeout),
	})
	return raised.Escalation, err
}

func (c *Client) redacted(texts []string) (list []string) {
	for _, text := range texts {
		list = append(list, c.Redact(text))
	}
	return list
}

// AwaitAnswer outlasts a server that is out of reach.
func (c *Client) AwaitAnswer(ctx context.Context, id string) (model.Escalation, error) {
	for {
		r := c.request(api.Awaited().Route, api.QuestionQuery{ID: id, Wait: engine.LongestHold.Milliseconds()})
		r.Hold = engine.LongestHold
		if q, err := exchange[model.Escalation](ctx, c, r); q.Answer != nil || ctx.Err() != nil || err != nil && !unreachable(err) {
			return q, err
		}
	}
}

// asOperator is for what only a person may do.
func asOperator[In, Out any](ctx context.Context, c *Client, doing string, op api.Op[In, Out], in In) (out Out, err error) {
	if err := c.requireOperator(doing); err != nil {
		return out, err
	}
	return call(ctx, c, op, in)
}

// Answer ends a question.
func (c *Client) Answer(ctx context.Context, a engine.Answering) (engine.Answered, error) {
	return asOperator(ctx, c, "answering", api.Answer(), api.Answering{ID: a.ID, Option: a.Option, Note: c.Redact(a.Note), By: a.By, Uses: a.Uses, For: remote.MillisOf(a.For)})
}

// Grant allows an action ahead of time.
func (c *Client) Grant(ctx context.Context, g engine.Granting) (model.Grant, error) {
	return asOperator(ctx, c, "granting", api.Grant(), api.Granting{Action: g.Action, Target: g.Target, Task: g.Task, By: g.By, Uses: g.Uses, For: remote.MillisOf(g.For)})
}

// Grants lists them.
func (c *Client) Grants(ctx context.Context, limit int) ([]model.Grant, error) {
	list, err := call(ctx, c, api.Grants(), api.Latest{Last: min(limit, maxListed)})
	return list.Grants, err
}

// Revoke takes one back.
func (c *Client) Revoke(ctx context.Context, id, by string) (model.Grant, error) {
	return asOperator(ctx, c, "revoking", api.Revoke(), api.Revoking{ID: id, By: by})
}

// Pause stops the agent's actions.
func (c *Client) Pause(ctx context.Context, by, why string) (bool, error) {
	done, err := call(ctx, c, api.Pause(), api.Pausing{By: by, Why: c.Redact(why)})
	return done.Changed, err
}

// Resume lets it go on.
func (c *Client) Resume(ctx context.Context, by, conversation string) (bool, error) {
	done, err := asOperator(ctx, c, "resuming", api.Resume(), api.Resuming{By: by, Conversation: conversation})
	return done.Changed, err
}

// AddTask adds one.
func (c *Client) AddTask(ctx context.Context, t engine.NewTask) (model.Task, error) {
	if err := mustBeText(t.ID, t.Goal); err != nil {
		return model.Task{}, err
	}
	t.Goal, t.Steps, t.Constraints = c.Redact(t.Goal), c.redacted(t.Steps), c.redacted(t.Constraints)
	return call(ctx, c, api.AddTask(), t)
}

// Tasks lists the open ones.
func (c *Client) Tasks(ctx context.Context) (engine.TaskList, error) {
	return call(ctx, c, api.Tasks(), api.Who{})
}

// NextTask gives the current one.
func (c *Client) NextTask(ctx context.Context) (engine.Position, error) {
	return call(ctx, c, api.NextTask(), api.Who{})
}

// ShowTask gives all that is known of one.
func (c *Client) ShowTask(ctx context.Context, id string) (handoff.TaskDetail, error) {
	return call(ctx, c, api.ShowTask(), api.TaskQuery{ID: id})
}

// StartTask takes one up.
func (c *Client) StartTask(ctx context.Context, id string) (model.Task, error) {
	return call(ctx, c, api.StartTask(), api.Named{ID: id})
}

// CancelTask ends one.
func (c *Client) CancelTask(ctx context.Context, id string) (model.Task, error) {
	return call(ctx, c, api.CancelTask(), api.Named{ID: id})
}

// FinishTask closes one.
func (c *Client) FinishTask(ctx context.Context, id string, partial bool) (handoff.Report, error) {
	return call(ctx, c, api.FinishTask(), api.Finishing{ID: id, Partial: partial})
}

// SetTask changes one's place.
func (c *Client) SetTask(ctx context.Context, id string, change engine.TaskChange) (model.Task, error) {
	return call(ctx, c, api.SetTask(), api.Setting{ID: id, TaskChange: change})
}

// StepTask records progress.
func (c *Client) StepTask(ctx context.Context, id string, s model.Step) (engine.Position, error) {
	s.Text, s.Result = c.Redact(s.Text), c.Redact(s.Result)
	return call(ctx, c, api.StepTask(), api.Stepping{Task: id, Step: s})
}

// AddNote keeps one.
func (c *Client) AddNote(ctx context.Context, n model.Note) (handoff.Instruction, error) {
	return call(ctx, c, api.AddNote(), api.Noting{Kind: n.Kind, Text: c.Redact(n.Text), Task: n.Task, Reason: c.Redact(n.Reason), Source: c.Redact(n.Source), Weight: n.Weight})
}

// Notes lists them.
func (c *Client) Notes(ctx context.Context, last int) ([]handoff.Instruction, error) {
	list, err := call(ctx, c, api.Notes(), api.Latest{Last: min(last, maxListed)})
	return list.Notes, err
}

// PinNote makes one hold everywhere.
func (c *Client) PinNote(ctx context.Context, id int64) (model.Note, error) {
	return call(ctx, c, api.PinNote(), api.Numbered{ID: id})
}

// WithdrawNote takes one out of the brief.
func (c *Client) WithdrawNote(ctx context.Context, id int64) (model.Note, error) {
	return call(ctx, c, api.WithdrawNote(), api.Numbered{ID: id})
}

// Acknowledge shows that the brief was read.
func (c *Client) Acknowledge(ctx context.Context, a handoff.Ack) (engine.Acknowledged, error) {
	return call(ctx, c, api.Ack(), api.Acking{Ack: a})
}

// AdmitLoss says that the agent cannot find its place.
func (c *Client) AdmitLoss(ctx context.Context, words string) (engine.Acknowledged, error) {
	return call(ctx, c, api.Ack(), api.Acking{Lost: true, Words: c.Redact(words)})
}
