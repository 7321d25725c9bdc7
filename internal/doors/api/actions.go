package api

import (
	"context"

	"github.com/backstay/backstay/internal/engine"
	"github.com/backstay/backstay/internal/pure/handoff"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/remote"
)

// Asking is an ask, with what the rules need to know of a command's machine.
type Asking struct {
	remote.Ask
	Site remote.Site `json:"site,omitzero"`
}

// Ask takes one step towards an effect.
func Ask() Op[Asking, remote.Reply] {
	return post("/actions/ask", "Ask to make an effect: run it, take its recorded result, or look at an earlier attempt",
		func(e *engine.Engine, ctx context.Context, in Asking) (remote.Reply, error) {
			return e.At(in.Site).Ask(ctx, in.Ask)
		}).large().repeatable()
}

// Report ends an attempt.
func Report() Op[remote.Report, remote.Reported] {
	return post("/actions/report", "Say how an attempt ended", (*engine.Engine).TakeReport).large().repeatable()
}

// Attend keeps an attempt attended.
func Attend() Op[remote.Attending, Nothing] {
	return post("/actions/attend", "Say, every ten seconds, that an attempt is still running",
		func(e *engine.Engine, ctx context.Context, in remote.Attending) (Nothing, error) {
			return Nothing{}, e.Attend(ctx, in)
		})
}

// Look takes one step in settling an action.
func Look() Op[remote.Looking, remote.Reply] {
	return post("/actions/look", "Settle an open action with its recorded probe", (*engine.Engine).Look).large().repeatable()
}

// Keys are those of some actions.
type Keys struct {
	Keys []string `json:"keys"`
}

// OpenKeys lists what there is to look at.
func OpenKeys() Op[Who, Keys] {
	return get("/actions/open", "List the keys of the actions that are running or unknown", func(e *engine.Engine, ctx context.Context, _ Who) (Keys, error) {
		keys, err := e.OpenKeys(ctx)
		return Keys{keys}, err
	})
}

// ActionQuery picks a page of actions.
type ActionQuery struct {
	Who
	State  string `query:"state" enum:"waiting,denied,running,confirmed,failed,unknown,compensated,expired,ended"`
	Cursor int64  `query:"cursor" minimum:"0" doc:"The last page's next."`
	Limit  int    `query:"limit" minimum:"1" maximum:"1000" default:"100"`
}

// ActionPage is one.
type ActionPage struct {
	Actions []handoff.Action `json:"actions"`
	Next    int64            `json:"next,omitempty"`
}

// Actions pages through the ledger.
func Actions() Op[ActionQuery, ActionPage] {
	return get("/actions", "List keyed and guarded actions, newest first", func(e *engine.Engine, ctx context.Context, in ActionQuery) (page ActionPage, err error) {
		var states []model.State
		if in.State != "" {
			states = append(states, model.State(in.State))
		}
		page.Actions, page.Next, err = e.ActionsBefore(ctx, states, in.Cursor, in.Limit)
		return page, err
	})
}

// Resolve takes a word on an unknown action. The engine lets an agent give it only where a rule does.
func Resolve() Op[engine.Resolution, handoff.Action] {
	return post("/actions/resolve", "Settle an unknown action on a person's word", func(e *engine.Engine, ctx context.Context, in engine.Resolution) (handoff.Action, error) {
		in.By = Signed(ctx, in.By)
		return e.Resolve(ctx, in)
	})
}
