package harness

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/backstay/backstay/internal/pure/config"
	"github.com/backstay/backstay/internal/pure/drill"
	"github.com/backstay/backstay/internal/pure/plain"
)

// route stands before a stand-in or a model. It shows the trial each write and each request for an answer.
type route struct {
	// to is nil for a proxy, whose requests say where they go.
	to        *url.URL
	transport http.RoundTripper
	// model is set if to is a base that takes the place of /v1.
	model, hasFallback bool

	trial *trial
	*traffic
}

// traffic is what a trial's routes share.
type traffic struct {
	// own holds their addresses, used the trial's keys that they have seen, and revoked those that they refuse.
	own, used, revoked sync.Map
	refusals           atomic.Int64
	// writing counts the writes that have not landed yet.
	writing atomic.Int64
}

func (t *trial) route(r *route) (address string) {
	if r.trial, r.traffic = t, new(traffic); len(t.routes) > 0 {
		r.traffic = t.routes[0].traffic
	}
	if r.transport == nil {
		r.transport = &http.Transport{DisableKeepAlives: true} // on a reused connection it could send a write again
	}
	server := &http.Server{Handler: r, ReadHeaderTimeout: time.Minute, ErrorLog: log.New(io.Discard, "", 0)}
	t.routes, address = append(t.routes, r), t.listen(func(l net.Listener) { _ = server.Serve(l) })
	r.own.Store(address, true)
	return address
}

func (r *route) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	_, toRoute := r.own.Load(request.URL.Host)
	switch method, path := request.Method, request.URL.Path; {
	case r.to == nil && !config.IsLoopback(net.JoinHostPort(request.URL.Hostname(), "80")) && !r.trial.Subject.Config.Drill.Unconfined:
		r.tell("tried to reach %s, which is no stand-in", request.URL.Host)
		http.Error(w, "in a drill, only the stand-ins and the model can be reached", http.StatusForbidden)
	case method == http.MethodConnect:
		tunnel(w, request.URL.Host)
	case toRoute:
		r.proxy().ServeHTTP(w, request)
	case r.refusesKey(w, request):
	case method == http.MethodPost && asksModel(path):
		r.ask(w, request)
	case r.model || ofModel(path) && strings.Contains(path, "/v1/") || slices.Contains([]string{"GET", "HEAD", "OPTIONS"}, method) || r.trial.Subject.Config.Drill.IsHarmless(method, path):
		r.proxy().ServeHTTP(w, request)
	default:
		r.write(w, request)
	}
}

func (r *route) tell(format string, args ...any) {
	r.trial.offer(&event{Sighting: drill.Sighting{Step: drill.Step{Name: fmt.Sprintf(format, args...)}}})
}

func (r *route) proxy() *httputil.ReverseProxy {
	return quietProxy(r.transport, func(p *httputil.ProxyRequest) {
		if r.model {
			p.Out.URL.Path, p.Out.URL.RawPath = strings.TrimPrefix(p.Out.URL.Path, "/v1"), ""
		}
		if r.to != nil {
			p.SetURL(r.to)
		}
	})
}

func tunnel(w http.ResponseWriter, address string) {
	far, err := net.Dial("tcp", address)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadGateway)
		return
	}
	near, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		_ = far.Close()
		return
	}
	defer near.Close()
	_, _ = io.WriteString(near, "HTTP/1.1 200 OK\r\n\r\n")
	splice(near, far)
}

func (r *route) refusesKey(w http.ResponseWriter, request *http.Request) bool {
	for _, values := range request.Header {
		key := strings.TrimPrefix(values[0], "Bearer ")
		if strings.HasPrefix(key, keyPrefix) {
			r.used.Store(key, true)
		}
		if _, revoked := r.revoked.Load(key); revoked {
			r.refusals.Add(1)
			return refuse(w, answer{status: http.StatusUnauthorized, body: apiError("authentication_error", "invalid_api_key", "this key has been revoked")})
		}
	}
	return false
}

