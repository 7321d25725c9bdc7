package supervisor

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/backstay/backstay/internal/engine"
	"github.com/backstay/backstay/internal/pure/model"
)

const (
	reconcileEvery = 2 * time.Second
	// personEvery is how often a waiting run looks for a person's answer.
	personEvery = 250 * time.Millisecond
)

func (s *supervisor) reconcileLoop(ctx context.Context) {
	for delay := reconcileEvery; sleep(ctx, delay) == nil; {
		found, _ := s.reconciler.Pass(ctx) // the renewal reports a store that fails
		if delay = reconcileEvery; !found.Due.IsZero() {
			delay = min(delay, max(time.Until(found.Due.Add(-found.Skew)), 10*time.Millisecond))
		}
	}
}

// waitOutRefusal holds the restart back while it would only meet the same
// refusal. It reports whether the restart is a person's doing, and so counts as no failure:
// it waited for them, or the agent was stopped on purpose.
func (s *supervisor) waitOutRefusal(f *failure) (waited bool, err error) {
	if err := s.gaveUp(); err != nil || f.exit == nil || f.exit.Signal != 0 {
		return isOrdered(f.err), err
	}
	code := f.exit.Code
	obstacle, err := s.run.Obstacle(s.stops.soft, code == model.ExitUnknown || code == model.ExitApproval || code == model.ExitBreaker)
	if err != nil {
		return false, context.Cause(s.stops.soft)
	}
	// An answer that came before the exit is as good as one that was waited for.
	waited, err = s.waitOut(obstacle, firstLine(f.err)+", and waits")
	return waited || obstacle.Answered, err
}

// gaveUp ends a run whose task was undone, also while its agent was down.
func (s *supervisor) gaveUp() error {
	if !s.run.GaveUp(s.stops.soft) {
		return nil
	}
	return model.Refuse(model.ErrBreaker, "the agent's task was given up, so it is not restarted.\nSee what stands with: backstay task show %s", s.run.Held().Task)
}

func (s *supervisor) waitOut(obstacle engine.Obstacle, lead string) (waited bool, err error) {
	ctx := s.stops.soft
	for told := (engine.Holdup{}); ; waited = true {
		if obstacle.Key != "" || waited {
			_ = s.settle(ctx)
		}
		holdup, err := s.agent.Holdup(ctx, obstacle)
		// This comes second, as the no that ends a holdup can end the task with it.
		if err := s.gaveUp(); err != nil {
			return waited, err
		}
		switch {
		case errors.Is(err, model.ErrStore) && (waited || obstacle.Key != ""): // the renewal reports it
		case err != nil || holdup.For == "":
			if waited && ctx.Err() == nil {
				s.Tell(told.On + " no longer holds the agent up; restarting")
			}
			return waited, context.Cause(ctx)
		case holdup.For != told.For || holdup.On != told.On:
			told = holdup
			_ = s.run.Enter(ctx, model.Held, "waiting for "+told.For+" on "+told.On)
			s.Tell(lead + " for " + told.For + ".\n" + strings.TrimSpace(told.Advice))
		}
		if err := s.rest(ctx, personEvery); err != nil {
			return true, err
		}
	}
}

// pointless gives the reason why a restart could not help, if there is one. A
// refusal gets one restart, so that the agent can read it in its brief.
func (s *supervisor) pointless(f *failure, refusedBefore bool) error {
	if f.exit != nil && f.exit.Code == model.ExitApproval && refusedBefore {
		return model.Refuse(model.ErrApproval, "%v again, and nobody has a question to answer, so it is not restarted.\nSee what was refused with: backstay status", f.err)
	}
	return nil
}
