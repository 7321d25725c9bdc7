package config

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/backstay/backstay/internal/pure/decay"
	"github.com/backstay/backstay/internal/pure/timetable"
)

const maxCanaries = 50

// Decay is the [decay] table. Its methods fill in the defaults.
type Decay struct {
	When   timetable.When   `json:"when,omitzero"`
	Chosen decay.Thresholds `json:"thresholds,omitzero"`
}

// Canary is one [[canary]]: a shell command that exits 0 while the agent is well.
type Canary struct {
	Name    string        `json:"name"`
	Command string        `json:"command"`
	Timeout time.Duration `json:"timeout,omitempty"`
}

// Patience is how long it may run.
func (c Canary) Patience() time.Duration { return cmp.Or(c.Timeout, time.Minute) }

// Thresholds are those in force.
func (d Decay) Thresholds() decay.Thresholds {
	c := d.Chosen
	return decay.Thresholds{
		MinRuns: cmp.Or(c.MinRuns, 5), MinActions: cmp.Or(c.MinActions, 100), Rise: cmp.Or(c.Rise, 0.1), Significance: cmp.Or(c.Significance, 0.001),
		MemoryFactor: cmp.Or(c.MemoryFactor, 3), MemoryChange: cmp.Or(c.MemoryChange, 64<<10),
	}
}

// Scheduled is false where the file has neither [decay] nor a canary.
func (d Decay) Scheduled() bool { return d.When != timetable.When{} }

func (d *Decay) set(key string, v value) (err error) {
	switch c := &d.Chosen; key {
	case "every":
		d.When.Every, err = v.positiveDuration()
	case "cron":
		d.When.Cron, err = v.text()
	case "zone":
		d.When.Zone, err = v.text()
	case "min_runs":
		c.MinRuns, err = v.countUpTo(decay.LatestRuns)
	case "min_actions":
		c.MinActions, err = v.countUpTo(decay.BaselineActions)
	case "rise":
		c.Rise, err = v.between(0, 1, "0.1")
	case "significance":
		c.Significance, err = v.between(0, 1, "0.001")
	case "memory_factor":
		c.MemoryFactor, err = v.between(1, 1_000_000, "3")
	case "memory_change":
		c.MemoryChange, err = v.size()
	}
	return err
}

func (v value) countUpTo(most int) (int, error) {
	n, err := v.count()
	if err != nil || n > most {
		return 0, fmt.Errorf("must be a whole number from 1 to %d", most)
	}
	return n, nil
}

func (v value) between(above, below int, example string) (float64, error) {
	f, err := strconv.ParseFloat(string(v.node.Data), 64)
	if inRange := f > float64(above) && f < float64(below); err != nil || !inRange {
		return 0, fmt.Errorf("must be a number above %d and below %d, such as %s", above, below, example)
	}
	return f, nil
}

func (c *Canary) set(key string, v value) (err error) {
	switch key {
	case "name":
		c.Name, err = v.text()
		if c.Name = strings.TrimSpace(c.Name); len(c.Name) > 64 || strings.ContainsFunc(c.Name, unicode.IsControl) {
			err = errors.New("must be one line of at most 64 bytes; shorten it")
		}
	case "command":
		c.Command, err = v.text()
	case "timeout":
		c.Timeout, err = v.positiveDuration()
	}
	return err
}

func (d *decoder) validateDecay() error {
	canaries, when := d.config.Canaries, &d.config.Decay.When
	for i, c := range canaries {
		switch t := d.tables["canary"][i]; {
		case i == maxCanaries:
			return mistakeAt(t.offset, "there are more than %d canaries; let one script run several checks", maxCanaries)
		case c.Name == "":
			return t.mistakeIn("name", errors.New(`name is missing; add one, as in name = "recall"`))
		case strings.TrimSpace(c.Command) == "":
			return t.mistakeIn("command", errors.New(`command is missing; add one that exits 0 while the agent is well, as in command = "./canary.sh"`))
		case slices.ContainsFunc(canaries[:i], func(earlier Canary) bool { return strings.EqualFold(earlier.Name, c.Name) }):
			return t.mistakeIn("name", fmt.Errorf("name %q is that of an earlier canary; give each its own", c.Name))
		}
	}
	if len(canaries)+len(d.tables["decay"]) == 0 {
		return nil
	}
	if when.Cron == "" {
		when.Every = cmp.Or(when.Every, time.Hour)
	}
	_, err := when.Table()
	if m, ok := errors.AsType[*timetable.Mistake](err); ok {
		return d.tables["decay"][0].mistakeIn(m.Key, m)
	}
	return err
}
