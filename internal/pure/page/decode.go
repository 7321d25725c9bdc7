// Package page reads text as people and their editors save it. Any bytes give some text, and never an error.
package page

import (
	"bytes"
	"encoding/binary"
	"strings"
	"unicode/utf8"
)

const byteOrderMark = "\uFEFF"

// Decode gives valid UTF-8 whose lines end in LF, with no byte order mark. It reads UTF-16 and
// UTF-32 in either order, with a mark or without. Bytes that are no character become U+FFFD, as NUL does.
func Decode(raw []byte) string {
	return strings.ReplaceAll(strings.ToValidUTF8(string(Normalize(raw)), "\uFFFD"), "\x00", "\uFFFD")
}

// Normalize is Decode for a reader that must refuse bad bytes, so it leaves them in.
func Normalize(raw []byte) []byte {
	text := bytes.TrimLeft(toUTF8(raw), byteOrderMark)
	text = bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n"))
	text = bytes.ReplaceAll(text, []byte("\r"), []byte("\n"))
	return bytes.ReplaceAll(text, []byte("\n"+byteOrderMark), []byte("\n")) // files that were joined
}

func toUTF8(raw []byte) []byte {
	little, big := bytes.HasPrefix(raw, []byte{0xff, 0xfe}), bytes.HasPrefix(raw, []byte{0xfe, 0xff})
	if !little && !big && bytes.IndexByte(raw, 0) < 0 {
		return raw // wide text has a zero byte in each space and line break
	}
	mixed := replaceWideLines(raw, func(line []rune) string { return string(line) })
	if bytes.IndexByte(mixed, 0) < 0 && utf8.Valid(mixed) {
		return mixed
	}
	if !little && !big && hasStrayZeros(raw) {
		return mixed
	}
	if text, wide := FromWide(raw); wide {
		return text
	}
	switch {
	case little:
		return []byte(string(decode(raw[:len(raw)&^1], 2, binary.LittleEndian)))
	case big:
		return []byte(string(decode(raw[:len(raw)&^1], 2, binary.BigEndian)))
	}
	if len(raw)%2 == 1 {
		if text, wide := FromWide(raw[:len(raw)-1]); wide && bytes.ContainsRune(text, '\n') { // it was cut inside a character
			return text
		}
	}
	return mixed
}

// hasStrayZeros tells UTF-8 with a NUL in it from wide text, whose spaces and line breaks each lie beside a zero.
func hasStrayZeros(raw []byte) bool {
	narrow := 0
	for i := 1; i < len(raw)-1; i++ {
		if (raw[i] == ' ' || raw[i] == '\n') && raw[i-1] != 0 && raw[i+1] != 0 {
			narrow++
		}
	}
	return narrow > 2*bytes.Count(raw, []byte{0}) && utf8.Valid(raw)
}
