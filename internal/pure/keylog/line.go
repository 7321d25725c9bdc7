package keylog

import (
	"bytes"
	"cmp"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
)

// domain begins all that is signed or hashed, so that no other protocol's signature passes for one of these.
const domain = "backstay-1\n"

// MaxLineBytes bounds one signed line.
const MaxLineBytes = 128 << 10

// Line is a JSON object, a space, and the signature of the key that the object names.
type Line string

// Kind is what a line is.
type Kind string

// Header begins every line.
type Header struct {
	Type Kind `json:"type"`
	By   Key  `json:"by"`
}

func (h *Header) header() *Header { return h }

type body interface{ header() *Header }

func (l Line) parts() (text, signature string) {
	i := strings.LastIndexByte(string(l), ' ')
	return string(l[:max(0, i)]), string(l[i+1:])
}

// Digest leaves the signature out.
func (l Line) Digest() Digest {
	text, _ := l.parts()
	return sha256.Sum256([]byte(domain + text))
}

func seal(s Signer, kind Kind, b body) Line {
	*b.header() = Header{kind, s.Key()}
	text, err := json.Marshal(b)
	if err != nil {
		panic(err) // the bodies hold nothing that JSON cannot
	}
	return Line(string(text) + " " + encode(s.Sign(append([]byte(domain), text...))))
}

// read takes only the one spelling that seal writes, so that no two readers see different things in a line.
func (l Line) read(b body) error {
	if len(l) > MaxLineBytes {
		return errors.New("it is larger than 128 KiB")
	}
	text, _ := l.parts()
	if json.Unmarshal([]byte(text), b) != nil {
		return errors.New("it is damaged, or not one of backstay's signed lines")
	}
	if again, _ := json.Marshal(b); !bytes.Equal(again, []byte(text)) {
		return errors.New("it is not spelt as the format demands, or is from a newer backstay")
	}
	return nil
}

func (l Line) check(by Key) error {
	text, encoded := l.parts()
	signature := make([]byte, ed25519.SignatureSize)
	if decode(signature, []byte(encoded)) != nil || !by.Verifies([]byte(domain+text), signature) {
		return errors.New("its signature is wrong")
	}
	return nil
}

// SameSigner reports whether two lines name one key. It checks neither.
func (l Line) SameSigner(other Line) bool { return l.claims().By == other.claims().By }

func (l Line) claims() (h Header) {
	if text, _ := l.parts(); len(l) <= MaxLineBytes {
		_ = json.Unmarshal([]byte(text), &h) // read says what is wrong
	}
	return h
}

// open shows only that the key in the line has signed it. Whose key that is, is for the caller to check.
func (l Line) open(kind Kind, b body) error {
	if err := l.read(b); err != nil || b.header().Type != kind {
		if is := l.claims().Type; is != "" && is != kind {
			return fmt.Errorf("it is a %.20q line, and not a %s", is, kind)
		}
		return cmp.Or(err, errors.New("it has no type"))
	}
	return l.check(b.header().By)
}
