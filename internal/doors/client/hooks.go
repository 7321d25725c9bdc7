package client

import (
	"context"
	"time"

	"github.com/backstay/backstay/internal/doors/api"
	"github.com/backstay/backstay/internal/engine"
	judged "github.com/backstay/backstay/internal/pure/call"
	"github.com/backstay/backstay/internal/pure/model"
)

// BeforeCall is the engine's.
func (c *Client) BeforeCall(ctx context.Context, tool engine.ToolCall, settleBy time.Time) (judged.Answer, error) {
	if err := c.deliver(ctx); err != nil {
		return judged.Answer{}, err
	}
	in := api.Calling{ToolCall: tool, Site: c.Site(tool.Command, string(tool.Input))}
	return informing(ctx, c, &in.Site, settleBy, func() (judged.Answer, error) { return call(ctx, c, api.BeforeCall(), in) })
}

// AfterCall is the engine's.
func (c *Client) AfterCall(ctx context.Context, r engine.CallResult, settleBy time.Time) (string, error) {
	return c.returned(ctx, api.Returning{CallResult: r}, settleBy)
}

// LateResult is the engine's.
func (c *Client) LateResult(ctx context.Context, r engine.CallResult, settleBy time.Time) (string, error) {
	return c.returned(ctx, api.Returning{CallResult: r, Late: true}, settleBy)
}

func (c *Client) returned(ctx context.Context, in api.Returning, settleBy time.Time) (string, error) {
	in.Output, in.OutputInfo = c.Storable(in.Output, in.OutputInfo)
	complaint, _ := c.Storable([]byte(in.Complaint), model.OutputInfo{})
	in.Complaint = string(complaint)
	q := c.request(api.AfterCall().Route, in)
	told, err := exchange[api.News](ctx, c, q)
	if undelivered(err) {
		_ = c.keep(q) // otherwise it is unknown, which is safe
	}
	found := len(told.Unknown) > 0
	slow, cancel := context.WithDeadline(ctx, settleBy)
	defer cancel()
	for _, key := range told.Unknown {
		state, _, _ := c.settle(slow, key, time.Time{})
		found = found && state == model.Confirmed
	}
	if found {
		return "backstay: what this call guards did happen: its probe found it. Do not repeat it.", nil
	}
	return told.News, err
}

// OpenCalls is the engine's.
func (c *Client) OpenCalls(ctx context.Context, conversation string) ([]engine.OpenCall, error) {
	q := c.request(api.OpenCalls().Route, api.Who{})
	q.Conversation = conversation
	open, err := exchange[api.OpenCallList](ctx, c, q)
	for i := range open.Calls {
		open.Calls[i].Transcript = engine.LocalTranscript(open.Calls[i].Transcript)
	}
	return open.Calls, err
}

func (c *Client) turn(ctx context.Context, v engine.Visit, m api.Moment, text string) (api.News, error) {
	return call(ctx, c, api.Turn(), api.Turning{Visit: v, Moment: m, Text: c.Redact(text)})
}

// ConversationStarted is the engine's.
func (c *Client) ConversationStarted(ctx context.Context, v engine.Visit, compacted bool) (brief, restored string, err error) {
	if _, err := c.Pass(ctx); undelivered(err) && ctx.Err() == nil {
		return "", "", err
	}
	told, err := c.turn(context.WithoutCancel(ctx), v, map[bool]api.Moment{false: api.Started, true: api.Compacted}[compacted], "")
	return told.News, told.Notice, err
}

// Prompted is the engine's.
func (c *Client) Prompted(ctx context.Context, v engine.Visit, prompt string) (string, error) {
	told, err := c.turn(ctx, v, api.Prompted, prompt)
	return told.News, err
}

// Reminder is the engine's.
func (c *Client) Reminder(ctx context.Context, v engine.Visit) (string, error) {
	told, err := c.turn(ctx, v, api.Reminded, "")
	return told.News, err
}

// CheckClaim is the engine's.
func (c *Client) CheckClaim(ctx context.Context, v engine.Visit, lastWords string) string {
	told, _ := c.turn(ctx, v, api.Claimed, lastWords) // the end of the turn meets the same fault
	return told.News
}

// TurnEnded is the engine's.
func (c *Client) TurnEnded(ctx context.Context, v engine.Visit, finished bool) error {
	_, err := c.turn(ctx, v, map[bool]api.Moment{false: api.Stopped, true: api.Finished}[finished], "")
	return err
}

// BeforeCompaction has nothing to do, as a server keeps no checkpoints.
func (*Client) BeforeCompaction(context.Context, engine.Visit) string { return "" }

// Visited has nothing to do, as a server keeps no heartbeats.
func (*Client) Visited(context.Context) {}
