package slip39_test

import (
	"errors"
	"flag"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/backstay/backstay/internal/pure/slip39"
)

// TestMain fixes the seed, unless -rapid.seed gives another.
func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	os.Exit(m.Run())
}

const secret = "thirty-two bytes of a backup key"

func seeded(seed byte) *rand.ChaCha8 { return rand.NewChaCha8([32]byte{seed}) }

func split(t testing.TB, threshold, count int, seed byte) []string {
	t.Helper()
	shares, err := slip39.Split([]byte(secret), threshold, count, seeded(seed))
	if err != nil {
		t.Fatal(err)
	}
	return shares
}

func lines(shares ...string) string { return strings.Join(shares, "\n") }

func read(t testing.TB, shares ...string) []slip39.Share {
	t.Helper()
	parsed, err := slip39.Read(lines(shares...))
	if err != nil {
		t.Fatal(err)
	}
	return parsed
}

// replace puts words in the place of share's words from up to, but not including, to.
func replace(share string, from, to int, words ...string) string {
	return strings.Join(slices.Replace(strings.Fields(share), from, to, words...), " ")
}

func wantError(t *testing.T, err, kind error, phrases ...string) {
	t.Helper()
	if err == nil || kind != nil && !errors.Is(err, kind) {
		t.Fatalf("got %v, want %v", err, kind)
	}
	for _, phrase := range phrases {
		if !strings.Contains(err.Error(), phrase) {
			t.Errorf("%q does not say %q", err, phrase)
		}
	}
}
