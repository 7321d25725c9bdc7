package slip39

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/backstay/backstay/internal/pure/plain"
)

const (
	// A run of fewer words beside a sound share is taken for strays, not for a share.
	strayWords = minWords / 2
	// A run of this many words may be a share that lost a few.
	nearlyShare = minWords - 2
)

// A fault is a place in a sheet where a share should start and no sound one does.
type fault struct {
	sheet
	start    int
	previous int // the length of the share before, or 0
	position int
	name     func(position int) string
}

func (f fault) explain() error {
	end := f.end()
	words, name := f.words[f.start:end], f.name(f.position)
	following := soundLength(f.words[end:])
	if err := f.strays(end, following > 0); err != nil {
		return err
	}
	if i := slices.Index(words, unknown); i >= 0 {
		return fmt.Errorf("%w: word %d of %s (line %d) is not in the SLIP-39 list. Check its spelling, or give only its first four letters",
			ErrWord, i+1, name, f.places[f.start+i].line)
	}
	if legalLength(len(words)) {
		if i, found := wrongWord(words); found {
			return fmt.Errorf("%w: word %d of %s (line %d) is probably wrong. Compare it with the original",
				ErrChecksum, i+1, name, f.places[f.start+i].line)
		}
	}
	line := f.places[f.start].line
	want := cmp.Or(f.previous, following, usualLength(len(words)))
	if len(words) == want {
		return fmt.Errorf("%w: %s (line %d) has several words wrong or out of order. Compare each with the original", ErrChecksum, name, line)
	}
	difference := plain.Count(want-len(words), "missing word")
	if len(words) > want {
		difference = plain.Count(len(words)-want, "extra word")
	}
	return fmt.Errorf("%w: %s (line %d) has %s: it has %d, and a share of a %d-byte secret has %d. Compare it with the original",
		ErrLength, name, line, difference, len(words), bytesIn(want), want)
}

// usualLength is the nearest length of a share of 16, 32 or 64 bytes.
func usualLength(words int) int {
	distance := func(n int) int { return max(n-words, words-n) }
	return slices.MinFunc([]int{wordsFor(32), minWords, maxWords}, func(a, b int) int { return distance(a) - distance(b) })
}

// end is where the faulty share most likely ends.
func (f fault) end() int {
	end := f.start + 1
	for end < len(f.words) && !f.startsShare(end) {
		end++
	}
	// What is left may be two faulty shares, which only the layout parts.
	for i := f.start + nearlyShare; i <= end-nearlyShare; i++ {
		secondLine := f.places[i-1].line == f.places[f.start].line && f.places[i].line != f.places[f.start].line
		if secondLine || f.places[i].afterBlank {
			return i
		}
	}
	return end
}

func (f fault) startsShare(i int) bool {
	return f.places[i].afterLabel || soundLength(f.words[i:]) > 0 || i-f.start >= strayWords && f.beginAlike(f.start, i)
}

// beginAlike says whether the same two words, which mark a set, stand at i and at a later j.
func (f fault) beginAlike(i, j int) bool {
	return j+2 <= len(f.words) && slices.Equal(f.words[i:i+2], f.words[j:j+2])
}

// strays reports a few words before or after a sound share, if the fault is that.
func (f fault) strays(end int, soundFollows bool) error {
	n, first := end-f.start, f.places[f.start]
	if n >= strayWords || f.previous > 0 && f.beginAlike(f.start-f.previous, f.start) {
		return nil
	}
	var where string
	switch leads := end < len(f.words) && (soundFollows || f.places[end].afterLabel); {
	case first.afterLabel && (!soundFollows || f.places[end].afterLabel):
		return nil // all that its label has: a share cut short
	case leads && (f.previous == 0 || first.afterLabel || first.line == f.places[end].line):
		where = "before " + f.name(f.position)
	case f.previous > 0:
		where = "after " + f.name(f.position-1)
	default:
		return nil
	}
	return fmt.Errorf("%w: %s %s (line %d). Remove what is not part of a share, or put it on a line that starts with \"# \"",
		ErrLength, plain.Count(n, "extra word"), where, first.line)
}
