package engine

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/backstay/backstay/internal/capabilities/task"
	"github.com/backstay/backstay/internal/pure/agenda"
	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/plain"
	"github.com/backstay/backstay/internal/storage/store"
)

// putTask stores a task with the event that tells of its change.
func (t txn) putTask(changed *model.Task, detail string) error {
	event, err := t.log(model.EventTask, changed.ID, detail)
	if changed.Priority != model.Urgent || changed.Status != model.TaskOpen {
		changed.UrgentSince = 0
	} else if changed.UrgentSince == 0 {
		changed.UrgentSince = event
	}
	return cmp.Or(err, task.Put(t.Tx, t.agent, *changed))
}

func (e *Engine) changeTask(ctx context.Context, id string, change func(txn, *model.Task) error) (changed model.Task, err error) {
	return changeTaskBy(ctx, e.write, id, change)
}

func changeTaskBy(ctx context.Context, write func(context.Context, store.Durability, func(txn) error) error, id string, change func(txn, *model.Task) error) (changed model.Task, err error) {
	err = write(ctx, store.Durable, func(t txn) error {
		line, err := t.mustAncestry(id)
		if err != nil {
			return err
		}
		changed = line[0]
		if err := change(t, &changed); err != nil || changed.Status == line[0].Status && changed.Weight == line[0].Weight {
			return err
		}
		return t.reviewConflicts()
	})
	return changed, err
}

func mustBeOpen(t model.Task) error {
	if t.Status == model.TaskOpen {
		return nil
	}
	if t.Status == model.TaskPartial || t.Status == model.TaskCompensated {
		return fmt.Errorf("the task %q has ended: it is %s.\nTake it up again with: backstay task start %s", t.ID, t.Status, plain.Line(t.ID))
	}
	return fmt.Errorf("the task %q has ended: it is %s.\nSee what is open with: backstay task list", t.ID, t.Status)
}

// mayOverrule keeps a caller from setting back what a higher authority asked for.
func mayOverrule(caller model.Authority, given model.Task, doing string) error {
	if caller.Rank() >= given.By.Rank() {
		return nil
	}
	return notForAgents(fmt.Sprintf("%s %q, which the %s gave,", doing, given.ID, given.By))
}

// StartTask marks a task as taken up, which puts it before its equals. One that was given up is reopened.
func (e *Engine) StartTask(ctx context.Context, id string) (model.Task, error) {
	return e.changeTask(ctx, id, func(t txn, found *model.Task) error {
		if found.Status == model.TaskPartial || found.Status == model.TaskCompensated {
			if err := t.reopen(*found); err != nil {
				return err
			}
			found.Status = model.TaskOpen
		}
		if err := cmp.Or(mustBeOpen(*found), e.mustBeReady(t, id)); err != nil || found.Started() {
			return err
		}
		found.StartedAt = t.now
		return t.putTask(found, "started "+id)
	})
}

func (e *Engine) mustBeReady(t txn, id string) error {
	waits, err := e.waitsOf(t, id)
	if err != nil || len(waits) == 0 {
		return err
	}
	return fmt.Errorf("the task %q waits: %s.\nSee what can be taken up with: backstay task next", id, plain.Line(strings.Join(waits, "; ")))
}

// waitsOf says why a task cannot be taken up, even if it is too far down to be on the agenda.
func (e *Engine) waitsOf(t txn, id string) ([]string, error) {
	items, err := e.agenda(t, e.options.Conversation)
	set := taskSet{txn: t, seen: map[string]bool{"": true}, err: err}
	set.fetch(id)
	set.complete(0)
	for _, item := range append(items, agenda.Order(set.tasks, agenda.Viewer{})...) {
		if item.ID == id {
			return item.Waits, set.err
		}
	}
	return []string{}, set.err
}

// CancelTask ends a task that is no longer wanted, with those under it. It undoes nothing.
func (e *Engine) CancelTask(ctx context.Context, id string) (model.Task, error) {
	caller, err := e.authority(ctx)
	if err != nil {
		return model.Task{}, err
	}
	return e.changeTask(ctx, id, func(t txn, found *model.Task) error {
		if found.Status == model.TaskCancelled && !found.Delisted {
			return nil
		}
		if found.Delisted { // this keeps the board from bringing it back
			found.Status, found.Delisted = model.TaskOpen, false
		}
		if err := cmp.Or(mustBeOpen(*found), t.cancel(found, caller)); err != nil {
			return err
		}
		return t.cancelTree(id, caller)
	})
}

// checkWanted refuses an action in a task that was cancelled.
func (g *gate) checkWanted() error {
	i := slices.IndexFunc(g.binding, func(t model.Task) bool { return t.Status == model.TaskCancelled })
	if i < 0 || failpoint.Off(failpoint.Cancellation) {
		return nil
	}
	return model.Refuse(model.ErrBreaker, "task %s was cancelled, so nothing was started in it.\nSee what is open with: backstay task list", g.binding[i].ID)
}

