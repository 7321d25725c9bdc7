// Package relaylink speaks to one relay. It follows no redirect, and believes nothing of a log that it has not checked.
package relaylink

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"sync"
	"time"

	"github.com/backstay/backstay/internal/pure/dossier"
	"github.com/backstay/backstay/internal/pure/httpsig"
	"github.com/backstay/backstay/internal/pure/keylog"
	"github.com/backstay/backstay/internal/pure/plain"
	"github.com/backstay/backstay/internal/pure/relaywire"
)

const (
	timeout        = 5 * time.Second
	maxAnswerBytes = 8 << 20
	// slowDowns is how often a request waits for a relay that calls it too fast.
	slowDowns = 3
)

var transport = sync.OnceValue(func() *http.Transport {
	return &http.Transport{Proxy: http.ProxyFromEnvironment, ForceAttemptHTTP2: true, IdleConnTimeout: 30 * time.Second, MaxIdleConnsPerHost: 4}
})

// Relay is the address of one.
type Relay string

// Caller is who signs a request, and for which relay.
type Caller struct {
	Signer keylog.Signer
	// Credential stands in place of the signer's key, if it is set.
	Credential string
	Relay      keylog.Key
}

// About asks for its key.
func (r Relay) About(ctx context.Context) (a relaywire.About, err error) {
	err = r.do(ctx, http.MethodGet, relaywire.PathRelay, nil, nil, &a)
	return a, err
}

// Post signs a request. A refusal is a *relaywire.Refusal.
func (r Relay) Post(ctx context.Context, c Caller, path string, body, answer any) error {
	data, err := json.Marshal(body)
	if err != nil {
		return err
	}
	return r.do(ctx, http.MethodPost, path, data, &c, answer)
}

func (r Relay) do(ctx context.Context, method, path string, body []byte, c *Caller, answer any) error {
	for n := 0; ; n++ {
		err := r.once(ctx, method, path, body, c, answer)
		if CodeOf(err) != relaywire.TooFast || n == slowDowns {
			return err
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(250 * time.Millisecond << n):
		}
	}
}

func (r Relay) once(ctx context.Context, method, path string, body []byte, c *Caller, answer any) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, method, string(r)+path, bytes.NewReader(body))
	if err == nil && c != nil {
		err = c.sign(request, body)
	}
	if err != nil {
		return err
	}
	response, err := transport().RoundTrip(request)
	var data []byte
	if err == nil {
		defer response.Body.Close()
		data, err = io.ReadAll(io.LimitReader(response.Body, maxAnswerBytes))
	}
	refusal := &relaywire.Refusal{}
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return fmt.Errorf("it gave no answer in %s", timeout)
	case err != nil:
		return fmt.Errorf("it cannot be reached: %w", err)
	case response.StatusCode == http.StatusOK && json.Unmarshal(data, answer) == nil:
		return nil
	case json.Unmarshal(data, refusal) != nil || refusal.Code == "":
		return fmt.Errorf("its answer (HTTP %d) is not a relay's", response.StatusCode)
	}
	refusal.Code, refusal.Message = relaywire.Code(plain.Short(string(refusal.Code), 40)), plain.Short(refusal.Message, 400)
	return refusal
}

func (c Caller) sign(request *http.Request, body []byte) error {
	terms := httpsig.Terms{Created: time.Now().Unix(), KeyID: c.Credential, Nonce: rand.Text(), Tag: c.Relay.String()}
	if c.Credential == "" {
		terms.KeyID = c.Signer.Key().String()
	}
	headers, err := httpsig.Sign(httpsig.Request{Method: request.Method, Path: request.URL.EscapedPath(), Body: body}, terms, c.Signer.Sign)
	for name, value := range headers {
		request.Header.Set(name, value)
	}
	request.Header.Set("Content-Type", "application/json")
	return err
}

// CodeOf is empty for an error that is no refusal.
func CodeOf(err error) relaywire.Code {
	if refusal, is := errors.AsType[*relaywire.Refusal](err); is {
		return refusal.Code
	}
	return ""
}

// Pull gives the relay's own version of an identity, and its key. It reads only the events that known lacks.
func (r Relay) Pull(ctx context.Context, id keylog.ID, known keylog.Log) (d dossier.Dossier, witness keylog.Key, err error) {
	d.Log = known
	for restarted := false; ; {
		var v relaywire.View
		if err := r.do(ctx, http.MethodGet, relaywire.PathLogs+url.PathEscape(string(id))+"?from="+strconv.Itoa(d.Events), nil, nil, &v); err != nil {
			return dossier.Dossier{}, witness, err
		}
		if v.Length > 0 && v.Length < d.Events {
			d.Log = d.Before(v.Length)
		}
		d.Log, err = d.Extend(v.Lines...)
		elsewhere := errors.Is(err, keylog.ErrElsewhere) || d.Events >= v.Length && d.Last != v.Last
		switch {
		case elsewhere && !restarted:
			d.Log, restarted = keylog.Log{}, true
			continue
		case err == nil && d.ID == id && d.Events < v.Length && len(v.Lines) > 0:
			continue
		}
		witness, witnessed := d.WitnessedBy(v.Witness)
		if err != nil || d.ID != id || !witnessed {
			return dossier.Dossier{}, witness, errors.Join(errors.New("it serves a key log that is not valid"), err)
		}
		d.Hearsay = dossier.Hearsay{Run: v.Run, Forks: v.Forks, Recoveries: v.Recoveries}
		return d, witness, nil
	}
}

// Publish offers the events of a log, beginning with the one numbered from.
func (r Relay) Publish(ctx context.Context, c Caller, l keylog.Log, from int) error {
	for from = min(max(from, 0), l.Seq()); from < l.Events; {
		page := relaywire.Page(l.Lines[from:])
		if err := r.Post(ctx, c, relaywire.PathLogs+string(l.ID), relaywire.Events{From: from, Lines: page}, &struct{}{}); err != nil {
			return err
		}
		from += len(page)
	}
	return nil
}
