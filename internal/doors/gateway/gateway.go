// Package gateway stands between an agent and its models and APIs. The agent shows a
// token, and the gateway holds the keys. A client gets one model's answer or an
// error in its own API's shape: never two answers joined, nor half a tool call.
package gateway

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/backstay/backstay/internal/engine"
	"github.com/backstay/backstay/internal/pure/config"
	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/internal/pure/llm"
)

const (
	maxHeaderBytes = 64 << 10
	headerTimeout  = 10 * time.Second
	// idleTimeout outlasts the clients' own, so that it is they who close an idle connection.
	idleTimeout = 10 * time.Minute
	// drain is how long the requests under way get once the gateway is told to stop.
	drain = 5 * time.Second
)

// Gateway is one agent's.
type Gateway struct {
	engine  *engine.Engine
	tokens  engine.Tokens
	meter   *engine.Meter
	health  health
	team    team
	tell    func(string)
	threads threads
	callers memo[string, *caller]
	saver   saver
	// unrecorded means that the user has been told that a conversation could not be recorded.
	unrecorded atomic.Bool
	// unshared uses no connection twice. On one that had gone stale, a write would be sent again unasked, or be unknown.
	transport, unshared *http.Transport
	deliveries          deliveries
	// lifetime ends the writes that are still under way when the gateway is closed.
	lifetime context.Context
	end      context.CancelFunc

	server   *http.Server
	address  string
	underWay sync.WaitGroup
}

// Start listens on a loopback address, and serves until Close.
func Start(e *engine.Engine, address string, tell func(string)) (*Gateway, error) {
	if !config.IsLoopback(address) {
		return nil, fmt.Errorf("the gateway listens on loopback only, and %q is not that.\nGive an address such as 127.0.0.1:7808", address)
	}
	tokens, err := e.Tokens()
	if err != nil {
		return nil, err
	}
	l, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("the gateway cannot listen: %w.\nStop what holds the address, or name another under [gateway] in backstay.toml", err)
	}
	g := &Gateway{engine: e, tokens: tokens, meter: e.Meter(tell), transport: newTransport(), tell: tell, address: l.Addr().String()}
	g.unshared = newTransport()
	g.unshared.DisableKeepAlives = true
	g.lifetime, g.end = context.WithCancel(context.Background())
	g.server = &http.Server{
		Handler: g, MaxHeaderBytes: maxHeaderBytes, ReadHeaderTimeout: headerTimeout, IdleTimeout: idleTimeout,
		ErrorLog: log.New(io.Discard, "", 0), // the terminal may be the agent's
	}
	g.shareBreakers()
	g.underWay.Go(func() { _ = g.server.Serve(l) })
	g.underWay.Go(e.SweepTranscripts)
	return g, nil
}

// Address is the HOST:PORT that it listens on.
func (g *Gateway) Address() string { return g.address }

// Close gives the requests under way a moment, and records what they cost.
func (g *Gateway) Close() error {
	ctx, cancel := context.WithTimeout(context.Background(), drain)
	defer cancel()
	if g.server.Shutdown(ctx) != nil {
		_ = g.server.Close()
	}
	g.end()
	g.underWay.Wait()
	return g.meter.Close()
}

func (g *Gateway) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	g.underWay.Add(1)
	defer g.underWay.Done()
	if strings.HasPrefix(r.URL.EscapedPath(), apiPrefix) {
		g.serveAPI(w, r)
		return
	}
	route, known := modelRouteOf(r)
	bearer, err := g.authenticate(r, "")
	switch {
	case err != nil:
		refuse(w, route.family, &llm.Fault{Class: llm.Auth, Message: err.Error()})
	case !known:
		refuse(w, route.family, llm.Faultf(llm.NotFound, "the gateway does not pass on %s %.100q. It serves /v1/messages, /v1/chat/completions and /v1/responses", r.Method, r.URL.Path))
	default:
		g.serveModel(w, r, route, bearer.Epoch)
	}
}

// authenticate takes a token wherever an SDK would put a key.
func (g *Gateway) authenticate(r *http.Request, keyHeader string) (engine.Bearer, error) {
	_, bearer, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	user, password, _ := r.BasicAuth()
	for _, token := range []string{r.Header.Get("X-Api-Key"), strings.TrimSpace(bearer), r.Header.Get("Api-Key"), r.Header.Get(keyHeader), user, password} {
		if b, ok := g.tokens.Bearer(token); ok {
			return b, nil
		}
	}
	if failpoint.Off(failpoint.GatewayToken) {
		return engine.Bearer{}, nil
	}
	return engine.Bearer{}, errors.New("the gateway needs its own token as the API key. backstay run sets it; elsewhere, get it with: backstay serve --env")
}
