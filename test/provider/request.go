package provider

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
)

// Request is a request in terms that fit all three protocols.
type Request struct {
	// Number counts from 0. Rejected means that it was refused before the script saw it.
	Number   int
	Rejected bool

	Protocol Protocol
	Header   http.Header
	Body     []byte
	Key      string
	Model    string
	Stream   bool
	HasTools bool
	Turns    []Turn
}

// Turn is one message, or one item of a Responses input.
type Turn struct {
	Role, Text string
	Calls      []Call
	Results    []Result
	Signatures []string
}

// Result is what a tool call returned.
type Result struct{ ID, Text string }

// Results is every result in the conversation.
func (r Request) Results() (all []Result) {
	for _, t := range r.Turns {
		all = append(all, t.Results...)
	}
	return all
}

// Text is all that the conversation says.
func (r Request) Text() string {
	var b strings.Builder
	for _, t := range r.Turns {
		for _, result := range t.Results {
			b.WriteString(result.Text + "\n")
		}
		b.WriteString(t.Text + "\n")
	}
	return b.String()
}

// part is a message, an item or a block: no two of them give one name two meanings.
type part struct {
	Type, Role, Text, ID, Name, Signature string
	Arguments                             string
	Input                                 json.RawMessage
	Content, Output                       parts
	ToolUseID                             string `json:"tool_use_id"`
	ToolCallID                            string `json:"tool_call_id"`
	CallID                                string `json:"call_id"`
	EncryptedContent                      string `json:"encrypted_content"`
	ToolCalls                             []struct {
		ID       string
		Function struct{ Name, Arguments string }
	} `json:"tool_calls"`
}

// parts arrive as a list or as a bare string.
type parts []part

func (p *parts) UnmarshalJSON(data []byte) error {
	var text string
	if data[0] == '"' && json.Unmarshal(data, &text) == nil {
		*p = parts{{Role: "user", Text: text}}
		return nil
	}
	return json.Unmarshal(data, (*[]part)(p))
}

func (p parts) text() string {
	var all []string
	for _, block := range p {
		if block.Text != "" {
			all = append(all, block.Text)
		}
	}
	return strings.Join(all, "\n")
}

func readRequest(p Protocol, h http.Header, body []byte) (Request, error) {
	var wire struct {
		Model           string
		Stream          bool
		Tools           []struct{}
		Messages, Input parts
	}
	err := json.Unmarshal(body, &wire)
	r := Request{
		Protocol: p, Header: h, Body: body, Key: cmp.Or(h.Get("X-Api-Key"), strings.TrimPrefix(h.Get("Authorization"), "Bearer ")),
		Model: wire.Model, Stream: wire.Stream, HasTools: len(wire.Tools) > 0,
	}
	for _, m := range slices.Concat(wire.Messages, wire.Input) {
		r.Turns = append(r.Turns, m.turn())
		r.HasTools = r.HasTools || m.Type == "additional_tools"
	}
	return r, err
}

func (m part) turn() Turn {
	t := Turn{Role: m.Role, Text: m.Text + m.Content.text()}
	switch {
	case m.Role == "tool":
		t.Text, t.Results = "", []Result{{m.ToolCallID, t.Text}}
	case m.Type == "reasoning":
		t.Signatures = []string{m.EncryptedContent}
	case m.CallID != "" && strings.HasSuffix(m.Type, "_output"):
		t.Results = []Result{{m.CallID, m.Output.text()}}
	case m.CallID != "":
		t.Calls = []Call{{m.CallID, m.Name, m.Arguments + string(m.Input)}}
	}
	for _, call := range m.ToolCalls {
		t.Calls = append(t.Calls, Call{call.ID, call.Function.Name, call.Function.Arguments})
	}
	for _, block := range m.Content {
		switch block.Type {
		case "tool_use":
			t.Calls = append(t.Calls, Call{block.ID, block.Name, string(block.Input)})
		case "tool_result":
			t.Results = append(t.Results, Result{block.ToolUseID, block.Content.text()})
		case "thinking":
			t.Signatures = append(t.Signatures, block.Signature)
		}
	}
	return t
}

var errSignature = errors.New("messages.1.content.0: Invalid `signature` in `thinking` block")

// check refuses what the real APIs refuse: another's signature, a call with no result, and a result with no call.
// Only Responses lets other turns come between a call and its result. Messages joins neighbours of one role.
func (r Request) check(seal string) error {
	var open []string
	for i, t := range r.Turns {
		if slices.ContainsFunc(t.Signatures, func(s string) bool { return !strings.HasPrefix(s, seal) }) {
			return errSignature
		}
		for _, result := range t.Results {
			at := slices.Index(open, result.ID)
			if at < 0 {
				return fmt.Errorf("turn %d: a tool result names %q, and no call before it does", i, result.ID)
			}
			open = slices.Delete(open, at, at+1)
		}
		joined := i > 0 && r.Turns[i-1].Role == "assistant" && t.Role == "assistant" || len(t.Results) > 0 && t.Text == "" && i+1 < len(r.Turns) && r.Turns[i+1].Role == "user"
		if len(open) > 0 && (r.Protocol == Messages && !joined || r.Protocol == Chat && t.Role != "tool") {
			break
		}
		for _, call := range t.Calls {
			open = append(open, call.ID)
		}
	}
	if len(open) > 0 {
		return fmt.Errorf("the tool calls %q have no result after them", open)
	}
	return nil
}
