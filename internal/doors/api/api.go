// Package api is the HTTP API's table of routes. The server serves each, and the client calls each, from the one entry.
package api

import (
	"context"
	"net/http"

	"github.com/backstay/backstay/internal/engine"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/remote"
)

const (
	// OfAgent begins the path of every route that is about one agent.
	OfAgent = "/v1/agents/{agent}"
	// Own stands for the agent that the token is for.
	Own = "-"
	// RevisionHeader is on an answer, and changes when the agent's rules do.
	RevisionHeader = "Backstay-Revision"
)

// Route is what the two sides agree on.
type Route struct {
	Method, Path, Summary string
	Scope                 model.TokenScope
	// Large lets the body hold an output.
	Large bool
	// Repeatable means that it is safe to send again when its answer is lost.
	Repeatable bool
}

// Op is a route with its types. The In of a GET is its query, and that of any other its body.
type Op[In, Out any] struct {
	Route
	Call func(*engine.Engine, context.Context, In) (Out, error)
}

// Who says which agent a request is about, and which of its runs, tasks and conversations it comes from.
type Who struct {
	Agent        string `path:"agent" doc:"The agent's name, or - for the token's own."`
	Epoch        int64  `header:"Backstay-Epoch" minimum:"0" doc:"That of the caller's run. A stale one changes nothing."`
	Task         string `header:"Backstay-Task" doc:"The caller's task, percent-encoded."`
	Conversation string `header:"Backstay-Conversation" doc:"The caller's conversation, percent-encoded."`
	Claim        string `header:"Backstay-Claim" doc:"The claim on a queued task that the caller works under."`
}

// Caller lets a generic handler find the Who in a query.
func (w Who) Caller() Who { return w }

// Query is the input of a GET.
type Query interface{ Caller() Who }

// Nothing is the input or the output of a route that has none.
type Nothing struct{}

func get[In Query, Out any](path, summary string, call func(*engine.Engine, context.Context, In) (Out, error)) Op[In, Out] {
	return Op[In, Out]{Route{Method: http.MethodGet, Path: path, Summary: summary, Scope: model.ScopeRead, Repeatable: true}, call}
}

func post[In, Out any](path, summary string, call func(*engine.Engine, context.Context, In) (Out, error)) Op[In, Out] {
	return Op[In, Out]{Route{Method: http.MethodPost, Path: path, Summary: summary, Scope: model.ScopeAgent}, call}
}

func (o Op[In, Out]) large() Op[In, Out] {
	o.Large = true
	return o
}

func (o Op[In, Out]) repeatable() Op[In, Out] {
	o.Repeatable = true
	return o
}

func (o Op[In, Out]) forOperators() Op[In, Out] {
	o.Scope = model.ScopeOperator
	return o
}

type holderKey struct{}

// WithHolder notes whose token a request has.
func WithHolder(ctx context.Context, t model.Token) context.Context {
	return context.WithValue(ctx, holderKey{}, t)
}

// Holder is the request's token.
func Holder(ctx context.Context) model.Token {
	t, _ := ctx.Value(holderKey{}).(model.Token)
	return t
}

// Signed names who decided, for the record. Only the token is proved.
func Signed(ctx context.Context, claimed string) string {
	t := Holder(ctx)
	if claimed == "" {
		return t.Name + " (token " + t.ID + ")"
	}
	return claimed + " (token " + t.ID + ", " + t.Name + ")"
}

// Problem is the body of every refusal, by RFC 9457.
type Problem struct {
	Status int    `json:"status"`
	Title  string `json:"title"`
	Detail string `json:"detail" doc:"What happened, and the next step."`
	Code   string `json:"code" doc:"Which kind of refusal it is."`
	// Exit is the exit code that the same refusal has at the command line.
	Exit int `json:"exit"`
	// Awaiting means that a person can still end it, and Paused that a loop guard has stopped the conversation.
	Awaiting bool `json:"awaiting,omitempty"`
	Paused   bool `json:"paused,omitempty"`
	// Needs is what to find out on the caller's machine, and send as site.answers with the same request.
	Needs []remote.Query `json:"needs,omitempty"`
}

func (p *Problem) Error() string { return p.Detail }

// GetStatus is how the server's framework asks.
func (p *Problem) GetStatus() int { return p.Status }

// ContentType is the same.
func (*Problem) ContentType(string) string { return "application/problem+json" }

// The codes that are not a class of the engine's.
const (
	Invalid      = "invalid"
	Unauthorized = "unauthorized"
	Forbidden    = "forbidden"
	TooFast      = "too_fast"
	NeedsSite    = "needs_site"
)

// Class is one kind of refusal, as each side knows it.
type Class struct {
	Err          error
	Code         string
	Status, Exit int
}

// Classes lists them. Where an error is of several, the first counts.
func Classes() []Class {
	return []Class{
		{model.ErrFenced, "fenced", http.StatusConflict, model.ExitFenced},
		{model.ErrKeyConflict, "key_conflict", http.StatusConflict, model.ExitKeyConflict},
		{model.ErrUnacknowledged, "unacknowledged", http.StatusConflict, model.ExitUnacknowledged},
		{model.ErrApproval, "approval", http.StatusConflict, model.ExitApproval},
		{model.ErrBreaker, "breaker", http.StatusConflict, model.ExitBreaker},
		{model.ErrUnknown, "unknown", http.StatusConflict, model.ExitUnknown},
		{model.ErrFailed, "failed", http.StatusConflict, model.ExitOwnFailure},
		{model.ErrOutputLost, "output_lost", http.StatusConflict, model.ExitOutputLost},
		{model.ErrNoAgent, "no_agent", http.StatusNotFound, model.ExitOwnFailure},
		{model.ErrInternal, "internal", http.StatusInternalServerError, model.ExitOwnFailure},
		{model.ErrStore, "store", http.StatusServiceUnavailable, model.ExitOwnFailure},
	}
}
