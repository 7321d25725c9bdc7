package gateway

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/backstay/backstay/internal/engine"
	"github.com/backstay/backstay/internal/pure/backoff"
	"github.com/backstay/backstay/internal/pure/call"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/plain"
	"github.com/backstay/backstay/internal/pure/rawjson"
	"github.com/backstay/backstay/internal/pure/recovery"
)

const (
	// maxAttempts is for a write that is safe to send again under its stored key.
	maxAttempts = 3
	// evidenceWithin is how long a request waits for a probe, before it is sent and after.
	evidenceWithin = 15 * time.Second
)

// perform takes a request through the ledger. Each attempt passes the fence and the gate anew.
func (x *errand) perform(request engine.APICall) {
	if x.agent.Unrecorded(x.from.Context(), request.Call) {
		x.fetch()
		return
	}
	x.deliveries.await(x.from.Context())
	var last model.Action
	for n := 1; ; n++ {
		p, err := x.agent.BeforeAPI(x.from.Context(), request, time.Now().Add(evidenceWithin))
		switch {
		case err != nil || p.Decision != call.Proceed:
			x.hold(p, err, last)
			return
		case p.Action.Key == "":
			x.fetch()
			return
		}
		s, body, recorded := x.try(p.Action)
		last = recorded
		pause := backoff.Delay(n, firstPause, maxPause)
		if s.Response != nil {
			pause = max(pause, retryAfter(s.Header))
		}
		if n == maxAttempts || last.State != model.Unknown || pause > maxPause || !recovery.Idempotent(last, time.Now().Add(pause)) || !sleep(x.from.Context(), pause) {
			x.conclude(s, body, last)
			return
		}
	}
}

func (x *errand) describe() engine.APICall {
	path, _, _ := strings.Cut(x.path, "?")
	c := call.Call{Tool: x.api.Name + " " + x.from.Method + " " + x.path, Input: fieldsOf(x.from.Header, x.body), ReadOnly: x.api.OnlyReads(x.from.Method, path)}
	c.Summary = strings.TrimSpace(c.Tool + " " + string(c.Input))
	r := engine.APICall{Call: c, Conversation: x.conversation, IdempotentFor: x.api.IdempotentFor}
	if r.IdempotentFor > 0 {
		r.OwnKey = x.from.Header.Get(x.idempotencyHeader())
	}
	return r
}

// fieldsOf is a body as rules read it: JSON, the fields of a form, or else only its digest.
func fieldsOf(h http.Header, body []byte) json.RawMessage {
	if len(body) == 0 || json.Valid(body) {
		return body
	}
	kind, parameters, _ := mime.ParseMediaType(h.Get("Content-Type"))
	if form, err := url.ParseQuery(string(body)); err == nil && kind == "application/x-www-form-urlencoded" && !bytes.ContainsFunc(body, func(r rune) bool { return r > '~' }) {
		fields := map[string]any{}
		for name, values := range form {
			if fields[name] = values; len(values) == 1 {
				fields[name] = values[0]
			}
		}
		return json.RawMessage(rawjson.Of(fields))
	}
	if boundary := parameters["boundary"]; boundary != "" { // a client draws a new one for each request
		body = bytes.ReplaceAll(body, []byte(boundary), nil)
	}
	return fmt.Appendf(nil, `{"body_sha256":"%x"}`, sha256.Sum256(body))
}

