package supervisor

import (
	"context"
	"errors"
	"time"

	"github.com/backstay/backstay/internal/engine"
	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/system/proc"
)

// errCutOff ends a tenure whose lease could not be renewed in time.
var errCutOff = errors.New("the lease could not be renewed in time")

// retryEvery is the time between two tries at a lease.
func (s *supervisor) retryEvery() time.Duration { return min(s.Lease/8, 100*time.Millisecond) }

// renew also hears of a handover, and goes on renewing while that is carried out.
func (s *supervisor) renew(ctx context.Context, renewed chan<- time.Time) {
	sent := s.run.Held().Asked
	defer s.renewing.Store(nil)
	for warned := false; sleep(ctx, max(time.Until(sent.Add(s.Lease/3)), s.retryEvery())) == nil; {
		now := time.Now()
		s.renewing.Store(&now)
		err := s.run.Renew(ctx)
		if errors.Is(err, engine.ErrAskedToLeave) {
			s.stops.stop(err)
			err = nil
		}
		switch {
		case errors.Is(err, model.ErrFenced):
			s.stops.stop(s.lostLease())
			return
		case err == nil:
			sent = now
			select {
			case renewed <- sent:
			default:
			}
		case !warned && ctx.Err() == nil:
			s.Tell("the lease could not be renewed: " + err.Error())
		}
		warned = err != nil
		s.renewing.Store(nil)
	}
}

// watchLease has the agent gone before a lease in a shared database can pass to another machine.
// The database set the lease's end after the renewal was sent, so a term counted from the sending
// is over first, whatever either clock shows. It waits for no store, and for no action.
func (s *supervisor) watchLease(ctx context.Context, renewed <-chan time.Time) {
	if !s.agent.Distant() || failpoint.Off(failpoint.SelfStop) {
		return
	}
	// The last quarter is half for SIGTERM, and half a margin for SIGKILL and for clocks that differ in rate.
	due := s.run.Held().Asked.Add(s.Lease * 3 / 4)
	for time.Now().Before(due) {
		select {
		case <-ctx.Done():
			return
		case sent := <-renewed:
			due = sent.Add(s.Lease * 3 / 4)
		case <-time.After(time.Until(due)):
		}
	}
	s.cutOff.Store(true)
	s.stops.stop(errCutOff)
	s.stops.hurry()
	end := func(grace time.Duration) {
		if family := s.family.Load(); family != nil {
			proc.End(ctx, *family, grace)
		}
	}
	end(min(s.Grace, time.Until(due.Add(s.Lease/8))))
	close(s.ended)
	s.Tell("the agent is stopped, as " + errCutOff.Error() + ". Waiting for the store.")
	for sleep(ctx, s.retryEvery()) == nil {
		end(0) // it may have been about to start
	}
}
