package mcpproxy

import (
	"errors"
	"sync/atomic"
	"time"

	"github.com/backstay/backstay/internal/doors/mcplink"
	"github.com/backstay/backstay/internal/doors/mcpwire"
	"github.com/backstay/backstay/internal/engine"
	"github.com/backstay/backstay/internal/pure/call"
	"github.com/backstay/backstay/internal/pure/loop"
	"github.com/backstay/backstay/internal/pure/rawjson"
)

func (s *session) looper() engine.Looper {
	return engine.Looper{
		Conversation: s.conversation,
		Seen:         func() bool { return s.opened.Load().UnderHookedHost(s.ctx) },
		Alone:        func() bool { return s.opened.Load().InRun() },
	}
}

// counted leads to the client, and shows the loop guard the result on its way.
type counted struct {
	sink
	session *session
	request *request
	step    loop.Step
	// refused means that the result is backstay's own, whose words change with the time.
	refused atomic.Bool
}

func (c *counted) send(p mcplink.Packet) bool {
	if !p.IsResponse() {
		return c.sink.send(p)
	}
	said := [][]byte{}
	if result := rawjson.Value(p.Result); p.Error != nil {
		said = append(said, []byte(p.Error.Message))
	} else if !c.refused.Load() {
		for name, value := range result.Members() {
			if string(name) != "_meta" {
				said = append(said, name, value)
			}
		}
	}
	s := c.session
	if nudge := s.loops.After(s.ctx, s.opened.Load(), c.step, engine.Sum(said...)); nudge != "" {
		if result := resultOf(ending{response: &p}); result != nil && result["content"] != nil {
			p = mcplink.Pack(withText(c.request, result, "backstay: "+nudge))
		} else if p.Error != nil {
			problem := *p.Error
			problem.Message += "\nbackstay: " + nudge
			p = mcplink.Pack(mcpwire.Failure(c.request.ID, &problem))
		}
	}
	return c.sink.send(p)
}

// guardLoop reports whether a call may go on. Otherwise it is answered.
func (s *session) guardLoop(r *request, c call.Call) bool {
	e := s.opened.Load()
	if e == nil {
		return true
	}
	step := e.StepOfCall(c)
	stopped, isStopped := errors.AsType[engine.LoopStopped](s.loops.Before(s.ctx, e, step))
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.waiting[r.key] != r || r.reply == nil:
	case isStopped:
		s.work.Go(func() {
			message := stopped.Error()
			if stopped.Paused && e.OutwaitLoopPause(s.ctx, s.loops.Looper, time.Now().Add(evidenceWithin)) == nil {
				message = "this call was held for a loop, and was not run. A person has now let you go on."
			}
			s.answerItself(r, told(r, "backstay: "+message, true))
		})
	default:
		r.counted = &counted{sink: r.reply, session: s, request: r, step: step}
		r.reply = r.counted
	}
	return !isStopped
}
