package page_test

import (
	"encoding/binary"
	"strings"
	"testing"
	"unicode/utf16"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/backstay/backstay/internal/pure/page"
)

func wide(text string, order binary.AppendByteOrder) string {
	var data []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		data = order.AppendUint16(data, unit)
	}
	return string(data)
}

func TestEverySavingOfATextDecodesAlike(t *testing.T) {
	for _, clean := range []string{"# Now\n- [ ] déployer 🚀\n", "今日の予定\n会議の準備\n", "Привет, мир\nещё\n", "a\n"} {
		windows := strings.ReplaceAll(clean, "\n", "\r\n")
		for name, saved := range map[string]string{
			"clean":            clean,
			"BOM and CRLF":     "\uFEFF" + windows,
			"lone CR":          strings.ReplaceAll(clean, "\n", "\r"),
			"UTF-16LE":         wide("\uFEFF"+windows, binary.LittleEndian),
			"UTF-16BE":         wide("\uFEFF"+windows, binary.BigEndian),
			"UTF-16LE, no BOM": wide(clean, binary.LittleEndian),
			"UTF-16BE, no BOM": wide(clean, binary.BigEndian),
			"BE, CRLF, no BOM": wide(windows, binary.BigEndian),
			"LE, CRLF, no BOM": wide(windows, binary.LittleEndian),
			"cut in a unit":    wide("\uFEFF"+clean, binary.LittleEndian) + "x",
			"cut, no BOM":      wide(clean, binary.LittleEndian) + "x",
		} {
			if got := page.Decode([]byte(saved)); got != clean {
				t.Errorf("%s: got %q, want %q", name, got, clean)
			}
		}
	}
}

func TestMixedAndBrokenBytesKeepWhatCanBeRead(t *testing.T) {
	for saved, want := range map[string]string{
		"":                         "",
		"caf\xe9 ok":               "caf\uFFFD ok",
		"\xe9t\xe9":                "\uFFFDt\uFFFD",
		"one\x00 two\n":            "one\uFFFD two\n",
		"# Now\n- on to it\x00\n":  "# Now\n- on to it\uFFFD\n",
		"# Now\n- on to its\x00\n": "# Now\n- on to its\uFFFD\n",
		"a\n\uFEFFb\n":             "a\nb\n",
		"first\n" + wide("second\r\n", binary.LittleEndian): "first\nsecond\n",
		"four\n" + wide("second\r\n", binary.LittleEndian):  "four\nsecond\n",
	} {
		if got := page.Decode([]byte(saved)); got != want {
			t.Errorf("%q: got %q, want %q", saved, got, want)
		}
	}
}

func TestAnyBytesDecodeToCleanText(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		if text := page.Decode(rapid.SliceOf(rapid.Byte()).Draw(t, "raw")); !utf8.ValidString(text) || strings.ContainsAny(text, "\r\x00") {
			t.Fatalf("got %q", text)
		}
	})
}
