package slip39

import (
	"encoding/binary"
	"fmt"
	"io"

	"github.com/backstay/backstay/internal/pure/plain"
)

// Split makes count shares, of which any threshold recovers the secret. They are
// one extendable group, with iteration exponent 1 and no passphrase. Outside
// tests, random is crypto/rand.Reader.
func Split(secret []byte, threshold, count int, random io.Reader) ([]string, error) {
	if err := checkSplit(len(secret), threshold, count); err != nil {
		return nil, err
	}
	var id [2]byte
	if _, err := io.ReadFull(random, id[:]); err != nil {
		return nil, fmt.Errorf("read random bytes: %w", err)
	}
	s := set{
		id: int(binary.BigEndian.Uint16(id[:]) >> 1), exponent: 1, extendable: true,
		groupThreshold: 1, groupCount: 1, secretBytes: len(secret),
	}
	encrypted, err := s.encrypt(secret, "")
	if err != nil {
		return nil, err
	}
	points, err := deal(encrypted, threshold, random)
	if err != nil {
		return nil, fmt.Errorf("read random bytes: %w", err)
	}
	shares := make([]string, count)
	for i := range shares {
		value := string(interpolate(points, byte(i)))
		shares[i] = Share{set: s, index: i, threshold: threshold, value: &value}.Words()
	}
	return shares, nil
}

func checkSplit(secretBytes, threshold, count int) error {
	switch {
	case count < 1 || count > MaxShares:
		return fmt.Errorf("cannot make %d shares: choose from 1 to %d", count, MaxShares)
	case threshold < 1:
		return fmt.Errorf("a threshold of %d is too low: it is how many shares recover the secret, so at least 1", threshold)
	case threshold > count:
		return fmt.Errorf("a threshold of %d could never be met by %s: lower it, or make more shares", threshold, plain.Count(count, "share"))
	case threshold == 1 && count > 1:
		return fmt.Errorf("SLIP-39 refuses 1 of %d shares, as each would hold the whole secret: raise the threshold, or make 1 share and copy it", count)
	case secretBytes < MinSecretBytes || secretBytes > MaxSecretBytes || secretBytes%2 != 0:
		return fmt.Errorf("cannot split a secret of %s: its length must be even, from %d to %d", plain.Count(secretBytes, "byte"), MinSecretBytes, MaxSecretBytes)
	}
	return nil
}
