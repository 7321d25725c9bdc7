package keylog

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/backstay/backstay/internal/pure/page"
)

// Log is a whole key log that has been checked.
type Log struct {
	State
	Lines   []Line
	History []Event
}

// Lines splits a text as people save it, and leaves out blank lines and comments.
func Lines(text []byte) (lines []Line) {
	for line := range strings.Lines(string(page.Normalize(text))) {
		if line = strings.TrimSpace(line); line != "" && line[0] != '#' {
			lines = append(lines, Line(line))
		}
	}
	return lines
}

// Text is lines as a file holds them.
func Text(lines ...Line) string {
	var b strings.Builder
	for _, l := range lines {
		b.WriteString(string(l) + "\n")
	}
	return b.String()
}

// Parse checks a log's text.
func Parse(text []byte) (Log, error) {
	if len(text) > 2*MaxLogBytes+MaxEvents*4 {
		return Log{}, errors.New("a key log has at most 32 MiB")
	}
	l, err := Log{}.Extend(Lines(text)...)
	if err == nil && l.Events == 0 {
		err = errors.New("the key log is empty")
	}
	return l, err
}

// Extend checks more events, and leaves the log that it was given as it is.
func (l Log) Extend(lines ...Line) (Log, error) {
	longer := Log{l.State, slices.Clip(l.Lines), slices.Clip(l.History)}
	for _, line := range lines {
		s, e, err := longer.Apply(line)
		if err != nil {
			return l, err
		}
		longer = Log{s, append(longer.Lines, line), append(longer.History, e)}
	}
	return longer, nil
}

// Trusted reads lines that were checked before they were stored. It still finds one that has changed, unless that is the last.
func Trusted(lines []Line) (l Log, err error) {
	l.Lines, l.History = lines, make([]Event, len(lines))
	for i, line := range lines {
		if text, _ := line.parts(); json.Unmarshal([]byte(text), &l.History[i]) != nil || l.History[i].Prior != l.Last {
			return Log{}, fmt.Errorf("the stored key log is damaged at event %d", i)
		}
		l.State = l.after(l.History[i], line)
	}
	return l, nil
}

// Before is the log of the first n events.
func (l Log) Before(n int) Log {
	first := Log{Lines: l.Lines[:n:n], History: l.History[:n:n]}
	for i, e := range first.History {
		first.State = first.after(e, l.Lines[i])
	}
	return first
}

// Shared is how many first events two logs have in common.
func (l Log) Shared(other Log) (n int) {
	for n < l.Events && n < other.Events && l.Lines[n].Digest() == other.Lines[n].Digest() {
		n++
	}
	return n
}

// Fork is proof that two valid events were signed for one place.
type Fork struct {
	Seq int `json:"seq"`
	// Other is the one that is not in the log. Seen is how many events the log had then.
	Other Line `json:"other"`
	Seen  int  `json:"seen"`
}

// Meet decides between the log that is held and another of the same identity. The first seen stands,
// but for one thing: a veto by the master secret overrules the events of any next key, which may have been stolen.
func (l Log) Meet(offered Log) (Log, *Fork) {
	n := l.Shared(offered)
	switch {
	case n == offered.Events:
		return l, nil
	case n == l.Events:
		return offered, nil
	case offered.overrules(l, n):
		return offered, &Fork{n, l.Lines[n], n}
	case l.overrules(offered, n):
		return l, &Fork{n, offered.Lines[n], n}
	}
	return l, &Fork{n, offered.Lines[n], l.Events}
}

func (l Log) overrules(held Log, from int) bool {
	lastRestore := func(events []Event) (at Time, recovered bool) {
		for _, e := range events {
			if recovered = e.Type == Recovery; recovered {
				break
			} else if e.Type == Restore && e.Veto {
				at = max(at, e.At)
			}
		}
		return at, recovered
	}
	ours, _ := lastRestore(l.History[from:])
	theirs, recovered := lastRestore(held.History[from:])
	return ours > theirs && !recovered && !held.Final
}

// Proves reports whether a fork is what it claims, so that no relay can make one up.
func (l Log) Proves(f Fork) bool {
	if f.Seq < 1 || f.Seq >= l.Events || f.Other.Digest() == l.Lines[f.Seq].Digest() {
		return false
	}
	_, _, err := l.Before(f.Seq).Apply(f.Other)
	return err == nil
}

// Settles reports whether the master secret has overruled a fork since it was seen, or the guardians have.
func (l Log) Settles(f Fork) bool {
	return slices.ContainsFunc(l.History[min(max(f.Seq, f.Seen), l.Events):], func(e Event) bool { return e.Type == Recovery || e.Type == Restore && e.Veto })
}

const maxForks = 4

// WithFork keeps the latest few.
func WithFork(forks []Fork, f *Fork) []Fork {
	if f == nil || slices.ContainsFunc(forks, func(known Fork) bool { return known.Other.Digest() == f.Other.Digest() }) {
		return forks
	}
	return append(slices.Clone(forks[max(0, len(forks)+1-maxForks):]), *f)
}
