// Package rawjson reads and edits JSON in place. What is not edited keeps its
// bytes, and a long string costs no more than a search for its closing quote.
// It does not validate: on text that is not JSON it finds nothing, or less.
package rawjson

import (
	"bytes"
	"encoding/json"
	"iter"
	"strconv"
	"strings"
)

// Value is the text of one JSON value, with no space around it. A missing value is nil.
type Value []byte

// Parse finds the one value in text. It fails if a string or bracket is left open, or more follows.
func Parse(text []byte) (Value, bool) {
	start := skipSpace(text, 0)
	end := skipValue(text, start)
	if end <= start || skipSpace(text, end) != len(text) {
		return nil, false
	}
	return text[start:end], true
}

// Of encodes a Go value, which must be one that JSON can hold.
func Of(value any) Value {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		panic(err)
	}
	return bytes.TrimSpace(out.Bytes())
}

// MarshalJSON lets a Value be part of what Of encodes.
func (v Value) MarshalJSON() ([]byte, error) { return json.RawMessage(v).MarshalJSON() }

// IsObject reports whether the value is an object.
func (v Value) IsObject() bool { return len(v) > 0 && v[0] == '{' }

// IsArray reports whether the value is an array.
func (v Value) IsArray() bool { return len(v) > 0 && v[0] == '[' }

// IsSet reports whether the value is neither missing nor null.
func (v Value) IsSet() bool { return len(v) > 0 && v[0] != 'n' }

// Is reports whether the value is that string.
func (v Value) Is(text string) bool { return len(v) > 1 && v[0] == '"' && string(unquote(v)) == text }

// Text is the value as a string, and empty if it is not one.
func (v Value) Text() string {
	if len(v) < 2 || v[0] != '"' {
		return ""
	}
	return string(unquote(v))
}

// Int is the value as a whole number, and 0 if it is not one.
func (v Value) Int() int64 {
	if len(v) == 0 {
		return 0
	}
	n, _ := strconv.ParseInt(string(v), 10, 64)
	return n
}

// Get follows a path of member names. Of two with one name, it takes the first.
func (v Value) Get(path ...string) Value {
	for _, wanted := range path {
		var found Value
		for name, member := range v.Members() {
			if string(name) == wanted {
				found = member
				break
			}
		}
		v = found
	}
	return v
}

// Members yields an object's names and values.
func (v Value) Members() iter.Seq2[[]byte, Value] {
	return func(yield func([]byte, Value) bool) {
		if !v.IsObject() {
			return
		}
		for at := skipSpace(v, 1); at < len(v) && v[at] == '"'; {
			named := skipString(v, at)
			if named < 0 {
				return
			}
			start := skipSpace(v, skipSpace(v, named)+1)
			end := skipValue(v, start)
			if end <= start || !yield(unquote(v[at:named]), v[start:end:end]) {
				return
			}
			at = skipSpace(v, skipSpace(v, end)+1)
		}
	}
}

// Elements yields an array's values.
func (v Value) Elements() iter.Seq[Value] {
	return func(yield func(Value) bool) {
		if !v.IsArray() {
			return
		}
		for start := skipSpace(v, 1); ; {
			end := skipValue(v, start)
			if end <= start || !yield(v[start:end:end]) {
				return
			}
			start = skipSpace(v, skipSpace(v, end)+1)
		}
	}
}

// Outline reads text that is one object, in one pass. It gives each member to visit, but returns the
// elements of the array named list. It fails where Parse would, and on a member or element that is missing.
func Outline(text []byte, list string, visit func(name []byte, value Value)) (elements []Value, ok bool) {
	start := skipSpace(text, 0)
	end := skipEach(text, start, '{', func(at int) int {
		if text[at] != '"' {
			return -1
		}
		named := skipString(text, at)
		if named < 0 {
			return -1
		}
		name, start := unquote(text[at:named]), skipSpace(text, skipSpace(text, named)+1)
		if string(name) == list && start < len(text) && text[start] == '[' {
			elements = nil
			return skipEach(text, start, '[', func(at int) int {
				end := max(at, skipValue(text, at))
				elements = append(elements, text[at:end:end])
				return end
			})
		}
		end := skipValue(text, start)
		if end <= start {
			return -1
		}
		visit(name, text[start:end:end])
		return end
	})
	return elements, end > start && skipSpace(text, end) == len(text)
}

