package httpapi

import (
	"fmt"
	"io"
	"maps"
	"net/http"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/backstay/backstay/internal/pure/model"
)

// metrics are written in Prometheus's text format by hand, as its client library would add to the start of every hook.
type metrics struct {
	streams atomic.Int64

	mu       sync.Mutex
	requests map[string]int64
	times    map[string]*histogram
}

type histogram struct {
	within [len(bounds)]int64
	count  int64
	sum    float64
}

var bounds = [...]float64{0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5, 30}

func newMetrics() *metrics {
	return &metrics{requests: map[string]int64{}, times: map[string]*histogram{}}
}

func (m *metrics) count(n *note) {
	route := fmt.Sprintf("method=%q,route=%q", n.method, n.route)
	m.mu.Lock()
	defer m.mu.Unlock()
	m.requests[fmt.Sprintf(`%s,status="%d",code=%q`, route, n.status, n.code)]++
	if m.times[route] == nil {
		m.times[route] = new(histogram)
	}
	h, seconds := m.times[route], n.took.Seconds()
	h.count, h.sum = h.count+1, h.sum+seconds
	for i, bound := range bounds {
		if seconds <= bound {
			h.within[i]++
		}
	}
}

func family(w io.Writer, name, kind, help string) {
	fmt.Fprintf(w, "# HELP %s %s\n# TYPE %[1]s %[3]s\n", name, help, kind)
}

func gauge(w io.Writer, name, help string, value int64) {
	family(w, name, "gauge", help)
	fmt.Fprintf(w, "%s %d\n", name, value)
}

func (m *metrics) write(w io.Writer) {
	m.mu.Lock()
	defer m.mu.Unlock()
	family(w, "backstay_http_requests_total", "counter", "Requests that this server has answered, with the code of a refusal.")
	for _, labels := range slices.Sorted(maps.Keys(m.requests)) {
		fmt.Fprintf(w, "backstay_http_requests_total{%s} %d\n", labels, m.requests[labels])
	}
	const times = "backstay_http_request_duration_seconds"
	family(w, times, "histogram", "How long requests took, with any wait that they asked for.")
	for _, labels := range slices.Sorted(maps.Keys(m.times)) {
		h := m.times[labels]
		for i, bound := range bounds {
			fmt.Fprintf(w, "%s_bucket{%s,le=\"%g\"} %d\n", times, labels, bound, h.within[i])
		}
		fmt.Fprintf(w, "%[1]s_bucket{%[2]s,le=\"+Inf\"} %[3]d\n%[1]s_sum{%[2]s} %[4]g\n%[1]s_count{%[2]s} %[3]d\n", times, labels, h.count, h.sum)
	}
	gauge(w, "backstay_event_streams", "Event streams that are open on this server.", m.streams.Load())
	gauge(w, "go_goroutines", "Goroutines that exist.", int64(runtime.NumGoroutine()))
}

func (s *Server) serveMetrics(w http.ResponseWriter, r *http.Request) {
	if _, err := permit(r.Context(), model.ScopeRead, ""); err != nil {
		refuse(w, problemOf(err))
		return
	}
	var text strings.Builder
	s.metrics.write(&text)
	if c, err := s.fleet.Census(r.Context()); err == nil {
		gauge(&text, "backstay_agents", "Agents in the store.", c.Agents)
		gauge(&text, "backstay_runs", "Runs whose lease is live.", c.Runs)
		gauge(&text, "backstay_actions_unknown", "Keyed and guarded actions that are unknown.", c.Unknown)
		gauge(&text, "backstay_actions_running", "Keyed and guarded actions that are on record as running.", c.Running)
		gauge(&text, "backstay_questions_open", "Approvals and escalations that wait for a person.", c.Questions)
		gauge(&text, "backstay_notifications_undelivered", "Notifications that no channel has taken.", c.Undelivered)
	}
	w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
	_, _ = io.WriteString(w, text.String())
}
