package config

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/pelletier/go-toml/v2/unstable"
)

// maxQuotedRunes bounds how much of a wrong name is compared and shown.
const maxQuotedRunes = 64

func header(table string) string {
	if isList(table) {
		return "[[" + table + "]]"
	}
	return "[" + table + "]"
}

func unknownTable(name string, offset int) error {
	closest := nearest(name, tableNames())
	if singular := strings.TrimSuffix(name, "s"); isList(singular) {
		closest = singular
	}
	return mistakeAt(offset, "unknown table %.*q; did you mean %s?", maxQuotedRunes, name, header(closest))
}

// unknownKey takes an empty table for a key before the first header.
func unknownKey(key, table string, offset int) error {
	homes := slices.DeleteFunc(tableNames(), func(home string) bool { return !slices.Contains(keysOf(home), key) })
	for _, home := range homes {
		sibling := strings.HasPrefix(table, "ladder") && strings.HasPrefix(home, "ladder") || strings.HasPrefix(table, "drill") && strings.HasPrefix(home, "drill")
		if table != "" && !sibling && home != "agent" && home != "rule" && (table != "agent" || len(homes) > 1) {
			continue
		}
		if home == "agent" && table == "rule" && (key == "name" || key == "command") {
			return mistakeAt(offset, "%s belongs under [agent]; a rule has action for its name and match for its command", key)
		}
		return mistakeAt(offset, "%s belongs under %s; move it there", key, header(home))
	}
	if table != "" {
		return mistakeAt(offset, "unknown key %.*q in %s; did you mean %q?", maxQuotedRunes, key, header(table), nearest(key, keysOf(table)))
	}
	closest := nearest(key, slices.Concat(keysOf("agent"), keysOf("rule")))
	return mistakeAt(offset, "unknown key %.*q; did you mean %q, under [agent] or [[rule]]?", maxQuotedRunes, key, closest)
}

func nearest(name string, valid []string) string {
	name = name[:min(len(name), maxQuotedRunes)]
	return slices.MinFunc(valid, func(a, b string) int { return distance(name, a) - distance(name, b) })
}

// distance counts the bytes to add to or remove from a to make b. A swap of
// two letters costs no more than one wrong letter.
func distance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0] = i + 1
		for j := range len(b) {
			cost := min(row[j], row[j+1]) + 1
			if a[i] == b[j] {
				cost = diagonal
			}
			diagonal, row[j+1] = row[j+1], cost
		}
	}
	return row[len(b)]
}

func syntaxMistake(text []byte, err error) error {
	offset := len(bytes.TrimRight(text, "\n"))
	if e, ok := errors.AsType[*unstable.ParserError](err); ok && cap(e.Highlight) > 0 {
		offset = min(offset, max(0, cap(text)-cap(e.Highlight))) // the highlight is a slice of text
	}
	line, _, _ := bytes.Cut(text[bytes.LastIndexByte(text[:offset], '\n')+1:], []byte("\n"))
	switch {
	case !utf8.Valid(line):
		return mistakeAt(offset, "this line is not UTF-8; save the file as UTF-8")
	case bytes.ContainsAny(line, "“”‘’„"):
		return mistakeAt(offset, `this line has curly quotes; replace them with straight ones (")`)
	case bytes.ContainsRune(line, '\u00a0'):
		return mistakeAt(offset, "this line has a no-break space; replace it with a plain one")
	case strings.Contains(err.Error(), "escape"):
		return mistakeAt(offset, `%v; double the backslash, or put the string in 'single quotes'`, err)
	}
	return mistakeAt(offset, `this is not valid TOML (%v); write key = "value", with quotes around any text or time`, err)
}
