package config

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/backstay/backstay/internal/pure/ladder"
	"github.com/backstay/backstay/internal/pure/watch"
)

const maxLadders = 200

// LadderNamed is nil if there is none.
func (c *Config) LadderNamed(name string) *ladder.Ladder {
	if i := slices.IndexFunc(c.Ladders, func(l ladder.Ladder) bool { return strings.EqualFold(l.Name, name) }); i >= 0 {
		return &c.Ladders[i]
	}
	return nil
}

// ladderSetter gives a step or a watcher to the ladder above it.
func (d *decoder) ladderSetter(table string) func(string, value) error {
	c := &d.config
	if table == "ladder" {
		c.Ladders = append(c.Ladders, ladder.Ladder{})
	}
	l := &c.Ladders[len(c.Ladders)-1]
	switch table {
	case "ladder.step":
		l.Steps = append(l.Steps, ladder.Step{})
		return func(key string, v value) error { return setStep(&l.Steps[len(l.Steps)-1], key, v) }
	case "ladder.watch":
		l.Watchers = append(l.Watchers, watch.Watcher{})
		return func(key string, v value) error { return setWatcher(&l.Watchers[len(l.Watchers)-1], key, v) }
	}
	return func(key string, v value) (err error) {
		if key == "timeout" {
			l.Timeout, err = v.positiveDuration()
		} else if l.Name, err = v.text(); err == nil && CheckName(l.Name) != nil {
			err = fmt.Errorf("is not valid: %w", CheckName(l.Name))
		}
		return err
	}
}

func (v value) words() (string, error) {
	text, err := v.text()
	if err == nil && strings.TrimSpace(text) == "" {
		err = errors.New("is empty; fill it in, or remove it")
	}
	return text, err
}

func setStep(s *ladder.Step, key string, v value) (err error) {
	switch key {
	case "command":
		s.Command, err = v.words()
	case "agent":
		s.Agent, err = v.words()
	case "cache":
		s.Cache, err = v.positiveDuration()
	case "template":
		s.Template, err = v.words()
	case "ask":
		s.Ask, err = v.words()
	case "adjust":
		s.Adjust, err = oneOf(v, ladder.ReduceContext, ladder.SplitTask, ladder.RelaxConstraints, ladder.StartOver)
	case "parts":
		s.Parts, err = v.countUpTo(ladder.MaxParts)
	case "join":
		s.Join, err = v.words()
	case "tier":
		s.Tier, err = oneOf(v, ladder.Full, ladder.Simplified, ladder.Template, ladder.Human)
	case "retries":
		if string(v.node.Data) != "0" {
			s.Retries, err = v.countUpTo(ladder.MaxRetries)
		}
	case "timeout":
		s.Timeout, err = v.positiveDuration()
	case "compensate":
		s.Compensate, err = v.boolean()
	}
	return err
}

func setWatcher(w *watch.Watcher, key string, v value) (err error) {
	switch key {
	case "name":
		w.Name, err = v.words()
	case "schema":
		if w.Schema, err = v.words(); !strings.HasPrefix(strings.TrimSpace(w.Schema), "{") {
			w.Schema, w.SchemaFile = "", w.Schema
		}
	case "min_length":
		w.MinLength, err = v.countUpTo(maxCount)
	case "max_length":
		w.MaxLength, err = v.countUpTo(maxCount)
	case "match":
		w.Match, err = v.words()
	case "no_match":
		w.NoMatch, err = v.words()
	case "command":
		w.Command, err = v.words()
	case "judge":
		w.Judge, err = v.words()
	case "model":
		w.Model, err = v.words()
	case "confidence":
		var least *float64
		if least, err = v.fraction(); err == nil {
			w.Confidence = *least
		}
	case "evidence":
		w.Evidence, err = v.boolean()
	case "relax":
		w.Relax, err = v.boolean()
	}
	return err
}

func (d *decoder) validateLadders() error {
	steps, watchers := d.tables["ladder.step"], d.tables["ladder.watch"]
	for i := range d.config.Ladders {
		l, t := &d.config.Ladders[i], d.tables["ladder"][i]
		switch m := l.Complete(); {
		case i == maxLadders || len(l.Watchers) > ladder.MaxWatchers:
			return mistakeAt(t.offset, "there can be %d ladders, with %d watchers each; remove some", maxLadders, ladder.MaxWatchers)
		case l.Name == "":
			return t.mistakeIn("name", errors.New(`name is missing; add one, as in name = "summary"`))
		case d.config.LadderNamed(l.Name) != l:
			return t.mistakeIn("name", fmt.Errorf("name %q is that of an earlier ladder; give each its own", l.Name))
		case m != nil && m.Step < 0:
			return mistakeAt(t.offset, "this ladder cannot be used: %v; begin each with [[ladder.step]]", m)
		case m != nil:
			return steps[m.Step].mistakeIn(m.Field, m)
		}
		for j, w := range l.Watchers {
			if field, err := w.Validate(); err != nil {
				return watchers[j].mistakeIn(field, err)
			}
			if _, err := d.config.JudgeFor(w); err != nil {
				return watchers[j].mistakeIn("judge", err)
			}
		}
		steps, watchers = steps[len(l.Steps):], watchers[len(l.Watchers):]
	}
	return nil
}

// JudgeFor is the first [[model]] that serves a watcher's judge, with the name to ask for.
func (c *Config) JudgeFor(w watch.Watcher) (Model, error) {
	if w.Judge == "" {
		return Model{}, nil
	}
	for _, m := range c.Models {
		if w.Model != "" {
			m.Model = w.Model
		}
		if m.Model != "" && m.Serves(m.Model) {
			return m, nil
		}
	}
	return Model{}, errors.New(`a judge needs a model; add a [[model]] that serves it, and name it here, as in model = "NAME"`)
}
