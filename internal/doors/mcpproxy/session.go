package mcpproxy

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"sync"
	"time"

	"github.com/backstay/backstay/internal/doors/mcplink"
	"github.com/backstay/backstay/internal/doors/mcpwire"
	"github.com/backstay/backstay/internal/engine"
	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/internal/pure/plain"
)

const (
	// maxWaiting bounds each of a session's tables.
	maxWaiting = 1024
	// maxDepth is that of the JSON reader.
	maxDepth = 10000
)

// A sink leads to the client.
type sink interface {
	// send reports whether the client was there to take the message.
	send(mcplink.Packet) bool
	// end means that no more will be sent for the request.
	end()
}

// session is one client's conversation, across any number of the server's lives.
type session struct {
	*Proxy
	ctx          context.Context
	stop         func()
	conversation string
	// general takes what belongs to no request.
	general sink
	loops   engine.LoopGuard

	connecting sync.Mutex
	// delivering is held while a result is with the client, and the record does not say so yet.
	delivering sync.RWMutex
	work       sync.WaitGroup

	mu   sync.Mutex
	link mcplink.Link
	// served means that the link has answered the client, so that a restart is not a loop.
	served, closed bool
	waiting        map[string]*request
	count          int
	// asked holds the server's own requests, which a later life of it must not get answers to.
	asked map[string]question
	setup setup
	tools map[string]tool
	// parked are the calls that wait for the client's input, and tasks those that the server has deferred.
	parked []*request
	tasks  map[string]*action
}

type question struct {
	id   json.RawMessage
	link mcplink.Link
}

// request is one of the client's that has no answer yet.
type request struct {
	mcplink.Packet
	params mcpwire.Object
	key    string
	// progress is the key of its progress token.
	progress string
	number   int
	// own is true of the proxy's own requests.
	own bool
	// counted is set for a tool call that the loop guard follows.
	counted *counted

	// reply is nil once the client waits no more. link is nil until the request is sent.
	reply  sink
	link   mcplink.Link
	action *action
	timer  *time.Timer
	resent bool
}

func (p *Proxy) newSession(ctx context.Context, general sink) *session {
	s := &session{
		Proxy: p, conversation: "mcp-" + rand.Text(), general: general,
		waiting: map[string]*request{}, asked: map[string]question{}, tools: map[string]tool{}, tasks: map[string]*action{},
	}
	s.loops.Looper = s.looper()
	s.ctx, s.stop = context.WithCancel(context.WithoutCancel(ctx))
	return s
}

// admit reads what a client has sent. Its error is for that client.
func admit(raw []byte) (mcplink.Packet, error) {
	m, err := mcpwire.Parse(raw)
	p := mcplink.Packet{Message: m, Raw: raw}
	if err != nil || failpoint.Off(failpoint.Unambiguous) {
		return p, err
	}
	depth := 1
	if m.Method == "tools/call" {
		depth = maxDepth
	}
	if name, twice := mcpwire.Repeated(raw, depth); twice {
		return p, invalid("the message has the name %q twice, so backstay and the server might read it differently; it was not passed on", plain.Clip(name, 100))
	}
	if m.IsResponse() && mcpwire.HasMethod(raw) {
		return p, invalid("the message is both a response and a request; it was not passed on")
	}
	if m.Method == "tools/call" && (m.ID == nil || string(m.ID) == "null") {
		return p, invalid("a tool call needs an id, or its result could not be recorded; it was not passed on")
	}
	return p, nil
}

func invalid(format string, args ...any) error {
	return &mcpwire.Error{Code: mcpwire.CodeInvalidRequest, Message: fmt.Sprintf(format, args...)}
}

func answer(to sink, p mcplink.Packet) (delivered bool) {
	if to == nil {
		return false
	}
	defer to.end()
	return to.send(p)
}

func newRequest(p mcplink.Packet, reply sink) *request {
	r := &request{Packet: p, params: mcpwire.Fields(p.Params), key: mcpwire.Key(p.ID), reply: reply}
	r.progress = mcpwire.Key(mcpwire.Fields(r.params["_meta"])["progressToken"])
	return r
}

// enter makes a request one of those that wait.
func (s *session) enter(r *request) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.closed:
		return errStopping
	case s.waiting[r.key] != nil:
		return invalid("this id is that of a request which the server has not answered; give each request its own")
	case len(s.waiting) >= maxWaiting:
		return invalid("%d requests have no answer yet, which is backstay's limit; this one was not passed on", maxWaiting)
	}
	s.count++
	r.number, s.waiting[r.key] = s.count, r
	return nil
}

