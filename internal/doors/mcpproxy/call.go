package mcpproxy

import (
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/backstay/backstay/internal/doors/hosts"
	"github.com/backstay/backstay/internal/doors/mcplink"
	"github.com/backstay/backstay/internal/doors/mcpwire"
	"github.com/backstay/backstay/internal/engine"
	"github.com/backstay/backstay/internal/pure/call"
	"github.com/backstay/backstay/internal/pure/model"
)

// maxTools bounds what is remembered of a server's lists. Any further tool is watched.
const maxTools = 10000

// tool is what a server has said of one.
type tool struct {
	readOnly bool
	// structured means that clients refuse a success without structured content.
	structured bool
	schema     json.RawMessage
}

func (s *session) noteTools(r *request, response mcplink.Packet) {
	if r.Method != "tools/list" {
		return
	}
	var listed []mcpwire.Object
	_ = json.Unmarshal(mcpwire.Fields(response.Result)["tools"], &listed)
	for _, t := range listed {
		if _, known := s.tools[t.Text("name")]; known || len(s.tools) < maxTools {
			s.tools[t.Text("name")] = tool{string(mcpwire.Fields(t["annotations"])["readOnlyHint"]) == "true", t["outputSchema"] != nil, t["inputSchema"]}
		}
	}
}

// doubtHints has every tool watched until it is listed again.
func (s *session) doubtHints() {
	for name, t := range s.tools {
		t.readOnly = false
		s.tools[name] = t
	}
}

// describe puts a call in the engine's terms, and gives it the headers that its tool asks for.
func (s *session) describe(r *request) (call.Call, tool) {
	name, input := r.params.Text("name"), r.params["arguments"]
	s.mu.Lock()
	t := s.tools[name]
	s.mu.Unlock()
	if s.Server.URL != "" && len(r.Header) == 0 && mcpwire.Version(r.params) != "" {
		r.Header = http.Header{}
		mcplink.ParamHeaders(t.schema, input, r.Header)
	}
	if s.Name != "" {
		name = "mcp__" + s.Name + "__" + name
	}
	if string(input) == "null" {
		input = nil
	}
	return call.Call{Tool: name, Input: input, Summary: name + " " + string(input), ReadOnly: t.readOnly}, t
}

// action is a call that the ledger has.
type action struct {
	engine.Passage
	tool tool

	mu sync.Mutex
	// doubted and answered say what has been recorded.
	doubted, answered bool
	// begun means that the server has asked for input, and state is that of its latest such request.
	begun atomic.Bool
	state string
}