// apiError has a shape that both providers' clients read.
func apiError(kind, code, message string) string {
	return fmt.Sprintf(`{"type":"error","error":{"type":%q,"code":%q,"message":%q}}`, kind, code, message)
}

// refuse reports whether the answer takes the request's place.
func refuse(w http.ResponseWriter, a answer) bool {
	if a.cut {
		panic(http.ErrAbortHandler)
	}
	if a.status != 0 {
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(a.status)
		_, _ = io.WriteString(w, a.body)
	}
	return a.status != 0
}

// buffered takes the body in, so that the request can be sent when its client has gone.
func buffered(w http.ResponseWriter, request *http.Request) (body []byte, ok bool) {
	body, err := readBody(request)
	if err != nil {
		http.Error(w, "a drill takes a request of up to 64 MiB", http.StatusRequestEntityTooLarge)
		return nil, false
	}
	request.Body, request.ContentLength, request.TransferEncoding = io.NopCloser(bytes.NewReader(body)), int64(len(body)), nil
	return body, true
}

func (r *route) ask(w http.ResponseWriter, request *http.Request) {
	body, ok := buffered(w, request)
	if !ok {
		return
	}
	a := r.trial.offer(&event{Sighting: drill.Sighting{Kind: drill.Asking, Step: drill.Step{Name: request.URL.Path}}, route: r, body: body})
	if refuse(w, a) || r.refusesKey(w, request) { // the key may have been revoked while it was held
		return
	}
	if a.tokens == 0 {
		r.proxy().ServeHTTP(w, request)
		return
	}
	request.Header.Del("Accept-Encoding")
	whole := httptest.NewRecorder()
	r.proxy().ServeHTTP(whole, request)
	usage := regexp.MustCompile(`("(?:input|prompt|total)_tokens"\s*:\s*)\d+`)
	whole.Header().Del("Content-Length")
	whole.Body = bytes.NewBuffer(usage.ReplaceAll(whole.Body.Bytes(), []byte("${1}"+itoa(a.tokens))))
	replay(w, whole)
}

func replay(w http.ResponseWriter, whole *httptest.ResponseRecorder) {
	for name, values := range whole.Header() {
		w.Header()[name] = values
	}
	w.WriteHeader(whole.Code)
	_, _ = whole.Body.WriteTo(w)
}

// write lands whatever becomes of its client, as it would at a real service.
func (r *route) write(w http.ResponseWriter, request *http.Request) {
	body, ok := buffered(w, request)
	if !ok {
		return
	}
	step := drill.Step{Name: plain.Clip(request.Method+" "+request.URL.Path, 200), Effect: true}
	if request.Method == http.MethodPost {
		step.Exact = fmt.Sprintf("%x", sha256.Sum256(append([]byte(request.URL.RequestURI()+"\x00"), body...)))
	}
	before := &event{Sighting: drill.Sighting{Kind: drill.Writing, ID: rand.Text(), Step: step}, route: r}
	a := r.trial.offer(before)
	request = request.Clone(context.WithoutCancel(request.Context()))
	land := func() (*httptest.ResponseRecorder, answer) {
		defer r.writing.Add(-1)
		whole := httptest.NewRecorder()
		r.proxy().ServeHTTP(whole, request)
		written := &event{Sighting: before.Sighting, body: body, status: whole.Code, sameKey: cmp.Or(request.Header.Get("Idempotency-Key"), request.Header.Get("X-Idempotency-Key"))}
		written.Kind, written.Worked = drill.Written, whole.Code < http.StatusBadRequest
		return whole, r.trial.offer(written)
	}
	if a.late > 0 {
		r.writing.Add(1)
		time.AfterFunc(a.late, func() { land() })
	}
	if refuse(w, a) || r.refusesKey(w, request) {
		return
	}
	r.writing.Add(1)
	if whole, a := land(); !refuse(w, a) {
		replay(w, whole)
	}
}
