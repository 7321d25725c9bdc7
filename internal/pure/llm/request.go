// Package llm knows the wire formats of models: Anthropic Messages, OpenAI Chat
// Completions and OpenAI Responses. It reads only what the gateway decides on,
// so fields and events that it has never heard of pass through.
package llm

import (
	"bytes"
	"errors"

	"github.com/backstay/backstay/internal/pure/rawjson"
)

// Family is whose API an endpoint speaks.
type Family string

// The families.
const (
	Anthropic Family = "anthropic"
	OpenAI    Family = "openai"
)

// Protocol is one format of conversation, named by its path under /v1.
type Protocol string

// The protocols.
const (
	Messages  Protocol = "/messages"
	Chat      Protocol = "/chat/completions"
	Responses Protocol = "/responses"
)

// Family is the API that a protocol is part of.
func (p Protocol) Family() Family {
	if p == Messages {
		return Anthropic
	}
	return OpenAI
}

func (p Protocol) turnsMember() string {
	if p == Responses {
		return "input"
	}
	return "messages"
}

// Request is a request's body, with the members that matter found in one pass.
type Request struct {
	Protocol Protocol
	Body     rawjson.Value
	Model    string
	Stream   bool
	// Turns are the messages, or the items of a Responses input that is a list. They are parts of Body.
	Turns []rawjson.Value
	// Previous is the stored response that a Responses request goes on from.
	Previous string
	// Partial means that the server holds earlier turns, and HasTools that the model may call one.
	Partial, HasTools bool
}

// ParseRequest checks no more than that the body is one whole object: the rest is for the model's server to judge.
func ParseRequest(p Protocol, body []byte) (Request, error) {
	r, ok := outline(p, bytes.TrimSpace(body))
	if !ok {
		return Request{}, errors.New("the request's body is not one whole JSON object")
	}
	return r, nil
}

func outline(p Protocol, body rawjson.Value) (r Request, ok bool) {
	r = Request{Protocol: p, Body: body}
	turns, ok := rawjson.Outline(body, p.turnsMember(), func(name []byte, value rawjson.Value) {
		switch string(name) {
		case "model":
			r.Model = value.Text()
		case "stream":
			r.Stream = string(value) == "true"
		case "previous_response_id":
			r.Previous, r.Partial = value.Text(), r.Partial || value.IsSet()
		case "conversation":
			r.Partial = r.Partial || value.IsSet()
		case "tools":
			r.HasTools = len(value) > len("[]") && value.IsArray()
		}
	})
	r.Turns = turns
	return r, ok
}

// With is the request with a member replaced, added or, for nil, removed.
func (r Request) With(name string, value rawjson.Value) Request {
	r, _ = outline(r.Protocol, r.Body.With(name, value))
	return r
}

// WithTurns is the request with another conversation.
func (r Request) WithTurns(turns []rawjson.Value) Request {
	return r.With(r.Protocol.turnsMember(), rawjson.Array(turns))
}

// WithModel is the request for another model. An empty name changes nothing.
func (r Request) WithModel(name string) Request {
	if name == "" || name == r.Model {
		return r
	}
	return r.With("model", rawjson.Of(name))
}
