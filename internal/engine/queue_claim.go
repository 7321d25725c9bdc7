package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/backstay/backstay/internal/capabilities/backlog"
	"github.com/backstay/backstay/internal/capabilities/lease"
	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/queue"
	"github.com/backstay/backstay/internal/storage/store"
	"github.com/backstay/backstay/internal/system/proc"
)

// Claiming asks for the next task.
type Claiming struct {
	// Lease is how long the claim lasts without a renewal. Zero is the default.
	Lease  time.Duration `json:"lease_ns,omitempty"`
	Worker queue.Worker  `json:"worker,omitzero"`
}

// Claimed is what came of that.
type Claimed struct {
	// Assignment is nil if there was nothing to take.
	Assignment *queue.Assignment `json:"assignment"`
	// More means that some task of the team is running, or is ready and waits for no person.
	More bool `json:"more"`
	// Passed says why this agent could not take what was meant for it.
	Passed []string `json:"passed,omitempty"`
	// Orphans are the tries whose workers were found dead, and whose commands may still run.
	Orphans []Orphan `json:"orphans,omitempty"`
}

// Orphan is a try whose worker has died.
type Orphan struct {
	Claim  string       `json:"claim"`
	Worker queue.Worker `json:"worker"`
}

// ClaimNext takes the first task that is ready for this agent, with all that its earlier tries have done.
// On the way it ends the tries of workers that are dead or silent. It does not wait.
func (e *Engine) ClaimNext(ctx context.Context, c Claiming) (got Claimed, err error) {
	c.Lease = cmp.Or(c.Lease, queue.DefaultLease)
	if err := cmp.Or(checkClaiming(c), e.refresh(ctx)); err != nil {
		return got, err
	}
	// Idle workers ask often, and must not take the write lock to do so.
	due := false
	err = e.read(ctx, func(t txn) error {
		t.claim, got = queue.Claim{}, Claimed{}
		abandoned, err := t.abandonedTries()
		next, pickErr := t.pickQueued(&got)
		due = len(abandoned) > 0 || next != nil
		return cmp.Or(t.fence(lease.FenceDispatch), err, pickErr)
	})
	if err != nil || !due {
		return got, err
	}
	err = e.writeAcrossUnclaimed(ctx, store.Durable, func(t txn) error {
		got = Claimed{}
		if err := cmp.Or(t.fence(lease.FenceDispatch), t.reap(&got)); err != nil {
			return err
		}
		next, err := t.pickQueued(&got)
		if err != nil || next == nil {
			return err
		}
		got.Assignment, err = t.take(next, c)
		failpoint.Hit(failpoint.InsideClaim)
		return err
	})
	if err != nil {
		return Claimed{}, err
	}
	return got, nil
}

func checkClaiming(c Claiming) error {
	if c.Lease < queue.MinLease || c.Lease > queue.MaxLease {
		return fmt.Errorf("a lease of %s is not from %s to %s.\nGive one such as 15s, and renew it", c.Lease, queue.MinLease, queue.MaxLease)
	}
	if p := c.Worker.Process; c.Worker.Mark != "" && queue.CheckID(c.Worker.Mark) != nil || len(p.Host+p.Boot+p.Namespace) > model.MaxKeyBytes {
		return errors.New("the worker's mark is not a short word, or its process is not one.\nLeave the worker out, and the lease alone will free the task")
	}
	return nil
}

// abandoned is a running task, with how its try has ended.
type abandoned struct {
	id  string
	end queue.End
	why string
}

func (t txn) abandonedTries() (found []abandoned, err error) {
	running, err := backlog.Doubtful(t.Tx, t.team(), proc.Self().Host, t.now)
	for _, q := range running {
		worker := q.Live().Worker.Process
		if end, why := q.Live().Abandoned(worker.PID != 0 && proc.Check(worker) == proc.Gone, t.now); end != "" {
			found = append(found, abandoned{q.ID, end, why})
		}
	}
	return found, err
}

