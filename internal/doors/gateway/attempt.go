package gateway

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/backstay/backstay/internal/engine"
	"github.com/backstay/backstay/internal/pure/llm"
)

const (
	maxAnswerBytes = 64 << 20
	maxErrorBytes  = 64 << 10
	// bytesPerToken is for the estimate of what a server did not count.
	bytesPerToken = 4
)

// attempt sends the request once. It returns nil if the client has had a whole answer.
func (x *exchange) attempt(ctx context.Context, l *link, key engine.Key) (fault *llm.Fault) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer func() { hideKey(fault, key.Secret) }()
	patience := x.settings.Timeout
	if x.client.streams {
		patience = x.settings.Stall
	}
	stalled := llm.Faultf(llm.Stall, "the model sent nothing for %s", patience)
	watch := &watchedBody{patience: patience, timer: time.AfterFunc(patience, func() { cancel(stalled) })}
	defer watch.timer.Stop()

	body := x.requestFor(l).Body
	sentBytes := len(body)
	response, err := x.send(ctx, l, key, body)
	if err != nil {
		return brokenOff(ctx, err)
	}
	defer response.Body.Close()
	watch.body = response.Body
	if response.StatusCode/100 != 2 {
		said, _ := io.ReadAll(io.LimitReader(watch, maxErrorBytes))
		fault = llm.Classify(response.StatusCode, said)
		fault.RetryAfter = retryAfter(response.Header)
		return fault
	}
	key.Accepted()
	header := http.Header{}
	copyHeaders(header, response.Header)
	x.label(header, l)
	answer := &llm.Answer{Protocol: x.route.protocol}
	defer func() { x.count(l, answer, sentBytes, fault == nil) }()
	if x.client.streams && !strings.Contains(header.Get("Content-Type"), "json") {
		return x.relay(ctx, l, answer, header, watch)
	}
	return x.deliver(ctx, l, answer, header, watch, key.Secret)
}

func (x *exchange) send(ctx context.Context, l *link, key engine.Key, body []byte) (*http.Response, error) {
	address := l.base + x.route.path
	if x.from.URL.RawQuery != "" {
		address += "?" + x.from.URL.RawQuery
	}
	request, err := http.NewRequestWithContext(ctx, x.from.Method, address, nil)
	if err != nil {
		return nil, err
	}
	if len(body) > 0 {
		once := &onceBody{}
		once.rest.Store(&body)
		request.Body, request.ContentLength = once, int64(len(body))
	}
	copyHeaders(request.Header, x.from.Header)
	name := l.Credentials.Header
	if name == "" && l.Protocol == llm.Anthropic {
		name = "X-Api-Key"
	}
	setKey(request.Header, name, key.Secret)
	return x.transport.RoundTrip(request)
}

// onceBody lets go of a request as it is sent, which the transport would keep for as long as the answer lasts.
type onceBody struct{ rest atomic.Pointer[[]byte] }

func (b *onceBody) Read(into []byte) (int, error) {
	rest := b.rest.Load()
	if rest == nil || len(*rest) == 0 {
		return 0, io.EOF
	}
	n := copy(into, *rest)
	b.rest.CompareAndSwap(rest, new((*rest)[n:]))
	return n, nil
}

func (b *onceBody) Close() error {
	b.rest.Store(nil)
	return nil
}

// deliver passes on an answer that is not a stream, once all of it has come.
func (x *exchange) deliver(ctx context.Context, l *link, answer *llm.Answer, header http.Header, from io.Reader, secret string) *llm.Fault {
	body, err := io.ReadAll(io.LimitReader(from, maxAnswerBytes+1))
	switch {
	case err != nil:
		return brokenOff(ctx, err)
	case len(body) > maxAnswerBytes:
		return llm.Faultf(llm.Malformed, "the answer is larger than 64 MiB")
	}
	body, fault := answer.Whole(body)
	switch {
	case fault != nil:
		return fault
	case x.client.streams:
		return llm.Faultf(llm.Malformed, "a stream was asked for, and the answer is not one")
	}
	x.answered(ctx, l, answer)
	x.client.whole(header, withoutKey(body, secret))
	x.gauge(ctx, l, answer)
	return nil
}

// count also takes an answer that broke off, which is paid for like any other.
func (x *exchange) count(l *link, answer *llm.Answer, sentBytes int, whole bool) {
	usage := answer.Usage
	switch {
	case answer.Counted && x.route.path != "/messages/count_tokens":
	case x.route.protocol == "" || !whole && answer.Bytes == 0 && usage.Total() == 0:
		return
	default:
		if usage.Total() == 0 {
			usage.Input = int64(sentBytes / bytesPerToken)
		}
		usage.Output = max(usage.Output, int64(answer.Bytes/bytesPerToken))
	}
	x.meter.Count(x.ticket, l.name, l.Prices.Of(usage, !answer.Counted))
}

// watchedBody runs its timer only while it waits for the model, so a slow client is no stall.
type watchedBody struct {
	body     io.Reader
	timer    *time.Timer
	patience time.Duration
}

func (w *watchedBody) Read(into []byte) (int, error) {
	w.timer.Reset(w.patience)
	defer w.timer.Stop()
	return w.body.Read(into)
}

func brokenOff(ctx context.Context, err error) *llm.Fault {
	if fault, ok := errors.AsType[*llm.Fault](context.Cause(ctx)); ok {
		return fault
	}
	if errors.Is(err, llm.ErrEventTooLarge) {
		return llm.Faultf(llm.Malformed, "%v", err)
	}
	return llm.Faultf(llm.Cut, "the connection to the model failed: %v", err)
}
