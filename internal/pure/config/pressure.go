package config

import (
	"cmp"
	"errors"
	"strconv"
)

// PressurePercent is how full a context is when the agent is asked to write down what it knows, or 0 for never.
func (h Handoff) PressurePercent() int { return max(cmp.Or(h.Pressure, 80), 0) }

func (v value) pressure() (int, error) {
	if on, err := v.boolean(); err == nil && !on {
		return -1, nil
	}
	percent, err := v.count()
	if err != nil || percent > 95 {
		return 0, errors.New("must be a percentage from 1 to 95, such as 80; or false, for never")
	}
	return percent, nil
}

func (v value) window() (int64, error) {
	tokens, err := strconv.ParseInt(string(v.node.Data), 0, 64)
	if err != nil || tokens < 2000 || tokens > 100_000_000 {
		return 0, errors.New("must be a number of tokens from 2,000 to 100,000,000, such as 200_000")
	}
	return tokens, nil
}
