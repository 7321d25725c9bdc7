// Package redact removes secrets from text before it is stored. It knows the
// values of secret-looking variables, and the shapes that credentials take in
// headers, URLs, flags and assignments.
package redact

import (
	"cmp"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/backstay/backstay/internal/pure/dburl"
	"github.com/backstay/backstay/internal/pure/failpoint"
)

// Mark stands where a secret was.
const Mark = "[redacted]"

const (
	// Shorter values ("true", "1") are all over ordinary text.
	minValueBytes = 6
	// A longer value does not turn up in a name by chance.
	distinctValueBytes = 12
)

// Redactor knows one environment's secrets.
type Redactor struct {
	values []string
	// learned is shared by its copies, newest first.
	learned *atomic.Pointer[[]string]
}

// New collects the secrets in environ, a list of NAME=value.
func New(environ []string) Redactor {
	var values []string
	for _, entry := range environ {
		name, value, _ := strings.Cut(entry, "=")
		if name == "BACKSTAY_DB" {
			database, _ := dburl.Parse(value) // one that cannot be read is never used
			values = append(values, database.Secrets()...)
		}
		if value = strings.TrimSpace(value); len(value) >= minValueBytes && SecretVariable(name) {
			values = append(values, value)
			if escaped := url.QueryEscape(value); escaped != value {
				values = append(values, escaped)
			}
		}
	}
	// Longest first, so that a secret that holds another is removed whole.
	slices.SortFunc(values, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	return Redactor{values, new(atomic.Pointer[[]string])}
}

// With also knows secrets that no variable's name gives away.
func (r Redactor) With(secrets []string) Redactor {
	var environ []string
	for _, value := range slices.Concat(r.secrets(), secrets) {
		environ = append(environ, "SECRET="+value)
	}
	return New(environ)
}

// Learn adds a secret that has turned up since, such as a refreshed key. Only the latest are kept.
func (r Redactor) Learn(secret string) {
	const kept = 64
	for len(secret) >= minValueBytes {
		old := r.learned.Load()
		now := []string{secret}
		if old != nil {
			now = append(now, (*old)[:min(len(*old), kept)]...)
		}
		if r.learned.CompareAndSwap(old, &now) {
			return
		}
	}
}

func (r Redactor) secrets() []string {
	if r.learned == nil || r.learned.Load() == nil {
		return r.values
	}
	return slices.Concat(*r.learned.Load(), r.values)
}

// Text returns s without its secrets.
func (r Redactor) Text(s string) string {
	if failpoint.Off(failpoint.Redaction) {
		return s
	}
	for _, value := range r.secrets() {
		s = strings.ReplaceAll(s, value, Mark)
	}
	return byShape(s)
}

// Field is Text for the value of a field, whose name may show that it is a secret.
func (r Redactor) Field(name, value string) string {
	if name != "" && secretField(name) && !harmless(value) && !failpoint.Off(failpoint.Redaction) {
		return Mark
	}
	return r.Text(value)
}

// Surely reports whether s holds something that can only be a secret. It is for
// text that must be stored as it is or not at all.
func (r Redactor) Surely(s string) bool {
	for _, value := range r.secrets() {
		if len(value) >= distinctValueBytes && strings.Contains(s, value) {
			return true
		}
	}
	return bySureShape(s) != s
}

// SecretVariable reports whether an environment variable's name suggests a secret.
func SecretVariable(name string) bool {
	words := wordsOf(name)
	if len(words) == 0 || name == "BACKSTAY_KEY" || name == "BACKSTAY_IDEMPOTENCY_KEY" {
		return false
	}
	switch words[len(words)-1] {
	case "file", "path", "dir", "sock", "id", "name", "user", "type", "url", "host", "helper", "command":
		return false
	case "key", "auth", "pat", "pass", "cookie":
		return true
	case "pwd":
		return len(words) > 1
	}
	return slices.ContainsFunc(words, secretWord) || strings.Contains(strings.Join(words, "_"), "api_key")
}

// secretField is stricter than SecretVariable: in free text, "key" and "pass"
// are mostly not secrets.
func secretField(name string) bool {
	words := wordsOf(name)
	if len(words) == 0 {
		return false
	}
	last := words[len(words)-1]
	if last == "key" && len(words) > 1 {
		return slices.Contains([]string{"api", "access", "secret", "private", "signing"}, words[len(words)-2])
	}
	isVariable := len(words) > 1 && name == strings.ToUpper(name)
	return secretWord(last) || isVariable && SecretVariable(name)
}

func secretWord(word string) bool {
	for _, ending := range []string{"token", "secret", "password", "passwd", "passphrase", "apikey", "credential", "credentials"} {
		if strings.HasSuffix(word, ending) {
			return true
		}
	}
	return false
}

func wordsOf(name string) []string {
	return strings.FieldsFunc(strings.ToLower(name), func(r rune) bool { return r == '_' || r == '-' || r == '.' })
}
