package slip39

import (
	_ "embed" // for the list
	"slices"
	"strings"
	"sync"
)

// A word is a position in the list.
type word uint16

const (
	wordBits      = 10
	wordMask      = 1<<wordBits - 1
	prefixLetters = 4

	unknown word = wordMask + 1
)

// The list is SatoshiLabs': see NOTICE.
//
//go:embed wordlist.txt
var listText string

// Not a sync.OnceValue, whose closure would be allocated at every start.
var list struct {
	once  sync.Once
	words []string
}

func wordlist() []string {
	list.once.Do(func() { list.words = strings.Fields(listText) })
	return list.words
}

// lookUp takes a word in lower case, or four or more of its first letters.
func lookUp(text string) word {
	words := wordlist()
	i, _ := slices.BinarySearch(words, text)
	if len(text) < prefixLetters || i == len(words) || !strings.HasPrefix(words[i], text) {
		return unknown
	}
	return word(i)
}
