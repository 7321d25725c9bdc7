package engine

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"sync"
	"time"

	"github.com/backstay/backstay/internal/pure/handoff"
	"github.com/backstay/backstay/internal/pure/model"
)

// A keeper that has not been back within these times is taken to be gone.
const (
	residentReturns = 15 * time.Second
	onceReturns     = 10 * time.Minute
)

// Keeping is how to keep time.
type Keeping struct {
	// Once makes one pass, and returns its errors.
	Once bool
	// Passed is called after each look at the schedules. It must not block.
	Passed func()
	Tell   func(string)
}

// KeepTime does the periodic jobs until ctx ends. Each is called once a second, in a
// goroutine of its own so that a slow one delays no other, and must itself
// find out whether it is due: any number of processes may be keeping time.
func (e *Engine) KeepTime(ctx context.Context, k Keeping) error {
	jobs := []func(context.Context) error{
		func(ctx context.Context) error { return e.passSchedules(ctx, k) },
		e.checkDecayIfDue, e.KeepKeys, e.relayKeeper(),
		func(ctx context.Context) error { return e.keepPruned(ctx, k) },
	}
	failures := make([]error, len(jobs))
	var work sync.WaitGroup
	for i, job := range jobs {
		work.Go(func() { failures[i] = e.repeat(ctx, k, job) })
	}
	work.Wait()
	return errors.Join(failures...)
}

// repeat tells of a fault once, and not every second that it lasts.
func (e *Engine) repeat(ctx context.Context, k Keeping, job func(context.Context) error) error {
	for failing := false; ; {
		err := job(ctx)
		if k.Once {
			return err
		}
		// A restart moves the epoch under a pass, and a lost lease is told of elsewhere.
		if err != nil && !failing && ctx.Err() == nil && !errors.Is(err, model.ErrFenced) {
			k.Tell("upkeep has failed, and is tried again: " + err.Error())
		}
		failing = err != nil
		// Slots are whole seconds. A short sleep also notices a jump of the clock.
		if e.clock.Sleep(ctx, time.Second-time.Duration(e.clock.Now().Nanosecond())) != nil {
			return nil
		}
	}
}

// NeedsKeeper reports whether a schedule, a heartbeat deadline or a check for decay is pinned.
func (e *Engine) NeedsKeeper() bool {
	c := &e.pinned().Config
	return len(c.Schedules) > 0 || c.Heartbeat.Deadline > 0 || c.Decay.Scheduled()
}

func (e *Engine) passSchedules(ctx context.Context, k Keeping) error {
	if err := e.refresh(ctx); err != nil || !e.NeedsKeeper() {
		return err
	}
	mark, now := e.Files().Keeper(), e.clock.Now()
	if k.Once {
		mark = e.Files().KeeperOnce()
	}
	if err := cmp.Or(e.fireDue(ctx), e.watchHeartbeat(ctx)); err != nil {
		return err
	}
	if k.Passed != nil {
		k.Passed()
	}
	return touch(mark, now)
}

// lastKept says when time was last kept, and by when a keeper is to be back. It
// goes by files, since a write to the store every second would wear the disk.
func (e *Engine) lastKept(now time.Time) (at, expected time.Time) {
	for path, returns := range map[string]time.Duration{e.Files().Keeper(): residentReturns, e.Files().KeeperOnce(): onceReturns} {
		kept := stampOf(path)
		if kept.Sub(now) > residentReturns { // the clock has been put back since
			continue
		}
		if kept.After(at) {
			at = kept
		}
		if kept.Add(returns).After(expected) {
			expected = kept.Add(returns)
		}
	}
	return at, expected
}

func (e *Engine) keeperState(now time.Time) *handoff.Keeper {
	if !e.NeedsKeeper() {
		return nil
	}
	at, expected := e.lastKept(now)
	return &handoff.Keeper{At: at, Absent: now.After(expected)}
}

func (e *Engine) checkSchedules(ctx context.Context) (Health, string, error) {
	s, err := e.Timekeeping(ctx)
	if troubles := s.TimeTroubles(); troubles != "" {
		return Warning, troubles, err
	}
	return Well, s.TimeSummary(), err
}

// Timekeeping is the part of the situation that is about schedules and heartbeats.
func (e *Engine) Timekeeping(ctx context.Context) (s handoff.Situation, err error) {
	err = e.read(ctx, func(t txn) error {
		s = handoff.Situation{Agent: e.agent.Name, At: t.now}
		return e.timekeeping(t, &s)
	})
	return s, err
}

// timekeeping makes no query where nothing is pinned.
func (e *Engine) timekeeping(t txn, s *handoff.Situation) (err error) {
	s.Keeper = e.keeperState(t.now)
	if s.Schedules, err = e.scheduleViews(t); err != nil {
		return err
	}
	s.Heartbeat, err = e.heartbeatView(t)
	return err
}

func touch(path string, at time.Time) error {
	err := os.Chtimes(path, at, at)
	if errors.Is(err, fs.ErrNotExist) {
		err = cmp.Or(os.WriteFile(path, nil, 0o600), os.Chtimes(path, at, at))
	}
	return err
}

// stampOf is zero for a file that is missing, or was made and never touched.
func stampOf(path string) time.Time {
	info, err := os.Stat(path)
	if err != nil || info.ModTime().Unix() == 0 {
		return time.Time{}
	}
	return info.ModTime().UTC()
}
