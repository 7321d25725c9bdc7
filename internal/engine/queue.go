package engine

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/backstay/backstay/internal/capabilities/backlog"
	"github.com/backstay/backstay/internal/capabilities/escalation"
	"github.com/backstay/backstay/internal/capabilities/registry"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/queue"
)

// queued loads a task of the team's queue that must exist.
func (t txn) queued(id string) (*queue.Task, error) {
	if err := queue.CheckID(id); err != nil {
		return nil, err
	}
	q, err := backlog.Get(t.Tx, t.team(), id)
	if err == nil && q == nil {
		err = fmt.Errorf("the queue has no task %q.\nList them with: backstay queue list", id)
	}
	return q, err
}

func (t txn) upstreamOf(q *queue.Task) (upstream []queue.Task, err error) {
	for _, id := range q.After {
		u, err := t.queued(id)
		if err != nil {
			return nil, err
		}
		upstream = append(upstream, *u)
	}
	return upstream, nil
}

// as is the same transaction on behalf of another agent. ok is false if the store has none by that name.
func (t txn) as(name string) (theirs txn, ok bool, err error) {
	if name == t.inForce.Name {
		return t, true, nil
	}
	other, err := registry.ByName(t.Tx, name)
	if other == nil {
		return t, false, err
	}
	t.agent, t.inForce, t.epoch, t.claim = other.ID, other, 0, queue.Claim{}
	return t, true, err
}

// changeQueued is the one way in which a queued task changes state, so that it, the tasks
// that rest on it, their workers' own records and the open questions cannot disagree.
func (t txn) changeQueued(q *queue.Task, change func() (news string)) error {
	moved, err := t.settleQueued(q, change)
	if err != nil || !moved {
		return err
	}
	order, err := queue.InOrder(q.ID, func(id string) ([]string, error) { return backlog.Dependents(t.Tx, t.team(), id) })
	changed := map[string]bool{q.ID: true}
	for i := 0; i < len(order) && err == nil; i++ {
		var next *queue.Task
		if next, err = t.queued(order[i]); err == nil && slices.ContainsFunc(next.After, func(id string) bool { return changed[id] }) {
			changed[next.ID], err = t.settleQueued(next, func() string { return "" })
		}
	}
	return err
}

// settleQueued changes one task, and reports whether that matters to those after it.
func (t txn) settleQueued(q *queue.Task, change func() string) (moved bool, err error) {
	upstream, err := t.upstreamOf(q)
	if err != nil {
		return false, err
	}
	state, outlook, asked, wasLive := q.State, q.Outlook(), q.Asks(), q.Live() != nil
	news := change()
	if q.Settle(upstream, t.now); news == "" && q.State != state && (q.State == queue.Held || state == queue.Held) {
		news = string(q.State) + ": " + q.Line()
	}
	if news != "" {
		_, err = t.log(model.EventTask, q.ID, "queue: "+news)
	}
	if wasLive && q.Live() == nil {
		err = cmp.Or(err, t.closeOwnCopy(q))
	}
	if q.Asks() != asked {
		err = cmp.Or(err, t.askAbout(q))
	}
	return q.Outlook() != outlook, cmp.Or(err, backlog.Put(t.Tx, t.team(), *q))
}

// askAbout withdraws a task's last question, and raises the one that is due now, if any.
func (t txn) askAbout(q *queue.Task) error {
	if theirs, old, err := t.openQuestion(q.Question); err != nil {
		return err
	} else if old != nil {
		if err := theirs.conclude(old, model.Answer{Option: model.Withdrawn, Note: "the task has changed, and is " + string(q.State)}, nil); err != nil {
			return err
		}
	}
	if q.Question = nil; q.Asks() == "" {
		return nil
	}
	texts, err := t.resultTexts(q.ID, q.Rivals())
	owner, _, ownerErr := t.as(q.Owner)
	if err := cmp.Or(err, ownerErr); err != nil {
		return err
	}
	if owner.team() != t.team() { // it has left, and its answer would not find the task
		owner = t
	}
	question := q.Ask(texts)
	err = owner.raise(&question)
	q.Question = &queue.Question{Agent: owner.inForce.Name, ID: question.ID}
	return err
}

// openQuestion finds one that can still be answered, with a transaction for the agent that has it.
func (t txn) openQuestion(named *queue.Question) (txn, *model.Escalation, error) {
	if named == nil {
		return t, nil, nil
	}
	theirs, ok, err := t.as(named.Agent)
	if !ok {
		return t, nil, err
	}
	q, err := escalation.Get(t.Tx, theirs.agent, named.ID)
	if q == nil || q.Answer != nil || q.Lapsed(t.now) {
		return t, nil, err
	}
	return theirs, q, err
}

func (t txn) resultTexts(id string, results []queue.Result) (texts map[int]string, err error) {
	texts = map[int]string{}
	for i := 0; i < len(results) && err == nil; i++ {
		texts[results[i].Number], err = backlog.Text(t.Tx, t.team(), id, results[i].Number)
	}
	return texts, err
}

// answerQueued does what a person has said of a parked or disputed task, once the question is concluded.
func (t txn) answerQueued(asked model.Escalation) error {
	if !t.across {
		return errAcross
	}
	q, err := backlog.Get(t.Tx, t.team(), asked.Task)
	if err != nil || q == nil || q.Question == nil || q.Question.ID != asked.ID {
		return err // the question came from a backup, or from a team that the agent has left
	}
	answer := asked.Answer
	return t.changeQueued(q, func() string {
		number, notNumber := strconv.Atoi(answer.Option)
		switch {
		case notNumber == nil:
			q.Choose(number)
		case answer.Option == model.CancelTask:
			q.Cancel(t.now)
		case q.Stop == queue.Disputed:
			q.Reopen(answer.By + " rejected all of its results")
		default:
			q.Retry()
		}
		return fmt.Sprintf("%s answered %s on %s", answer.By, answer.Option, q.ID)
	})
}
