package engine

import (
	"fmt"
	"regexp"
	"slices"

	"github.com/backstay/backstay/internal/capabilities/lease"
	"github.com/backstay/backstay/internal/capabilities/task"
	"github.com/backstay/backstay/internal/pure/model"
)

// lineage is where a call stands among the tasks.
type lineage struct {
	task string
	// binding are the tasks whose scopes bind it: its own and its run's, with all above them.
	binding []model.Task
	// own are the ids of those whose grants it may use.
	own []string
	// declared is the nearest of them that was added on purpose, and so outlasts a
	// run or a prompt. root is the one that its limits are counted in.
	declared, root string
}

// lineageOf lets the run's task outrank the one that a caller names, so that
// naming another is no way out of a scope or a limit.
func (e *Engine) lineageOf(t txn, taskID string) (l lineage, err error) {
	ofRun, err := e.taskOfRun(t)
	if err != nil {
		return l, err
	}
	if taskID, err = t.claimedFor(taskID); err != nil {
		return l, err
	}
	if l.task = taskID; taskID == "" {
		l.task = ofRun
	}
	if l.binding, err = t.ensureTask(l.task, ofRun); err != nil {
		return l, err
	}
	own, counted := l.binding, l.binding
	if ofRun != "" && !slices.ContainsFunc(own, func(above model.Task) bool { return above.ID == ofRun }) {
		if counted, err = t.ancestry(ofRun); err != nil {
			return l, err
		}
		if l.binding = slices.Concat(own, counted); len(counted) > 0 && counted[0].Origin == model.Declared {
			own = counted
		}
	}
	for _, above := range own {
		if l.own = append(l.own, above.ID); l.declared == "" && above.Origin == model.Declared {
			l.declared = above.ID
		}
	}
	if len(counted) > 0 {
		if l.root = counted[len(counted)-1].ID; !slices.Contains(l.own, l.root) {
			l.own = append(l.own, l.root)
		}
	}
	return l, nil
}

// taskOfRun asks the lease, since the environment is the agent's to change.
func (e *Engine) taskOfRun(t txn) (string, error) {
	if t.epoch == 0 && e.brand == 0 {
		return "", nil
	}
	l, err := lease.Get(t.Tx, t.agent)
	if l.Phase == model.Released || t.epoch == 0 && l.Holder.Brand != uint64(e.brand) {
		return "", err
	}
	return l.Task, err
}

// ancestry lists a task and those above it, nearest first. It is empty if there is no such task.
func (t txn) ancestry(id string) (tasks []model.Task, err error) {
	for id != "" {
		found, err := task.Get(t.Tx, t.agent, id)
		if err != nil || found == nil {
			return tasks, err
		}
		tasks, id = append(tasks, *found), found.Parent
	}
	return tasks, nil
}

func (t txn) mustAncestry(id string) ([]model.Task, error) {
	tasks, err := t.ancestry(id)
	if err == nil && len(tasks) == 0 {
		err = noTask(id)
	}
	return tasks, err
}

func noTask(id string) error {
	return fmt.Errorf("there is no task %q.\nList them with: backstay task list", id)
}

// ensureTask lets a caller name a task without declaring it first, and returns its ancestry.
func (t txn) ensureTask(id, parent string) ([]model.Task, error) {
	tasks, err := t.ancestry(id)
	if err != nil || len(tasks) > 0 || id == "" {
		return tasks, err
	}
	// A slip in an id that backstay made up must not open a task with no scope.
	if made, _ := regexp.MatchString(`^(?i)t-[a-z0-9]{9,11}$`, id); made {
		return nil, noTask(id)
	}
	if err := t.openTask(&model.Task{ID: id, Origin: model.Declared, Parent: parent}); err != nil {
		return nil, err
	}
	return t.ancestry(id)
}

// subtree lists a task and all under it.
func (t txn) subtree(id string) ([]model.Task, error) {
	tasks, err := t.mustAncestry(id)
	tasks = firstN(tasks, 1)
	for i := 0; i < len(tasks) && err == nil; i++ {
		var children []model.Task
		children, err = task.Children(t.Tx, t.agent, tasks[i].ID)
		tasks = append(tasks, children...)
	}
	return tasks, err
}
