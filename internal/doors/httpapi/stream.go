package httpapi

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/backstay/backstay/internal/doors/api"
	"github.com/backstay/backstay/internal/engine"
	"github.com/backstay/backstay/internal/pure/model"
)

const (
	maxStreams    = 4000
	eventsAtOnce  = 200
	quietFor      = 15 * time.Second
	writePatience = 30 * time.Second
)

type streamQuery struct {
	api.Who
	After int64 `query:"after" minimum:"0" doc:"The seq of the last event that the caller has."`
	Last  int64 `header:"Last-Event-ID" minimum:"0" doc:"The same, as a client sends it when it connects again. It counts over after."`
}

// stream numbers each event by its place in the history, so a client can resume at any server.
func (t table) stream() {
	op := t.operation(api.Route{Method: http.MethodGet, Path: "/events/stream", Summary: "Follow the events as they happen", Scope: model.ScopeRead}, api.OfAgent)
	op.Responses = map[string]*huma.Response{"200": {Description: "Server-sent events, each with its seq as its id.", Content: map[string]*huma.MediaType{"text/event-stream": {}}}}
	huma.Register(t.API, op, func(ctx context.Context, in *streamQuery) (*huma.StreamResponse, error) {
		e, err := t.engineFor(ctx, model.ScopeRead, in.Who)
		if err == nil && t.metrics.streams.Load() >= maxStreams {
			err = problem(http.StatusTooManyRequests, api.TooFast, "this server has %d streams open. Close some, or use another", maxStreams)
		}
		if err != nil {
			return nil, t.refusal(ctx, err)
		}
		return &huma.StreamResponse{Body: func(c huma.Context) {
			r, w := humago.Unwrap(c)
			t.follow(w, r, e, cmp.Or(in.Last, in.After))
		}}, nil
	})
}

func (s *Server) follow(w http.ResponseWriter, r *http.Request, e *engine.Engine, after int64) {
	s.metrics.streams.Add(1)
	defer s.metrics.streams.Add(-1)
	ctx, stop := context.WithCancel(r.Context())
	defer stop()
	defer context.AfterFunc(s.closing, stop)()
	w.Header().Set("Content-Type", "text/event-stream")
	w.Header().Set("X-Accel-Buffering", "no")
	control := http.NewResponseController(w)
	_ = control.SetReadDeadline(time.Time{})
	for fmt.Fprint(w, "retry: 1000\n\n"); control.Flush() == nil; {
		waiting, done := context.WithTimeout(ctx, quietFor)
		events, err := e.AwaitEvents(waiting, after, eventsAtOnce)
		done()
		// A revoked token is shown nothing more.
		if _, valid, _ := s.authenticate(ctx, bearer(r)); !valid || err != nil && !errors.Is(err, context.DeadlineExceeded) {
			return
		}
		if _ = control.SetWriteDeadline(time.Now().Add(writePatience)); len(events) == 0 {
			fmt.Fprint(w, ":\n\n")
		}
		for _, event := range events {
			data, _ := json.Marshal(event)
			fmt.Fprintf(w, "id: %d\ndata: %s\n\n", event.Seq, data)
			after = event.Seq
		}
	}
}
