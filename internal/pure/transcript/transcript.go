// Package transcript is the format in which the gateway keeps a conversation: one JSON
// object a line, only ever added to. Each turn is written once, however many requests
// carry it. A line that is torn, or that names a turn which is missing, is passed over.
package transcript

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/backstay/backstay/internal/pure/llm"
	"github.com/backstay/backstay/internal/pure/rawjson"
)

// Suffix ends the name of each such file.
const Suffix = ".gateway.jsonl"

// Line is a turn, an order or a figure.
type Line struct {
	// Turn has the next number, counting from 0. Digest is from before it was redacted.
	Turn   json.RawMessage `json:"turn,omitempty"`
	Digest llm.Digest      `json:"digest,omitempty,string"`
	At     time.Time       `json:"at,omitzero"`
	// Protocol marks an order: the conversation is now its first Keep turns, and Then those with these numbers.
	Protocol llm.Protocol `json:"protocol,omitempty"`
	Keep     int          `json:"keep,omitempty"`
	Then     []int        `json:"then,omitempty"`
	// Conversation names it. Tokens is what the context held at Model's last answer.
	Conversation string `json:"conversation,omitempty"`
	Model        string `json:"model,omitempty"`
	Tokens       int64  `json:"tokens,omitempty"`
}

// Encode ends with a newline. It is empty for a turn that is not JSON.
func (l Line) Encode() []byte {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(l)
	return out.Bytes()
}

// State is where a transcript stands.
type State struct {
	Conversation, Model string
	Tokens              int64
	Protocol            llm.Protocol
	order               []int
	digests             []llm.Digest
	numbers             map[llm.Digest]int
}

// Read gives the state, and the turns that the conversation now has.
func Read(data []byte) (s State, turns []rawjson.Value) {
	var written []rawjson.Value
	for text := range bytes.Lines(data) {
		var l Line
		if json.Unmarshal(text, &l) != nil {
			continue
		}
		if s.take(l); l.Turn != nil {
			written = append(written, rawjson.Value(l.Turn))
		}
	}
	for _, n := range s.order {
		turns = append(turns, written[n])
	}
	return s, turns
}

func (s *State) take(l Line) {
	switch {
	case l.Turn != nil:
		if s.numbers == nil {
			s.numbers = map[llm.Digest]int{}
		}
		s.numbers[l.Digest], s.digests = len(s.digests), append(s.digests, l.Digest)
	case l.Protocol != "":
		if l.Keep >= 0 && l.Keep <= len(s.order) && !slices.ContainsFunc(l.Then, func(n int) bool { return n < 0 || n >= len(s.digests) }) {
			s.Protocol, s.order = l.Protocol, append(s.order[:l.Keep], l.Then...)
		}
	case l.Conversation != "":
		s.Conversation = l.Conversation
	case l.Tokens > 0:
		s.Model, s.Tokens = l.Model, l.Tokens
	}
}

// Add takes a line in, and gives its text.
func (s *State) Add(l Line) []byte {
	text := l.Encode()
	if len(text) > 0 {
		s.take(l)
	}
	return text
}

// Shared is how many of a request's first turns are already in their place.
func (s *State) Shared(talk llm.Talk) (n int) {
	for n < len(s.order) && n < len(talk.Turns) && s.digests[s.order[n]] == talk.Turns[n].Digest {
		n++
	}
	return n
}

// Holds reports whether a request has nothing to add.
func (s *State) Holds(talk llm.Talk) bool {
	return len(talk.Turns) == len(s.order) && s.Shared(talk) == len(s.order)
}

// Follow gives the lines that bring the transcript up to a request. clean takes out of a turn what must not be stored.
func (s *State) Follow(talk llm.Talk, now time.Time, clean func(rawjson.Value) rawjson.Value) (lines []byte) {
	order, from := Line{Protocol: talk.Protocol}, 0
	if order.Keep = len(s.order); !talk.Partial {
		from = s.Shared(talk)
		order.Keep = from
	}
	for i := from; i < len(talk.Turns); i++ {
		digest := talk.Turns[i].Digest
		if _, written := s.numbers[digest]; !written {
			lines = append(lines, s.Add(Line{Turn: json.RawMessage(clean(talk.Protocol.Plain(talk.Raw[i]))), Digest: digest, At: now})...)
		}
		if n, written := s.numbers[digest]; written {
			order.Then = append(order.Then, n)
		}
	}
	return append(lines, s.Add(order)...)
}

// Branch is a saved transcript as a new conversation, with the paths of one folder changed to another's.
func Branch(saved []byte, id, from, to string) (lines []byte) {
	old, turns := Read(saved)
	for i := 0; from != to && from != "" && i < len(turns); i++ {
		turns[i] = turns[i].MapStrings(func(_, text string) string { return strings.ReplaceAll(text, from+"/", to+"/") })
	}
	var s State
	return append(s.Add(Line{Conversation: id}), s.Follow(old.Protocol.TalkOf(turns), time.Time{}, func(v rawjson.Value) rawjson.Value { return v })...)
}
