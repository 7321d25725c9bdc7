// Package keylog is an agent's identity: a chain of signed events, each of which names the working
// key and commits to the key that may sign the next. No key that a run or its supervisor
// uses can extend the chain, or fork it. docs/identity-formats.md specifies the bytes.
package keylog

import (
	"crypto/ed25519"
	"crypto/hkdf"
	"crypto/sha256"
	"encoding/base32"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
	"time"
)

// Key is an Ed25519 public key.
type Key [ed25519.PublicKeySize]byte

// Digest is a SHA-256.
type Digest [sha256.Size]byte

// Tag is 16 bytes: a random value, or the start of a digest.
type Tag [16]byte

func encode(data []byte) string { return base64.RawURLEncoding.EncodeToString(data) }

func decode(into, text []byte) error {
	data, err := base64.RawURLEncoding.Strict().DecodeString(string(text))
	if err != nil || len(data) != len(into) {
		return fmt.Errorf("it is not %d characters of base64url", base64.RawURLEncoding.EncodedLen(len(into)))
	}
	copy(into, data)
	return nil
}

func (k Key) String() string    { return encode(k[:]) }
func (d Digest) String() string { return encode(d[:]) }
func (t Tag) String() string    { return encode(t[:]) }

// MarshalText gives base64url.
func (k Key) MarshalText() ([]byte, error) { return []byte(k.String()), nil }

// MarshalText gives base64url.
func (d Digest) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// MarshalText gives base64url.
func (t Tag) MarshalText() ([]byte, error) { return []byte(t.String()), nil }

// UnmarshalText takes base64url.
func (k *Key) UnmarshalText(text []byte) error { return decode(k[:], text) }

// UnmarshalText takes base64url.
func (d *Digest) UnmarshalText(text []byte) error { return decode(d[:], text) }

// UnmarshalText takes base64url.
func (t *Tag) UnmarshalText(text []byte) error { return decode(t[:], text) }

// Digest is how an event commits to a key without showing it.
func (k Key) Digest() Digest { return sha256.Sum256(k[:]) }

// Verifies reports whether the key has signed a message.
func (k Key) Verifies(message, signature []byte) bool {
	return ed25519.Verify(k[:], message, signature)
}

// Tag is the digest's first half.
func (d Digest) Tag() Tag { return Tag(d[:len(Tag{})]) }

// ID is an agent's permanent name: the digest of its first event.
type ID string

const idPrefix, idLength = "bs1", 55

func idOf(d Digest) ID {
	return ID(idPrefix + strings.ToLower(base32.StdEncoding.WithPadding(base32.NoPadding).EncodeToString(d[:])))
}

// ParseID takes one as a person may type it. Its error does not quote the text, which may be a secret in the wrong place.
func ParseID(text string) (ID, error) {
	text = strings.ToLower(strings.TrimSpace(text))
	rest, prefixed := strings.CutPrefix(text, idPrefix)
	if !prefixed || len(text) != idLength || strings.Trim(rest, "abcdefghijklmnopqrstuvwxyz234567") != "" {
		return "", errors.New("an id is bs1 and 52 more letters and digits, as backstay id show prints it")
	}
	return ID(text), nil
}

// UnmarshalText refuses what is no id, so that one is always safe to show and to put in a path.
func (id *ID) UnmarshalText(text []byte) (err error) {
	if len(text) > 0 {
		*id, err = ParseID(string(text))
	}
	return err
}

// FindID gives the first id in a text, if there is one.
func FindID(text string) ID {
	for word := range strings.FieldsSeq(text) {
		if id, err := ParseID(strings.Trim(word, ".,:()")); err == nil {
			return id
		}
	}
	return ""
}

// Time is in milliseconds since 1970.
type Time int64

// TimeOf drops what is finer.
func TimeOf(t time.Time) Time { return Time(t.UnixMilli()) }

// Time is in UTC.
func (t Time) Time() time.Time { return time.UnixMilli(int64(t)).UTC() }

// Add gives a later time.
func (t Time) Add(d time.Duration) Time { return t + Time(d.Milliseconds()) }

// Secret is a master secret, a link of the chain of next keys, or the seed of one key.
type Secret [32]byte

// Format keeps it out of any message.
func (Secret) Format(f fmt.State, _ rune) { _, _ = f.Write([]byte("[secret]")) }

func (s Secret) derive(salt []byte, purpose string) Secret {
	key, err := hkdf.Key(sha256.New, s[:], salt, "backstay "+purpose, len(s))
	if err != nil {
		panic(err) // only for a length that this is not
	}
	return Secret(key)
}

// Signer is the key that has the secret for its seed.
func (s Secret) Signer() Signer { return Signer{ed25519.NewKeyFromSeed(s[:])} }

// Signer is a private key.
type Signer struct{ private ed25519.PrivateKey }

// Format keeps it out of any message.
func (s Signer) Format(f fmt.State, _ rune) { _, _ = f.Write([]byte(s.Key().String())) }

// Key is its public half.
func (s Signer) Key() Key { return Key(s.private[ed25519.SeedSize:]) }

// Sign signs a message as it is.
func (s Signer) Sign(message []byte) []byte { return ed25519.Sign(s.private, message) }

// Role is what a secret is for.
type Role string

// The roles.
const (
	// Master gives every other key.
	Master Role = "master"
	// Next gives the key that signs the next event, and all that follow from that. It gives no earlier one.
	Next Role = "next"
	// Working only delegates to run keys.
	Working Role = "working"
)

// Signer is the key that a secret signs with in this role.
func (r Role) Signer(s Secret) Signer {
	switch r {
	case Master:
		s = s.derive(nil, "root")
	case Next:
		s = s.derive(nil, "authority")
	}
	return s.Signer()
}

// Keys are what an event leaves its maker with.
type Keys struct{ Working, Next Secret }

func keysOf(link Secret) Keys { return Keys{link.derive(nil, "working"), link.derive(nil, "step")} }

func firstKeys(master Secret, salt Tag) Keys { return keysOf(master.derive(salt[:], "chain")) }
