package remote

import (
	"time"

	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/recovery"
)

const (
	ownerPause  = 200 * time.Millisecond
	orphanPause = time.Second
	maxPause    = 10 * time.Second
)

// Standing is what is known of an open action when a caller asks about it.
type Standing struct {
	Action model.Action
	Life   model.Life
	// Stale means that its owner's run has been replaced.
	Stale, CanProbe bool
	Seen            *Seen
}

// NextLook is nil once looking can teach nothing more. The action may then be repeated only if it is dead and idempotent.
func NextLook(s Standing, now time.Time) *Look {
	a, seen := s.Action, Seen{}
	if s.Seen != nil && s.Seen.Attempt == a.Attempt.Number {
		seen = *s.Seen
	}
	look := &Look{Trace: a.Attempt.Trace, Epoch: a.Attempt.Epoch, Claim: a.Attempt.Claim, Detached: a.Attempt.Result != "", At: now}
	settledAt := recovery.SettledAt(a)
	unproved := s.CanProbe && a.LastProbe != nil && a.LastProbe.Finding == model.Absent && !settledAt.IsZero()
	switch idempotent := recovery.Idempotent(a, now); {
	case s.Life != model.Dead && seen.Attempt == 0: // only the caller may be able to see that it is dead
	case s.Life == model.Attended && !s.Stale:
		look.Wait, look.Busy = MillisOf(ownerPause), true
	case s.CanProbe && seen.Finding == "", unproved && !now.Before(settledAt):
		look.Probe = true
	case s.Life == model.Dead && idempotent:
		return nil
	case unproved:
		look.Wait = MillisOf(min(settledAt.Sub(now), maxPause))
	case s.Life != model.Dead && (s.Life != model.Unseen || seen.Life != "") && (s.CanProbe || idempotent):
		look.Wait, look.Busy = MillisOf(orphanPause), true
	default:
		return nil
	}
	return look
}
