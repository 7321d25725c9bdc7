// Package relayhttp serves a relay. It bounds each request's size and each address's rate, and decides nothing else.
package relayhttp

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"strconv"
	"time"

	"github.com/backstay/backstay/internal/engine/relay"
	"github.com/backstay/backstay/internal/pure/httpsig"
	"github.com/backstay/backstay/internal/pure/keylog"
	"github.com/backstay/backstay/internal/pure/relaywire"
	"github.com/backstay/backstay/internal/pure/score"
)

const (
	maxHeaderBytes = 16 << 10
	readTimeout    = 20 * time.Second
	sweepEvery     = time.Minute
	drain          = 5 * time.Second
)

type server struct {
	relay  *relay.Relay
	limits *limits
	tell   func(string)
}

// Serve answers until ctx ends. perSecond is how many requests one address may make.
func Serve(ctx context.Context, r *relay.Relay, l net.Listener, perSecond int, tell func(string)) error {
	s := &server{r, newLimits(perSecond), tell}
	h := &http.Server{
		Handler: s.routes(), MaxHeaderBytes: maxHeaderBytes, ReadTimeout: readTimeout, WriteTimeout: time.Minute, IdleTimeout: time.Minute,
		ErrorLog: log.New(io.Discard, "", 0),
	}
	failed := make(chan error, 1)
	go func() { failed <- h.Serve(l) }()
	for ticks := time.Tick(sweepEvery); ; {
		select {
		case err := <-failed:
			return err
		case <-ticks:
			if err := r.Sweep(ctx); err != nil && ctx.Err() == nil {
				tell("what has expired cannot be removed for now: " + err.Error())
			}
		case <-ctx.Done():
			draining, cancel := context.WithTimeout(context.WithoutCancel(ctx), drain)
			defer cancel()
			_ = h.Shutdown(draining) // a request that is cut off is sent again
			return nil
		}
	}
}

func (s *server) routes() http.Handler {
	r, mux := s.relay, http.NewServeMux()
	for pattern, answer := range map[string]func(*http.Request) (any, error){
		"/":                                  s.about,
		"GET " + relaywire.PathLogs + "{id}": s.view,
		"POST " + relaywire.PathLogs + "{id}": signed(func(q call, events relaywire.Events) (any, error) {
			return struct{}{}, r.Witness(q.ctx, q.Signed, q.id, events)
		}),
		"POST " + relaywire.PathRecoveries + "{id}": signed(func(q call, p keylog.Proof) (any, error) { return r.Time(q.ctx, q.Signed, q.id, p) }),
		"POST " + relaywire.PathAgents:              signed(func(q call, l relaywire.Login) (any, error) { return r.Login(q.ctx, q.Signed, l, true) }),
		"POST " + relaywire.PathSessions:            signed(func(q call, l relaywire.Login) (any, error) { return r.Login(q.ctx, q.Signed, l, false) }),
		"POST " + relaywire.PathMail:                signed(func(q call, p relaywire.Post) (any, error) { return r.Post(q.ctx, q.Signed, p) }),

		"GET " + relaywire.PathScores + "{id}": s.score,
		"POST " + relaywire.PathScores + "{id}": signed(func(q call, own score.Signed) (any, error) {
			return struct{}{}, r.Publish(q.ctx, q.Signed, q.id, own)
		}),
		"POST " + relaywire.PathScores + "{id}" + relaywire.PathCountersignatures: signed(func(q call, own score.Signed) (any, error) {
			return struct{}{}, r.Countersign(q.ctx, q.Signed, q.id, own)
		}),
	} {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, request *http.Request) {
			if !s.limits.allow(request) {
				w.Header().Set("Retry-After", "1")
				s.respond(w, nil, relaywire.Refuse(relaywire.TooFast, "this address has made more than %d requests a second. Wait, and try again", s.limits.perSecond))
				return
			}
			request.Body = http.MaxBytesReader(w, request.Body, relaywire.MaxRequestBytes)
			body, err := answer(request)
			s.respond(w, body, err)
		})
	}
	return mux
}

