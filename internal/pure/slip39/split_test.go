package slip39_test

import (
	"bytes"
	"errors"
	"io"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/backstay/backstay/internal/pure/slip39"
)

func TestEveryThresholdOfSharesRecoversAndNoFewer(t *testing.T) {
	for count := 1; count <= 8; count++ {
		for threshold := min(2, count); threshold <= count; threshold++ {
			checkSubsets(t, read(t, split(t, threshold, count, byte(count))...), threshold)
		}
	}
}

func checkSubsets(t *testing.T, shares []slip39.Share, threshold int) {
	if got, err := slip39.Combine(shares, ""); string(got) != secret {
		t.Fatalf("%d of %d: got %q, %v", threshold, len(shares), got, err)
	}
	want, _ := slip39.Agree(shares)
	for mask := 1; mask < 1<<len(shares); mask++ {
		var some, lying []slip39.Share
		for i, s := range shares {
			if mask>>i&1 == 1 {
				some, lying = append(some, s), append(lying, s.Claiming(threshold-1))
			}
		}
		if len(some) >= threshold {
			if got, err := slip39.Agree(some); !bytes.Equal(got, want) {
				t.Fatalf("subset %b, threshold %d: %v", mask, threshold, err)
			}
			continue
		}
		_, err := slip39.Combine(some, "")
		wantError(t, err, slip39.ErrTooFew)
		// The arithmetic must keep the secret, not only the header.
		if got, _ := slip39.Agree(lying); bytes.Equal(got, want) {
			t.Fatalf("subset %b recovers below the threshold of %d", mask, threshold)
		}
	}
}

func TestAnySecretComesBackFromSharesInAnyOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		size := 2 * rapid.IntRange(slip39.MinSecretBytes/2, slip39.MaxSecretBytes/2).Draw(t, "half")
		want := rapid.SliceOfN(rapid.Byte(), size, size).Draw(t, "secret")
		count := rapid.IntRange(1, slip39.MaxShares).Draw(t, "count")
		threshold := rapid.IntRange(min(2, count), count).Draw(t, "threshold")
		texts, err := slip39.Split(want, threshold, count, seeded(rapid.Byte().Draw(t, "seed")))
		if err != nil {
			t.Fatal(err)
		}
		shares, err := slip39.Read(strings.Join(rapid.Permutation(texts).Draw(t, "order")[:threshold], " "))
		if err != nil {
			t.Fatal(err)
		}
		if got, err := slip39.Combine(shares, ""); !bytes.Equal(got, want) {
			t.Fatalf("got %x, %v", got, err)
		}
	})
}

func TestSplitRefuses(t *testing.T) {
	for _, c := range []struct {
		size, threshold, count int
		say                    string
	}{
		{32, 2, 17, "from 1 to 16"}, {32, 1, 0, "from 1 to 16"},
		{32, 0, 3, "too low"}, {32, -1, 3, "too low"}, {32, 4, 3, "never be met"}, {32, 1, 3, "copy it"},
		{0, 2, 3, "0 bytes"}, {14, 2, 3, "14 bytes"}, {31, 2, 3, "even"}, {66, 2, 3, "66 bytes"},
	} {
		_, err := slip39.Split(make([]byte, c.size), c.threshold, c.count, seeded(1))
		wantError(t, err, nil, c.say)
	}
}

func TestSplitFailsWhenRandomnessRunsOut(t *testing.T) {
	const needed = 2 + 28 + 32 // the identifier, the digest's key and one share
	for _, have := range []int64{1, 10, needed - 1} {
		if shares, err := slip39.Split([]byte(secret), 3, 5, io.LimitReader(seeded(1), have)); shares != nil || !errors.Is(err, io.ErrUnexpectedEOF) {
			t.Errorf("with %d random bytes: %d shares, %v", have, len(shares), err)
		}
	}
}
