package gateway

import (
	"io"
	"strings"
	"testing"
	"testing/iotest"
)

func TestAKeyIsHiddenHoweverTheAnswerIsCutUp(t *testing.T) {
	const answer, want = "a key-key-12345678 and key-123", "a key-************ and key-123"
	for _, from := range []io.Reader{strings.NewReader(answer), iotest.OneByteReader(strings.NewReader(answer)), iotest.DataErrReader(strings.NewReader(answer))} {
		var got strings.Builder
		if err := copyHiding(&got, from, "key-12345678"); err != nil || got.String() != want {
			t.Errorf("got %q, %v", got.String(), err)
		}
	}
}
