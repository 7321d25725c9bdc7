package slip39

import (
	"fmt"
	"strings"
)

const (
	headerWords = 4
	fixedWords  = headerWords + checksumWords
	minWords    = fixedWords + (8*MinSecretBytes+wordBits-1)/wordBits
	maxWords    = fixedWords + (8*MaxSecretBytes+wordBits-1)/wordBits
)

// wordsFor is the length of a share of a secret.
func wordsFor(secretBytes int) int { return fixedWords + (8*secretBytes+wordBits-1)/wordBits }

// bytesIn is the length of the secret of a share, which is even.
func bytesIn(words int) int { return (words - fixedWords) * wordBits / 16 * 2 }

func legalLength(words int) bool {
	return words >= minWords && words <= maxWords && wordsFor(bytesIn(words)) == words
}

func paddingBits(secretBytes int) int {
	return (wordsFor(secretBytes)-fixedWords)*wordBits - 8*secretBytes
}

// Words is the share in full words of lower case with single spaces. It is secret.
func (s Share) Words() string {
	if s.value == nil {
		return ""
	}
	var b bitstream
	b.write(15, s.set.id)
	if s.set.extendable {
		b.write(1, 1)
	} else {
		b.write(1, 0)
	}
	b.write(4, s.set.exponent, s.group, s.set.groupThreshold-1, s.set.groupCount-1, s.index, s.threshold-1)
	b.write(paddingBits(s.set.secretBytes), 0)
	for _, c := range []byte(*s.value) {
		b.write(8, int(c))
	}
	var text []string
	for _, w := range appendChecksum(b.words) {
		text = append(text, wordlist()[w])
	}
	return strings.Join(text, " ")
}

// decode takes the words of a share whose length and checksum are sound.
func decode(words []word, name string) (Share, error) {
	const advice = "Its checksum passes, so it was copied well but made wrongly. Use another share"
	var s Share
	b := bitstream{words: words}
	s.set.id = b.read(15)
	s.set.extendable = b.read(1) == 1
	s.set.exponent = b.read(4)
	s.group = b.read(4)
	s.set.groupThreshold = b.read(4) + 1
	s.set.groupCount = b.read(4) + 1
	s.index = b.read(4)
	s.threshold = b.read(4) + 1
	s.set.secretBytes = bytesIn(len(words))
	if s.set.groupThreshold > s.set.groupCount {
		return Share{}, fmt.Errorf("%w: %s needs more groups than its set has. %s", ErrMalformed, name, advice)
	}
	if b.read(paddingBits(s.set.secretBytes)) != 0 {
		return Share{}, fmt.Errorf("%w: %s has padding that is not zero. %s", ErrMalformed, name, advice)
	}
	value := make([]byte, s.set.secretBytes)
	for i := range value {
		value[i] = byte(b.read(8))
	}
	s.value = new(string(value))
	return s, nil
}

// A bitstream packs numbers into words, high bit first.
type bitstream struct {
	words []word
	at    int
}

func (b *bitstream) write(width int, numbers ...int) {
	for _, n := range numbers {
		for bit := width - 1; bit >= 0; bit-- {
			if b.at%wordBits == 0 {
				b.words = append(b.words, 0)
			}
			b.words[b.at/wordBits] |= word(n>>bit&1) << (wordBits - 1 - b.at%wordBits)
			b.at++
		}
	}
}

func (b *bitstream) read(width int) (n int) {
	for range width {
		n = n<<1 | int(b.words[b.at/wordBits]>>(wordBits-1-b.at%wordBits)&1)
		b.at++
	}
	return n
}
