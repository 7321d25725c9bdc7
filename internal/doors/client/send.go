package client

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/backstay/backstay/internal/doors/api"
	"github.com/backstay/backstay/internal/engine"
	"github.com/backstay/backstay/internal/pure/backoff"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/plain"
	"github.com/backstay/backstay/internal/pure/remote"
)

const maxAnswerBytes = 64 << 20

// request is whole, so that it can be kept and sent by another process. It holds no token.
type request struct {
	Method, Path              string
	Epoch                     int64
	Task, Conversation, Claim string
	Body                      json.RawMessage `json:",omitempty"`
	Repeatable                bool
	// Hold is how long the server has been asked to keep it waiting.
	Hold time.Duration
}

func (c *Client) request(r api.Route, in any) request {
	return c.requestUnder(strings.Replace(api.OfAgent, "{agent}", url.PathEscape(c.agent), 1), r, in)
}

func (c *Client) requestUnder(prefix string, r api.Route, in any) request {
	q := request{Method: r.Method, Path: prefix + r.Path, Epoch: c.epoch.Load(), Task: c.task, Conversation: c.options.Conversation, Claim: c.claim, Repeatable: r.Repeatable}
	if r.Method != http.MethodGet {
		q.Body, _ = json.Marshal(in)
		return q
	}
	query := url.Values{}
	for field, value := range reflect.ValueOf(in).Fields() {
		// A default is for a caller that does not say.
		if name := field.Tag.Get("query"); name != "" && (!value.IsZero() || field.Tag.Get("default") != "") {
			query.Set(name, fmt.Sprint(value.Interface()))
		}
	}
	q.Path = strings.TrimSuffix(q.Path+"?"+query.Encode(), "?")
	return q
}

func call[In, Out any](ctx context.Context, c *Client, op api.Op[In, Out], in In) (Out, error) {
	return exchange[Out](ctx, c, c.request(op.Route, in))
}

func exchange[Out any](ctx context.Context, c *Client, q request) (Out, error) {
	out, revision, err := send[Out](ctx, c, q)
	c.follow(ctx, revision)
	return out, err
}

// mustBeText refuses what JSON would quietly change, so that two names do not become one.
func mustBeText(texts ...string) error {
	if i := slices.IndexFunc(texts, func(text string) bool { return !utf8.ValidString(text) }); i >= 0 {
		return fmt.Errorf("%.64q is not UTF-8 text. Nothing was done.\nConvert it, or encode it as Base64", texts[i])
	}
	return nil
}

// errUnanswered marks a request that the server may or may not have carried out.
var errUnanswered = errors.New("no answer came")

// send tries each server in turn, for as long as its patience lasts and another try can do no harm.
func send[Out any](ctx context.Context, c *Client, q request) (out Out, revision string, err error) {
	unanswered := false
	for began, tries := time.Now(), 1; ; tries++ {
		at := int(c.answering.Load())
		var body []byte
		if body, revision, err = c.roundTrip(ctx, c.servers[at], q, max(c.options.Patience-time.Since(began), 0)); err == nil {
			if err := json.Unmarshal(body, &out); err != nil {
				return out, "", model.Refuse(model.ErrStore, "the server's answer cannot be read: %v.\nSee that %s names a backstay server.", err, urlVariable)
			}
			return out, revision, nil
		}
		p, refused := errors.AsType[*api.Problem](err)
		if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
			return out, "", model.Refuse(model.ErrStore, "the server %s is not trusted: %v.\nName the file of its certificate's authority in SSL_CERT_FILE.", c.servers[at], errors.Unwrap(err))
		}
		if errors.Is(err, http.ErrSchemeMismatch) {
			return out, "", model.Refuse(model.ErrStore, "the server %s speaks no TLS.\nGive it a certificate, or begin %s with http://.", c.servers[at], urlVariable)
		}
		dial, _ := errors.AsType[*net.OpError](err)
		undone := refused && p.Code == api.TooFast || dial != nil && dial.Op == "dial"
		if refused && !undone && p.Status != http.StatusServiceUnavailable {
			return out, "", refusalOf(p)
		}
		unanswered = unanswered || !undone
		c.answering.CompareAndSwap(int32(at), int32((at+1)%len(c.servers)))
		if !undone && !q.Repeatable || time.Since(began) > c.options.Patience && tries >= len(c.servers) ||
			tries%len(c.servers) == 0 && sleep(ctx, backoff.Delay(tries/len(c.servers), 50*time.Millisecond, time.Second)) != nil {
			return out, "", c.outOfReach(at, err, unanswered, q)
		}
	}
}

