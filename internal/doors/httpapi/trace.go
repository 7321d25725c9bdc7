package httpapi

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/hex"
	"encoding/json"
	"log/slog"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"
)

// tracer sends a span for each request by OTLP, as JSON over HTTP. OpenTelemetry's SDK would add to the start of every hook.
type tracer struct {
	endpoint, service string
	header            http.Header
	log               *slog.Logger

	mu      sync.Mutex
	spans   []span
	failing bool
}

type span struct {
	TraceID    string      `json:"traceId"`
	SpanID     string      `json:"spanId"`
	Parent     string      `json:"parentSpanId,omitempty"`
	Name       string      `json:"name"`
	Kind       int         `json:"kind"`
	Start      int64       `json:"startTimeUnixNano,string"`
	End        int64       `json:"endTimeUnixNano,string"`
	Attributes []attribute `json:"attributes"`
	Status     struct {
		Code int `json:"code,omitempty"`
	} `json:"status"`
}

type attribute struct {
	Key   string            `json:"key"`
	Value map[string]string `json:"value"`
}

func text(key, value string) attribute {
	return attribute{key, map[string]string{"stringValue": value}}
}

const (
	serverKind, errorStatus = 2, 2
	maxSpans                = 10_000
)

func newTracer(o Options) *tracer {
	env := o.Environ
	t := &tracer{endpoint: env.Get("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"), service: cmp.Or(env.Get("OTEL_SERVICE_NAME"), "backstay"), header: http.Header{}, log: o.Log}
	if base := env.Get("OTEL_EXPORTER_OTLP_ENDPOINT"); t.endpoint == "" && base != "" {
		t.endpoint = strings.TrimRight(base, "/") + "/v1/traces"
	}
	for pair := range strings.SplitSeq(cmp.Or(env.Get("OTEL_EXPORTER_OTLP_TRACES_HEADERS"), env.Get("OTEL_EXPORTER_OTLP_HEADERS")), ",") {
		if name, value, found := strings.Cut(pair, "="); found {
			value, _ = url.PathUnescape(strings.TrimSpace(value))
			t.header.Set(strings.TrimSpace(name), value)
		}
	}
	t.header.Set("Content-Type", "application/json")
	return t
}

func randomHex(size int) string {
	id := make([]byte, size)
	_, _ = rand.Read(id)
	return hex.EncodeToString(id)
}

// parentOf reads a W3C traceparent. A request with none begins a trace.
func parentOf(header string) (trace, parent string, sampled bool) {
	parts := strings.Split(header, "-")
	isID := func(id string, digits int) bool {
		return len(id) == digits && strings.Trim(id, "0123456789abcdef") == "" && strings.Trim(id, "0") != ""
	}
	if len(parts) < 4 || !isID(parts[1], 32) || !isID(parts[2], 16) {
		return randomHex(16), "", true
	}
	flags, _ := strconv.ParseUint(parts[3], 16, 8)
	return parts[1], parts[2], flags&1 == 1
}

// record returns the id of the request's trace, if there is one.
func (t *tracer) record(r *http.Request, n *note) (id string) {
	if t.endpoint == "" || !strings.HasPrefix(n.route, "/v1/") {
		return ""
	}
	s := span{SpanID: randomHex(8), Name: n.method + " " + n.route, Kind: serverKind, Start: n.began.UnixNano(), End: n.began.Add(n.took).UnixNano()}
	var sampled bool
	s.TraceID, s.Parent, sampled = parentOf(r.Header.Get("Traceparent"))
	s.Attributes = []attribute{
		text("http.request.method", n.method), text("http.route", n.route), {"http.response.status_code", map[string]string{"intValue": strconv.Itoa(n.status)}},
		text("backstay.agent", n.agent), text("backstay.refusal", n.code),
	}
	if n.status >= http.StatusInternalServerError {
		s.Status.Code = errorStatus
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if sampled && len(t.spans) < maxSpans {
		t.spans = append(t.spans, s)
	}
	return s.TraceID
}

func (t *tracer) keepSending(ctx context.Context) {
	for t.endpoint != "" {
		select {
		case <-ctx.Done():
			return
		case <-time.After(time.Second):
			t.send()
		}
	}
}

// send drops what the collector does not take, as traces must never hold an agent up.
func (t *tracer) send() {
	t.mu.Lock()
	spans := t.spans
	t.spans = nil
	t.mu.Unlock()
	if len(spans) == 0 {
		return
	}
	type object = map[string]any
	data, _ := json.Marshal(object{"resourceSpans": []object{{
		"resource":   object{"attributes": []attribute{text("service.name", t.service)}},
		"scopeSpans": []object{{"scope": object{"name": "backstay"}, "spans": spans}},
	}}})
	taken := false
	if request, err := http.NewRequest(http.MethodPost, t.endpoint, bytes.NewReader(data)); err == nil {
		request.Header = t.header
		if response, err := (&http.Client{Timeout: 5 * time.Second}).Do(request); err == nil {
			taken = response.StatusCode == http.StatusOK
			_ = response.Body.Close()
		}
	}
	if !taken && !t.failing {
		t.log.Warn("the collector does not take the traces; it must speak OTLP as JSON over HTTP, usually on port 4318")
	}
	t.failing = !taken
}
