package agenda

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/plain"
)

// findStep takes a step's number or its text, and returns its index or -1.
func findStep(p model.Plan, name string) int {
	if number, err := strconv.Atoi(name); err == nil && number >= 1 && number <= len(p.Steps) {
		return number - 1
	}
	return slices.IndexFunc(p.Steps, func(s model.Step) bool { return strings.EqualFold(s.Text, name) })
}

// Advance adds a pending step, or moves the one that want.Text names to want.State.
// A step never moves back and keeps its first result, so a repeat changes nothing.
func Advance(p *model.Plan, want model.Step) (number int, changed bool, err error) {
	if size := max(len(want.Text), len(want.Result)); size > model.MaxStepBytes {
		return 0, false, fmt.Errorf("a step and its result may each be %d bytes long, and this is %d.\nKeep the detail in a note or a file", model.MaxStepBytes, size)
	}
	if want.State == model.StepPending {
		return addStep(p, want)
	}
	i := findStep(*p, want.Text)
	if i < 0 {
		return 0, false, fmt.Errorf("the task has %s, and none is %q.\nSee them with: backstay task show", plain.Count(len(p.Steps), "step"), want.Text)
	}
	was := p.Steps[i]
	if was.State != model.StepDone {
		p.Steps[i].State = want.State
	}
	p.Steps[i].Result = cmp.Or(was.Result, want.Result)
	return i + 1, p.Steps[i] != was, nil
}

func addStep(p *model.Plan, step model.Step) (number int, changed bool, err error) {
	if _, err := strconv.Atoi(step.Text); err == nil {
		return 0, false, errors.New("a step's text cannot be a bare number, which would be taken for its place.\nSay in words what it does")
	}
	if i := findStep(*p, step.Text); i >= 0 {
		return i + 1, false, nil
	}
	if len(p.Steps) >= model.MaxPlanSteps {
		return 0, false, fmt.Errorf("a task has %d steps at most.\nSplit it with: backstay task add GOAL --parent ID", model.MaxPlanSteps)
	}
	p.Steps = append(p.Steps, step)
	return len(p.Steps), true, nil
}

// Meant finds the task of a step for which none was named: the run's own, or the only
// one that fits. It is not simply the current one, as an urgent task may have arrived.
func Meant(items []Item, own string, want model.Step) (string, error) {
	var fits []string
	for _, i := range items {
		if !i.Placeholder && (want.State == model.StepPending || findStep(i.Plan, want.Text) >= 0) {
			fits = append(fits, i.ID)
		}
	}
	switch {
	case slices.Contains(fits, own):
		return own, nil
	case len(fits) == 1:
		return fits[0], nil
	case len(fits) == 0:
		return "", errors.New("no open task fits that step.\nName one with --task; see: backstay task list")
	}
	return "", fmt.Errorf("that step could belong to %q or to %q.\nName its task with --task", fits[0], fits[1])
}
