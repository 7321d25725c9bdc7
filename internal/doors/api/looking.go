package api

import (
	"context"

	"github.com/backstay/backstay/internal/engine"
	"github.com/backstay/backstay/internal/pure/config"
	"github.com/backstay/backstay/internal/pure/handoff"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/policy"
)

// Latest asks for the end of a list.
type Latest struct {
	Who
	Last int `query:"last" minimum:"0" maximum:"10000" default:"100"`
}

// Status is status --json.
func Status() Op[Latest, handoff.Situation] {
	return get("/status", "What is confirmed, what is unknown and what is safe to do next",
		func(e *engine.Engine, ctx context.Context, in Latest) (handoff.Situation, error) {
			return e.Status(ctx, in.Last)
		})
}

// BriefQuery may set another budget.
type BriefQuery struct {
	Who
	Budget int `query:"budget" minimum:"0" maximum:"100000" doc:"In tokens."`
}

// Brief is what a restarted agent is told.
func Brief() Op[BriefQuery, engine.Briefed] {
	return get("/brief", "What a restarted agent is told",
		func(e *engine.Engine, ctx context.Context, in BriefQuery) (engine.Briefed, error) {
			return e.Briefed(ctx, in.Budget)
		})
}

// LogQuery may name one action.
type LogQuery struct {
	Who
	Key  string `query:"key"`
	Last int    `query:"last" minimum:"0" maximum:"10000" default:"100"`
}

// Log is log --json.
func Log() Op[LogQuery, engine.Log] {
	return get("/log", "The latest events, or all that is known of one action",
		func(e *engine.Engine, ctx context.Context, in LogQuery) (engine.Log, error) {
			return e.Log(ctx, in.Key, in.Last)
		})
}

// EventQuery picks a page of events.
type EventQuery struct {
	Who
	After int64 `query:"after" minimum:"0" doc:"The seq of the last event that the caller has."`
	Limit int   `query:"limit" minimum:"1" maximum:"1000" default:"100"`
}

// EventPage is one. It is the last if it is shorter than the limit.
type EventPage struct {
	Events []model.Event `json:"events"`
}

// Events pages through the history.
func Events() Op[EventQuery, EventPage] {
	return get("/events", "List events, oldest first", func(e *engine.Engine, ctx context.Context, in EventQuery) (page EventPage, err error) {
		page.Events, err = e.EventsAfter(ctx, in.After, in.Limit)
		return page, err
	})
}

// InForce is what a caller keeps a copy of, for when the server is out of reach. It has no channel, whose address may be private.
type InForce struct {
	Name     string            `json:"name"`
	Revision int64             `json:"revision"`
	Agent    config.Agent      `json:"agent"`
	Policy   policy.Policy     `json:"policy"`
	Scripts  map[string]string `json:"scripts,omitempty"`
}

// Rules gives it.
func Rules() Op[Who, InForce] {
	return get("/rules", "The pinned rules", func(e *engine.Engine, _ context.Context, _ Who) (InForce, error) {
		return InForce{e.Name(), e.Revision(), e.Settings(), e.Policy(), e.PinnedScripts()}, nil
	})
}
