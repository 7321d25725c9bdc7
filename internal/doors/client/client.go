// Package client is an agent whose record is on a server, for the commands, the hooks and the library.
// It offers the engine's own methods, so each of those is written once.
package client

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/backstay/backstay/internal/doors/api"
	"github.com/backstay/backstay/internal/engine"
	"github.com/backstay/backstay/internal/pure/policy"
	"github.com/backstay/backstay/internal/system/atomicfile"
	"github.com/backstay/backstay/internal/system/home"
)

const (
	urlVariable   = "BACKSTAY_URL"
	tokenVariable = engine.TokenVariable
	usualPatience = 10 * time.Second
)

// Client acts for one agent. It is safe for concurrent use.
type Client struct {
	*engine.Local
	options engine.Options
	// servers share one store. answering is the one to try first.
	servers   []string
	answering atomic.Int32
	token     string
	http      *http.Client

	agent, task, claim string
	epoch              atomic.Int64
	state              home.Dir
	// files is this machine's folder for the agent.
	files home.Agent
	rules atomic.Pointer[api.InForce]
	rests rests
}

// Wanted reports whether the environment names a server.
func Wanted(env engine.Environ) bool { return env.Get(urlVariable) != "" }

// Open sends nothing yet.
func Open(o engine.Options) (*Client, error) {
	env := o.Environ
	o.Patience = cmp.Or(o.Patience, usualPatience)
	c := &Client{options: o, token: strings.TrimSpace(env.Get(tokenVariable)), http: &http.Client{
		Transport:     &http.Transport{Proxy: http.ProxyFromEnvironment, MaxIdleConnsPerHost: 64, IdleConnTimeout: 30 * time.Second},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
	for address := range strings.SplitSeq(env.Get(urlVariable), ",") {
		u, err := url.Parse(strings.TrimSpace(address))
		if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || u.User != nil || u.RawQuery != "" {
			return nil, errors.New(urlVariable + " must be a server's address, such as https://backstay.example.com, or several with commas between.\nThe token goes in " + tokenVariable + ", and a database's URL in BACKSTAY_DB")
		}
		c.servers = append(c.servers, strings.TrimRight(u.String(), "/"))
	}
	switch {
	case env.Get(engine.DatabaseVariable) != "":
		return nil, errors.New(urlVariable + " and " + engine.DatabaseVariable + " are both set, and may name different records.\nUnset one")
	case c.token == "" || strings.ContainsFunc(c.token, func(r rune) bool { return r <= ' ' || r > '~' }):
		return nil, errors.New(urlVariable + " is set, and " + tokenVariable + " holds no token.\nA person makes one on the server with: backstay token create")
	}
	var err error
	if c.Local, err = engine.NewLocal(o); err != nil {
		return nil, err
	}
	if c.state, err = home.Locate(withoutServer(env).Get); err != nil {
		return nil, err
	}
	name, _ := c.NamedAgent() // a mistake in the file changes nothing until it is applied
	c.become(cmp.Or(name, api.Own))
	return c, c.joinRun()
}

func withoutServer(env engine.Environ) engine.Environ { return env.With(urlVariable + "=") }

func (c *Client) become(agent string) {
	// An unnamed agent is known by its token, whose id is no secret.
	identity := agent
	if agent == api.Own {
		identity = c.token[:min(len(c.token), len("bst_0123456789"))]
	}
	sum := sha256.Sum256([]byte(c.servers[0] + " " + identity))
	c.agent, c.files = agent, home.Agent(c.state.Server(fmt.Sprintf("%x", sum[:8])))
	var kept api.InForce
	if data, err := os.ReadFile(c.files.Rules()); err == nil && json.Unmarshal(data, &kept) == nil {
		c.rules.Store(&kept)
		c.Remember(home.Dir(c.files), kept.Name, kept.Policy)
	}
	c.Use(c.state, c.files, kept.Scripts)
}

func (c *Client) joinRun() error {
	env := c.options.Environ
	if path := env.Get("BACKSTAY_HEARTBEAT"); path != "" {
		_ = os.Chtimes(path, time.Time{}, time.Now())
	}
	if name := env.Get("BACKSTAY_AGENT"); name != "" && name != c.agent {
		return nil
	}
	epoch, err := engine.EpochIn(env)
	c.task, c.claim = env.Get("BACKSTAY_TASK"), env.Get(engine.ClaimVariable)
	c.epoch.Store(epoch)
	return err
}

// Close lets its connections go.
func (c *Client) Close() error {
	c.http.CloseIdleConnections()
	return nil
}

// Refresh reads the pinned rules, and keeps a copy for when the server is out of reach.
func (c *Client) Refresh(ctx context.Context) error {
	rules, _, err := send[api.InForce](ctx, c, c.request(api.Rules().Route, api.Who{}))
	if err != nil {
		return err
	}
	c.rules.Store(&rules)
	c.Use(c.state, c.files, rules.Scripts)
	data, _ := json.Marshal(rules)
	if c.files.Make() == nil {
		_ = atomicfile.Write(c.files.Rules(), data, 0o600) // without it, hooks deny more
	}
	c.Remember(home.Dir(c.files), rules.Name, rules.Policy)
	return nil
}

func (c *Client) follow(ctx context.Context, revision string) {
	if kept := c.rules.Load(); revision != "" && (kept == nil || strconv.FormatInt(kept.Revision, 10) != revision) {
		_ = c.Refresh(ctx) // the next answer says so again
	}
}

// inForce is what was last heard. Before anything was, it lets nothing through.
func (c *Client) inForce() *api.InForce {
	return cmp.Or(c.rules.Load(), &api.InForce{Name: c.agent, Policy: policy.Policy{Unmatched: policy.ApproveAll}})
}

// Name is the agent's.
func (c *Client) Name() string { return c.inForce().Name }

// Policy is the pinned rules with their default.
func (c *Client) Policy() policy.Policy { return c.inForce().Policy }

// Rules are the pinned rules.
func (c *Client) Rules() policy.Rules { return c.Policy().Rules }

// Home is the state folder.
func (c *Client) Home() home.Dir { return c.state }

// Files is this machine's folder for the agent.
func (c *Client) Files() home.Agent { return c.files }

// Pin sends the workspace's backstay.toml as the rules of an agent, which then is this client's.
func (c *Client) Pin(ctx context.Context, name string, p engine.Pinning) error {
	if err := c.requireOperator("changing the rules"); err != nil {
		return err
	}
	c.become(name)
	if _, _, err := send[api.Nothing](ctx, c, c.request(api.PinRules, p)); err != nil {
		return err
	}
	return c.Refresh(ctx)
}

// requireOperator is for an operator's token that an agent has been left with. The server cannot see that.
func (c *Client) requireOperator(doing string) error {
	return engine.RequireOperatorOffline(withoutServer(c.options.Environ), doing)
}
