package plain

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// MaxNameBytes is the limit of CheckName.
const MaxNameBytes = 200

// CheckName refuses a name that could not be printed as it is, or told from another by eye. what says whose it is.
func CheckName(what, name string) error {
	switch {
	case name == "" || len(name) > MaxNameBytes:
		return fmt.Errorf("%s has %d bytes.\nGive one of 1 to %d", what, len(name), MaxNameBytes)
	case !utf8.ValidString(name) || strings.TrimSpace(name) != name || strings.ContainsFunc(name, func(r rune) bool { return !unicode.IsPrint(r) }):
		return fmt.Errorf("%s, %q, has a character that does not print, or a space at one end.\nRemove it", what, name)
	}
	return nil
}
