// Package hook is the door for hosts' hooks: what a host must supply, and the
// frame in which each of its calls is answered. It translates, and decides nothing.
//
// Hosts run the tool when a hook crashes, hangs or prints nonsense. So whatever
// breaks, a valid answer is printed in time: a guarded call is denied, and the
// rest go on with one warning.
package hook

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync/atomic"
	"time"

	"github.com/backstay/backstay/internal/engine"
	"github.com/backstay/backstay/internal/pure/call"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/policy"
	"github.com/backstay/backstay/internal/system/unix"
)

const (
	// Timeout is how long a host is told to wait for an answer.
	Timeout = 60 * time.Second
	// answerWithin leaves a wide margin inside it.
	answerWithin = Timeout / 2
	// evidenceWithin is the part of that which probes and settle times may take.
	evidenceWithin  = answerWithin * 2 / 3
	lockPatience    = 2 * time.Second
	maxPayloadBytes = 32 << 20
)

// Exchange is one hook call, in its host's own terms.
type Exchange interface {
	// Subject needs no store and no file.
	Subject() Subject
	// Answer tells the engine. Until settleBy it may wait for evidence.
	Answer(ctx context.Context, e Record, settleBy time.Time) (Reply, error)
	// Word gives the value to print as JSON, or nil to print nothing.
	Word(Reply) any
}

// Reporter is an Exchange that can read a call's result with no store.
type Reporter interface {
	// Result reports false for any other hook.
	Result() (engine.CallResult, bool)
}

// Subject is what the frame must know of a hook call.
type Subject struct {
	Conversation string
	// Folders are where to look for the agent, in order.
	Folders []string
	// Gates means that a tool call waits on the answer. Of a payload that cannot
	// be read, it is true unless that is plainly about something else.
	Gates bool
	Call  call.Call
}

// visit is one hook call.
type visit struct {
	Subject
	options engine.Options
	// rules is set once the store has given them.
	rules atomic.Pointer[policy.Policy]
}

// Serve answers one hook call of a host.
func Serve(ctx context.Context, h Host, o engine.Options, in io.Reader, out io.Writer) {
	began := time.Now()
	payload, cut := readPayload(in)
	x, err := h.Read(payload, o.Environ)
	v := &visit{Subject: x.Subject(), options: o}
	v.options.Patience = lockPatience
	if o.Dir == "" {
		v.options.Folders = v.Folders
	}
	var r Reply
	switch witness := o.Environ.Get(witnessVariable); {
	case !unix.Available:
		r = v.onWindows()
	case witness != "":
		r = v.testify(witness)
	case cut != nil:
		r = v.unreadable(cut)
	case err != nil:
		r = v.unreadable(err)
	default:
		r = v.inTime(func() Reply { return v.answer(ctx, x, began.Add(evidenceWithin)) })
	}
	if worded := x.Word(r); worded != nil {
		_ = json.NewEncoder(out).Encode(worded) // if the host has gone, so has the call
	}
}

func readPayload(in io.Reader) ([]byte, error) {
	payload, err := io.ReadAll(io.LimitReader(in, maxPayloadBytes+1))
	if err == nil && len(payload) > maxPayloadBytes {
		_, _ = io.Copy(io.Discard, in) // the host must not see a broken pipe
		err = fmt.Errorf("it is larger than %d MiB", maxPayloadBytes>>20)
	}
	return payload, err
}

func (v *visit) inTime(answer func() Reply) Reply {
	done := make(chan Reply, 1)
	go func() {
		defer func() {
			if cause := recover(); cause != nil {
				done <- v.broken(fmt.Errorf("internal error: %v", cause))
			}
		}()
		done <- answer()
	}()
	select {
	case r := <-done:
		return r
	case <-time.After(answerWithin):
		return v.broken(errors.New("it could not decide in time"))
	}
}

func (v *visit) answer(ctx context.Context, x Exchange, settleBy time.Time) Reply {
	e, err := open(ctx, v.options)
	if errors.Is(err, model.ErrNoAgent) {
		return Reply{}
	}
	if err != nil {
		v.keepResult(x)
		return v.broken(err)
	}
	defer e.Close()
	v.rules.Store(new(e.Policy()))
	e.Visited(ctx)
	r, err := x.Answer(ctx, e, settleBy)
	switch {
	case err == nil:
		return r
	case v.Gates && (errors.Is(err, model.ErrFenced) || errors.Is(err, model.ErrBreaker) || errors.Is(err, model.ErrUnacknowledged)):
		r = denial("backstay: " + err.Error())
		stopped, _ := errors.AsType[engine.LoopStopped](err)
		r.Halt = stopped.Paused
		return r
	case errors.Is(err, model.ErrFenced):
		return r
	}
	fallback := v.broken(err)
	if fallback.Decision != call.Deny {
		fallback.Message = r.Message // the brief can be read even so
	}
	return fallback
}
