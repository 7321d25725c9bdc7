package model

import "time"

// Token is the right to use the API. Its secret is never stored.
type Token struct {
	ID    string     `json:"id"`
	Name  string     `json:"name"`
	Scope TokenScope `json:"scope"`
	// Agent, if set, is the only one that it reaches.
	Agent     string    `json:"agent,omitempty"`
	By        string    `json:"by"`
	CreatedAt time.Time `json:"created_at"`
	ExpiresAt time.Time `json:"expires_at,omitzero"`
	RevokedAt time.Time `json:"revoked_at,omitzero"`
}

// TokenScope says what a token may do. Each allows all that those before it do.
type TokenScope string

// The scopes.
const (
	ScopeRead     TokenScope = "read"
	ScopeAgent    TokenScope = "agent"
	ScopeOperator TokenScope = "operator"
)

// Covers reports whether a token of this scope may do what needs another.
func (s TokenScope) Covers(needed TokenScope) bool {
	return s == ScopeOperator || s == needed || s == ScopeAgent && needed == ScopeRead
}

// Valid reports whether it has neither expired nor been revoked.
func (t Token) Valid(now time.Time) bool {
	return t.RevokedAt.IsZero() && (t.ExpiresAt.IsZero() || now.Before(t.ExpiresAt))
}
