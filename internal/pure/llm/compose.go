package llm

import (
	"slices"

	"github.com/backstay/backstay/internal/pure/rawjson"
)

type members = map[string]any

func (p Protocol) textPart(text string) rawjson.Value {
	if p == Responses {
		return rawjson.Of(members{"type": "input_text", "text": text})
	}
	return rawjson.Of(members{"type": "text", "text": text})
}

func userTurn(parts []rawjson.Value) rawjson.Value {
	return rawjson.Value(`{"role":"user"}`).With("content", rawjson.Array(parts))
}

// parts is a content as a list.
func (p Protocol) parts(content rawjson.Value) []rawjson.Value {
	if text := content.Text(); text != "" {
		return []rawjson.Value{p.textPart(text)}
	}
	return slices.Collect(content.Elements())
}

// outputMember is where a result holds what its tool said.
func (p Protocol) outputMember() string {
	if p == Responses {
		return "output"
	}
	return "content"
}

func isResult(block rawjson.Value) bool { return block.Get("type").Is("tool_result") }

// mapResults changes each result of a turn, which it numbers from 0.
func (p Protocol) mapResults(raw rawjson.Value, change func(n int, result rawjson.Value) rawjson.Value) rawjson.Value {
	if p != Messages {
		return change(0, raw)
	}
	blocks, n := p.parts(raw.Get("content")), 0
	for i, block := range blocks {
		if isResult(block) {
			blocks[i] = change(n, block)
			n++
		}
	}
	return raw.With("content", rawjson.Array(blocks))
}

// extend adds text to a member that is a string or a list of parts.
func (p Protocol) extend(holder rawjson.Value, member, text string) rawjson.Value {
	switch content := holder.Get(member); {
	case content.IsArray():
		return holder.With(member, rawjson.Array(append(p.parts(content), p.textPart(text))))
	case content.IsObject():
		return holder
	default:
		return holder.With(member, rawjson.Of(content.Text()+"\n\n"+text))
	}
}

func (p Protocol) preface(turn rawjson.Value, text string) rawjson.Value {
	content := turn.Get("content")
	if content.IsArray() {
		return turn.With("content", rawjson.Array(slices.Insert(p.parts(content), 0, p.textPart(text))))
	}
	return turn.With("content", rawjson.Of(text+"\n\n"+content.Text()))
}

// LastWord is the place of the user's last turn, to which Aside can add. It is -1 if the model has spoken since.
func (t Talk) LastWord() int {
	for i, turn := range slices.Backward(t.Turns) {
		if turn.Role == Assistant {
			break
		}
		if turn.Role == User && !turn.Refers {
			return i
		}
	}
	return -1
}

// Aside adds words to one of the user's turns. They go inside its last result if it has one, as some
// servers take nothing else beside results. Otherwise they go first, or the model would answer them and not the user.
func (t Talk) Aside(i int, text string) Talk {
	p, results := t.Protocol, len(t.Turns[i].Results)
	t.Raw = slices.Clone(t.Raw)
	if results == 0 {
		t.Raw[i] = p.preface(t.Raw[i], text)
		return t
	}
	t.Raw[i] = p.mapResults(t.Raw[i], func(n int, result rawjson.Value) rawjson.Value {
		if n < results-1 {
			return result
		}
		return p.extend(result, p.outputMember(), text)
	})
	return t
}

// Question is the body of a request that asks one thing, with no stream.
func (p Protocol) Question(model, instructions, text string) []byte {
	asked := members{"role": "user", "content": text}
	if p == Messages {
		return rawjson.Of(members{"model": model, "max_tokens": 1024, "system": instructions, "messages": []any{asked}})
	}
	return rawjson.Of(members{"model": model, "messages": []any{members{"role": "system", "content": instructions}, asked}})
}

// Reply is the text of the answer to a Question.
func (p Protocol) Reply(body rawjson.Value) string {
	for choice := range body.Get("choices").Elements() {
		return TextOf(choice.Get("message", "content"))
	}
	return TextOf(body.Get("content"))
}
