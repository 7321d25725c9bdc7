package llm

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"slices"
	"strings"

	"github.com/backstay/backstay/internal/pure/plain"
	"github.com/backstay/backstay/internal/pure/rawjson"
)

// Role is whose a turn is. A tool's result is the user's.
type Role int

// The roles.
const (
	User Role = iota
	Assistant
	System
)

// Digest tells one text from another, in any process.
type Digest uint64

func digestOf(parts ...[]byte) Digest {
	hash := sha256.New()
	for _, part := range parts {
		hash.Write(binary.AppendUvarint(nil, uint64(len(part))))
		hash.Write(part)
	}
	return Digest(binary.BigEndian.Uint64(hash.Sum(nil)))
}

// Turn is what the gateway needs of one message or item. It holds no part of the request, so it can outlast that.
type Turn struct {
	Role    Role
	Calls   []Call
	Results []Result
	// Speaks means that it holds more than results.
	Speaks bool
	// Refers means that it only names an item which the server holds.
	Refers bool
	// Digest stays the same when a client moves its marks for the cache.
	Digest Digest
}

// Call is a tool call.
type Call struct {
	ID, Name string
	// Text is the start of its arguments, and Digest covers its name and all of them.
	Text   string
	Digest Digest
	// Kind is a Responses item's type.
	Kind string
	// Torn means that its arguments break off.
	Torn bool
}

// Result is what a call returned.
type Result struct {
	ID     string
	Digest Digest
	// Late means that something else comes before it in its message.
	Late bool
}

// Read takes a turn apart.
func (p Protocol) Read(raw rawjson.Value) *Turn {
	t, content := &Turn{Digest: digestOf(p.Plain(raw))}, raw.Get("content")
	role, kind := raw.Get("role").Text(), raw.Get("type").Text()
	switch {
	case role == "system" || role == "developer" || kind == "additional_tools":
		t.Role = System
	case role == "assistant" || kind == "reasoning" || isCall(raw):
		t.Role = Assistant
	}
	switch {
	case p == Messages && content.IsArray():
		t.readBlocks(content)
	case p == Chat && role == "tool":
		t.Results = []Result{resultOf(raw.Get("tool_call_id"), content)}
	case p == Chat:
		for call := range raw.Get("tool_calls").Elements() {
			t.Calls = append(t.Calls, callOf(call.Get("id"), cmpOr(call.Get("function"), call.Get("custom"))))
		}
		t.Speaks = true
	case isCall(raw):
		t.Calls = []Call{callOf(raw.Get("call_id"), raw)}
		t.Calls[0].Kind = kind
	case raw.Get("call_id").IsSet():
		t.Results = []Result{resultOf(raw.Get("call_id"), raw.Get("output"))}
	default:
		t.Speaks, t.Refers = true, kind == "item_reference" || kind == "" && role == ""
	}
	return t
}

func cmpOr(first, second rawjson.Value) rawjson.Value {
	if first != nil {
		return first
	}
	return second
}

func (t *Turn) readBlocks(content rawjson.Value) {
	for block := range content.Elements() {
		switch kind := block.Get("type"); {
		case kind.Is("tool_result"):
			result := resultOf(block.Get("tool_use_id"), block.Get("content"))
			result.Late = t.Speaks
			t.Results = append(t.Results, result)
			continue
		case kind.Is("tool_use"):
			t.Calls = append(t.Calls, callOf(block.Get("id"), block))
		}
		t.Speaks = true
	}
}

const maxCallText = 300

func callOf(id, call rawjson.Value) Call {
	c, arguments := Call{ID: id.Text(), Name: call.Get("name").Text()}, cmpOr(call.Get("input"), call.Get("action"))
	if written := call.Get("arguments"); len(written) > 0 && written[0] == '"' {
		arguments = rawjson.Value(strings.TrimSpace(written.Text()))
		c.Torn = len(arguments) > 0 && !json.Valid(arguments)
	} else if written != nil {
		arguments = written
	}
	if arguments.IsObject() && !c.Torn { // a model words these anew for the same call
		arguments = arguments.With("description", nil).With("justification", nil)
	}
	c.Text, c.Digest = plain.Clip(string(arguments), maxCallText), digestOf([]byte(c.Name), arguments)
	return c
}

func resultOf(id, content rawjson.Value) Result {
	var steady []byte
	for line := range strings.Lines(TextOf(content)) {
		if !strings.HasPrefix(line, "Chunk ID: ") && !strings.HasPrefix(line, "Wall time") { // Codex adds these to each
			steady = append(steady, line...)
		}
	}
	for part := range content.Elements() {
		if part.Get("text") == nil {
			steady = append(steady, part.With("cache_control", nil)...)
		}
	}
	return Result{ID: id.Text(), Digest: digestOf(steady)}
}

// TextOf is the words of a content, which is a string or a list of parts.
func TextOf(content rawjson.Value) string {
	var texts []string
	for part := range content.Elements() {
		if text := part.Get("text").Text(); text != "" {
			texts = append(texts, text)
		}
	}
	return cmp.Or(content.Text(), strings.Join(texts, "\n"))
}

// Plain is a turn without its marks for the cache. A client that marks a text makes it a list of one, so it is made a string again.
func (p Protocol) Plain(raw rawjson.Value) rawjson.Value {
	content := raw.Get("content")
	if p == Responses || !content.IsArray() {
		return raw.With("cache_control", nil)
	}
	blocks := slices.Collect(content.Elements())
	for i, block := range blocks {
		if block.IsObject() {
			blocks[i] = block.With("cache_control", nil)
		}
	}
	if len(blocks) == 1 && blocks[0].Get("type").Is("text") && blocks[0].Get("citations") == nil {
		return raw.With("content", blocks[0].Get("text"))
	}
	return raw.With("content", rawjson.Array(blocks))
}

// Talk is a conversation's turns, each with what was read of it.
type Talk struct {
	Protocol Protocol
	Raw      []rawjson.Value
	Turns    []*Turn
	// Partial means that the server holds earlier turns.
	Partial bool
}

// TalkOf reads every turn.
func (p Protocol) TalkOf(raw []rawjson.Value) Talk {
	t := Talk{Protocol: p, Raw: raw, Turns: make([]*Turn, len(raw))}
	for i := range raw {
		t.Turns[i] = p.Read(raw[i])
	}
	return t
}

// Opening is the digest of the first exchange, which is the same in each later request. It is 0 until the model has spoken.
func (t Talk) Opening() Digest {
	var seen []byte
	answered := false
	for _, turn := range t.Turns {
		if answered && turn.Role != Assistant {
			break
		}
		if answered = turn.Role == Assistant; turn.Role != System { // that may hold the time of day
			seen = binary.BigEndian.AppendUint64(seen, uint64(turn.Digest))
		}
	}
	if !answered {
		return 0
	}
	return digestOf(seen)
}

// Latest is the calls of the model's last answer, and one digest of their results. There are none if a person has spoken in their place.
func (t Talk) Latest() (calls []Call, results Digest) {
	var seen []byte
	answered := false
	for _, turn := range slices.Backward(t.Turns) {
		if answered && turn.Role != Assistant {
			break
		}
		answered, calls = turn.Role == Assistant, slices.Concat(turn.Calls, calls)
		for _, result := range turn.Results {
			seen = binary.BigEndian.AppendUint64(seen, uint64(result.Digest))
		}
	}
	if len(seen) == 0 {
		return nil, 0
	}
	return calls, digestOf(seen)
}
