package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/backstay/backstay/internal/capabilities/lease"
	"github.com/backstay/backstay/internal/pure/handoff"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/remote"
)

const shortestTerm, longestTerm = 50 * time.Millisecond, 24 * time.Hour

func checkTerm(term time.Duration) error {
	if term < shortestTerm || term > longestTerm {
		return fmt.Errorf("a lease of %s is not from %s to %s.\nGive one such as 15s, and renew it", term, shortestTerm, longestTerm)
	}
	return nil
}

// StartRemoteRun is StartRun for a supervisor on another machine, which the gate holds too.
func (e *Engine) StartRemoteRun(ctx context.Context, term time.Duration, taskID, command string, holder model.Trace) (*Run, error) {
	if err := cmp.Or(checkTerm(term), e.checkName("task", taskID), e.RequireGate(ctx)); err != nil {
		return nil, err
	}
	holder.Remote = true
	return e.takeLease(ctx, term, holder, func(t txn) (string, error) { return t.runTask(taskID, "run "+e.storable(command, 500)) })
}

// Rejoin gives the run of the caller's epoch. If that has been replaced, whatever it writes is refused.
func (e *Engine) Rejoin(ctx context.Context, term time.Duration, holder string) (*Run, error) {
	if !e.InRun() {
		return nil, errors.New("this is for a run, and the request has no epoch.\nSend the one that starting the run gave, as Backstay-Epoch")
	}
	r := &Run{engine: e, term: term}
	return r, cmp.Or(checkTerm(term), e.read(ctx, func(t txn) error {
		l, err := lease.Get(t.Tx, t.agent)
		r.Task, r.Trace = l.Task, l.Holder
		r.Trace.Beacon = cmp.Or(holder, r.Trace.Beacon)
		return err
	}))
}

// gone is the caller's word on a lease's holder, which only its own machine can give.
func (s *site) gone(holder model.Trace) bool {
	trace, _ := json.Marshal(model.Trace{Owner: holder.Owner, Beacon: holder.Beacon})
	return s.ask(remote.Gone, "", string(trace)).Code == 0
}

// Worded is a run's brief, and what its supervisor is to say of it if the agent must acknowledge it.
func (r *Run) Worded(ctx context.Context, restart bool) (brief, restored string, err error) {
	s, err := r.Brief(ctx, restart)
	if err != nil {
		return "", "", err
	}
	if len(s.Owed) > 0 {
		restored = s.Restored()
	}
	return handoff.Brief(s), restored, nil
}

// RunTrace is how others on this machine can see that this process, and its agent, are there.
func (l *Local) RunTrace() (model.Trace, error) { return l.e.runTrace() }

// BrandWorker is the engine's.
func (l *Local) BrandWorker() { l.e.BrandWorker() }

// Lives reports whether a process of the attempt in a reply is still there.
func (l *Local) Lives(ctx context.Context, r remote.Reply) bool {
	r.Look.Probe, r.Look.Wait = false, 0
	seen, err := l.See(ctx, "", r, nil)
	return err == nil && slices.Contains([]remote.Life{remote.Attended, remote.Orphaned}, seen.Life)
}
