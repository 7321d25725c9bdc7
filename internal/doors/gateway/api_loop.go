package gateway

import (
	"context"
	"hash"
	"hash/fnv"
	"net/http"
	"strconv"

	"github.com/backstay/backstay/internal/engine"
	"github.com/backstay/backstay/internal/pure/call"
)

// summing follows an answer on its way to the client.
type summing struct {
	http.ResponseWriter
	sum hash.Hash64
}

func (s summing) Unwrap() http.ResponseWriter { return s.ResponseWriter }

func (s summing) WriteHeader(status int) {
	s.sum.Write([]byte(strconv.Itoa(status)))
	s.ResponseWriter.WriteHeader(status)
}

func (s summing) Write(data []byte) (int, error) {
	if s.Header().Get("Backstay-Error") == "" { // backstay's own words change with the time
		s.sum.Write(data)
	}
	return s.ResponseWriter.Write(data)
}

// caller is what the gateway remembers of one client of the APIs.
type caller struct {
	guard engine.LoopGuard
	// nudge goes out with the next answer, as an answer's headers are gone before its body is known.
	nudge chan string
}

func (x *errand) caller() *caller {
	x.callers.Lock()
	defer x.callers.Unlock()
	c, known := x.callers.get(x.conversation, maxThreads)
	if !known {
		who := x.agent.RunLooper()
		if id := conversationOf(x.from.Header); id != "" {
			who = engine.Looper{Conversation: id}
		}
		isAttended := attended(x.from.Header)
		who.Attended = func() bool { return isAttended }
		c = &caller{guard: engine.LoopGuard{Looper: who}, nudge: make(chan string, 1)}
		x.callers.put(x.conversation, c, maxThreads)
	}
	return c
}

// guardLoop refuses with 429, as a client that then waits is let through.
func (x *errand) guardLoop(ctx context.Context, request call.Call, perform func()) {
	c, step := x.caller(), x.agent.StepOfCall(request)
	step.Scripted = true
	if err := c.guard.Before(ctx, x.agent, step); err != nil {
		x.w.Header().Set("Retry-After", strconv.Itoa(max(1, int(x.agent.Config().Loop.Wait.Seconds()+0.999))))
		turnAway(x.w, http.StatusTooManyRequests, err.Error())
		return
	}
	select {
	case nudge := <-c.nudge:
		x.w.Header().Set("Backstay-Loop", strconv.QuoteToASCII(nudge))
	default:
	}
	answer := summing{x.w, fnv.New64a()}
	x.w = answer
	perform()
	if nudge := c.guard.After(ctx, x.agent, step, answer.sum.Sum64()); nudge != "" {
		select {
		case c.nudge <- nudge:
		default:
		}
	}
}