// skipEach returns where an object or an array ends, or -1. skip does the same for each thing in it.
func skipEach(text []byte, at int, open byte, skip func(at int) int) int {
	if at >= len(text) || text[at] != open {
		return -1
	}
	closing := open + 2 // of both kinds
	for at = skipSpace(text, at+1); at < len(text); {
		if text[at] == closing {
			return at + 1
		}
		end := skip(at)
		if end <= at {
			return -1
		}
		if at = skipSpace(text, end); at < len(text) && text[at] == ',' {
			at = skipSpace(text, at+1)
		}
	}
	return -1
}

// With is a copy of an object in which a member is replaced, added or, for nil, removed.
func (v Value) With(name string, value Value) Value {
	out, placed := append(make(Value, 0, len(v)+len(name)+len(value)+4), '{'), false
	put := func(name string, value Value) {
		if value == nil {
			return
		}
		if len(out) > 1 {
			out = append(out, ',')
		}
		out = append(append(append(out, Of(name)...), ':'), value...)
	}
	for has, member := range v.Members() {
		if string(has) == name {
			member, placed = value, true
		}
		put(string(has), member)
	}
	if !placed {
		put(name, value)
	}
	return append(out, '}')
}

// Array makes an array of values.
func Array(values []Value) Value {
	out := Value{'['}
	for i, value := range values {
		if i > 0 {
			out = append(out, ',')
		}
		out = append(out, value...)
	}
	return append(out, ']')
}

// MapStrings is a copy in which each string is what change makes of it. name is that of the member which it is the value of, if any.
func (v Value) MapStrings(change func(name, text string) string) Value {
	out, name := make(Value, 0, len(v)), ""
	for {
		start := bytes.IndexByte(v, '"')
		if start < 0 {
			return append(out, v...)
		}
		end := skipString(v, start)
		if end < 0 {
			return append(out, v[:start]...)
		}
		quoted := v[start:end]
		if string(bytes.TrimSpace(v[:start])) != ":" {
			name = ""
		}
		text := quoted.Text()
		if changed := change(name, text); changed != text {
			quoted = Of(changed)
		}
		name = text
		out, v = append(append(out, v[:start]...), quoted...), v[end:]
	}
}

func unquote(quoted []byte) []byte {
	if bytes.IndexByte(quoted, '\\') < 0 {
		return quoted[1 : len(quoted)-1]
	}
	out := make([]byte, 0, len(quoted))
	for rest := quoted[1 : len(quoted)-1]; ; {
		before, after, escaped := bytes.Cut(rest, []byte(`\`))
		if out = append(out, before...); !escaped || len(after) == 0 {
			return out
		}
		short := strings.IndexByte(`"\/bfnrt`, after[0])
		if short < 0 {
			var text string
			_ = json.Unmarshal(quoted, &text)
			return []byte(text)
		}
		out, rest = append(out, "\"\\/\b\f\n\r\t"[short]), after[1:]
	}
}

func skipSpace(text []byte, at int) int {
	for at < len(text) && text[at] <= ' ' {
		at++
	}
	return at
}

// skipString returns where the string that begins at a quote ends, or -1.
func skipString(text []byte, at int) int {
	for at++; ; at++ {
		n := bytes.IndexByte(text[at:], '"')
		if n < 0 {
			return -1
		}
		at += n
		slashes := 0
		for text[at-1-slashes] == '\\' {
			slashes++
		}
		if slashes%2 == 0 {
			return at + 1
		}
	}
}

// skipValue returns where a value ends, or no later than its start if there is none.
func skipValue(text []byte, at int) int {
	for depth := 0; at < len(text); {
		switch text[at] {
		case '"':
			if at = skipString(text, at); at < 0 || depth == 0 {
				return at
			}
			continue
		case '{', '[':
			depth++
		case '}', ']':
			if depth == 0 {
				return at
			}
			if depth--; depth == 0 {
				return at + 1
			}
		case ',', ' ', '\t', '\r', '\n':
			if depth == 0 {
				return at
			}
		default:
			if depth == 0 && at == len(text)-1 {
				return at + 1
			}
		}
		at++
	}
	return -1
}
