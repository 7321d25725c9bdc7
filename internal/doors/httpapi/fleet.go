package httpapi

import (
	"context"

	"github.com/danielgtaylor/huma/v2"

	"github.com/backstay/backstay/internal/doors/api"
	"github.com/backstay/backstay/internal/engine"
	"github.com/backstay/backstay/internal/pure/model"
)

type body[T any] struct{ Body T }

// ofAll adds a route that only a token for every agent may use.
func ofAll[In, Out any](t table, r api.Route, call func(context.Context, *In) (Out, error)) {
	huma.Register(t.API, t.operation(r, api.OfFleet), func(ctx context.Context, in *In) (*body[Out], error) {
		out, err := call(ctx, in)
		if err != nil {
			return nil, t.refusal(ctx, err)
		}
		return &body[Out]{out}, nil
	})
}

func (t table) ofFleet() {
	f := t.fleet
	ofAll(t, api.ListAgents, func(ctx context.Context, in *api.Page) (page api.AgentPage, err error) {
		page.Agents, err = f.Agents(ctx, in.After, in.Limit)
		return page, err
	})
	ofAll(t, api.ListTokens, func(ctx context.Context, in *api.Page) (page api.TokenPage, err error) {
		page.Tokens, err = f.Tokens(ctx, in.After, in.Limit)
		return page, err
	})
	ofAll(t, api.CreateToken, func(ctx context.Context, in *body[engine.NewToken]) (engine.Issued, error) {
		return f.CreateToken(ctx, in.Body, api.Signed(ctx, ""))
	})
	ofAll(t, api.RotateToken, func(ctx context.Context, in *body[api.Rotating]) (engine.Issued, error) {
		return f.RotateToken(ctx, in.Body.ID, in.Body.Grace.Duration(), api.Signed(ctx, ""))
	})
	ofAll(t, api.RevokeToken, func(ctx context.Context, in *body[api.Named]) (model.Token, error) {
		return f.RevokeToken(ctx, in.Body.ID)
	})

	huma.Register(t.API, t.operation(api.PinRules, api.OfAgent), func(ctx context.Context, in *withBody[engine.Pinning]) (*body[api.Nothing], error) {
		name, err := permit(ctx, api.PinRules.Scope, in.Agent)
		if err == nil {
			err = f.Pin(ctx, name, in.Body, api.Holder(ctx).Agent == "", api.Signed(ctx, ""))
		}
		if err != nil {
			return nil, t.refusal(ctx, err)
		}
		return &body[api.Nothing]{}, nil
	})
}
