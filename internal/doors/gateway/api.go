package gateway

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/backstay/backstay/fence"
	"github.com/backstay/backstay/internal/engine"
	"github.com/backstay/backstay/internal/pure/config"
	"github.com/backstay/backstay/internal/pure/llm"
)

const apiPrefix = "/api/"

// errand is one request of a client to a configured API.
type errand struct {
	*Gateway
	w    http.ResponseWriter
	from *http.Request
	api  *config.API
	// path is under the API's address, escaped as it came, with its query.
	path string
	body []byte
	// agent is the engine as the client's run meets it.
	agent        *engine.Engine
	conversation string
	settings     config.Gateway
}

// turnAway answers with an error of the gateway's own. No SDK retries its statuses, but for 409 and 5xx.
func turnAway(w http.ResponseWriter, status int, message string) {
	refuse(w, llm.OpenAI, &llm.Fault{Class: llm.Refused, Status: status, Message: message})
}

func (g *Gateway) serveAPI(w http.ResponseWriter, r *http.Request) {
	pinned := g.meter.Config(r.Context())
	name, path, _ := strings.Cut(strings.TrimPrefix(r.URL.EscapedPath(), apiPrefix), "/")
	x := &errand{Gateway: g, w: w, from: r, api: pinned.APINamed(name), path: "/" + path, settings: pinned.Gateway.WithDefaults()}
	keyHeader := ""
	if x.api != nil {
		keyHeader = x.api.Credentials.Header
	}
	bearer, err := g.authenticate(r, keyHeader)
	switch {
	case err != nil:
		turnAway(w, http.StatusUnauthorized, err.Error())
		return
	case x.api == nil:
		turnAway(w, http.StatusNotFound, "no [[api]] is named "+strconv.Quote(name[:min(len(name), 100)])+". Add it to backstay.toml, and run: backstay apply")
		return
	}
	if err := x.read(); err != nil {
		status := http.StatusBadRequest
		if _, over := errors.AsType[*http.MaxBytesError](err); over {
			status, err = http.StatusRequestEntityTooLarge, errors.New("the request is larger than 32 MiB, which is the most that the gateway passes on")
		}
		turnAway(w, status, err.Error())
		return
	}
	// A run or a try is one conversation, so its successor is known not to have seen its results.
	x.conversation = cmp.Or(bearer.Try, conversationOf(r.Header), "gateway-"+strconv.FormatInt(bearer.Epoch, 10))
	ticket := g.meter.Ticket(r.Context(), bearer.Epoch, x.conversation)
	ticket.Task = cmp.Or(bearer.Task, ticket.Task)
	x.agent = g.engine.For(ticket)
	request := x.describe()
	x.guardLoop(r.Context(), request.Call, func() { x.perform(request) })
}

// read refuses what the gateway and the API might take for different requests.
func (x *errand) read() (err error) {
	r := x.from
	query, queryErr := url.ParseQuery(r.URL.RawQuery)
	switch {
	case !slices.Contains([]string{"GET", "HEAD", "OPTIONS", "POST", "PUT", "PATCH", "DELETE"}, r.Method):
		return errors.New("the gateway passes on GET, HEAD, OPTIONS, POST, PUT, PATCH and DELETE alone")
	case climbs(r.URL.Path):
		return errors.New("the path holds a step such as .. that could lead out of the API. Send the plain path")
	case queryErr != nil || strings.ContainsFunc(r.URL.RawQuery, func(c rune) bool { return c <= ' ' || c > '~' || c == '#' }):
		return errors.New("the query cannot be read. Percent-encode it, with & between its parts")
	case query.Has("_method") || r.Header.Get("X-Http-Method-Override")+r.Header.Get("X-Http-Method")+r.Header.Get("X-Method-Override") != "":
		return errors.New("the request overrides its method, which would hide it from the rules. Send it with the method that is meant")
	case r.Header.Get("Content-Encoding") != "" && r.Header.Get("Content-Encoding") != "identity":
		return errors.New("the gateway takes no compressed request. Switch that off in the client")
	}
	if r.URL.RawQuery != "" {
		x.path += "?" + r.URL.RawQuery
	}
	x.body, err = readBody(x.w, r, maxRequestBytes)
	return err
}

// climbs takes a path that is already decoded once.
func climbs(path string) bool {
	if again, err := url.PathUnescape(path); err == nil {
		path = again
	}
	for step := range strings.FieldsFuncSeq(path, func(r rune) bool { return r == '/' || r == '\\' }) {
		if step, _, _ = strings.Cut(step, ";"); step == "." || step == ".." {
			return true
		}
	}
	return false
}