func (t txn) reap(got *Claimed) error {
	found, err := t.abandonedTries()
	for _, a := range found {
		q, err := t.queued(a.id)
		if err != nil {
			return err
		}
		try := q.Tries[len(q.Tries)-1]
		if a.end == queue.Died {
			got.Orphans = append(got.Orphans, Orphan{queue.Claim{Task: q.ID, Epoch: try.Epoch}.String(), try.Worker})
		}
		if err := t.endTry(q, a.end, a.why, false); err != nil {
			return err
		}
	}
	return err
}

func (t txn) endTry(q *queue.Task, end queue.End, why string, final bool) error {
	return t.changeQueued(q, func() string {
		q.End(end, why, final, t.now)
		return q.ID + ", " + q.Tries[len(q.Tries)-1].Line()
	})
}

// pickQueued finds the first task that this agent may take now.
func (t txn) pickQueued(got *Claimed) (best *queue.Task, err error) {
	pause, err := t.pause()
	routes, routesErr := backlog.Routes(t.Tx, t.team())
	running, runningErr := backlog.InState(t.Tx, t.team(), queue.Running, 1)
	if err := cmp.Or(err, routesErr, runningErr); err != nil {
		return nil, err
	}
	if got.More = len(running) > 0; pause != nil {
		got.Passed = append(got.Passed, t.inForce.Name+" is paused, so it takes no task. Let it go on with: backstay resume")
	}
	for _, route := range routes {
		if pause != nil || !route.Admits(t.inForce.Name, t.config().Team.Can) {
			got.More = true
			continue
		}
		q, err := t.firstOn(route, got)
		if err != nil {
			return nil, err
		}
		if q != nil && (best == nil || cmp.Or(cmp.Compare(best.Urgency.Rank(), q.Urgency.Rank()), q.AddedAt.Compare(best.AddedAt)) < 0) {
			best = q
		}
	}
	return best, nil
}

// firstOn reads a few tasks of a route, and all of them only if none of those will do.
func (t txn) firstOn(route queue.Route, got *Claimed) (*queue.Task, error) {
	seen := map[string]bool{}
	for _, window := range []int{4, queue.MaxUnfinished} {
		ready, err := backlog.Ready(t.Tx, t.team(), route, window)
		for i := 0; i < len(ready) && err == nil; i++ {
			var ok bool
			if q := &ready[i]; !seen[q.ID] {
				if ok, err = t.mayTake(q, got); ok {
					return q, err
				}
				seen[q.ID] = true
			}
		}
		if err != nil || len(ready) < window {
			return nil, err
		}
	}
	return nil, nil
}

func (t txn) mayTake(q *queue.Task, got *Claimed) (bool, error) {
	if _, asked, err := t.openQuestion(q.Awaits); err != nil || asked != nil {
		return false, err
	}
	if got.More = true; t.now.Before(q.NotBefore) {
		return false, nil
	}
	_, obstacle, err := t.luggageOf(q)
	if obstacle != "" && len(got.Passed) < queueShown {
		got.Passed = append(got.Passed, q.ID+" is left to other agents: "+obstacle)
	}
	return obstacle == "" && err == nil, err
}

// take starts a try. The task and what it has done change hands in the one transaction.
func (t txn) take(q *queue.Task, c Claiming) (*queue.Assignment, error) {
	l, _, err := t.luggageOf(q)
	upstream, upstreamErr := t.upstreamOf(q)
	if err := cmp.Or(err, upstreamErr); err != nil {
		return nil, err
	}
	err = t.changeQueued(q, func() string {
		return "claimed " + q.Begin(queue.Try{Agent: t.inForce.Name, Worker: c.Worker, Lease: c.Lease}, upstream, t.now).String()
	})
	if err := cmp.Or(err, t.openOwnCopy(q, l)); err != nil {
		return nil, err
	}
	return t.assignment(q)
}
