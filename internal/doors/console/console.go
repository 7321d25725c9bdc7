// Package console is the web console: pages that are rendered here, and plain forms that decide.
// It keeps nothing between requests but counts, so any number of servers can share a store.
//
// A browser sends a cookie to every port of its host, and an agent's own server may be on one. So a login has two
// halves. Its key is in the path of every page, and its secret is in a cookie for that path alone.
package console

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"path"
	"strings"

	"github.com/backstay/backstay/internal/doors/answerpage"
	"github.com/backstay/backstay/internal/engine"
	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/internal/pure/markup"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/plain"
)

// Options says how to serve.
type Options struct {
	// URL is where people reach it, if that is known. Its host is answered to, and its path begins every link.
	URL string
	// Tell hears of the store's faults.
	Tell func(string)
}

type console struct {
	fleet *engine.Fleet
	tell  func(string)
	// closing ends the requests that wait.
	closing context.Context
	// host and prefix are those of Options.URL.
	host, prefix string
	origins      *http.CrossOriginProtection
	limits       limits
	answers      http.Handler
	pages        *http.ServeMux
}

// New serves the console, and the pages behind notifications' links. Requests that wait end with ctx.
func New(ctx context.Context, f *engine.Fleet, o Options) http.Handler {
	c := &console{fleet: f, tell: o.Tell, closing: ctx, origins: http.NewCrossOriginProtection(), answers: answerpage.New(f, o.Tell), pages: http.NewServeMux()}
	if public, err := url.Parse(o.URL); err == nil && public.Host != "" {
		c.host, c.prefix = public.Hostname(), strings.TrimSuffix(public.EscapedPath(), "/")
		_ = c.origins.AddTrustedOrigin(public.Scheme + "://" + public.Host) // a proxy may send another Host
	}
	for pattern, show := range map[string]func(*visit) (page, error){
		"GET /{$}":     (*visit).needs,
		"GET /agents":  (*visit).agents,
		"GET /pulse":   (*visit).pulse,
		"GET /frame":   (*visit).emptyFrame,
		"POST /logout": (*visit).logOut,
		"/":            func(*visit) (page, error) { return page{}, errNoPage },

		"GET /agents/{agent}":             (*visit).overview,
		"GET /agents/{agent}/timeline":    (*visit).timeline,
		"GET /agents/{agent}/action":      (*visit).action,
		"POST /agents/{agent}/action":     (*visit).resolve,
		"GET /agents/{agent}/question":    (*visit).question,
		"POST /agents/{agent}/question":   (*visit).answer,
		"GET /agents/{agent}/checkpoints": (*visit).checkpoints,
		"GET /agents/{agent}/diff":        (*visit).diff,
		"GET /agents/{agent}/rollback":    (*visit).preview,
		"POST /agents/{agent}/rollback":   (*visit).rollBack,
		"POST /agents/{agent}/undo":       (*visit).undo,
		"GET /agents/{agent}/forks":       (*visit).forks,
		"GET /agents/{agent}/tasks":       (*visit).tasks,
		"GET /agents/{agent}/task":        (*visit).task,
		"GET /agents/{agent}/drills":      (*visit).drills,
		"GET /agents/{agent}/identity":    (*visit).identity,
	} {
		c.pages.HandleFunc(pattern, func(_ http.ResponseWriter, r *http.Request) {
			v, _ := r.Context().Value(visitKey{}).(*visit)
			v.r = r
			v.serve(show)
		})
	}
	return c
}

// LoginLink is the link of a code, for a console at base.
func LoginLink(base, code string) string {
	return strings.TrimSuffix(base, "/") + "/login?link=" + code
}

// visit is one request.
type visit struct {
	*console
	w http.ResponseWriter
	r *http.Request
	// login has only its key until the cookie has been checked, and person is zero until then.
	login  engine.Login
	person engine.Person
	// engine is nil unless the page is an agent's.
	engine *engine.Engine
	// beat is the pulse from before the page was read.
	beat int64
	// needed is read once for a page.
	needed *engine.Needs
}

type visitKey struct{}

func (c *console) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	v := &visit{console: c, w: w, r: r.Clone(r.Context())}
	if prefix, _ := url.PathUnescape(c.prefix); prefix != "" && strings.HasPrefix(r.URL.Path+"/", prefix+"/") { // no proxy has taken it off
		v.moveTo(strings.TrimPrefix(r.URL.Path, prefix))
	}
	if token, is := strings.CutPrefix(v.r.URL.Path, engine.LinkPath); is { // its token is its whole authority, under any name
		v.r.URL.Path = token
		c.answers.ServeHTTP(w, v.r)
		return
	}
	if rest, is := strings.CutPrefix(v.r.URL.Path, "/~"); is {
		v.login.Key, rest, _ = strings.Cut(rest, "/")
		v.moveTo(rest)
	}
	switch err := v.guard(); {
	case err != nil:
		v.send(v.refusal(err))
	case strings.HasPrefix(v.r.URL.Path, staticPath):
		v.static()
	case v.r.URL.Path == "/login":
		v.serve((*visit).logIn)
	default:
		if err := v.admit(); err != nil {
			v.send(v.refusal(err))
			return
		}
		c.pages.ServeHTTP(w, v.r.WithContext(context.WithValue(r.Context(), visitKey{}, v)))
	}
}

