package slip39_test

import (
	"bytes"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/backstay/backstay/internal/pure/slip39"
)

type pile = []slip39.Share

func TestCombineSaysWhatIsWrong(t *testing.T) {
	a, b := read(t, split(t, 3, 5, 1)...), read(t, split(t, 3, 5, 2)...)
	for name, c := range map[string]struct {
		shares  pile
		kind    error
		say     string
		checked bool // whether Check sees it too
	}{
		"none":               {nil, slip39.ErrTooFew, "none", true},
		"zero share":         {pile{a[0], {}}, slip39.ErrMalformed, "share 2", true},
		"too few":            {a[:2], slip39.ErrTooFew, "have 2, need 3. Add 1 more share ", false},
		"stranger first":     {pile{b[0], a[1], a[2]}, slip39.ErrDifferentSets, "share 1 did not come from the same split as shares 2 and 3", true},
		"two strangers":      {pile{a[0], b[0], a[1], b[1], a[2]}, slip39.ErrDifferentSets, "shares 2 and 4 did not", true},
		"other threshold":    {pile{a[0], a[1].Claiming(2), a[2]}, slip39.ErrDifferentSets, "share 2 did not", true},
		"repeated":           {pile{a[4], a[1], a[4]}, slip39.ErrRepeated, "shares 1 and 3 are the same", true},
		"same index":         {pile{a[4], a[4].Altered(0)}, slip39.ErrRepeated, "shares 1 and 2 both claim", true},
		"altered":            {pile{a[0], a[1].Altered(0), a[2]}, slip39.ErrDigest, "Add another share", false},
		"altered spare":      {pile{a[0], a[1], a[2], a[3].Altered(9)}, slip39.ErrDisagree, "without share 4", false},
		"altered first":      {pile{a[4].Altered(31), a[1], a[2], a[3]}, slip39.ErrDisagree, "without share 1", false},
		"two altered":        {pile{a[0], a[1].Altered(0), a[2], a[3].Altered(1), a[4]}, slip39.ErrDisagree, "without shares 2 and 4", false},
		"too few left sound": {pile{a[0], a[1].Altered(0), a[2], a[3].Altered(1)}, slip39.ErrDigest, "shares 1, 2, 3 and 4", false},
	} {
		t.Run(name, func(t *testing.T) {
			got, err := slip39.Combine(c.shares, "")
			wantError(t, err, c.kind, c.say)
			if got != nil {
				t.Error("a secret came with the error")
			}
			if err := slip39.Check(c.shares); c.checked {
				wantError(t, err, c.kind, c.say)
			} else if err != nil {
				t.Errorf("Check: %v", err)
			}
		})
	}
}

func TestSetsThatShareAnIdentifierAreNotMixed(t *testing.T) {
	var sets []pile
	for seed := range byte(2) {
		texts, err := slip39.Split(bytes.Repeat([]byte{seed}, 32), 2, 5, io.MultiReader(strings.NewReader("id"), seeded(seed)))
		if err != nil {
			t.Fatal(err)
		}
		sets = append(sets, read(t, texts...))
	}
	a, b := sets[0], sets[1]
	_, err := slip39.Combine(pile{a[0], a[1], b[2], b[3]}, "")
	wantError(t, err, slip39.ErrDisagree, "no telling which")
	_, err = slip39.Combine(pile{a[0], a[1], b[2], b[3], b[4]}, "")
	wantError(t, err, slip39.ErrDisagree, "without shares 1 and 2")
}

func TestAlteredShareIsFoundAmongSixteen(t *testing.T) {
	shares := read(t, split(t, 8, 16, 1)...)
	shares[0] = shares[0].Altered(0)
	_, err := slip39.Combine(shares, "")
	wantError(t, err, slip39.ErrDisagree, "disagree: share 1 cannot")
}

func TestPassphrase(t *testing.T) {
	shares := read(t, split(t, 1, 1, 1)...)
	if got, err := slip39.Combine(shares, "other"); err != nil || string(got) == secret {
		t.Errorf("got %q, %v, want a different secret", got, err)
	}
	for _, passphrase := range []string{"café", "line\n"} {
		_, err := slip39.Combine(shares, passphrase)
		wantError(t, err, nil, "printable ASCII")
	}
}

func TestShareTellsItsPlaceAndNeverItsValue(t *testing.T) {
	texts := split(t, 3, 5, 1)
	shares := read(t, texts...)
	s := shares[3]
	got := fmt.Sprint(len(strings.Fields(texts[3])), s.Index(), s.Threshold(), s.GroupIndex(), s.GroupThreshold(), s.GroupCount(), s.SecretBytes())
	if got != "33 3 3 0 1 1 32" || s.ID() != shares[0].ID() {
		t.Errorf("got %s of %v", got, s)
	}
	type holder struct{ share slip39.Share }
	for _, verb := range []string{"%v", "%+v", "%#v", "%s", "%q", "%d", "%x"} {
		printed := fmt.Sprintf(verb, []any{s, &s, shares, holder{s}})
		for _, value := range []any{s.Value(), []byte(s.Value()), s.Words()} {
			if strings.Contains(printed, fmt.Sprintf(verb, value)) {
				t.Errorf("%s prints the value", verb)
			}
		}
	}
}