// try makes one attempt. It goes on if the client leaves, as to cut it off would only make it unknown.
func (x *errand) try(attempt model.Action) (s sending, body []byte, recorded model.Action) {
	ctx, cancel := context.WithTimeout(x.lifetime, x.settings.Timeout)
	defer cancel()
	key := ""
	if x.api.IdempotentFor > 0 {
		key = attempt.IdempotencyKey
	}
	s = x.send(ctx, x.unshared, key)
	o, status := model.Outcome{Result: model.NotStarted}, 0
	if s.err == nil {
		defer s.Body.Close()
		if body, s.err = io.ReadAll(io.LimitReader(s.Body, maxAnswerBytes+1)); len(body) > maxAnswerBytes {
			s.err = errors.New("its answer is larger than 64 MiB")
		}
		status, o = s.StatusCode, model.Outcome{Result: resultOf(s.StatusCode, key != ""), Reason: fmt.Sprintf("the API answered %d", s.StatusCode), Output: body}
		if s.err != nil {
			o.Output, o.OutputInfo.Lost = nil, true
		}
	} else if o.Reason = "it could not be sent: " + s.err.Error(); s.connected {
		o.Result, o.Reason = model.Uncertain, "no answer came: "+s.err.Error()
	}
	recorded, err := x.agent.AfterAPI(context.WithoutCancel(ctx), attempt, status, o)
	if err != nil {
		x.tell("the end of " + attempt.Key + " could not be recorded, so it stays unknown: " + err.Error())
		attempt.State, attempt.Spec.IdempotentFor = model.Unknown, 0
		return s, body, attempt
	}
	return s, body, recorded
}

// resultOf says what a status proves. Under a key, 409 may mean that the same request is being carried out.
func resultOf(status int, keyed bool) model.Result {
	switch {
	case status/100 == 2, status == http.StatusSeeOther:
		return model.Succeeded
	case status == http.StatusRequestTimeout, status == 499, status == http.StatusConflict && keyed:
		return model.Uncertain
	case status/100 == 4, slices.Contains([]int{http.StatusTemporaryRedirect, http.StatusPermanentRedirect}, status):
		return model.Rejected
	}
	return model.Uncertain
}

// conclude gives the client the API's own answer where there is one, and says in headers where the action stands.
func (x *errand) conclude(s sending, body []byte, a model.Action) {
	ctx, passage := context.WithoutCancel(x.from.Context()), engine.Passage{Key: a.Key, Conversation: x.conversation}
	if a.State == model.Unknown {
		a = x.agent.FollowRelay(ctx, passage, a, engine.RelayEnd{}, time.Now().Add(evidenceWithin))
	}
	x.label(a)
	switch {
	case s.err != nil:
		turnAway(x.w, http.StatusBadGateway, x.engine.Redact(x.api.Name+": "+s.err.Error())+". "+call.Aftermath(a))
	case a.State == model.Unknown && s.StatusCode/100 == 4: // that refusal is of this attempt alone
		turnAway(x.w, http.StatusBadGateway, fmt.Sprintf("%s answered %d: %q. %s", x.api.Name, s.StatusCode, x.engine.Redact(plain.Clip(string(body), 500)), call.Aftermath(a)))
	case resultOf(s.StatusCode, false) != model.Succeeded:
		x.answer(s, body)
	default:
		defer x.deliveries.begin()()
		if x.answer(s, body) {
			x.agent.Delivered(ctx, passage)
		}
	}
}

func (x *errand) label(a model.Action) {
	x.w.Header().Set("Backstay-Action", a.Key)
	x.w.Header().Set("Backstay-State", string(a.State))
}

// hold answers a request that is not to be sent. last is its earlier attempt, if it has had one.
func (x *errand) hold(p engine.APIPassage, err error, last model.Action) {
	if p.Result != nil {
		x.label(p.Action)
		x.w.Header().Set("Backstay-Replayed", "true")
		if json.Valid(p.Result) {
			x.w.Header().Set("Content-Type", "application/json")
		}
		status := p.Action.Attempt.Call.Status
		if status == http.StatusSeeOther { // where it led is not on record
			status = http.StatusOK
		}
		_ = deliver(x.w, status, p.Result)
		return
	}
	status, message := http.StatusUnprocessableEntity, strings.TrimPrefix(p.Message, "backstay: ")
	switch {
	case errors.Is(err, model.ErrStore):
		status, message = http.StatusServiceUnavailable, "the request was not sent, as it cannot be recorded: "+err.Error()
	case err != nil:
		status, message = http.StatusForbidden, err.Error()
	case len(p.Told) == 0:
		status = http.StatusForbidden
	case p.InFlight:
		status = http.StatusConflict
	}
	if last.Key != "" {
		x.label(last)
		message += "\nBefore that it had been sent: " + call.Aftermath(last)
	}
	turnAway(x.w, status, message)
}
