package engine

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/backstay/backstay/internal/capabilities/debt"
	"github.com/backstay/backstay/internal/capabilities/lease"
	"github.com/backstay/backstay/internal/capabilities/task"
	"github.com/backstay/backstay/internal/pure/handoff"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/plain"
	"github.com/backstay/backstay/internal/pure/score"
	"github.com/backstay/backstay/internal/storage/store"
	"github.com/backstay/backstay/internal/system/beacon"
	"github.com/backstay/backstay/internal/system/proc"
)

// Run is this process's hold on the agent's lease.
type Run struct {
	engine *Engine
	term   time.Duration
	// mu keeps a renewal from seeing a new epoch in the store before it is known here.
	mu sync.Mutex
	Hold
}

// Hold is what a supervisor knows of its lease.
type Hold struct {
	// Task stays the same across restarts, until the agent exits 0.
	Task string
	// Trace finds the processes of this run's agent.
	Trace model.Trace
	// Predecessor is the lease of a run that died without clearing up, if one did.
	Predecessor *model.Lease
	// Asked is when the lease was asked for, by this machine's monotonic clock.
	Asked time.Time
	// firstCrash is the epoch in which the present row of failures began.
	firstCrash int64
}

// Held gives it.
func (h *Hold) Held() *Hold { return h }

// StartRun takes the agent's lease for a term. While another run holds it, the
// error is model.ErrFenced. A holder that is dead is replaced at once.
func (e *Engine) StartRun(ctx context.Context, term time.Duration, taskID, command string) (*Run, error) {
	if err := e.checkName("task", taskID); err != nil {
		return nil, err
	}
	return e.startRun(ctx, term, func(t txn) (string, error) { return t.runTask(taskID, "run "+e.storable(command, 500)) })
}

func (e *Engine) runTrace() (model.Trace, error) {
	trace, err := e.ownTrace()
	trace.Marker, trace.From = "BACKSTAY_RUN="+trace.Beacon, trace.Owner.Start
	trace.Brand = uint64(brandFor(e.home, trace.Marker))
	return trace, err
}

func (e *Engine) startRun(ctx context.Context, term time.Duration, pickTask func(txn) (string, error)) (*Run, error) {
	trace, err := e.runTrace()
	if err != nil {
		return nil, err
	}
	return e.takeLease(ctx, term, trace, pickTask)
}

func (e *Engine) takeLease(ctx context.Context, term time.Duration, trace model.Trace, pickTask func(txn) (string, error)) (*Run, error) {
	// A standby asks often, and must not take the write lock from the holder to do so.
	if err := e.read(ctx, func(t txn) error { _, err := e.vacantLease(t); return err }); err != nil {
		return nil, err
	}
	r := &Run{engine: e, term: term, Hold: Hold{Trace: trace, Asked: time.Now()}}
	var epoch int64
	err := e.writeUnfenced(ctx, store.Durable, func(t txn) error {
		l, err := e.vacantLease(t)
		if err != nil {
			return err
		}
		detail := "run started"
		if r.Predecessor = nil; l.Phase != model.Released {
			detail = fmt.Sprintf("run took over from epoch %d, whose lease had expired", l.Epoch)
			if e.holderGone(l) {
				r.Predecessor, detail = &l, fmt.Sprintf("run took over from epoch %d, whose supervisor had died", l.Epoch)
			}
			if err := t.incidentNow(score.Takeover, score.Unaided); err != nil {
				return err
			}
		}
		// Nobody speaks for the last run's attempts any more, even for one that it had no time to vouch for.
		if t.epoch = l.Epoch; e.Distant() && l.Epoch > 0 {
			if err := t.vouchForRun(t.now); err != nil {
				return err
			}
		}
		epoch, t.epoch = l.Epoch+1, l.Epoch+1
		if r.Task, err = pickTask(t); err != nil {
			return err
		}
		return cmp.Or(t.oweIfResumed(l, r.Task), r.put(t, model.Active, detail))
	})
	if err != nil {
		return nil, err
	}
	e.epoch.Store(epoch)
	e.supervises.Store(true)
	e.task = r.Task
	return r, nil
}

func (e *Engine) vacantLease(t txn) (model.Lease, error) {
	l, err := lease.Get(t.Tx, t.agent)
	if err != nil || l.Phase == model.Released || t.now.After(l.ExpiresAt) || e.holderGone(l) {
		return l, err
	}
	return l, model.Refuse(model.ErrFenced, "%s is already running: process %d on %s holds epoch %d.\nStop that run, or wait behind it with: backstay run --standby",
		e.agent.Name, l.Holder.Owner.PID, plain.Line(l.Holder.Owner.Host), l.Epoch)
}

func (e *Engine) holderGone(l model.Lease) bool {
	if e.site != nil {
		return e.site.gone(l.Holder)
	}
	if l.Holder.Remote { // its trace is an agent's word, and a predecessor's processes are ended
		return false
	}
	holder := proc.Check(l.Holder.Owner)
	return holder == proc.Gone || holder == proc.Unseen && e.beacons.Look(l.Holder.Beacon) == beacon.Out
}

