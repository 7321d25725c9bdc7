package slip39_test

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/backstay/backstay/internal/pure/slip39"
)

// A layout writes shares down. Its formats take a number and a text.
type layout struct {
	share, word, between string
	wrap                 int
}

func (l layout) write(shares ...string) string {
	var out []string
	for i, share := range shares {
		var b strings.Builder
		for j, w := range strings.Fields(share) {
			fmt.Fprintf(&b, l.word, j+1, w)
			if l.wrap > 0 && (j+1)%l.wrap == 0 {
				b.WriteString("\n")
			}
		}
		out = append(out, fmt.Sprintf(l.share, i+1, b.String()))
	}
	return strings.Join(out, l.between)
}

var layouts = map[string]layout{
	"a line each":        {"%[2]s", "%[2]s ", "\n", 0},
	"all on one line":    {"%[2]s", "%[2]s ", "", 0},
	"blank lines":        {"%[2]s", "%[2]s ", "\n\n \n", 0},
	"wrapped":            {"%[2]s", "%[2]s ", "\n", 7},
	"wrapped once":       {"%[2]s", "%[2]s ", "\n", 20},
	"a word a line":      {"%[2]s", "%[2]s\n", "", 0},
	"double spaced":      {"%[2]s", "%[2]s\r\n\r\n", "", 0},
	"old Mac lines":      {"# note\r%[2]s", "%[2]s\r", "", 0},
	"spreadsheet":        {"%d,%s", "\"%[2]s\",", "\r\n,,,\r\n", 0},
	"odd spaces":         {"\ufeff  %[2]s", "%[2]s\t\u00a0 ", "\n", 0},
	"Share 2:":           {"Share %d: %s", "%[2]s ", "\n", 0},
	"Share 2 of 5":       {"Share %d of 5\n%s", "%[2]s ", "\n", 11},
	"labels on one line": {"share%d/5: %s", "%[2]s ", "", 0},
	"2. Share #2":        {"%[1]d. Share #%[1]d: %[2]s", "%[2]s ", "\n", 0},
	"2.":                 {"%d. %s", "%[2]s ", "\n", 0},
	"2)":                 {"%d) %s", "%[2]s, ", "\n", 0},
	"1. word":            {"Share %d: %s", "%d. %s ", "\n", 4},
	"1-word":             {"%[2]s", "%d-%s ", "\n", 0},
	"1word":              {"%[2]s", "%02d%s ", "\n", 0},
	"#1 word":            {"%[2]s", "#%d %s\n", "", 0},
	"steel plate":        {"%[2]s", "%d %.4s ", "\n", 3},
	"five letters":       {"%[2]s", "%.5[2]s ", "\n", 0},
	"comments":           {"\ufeff# academic acid %d\n#\n%s", "%[2]s\n  # kept by Ana\n", "", 0},
}

func inUTF16(order binary.AppendByteOrder, text string) string {
	var b []byte
	for _, unit := range utf16.Encode([]rune("\ufeff" + text)) {
		b = order.AppendUint16(b, unit)
	}
	return string(b)
}

func wordsOf(shares []slip39.Share) (texts []string) {
	for _, s := range shares {
		texts = append(texts, s.Words())
	}
	return texts
}

func TestLayoutDoesNotMatter(t *testing.T) {
	want := append(split(t, 2, 3, 1), vectors(t)[0].shares...)
	for name, l := range layouts {
		text := l.write(want...)
		for _, text := range []string{text, strings.ToUpper(text), inUTF16(binary.LittleEndian, text), inUTF16(binary.BigEndian, text)} {
			if got, err := slip39.Read(text); !slices.Equal(wordsOf(got), want) {
				t.Errorf("%s: got %v, %v", name, got, err)
			}
		}
		if got, err := slip39.ParseShare(l.write(want[0])); got.Words() != want[0] {
			t.Errorf("%s, one share: got %v, %v", name, got, err)
		}
	}
}

// other is a word of the list that is not the i-th of share.
func other(share string, i int) string {
	list := slip39.Wordlist()
	return list[(slices.Index(list, strings.Fields(share)[i])+17)%len(list)]
}

func TestFaultIsNamedInEveryLayout(t *testing.T) {
	sound := split(t, 2, 3, 1)
	for position, s := range sound {
		words, share := strings.Fields(s), fmt.Sprintf("share %d ", position+1)
		for name, c := range map[string]struct {
			text string
			kind error
			say  []string
		}{
			"misspelt":       {replace(s, 6, 7, "zzyzx"), slip39.ErrWord, []string{"word 7 of " + share}},
			"misspelt first": {replace(s, 0, 1, "zzyzx"), slip39.ErrWord, []string{"word 1 of " + share}},
			"a digit":        {replace(s, 32, 33, "ac1d"), slip39.ErrWord, []string{"word 33 of " + share}},
			"three letters":  {replace(s, 6, 7, words[6][:3]), slip39.ErrWord, []string{"word 7 of " + share}},
			"another word":   {replace(s, 20, 21, other(s, 20)), slip39.ErrChecksum, []string{"word 21 of " + share}},
			"swapped":        {replace(s, 8, 10, words[9], words[8]), slip39.ErrChecksum, []string{share, "several"}},
			"first missing":  {replace(s, 0, 1), slip39.ErrLength, []string{share, "1 missing word:"}},
			"last missing":   {replace(s, 32, 33), slip39.ErrLength, []string{share, "1 missing word:"}},
			"two missing":    {replace(s, 10, 12), slip39.ErrLength, []string{share, "2 missing words", "has 31"}},
			"doubled":        {replace(s, 10, 10, words[10]), slip39.ErrLength, []string{share, "1 extra word:"}},
		} {
			t.Run(share+name, func(t *testing.T) {
				for _, l := range layouts {
					_, err := slip39.Read(l.write(slices.Replace(slices.Clone(sound), position, position+1, c.text)...))
					wantError(t, err, c.kind, c.say...)
				}
			})
		}
	}
}

