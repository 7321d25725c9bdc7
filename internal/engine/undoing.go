package engine

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/backstay/backstay/internal/capabilities/task"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/plain"
	"github.com/backstay/backstay/internal/pure/recovery"
)

// beginUndoing closes a task to new actions, unless it has ended with nothing left to undo.
func (t txn) beginUndoing(id string, steps []model.Action) error {
	tasks, err := t.mustAncestry(id)
	if err != nil || tasks[0].Undoing {
		return err
	}
	standing := slices.ContainsFunc(steps, func(a model.Action) bool {
		return a.State == model.Confirmed && (a.CrossedBy == "" || recovery.Undoable(a))
	})
	if !standing && tasks[0].Status != model.TaskOpen && !slices.ContainsFunc(steps, isWaiting) {
		return nil
	}
	for _, a := range steps {
		if !isWaiting(a) {
			continue
		}
		recovery.Settle(&a, model.Expired, "its task was undone")
		if err := cmp.Or(t.save(&a, change{kind: model.EventObserved, detail: a.Basis}), t.abandon(a.Key, a.Wait, a.Basis)); err != nil {
			return err
		}
	}
	tasks[0].Undoing, tasks[0].Status = true, model.TaskOpen
	_, err = t.log(model.EventTask, id, "began to undo "+id)
	return cmp.Or(err, task.Put(t.Tx, t.agent, tasks[0]))
}

func isWaiting(a model.Action) bool { return a.State == model.Waiting }

// endUndoing closes a task that was being undone, with those under it, and tells
// people what still stands. The undo of one action has no task, and ends nothing.
func (t txn) endUndoing(id string) error {
	if id == "" {
		return nil
	}
	tasks, err := t.subtree(id)
	if err != nil || !tasks[0].Undoing {
		return err
	}
	for i := range tasks {
		if err := t.giveUpTask(&tasks[i]); err != nil {
			return err
		}
	}
	report, err := t.recordedReport(id)
	if err != nil {
		return err
	}
	topic, title := model.TopicCompensated, "A task was undone"
	if report.Standing() > 0 {
		topic, title = model.TopicHalfDone, fmt.Sprintf("A task was undone in part: %s", plain.Count(report.Standing(), "effect still stands", "effects still stand"))
	}
	_, err = t.log(model.EventTask, id, fmt.Sprintf("%s is %s: %s", id, tasks[0].Status, report.Summary()))
	return cmp.Or(err, t.news(topic, id, title, report.Fields()...))
}

// giveUpTask leaves a finished subtask that the undoing never reached as it was.
func (t txn) giveUpTask(ended *model.Task) error {
	report, err := t.recordedReport(ended.ID)
	if err != nil || ended.Status == model.TaskDone && report.Undone() == 0 {
		return err
	}
	if ended.Undoing, ended.Status = false, model.TaskCompensated; report.Standing() > 0 {
		ended.Status = model.TaskPartial
	}
	return cmp.Or(task.Put(t.Tx, t.agent, *ended), t.withdrawMoot(ended.ID, "its task was given up"))
}

// withdrawMoot ends the questions on how to go on with a task, or with its undoing.
func (t txn) withdrawMoot(id, why string) error {
	open, err := t.openQuestions()
	for i := 0; i < len(open) && err == nil; i++ {
		q := &open[i]
		if q.Trigger == model.TopicFailedTwice && q.Task == id || q.Trigger == model.TopicIrreversible && q.GrantTask == id {
			err = t.conclude(q, model.Answer{Option: model.Withdrawn, Note: why}, nil)
		}
	}
	return err
}
