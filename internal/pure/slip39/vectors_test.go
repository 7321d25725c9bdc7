package slip39_test

import (
	"crypto/sha256"
	_ "embed"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/backstay/backstay/internal/pure/slip39"
)

// SatoshiLabs' vectors: see NOTICE.
//
//go:embed testdata/vectors.json
var vectorsJSON []byte

const vectorPassphrase = "TREZOR"

type vector struct {
	name, secret string
	shares       []string
}

func vectors(t testing.TB) []vector {
	var rows [][]json.RawMessage
	if err := json.Unmarshal(vectorsJSON, &rows); err != nil || len(rows) != 45 {
		t.Fatalf("read %d vectors, want 45: %v", len(rows), err)
	}
	all := make([]vector, len(rows))
	for i, row := range rows {
		for j, field := range []any{&all[i].name, &all[i].shares, &all[i].secret} {
			if err := json.Unmarshal(row[j], field); err != nil {
				t.Fatal(err)
			}
		}
	}
	return all
}

// refusal is why a vector must fail, so that none passes by failing for another reason.
func refusal(t *testing.T, name string) error {
	for phrase, kind := range map[string]error{
		"invalid checksum": slip39.ErrChecksum, "invalid padding": slip39.ErrMalformed,
		"greater group threshold": slip39.ErrMalformed, " length": slip39.ErrLength,
		"different": slip39.ErrDifferentSets, "mismatching": slip39.ErrDifferentSets,
		"duplicate": slip39.ErrRepeated, "invalid digest": slip39.ErrDigest,
		"Basic sharing": slip39.ErrTooFew, "nsufficient number": slip39.ErrTooFew,
	} {
		if strings.Contains(name, phrase) {
			return kind
		}
	}
	t.Fatal("no reason is known for this vector to fail")
	return nil
}

func TestOfficialVectors(t *testing.T) {
	for _, v := range vectors(t) {
		t.Run(v.name, func(t *testing.T) {
			var got []byte
			shares, err := slip39.Read(lines(v.shares...))
			if err == nil {
				got, err = slip39.Combine(shares, vectorPassphrase)
			}
			for i, s := range shares {
				if s.Words() != v.shares[i] {
					t.Errorf("share %d is written back as %q", i+1, s.Words())
				}
			}
			if v.secret == "" {
				wantError(t, err, refusal(t, v.name))
			} else if hex.EncodeToString(got) != v.secret {
				t.Fatalf("got %x, %v, want %s", got, err, v.secret)
			}
		})
	}
}

func TestSpareGroupsAreCheckedToo(t *testing.T) {
	all := vectors(t)
	// Vectors 17 to 19 are drawn from one set, which needs 2 of its 4 groups.
	texts := slices.Concat(all[16].shares, all[17].shares, all[18].shares)
	slices.Sort(texts)
	shares := read(t, slices.Compact(texts)...)
	if got, err := slip39.Combine(shares, vectorPassphrase); hex.EncodeToString(got) != all[16].secret {
		t.Fatalf("got %x, %v", got, err)
	}
	lone := slices.IndexFunc(shares, func(s slip39.Share) bool { return s.Threshold() == 1 })
	shares[lone] = shares[lone].Altered(0)
	_, err := slip39.Combine(shares, vectorPassphrase)
	wantError(t, err, slip39.ErrDisagree, fmt.Sprintf("without share %d", lone+1))
}

func TestShortGroupIsNamed(t *testing.T) {
	_, err := slip39.Combine(read(t, vectors(t)[15].shares...), "")
	wantError(t, err, slip39.ErrTooFew, "have 1 complete group, need 2 of the 4", "group 4 has 1 share and needs 2")
}

func TestWordlistIsTheStandards(t *testing.T) {
	const want = "bcc4555340332d169718aed8bf31dd9d5248cb7da6e5d355140ef4f1e601eec3"
	if got := fmt.Sprintf("%x", sha256.Sum256([]byte(lines(slip39.Wordlist()...)+"\n"))); got != want {
		t.Fatalf("the list hashes to %s", got)
	}
}