// sending is what came of passing the request on.
type sending struct {
	*http.Response
	secret string
	err    error
	// connected means that some of the request may have reached the API.
	connected bool
}

// send goes on to the next key where one is refused, which shows that the request was not carried out.
func (x *errand) send(ctx context.Context, through http.RoundTripper, idempotencyKey string) sending {
	ring := x.engine.Keyring(x.api.Credentials)
	key, err := ring.Current(ctx)
	if err != nil {
		return sending{err: err}
	}
	for refused := 0; ; refused++ {
		s := x.sendWith(ctx, through, key.Secret, idempotencyKey)
		if s.err != nil || key.Secret == "" || refused > 2*len(x.api.Credentials.Sources) {
			return s
		}
		if s.StatusCode != http.StatusUnauthorized {
			key.Accepted()
			return s
		}
		if key, err = ring.Replace(ctx, key, false); err != nil {
			s.Header.Set("Backstay-Credentials", x.engine.Redact(strconv.QuoteToASCII(err.Error())))
			return s
		}
		_ = s.Body.Close()
	}
}

func (x *errand) sendWith(ctx context.Context, through http.RoundTripper, secret, idempotencyKey string) sending {
	var connected atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }})
	request, err := http.NewRequestWithContext(ctx, x.from.Method, x.api.URL+x.path, bytes.NewReader(x.body))
	if err != nil {
		return sending{err: err}
	}
	copyHeaders(request.Header, x.from.Header)
	request.Header.Del(x.api.Credentials.Header)
	setKey(request.Header, x.api.Credentials.Header, secret)
	if epoch := x.agent.Epoch(); epoch > 0 {
		fence.Token{Agent: x.agent.Name(), Epoch: epoch}.Set(request.Header)
	}
	if idempotencyKey != "" {
		request.Header.Set(x.idempotencyHeader(), idempotencyKey)
	}
	response, err := through.RoundTrip(request) //nolint:bodyclose // the caller's to close
	return sending{response, secret, err, connected.Load()}
}

func (x *errand) idempotencyHeader() string {
	return cmp.Or(x.api.IdempotencyHeader, "Idempotency-Key")
}

// fetch passes on a request that only reads, and its answer as it comes.
func (x *errand) fetch() {
	ctx, cancel := context.WithTimeout(x.from.Context(), x.settings.Timeout)
	defer cancel()
	s := x.send(ctx, x.transport, "")
	if s.err != nil {
		turnAway(x.w, http.StatusBadGateway, x.api.Name+" gave no answer: "+x.engine.Redact(s.err.Error()))
		return
	}
	defer s.Body.Close()
	if s.StatusCode >= http.StatusBadRequest {
		said, _ := io.ReadAll(io.LimitReader(s.Body, maxErrorBytes))
		x.answer(s, said)
		return
	}
	x.passHeaders(s)
	if s.ContentLength >= 0 {
		x.w.Header().Set("Content-Length", strconv.FormatInt(s.ContentLength, 10))
	}
	x.w.WriteHeader(s.StatusCode)
	if copyHiding(flushing{x.w}, s.Body, s.secret) != nil {
		panic(http.ErrAbortHandler) // or the client would take a part for the whole
	}
}

// passHeaders points the API's links to itself at the gateway, so that a client follows them with its token.
func (x *errand) passHeaders(s sending) {
	h, here := x.w.Header(), "http://"+x.address+apiPrefix+x.api.Name
	copyHeaders(h, s.Header)
	if told := s.Header.Get("Backstay-Credentials"); told != "" {
		h.Set("Backstay-Credentials", told)
	}
	for _, values := range h {
		for i := range values {
			values[i] = string(withoutKey([]byte(values[i]), s.secret))
		}
	}
	base, _ := url.Parse(x.api.URL)
	if rest, rooted := strings.CutPrefix(h.Get("Location"), base.EscapedPath()+"/"); rooted && !strings.HasPrefix(rest, "/") {
		h.Set("Location", here+"/"+rest)
	}
	for _, name := range []string{"Location", "Link"} {
		for i, value := range h[name] {
			h[name][i] = strings.ReplaceAll(value, x.api.URL+"/", here+"/")
		}
	}
}

// answer reports whether the client got it.
func (x *errand) answer(s sending, body []byte) bool {
	x.passHeaders(s)
	return x.from.Context().Err() == nil && deliver(x.w, s.StatusCode, withoutKey(body, s.secret)) == nil
}
