package slip39

// Wordlist lets tests mistype one word as another.
var Wordlist = wordlist

// Altered is the share with a byte of its value changed, which no checksum shows.
func (s Share) Altered(at int) Share {
	value := []byte(*s.value)
	value[at] ^= 0x5a
	s.value = new(string(value))
	return s
}

// Claiming is the share as if its threshold were another.
func (s Share) Claiming(threshold int) Share {
	s.threshold = threshold
	return s
}

// Value is what must never be printed.
func (s Share) Value() string { return *s.value }

// Agree is Combine of one group without the slow cipher: it returns the encrypted secret.
func Agree(shares []Share) ([]byte, error) {
	p, err := openGroup(groupsOf(shares)[0])
	return p.y, err
}
