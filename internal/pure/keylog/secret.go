package keylog

import (
	"errors"
	"strings"
)

// secretName is one that redaction knows, should a key file's text ever be printed.
const secretName = "BACKSTAY_SECRET="

// Text is the line that holds a secret in a file.
func (s Secret) Text() string { return secretName + encode(s[:]) + "\n" }

// HoldsSecret reports whether a text is meant to hold one.
func HoldsSecret(text string) bool { return strings.Contains(text, secretName) }

// ParseSecret finds the secret in a file, and returns the other lines too. Its error quotes nothing.
func ParseSecret(text []byte) (s Secret, rest []Line, err error) {
	err = errors.New("it holds no line that begins with " + secretName)
	for _, line := range Lines(text) {
		if value, is := strings.CutPrefix(string(line), secretName); !is {
			rest = append(rest, line)
		} else if err = decode(s[:], []byte(value)); err != nil {
			return Secret{}, nil, errors.New("its secret is cut short or damaged")
		}
	}
	return s, rest, err
}
