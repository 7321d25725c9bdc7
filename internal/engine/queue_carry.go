package engine

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/backstay/backstay/internal/capabilities/debt"
	"github.com/backstay/backstay/internal/capabilities/ledger"
	"github.com/backstay/backstay/internal/capabilities/task"
	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/queue"
)

// luggage is what earlier tries have left of a queued task, in the records of the agents that made them.
type luggage struct {
	steps   []model.Step
	notes   []model.Note
	actions []carried
}

// carried is an action, with a transaction for the ledger that it is in.
type carried struct {
	model.Action
	from txn
}

// luggageOf only reads. obstacle says why this agent's record cannot take the task, if it cannot.
func (t txn) luggageOf(q *queue.Task) (l luggage, obstacle string, err error) {
	own, err := task.Get(t.Tx, t.agent, q.ID)
	standing, standingErr := task.Constraints(t.Tx, t.agent)
	switch err := cmp.Or(err, standingErr); {
	case err != nil:
		return l, "", err
	case own != nil && !own.Queued:
		return l, t.inForce.Name + " has a task of its own with that id", nil
	case own != nil && own.Undoing:
		return l, "it is half undone; finish that with: backstay compensate --task " + q.ID, nil
	case len(standing)+len(q.Constraints) > model.MaxConstraints:
		return l, t.inForce.Name + " has no room for its constraints", nil
	}
	for _, name := range slices.Backward(q.Agents) {
		theirs, ok, err := t.as(name)
		if ok {
			obstacle, err = t.gather(&l, theirs, q)
		}
		if err != nil || obstacle != "" {
			return l, obstacle, err
		}
	}
	return l, "", nil
}

// gather adds what one earlier agent has of a task.
func (t txn) gather(l *luggage, theirs txn, q *queue.Task) (obstacle string, err error) {
	had, err := task.Get(t.Tx, theirs.agent, q.ID)
	if err != nil || had == nil {
		return "", err
	}
	if last := q.Tries[len(q.Tries)-1]; last.Agent == theirs.inForce.Name {
		if last.Round == q.Round { // steps that led to a withdrawn result are to be taken again
			l.steps = had.Steps
		}
		l.notes, err = task.NotesOf(t.Tx, theirs.agent, q.ID, listWindow)
	}
	if err != nil || theirs.agent == t.agent || failpoint.Off(failpoint.Carry) {
		return "", err
	}
	steps, err := theirs.stepsOf(q.ID)
	for _, a := range slices.Backward(steps) {
		stands := a.State.Open() || a.State == model.Confirmed || a.State == model.Ended
		if !stands || slices.ContainsFunc(l.actions, func(c carried) bool { return c.Key == a.Key }) {
			continue
		}
		if obstacle, err := t.obstacleTo(a, theirs.inForce.Name); err != nil || obstacle != "" {
			return obstacle, err
		}
		l.actions = append(l.actions, carried{a, theirs})
	}
	return "", err
}

func (t txn) obstacleTo(a model.Action, from string) (string, error) {
	own, _, err := ledger.Get(t.Tx, t.agent, a.Key)
	switch {
	case a.OpenUndo != "":
		return fmt.Sprintf("%s is undoing %s; see: backstay status --agent %[1]s", from, a.Key), err
	case slices.Contains(own.Twins, from), own.State == model.Confirmed && own.Spec.Fingerprint == a.Spec.Fingerprint:
	case own.State.Open() || own.State == model.Confirmed || own.State == model.Waiting:
		return fmt.Sprintf("%s uses its key %s for an action of its own", t.inForce.Name, a.Key), err
	}
	return "", err
}

// openOwnCopy enters a claimed task in this agent's record, where its actions, steps and notes are kept.
func (t txn) openOwnCopy(q *queue.Task, l luggage) error {
	weight := model.Weight{By: q.By, Priority: q.Priority}
	own := model.Task{ID: q.ID, Goal: q.Goal, Origin: model.Declared, Status: model.TaskOpen, CreatedAt: t.now,
		Plan: model.Plan{Weight: weight, Steps: l.steps, StartedAt: t.now, Queued: true}}
	if err := task.Put(t.Tx, t.agent, own); err != nil {
		return err
	}
	notes := slices.DeleteFunc(l.notes, func(n model.Note) bool { return n.Kind == model.Said })
	for _, text := range slices.Backward(q.Constraints) {
		notes = append(notes, model.Note{Kind: model.Constraint, Task: q.ID, Text: text, Weight: weight})
	}
	kept, err := task.NotesOf(t.Tx, t.agent, q.ID, listWindow)
	for _, n := range slices.Backward(notes) {
		if err == nil && !slices.ContainsFunc(kept, func(k model.Note) bool { return k.Kind == n.Kind && k.Text == n.Text }) {
			kept, err = append(kept, n), t.addNote(&n)
		}
	}
	for i := 0; i < len(l.actions) && err == nil; i++ {
		err = t.twin(l.actions[i], q.ID)
	}
	if err != nil || len(q.Tries) == 1 {
		return err
	}
	return t.owe(model.Debt{Holder: runHolder(q.ID), Cause: model.Restarted})
}

// closeOwnCopy ends a task in the record of the agent whose try has just ended.
func (t txn) closeOwnCopy(q *queue.Task) error {
	last := q.Tries[len(q.Tries)-1]
	theirs, ok, err := t.as(last.Agent)
	if !ok {
		return err
	}
	own, err := task.Get(t.Tx, theirs.agent, q.ID)
	if err != nil || own == nil {
		return err
	}
	if own.Status = model.TaskRequeued; last.End == queue.Finished {
		own.Status = model.TaskDone
	}
	if theirs.agent != t.agent {
		_, err = theirs.log(model.EventTask, q.ID, "queue: "+q.ID+", "+last.Line())
	}
	return cmp.Or(err, task.Put(t.Tx, theirs.agent, *own), debt.Clear(t.Tx, theirs.agent, runHolder(q.ID)))
}
