package gateway

import (
	"context"
	"fmt"

	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/internal/pure/llm"
	"github.com/backstay/backstay/internal/pure/plain"
)

// persuade asks one model, and asks again at once where another key or a smaller request may do.
func (x *exchange) persuade(ctx context.Context, l *link) *llm.Fault {
	ring := x.engine.Keyring(l.Credentials)
	key, err := ring.Current(ctx)
	if err != nil {
		return &llm.Fault{Class: llm.Auth, Message: err.Error()}
	}
	for {
		fault := x.attempt(ctx, l, key)
		if fault == nil || x.client.committed() || ctx.Err() != nil {
			return fault
		}
		switch fault.Class {
		case llm.Auth, llm.Quota:
			// Each source may give a fresh key, and one may be replaced under this request.
			if l.refusedKeys++; key.Secret == "" || l.refusedKeys > 2*len(l.Credentials.Sources)+1 {
				return fault
			}
			if key, err = ring.Replace(ctx, key, fault.Class == llm.Quota); err != nil {
				fault.Message += "; " + err.Error()
				return fault
			}
		case llm.Signature:
			if !x.distrust(ctx, l) {
				return fault
			}
		case llm.TooLong:
			if !x.shrink(ctx, l, fault) {
				return fault
			}
		default:
			return fault
		}
	}
}

// distrust marks the signatures that a model did not issue as refused, and if that is not enough, all of them.
// They are not dropped before it objects: one model often takes another's.
func (x *exchange) distrust(ctx context.Context, l *link) bool {
	if l.unsigned == 2 || failpoint.Off(failpoint.Unsign) {
		return false
	}
	marked := 0
	l.Lock()
	x.request.WithoutSigned(func(signature []byte) bool {
		if accepted, known := l.judged(signature); !known || accepted && l.unsigned > 0 {
			l.judge(signature, false)
			marked++
		}
		return false
	})
	l.picky = true
	l.Unlock()
	l.unsigned++
	if marked > 0 {
		x.note(ctx, fmt.Sprintf("%s refused the signed reasoning in a conversation, so %s left out for that model", l.name, plain.Count(marked, "block of it is", "blocks of it are")))
	}
	return true
}

// requestFor is the request as one model is to get it.
func (x *exchange) requestFor(l *link) llm.Request {
	request := x.fitted(l).WithModel(l.Model.Model)
	l.Lock()
	defer l.Unlock()
	if l.picky {
		request, _ = request.WithoutSigned(func(signature []byte) bool {
			accepted, known := l.judged(signature)
			return known && !accepted
		})
	}
	return request
}

func (e *endpoint) issued(signature []byte) bool {
	e.Lock()
	defer e.Unlock()
	accepted, _ := e.judged(signature)
	return accepted
}

func (e *endpoint) remember(issued [][]byte) {
	e.Lock()
	defer e.Unlock()
	for _, signature := range issued {
		e.judge(signature, true)
	}
}