// runTask takes up the task of an interrupted run, so that a
// key such as digest-$BACKSTAY_TASK means the same after a crash.
func (t txn) runTask(named, goal string) (string, error) {
	if named != "" {
		own, err := t.ensureTask(named, "")
		if err != nil {
			return "", err
		}
		if own[0].Status == model.TaskCancelled || own[0].Status == model.TaskHanded {
			return "", mustBeOpen(own[0])
		}
		return named, t.reopen(own[0])
	}
	open, err := task.List(t.Tx, t.agent, model.TaskOpen, model.OfRun, 1)
	if err != nil {
		return "", err
	}
	if len(open) > 0 {
		return open[0].ID, nil
	}
	added := model.Task{ID: newID("t"), Goal: goal, Origin: model.OfRun}
	return added.ID, t.openTask(&added)
}

func (r *Run) put(t txn, phase model.Phase, detail string) error {
	if _, err := t.log(model.EventRun, r.Task, detail); err != nil {
		return err
	}
	return lease.Put(t.Tx, t.agent, model.Lease{Epoch: t.epoch, Phase: phase, ExpiresAt: t.now.Add(r.term), Holder: r.Trace, Task: r.Task})
}

// Epoch is the run's present epoch.
func (r *Run) Epoch() int64 { return r.engine.epoch.Load() }

// Renew extends the lease. The error is model.ErrFenced if another run has taken it.
func (r *Run) Renew(ctx context.Context) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	leave := false
	// A shared database that lost a renewal in a crash would let the lease go while its holder counts on it.
	err := r.engine.write(ctx, store.Durability(r.engine.Distant()), func(t txn) error {
		l, err := lease.Get(t.Tx, t.agent)
		if err != nil {
			return err
		}
		l.ExpiresAt = t.now.Add(r.term)
		leave, err = r.askedToLeave(t)
		return cmp.Or(err, lease.Put(t.Tx, t.agent, l), t.vouchForRun(l.ExpiresAt))
	})
	if err == nil && leave {
		return ErrAskedToLeave
	}
	return err
}

// Enter records what the run is doing, and why.
func (r *Run) Enter(ctx context.Context, phase model.Phase, detail string) error {
	return r.engine.write(ctx, store.Lazy, func(t txn) error { return r.put(t, phase, detail) })
}

// Restart moves to a new epoch, which fences anything left of the last start.
func (r *Run) Restart(ctx context.Context) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	err := r.engine.write(ctx, store.Durable, func(t txn) error {
		t.epoch++
		return cmp.Or(t.owe(model.Debt{Holder: runHolder(r.Task), Cause: model.Restarted}), r.put(t, model.Active, "agent restarted"))
	})
	if err == nil {
		r.engine.epoch.Add(1)
	}
	return err
}

// Release gives the lease up. If the agent finished, so has the run's own task,
// and halfDone says what worked and what did not unless all did.
func (r *Run) Release(ctx context.Context, finished bool, detail string) (halfDone string, err error) {
	err = r.engine.write(ctx, store.Durable, func(t txn) error {
		own, err := task.Get(t.Tx, t.agent, r.Task)
		if err == nil && finished && own != nil && own.Origin == model.OfRun && !own.Undoing {
			halfDone, err = r.engine.closeTask(t, r.Task)
		} else if err == nil {
			var report handoff.Report
			if report, err = r.engine.report(t, r.Task); report.Unfinished() {
				halfDone = report.Summary()
			}
		}
		return cmp.Or(err, debt.Clear(t.Tx, t.agent, runHolder(r.Task)), r.put(t, model.Released, detail))
	})
	return halfDone, err
}

// Orphaned stops a run whose supervisor has died from starting more actions.
func (e *Engine) Orphaned(ctx context.Context, epoch int64) error {
	return e.writeUnfenced(ctx, store.Lazy, func(t txn) error {
		l, err := lease.Get(t.Tx, t.agent)
		if err != nil || l.Epoch != epoch || l.Phase == model.Released {
			return err
		}
		l.Phase, t.epoch = model.Draining, epoch
		if _, err := t.log(model.EventRun, "", "the supervisor died"); err != nil {
			return err
		}
		return lease.Put(t.Tx, t.agent, l)
	})
}

// InFlight lists the keys of the actions that were dispatched under an epoch and
// that are still alive.
func (e *Engine) InFlight(ctx context.Context, epoch int64) (keys []string, err error) {
	var open []model.Action
	err = e.read(ctx, func(t txn) error {
		open, err = t.openActions()
		return err
	})
	for _, a := range open {
		if a.Attempt.Epoch != epoch || a.State != model.Running {
			continue
		}
		if life := e.life(a); life == model.Attended || life == model.Orphaned {
			keys = append(keys, a.Key)
		}
	}
	return keys, err
}
