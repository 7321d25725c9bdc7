package supervisor

import (
	"context"
	"errors"
	"time"

	"github.com/backstay/backstay/internal/engine"
	"github.com/backstay/backstay/internal/pure/backoff"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/plain"
)

const (
	// shareEvery is how often a run looks for something to share, and a standby for something to fetch.
	shareEvery = time.Second
	// lastShareWithin bounds the checkpoint at the end of a run.
	lastShareWithin = 5 * time.Minute
)

// arrive is done once a tenure. Until then the workspace is not the agent's, and nothing of it is saved.
func (s *supervisor) arrive() error {
	if s.engine == nil || s.hasArrived() {
		return nil
	}
	defer s.allow(longStep)()
	told, err := s.direct.Arrive(s.stops.soft, s.KeepFiles)
	if err != nil {
		return err
	}
	for _, line := range told {
		s.Tell(line)
	}
	s.KeepFiles = false // it was a person's word on the files of that moment
	close(s.arrived)
	return nil
}

func (s *supervisor) hasArrived() bool {
	select {
	case <-s.arrived:
		return true
	default:
		return false
	}
}

// onceArrived delays work that takes the workspace for the agent's.
func (s *supervisor) onceArrived(work func(context.Context)) func(context.Context) {
	return func(ctx context.Context) {
		select {
		case <-s.arrived:
			work(ctx)
		case <-ctx.Done():
		}
	}
}

// keepSharing spends at most a fifth of the time on it, however large the workspace is.
func (s *supervisor) keepSharing(ctx context.Context, saver *engine.Saver) {
	for failures, delay := 0, s.retryEvery(); sleep(ctx, delay) == nil; {
		began := time.Now()
		err := saver.Pass(ctx)
		delay = min(max(shareEvery, 4*time.Since(began)), max(shareEvery, s.engine.Config().Checkpoints.Interval()))
		switch {
		case err == nil:
			failures = 0
		case ctx.Err() != nil || errors.Is(err, model.ErrFenced) || errors.Is(err, model.ErrStore): // the renewal reports these
		default:
			if failures++; failures == 1 {
				s.Tell("checkpoints are not being shared, so a standby would start from older files: " + err.Error())
			}
			delay = max(delay, backoff.Delay(failures, shareEvery, maxBackoff))
		}
	}
}

// shareLast saves the workspace as the agent left it.
func (s *supervisor) shareLast(saver *engine.Saver, cause error) error {
	if !s.hasArrived() || s.cutOff.Load() || errors.Is(cause, model.ErrFenced) {
		return nil
	}
	ctx, cancel := context.WithTimeout(s.stops.hard, lastShareWithin)
	defer cancel()
	err := saver.Finish(ctx)
	if err != nil && !errors.Is(err, model.ErrFenced) {
		s.Tell("the last checkpoint could not be shared, so another machine would start from older files: " + err.Error())
	}
	return err
}

// standBy does for the holder what only this machine can, and gets ready to take over.
func (s *supervisor) standBy(ctx context.Context) {
	if !s.agent.Distant() {
		return
	}
	defer background(ctx, func(ctx context.Context) {
		for delay := s.retryEvery(); sleep(ctx, delay) == nil; delay = shareEvery {
			_ = s.agent.RecordOwnDead(ctx) // the next pass tries again
		}
	})()
	if s.engine == nil {
		<-ctx.Done()
		return
	}
	warmer := s.engine.Warmer()
	for warned, delay := false, s.retryEvery(); sleep(ctx, delay) == nil; delay = shareEvery {
		err := warmer.Pass(ctx)
		failed := err != nil && ctx.Err() == nil && !errors.Is(err, model.ErrStore)
		if failed && !warned {
			s.Tell("the holder's checkpoints cannot be fetched, so a takeover may fail: " + err.Error())
		}
		warned = failed
	}
}

// comeBack waits until the store is in reach, and gives up the lease if that is still this run's.
func (s *supervisor) comeBack(ctx context.Context) error {
	for {
		_, err := s.run.Release(ctx, false, "run stopped: "+errCutOff.Error())
		if !errors.Is(err, model.ErrStore) {
			return nil
		}
		if err := s.rest(ctx, s.retryEvery()); err != nil {
			return err
		}
	}
}

// awaitSuccessor leaves the lease to a standby for one lease time.
func (s *supervisor) awaitSuccessor(ctx context.Context) (taken bool) {
	for end := time.Now().Add(max(s.Lease, time.Second)); time.Now().Before(end) && s.rest(ctx, s.retryEvery()) == nil; {
		if taken, _ := s.run.Succeeded(ctx); taken {
			return true
		}
	}
	return false
}

// goOn decides, once a tenure is over, whether this process tries for another.
// If not, the error is what the run ends with.
func (s *supervisor) goOn(cause error) (again bool, err error) {
	if s.kept && !s.cutOff.Load() {
		s.run.Held().Asked, s.run.Held().Predecessor = time.Now(), nil
		if s.run.Restart(s.stops.soft) == nil {
			return true, nil
		}
		cause = errCutOff
	}
	s.kept = false
	ctx, leaving := s.stops.soft, errors.Is(cause, engine.ErrAskedToLeave)
	lost := errors.Is(cause, errCutOff) || errors.Is(cause, model.ErrFenced) && s.agent.Distant()
	if !leaving && !lost {
		return false, cause
	}
	if errors.Is(cause, errCutOff) {
		if err := s.comeBack(ctx); err != nil {
			return false, err
		}
		s.Tell("the store is in reach again.")
	}
	fenced := s.lostLease()
	s.run.StepDown()
	for errors.Is(s.agent.RecordOwnDead(ctx), model.ErrStore) {
		if err := s.rest(ctx, s.retryEvery()); err != nil {
			return false, err
		}
	}
	switch taken, _ := s.run.Succeeded(ctx); {
	case s.Firing && !leaving:
		return false, fenced
	case leaving && (s.Firing || s.awaitSuccessor(ctx)):
		s.Tell("the agent has been handed over")
		return s.Standby, nil
	case leaving:
		s.staying = "no standby took over within " + plain.Span(max(s.Lease, time.Second))
	case taken && !s.Standby:
		return false, fenced
	}
	return ctx.Err() == nil, context.Cause(ctx)
}
