package slip39

import (
	"crypto/pbkdf2"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/binary"
	"fmt"
	"slices"
)

const roundIterations = 2500

func (s set) encrypt(secret []byte, passphrase string) ([]byte, error) {
	return s.feistel(secret, passphrase, 0, 1, 2, 3)
}

func (s set) decrypt(encrypted []byte, passphrase string) ([]byte, error) {
	return s.feistel(encrypted, passphrase, 3, 2, 1, 0)
}

func (s set) feistel(block []byte, passphrase string, rounds ...byte) ([]byte, error) {
	var salt []byte
	if !s.extendable {
		salt = binary.BigEndian.AppendUint16([]byte("shamir"), uint16(s.id))
	}
	half := len(block) / 2
	left, right := block[:half], block[half:]
	for _, round := range rounds {
		password := string([]byte{round}) + passphrase
		mask, err := pbkdf2.Key(sha256.New, password, slices.Concat(salt, right), roundIterations<<s.exponent, half)
		if err != nil {
			return nil, fmt.Errorf("derive a round key: %w", err)
		}
		subtle.XORBytes(mask, mask, left)
		left, right = right, mask
	}
	return slices.Concat(right, left), nil
}
