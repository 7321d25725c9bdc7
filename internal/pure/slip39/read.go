package slip39

import "fmt"

// Read finds the shares in text as people type or save it, and stops at the
// first that is faulty. It does not compare them: Check does.
//
// Case, spacing, punctuation, numbers, labels such as "Share 2 of 5" and lines
// that start with "# " are passed over. A word may be cut to its first four
// letters. Lines may break anywhere, because a share's checksum shows where it
// ends. The text is UTF-8, or UTF-16 with a byte order mark, of at most MaxTextBytes.
func Read(text string) ([]Share, error) {
	return read(text, func(position int) string { return named([]int{position}) })
}

// ParseShare is Read for text that holds exactly one share. Its errors say "the
// share", as only the caller knows which it asked for.
func ParseShare(text string) (Share, error) {
	shares, err := read(text, func(position int) string {
		if position == 1 {
			return "the share"
		}
		return "a further share"
	})
	if err != nil {
		return Share{}, err
	}
	if len(shares) > 1 {
		return Share{}, fmt.Errorf("%w: the text holds %d shares. Give one at a time", ErrLength, len(shares))
	}
	return shares[0], nil
}

func read(text string, name func(position int) string) ([]Share, error) {
	s, err := scan(text)
	if err != nil {
		return nil, err
	}
	if len(s.words) == 0 {
		return nil, fmt.Errorf("%w: the text holds none. Give the words of a share, on lines that do not start with \"# \"", ErrTooFew)
	}
	var shares []Share
	for start, previous := 0, 0; start < len(s.words); {
		position := len(shares) + 1
		n := soundLength(s.words[start:])
		if n == 0 {
			return nil, fault{sheet: s, start: start, previous: previous, position: position, name: name}.explain()
		}
		share, err := decode(s.words[start:start+n], name(position))
		if err != nil {
			return nil, err
		}
		shares = append(shares, share)
		start, previous = start+n, n
	}
	return shares, nil
}