func (c *Client) outOfReach(at int, cause error, unanswered bool, q request) error {
	if failure, is := errors.AsType[*url.Error](cause); is {
		cause = failure.Err
	}
	why, _, _ := strings.Cut(cause.Error(), "\n") // the rest is advice
	refusal := model.Refuse(model.ErrStore, "the server %s cannot be used: %s.\nSee that it is running and can reach its store, then try again.", c.servers[at], plain.Short(strings.TrimSuffix(why, "."), 300))
	if unanswered {
		if refusal.Cause = errUnanswered; !q.Repeatable {
			refusal.Text += " It may have done what was asked, so look first."
		}
	}
	return refusal
}

func (c *Client) roundTrip(ctx context.Context, server string, q request, patience time.Duration) (body []byte, revision string, err error) {
	const serversOwnWaits = 3 * time.Second
	ctx, cancel := context.WithTimeout(ctx, patience+serversOwnWaits+q.Hold)
	defer cancel()
	r, err := http.NewRequestWithContext(ctx, q.Method, server+q.Path, bytes.NewReader(q.Body))
	if err != nil {
		return nil, "", err
	}
	for name, value := range map[string]string{
		"Authorization": "Bearer " + c.token, "Content-Type": "application/json", "Traceparent": c.options.Environ.Get("TRACEPARENT"),
		"Backstay-Claim": q.Claim,
		"Backstay-Epoch": strconv.FormatInt(q.Epoch, 10), "Backstay-Task": url.PathEscape(q.Task), "Backstay-Conversation": url.PathEscape(q.Conversation),
	} {
		if value != "" {
			r.Header.Set(name, value)
		}
	}
	response, err := c.http.Do(r)
	if err != nil {
		return nil, "", err
	}
	defer response.Body.Close()
	if body, err = io.ReadAll(io.LimitReader(response.Body, maxAnswerBytes)); err != nil || response.StatusCode == http.StatusOK {
		return body, response.Header.Get(api.RevisionHeader), err
	}
	p := new(api.Problem)
	if json.Unmarshal(body, p) == nil && p.Code != "" {
		return nil, "", p
	}
	if response.StatusCode < http.StatusInternalServerError { // such as a proxy's page, or a route that an older server lacks
		return nil, "", &api.Problem{Status: response.StatusCode, Code: api.Invalid, Detail: fmt.Sprintf("%s answered %s.\nSee that %s names a backstay server, of this version or a later one", server, response.Status, urlVariable)}
	}
	return nil, "", errors.New("it answered " + response.Status)
}

// refusalOf gives a refusal the class that it has in the engine. The problem is its cause.
func refusalOf(p *api.Problem) error {
	refusal := &model.Refusal{Class: errors.New(p.Code), Text: plain.Lines(p.Detail), Cause: p}
	if i := slices.IndexFunc(api.Classes(), func(c api.Class) bool { return c.Code == p.Code }); i >= 0 {
		refusal.Class = api.Classes()[i].Err
	} else if p.Exit == model.ExitApproval {
		refusal.Class = model.ErrApproval
	}
	if p.Paused {
		return engine.LoopStopped{Refusal: refusal, Paused: true}
	}
	return refusal
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(d):
		return nil
	}
}

// maxRounds is far more than the questions of any rule, each of which may depend on the last answer.
const maxRounds = 40

// informing repeats a request with what the server needs to know of this machine.
func informing[Out any](ctx context.Context, c *Client, site *remote.Site, settleBy time.Time, try func() (Out, error)) (out Out, err error) {
	for range maxRounds {
		out, err = try()
		p, _ := errors.AsType[*api.Problem](err)
		if p == nil || len(p.Needs) == 0 {
			break
		}
		for _, q := range p.Needs {
			if q.Kind == remote.Settle && len(q.Args) == 1 {
				_, _, _ = c.settle(ctx, q.Args[0], settleBy) // it is then as open as it was, which the server judges
			} else if q.Kind == remote.Script {
				_ = c.Refresh(ctx) // its script is checked against what is pinned now
			}
			site.Answers[q.Name()] = c.Local.Answer(ctx, q)
		}
	}
	return out, err
}