// moveTo cleans the path, or the router would redirect to it without the key.
func (v *visit) moveTo(rest string) { v.r.URL.Path, v.r.URL.RawPath = path.Clean("/"+rest), "" }

func (v *visit) ctx() context.Context { return v.r.Context() }

func (v *visit) query(name string) string { return v.r.URL.Query().Get(name) }

func (v *visit) serve(show func(*visit) (page, error)) {
	var err error
	if v.r.Method == http.MethodPost { // a second click or a closed tab must not cut a rollback off half way
		v.r = v.r.WithContext(context.WithoutCancel(v.ctx()))
	} else if v.person.Signature != "" {
		v.beat, err = v.fleet.Pulse(v.ctx(), v.person)
	}
	if name := v.r.PathValue("agent"); name != "" && err == nil {
		if v.engine, err = v.fleet.Open(v.ctx(), v.person, name); err == nil {
			defer v.engine.Close()
		}
	}
	var p page
	if err == nil {
		p, err = show(v)
	}
	if err != nil {
		p = v.refusal(err)
	}
	v.send(p)
}

// problem is a refusal of the console's own.
type problem struct {
	status        int
	heading, text string
}

func (p problem) Error() string { return p.text }

var errNoPage = problem{http.StatusNotFound, "There is no such page", "The link may be cut short, or from a newer backstay."}

func (v *visit) refusal(err error) page {
	p, own := errors.AsType[problem](err)
	switch {
	case own:
	case errors.Is(err, engine.ErrNoLogin):
		return v.loginPage(v.r.URL.RequestURI(), "", "")
	case errors.Is(err, model.ErrStore), v.ctx().Err() != nil:
		if v.ctx().Err() == nil {
			v.tell("a page of the console could not be served: " + err.Error())
		}
		p = problem{http.StatusServiceUnavailable, "The store cannot be reached", "Try again, and see how things stand before you decide again. The output of “backstay serve” has the reason."}
		v.person = engine.Person{} // the frame of a page needs the store too
	case errors.Is(err, model.ErrNoAgent):
		p = problem{http.StatusNotFound, "There is no such agent", "None has that name, or this login may not see it."}
	case errors.Is(err, engine.ErrChanged):
		p = problem{http.StatusConflict, "That has changed", err.Error() + " It may be decided already, as by a second click."}
	case errors.Is(err, model.ErrApproval):
		p = problem{http.StatusForbidden, "This login may not do that", "It takes an operator. Nothing was changed."}
	case v.r.Method == http.MethodPost:
		p = problem{http.StatusUnprocessableEntity, "That did not go through", err.Error()}
	default:
		p = problem{http.StatusNotFound, "That cannot be shown", err.Error()}
	}
	var body markup.HTML
	for line := range strings.Lines(plain.Clip(p.text, 4000)) {
		body += fill(`<p>%s</p>`, strings.TrimSpace(line))
	}
	if back := v.r.URL.RequestURI(); v.r.Method == http.MethodPost && v.engine != nil {
		body += fill(`<p><a href="%s">See how it stands now</a></p>`, v.href(strings.Replace(back, "/undo", "/checkpoints", 1)))
	}
	return page{status: p.status, title: p.heading, body: fill(`<div class="card prose refusal" role="alert">%s</div>`, body)}
}

// admit finds who holds the request's login.
func (v *visit) admit() (err error) {
	const mostTried = 8 // another port can set cookies of the same name
	if failpoint.Off(failpoint.Login) {
		v.person = engine.Person{Name: "anyone", Signature: "anyone", Operator: true}
		return nil
	}
	err = engine.ErrNoLogin
	for i, cookie := range v.r.CookiesNamed(cookieName) {
		if i == mostTried || v.login.Key == "" || !errors.Is(err, engine.ErrNoLogin) {
			break
		}
		v.login.Secret = cookie.Value
		if !v.limits.allow(v.login, v.address()) {
			return errTooFast
		}
		if v.person, err = v.fleet.PersonOf(v.ctx(), v.login); err == nil {
			v.limits.know(v.login)
		}
	}
	return err
}
