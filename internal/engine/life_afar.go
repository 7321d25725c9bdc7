package engine

import (
	"cmp"
	"context"
	"time"

	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/storage/store"
	"github.com/backstay/backstay/internal/system/proc"
)

const (
	// silenceAllowed is how long an owner that cannot be seen counts as there after its last word.
	silenceAllowed = 30 * time.Second
	// hookedSilence is longer, as a hook is gone while its call runs, and nothing speaks for the host outside a run.
	hookedSilence = 10 * time.Minute
	attendEvery   = silenceAllowed / 3
)

// lifeAfar is for an attempt whose processes cannot be looked at. Silence never shows it dead, only that nobody may report on it.
func lifeAfar(at model.Attempt, now time.Time) model.Life {
	allowed := silenceAllowed
	if at.Call != nil && !at.Call.Relayed && at.Epoch == 0 {
		allowed = hookedSilence
	}
	if !at.Detached && !at.Unseen && now.Before(cmp.Or(at.HeardUntil, at.StartedAt.Add(allowed))) {
		return model.Attended
	}
	return model.Unseen
}

// lifeOfRemote is for an attempt that came through the API. Its processes may be another user's,
// whose marks cannot be read from here, so only one that is no more than its owner is looked for.
func (e *Engine) lifeOfRemote(at model.Attempt) model.Life {
	owner := proc.Unseen
	if at.Trace.Marker == "" && at.Trace.Owner.Boot == proc.Self().Boot {
		owner = proc.Check(at.Trace.Owner)
	}
	if owner == proc.Gone {
		return model.Dead
	}
	return lifeAfar(at, e.clock.Now())
}

// vouchForRun has the attempts of a run count as attended for as long as its lease lasts.
func (t txn) vouchForRun(until time.Time) error {
	open, err := t.openActions()
	for i := 0; i < len(open) && err == nil; i++ {
		if a := &open[i]; a.State == model.Running && a.Attempt.Epoch == t.epoch && !a.Attempt.Detached {
			a.Attempt.HeardUntil = until
			err = t.keep(a)
		}
	}
	return err
}

// attend notes that the owner of an attempt is still there.
func (e *Engine) attend(ctx context.Context, key string, is func(model.Attempt) bool) error {
	return e.writeUnfenced(ctx, store.Lazy, func(t txn) error {
		a, err := t.action(key)
		if err != nil || a.State != model.Running || a.Attempt.Detached || !is(a.Attempt) {
			return err
		}
		a.Attempt.HeardUntil = t.now.Add(silenceAllowed)
		return t.keep(&a)
	})
}

// repeatedly calls speak at intervals until stop is called. A short attempt starts no goroutine.
func repeatedly(speak func()) (stop func()) {
	stopped := make(chan struct{})
	first := time.AfterFunc(attendEvery, func() {
		for {
			speak()
			select {
			case <-stopped:
				return
			case <-time.After(attendEvery):
			}
		}
	})
	return func() {
		first.Stop()
		close(stopped)
	}
}
