package engine

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/backstay/backstay/internal/capabilities/backlog"
	"github.com/backstay/backstay/internal/pure/handoff"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/queue"
)

// QueueQuery asks for the unfinished tasks, and up to Last that are done and as many that are cancelled.
type QueueQuery struct {
	Last int `json:"last,omitempty"`
}

// QueueList has the tasks that need attention first, and those that are ready in the order in which they are taken.
type QueueList struct {
	Tasks []queue.Task `json:"tasks"`
}

// ListQueue lists the team's queue.
func (e *Engine) ListQueue(ctx context.Context, query QueueQuery) (list QueueList, err error) {
	if query.Last < 0 || query.Last > queue.MaxUnfinished {
		return list, fmt.Errorf("from 0 to %d finished tasks can be listed.\nLook at an older one with: backstay queue show", queue.MaxUnfinished)
	}
	err = e.read(ctx, func(t txn) (err error) {
		list.Tasks, err = t.queuedIn(queue.Unfinished(), queue.MaxUnfinished)
		for _, state := range []queue.State{queue.Done, queue.Cancelled} {
			found, foundErr := backlog.Newest(t.Tx, t.team(), state, query.Last)
			list.Tasks, err = append(list.Tasks, found...), cmp.Or(err, foundErr)
		}
		return err
	})
	return list, err
}

func (t txn) queuedIn(states []queue.State, limitEach int) ([]queue.Task, error) {
	tasks := []queue.Task{}
	for _, state := range states {
		found, err := backlog.InState(t.Tx, t.team(), state, limitEach)
		if err != nil {
			return nil, err
		}
		tasks = append(tasks, found...)
	}
	return tasks, nil
}

// ShowQueued returns all that is on record of a queued task.
func (e *Engine) ShowQueued(ctx context.Context, id string) (d queue.Detail, err error) {
	err = e.read(ctx, func(t txn) error {
		q, err := t.queued(id)
		if err != nil {
			return err
		}
		d.Task = *q
		if d.Input, err = backlog.Text(t.Tx, t.team(), id, backlog.Input); err == nil {
			d.Texts, err = t.resultTexts(id, q.Results)
		}
		return err
	})
	return d, err
}

// assignment is what the live try of a task is told.
func (t txn) assignment(q *queue.Task) (*queue.Assignment, error) {
	epoch := q.Live().Epoch
	a := &queue.Assignment{
		Claim: queue.Claim{Task: q.ID, Epoch: epoch}.String(), Task: q.ID, Epoch: epoch, Goal: q.Goal, Constraints: append([]string{}, q.Constraints...),
		InputRedacted: q.InputRedacted, Results: []queue.Upstream{}, Earlier: slices.Clone(q.Tries[:len(q.Tries)-1]), Fallback: q.OnFallback, Reopened: q.Reopened,
	}
	upstream, err := t.upstreamOf(q)
	for _, u := range upstream {
		if r := u.Standing(); r != nil {
			text, textErr := backlog.Text(t.Tx, t.team(), u.ID, r.Number)
			a.Results, err = append(a.Results, queue.Upstream{Task: u.ID, Text: text, Redacted: r.Redacted}), cmp.Or(err, textErr)
		}
	}
	if err == nil {
		a.Input, err = backlog.Text(t.Tx, t.team(), q.ID, backlog.Input)
	}
	return a, err
}

// queueShown is how many tasks of each state a status names.
const queueShown = 5

// queueNews adds where the team's queue stands, and what the caller holds of it.
func (t txn) queueNews(s *handoff.Situation) error {
	counts, err := backlog.Counts(t.Tx, t.team())
	if err != nil || len(counts) == 0 {
		return err
	}
	s.Queue = &queue.Summary{Counts: counts}
	if s.Queue.Tasks, err = t.queuedIn([]queue.State{queue.Disputed, queue.Parked, queue.Held, queue.Running}, queueShown); err != nil || t.claim.Task == "" {
		return err
	}
	q, err := backlog.Get(t.Tx, t.team(), t.claim.Task)
	if err == nil && queue.Fence(q, t.inForce.Name, t.claim) == nil && q.Live() != nil {
		s.Claim, err = t.assignment(q)
	}
	return err
}

// dropOthersConstraints takes out of a brief what binds only the agent's other workers.
func (t txn) dropOthersConstraints(s *handoff.Situation) (err error) {
	s.Constraints = slices.DeleteFunc(s.Constraints, func(c handoff.Instruction) bool {
		line, lineErr := t.ancestry(c.Task)
		err = cmp.Or(err, lineErr)
		return slices.ContainsFunc(line, func(above model.Task) bool { return above.Queued && above.ID != t.claim.Task })
	})
	return err
}