// fromClient returns before the answer comes.
func (s *session) fromClient(p mcplink.Packet, reply sink) {
	switch {
	case p.IsRequest():
		r := newRequest(p, reply)
		if err := s.enter(r); err != nil {
			answer(reply, mcplink.Pack(mcpwire.Failure(p.ID, err)))
			return
		}
		s.begin(r)
	case p.IsResponse():
		s.mu.Lock()
		q, asked := s.asked[mcpwire.Key(p.ID)]
		delete(s.asked, mcpwire.Key(p.ID))
		s.mu.Unlock()
		if asked {
			q.link.Send(p)
		}
	case p.Method == "notifications/cancelled":
		key := mcpwire.Key(mcpwire.Fields(p.Params)["requestId"])
		for _, r := range s.those(func(r *request) bool { return r.key == key }) {
			s.cancel(r, p)
		}
	default:
		if link, err := s.connect(); err == nil {
			s.mu.Lock()
			s.setup.note(p, nil)
			s.mu.Unlock()
			link.Send(p)
		}
	}
}

// begin follows enter.
func (s *session) begin(r *request) {
	link, err := s.connect()
	switch {
	case err != nil:
		s.conclude(r, lost(mcplink.Loss{Why: err.Error(), Unsent: true}))
	case r.Method == "tools/call":
		s.callTool(r, link)
	default:
		s.dispatch(r, link, nil)
	}
}

// dispatch sends a request, unless it was given up while it was judged. a is its action, if it has one.
func (s *session) dispatch(r *request, link mcplink.Link, a *action) {
	s.mu.Lock()
	wanted, down := s.waiting[r.key] == r, link.Down()
	if r.action = a; wanted && !down {
		r.link = link
		if r.Method == "tools/call" && s.Timeout > 0 && r.timer == nil {
			r.timer = time.AfterFunc(s.Timeout, func() { s.timeOut(r) })
		}
	}
	s.mu.Unlock()
	switch {
	case !wanted && a != nil:
		s.record(r, a, lost(mcplink.Loss{Why: "it was given up before it was sent", Unsent: true}), nil)
	case down:
		s.conclude(r, lost(mcplink.Loss{Why: "the server stopped before the request could be sent", Unsent: true}))
	case wanted:
		link.Send(r.Packet)
	}
}

// cancel gives a request up, unless it has been answered.
func (s *session) cancel(r *request, notice mcplink.Packet) {
	s.mu.Lock()
	link, waits := r.link, s.waiting[r.key] == r
	s.concludeLocked(r, ending{Loss: mcplink.Loss{Why: "the client cancelled it", Unsent: link == nil}, open: link != nil, silent: true})
	s.mu.Unlock()
	if waits && link != nil {
		link.Send(notice)
	}
}

func cancellation(id json.RawMessage, reason string) mcplink.Packet {
	return mcplink.Pack(mcpwire.Message{Method: "notifications/cancelled", Params: mcpwire.JSON(map[string]any{"requestId": id, "reason": reason})})
}

// timeOut lets a recorded call run on, as its answer is the best evidence that there will be.
func (s *session) timeOut(r *request) {
	why := "the server did not answer within " + s.Timeout.String()
	s.mu.Lock()
	link, abandon := r.link, r.action == nil && s.waiting[r.key] == r
	s.concludeLocked(r, ending{Loss: mcplink.Loss{Why: why}, open: true})
	s.mu.Unlock()
	if abandon && link != nil {
		link.Send(cancellation(r.ID, why))
	}
}

// drain waits until no request is owed an answer, or ctx ends.
func (s *session) drain(ctx context.Context) {
	for ; ctx.Err() == nil; time.Sleep(5 * time.Millisecond) {
		if len(s.those(func(r *request) bool { return r.reply != nil && r.Method != methodListen })) == 0 {
			return
		}
	}
}

func (s *session) those(are func(*request) bool) (found []*request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, r := range s.waiting {
		if are(r) {
			found = append(found, r)
		}
	}
	return found
}

// close returns when the server is gone, and what became of each call is recorded.
func (s *session) close() {
	s.mu.Lock()
	link := s.link
	s.closed = true
	s.mu.Unlock()
	if link != nil {
		link.Close()
	}
	s.stop()
	s.mu.Lock()
	for _, r := range s.waiting {
		s.concludeLocked(r, lost(mcplink.Loss{Why: "the proxy was stopped", Unsent: r.link == nil}))
	}
	s.abandon(func(*request) bool { return true })
	s.mu.Unlock()
	s.work.Wait()
}
