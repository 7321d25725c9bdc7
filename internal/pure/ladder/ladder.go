// Package ladder says what is tried next when a step has failed. It only ever goes
// down: no step's tier is above that of the one before it.
package ladder

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/backstay/backstay/internal/pure/plain"
	"github.com/backstay/backstay/internal/pure/watch"
)

// Tier is how good a result claims to be.
type Tier string

// The tiers, from the best.
const (
	Full       Tier = "full"
	Simplified Tier = "simplified"
	Template   Tier = "template"
	Human      Tier = "human"
)

func (t Tier) rank() int { return slices.Index([]Tier{Full, Simplified, Template, Human}, t) }

// Lower is the worse of two tiers.
func Lower(a, b Tier) Tier {
	if a.rank() > b.rank() {
		return a
	}
	return b
}

// Adjust is a change to how a step is tried.
type Adjust string

// The adjustments.
const (
	ReduceContext    Adjust = "reduce_context"
	SplitTask        Adjust = "split_task"
	RelaxConstraints Adjust = "relax_constraints"
	StartOver        Adjust = "start_over"
)

// The limits of a ladder.
const (
	MaxSteps      = 32
	MaxWatchers   = 32
	MaxRetries    = 20
	MaxParts      = 32
	MaxInputBytes = 16 << 20
)

// Ladder is one [[ladder]].
type Ladder struct {
	Name     string          `json:"name"`
	Timeout  time.Duration   `json:"timeout,omitempty"`
	Steps    []Step          `json:"steps"`
	Watchers []watch.Watcher `json:"watchers,omitempty"`
}

// Step is one [[ladder.step]].
type Step struct {
	Command string `json:"command,omitempty"`
	Agent   string `json:"agent,omitempty"`
	// Func is set in place of Command where the caller runs the step: it counts from 1.
	Func int `json:"func,omitempty"`
	// Cache is how old an earlier result may be.
	Cache    time.Duration `json:"cache,omitempty"`
	Template string        `json:"template,omitempty"`
	Ask      string        `json:"ask,omitempty"`

	Adjust Adjust `json:"adjust,omitempty"`
	Parts  int    `json:"parts,omitempty"`
	Join   string `json:"join,omitempty"`

	Tier       Tier          `json:"tier,omitempty"`
	Retries    int           `json:"retries,omitempty"`
	Timeout    time.Duration `json:"timeout,omitempty"`
	Compensate bool          `json:"compensate,omitempty"`
}

// Works reports whether a step runs something.
func (s Step) Works() bool { return s.Command != "" || s.Agent != "" || s.Func != 0 }

// How says in a few words what a step does.
func (s Step) How() (how string) {
	switch {
	case s.Agent != "":
		how = "the agent " + s.Agent
	case s.Command != "":
		how = "`" + plain.Short(s.Command, 80) + "`"
	case s.Func != 0:
		how = fmt.Sprintf("the function of step %d", s.Func)
	case s.Cache > 0:
		return "a cached result"
	case s.Template != "":
		return "a template"
	default:
		return "a person"
	}
	if s.Adjust != "" {
		how += " with " + string(s.Adjust)
	}
	return how
}

// Mistake is what is wrong with a step's field.
type Mistake struct {
	Step  int
	Field string
	error
}

// Complete fills in each step's defaults, and checks it.
func (l *Ladder) Complete() *Mistake {
	if len(l.Steps) == 0 || len(l.Steps) > MaxSteps {
		return &Mistake{-1, "", fmt.Errorf("it has %d steps, and needs from 1 to %d", len(l.Steps), MaxSteps)}
	}
	above, worker := Full, Step{}
	for i := range l.Steps {
		s := &l.Steps[i]
		if s.Adjust != "" && !s.Works() && s.Cache == 0 && s.Template+s.Ask == "" {
			s.Command, s.Agent, s.Func = worker.Command, worker.Agent, worker.Func
		}
		least, usual := s.tiers(worker)
		s.Timeout = cmp.Or(s.Timeout, l.Timeout, 10*time.Minute)
		if s.Tier = cmp.Or(s.Tier, Lower(above, usual)); s.Adjust == SplitTask {
			s.Parts = cmp.Or(s.Parts, 2)
		}
		if field, err := s.check(Lower(above, least), i == len(l.Steps)-1); err != nil {
			return &Mistake{i, field, err}
		}
		if above = s.Tier; s.Works() {
			worker = *s
		}
	}
	return nil
}

// tiers gives the best that a step can claim, and what it is taken for. Another method counts as simpler unless it says otherwise.
func (s Step) tiers(before Step) (best, usual Tier) {
	switch {
	case s.Ask != "":
		return Human, Human
	case s.Template != "":
		return Template, Template
	case s.Cache > 0, s.Adjust == ReduceContext, s.Adjust == RelaxConstraints:
		return Simplified, Simplified
	case s.Agent == "" && before.Works() && s.Adjust != StartOver && (s.Command != before.Command || s.Func != before.Func):
		return Full, Simplified
	}
	return Full, Full
}

func (s Step) check(best Tier, last bool) (field string, err error) {
	kinds := len(slices.DeleteFunc([]bool{s.Works(), s.Cache > 0, s.Template != "", s.Ask != ""}, func(set bool) bool { return !set }))
	switch {
	case kinds == 0 && s.Adjust != "":
		return "adjust", errors.New("there is no step above this one to adjust; give it a command")
	case kinds != 1:
		return "", errors.New("a step does one thing: a command or an agent, a cache, a template, or an ask")
	case !s.Works() && (s.Adjust != "" || s.Retries != 0):
		return "", errors.New("only a step that runs something can be adjusted or retried")
	case !slices.Contains([]Adjust{"", ReduceContext, SplitTask, RelaxConstraints, StartOver}, s.Adjust):
		return "adjust", fmt.Errorf("%q is no adjustment", s.Adjust)
	case s.Adjust != SplitTask && (s.Parts != 0 || s.Join != ""):
		return "parts", errors.New("parts and join belong to split_task; add that adjustment")
	case s.Adjust == SplitTask && (s.Parts < 2 || s.Parts > MaxParts):
		return "parts", fmt.Errorf("parts must be from 2 to %d", MaxParts)
	case s.Retries < 0 || s.Retries > MaxRetries:
		return "retries", fmt.Errorf("retries must be from 0 to %d", MaxRetries)
	case s.Timeout < 0 || s.Cache < 0:
		return "timeout", errors.New("a time cannot be negative")
	case s.Tier.rank() < best.rank():
		return "tier", fmt.Errorf("the tier cannot be %q: a ladder only goes down, and here %s is the best", s.Tier, best)
	case s.Tier == Human && s.Ask == "":
		return "tier", errors.New("only an ask has the tier human")
	case s.Ask != "" && !last, s.Template != "" && !last:
		return "", errors.New("this step always ends the ladder, so those after it would never run; remove it or them")
	}
	return "", nil
}

// Needs reports whether any step has an adjustment.
func (l Ladder) Needs(a Adjust) bool {
	return slices.ContainsFunc(l.Steps, func(s Step) bool { return s.Adjust == a })
}
