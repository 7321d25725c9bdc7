package api

import (
	"net/http"

	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/remote"
)

// OfFleet begins the path of every route that is about the whole store.
const OfFleet = "/v1"

// Page picks one of a list that is in the order of its names or ids.
type Page struct {
	After string `query:"after" doc:"The last of the page before."`
	Limit int    `query:"limit" minimum:"1" maximum:"1000" default:"100"`
}

// AgentPage is one of names.
type AgentPage struct {
	Agents []string `json:"agents"`
}

// TokenPage is one of tokens.
type TokenPage struct {
	Tokens []model.Token `json:"tokens"`
}

// Rotating names a token, and how long it is still to work.
type Rotating struct {
	ID    string        `json:"id" required:"true"`
	Grace remote.Millis `json:"grace_ms,omitempty" minimum:"0"`
}

// The routes that need no agent to be there.
var (
	PinRules    = Route{Method: http.MethodPut, Path: "/rules", Summary: "Set an agent up, or pin other rules", Scope: model.ScopeOperator, Large: true}
	ListAgents  = Route{Method: http.MethodGet, Path: "/agents", Summary: "List the agents' names", Scope: model.ScopeRead, Repeatable: true}
	ListTokens  = Route{Method: http.MethodGet, Path: "/tokens", Summary: "List the tokens", Scope: model.ScopeOperator, Repeatable: true}
	CreateToken = Route{Method: http.MethodPost, Path: "/tokens", Summary: "Make a token", Scope: model.ScopeOperator}
	RotateToken = Route{Method: http.MethodPost, Path: "/tokens/rotate", Summary: "Replace a token", Scope: model.ScopeOperator}
	RevokeToken = Route{Method: http.MethodPost, Path: "/tokens/revoke", Summary: "End a token", Scope: model.ScopeOperator, Repeatable: true}
)
