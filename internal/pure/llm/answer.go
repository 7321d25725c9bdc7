package llm

import (
	"bytes"
	"encoding/json"
	"strings"

	"github.com/backstay/backstay/internal/pure/rawjson"
)

// Part is what an event is to its answer.
type Part int

// The parts.
const (
	Idle     Part = iota // a sign of life
	Framing              // it says nothing yet that another answer would contradict
	Content              // text or reasoning, which a client may show
	ToolCall             // a piece of a call, which a client may act on
	End
)

// Answer follows one answer.
type Answer struct {
	Protocol Protocol
	Usage    Usage
	// Counted means that the server gave its final count. Until then, Bytes of text stand in for the output.
	Counted bool
	Bytes   int
	// Signed holds the signatures that it issued, and the id by which a later request may name it.
	Signed [][]byte
	// Calls means that it asks for a tool.
	Calls bool

	// stopped means that the reason for its end has come, and outOfRoom that this was the limit on tokens.
	stopped, outOfRoom bool
	started            bool
	// arguments are those of the last call, and block is the index that its events have.
	arguments []byte
	block     string
}

// Take reads the next event of a stream.
func (a *Answer) Take(f Frame) (Part, *Fault) {
	part, fault := a.take(f)
	a.Calls = a.Calls || part == ToolCall
	return part, fault
}

func (a *Answer) take(f Frame) (Part, *Fault) {
	data := bytes.TrimSpace(f.Data)
	switch {
	case len(data) == 0:
		return Idle, nil
	case string(data) == "[DONE]" && a.Protocol == Chat && a.started:
		return End, nil
	case string(data) == "[DONE]":
		return End, Faultf(Cut, "the stream ended before the answer did")
	case data[0] != '{' || !json.Valid(data):
		return End, Faultf(Malformed, "an event of the stream is not JSON")
	}
	v := rawjson.Value(data)
	kind := v.Get("type").Text()
	switch {
	case kind == "error" || string(f.Name) == "error" || v.Get("error").IsSet():
		return End, Classify(0, data)
	case kind == "ping" || kind == "keepalive":
		return Idle, nil
	case a.Protocol == Messages:
		return a.takeMessages(kind, v)
	case a.Protocol == Responses:
		return a.takeResponses(kind, v)
	}
	return a.takeChat(v)
}

// Closed judges a stream that was closed in good order with no last event, as some Chat servers do.
func (a *Answer) Closed() *Fault {
	if a.Protocol == Chat && a.stopped {
		return nil
	}
	return Faultf(Cut, "the stream ended before the answer did")
}

func (a *Answer) takeMessages(kind string, v rawjson.Value) (Part, *Fault) {
	if (kind == "message_start") == a.started {
		return End, Faultf(Malformed, "the stream does not begin with one message_start")
	}
	switch kind {
	case "message_start":
		a.started = true
		a.Usage.read(v.Get("message", "usage"))
	case "content_block_start":
		block := v.Get("content_block")
		if a.sign(block.Get("data")); block.Get("type").Is("tool_use") {
			a.arguments, a.block = nil, string(v.Get("index"))
			return ToolCall, nil
		}
	case "content_block_delta", "content_block_stop":
		delta := v.Get("delta")
		a.sign(delta.Get("signature"))
		a.Bytes += len(delta.Get("text")) + len(delta.Get("thinking")) + len(delta.Get("partial_json"))
		if a.block != "" && string(v.Get("index")) == a.block {
			a.arguments = append(a.arguments, delta.Get("partial_json").Text()...)
			return ToolCall, nil
		}
		return Content, nil
	case "message_delta":
		a.Usage.read(v.Get("usage"))
		a.stop(v.Get("delta", "stop_reason"))
		a.Counted = v.Get("usage").IsSet()
	case "message_stop":
		return End, nil
	}
	return Framing, nil
}

func (a *Answer) takeChat(v rawjson.Value) (part Part, fault *Fault) {
	part = Framing
	if usage := v.Get("usage"); usage.IsSet() {
		a.Usage.read(usage)
		a.Counted = true
	}
	for choice := range v.Get("choices").Elements() {
		if a.started = true; choice.Get("finish_reason").Is("error") {
			return End, Classify(0, choice)
		}
		a.stop(choice.Get("finish_reason"))
		for name, value := range choice.Get("delta").Members() {
			switch {
			case string(name) == "role" || !value.IsSet() || len(value) <= len(`""`):
			case string(name) == "tool_calls" || string(name) == "function_call":
				a.takeChatCalls(value)
				part = ToolCall
			default:
				a.Bytes += len(value)
				part = max(part, Content)
			}
		}
	}
	return part, nil
}

func (a *Answer) takeChatCalls(calls rawjson.Value) {
	a.Bytes += len(calls)
	a.arguments = append(a.arguments, calls.Get("arguments").Text()...)
	for call := range calls.Elements() {
		if index := string(call.Get("index")); index != a.block {
			a.arguments, a.block = nil, index
		}
		a.arguments = append(a.arguments, call.Get("function", "arguments").Text()...)
	}
}

func (a *Answer) takeResponses(kind string, v rawjson.Value) (Part, *Fault) {
	switch kind {
	case "response.created":
		if a.started {
			return End, Faultf(Malformed, "a second answer began inside the stream")
		}
		a.started = true
	case "response.failed":
		a.Usage.read(v.Get("response", "usage"))
		return End, Classify(0, v.Get("response"))
	case "response.completed", "response.incomplete":
		a.takeResponse(v.Get("response"))
		return End, nil
	}
	a.Bytes += len(v.Get("delta"))
	item, index := v.Get("item"), string(v.Get("output_index"))
	switch {
	case isCall(item):
		a.arguments, a.block = callText(item), index
		return ToolCall, nil
	case item == nil && index != "" && index == a.block, strings.Contains(kind, "_call_arguments."), strings.Contains(kind, "_call_input."):
		return ToolCall, nil
	case kind == "response.output_item.done":
		a.sign(signatureOf(item))
		return Content, nil
	case strings.HasSuffix(kind, ".delta") || strings.HasSuffix(kind, ".done"):
		return Content, nil
	}
	return Framing, nil
}

func (a *Answer) takeResponse(response rawjson.Value) {
	a.Usage.read(response.Get("usage"))
	a.Counted = response.Get("usage").IsSet()
	a.outOfRoom = response.Get("status").Is("incomplete")
	a.sign(response.Get("id"))
}

func (a *Answer) stop(reason rawjson.Value) {
	if reason.Text() != "" {
		a.stopped = true
		a.outOfRoom = reason.Is("max_tokens") || reason.Is("length") || reason.Is("model_context_window_exceeded")
	}
}

func (a *Answer) sign(signature rawjson.Value) {
	if len(signature) > len(`""`) {
		a.Signed = append(a.Signed, bytes.Clone(signature))
	}
}

// isCall is true of a Responses item that the client is to carry out.
func isCall(item rawjson.Value) bool {
	return item.Get("call_id").IsSet() && !strings.HasSuffix(item.Get("type").Text(), "_output")
}

// callText is JSON if the item is whole.
func callText(item rawjson.Value) []byte {
	switch status := item.Get("status"); {
	case status.Is("in_progress") || status.Is("incomplete"):
		return nil
	case item.Get("type").Is("function_call"):
		return []byte(item.Get("arguments").Text())
	}
	return []byte("{}")
}
