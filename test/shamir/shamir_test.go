package shamir_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/backstay/backstay/internal/pure/slip39"
	"github.com/backstay/backstay/test/shamir"
)

func TestSharesGoBothWays(t *testing.T) {
	for i, c := range []struct{ size, threshold, count int }{
		{32, 1, 1}, {32, 2, 3}, {32, 3, 5}, {32, 16, 16}, {16, 2, 2}, {20, 4, 7}, {24, 2, 16}, {64, 5, 9},
	} {
		t.Run(fmt.Sprintf("%d bytes, %d of %d", c.size, c.threshold, c.count), func(t *testing.T) {
			random := rand.NewChaCha8([32]byte{byte(i)})
			secret := make([]byte, c.size)
			_, _ = random.Read(secret)

			ours, err := slip39.Split(secret, c.threshold, c.count, random)
			if err != nil {
				t.Fatal(err)
			}
			if got := shamir.Combine(t, ours[c.count-c.threshold:]); !bytes.Equal(got, secret) {
				t.Errorf("the reference recovers %x from our shares, want %x", got, secret)
			}

			theirs := strings.Join(shamir.Split(t, secret, c.threshold, c.count), "\n")
			shares, err := slip39.Read(theirs)
			if err != nil || len(shares) != c.count {
				t.Fatalf("read %d shares, %v, from\n%s", len(shares), err, theirs)
			}
			if got, err := slip39.Combine(shares, ""); !bytes.Equal(got, secret) {
				t.Errorf("recovered %x, %v, want %x from\n%s", got, err, secret, theirs)
			}
		})
	}
}