// cancelTree cancels what is open of a task and those under it.
func (t txn) cancelTree(id string, caller model.Authority) error {
	tasks, err := t.subtree(id)
	for i := 0; i < len(tasks) && err == nil; i++ {
		if tasks[i].Status == model.TaskOpen {
			err = t.cancel(&tasks[i], caller)
		}
	}
	return err
}

func (t txn) cancel(open *model.Task, caller model.Authority) error {
	if open.Undoing {
		return fmt.Errorf("the task %q is half undone.\nFinish that with: backstay compensate --task", open.ID)
	}
	if err := mayOverrule(caller, *open, "cancelling"); err != nil {
		return err
	}
	open.Status = model.TaskCancelled
	return t.putTask(open, "cancelled "+open.ID)
}

// TaskChange is what to change in a task. What is empty stays as it is.
type TaskChange struct {
	Priority model.Priority `json:"priority,omitempty"`
	After    []string       `json:"after,omitempty"`
	NotAfter []string       `json:"not_after,omitempty"`
}

// SetTask changes a task's priority, or what it waits for.
func (e *Engine) SetTask(ctx context.Context, id string, c TaskChange) (model.Task, error) {
	caller, err := e.authority(ctx)
	if err != nil {
		return model.Task{}, err
	}
	return e.changeTask(ctx, id, func(t txn, found *model.Task) error {
		was := found.Plan
		found.Priority = cmp.Or(c.Priority, was.Priority)
		found.After = slices.Compact(slices.Sorted(slices.Values(slices.Concat(was.After, c.After))))
		found.After = slices.DeleteFunc(found.After, func(before string) bool { return slices.Contains(c.NotAfter, before) })
		err := mustBeOpen(*found)
		for _, before := range c.NotAfter {
			_, missing := t.mustAncestry(before)
			err = cmp.Or(err, missing)
		}
		switch {
		case !slices.Equal(found.After, was.After):
			err = cmp.Or(err, mayOverrule(caller, *found, "changing the dependencies of"))
		case found.Priority.Rank() < was.Priority.Rank():
			err = cmp.Or(err, mayOverrule(caller, *found, "lowering"))
		case found.Priority == was.Priority:
			return err
		}
		if err != nil {
			return err
		}
		return cmp.Or(t.putTask(found, fmt.Sprintf("set %s to %s, after %v", id, found.Priority, found.After)), t.checkAfter(*found, c.After))
	})
}

// Position is a task and one of its steps. Either may be nil.
type Position struct {
	Task *model.Task   `json:"task"`
	Step *NumberedStep `json:"step"`
}

// NumberedStep is a step with its place, which counts from 1.
type NumberedStep struct {
	Number int `json:"number"`
	model.Step
}

// NextTask is the current task with its next step.
func (e *Engine) NextTask(ctx context.Context) (at Position, err error) {
	err = e.read(ctx, func(t txn) error {
		items, err := e.agenda(t, e.options.Conversation)
		if current, ok := agenda.Current(items); ok {
			at.Task = &current.Task
			if number, step, ok := current.NextStep(); ok {
				at.Step = &NumberedStep{number, step}
			}
		}
		return err
	})
	return at, err
}

// StepTask adds a step or moves it on, as agenda.Advance does. With no id it takes the task that agenda.Meant finds.
func (e *Engine) StepTask(ctx context.Context, id string, want model.Step) (at Position, err error) {
	if want.Text, err = e.userText("step", want.Text); err != nil {
		return at, err
	}
	want.Result = e.storable(strings.TrimSpace(want.Result), model.MaxTextBytes)
	if id == "" {
		if id, err = e.taskMeant(ctx, want); err != nil {
			return at, err
		}
	}
	changed, err := e.changeTask(ctx, id, func(t txn, found *model.Task) error {
		number, changed, err := agenda.Advance(&found.Plan, want)
		if err != nil {
			return err
		}
		if at.Step = (&NumberedStep{number, found.Steps[number-1]}); !changed {
			return nil
		}
		if err = mustBeOpen(*found); err == nil && want.State == model.StepStarted {
			err = e.mustBeReady(t, id)
		}
		if want.State != model.StepPending {
			found.StartedAt = cmp.Or(found.StartedAt, t.now)
		}
		return cmp.Or(err, t.putTask(found, strings.TrimSpace(fmt.Sprintf("step %d of %s is %s: %s %s", number, id, want.State, at.Step.Text, at.Step.Result))))
	})
	at.Task = &changed
	return at, err
}

func (e *Engine) taskMeant(ctx context.Context, want model.Step) (id string, err error) {
	err = e.read(ctx, func(t txn) error {
		items, err := e.agenda(t, e.options.Conversation)
		if err == nil {
			id, err = agenda.Meant(items, e.task, want)
		}
		return err
	})
	return id, err
}
