package store

import (
	"crypto/sha256"
	"encoding/hex"
)

// HashOf is what is stored in place of a secret. Secrets are random, and so need no slow hash.
func HashOf(secret string) string {
	sum := sha256.Sum256([]byte(secret))
	return hex.EncodeToString(sum[:])
}
