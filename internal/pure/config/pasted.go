package config

import (
	"bytes"
	"unicode"
)

// unpasted takes off what comes along from a web page or a chat: a code fence around the
// whole, and no-break spaces before a line's value. Each line keeps its number.
func unpasted(text []byte) []byte {
	lines := bytes.Split(bytes.TrimRightFunc(text, unicode.IsSpace), []byte("\n"))
	first, last := len(lines)-1-bytes.Count(bytes.TrimSpace(text), []byte("\n")), len(lines)-1
	if fence := []byte("```"); first < last && bytes.HasPrefix(lines[first], fence) && bytes.Equal(lines[last], fence) {
		lines[first], lines[last] = nil, nil
	}
	for i, line := range lines {
		if bytes.Contains(line, []byte(`"""`)) || bytes.Contains(line, []byte(`'''`)) {
			break // what follows may be inside a string
		}
		end := bytes.IndexAny(line, `"'`)
		if end < 0 {
			end = len(line)
		}
		lines[i] = append(bytes.ReplaceAll(line[:end], []byte("\u00a0"), []byte(" ")), line[end:]...)
	}
	return append(bytes.Join(lines, []byte("\n")), '\n')
}
