package httpapi

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"runtime/debug"
	"strings"
	"time"
)

// note is what is told of a request. It holds no body, query or secret.
type note struct {
	http.ResponseWriter
	method, route, agent, token, code string
	status                            int
	began                             time.Time
	took                              time.Duration
}

type noteKey struct{}

func noteOf(ctx context.Context) *note {
	n, _ := ctx.Value(noteKey{}).(*note)
	return n
}

func (n *note) WriteHeader(status int) {
	n.status = status
	n.ResponseWriter.WriteHeader(status)
}

func (n *note) Unwrap() http.ResponseWriter { return n.ResponseWriter }

// observed counts, traces and logs each request.
func (s *Server) observed(mux *http.ServeMux, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, pattern := mux.Handler(r)
		n := &note{ResponseWriter: w, began: time.Now(), status: http.StatusOK}
		// Only what a route has is a label, or a caller could make any number of series.
		n.method, n.route, _ = strings.Cut(cmp.Or(pattern, "OTHER other"), " ")
		if n.route == "" {
			n.method, n.route = "OTHER", "other"
		}
		defer func() {
			if cause := recover(); cause != nil {
				s.Log.Error("internal error", "route", n.route, "error", fmt.Sprint(cause), "stack", string(debug.Stack()))
				refuse(n, problem(http.StatusInternalServerError, "internal", "the server has met an error of its own. Its log says more"))
			}
			n.took = time.Since(n.began)
			s.metrics.count(n)
			s.logRequest(r, n, s.tracer.record(r, n))
		}()
		next.ServeHTTP(n, r.WithContext(context.WithValue(r.Context(), noteKey{}, n)))
	})
}

func (s *Server) logRequest(r *http.Request, n *note, trace string) {
	level := slog.LevelInfo
	switch {
	case n.status >= http.StatusInternalServerError:
		level = slog.LevelError
	case n.status == http.StatusUnauthorized, n.status == http.StatusForbidden:
		level = slog.LevelWarn
	case !strings.HasPrefix(n.route, "/v1/"), n.status == http.StatusTooManyRequests:
		level = slog.LevelDebug
	}
	fields := []slog.Attr{slog.String("method", n.method), slog.String("route", n.route), slog.Int("status", n.status), slog.Float64("ms", float64(n.took.Microseconds())/1000)}
	for _, field := range [][2]string{{"code", n.code}, {"agent", n.agent}, {"token", n.token}, {"from", r.RemoteAddr}, {"trace_id", trace}} {
		if field[1] != "" {
			fields = append(fields, slog.String(field[0], field[1]))
		}
	}
	s.Log.LogAttrs(r.Context(), level, "request", fields...)
}
