package engine

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/backstay/backstay/internal/capabilities/backlog"
	"github.com/backstay/backstay/internal/capabilities/history"
	"github.com/backstay/backstay/internal/capabilities/ledger"
	"github.com/backstay/backstay/internal/capabilities/resilience"
	"github.com/backstay/backstay/internal/capabilities/task"
	"github.com/backstay/backstay/internal/pure/agenda"
	"github.com/backstay/backstay/internal/pure/dossier"
	"github.com/backstay/backstay/internal/pure/drill"
	"github.com/backstay/backstay/internal/pure/keylog"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/queue"
	"github.com/backstay/backstay/internal/pure/score"
)

// What is here only reads, and each read is bounded, however long the record is.

// Sieve picks events.
type Sieve = history.Sieve

// Timeline lists up to limit events from below one, or with 0 the latest, newest first. next is 0 after the last page.
func (e *Engine) Timeline(ctx context.Context, s Sieve, before int64, limit int) (events []model.Event, next int64, err error) {
	err = e.read(ctx, func(t txn) error {
		head, err := history.Head(t.Tx, t.agent)
		if before <= 0 || before > head {
			before = head + 1
		}
		if err == nil {
			events, next, err = history.Sift(t.Tx, t.agent, s, before, limit)
		}
		return err
	})
	return events, next, err
}

// Particulars gives what an action's log leaves out: what its caller said of it, and its recorded output.
func (e *Engine) Particulars(ctx context.Context, key string) (a model.Action, output []byte, err error) {
	err = e.read(ctx, func(t txn) error {
		if a, err = t.action(key); err == nil {
			output, err = ledger.Output(t.Tx, a)
		}
		return err
	})
	return a, output, err
}

// TaskGraph is the foremost open tasks, the latest closed ones, and those that they are under or after.
type TaskGraph struct {
	Tasks []agenda.Item
	// Queue is the same of the team's.
	Queue []queue.Task
	// More means that open ones were left out.
	More bool
}

// TaskGraph takes up to limit open tasks, and a quarter as many closed ones.
func (e *Engine) TaskGraph(ctx context.Context, limit int) (g TaskGraph, err error) {
	err = e.read(ctx, func(t txn) error {
		open, err := e.everyones(t, limit+1)
		closed, closedErr := t.latestClosed(limit / 4)
		if err = cmp.Or(err, closedErr); err != nil {
			return err
		}
		g = TaskGraph{Tasks: slices.Concat(firstN(open, limit), closed), More: len(open) > limit}
		for i := 0; i < len(g.Tasks) && len(g.Tasks) < 2*limit; i++ {
			for _, id := range append([]string{g.Tasks[i].Parent}, g.Tasks[i].After...) {
				if id == "" || slices.ContainsFunc(g.Tasks, func(known agenda.Item) bool { return known.ID == id }) {
					continue
				}
				if found, err := task.Get(t.Tx, t.agent, id); err != nil {
					return err
				} else if found != nil {
					g.Tasks = append(g.Tasks, agenda.Item{Task: *found})
				}
			}
		}
		queued, err := t.queuedIn(queue.Unfinished(), limit+1)
		done, doneErr := backlog.Newest(t.Tx, t.team(), queue.Done, limit/4)
		g.Queue, g.More = slices.Concat(firstN(queued, limit), done), g.More || len(queued) > limit
		return cmp.Or(err, doneErr)
	})
	return g, err
}

// latestClosed puts those that were declared first, or the requests of a busy host would hide them.
func (t txn) latestClosed(limit int) (closed []agenda.Item, err error) {
	for _, origins := range [][]model.TaskOrigin{{model.Declared, model.OfBoard}, {model.OfRun, model.OfRequest}} {
		var found []model.Task
		for _, origin := range origins {
			for _, status := range []model.TaskStatus{model.TaskDone, model.TaskPartial, model.TaskCompensated, model.TaskCancelled, model.TaskHanded} {
				some, listErr := task.List(t.Tx, t.agent, status, origin, limit)
				found, err = append(found, some...), cmp.Or(err, listErr)
			}
		}
		slices.SortFunc(found, func(a, b model.Task) int { return b.CreatedAt.Compare(a.CreatedAt) })
		for _, one := range firstN(found, limit-len(closed)) {
			closed = append(closed, agenda.Item{Task: one})
		}
	}
	return closed, err
}

// Resilience is the latest result of each drill, and the score as it has gone. The last of Course is the present.
type Resilience struct {
	Latest []drill.Recorded
	Course []score.Moment
}

// Resilience goes back over so many reports. Unlike Score it signs nothing, and so writes nothing.
func (e *Engine) Resilience(ctx context.Context, reports int) (r Resilience, err error) {
	err = e.read(ctx, func(t txn) error {
		var results []drill.Recorded
		for _, d := range slices.Concat(drill.Catalog(), t.config().Drill.Own()) {
			some, err := resilience.Results(t.Tx, t.agent, d.Name, reports+1)
			if results = append(results, some...); err != nil {
				return err
			}
		}
		incidents, incidentsErr := resilience.Incidents(t.Tx, t.agent, t.now)
		r.Course = score.Course(results, incidents, drilledRules(t.inForce.Pinned), reports, t.now)
		r.Latest, err = t.latestDrills()
		return cmp.Or(err, incidentsErr)
	})
	return r, err
}

// KeyHistory is the agent's own identity, with every event of its key log, oldest first.
type KeyHistory struct {
	dossier.Report
	Events []keylog.Event
}

// KeyHistory asks no relay. It is nil for an agent with no identity.
func (e *Engine) KeyHistory(ctx context.Context) (h *KeyHistory, err error) {
	err = e.read(ctx, func(t txn) error {
		s, err := e.selfIn(t)
		if err != nil {
			return err
		}
		var former dossier.Dossier
		if s.Inherits != "" {
			former, _ = e.dossier(t, s.Inherits) // without it the link is only a claim
		}
		view, err := e.identityView(t)
		if err != nil {
			return err
		}
		h = &KeyHistory{s.Report(former.Log, view.Relays, 0), s.History}
		if !e.homeless {
			h.Holding, h.Warnings = s.holding(), view.Warnings
		}
		return nil
	})
	if errors.Is(err, ErrNoIdentity) {
		return nil, nil
	}
	return h, err
}
