package ladder

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/backstay/backstay/internal/pure/rawjson"
)

// Inputs are what a step is run on: one text, or one for each part.
func (s Step) Inputs(input []byte) [][]byte {
	switch s.Adjust {
	case ReduceContext:
		return [][]byte{reduce(input)}
	case SplitTask:
		return split(input, s.Parts)
	}
	return [][]byte{input}
}

// reduce keeps the first and the last quarter, which is where a task and the latest news mostly are.
func reduce(input []byte) []byte {
	if list := elements(input); len(list) > 2 {
		keep := max(1, len(list)/4)
		return rawjson.Array(append(list[:keep:keep], list[len(list)-keep:]...))
	}
	head, tail := boundary(input, len(input)/4), boundary(input, len(input)-len(input)/4)
	gap := fmt.Appendf(nil, "\n[%d bytes are left out here]\n", tail-head)
	if tail-head <= len(gap) || json.Valid(input) {
		return input
	}
	return bytes.Join([][]byte{input[:head], input[tail:]}, gap)
}

// split gives a JSON list as lists, and any other JSON whole to each part, as a piece of that is no JSON.
func split(input []byte, parts int) (pieces [][]byte) {
	list := elements(input)
	if len(list) > 1 {
		parts = min(parts, len(list))
	}
	from := 0
	for n := 1; n <= parts; n++ {
		switch to := max(from, boundary(input, len(input)*n/parts)); {
		case len(list) > 1:
			pieces = append(pieces, rawjson.Array(list[len(list)*(n-1)/parts:len(list)*n/parts]))
		case len(input) == 0 || json.Valid(input):
			pieces = append(pieces, input)
		case to > from && len(pieces) > 0 && len(bytes.TrimSpace(input[from:to])) == 0:
			pieces[len(pieces)-1], from = input[from-len(pieces[len(pieces)-1]):to], to
		case to > from:
			pieces, from = append(pieces, input[from:to]), to
		}
	}
	return pieces
}

func elements(input []byte) (list []rawjson.Value) {
	if value, _ := rawjson.Parse(input); value.IsArray() && json.Valid(value) {
		for element := range value.Elements() {
			list = append(list, element)
		}
	}
	return list
}

// boundary is the end of the paragraph, line or word that is nearest to a place.
func boundary(text []byte, at int) int {
	if at >= len(text) {
		return len(text)
	}
	reach := len(text)/8 + 1
	for _, mark := range []string{"\n\n", "\r\n\r\n", "\n", " "} {
		for step := range reach {
			for _, end := range []int{at - step, at + step} {
				if end > 0 && end < len(text) && bytes.HasSuffix(text[:end], []byte(mark)) {
					return end
				}
			}
		}
	}
	for at > 0 && !utf8.RuneStart(text[at]) {
		at--
	}
	return at
}

// Joined puts the parts' outputs together where the step names no way to: lists as one list, and text line after line.
func Joined(pieces [][]byte) []byte {
	var list []rawjson.Value
	var text []byte
	lists := true
	for _, piece := range pieces {
		value, _ := rawjson.Parse(piece)
		lists, list = lists && value.IsArray() && json.Valid(value), append(list, elements(piece)...)
		if text = append(text, piece...); len(piece) > 0 && piece[len(piece)-1] != '\n' {
			text = append(text, '\n')
		}
	}
	if lists {
		return append(rawjson.Array(list), '\n')
	}
	return text
}

// Advice is for the prompt of a try. standing says what the earlier ones have done that is still so.
func (c *Climb) Advice(l Ladder, part, parts int, standing string) string {
	var sentences []string
	say := func(format string, args ...any) { sentences = append(sentences, fmt.Sprintf(format, args...)) }
	if why := c.Why(l); why != "" {
		say("The last attempt did not work: %s.", strings.TrimSuffix(why, "."))
	}
	switch l.Steps[c.Step].Adjust {
	case ReduceContext:
		say("Work from less: the middle of a long input is left out, and read no more than you must.")
	case SplitTask:
		say("The task is split, and this is part %d of %d. Do this part alone.", part, parts)
	case RelaxConstraints:
		say("Meet what is essential, and drop the rest. Say what you dropped.")
	case StartOver:
		say("The files are back as they were at the start. Take another approach. So far: %s.", c.Tried())
	}
	if c.Cuts > 0 {
		say("This attempt was cut off before, and is begun again.")
	}
	if standing != "" {
		say("These have happened, so do not repeat them: %s.", standing)
	}
	return strings.Join(sentences, " ")
}

// Filled is a template with the reason in place of {why}.
func (s Step) Filled(why string) []byte {
	if json.Valid([]byte(s.Template)) {
		quoted := rawjson.Of(why)
		why = string(quoted[1 : len(quoted)-1])
	}
	return []byte(strings.TrimSuffix(strings.ReplaceAll(s.Template, "{why}", why), "\n") + "\n")
}
