package engine

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/backstay/backstay/internal/capabilities/task"
	"github.com/backstay/backstay/internal/pure/agenda"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/storage/store"
)

// NewTask is a task as a caller asks for it. Only Goal is needed.
type NewTask struct {
	// ID makes a repeat return the task that the first call added.
	ID          string   `json:"id,omitempty"`
	Goal        string   `json:"goal" required:"true"`
	Parent      string   `json:"parent,omitempty"`
	Scope       []string `json:"scope,omitempty"`
	After       []string `json:"after,omitempty"`
	Steps       []string `json:"steps,omitempty"`
	Constraints []string `json:"constraints,omitempty"`
	model.Weight
}

// AddTask declares a task. One that a run's agent adds is under the run's task,
// unless it names another parent.
func (e *Engine) AddTask(ctx context.Context, asked NewTask) (added model.Task, err error) {
	worded, constraints, err := e.wordTask(ctx, asked)
	if err != nil {
		return added, err
	}
	err = e.write(ctx, store.Durable, func(t txn) error {
		added = worded
		if fresh, err := e.placeTask(t, &added); err != nil || !fresh {
			return err
		}
		for _, constraint := range constraints {
			if err := t.addNote(&constraint); err != nil {
				return err
			}
		}
		return cmp.Or(t.checkAfter(added, added.After), t.reviewAfter(added))
	})
	return added, err
}

// placeTask stores a task, or loads it if it was added before.
func (e *Engine) placeTask(t txn, added *model.Task) (fresh bool, err error) {
	found, err := task.Get(t.Tx, t.agent, added.ID)
	ofRun, runErr := e.taskOfRun(t)
	switch err := cmp.Or(err, runErr); {
	case err != nil:
		return false, err
	case found == nil:
		added.Parent = cmp.Or(added.Parent, t.claim.Task, ofRun)
		return true, t.openTask(added)
	case found.Goal == added.Goal && slices.Equal(found.Scope, added.Scope):
		*added = *found
		return false, nil
	case found.Goal == "" && found.Status == model.TaskOpen && len(found.Steps)+len(found.After)+len(added.Scope) == 0 && cmp.Or(added.Parent, found.Parent) == found.Parent:
		// So far it was only named, as by run --task.
		added.StartedAt = found.StartedAt
		found.Goal, found.Plan = added.Goal, added.Plan
		*added = *found
		return true, t.putTask(added, "described "+added.ID+" "+added.Goal)
	}
	return false, fmt.Errorf("the id %q belongs to a task with another goal, parent or scope.\nChoose another, or look at it with: backstay task show", added.ID)
}

// wordTask checks a new task's texts, and takes out of them what must not be stored.
func (e *Engine) wordTask(ctx context.Context, asked NewTask) (added model.Task, constraints []model.Note, err error) {
	added = model.Task{ID: cmp.Or(asked.ID, newID("t")), Origin: model.Declared, Parent: asked.Parent, Scope: asked.Scope}
	added.After = slices.Compact(slices.Sorted(slices.Values(asked.After)))
	if strings.HasPrefix(added.ID, agenda.BoardPrefix) {
		return added, nil, fmt.Errorf("ids that begin with %q are the board's.\nChoose another", agenda.BoardPrefix)
	}
	added.Weight, err = e.weightOf(ctx, asked.Weight)
	goal, goalErr := e.userText("goal", asked.Goal)
	added.Goal, err = goal, cmp.Or(err, goalErr, e.checkName("id", added.ID))
	for _, entry := range asked.Scope {
		err = cmp.Or(err, e.checkName("scope", entry))
	}
	for _, text := range asked.Steps {
		text, textErr := e.userText("step", text)
		_, fresh, stepErr := agenda.Advance(&added.Plan, model.Step{Text: text, State: model.StepPending})
		if err = cmp.Or(err, textErr, stepErr); err == nil && !fresh {
			err = fmt.Errorf("the step %q is given twice, and steps are known by their text.\nWord each one differently", text)
		}
	}
	for _, text := range asked.Constraints {
		// The subject is the task's alone, or its constraints would conflict with each other.
		note, noteErr := e.wordNote(model.Note{Kind: model.Constraint, Task: added.ID, Text: text, Weight: model.Weight{By: added.By, Priority: added.Priority}})
		constraints, err = append(constraints, note), cmp.Or(err, noteErr)
	}
	return added, constraints, err
}

// checkAfter refuses the new dependencies of a stored task if one is missing or closes a cycle.
func (t txn) checkAfter(waiter model.Task, fresh []string) error {
	if len(waiter.After) > model.MaxAfter {
		return fmt.Errorf("a task can be after %d others at most.\nPut those under one parent, and wait for that", model.MaxAfter)
	}
	for _, id := range fresh {
		seen := map[string]bool{}
		for queue := []string{id}; len(queue) > 0; queue = queue[1:] {
			needs, err := t.needs(queue[0])
			if err != nil {
				return err
			}
			if slices.Contains(needs, id) {
				return fmt.Errorf("%q cannot be after %q, which would then wait for itself.\nSee what waits for what with: backstay task list", waiter.ID, id)
			}
			for _, need := range needs {
				if !seen[need] {
					seen[need], queue = true, append(queue, need)
				}
			}
		}
	}
	return nil
}

// needs lists what comes before a task's end: its subtasks, and all that it or a task above it is after.
func (t txn) needs(id string) (ids []string, err error) {
	line, err := t.mustAncestry(id)
	if err != nil {
		return nil, err
	}
	for _, above := range line {
		ids = append(ids, above.After...)
	}
	children, err := task.OpenChildren(t.Tx, t.agent, id, listWindow)
	for _, child := range children {
		ids = append(ids, child.ID)
	}
	return ids, err
}