func TestOneWrongWordIsPlacedAnywhere(t *testing.T) {
	list := slip39.Wordlist()
	for _, s := range []string{split(t, 2, 3, 1)[0], vectors(t)[0].shares[0]} {
		for i, w := range strings.Fields(s) {
			for bit := range 10 { // one of them is the flag that chooses the checksum
				_, err := slip39.ParseShare(replace(s, i, i+1, list[slices.Index(list, w)^1<<bit]))
				wantError(t, err, slip39.ErrChecksum, fmt.Sprintf("word %d of the share", i+1))
			}
		}
	}
}

func TestReadSaysWhatIsWrong(t *testing.T) {
	s, stranger := split(t, 2, 3, 1), split(t, 2, 3, 2)[0]
	wrong := func(share string) string { return replace(share, 9, 10, other(share, 9)) }
	for name, c := range map[string]struct {
		text string
		kind error
		say  string
	}{
		"empty":              {"", slip39.ErrTooFew, "holds none"},
		"only comments":      {"# " + s[0], slip39.ErrTooFew, "holds none"},
		"too large":          {s[0] + strings.Repeat(" ", slip39.MaxTextBytes+1-len(s[0])), slip39.ErrTooLarge, "64 KiB"},
		"prose":              {"dear diary", slip39.ErrWord, "word 1 of share 1"},
		"a title":            {lines("My shares", s[0]), slip39.ErrLength, "2 extra words before share 1 (line 1)"},
		"a name":             {lines(s[0], "Ana: "+s[1]), slip39.ErrLength, "1 extra word before share 2 (line 2)"},
		"a word too many":    {lines(s[0]+" acid", s[1]), slip39.ErrLength, "1 extra word after share 1 (line 1)"},
		"cut short":          {lines(s[0], replace(s[1], 3, 33)), slip39.ErrLength, "share 2 (line 2) has 30 missing words"},
		"a label and a word": {lines(s[0], "Share 2: acid"), slip39.ErrLength, "share 2 (line 2) has 32 missing words"},
		"a wrong ending":     {replace(s[0], 4, 5, "academix"), slip39.ErrWord, "word 5 of share 1"},
		"share for sharp":    {layouts["1. word"].write(replace(s[0], 4, 5, "share")), slip39.ErrWord, "word 5 of share 1 (line 2)"},
		"two faulty":         {wrong(s[0]) + " " + wrong(s[1]), slip39.ErrChecksum, "word 10 of share 1"},
		"two sets faulty":    {lines(wrong(s[0]), wrong(stranger)), slip39.ErrChecksum, "word 10 of share 1"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := slip39.Read(c.text)
			wantError(t, err, c.kind, c.say)
		})
	}
	read(t, s[0]+strings.Repeat(" ", slip39.MaxTextBytes-len(s[0])))
	_, err := slip39.ParseShare(lines(s...))
	wantError(t, err, slip39.ErrLength, "3 shares", "one at a time")
}

// An error that is the same whatever the words were cannot reveal them.
func TestErrorsDoNotDependOnTheWords(t *testing.T) {
	for _, spoil := range []func(s string) string{
		func(s string) string { return replace(s, 9, 10, strings.Fields(s)[9]+"q") },
		func(s string) string { return replace(s, 9, 10, other(s, 9)) },
		func(s string) string { return replace(s, 9, 11, other(s, 9), other(s, 10)) },
		func(s string) string { return replace(s, 9, 10) },
		func(s string) string { return s + " " + other(s, 9) },
	} {
		_, first := slip39.Read(spoil(split(t, 2, 2, 1)[0]))
		_, second := slip39.Read(spoil(split(t, 2, 2, 2)[0]))
		if first == nil || second == nil || first.Error() != second.Error() {
			t.Errorf("got %v, then %v", first, second)
		}
	}
}

func addSeeds(f *testing.F) {
	shares := split(f, 2, 2, 1)
	for _, l := range layouts {
		f.Add(l.write(shares...))
		f.Add(l.write(shares[0]))
	}
	for _, v := range vectors(f) {
		f.Add(lines(v.shares...))
	}
	f.Add(inUTF16(binary.LittleEndian, "Share 1: acid"))
}

func wantKnownError(t *testing.T, err error) {
	kinds := []error{slip39.ErrTooLarge, slip39.ErrWord, slip39.ErrLength, slip39.ErrChecksum, slip39.ErrMalformed, slip39.ErrTooFew}
	if !slices.ContainsFunc(kinds, func(kind error) bool { return errors.Is(err, kind) }) {
		t.Fatalf("an error of no kind: %v", err)
	}
}

func FuzzRead(f *testing.F) {
	addSeeds(f)
	f.Fuzz(func(t *testing.T, text string) {
		shares, err := slip39.Read(text)
		if err != nil {
			wantKnownError(t, err)
			return
		}
		_ = slip39.Check(shares)
		for _, words := range wordsOf(shares) {
			if again := wordsOf(read(t, words)); !slices.Equal(again, []string{words}) {
				t.Fatalf("%q is read back as %q", words, again)
			}
		}
	})
}

func FuzzParseShare(f *testing.F) {
	addSeeds(f)
	f.Fuzz(func(t *testing.T, text string) {
		share, err := slip39.ParseShare(text)
		if err != nil {
			wantKnownError(t, err)
		} else if all := wordsOf(read(t, text)); !slices.Equal(all, []string{share.Words()}) {
			t.Fatalf("Read finds %q, ParseShare %q", all, share.Words())
		}
	})
}
