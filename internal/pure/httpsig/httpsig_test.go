package httpsig

import (
	"crypto/ed25519"
	"encoding/base64"
	"maps"
	"net/http"
	"strings"
	"testing"
)

// rfcKey is test-key-ed25519 of RFC 9421, appendix B.1.4.
func rfcKey() ed25519.PrivateKey {
	der, _ := base64.StdEncoding.DecodeString("MC4CAQAwBQYDK2VwBCIEIJ+DYvh6SEqVTm50DFtMDoQikTmiCqirVv9mWG9qfSnF")
	return ed25519.NewKeyFromSeed(der[len(der)-ed25519.SeedSize:])
}

func request(method, path, body string, headers map[string]string) Request {
	h := http.Header{}
	for name, value := range headers {
		h.Set(name, value)
	}
	return Request{method, "example.com", path, h.Values, []byte(body)}
}

func verifies(s Signed) bool {
	return ed25519.Verify(rfcKey().Public().(ed25519.PublicKey), s.Base, s.Signature)
}

func TestTheExampleOfAppendixB26Verifies(t *testing.T) {
	r := request("POST", "/foo", "", map[string]string{
		"Date": "Tue, 20 Apr 2021 02:07:55 GMT", "Content-Type": "application/json", "Content-Length": "18",
		"Signature-Input": `sig-b26=("date" "@method" "@path" "@authority" "content-type" "content-length");created=1618884473;keyid="test-key-ed25519"`,
		"Signature":       "sig-b26=:wqcAqbmYJ2ji2glfAMaRy4gruYYnx2nEFN2HN6jrnDnQCK1u02Gb04v9EDgwUPiu4A0w6vuQv5lIp5WPpBKRCw==:",
	})
	if s, _, err := read(r); err != nil || !verifies(s) {
		t.Errorf("%v:\n%s", err, s.Base)
	}
	if _, err := Read(r); err == nil {
		t.Error("it was taken, though it does not cover the body")
	}
}

func TestAnyChangeToASignedRequestShows(t *testing.T) {
	terms := Terms{1618884473, "key", "0123456789abcdef", "relay"}
	headers, err := Sign(request("POST", "/v1/mail", "{}", nil), terms, func(base []byte) []byte { return ed25519.Sign(rfcKey(), base) })
	if s, readErr := Read(request("POST", "/v1/mail", "{}", headers)); err != nil || readErr != nil || s.Terms != terms || !verifies(s) {
		t.Fatal(err, readErr, headers)
	}
	changed := []Request{request("PUT", "/v1/mail", "{}", headers), request("POST", "/v1/logs", "{}", headers), request("POST", "/v1/mail", "[]", headers), request("POST", "/v1/mail", "{}", nil)}
	for old, replacement := range map[string]string{"1618884473": "1618884474", `"relay"`: `"other"`, "0123": "3210", `"@path" "content-digest"`: `"@path"`, "ed25519": "hmac-sha256", `("@method"`: `("@method" "@method"`, "=(": "=1;("} {
		other := maps.Clone(headers)
		other["Signature-Input"] = strings.Replace(other["Signature-Input"], old, replacement, 1)
		changed = append(changed, request("POST", "/v1/mail", "{}", other))
	}
	for i, r := range changed {
		if s, err := Read(r); err == nil && verifies(s) {
			t.Errorf("change %d was taken:\n%s", i, s.Base)
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add(`a=("@method" "@path" "content-digest");created=1;keyid="k";nonce="0123456789abcdef";tag="t"`, "a=:AAAA:", "sha-256=:AAAA:")
	f.Fuzz(func(t *testing.T, input, signature, digest string) {
		if s, err := Read(request("POST", "/", "", map[string]string{"Signature-Input": input, "Signature": signature, "Content-Digest": digest})); err == nil && verifies(s) {
			t.Error("a signature was made up")
		}
	})
}
