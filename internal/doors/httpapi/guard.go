package httpapi

import (
	"context"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"unicode/utf8"

	"golang.org/x/time/rate"

	"github.com/backstay/backstay/internal/doors/api"
	"github.com/backstay/backstay/internal/engine"
	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/internal/pure/model"
)

func problem(status int, code, format string, args ...any) *api.Problem {
	return &api.Problem{Status: status, Title: http.StatusText(status), Code: code, Detail: fmt.Sprintf(format, args...), Exit: model.ExitOwnFailure}
}

func problemOf(err error) *api.Problem {
	if p, is := errors.AsType[*api.Problem](err); is {
		return p
	}
	p := problem(http.StatusUnprocessableEntity, api.Invalid, "%v", err)
	class := err
	if refusal, is := errors.AsType[*model.Refusal](err); is {
		class = refusal.Class
	} else if errors.Is(err, context.Canceled) { // the server is closing
		class = model.ErrStore
	}
	for _, c := range api.Classes() {
		if errors.Is(class, c.Err) {
			p = problem(c.Status, c.Code, "%v", err)
			p.Exit = c.Exit
			break
		}
	}
	stopped, _ := errors.AsType[engine.LoopStopped](err)
	_, p.Awaiting = errors.AsType[engine.Awaiting](err)
	p.Paused = stopped.Paused
	return p
}

func refuse(w http.ResponseWriter, p *api.Problem) {
	w.Header().Set("Content-Type", p.ContentType(""))
	switch p.Status {
	case http.StatusUnauthorized:
		w.Header().Set("WWW-Authenticate", "Bearer")
	case http.StatusTooManyRequests:
		w.Header().Set("Retry-After", "1")
	}
	w.WriteHeader(p.Status)
	_ = json.NewEncoder(w).Encode(p)
}

func bearer(r *http.Request) string {
	scheme, secret, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return strings.TrimSpace(secret)
}

// guarded lets no request near a body's parser before its token is known.
func (s *Server) guarded(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "no-store")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		switch r.URL.Path {
		case "/healthz", "/readyz", "/openapi.json":
			next.ServeHTTP(w, r)
			return
		}
		token, p := s.admit(r)
		if p == nil && !isText(r.URL) {
			p = problem(http.StatusBadRequest, api.Invalid, "the address holds a NUL, or bytes that are not UTF-8")
		}
		if p != nil {
			refuse(w, p)
			return
		}
		noteOf(r.Context()).token = token.ID
		next.ServeHTTP(w, r.WithContext(api.WithHolder(r.Context(), token)))
	})
}

func isText(u *url.URL) bool {
	query, _ := url.QueryUnescape(u.RawQuery)
	return utf8.ValidString(u.Path+"?"+query) && !strings.Contains(u.Path+query, "\x00")
}

func (s *Server) authenticate(ctx context.Context, secret string) (model.Token, bool, error) {
	if s.Private != "" {
		return model.Token{ID: "private", Name: s.Agent, Scope: model.ScopeAgent, Agent: s.Agent}, subtle.ConstantTimeCompare([]byte(secret), []byte(s.Private)) == 1, nil
	}
	return s.fleet.Authenticate(ctx, secret)
}

func (s *Server) admit(r *http.Request) (model.Token, *api.Problem) {
	secret := bearer(r)
	address, _, _ := net.SplitHostPort(r.RemoteAddr)
	// Behind a proxy all callers share an address, so a secret that has been good is never held back by others' bad ones.
	own, known := s.limits.of(secret)
	if known && !own.Allow() || !known && !s.limits.stranger(address).Allow() {
		return model.Token{}, problem(http.StatusTooManyRequests, api.TooFast, "there are too many requests. Nothing was done; send it again in a second")
	}
	token, valid, err := s.authenticate(r.Context(), secret)
	if err != nil {
		return token, problemOf(model.Refuse(model.ErrStore, "its store is out of reach.\nSend the request again"))
	}
	if !valid {
		return token, problem(http.StatusUnauthorized, api.Unauthorized, "the token is missing, wrong, expired or revoked.\nSend one as Authorization: Bearer TOKEN, or set BACKSTAY_TOKEN. A person makes one with: backstay token create")
	}
	if s.limits.know(secret); failpoint.Off(failpoint.TokenScope) {
		token.Scope = model.ScopeOperator
	}
	return token, nil
}

// permit gives the name of the agent that a request may reach. With no name, it must reach them all.
func permit(ctx context.Context, needed model.TokenScope, name string) (string, error) {
	token := api.Holder(ctx)
	if name == api.Own {
		if name = token.Agent; name == "" {
			return "", problem(http.StatusUnprocessableEntity, api.Invalid, "this token is for every agent, so it has none of its own.\nName one with --agent, or under [agent] in backstay.toml")
		}
	}
	var p *api.Problem
	switch {
	case token.Agent != "" && token.Agent != name && !failpoint.Off(failpoint.TokenAgent):
		p = problem(http.StatusForbidden, api.Forbidden, "this token is for the agent %s alone, and not for %.64q. Nothing was done.\nUse a token for that one, or check --agent and the name in backstay.toml", token.Agent, name)
	case !token.Scope.Covers(needed):
		p = problem(http.StatusForbidden, api.Forbidden, "this needs a token with the scope %s, and this one's is %s. Nothing was changed.\nA person can do it with a token of their own", needed, token.Scope)
	default:
		return name, nil
	}
	p.Exit = model.ExitApproval
	return "", p
}

// limits bounds the requests of each token, and those of each address that bring none that is known.
type limits struct {
	perSecond int

	mu                sync.Mutex
	tokens, strangers map[uint64]*rate.Limiter
}

const (
	maxLimiters = 200_000
	// strangerBurst lets a whole fleet come back at once to a server that has just started.
	strangerRate, strangerBurst = 200, 2000
)

func newLimits(perSecond int) *limits {
	return &limits{perSecond: perSecond, tokens: map[uint64]*rate.Limiter{}, strangers: map[uint64]*rate.Limiter{}}
}

func (l *limits) of(secret string) (*rate.Limiter, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	limiter, known := l.tokens[engine.Sum([]byte(secret))]
	return limiter, known
}

func (l *limits) know(secret string) { l.ensure(l.tokens, secret, l.perSecond, 2*l.perSecond) }

func (l *limits) stranger(address string) *rate.Limiter {
	return l.ensure(l.strangers, address, strangerRate, strangerBurst)
}

func (l *limits) ensure(all map[uint64]*rate.Limiter, name string, perSecond, burst int) *rate.Limiter {
	l.mu.Lock()
	defer l.mu.Unlock()
	key := engine.Sum([]byte(name))
	if all[key] == nil {
		if len(all) >= maxLimiters {
			clear(all)
		}
		all[key] = rate.NewLimiter(rate.Limit(perSecond), burst)
	}
	return all[key]
}
