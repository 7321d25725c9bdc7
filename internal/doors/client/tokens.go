package client

import (
	"context"
	"time"

	"github.com/backstay/backstay/internal/doors/api"
	"github.com/backstay/backstay/internal/engine"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/remote"
)

func ofFleet[Out any](ctx context.Context, c *Client, r api.Route, in any) (out Out, err error) {
	if err := c.requireOperator("managing tokens"); err != nil {
		return out, err
	}
	out, _, err = send[Out](ctx, c, c.requestUnder(api.OfFleet, r, in))
	return out, err
}

// CreateToken is the fleet's. The server signs it with this client's token.
func (c *Client) CreateToken(ctx context.Context, n engine.NewToken, _ string) (engine.Issued, error) {
	return ofFleet[engine.Issued](ctx, c, api.CreateToken, n)
}

// RotateToken is the fleet's.
func (c *Client) RotateToken(ctx context.Context, id string, grace time.Duration, _ string) (engine.Issued, error) {
	return ofFleet[engine.Issued](ctx, c, api.RotateToken, api.Rotating{ID: id, Grace: remote.MillisOf(grace)})
}

// RevokeToken is the fleet's.
func (c *Client) RevokeToken(ctx context.Context, id string) (model.Token, error) {
	return ofFleet[model.Token](ctx, c, api.RevokeToken, api.Named{ID: id})
}

// Tokens is the fleet's.
func (c *Client) Tokens(ctx context.Context, after string, limit int) ([]model.Token, error) {
	page, err := ofFleet[api.TokenPage](ctx, c, api.ListTokens, api.Page{After: after, Limit: limit})
	return page.Tokens, err
}