func (s *server) about(request *http.Request) (any, error) {
	if request.Method != http.MethodGet || request.URL.Path != relaywire.PathRelay {
		return nil, relaywire.Refuse(relaywire.NotFound, "this is a backstay relay, and it has no such route")
	}
	return s.relay.About(), nil
}

func (s *server) view(request *http.Request) (any, error) {
	id, err := keylog.ParseID(request.PathValue("id"))
	from, fromErr := strconv.ParseUint(cmp.Or(request.URL.Query().Get("from"), "0"), 10, 31)
	if err != nil || fromErr != nil {
		return nil, relaywire.Refuse(relaywire.Malformed, "the path needs an id, and from must be a whole number")
	}
	return s.relay.View(request.Context(), id, int(from))
}

func (s *server) score(request *http.Request) (any, error) {
	id, err := keylog.ParseID(request.PathValue("id"))
	if err != nil {
		return nil, relaywire.Refuse(relaywire.Malformed, "the path needs an id")
	}
	return s.relay.Score(request.Context(), id)
}

// call is a request whose signature has been read, and is still to be checked.
type call struct {
	httpsig.Signed
	ctx context.Context
	id  keylog.ID
}

func signed[T any](answer func(call, T) (any, error)) func(*http.Request) (any, error) {
	return func(request *http.Request) (_ any, err error) {
		tooLarge := relaywire.Refuse(relaywire.TooLarge, "a request may have 2 MiB. Send less at once")
		if request.ContentLength > relaywire.MaxRequestBytes {
			return nil, tooLarge
		}
		data, err := io.ReadAll(request.Body)
		if _, over := errors.AsType[*http.MaxBytesError](err); over {
			return nil, tooLarge
		} else if err != nil {
			return nil, relaywire.Refuse(relaywire.Malformed, "the body could not be read")
		}
		q := call{ctx: request.Context()}
		if q.Signed, err = httpsig.Read(httpsig.Request{Method: request.Method, Authority: request.Host, Path: request.URL.EscapedPath(), Header: request.Header.Values, Body: data}); err != nil {
			return nil, relaywire.Refuse(relaywire.Unsigned, "%v", err)
		}
		var body T
		if err := cmp.Or(q.id.UnmarshalText([]byte(request.PathValue("id"))), json.Unmarshal(data, &body)); err != nil {
			return nil, relaywire.Refuse(relaywire.Malformed, "the request cannot be read: %.200s", err)
		}
		return answer(q, body)
	}
}

func statusOf(c relaywire.Code) int {
	return cmp.Or(map[relaywire.Code]int{
		relaywire.Malformed: http.StatusBadRequest, relaywire.TooLarge: http.StatusRequestEntityTooLarge, relaywire.TooFast: http.StatusTooManyRequests,
		relaywire.Unsigned: http.StatusUnauthorized, relaywire.WrongRelay: http.StatusUnauthorized, relaywire.Expired: http.StatusUnauthorized,
		relaywire.Unregistered: http.StatusForbidden, relaywire.Blocked: http.StatusForbidden, relaywire.Full: http.StatusForbidden,
		relaywire.NotFound: http.StatusNotFound, relaywire.Broken: http.StatusServiceUnavailable,
	}[c], http.StatusConflict)
}

func (s *server) respond(w http.ResponseWriter, body any, err error) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	if err != nil {
		refusal, worded := errors.AsType[*relaywire.Refusal](err)
		if !worded {
			if refusal = relaywire.Refuse(relaywire.Broken, "the relay cannot use its store. Try again later"); !errors.Is(err, context.Canceled) {
				s.tell(err.Error())
			}
		}
		w.WriteHeader(statusOf(refusal.Code))
		body = refusal
	}
	_ = json.NewEncoder(w).Encode(body) // the caller has left
}