func (s *session) callTool(r *request, link mcplink.Link) {
	c, t := s.describe(r)
	if r.params.Text("name") == "" {
		s.answerItself(r, mcpwire.Failure(r.ID, &mcpwire.Error{Code: mcpwire.CodeInvalidParams, Message: "the call names no tool"}))
		return
	}
	if !s.guardLoop(r, c) {
		return
	}
	if s.unrecorded(s.ctx, c) {
		s.dispatch(r, link, nil)
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.waiting[r.key] != r {
		return
	}
	resumed, overtaken := s.unpark(r, link)
	s.work.Go(func() {
		if resumed != nil {
			s.dispatch(r, link, resumed)
			return
		}
		for _, old := range overtaken {
			s.record(old, old.action, noInput(), nil)
		}
		s.judgeAndSend(r, link, c, t)
	})
}

func (s *session) judgeAndSend(r *request, link mcplink.Link, c call.Call, t tool) {
	s.delivering.Lock() // a repeat of what the client has just been told is on purpose
	conversation := s.conversation
	s.delivering.Unlock()
	passage := s.judge(s.ctx, engine.Relay{Call: c, Conversation: conversation, HostID: hosts.CallID(mcpwire.Fields(r.params["_meta"])), Server: link.Trace()})
	switch {
	case passage.Result != nil:
		s.answerItself(r, replayed(r, passage))
	case passage.Decision != call.Proceed:
		if r.counted != nil {
			r.counted.refused.Store(!passage.InFlight)
		}
		s.answerItself(r, told(r, passage.Message, !passage.Replayed || t.structured))
	case passage.Key == "":
		s.dispatch(r, link, nil)
	default:
		s.dispatch(r, link, &action{Passage: passage, tool: t})
	}
}

func (s *session) answerItself(r *request, m mcpwire.Message) {
	s.conclude(r, ending{response: new(mcplink.Pack(m))})
}

// record writes down how a call ended, and only then tells the client, if it still waits.
func (s *session) record(r *request, a *action, e ending, reply sink) {
	s.delivering.RLock()
	result := resultOf(e)
	if result.Text("resultType") == "input_required" && reply != nil && s.park(r, a, result) {
		s.delivering.RUnlock()
		answer(reply, *e.response)
		return
	}
	deferred := s.deferTask(a, result)
	end := relayEnd(e, result, reply == nil)
	recorded, err := s.write(a, end)
	succeeded := end.Answer != nil && end.Answer.End == engine.CallSucceeded && recorded.State == model.Confirmed
	if succeeded || deferred || err != nil && e.response != nil {
		defer s.delivering.RUnlock()
		if answer(reply, *e.response) && succeeded {
			s.delivered(a)
		}
		return
	}
	s.delivering.RUnlock()
	if a.Guarded && recorded.State == model.Unknown {
		defer s.doubt()
		if reply != nil {
			recorded = s.opened.Load().FollowRelay(s.ctx, a.Passage, recorded, end, time.Now().Add(evidenceWithin))
		}
	}
	answer(reply, unsuccessful(r, a, e, recorded))
}

// write keeps a loss from being recorded twice, or over the answer that overtook it.
func (s *session) write(a *action, end engine.RelayEnd) (model.Action, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if end.Unsent = end.Unsent && !a.begun.Load(); a.answered || a.doubted && end.Answer == nil && !end.Unsent {
		return model.Action{}, nil
	}
	a.doubted, a.answered = true, end.Answer != nil || end.Unsent
	recorded, err := s.opened.Load().AfterRelay(context.WithoutCancel(s.ctx), a.Passage, end)
	if err != nil {
		s.Server.Tell("the end of " + a.Key + " could not be recorded, so it stays unknown: " + err.Error())
		return model.Action{}, err
	}
	return recorded, nil
}

func (s *session) delivered(a *action) {
	if a.Guarded {
		s.opened.Load().Delivered(context.WithoutCancel(s.ctx), a.Passage)
	}
}

func resultOf(e ending) mcpwire.Object {
	if e.response == nil || e.response.Error != nil {
		return nil
	}
	return mcpwire.Fields(e.response.Result)
}

// relayEnd says what an ending proves. late means that the client had given the call up.
func relayEnd(e ending, result mcpwire.Object, late bool) engine.RelayEnd {
	// Not among them is "invalid params": some servers also say that of a tool's output.
	turnedAway := []int{
		mcpwire.CodeParse, mcpwire.CodeInvalidRequest, mcpwire.CodeMethodNotFound,
		mcpwire.CodeHeaderMismatch, mcpwire.CodeMissingCapability, mcpwire.CodeBadVersion, mcpwire.CodeNeedsURLVisit,
	}
	kind := result.Text("resultType")
	switch {
	case e.response == nil:
		return engine.RelayEnd{Why: e.Why, Unsent: e.Unsent}
	case e.response.Error != nil && slices.Contains(turnedAway, e.response.Error.Code):
		return engine.RelayEnd{Why: "the server turned it away: " + e.response.Error.Message, Unsent: true}
	case taskOf(result) != "":
		return engine.RelayEnd{Why: "the server has taken it on as a task, whose result has not been fetched"}
	case result != nil && string(result["isError"]) != "true" && (kind == "" || kind == "complete"):
		return engine.RelayEnd{Answer: &engine.CallResult{End: engine.CallSucceeded, Output: e.response.Result}}
	}
	failure := &engine.CallResult{End: engine.CallErrored, Complaint: call.ResultText(e.response.Result)}
	if e.response.Error != nil {
		failure.Complaint = e.response.Error.Message
	}
	if late { // the error may be the cancellation's own doing
		failure.End = engine.CallInterrupted
	}
	return engine.RelayEnd{Answer: failure}
}
