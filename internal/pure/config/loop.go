package config

import (
	"errors"
	"slices"

	"github.com/backstay/backstay/internal/pure/loop"
)

func setLoop(s *loop.Settings, key string, v value) (err error) {
	switch key {
	case "guard":
		s.Guard, err = oneOf(v, loop.Pause, loop.Stop, loop.Nudge, loop.Off)
	case "repeats":
		if s.Repeats, err = v.countUpTo(1000); err != nil || s.Repeats < 2 {
			err = errors.New("must be a whole number from 2 to 1000")
		}
	case "wait":
		s.Wait, err = v.positiveDuration()
	case "ignore":
		s.Ignore, err = v.texts()
	}
	return err
}

// MayRepeat reports whether the loop guard leaves a call alone, given its tool and its text.
func (c Config) MayRepeat(names ...string) bool {
	return c.Loop.Guard == loop.Off || slices.ContainsFunc(c.Loop.Ignore, func(pattern string) bool {
		return slices.ContainsFunc(names, func(name string) bool { return starMatch(pattern, name) })
	})
}
