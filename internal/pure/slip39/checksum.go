package slip39

const checksumWords = 3

// A residue is the state of the RS1024 checksum. After a sound share it is 1.
type residue uint32

var generator = [wordBits]residue{
	0x00e0e040, 0x01c1c080, 0x03838100, 0x07070200, 0x0e0e0009,
	0x1c0c2412, 0x38086c24, 0x3090fc48, 0x21b1f890, 0x03f3f120,
}

func (r residue) add(w word) residue {
	top := r >> (2 * wordBits)
	r = r&(1<<(2*wordBits)-1)<<wordBits ^ residue(w)
	for bit, g := range &generator {
		r ^= g & -(top >> bit & 1)
	}
	return r
}

func residueOf(extendable bool, words []word) residue {
	customization := "shamir"
	if extendable {
		customization = "shamir_extendable"
	}
	r := residue(1)
	for _, c := range customization {
		r = r.add(word(c))
	}
	for _, w := range words {
		r = r.add(w)
	}
	return r
}

// flagsExtendable reads the flag from a share's second word.
func flagsExtendable(second word) bool { return second>>4&1 == 1 }

func appendChecksum(words []word) []word {
	r := residueOf(flagsExtendable(words[1]), words).add(0).add(0).add(0) ^ 1
	return append(words, word(r>>(2*wordBits)), word(r>>wordBits&wordMask), word(r&wordMask))
}

// soundLength is the length of the share with which words begin, or 0. Other
// words pass for a share of a given length once in 2^30 times.
func soundLength(words []word) int {
	if len(words) < minWords {
		return 0
	}
	r := residueOf(flagsExtendable(words[1]), nil)
	for i, w := range words[:min(len(words), maxWords)] {
		if w == unknown {
			break
		}
		if r = r.add(w); r == 1 && legalLength(i+1) {
			return i + 1
		}
	}
	return 0
}

// wrongWord finds the one word whose change would make the checksum pass. It
// keeps the change to itself, since a wrong guess could pass for a sound share.
func wrongWord(words []word) (index int, found bool) {
	// The flag chooses the checksum, and may itself be in the wrong word.
	for _, extendable := range []bool{true, false} {
		off := residueOf(extendable, words) ^ 1
		for change := word(1); change <= wordMask; change++ {
			i := placeOf(change, off, len(words))
			second := words[1]
			if i == 1 {
				second ^= change
			}
			if i >= 0 && flagsExtendable(second) == extendable {
				return i, true
			}
		}
	}
	return 0, false
}

// placeOf is where among n words a change moves the residue by off, or -1. The
// checksum is linear, so the words themselves do not matter.
func placeOf(change word, off residue, n int) int {
	i := n - 1
	for r := residue(change); i >= 0 && r != off; r = r.add(0) {
		i--
	}
	return i
}
