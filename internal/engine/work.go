package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/backstay/backstay/internal/capabilities/task"
	"github.com/backstay/backstay/internal/pure/agenda"
	"github.com/backstay/backstay/internal/pure/handoff"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/permit"
	"github.com/backstay/backstay/internal/storage/store"
)

// FinishTask closes a task, and says what worked in it and what did not. An agent
// closes one whose action has failed or is unknown only by owning that it is partial.
func (e *Engine) FinishTask(ctx context.Context, id string, partial bool) (report handoff.Report, err error) {
	if !partial {
		if err := e.refuseClaim(ctx, id); err != nil {
			return report, err
		}
	}
	err = e.write(ctx, store.Durable, func(t txn) error {
		if _, err := e.closeTask(t, id); err != nil {
			return err
		}
		report, err = e.report(t, id)
		return cmp.Or(err, t.reviewConflicts())
	})
	return report, err
}

// TaskList is the open tasks in their order.
type TaskList struct {
	Tasks []agenda.Item `json:"tasks"`
	// Board says why the board's tasks may be out of date.
	Board string `json:"board,omitempty"`
}

// Tasks lists the open tasks of every window.
func (e *Engine) Tasks(ctx context.Context) (list TaskList, err error) {
	err = e.read(ctx, func(t txn) error {
		if list.Tasks, err = e.everyones(t, listWindow); err == nil {
			list.Board, err = e.boardTrouble(t)
		}
		return err
	})
	return list, err
}

// ShowTask returns all that is on record of a task.
func (e *Engine) ShowTask(ctx context.Context, id string) (d handoff.TaskDetail, err error) {
	err = e.read(ctx, func(t txn) error {
		d = handoff.TaskDetail{Constraints: []model.Note{}, Notes: []model.Note{}}
		if d.Report, err = e.report(t, id); err != nil {
			return err
		}
		if d.Waits, err = e.waitsOf(t, id); err != nil {
			return err
		}
		notes, err := task.NotesOf(t.Tx, t.agent, id, listWindow)
		for _, n := range slices.Backward(notes) {
			if n.Kind == model.Constraint {
				d.Constraints = append(d.Constraints, n)
			} else if n.Kind != model.Said {
				d.Notes = append(d.Notes, n)
			}
		}
		return err
	})
	return d, err
}

func (e *Engine) userText(what, text string) (string, error) {
	switch text = strings.TrimSpace(text); {
	case text == "":
		return "", errors.New("the " + what + " is empty.\nGive it as one quoted argument")
	case len(text) > model.MaxTextBytes:
		return "", fmt.Errorf("the %s is %d bytes long, and the limit is %d.\nKeep the text in a file, and name the file here", what, len(text), model.MaxTextBytes)
	}
	return e.storable(text, model.MaxTextBytes), nil
}

func (t txn) openTask(added *model.Task) error {
	var above []model.Task
	if added.Parent != "" {
		var err error
		if above, err = t.mustAncestry(added.Parent); err != nil {
			return err
		}
	}
	if len(above) >= model.MaxTaskDepth {
		return fmt.Errorf("tasks nest %d deep at most.\nGive this one a parent further up", model.MaxTaskDepth)
	}
	if err := permit.CheckScope(added.Scope, above); err != nil {
		return err
	}
	added.Status, added.CreatedAt = model.TaskOpen, t.now
	added.By, added.Priority = cmp.Or(added.By, model.ByAgent), cmp.Or(added.Priority, model.Normal)
	return t.putTask(added, strings.TrimSpace("opened "+added.ID+" "+added.Goal))
}

// reopen takes up a task that had been given up.
func (t txn) reopen(ended model.Task) error {
	if ended.Status != model.TaskCompensated && ended.Status != model.TaskPartial {
		return nil
	}
	ended.Status = model.TaskOpen
	_, err := t.log(model.EventTask, ended.ID, "reopened "+ended.ID)
	return cmp.Or(err, task.Put(t.Tx, t.agent, ended))
}

// closeTask ends a task. If it is not all done, it returns what worked and what did not.
func (e *Engine) closeTask(t txn, id string) (halfDone string, err error) {
	found, err := task.Get(t.Tx, t.agent, id)
	if err != nil || found == nil || found.Status == model.TaskDone || found.Status == model.TaskCancelled || found.Status == model.TaskHanded {
		return "", err
	}
	report, err := e.report(t, id)
	if err != nil {
		return "", err
	}
	// One that ended half done is done once its last unknown has been confirmed.
	if found.Status != model.TaskOpen && (found.Status == model.TaskCompensated || report.Unfinished() || report.Undone() > 0) {
		return report.Summary(), nil
	}
	if found.Undoing {
		return report.Summary(), t.endUndoing(id)
	}
	detail := "finished " + id
	if found.Status = model.TaskDone; report.Unfinished() {
		found.Status, halfDone = model.TaskPartial, report.Summary()
		detail = id + " ended half done: " + halfDone
		err = t.news(model.TopicHalfDone, id, "A task ended half done", append([]string{"Goal", found.Goal}, report.Fields()...)...)
	}
	_, logErr := t.log(model.EventTask, id, detail)
	return halfDone, cmp.Or(err, logErr, task.Put(t.Tx, t.agent, *found))
}

func (t txn) openTasks(limitEach int) ([]model.Task, error) {
	tasks := []model.Task{}
	for _, origin := range []model.TaskOrigin{model.Declared, model.OfRun, model.OfSchedule, model.OfBoard, model.OfRequest} {
		found, err := task.List(t.Tx, t.agent, model.TaskOpen, origin, limitEach)
		if err != nil {
			return nil, err
		}
		tasks = append(tasks, found...)
	}
	slices.SortStableFunc(tasks, func(a, b model.Task) int { return b.CreatedAt.Compare(a.CreatedAt) })
	return tasks, nil
}
