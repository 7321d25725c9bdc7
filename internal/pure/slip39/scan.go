package slip39

import (
	"encoding/binary"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf16"
)

// A sheet is the words of a text, without its numbering, labels and comments.
type sheet struct {
	words  []word
	places []place // one for each word
}

// A place is where a word stood. Layout never decides what is read, only where
// a faulty share is taken to end.
type place struct {
	line       int
	afterBlank bool
	afterLabel bool
}

func scan(text string) (sheet, error) {
	if len(text) > MaxTextBytes {
		return sheet{}, fmt.Errorf("%w: shares are read from at most %d KiB. Check that this is the right file, and keep only the shares in it",
			ErrTooLarge, MaxTextBytes>>10)
	}
	var s sheet
	var next place
	text = strings.NewReplacer("\r\n", "\n", "\r", "\n", "\ufeff", " ").Replace(fromUTF16(text))
	for line := range strings.Lines(strings.ToLower(text)) {
		next.line++
		if line = strings.TrimSpace(line); line == "" {
			next.afterBlank = true
		} else if strings.Fields(line)[0] != "#" {
			next = s.addLine(line, next)
		}
	}
	return s, nil
}

// addLine takes the place of the next word, and returns the place of the one after its own.
func (s *sheet) addLine(line string, next place) place {
	fields := strings.FieldsFunc(line, func(r rune) bool { return !unicode.In(r, unicode.Letter, unicode.Digit, unicode.Mark) })
	for i := 0; i < len(fields); i++ {
		if n := labelFields(fields, i); n > 0 {
			next.afterLabel = true
			i += n - 1
		} else if !isNumber(fields[i]) {
			s.words = append(s.words, lookUp(withoutNumber(fields[i])))
			s.places = append(s.places, next)
			next = place{line: next.line}
		}
	}
	return next
}

func withoutNumber(field string) string { return strings.TrimLeftFunc(field, unicode.IsDigit) }
func isNumber(field string) bool        { return field != "" && withoutNumber(field) == "" }

// labelFields is the length of a label such as "share 2 of 5" at fields[i], or 0.
func labelFields(fields []string, i int) (n int) {
	at := func(offset int) string {
		if i+offset < 0 || i+offset >= len(fields) {
			return ""
		}
		return fields[i+offset]
	}
	number, ok := strings.CutPrefix(at(0), "share")
	switch {
	case ok && isNumber(number):
		n = 1
	// In "5. share 6. acid" it is a slip for "sharp".
	case ok && number == "" && isNumber(at(1)) && (!isNumber(at(-1)) || at(-1) == at(1)):
		n = 2
	default:
		return 0
	}
	if at(n) == "of" && isNumber(at(n+1)) {
		n += 2
	}
	return n
}

// fromUTF16 converts what Windows saves as "Unicode", and leaves other text alone.
func fromUTF16(text string) string {
	var order binary.ByteOrder
	switch {
	case strings.HasPrefix(text, "\xff\xfe"):
		order = binary.LittleEndian
	case strings.HasPrefix(text, "\xfe\xff"):
		order = binary.BigEndian
	default:
		return text
	}
	var units []uint16
	for b := []byte(text); len(b) >= 2; b = b[2:] {
		units = append(units, order.Uint16(b))
	}
	return string(utf16.Decode(units))
}
