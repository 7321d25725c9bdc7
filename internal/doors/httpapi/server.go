// Package httpapi serves the API. It keeps nothing between requests but copies and counts, so any number of servers can share a store.
package httpapi

import (
	"context"
	"errors"
	"io"
	"log"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/backstay/backstay/internal/engine"
	"github.com/backstay/backstay/internal/pure/model"
)

// Options says how to serve.
type Options struct {
	Version string
	// Rate is how many requests a second one token may make.
	Rate int
	Log  *slog.Logger
	// Environ holds the settings of OpenTelemetry.
	Environ engine.Environ
	// Private, if set, is the one secret that is taken. It is the token of Agent, and is stored nowhere.
	Private, Agent string
	// Console, if set, answers the paths that are not the API's. They are not logged, as they hold secrets.
	Console http.Handler
}

// Server answers the API for every agent of a store.
type Server struct {
	Options
	fleet   *engine.Fleet
	handler http.Handler
	limits  *limits
	metrics *metrics
	tracer  *tracer
	// closing ends the requests that wait.
	closing context.Context
	close   context.CancelFunc
}

// New makes one.
func New(f *engine.Fleet, o Options) *Server {
	s := &Server{Options: o, fleet: f, limits: newLimits(o.Rate), metrics: newMetrics(), tracer: newTracer(o)}
	s.closing, s.close = context.WithCancel(context.Background())
	mux := http.NewServeMux()
	s.routes(mux)
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") })
	mux.HandleFunc("GET /readyz", s.ready())
	mux.HandleFunc("GET /metrics", s.serveMetrics)
	api := s.observed(mux, s.guarded(mux))
	s.handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		first, _, _ := strings.Cut(strings.TrimLeft(r.URL.Path, "/"), "/")
		if o.Console == nil || slices.Contains([]string{"v1", "healthz", "readyz", "metrics", "openapi.json"}, first) {
			api.ServeHTTP(w, r)
		} else {
			o.Console.ServeHTTP(w, r)
		}
	})
	return s
}

const drainWithin = 10 * time.Second

// Serve answers until ctx ends, and then lets the requests that are under way finish.
func (s *Server) Serve(ctx context.Context, l net.Listener) error {
	server := &http.Server{
		Handler: s.handler, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: time.Minute, MaxHeaderBytes: 32 << 10,
		ErrorLog: log.New(io.Discard, "", 0), // it would log each failed handshake
	}
	var work sync.WaitGroup
	work.Go(func() { s.tracer.keepSending(s.closing) })
	work.Go(func() {
		select {
		case <-ctx.Done():
		case <-s.closing.Done():
		}
		s.close()
		draining, stop := context.WithTimeout(context.WithoutCancel(ctx), drainWithin)
		defer stop()
		_ = server.Shutdown(draining)
	})
	err := server.Serve(l)
	s.close()
	work.Wait()
	if s.tracer.send(); errors.Is(err, http.ErrServerClosed) {
		return nil
	}
	return err
}

// ready needs no token, so it writes to the store once a second at most.
func (s *Server) ready() http.HandlerFunc {
	const answerWithin = 2 * time.Second // a health probe does not wait for long
	type try struct {
		done chan struct{}
		err  error
	}
	var mu sync.Mutex
	var current *try
	return func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		if current == nil {
			next := &try{done: make(chan struct{})}
			current = next
			go func() {
				next.err = s.fleet.Ready(context.WithoutCancel(r.Context()))
				close(next.done)
				time.Sleep(time.Second) // it needs no token, so callers share an answer
				mu.Lock()
				defer mu.Unlock()
				current = nil
			}()
		}
		shared, last := current, context.DeadlineExceeded
		mu.Unlock()
		select {
		case <-shared.done:
			last = shared.err
		case <-time.After(answerWithin):
		}
		if last != nil {
			refuse(w, problemOf(model.Refuse(model.ErrStore, "the store cannot be written")))
			return
		}
		_, _ = io.WriteString(w, "ok\n")
	}
}
