// Package httpsig signs and checks HTTP requests as RFC 9421 says, in the one profile that
// relays use: Ed25519 over the method, the path and the body's digest (RFC 9530), with a nonce.
package httpsig

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/dunglas/httpsfv"
)

const label, algorithm = "backstay", "ed25519"

// Request is the parts of one that can be covered. Header takes a name in lower case.
type Request struct {
	Method, Authority, Path string
	Header                  func(name string) []string
	Body                    []byte
}

// Terms are a signature's parameters.
type Terms struct {
	// Created is in seconds since 1970.
	Created int64
	// Tag names who it is meant for.
	KeyID, Nonce, Tag string
}

func required() []string { return []string{"@method", "@path", "content-digest"} }

// Sign gives the three headers to add.
func Sign(r Request, t Terms, sign func(base []byte) []byte) (headers map[string]string, err error) {
	sum := sha256.Sum256(r.Body)
	input := httpsfv.InnerList{Params: httpsfv.NewParams()}
	for _, name := range required() {
		input.Items = append(input.Items, httpsfv.NewItem(name))
	}
	input.Params.Add("created", t.Created)
	for _, p := range [][2]string{{"keyid", t.KeyID}, {"alg", algorithm}, {"nonce", t.Nonce}, {"tag", t.Tag}} {
		input.Params.Add(p[0], p[1])
	}
	digest := field("sha-256", httpsfv.NewItem(sum[:]))
	r.Header = func(string) []string { return []string{digest} }
	base, err := baseOf(r, input)
	return map[string]string{"Content-Digest": digest, "Signature-Input": field(label, input), "Signature": field(label, httpsfv.NewItem(sign(base)))}, err
}

func field(name string, m httpsfv.Member) string {
	d := httpsfv.NewDictionary()
	d.Add(name, m)
	text, _ := httpsfv.Marshal(d) // baseOf meets the same fault
	return text
}

// Signed is a signature that has been read, and is still to be checked against its key.
type Signed struct {
	Terms
	Base, Signature []byte
}

// Read finds a request's signature, and checks that it covers what it must.
func Read(r Request) (s Signed, err error) {
	s, covered, err := read(r)
	if err != nil {
		return s, err
	}
	digests, _ := httpsfv.UnmarshalDictionary(r.Header("content-digest"))
	sum := sha256.Sum256(r.Body)
	switch {
	case slices.ContainsFunc(required(), func(name string) bool { return !slices.Contains(covered, name) }):
		return s, errors.New("the signature must cover " + strings.Join(required(), ", "))
	case s.Created == 0 || s.KeyID == "" || s.Tag == "" || len(s.Nonce) < 16 || len(s.Nonce) > 128:
		return s, errors.New("the signature needs created, keyid, tag, and a nonce of 16 to 128 characters")
	case !bytes.Equal(bytesOf(digests, "sha-256"), sum[:]):
		return s, errors.New("the Content-Digest has no sha-256 of the body")
	}
	return s, nil
}

func read(r Request) (s Signed, covered []string, err error) {
	inputs, inputErr := httpsfv.UnmarshalDictionary(r.Header("signature-input"))
	signatures, err := httpsfv.UnmarshalDictionary(r.Header("signature"))
	if err != nil || inputErr != nil || len(inputs.Names()) != 1 {
		return s, nil, errors.New("the request needs one signature, in Signature-Input and Signature (RFC 9421)")
	}
	member, _ := inputs.Get(inputs.Names()[0])
	input, isList := member.(httpsfv.InnerList)
	if !isList {
		return s, nil, errors.New("the Signature-Input is not a list")
	}
	if alg := parameter[string](input, "alg"); alg != "" && alg != algorithm {
		return s, nil, errors.New("the algorithm must be " + algorithm)
	}
	for _, item := range input.Items {
		name, _ := item.Value.(string)
		covered = append(covered, name)
	}
	s.Terms = Terms{parameter[int64](input, "created"), parameter[string](input, "keyid"), parameter[string](input, "nonce"), parameter[string](input, "tag")}
	s.Signature = bytesOf(signatures, inputs.Names()[0])
	s.Base, err = baseOf(r, input)
	return s, covered, err
}

func parameter[T any](input httpsfv.InnerList, name string) T {
	value, _ := input.Params.Get(name)
	typed, _ := value.(T)
	return typed
}

func bytesOf(d *httpsfv.Dictionary, name string) []byte {
	if d == nil {
		return nil
	}
	member, _ := d.Get(name)
	item, _ := member.(httpsfv.Item)
	value, _ := item.Value.([]byte)
	return value
}

// baseOf is the text that is signed, as section 2.5 builds it.
func baseOf(r Request, input httpsfv.InnerList) (base []byte, err error) {
	derived := map[string]string{"@method": r.Method, "@authority": strings.ToLower(r.Authority), "@path": r.Path}
	seen := map[string]bool{}
	for _, item := range input.Items {
		name, _ := item.Value.(string)
		value, known := derived[name]
		if !known && name == strings.ToLower(name) {
			values := r.Header(name)
			value, known = strings.Join(values, ", "), len(values) > 0
		}
		if !known || seen[name] || len(item.Params.Names()) > 0 {
			return nil, fmt.Errorf("the signature covers %.40q, which is missing, repeated or not supported", name)
		}
		seen[name], base = true, fmt.Appendf(base, "%q: %s\n", name, value)
	}
	parameters, err := httpsfv.Marshal(httpsfv.List{input})
	return append(base, `"@signature-params": `+parameters...), err
}
