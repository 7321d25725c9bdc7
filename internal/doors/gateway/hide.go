package gateway

import (
	"bytes"
	"errors"
	"io"

	"github.com/backstay/backstay/internal/pure/llm"
	"github.com/backstay/backstay/internal/pure/redact"
)

// shortestKey is the least that is hidden: a stand-in such as "none" is also a word.
const shortestKey = 8

// withoutKey is for the servers that quote a key in their answers.
func withoutKey(text []byte, secret string) []byte {
	if len(secret) < shortestKey || !bytes.Contains(text, []byte(secret)) {
		return text
	}
	return bytes.ReplaceAll(text, []byte(secret), []byte(redact.Mark))
}

func hideKey(f *llm.Fault, secret string) {
	if f != nil {
		f.Message, f.Said = string(withoutKey([]byte(f.Message), secret)), withoutKey(f.Said, secret)
	}
}

// copyHiding keeps the length, which the client has been told. It holds back only what may be the start of the key.
func copyHiding(to io.Writer, from io.Reader, secret string) error {
	if len(secret) < shortestKey {
		_, err := io.Copy(to, from)
		return err
	}
	key, stars := []byte(secret), bytes.Repeat([]byte("*"), len(secret))
	buffer, held := make([]byte, 32<<10+len(key)), 0
	for {
		n, err := from.Read(buffer[held:])
		text := bytes.ReplaceAll(buffer[:held+n], key, stars)
		held = min(len(key)-1, len(text))
		for held > 0 && (err != nil || !bytes.HasSuffix(text, key[:held])) {
			held--
		}
		if _, err := to.Write(text[:len(text)-held]); err != nil {
			return err
		}
		if copy(buffer, text[len(text)-held:]); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}
