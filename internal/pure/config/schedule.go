package config

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/timetable"
)

const (
	maxSchedules = 100
	maxCatchUp   = 1000
	maxGoalBytes = 2000
)

// Schedule is one [[schedule]] table.
type Schedule struct {
	Name string `json:"name"`
	timetable.When
	Goal string `json:"goal"`
	// Command is shell text. Without one, a firing is only an open task.
	Command    string            `json:"command,omitempty"`
	Priority   model.Priority    `json:"priority,omitempty"`
	CatchUp    timetable.CatchUp `json:"missed,omitempty"`
	MaxCatchUp int               `json:"max_catch_up,omitempty"`
	Grace      time.Duration     `json:"grace,omitempty"`
}

// Terms fills in the defaults.
func (s Schedule) Terms() timetable.Terms {
	return timetable.Terms{CatchUp: cmp.Or(s.CatchUp, timetable.Once), Cap: cmp.Or(s.MaxCatchUp, 10), Grace: cmp.Or(s.Grace, 5*time.Minute)}
}

// Heartbeat is the [heartbeat] table.
type Heartbeat struct {
	Deadline time.Duration `json:"deadline,omitempty"`
}

func (h *Heartbeat) set(_ string, v value) (err error) {
	if h.Deadline, err = v.positiveDuration(); err == nil && h.Deadline < time.Second {
		err = errors.New(`must be at least "1s"`)
	}
	return err
}

func (s *Schedule) set(key string, v value) (err error) {
	switch key {
	case "name":
		if s.Name, err = v.text(); err == nil && CheckName(s.Name) != nil {
			err = errors.New("must be 1 to 64 letters, digits, '.', '_' or '-', and begin with a letter or digit")
		}
	case "goal":
		if s.Goal, err = v.text(); len(s.Goal) > maxGoalBytes {
			err = errors.New("is longer than 2,000 bytes; keep the detail in a file, and name the file here")
		}
	case "command":
		if s.Command, err = v.text(); err != nil || strings.TrimSpace(s.Command) == "" || len(s.Command) > model.MaxTextBytes {
			err = errors.New(`must be one short string for sh -c, such as "./digest.sh --short"`)
		}
	case "priority":
		s.Priority, err = oneOf(v, model.Low, model.Normal, model.High, model.Urgent)
	case "missed":
		s.CatchUp, err = oneOf(v, timetable.Skip, timetable.Once, timetable.All)
	case "max_catch_up":
		if s.MaxCatchUp, err = v.count(); err != nil || s.MaxCatchUp > maxCatchUp {
			err = errors.New("must be a whole number from 1 to 1,000")
		}
	case "grace":
		if s.Grace, err = v.positiveDuration(); err == nil && s.Grace < 2*time.Second {
			err = errors.New(`must be at least "2s", as the clock is read once a second`)
		}
	default:
		err = setWhen(&s.When, key, v)
	}
	return err
}

func (d *decoder) validateSchedules() error {
	if len(d.tables["heartbeat"]) > 0 && d.config.Heartbeat.Deadline == 0 {
		return d.tables["heartbeat"][0].mistakeIn("deadline", errors.New(`deadline is missing; add the longest that the agent may be silent, as in deadline = "30m"`))
	}
	for i, s := range d.config.Schedules {
		t := d.tables["schedule"][i]
		if key, err := s.mistake(d.config.Schedules[:i]); err != nil {
			return t.mistakeIn(key, err)
		}
		if err := t.checkWhen(s.When); err != nil {
			return err
		}
	}
	return nil
}

func (s Schedule) mistake(earlier []Schedule) (key string, err error) {
	switch {
	case len(earlier) == maxSchedules:
		return "", fmt.Errorf("there are more than %d schedules; remove some", maxSchedules)
	case s.Name == "":
		return "name", errors.New(`name is missing; add one, as in name = "digest"`)
	case slices.ContainsFunc(earlier, func(other Schedule) bool { return strings.EqualFold(other.Name, s.Name) }):
		return "name", fmt.Errorf("another schedule is named %q; give each its own name", s.Name)
	case strings.TrimSpace(s.Goal) == "":
		return "goal", errors.New(`goal is missing; say what each firing is to do, as in goal = "Send the digest"`)
	case s.MaxCatchUp != 0 && s.CatchUp != timetable.All:
		return "max_catch_up", errors.New(`max_catch_up has no effect without missed = "all"; add that, or remove this`)
	case s.Grace != 0 && s.CatchUp != timetable.Skip:
		return "grace", errors.New(`grace has no effect without missed = "skip"; add that, or remove this`)
	}
	return "", nil
}
