package llm

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/backstay/backstay/internal/pure/plain"
	"github.com/backstay/backstay/internal/pure/rawjson"
)

const (
	droppedOutput = "[backstay: this output was left out to fit the context. The call did return.]"
	// leastKept is what stays of the newest output at each end.
	leastKept = 1000
)

// Loss is what a conversation gave up to fit.
type Loss struct{ Outputs, Answers, Bytes int }

// Shrunk is a sound conversation less about excess bytes, if it has that much to give. Old
// tool output goes first, then the model's old answers with their results, and then the middle of
// the newest output. What the user and the system said stays. It always begins with the oldest,
// so the start of a conversation that grows stays the same, and in the provider's cache.
func (t Talk) Shrunk(excess int) (Talk, Loss) {
	s := shrinker{Talk: t, excess: excess, newest: len(t.Turns)}
	s.Raw, s.Turns = slices.Clone(t.Raw), slices.Clone(t.Turns)
	for i, turn := range slices.Backward(t.Turns) {
		if turn.Role == Assistant && (s.newest == len(t.Turns) || s.newest == i+1) {
			s.newest = i
		}
	}
	s.changeOutputs(0, s.newest, func(rawjson.Value) string { return droppedOutput })
	s.dropAnswers()
	s.changeOutputs(s.newest, len(s.Turns), func(output rawjson.Value) string {
		text := TextOf(output)
		if keep := max(leastKept, (len(text)-(excess-s.Bytes))/2); len(text) > 2*keep {
			return plain.Clip(text, keep) + "\n[backstay: the middle of this output was left out to fit the context]\n" + strings.ToValidUTF8(text[len(text)-keep:], "")
		}
		return text + "\n[backstay: what was not text in this output was left out to fit the context]"
	})
	s.Raw = slices.DeleteFunc(s.Raw, func(raw rawjson.Value) bool { return raw == nil })
	s.Turns = slices.DeleteFunc(s.Turns, func(turn *Turn) bool { return turn == nil })
	return s.Talk, s.Loss
}

type shrinker struct {
	Talk
	Loss
	// newest is where the model's last answer begins.
	excess, newest int
}

func (s *shrinker) changeOutputs(from, to int, shorter func(output rawjson.Value) string) {
	member := s.Protocol.outputMember()
	for i := from; i < to && s.Bytes < s.excess; i++ {
		if len(s.Turns[i].Results) == 0 {
			continue
		}
		s.Raw[i] = s.Protocol.mapResults(s.Raw[i], func(_ int, result rawjson.Value) rawjson.Value {
			output := result.Get(member)
			short := rawjson.Of(shorter(output))
			if output.IsObject() || s.Bytes >= s.excess || len(output) < len(short)+len(droppedOutput) {
				return result
			}
			s.Outputs, s.Bytes = s.Outputs+1, s.Bytes+len(output)-len(short)
			return result.With(member, short)
		})
	}
}

// dropAnswers stops only between answers, so that no call loses its result or its reasoning.
func (s *shrinker) dropAnswers() {
	open, within := map[string]int{}, false
	for i, turn := range s.Turns[:s.newest] {
		if turn.Role == Assistant && !within && len(open) == 0 {
			if s.Bytes >= s.excess || s.answeredLate(i) {
				return
			}
			s.Answers++
		}
		within = turn.Role == Assistant
		for _, call := range turn.Calls {
			open[call.ID]++
		}
		ofDropped := len(turn.Results) > 0 && open[turn.Results[0].ID] > 0
		for _, result := range turn.Results {
			if open[result.ID]--; open[result.ID] <= 0 {
				delete(open, result.ID)
			}
		}
		if within || ofDropped {
			s.drop(i)
		}
	}
}

// answeredLate is true where a call from here on has its result after the newest answer has begun.
func (s *shrinker) answeredLate(from int) bool {
	if s.Protocol != Responses {
		return false
	}
	balance := 0
	for _, turn := range s.Turns[from:s.newest] {
		if balance += len(turn.Calls) - len(turn.Results); balance <= 0 && turn.Role != Assistant {
			return false
		}
	}
	return balance > 0
}

// drop keeps what the user said beside a result.
func (s *shrinker) drop(i int) {
	raw, turn := s.Raw[i], s.Turns[i]
	if s.Raw[i], s.Turns[i] = nil, nil; turn.Role == User && turn.Speaks {
		s.Raw[i] = raw.With("content", rawjson.Array(slices.DeleteFunc(s.Protocol.parts(raw.Get("content")), isResult)))
		s.Turns[i] = &Turn{Speaks: true, Digest: turn.Digest}
	}
	s.Bytes += len(raw) - len(s.Raw[i])
}

// Overflow reads from an error how many tokens a request had, and how many would have fitted. Either is 0 if it does not say.
func (f *Fault) Overflow() (had, limit int64) {
	if had, limit = f.Said.Get("n_prompt_tokens").Int(), f.Said.Get("n_ctx").Int(); had > limit && limit > 0 {
		return had, limit
	}
	var counts []int64
	for _, match := range regexp.MustCompile(`(\d{3,9}) (?:tokens|maximum)`).FindAllStringSubmatch(f.Message, 2) {
		n, _ := strconv.ParseInt(match[1], 10, 64)
		counts = append(counts, n)
	}
	if len(counts) < 2 || counts[0] == counts[1] {
		return 0, 0
	}
	return slices.Max(counts), slices.Min(counts)
}
