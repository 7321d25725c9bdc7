package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/backstay/backstay/internal/capabilities/token"
	"github.com/backstay/backstay/internal/pure/config"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/remote"
	"github.com/backstay/backstay/internal/storage/store"
)

// NewToken is what a token is made from.
type NewToken struct {
	Scope model.TokenScope `json:"scope" required:"true" enum:"operator,agent,read"`
	Agent string           `json:"agent,omitempty" doc:"The only agent that it reaches. An agent's token must name one."`
	Name  string           `json:"name,omitempty" doc:"Who holds it, for the record."`
	For   remote.Millis    `json:"for_ms,omitempty" minimum:"0" doc:"How long it lasts. Without this, until it is revoked."`
}

// Issued is a token with its secret, which is shown only now.
type Issued struct {
	model.Token
	Secret string `json:"token"`
}

const maxTokenLife = 100 * 365 * 24 * time.Hour

// CreateToken makes one. The agent need not be there yet.
func (f *Fleet) CreateToken(ctx context.Context, n NewToken, by string) (made Issued, err error) {
	switch {
	case !slices.Contains([]model.TokenScope{model.ScopeOperator, model.ScopeAgent, model.ScopeRead}, n.Scope):
		return made, fmt.Errorf("a token's scope is operator, agent or read, and not %.40q.\nGive one with --scope", n.Scope)
	case n.Scope == model.ScopeAgent && n.Agent == "":
		return made, errors.New("an agent's token is for one agent.\nName it with --agent")
	case n.Agent != "" && config.CheckName(n.Agent) != nil:
		return made, config.CheckName(n.Agent)
	}
	if err := f.base.checkName("name", n.Name); err != nil {
		return made, err
	}
	made.Token = model.Token{Name: cmp.Or(strings.TrimSpace(n.Name), n.Agent, string(n.Scope)), Scope: n.Scope, Agent: n.Agent, By: by}
	made.Secret = token.New(&made.Token)
	return made, f.base.store.Write(ctx, store.Durable, func(tx *store.Tx) error {
		if made.CreatedAt = tx.Now(); n.For > 0 {
			made.ExpiresAt = made.CreatedAt.Add(min(n.For.Duration(), maxTokenLife))
		}
		return token.Add(tx, made.Token, made.Secret)
	})
}

func tokenWithID(tx *store.Tx, id string) (model.Token, error) {
	t, found, err := token.Get(tx, strings.ToLower(strings.ToValidUTF8(strings.ReplaceAll(id, "\x00", ""), "")))
	if err == nil && !found {
		err = errors.New("no token has that id.\nList the ids with: backstay token list") // what was given may be a secret
	}
	return t, err
}

// RotateToken makes a token like another, with as long a life, and lets the old one work for a grace.
func (f *Fleet) RotateToken(ctx context.Context, id string, grace time.Duration, by string) (made Issued, err error) {
	err = f.base.store.Write(ctx, store.Durable, func(tx *store.Tx) error {
		old, err := tokenWithID(tx, id)
		now := tx.Now()
		if err == nil && !old.Valid(now) {
			err = errors.New("that token has expired or was revoked.\nMake another with: backstay token create")
		}
		if err != nil {
			return err
		}
		made.Token = model.Token{Name: old.Name, Scope: old.Scope, Agent: old.Agent, By: by, CreatedAt: now}
		if made.Secret = token.New(&made.Token); !old.ExpiresAt.IsZero() {
			made.ExpiresAt = now.Add(old.ExpiresAt.Sub(old.CreatedAt))
		}
		if end := now.Add(min(grace, maxTokenLife)); old.ExpiresAt.IsZero() || end.Before(old.ExpiresAt) {
			old.ExpiresAt = end
		}
		return cmp.Or(token.Add(tx, made.Token, made.Secret), token.Put(tx, old))
	})
	return made, err
}

// RevokeToken takes effect on every server with its next request.
func (f *Fleet) RevokeToken(ctx context.Context, id string) (t model.Token, err error) {
	err = f.base.store.Write(ctx, store.Durable, func(tx *store.Tx) error {
		if t, err = tokenWithID(tx, id); err != nil || !t.RevokedAt.IsZero() {
			return err
		}
		t.RevokedAt = tx.Now()
		return token.Put(tx, t)
	})
	return t, err
}

// Tokens lists up to limit whose ids follow one.
func (f *Fleet) Tokens(ctx context.Context, after string, limit int) (tokens []model.Token, err error) {
	err = f.base.store.Read(ctx, func(tx *store.Tx) error {
		tokens, err = token.After(tx, after, limit)
		return err
	})
	return tokens, err
}

// Authenticate finds the token of a secret, if it still holds.
func (f *Fleet) Authenticate(ctx context.Context, secret string) (t model.Token, valid bool, err error) {
	err = f.base.store.Read(ctx, func(tx *store.Tx) error {
		t, valid, err = token.Holding(tx, secret)
		valid = valid && t.Valid(tx.Now())
		return err
	})
	return t, valid, err
}
