package llm

import (
	"bytes"
	"encoding/json"
	"slices"

	"github.com/backstay/backstay/internal/pure/rawjson"
)

// HalfCall reports whether the limit on tokens ended the answer inside a tool call.
func (a *Answer) HalfCall() bool { return a.outOfRoom && !json.Valid(a.arguments) }

// WithoutCalls is held events with every tool call taken out. The reason for the end stays, so the client knows why.
func (p Protocol) WithoutCalls(events []byte) (kept []byte) {
	follower := Answer{Protocol: p, started: true}
	for frames := NewFrames(bytes.NewReader(events)); ; {
		f, err := frames.Next()
		if err != nil {
			return kept
		}
		v := rawjson.Value(bytes.TrimSpace(f.Data))
		follower.started = !v.Get("type").Is("message_start") && !v.Get("type").Is("response.created")
		switch part, _ := follower.Take(f); {
		case part == ToolCall && p == Chat:
			kept = append(kept, Event("", choicesWithoutCalls(v, "delta"))...)
		case part == ToolCall:
		case part == End && p == Responses:
			kept = append(kept, Event(string(f.Name), v.With("response", without(v.Get("response"), "output", isCall)))...)
		default:
			kept = append(kept, f.Raw...)
		}
	}
}

func choicesWithoutCalls(v rawjson.Value, member string) rawjson.Value {
	choices := slices.Collect(v.Get("choices").Elements())
	for i, choice := range choices {
		choices[i] = choice.With(member, choice.Get(member).With("tool_calls", nil).With("function_call", nil))
	}
	return v.With("choices", rawjson.Array(choices))
}

func without(v rawjson.Value, list string, drop func(rawjson.Value) bool) rawjson.Value {
	return v.With(list, rawjson.Array(slices.DeleteFunc(slices.Collect(v.Get(list).Elements()), drop)))
}

func isToolUse(block rawjson.Value) bool { return block.Get("type").Is("tool_use") }

// Whole reads an answer that was not streamed, and returns what the client is to get.
func (a *Answer) Whole(body []byte) ([]byte, *Fault) {
	v, _ := rawjson.Parse(body)
	switch {
	case !v.IsObject() || !json.Valid(v):
		return nil, Faultf(Malformed, "the answer is %d bytes that are not JSON", len(body))
	case v.Get("error").IsSet():
		return nil, Classify(0, v)
	}
	a.Usage.read(v.Get("usage"))
	a.Counted, a.Bytes = v.Get("usage").IsSet(), len(v)
	list, known := map[Protocol]string{Messages: "content", Chat: "choices", Responses: "output"}[a.Protocol]
	if known && !v.Get(list).IsArray() {
		return nil, Faultf(Malformed, "the answer has no %s", list)
	}
	var last rawjson.Value
	for last = range v.Get(list).Elements() {
		a.sign(signatureOf(last))
		a.Calls = a.Calls || isToolUse(last) || isCall(last) || last.Get("message", "tool_calls").IsArray()
	}
	switch a.Protocol {
	case Messages:
		// The server closes the input of a call that it cut short, so only the reason tells.
		if a.stop(v.Get("stop_reason")); a.outOfRoom && isToolUse(last) {
			return without(v, list, isToolUse), nil
		}
	case Chat:
		a.stop(last.Get("finish_reason"))
		for call := range last.Get("message", "tool_calls").Elements() {
			if a.arguments = []byte(call.Get("function", "arguments").Text()); a.HalfCall() {
				return choicesWithoutCalls(v, "message"), nil
			}
		}
	case Responses:
		a.takeResponse(v)
		if a.arguments = callText(last); isCall(last) && a.HalfCall() {
			return without(v, list, isCall), nil
		}
	}
	return body, nil
}
