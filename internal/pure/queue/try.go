package queue

import (
	"fmt"
	"slices"
	"time"

	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/internal/pure/model"
)

// The pause after a failure doubles between these.
const firstPause, longestPause = 250 * time.Millisecond, time.Minute

// Begin starts the next try, under an epoch that only grows.
func (t *Task) Begin(try Try, upstream []Task, now time.Time) Claim {
	try.Epoch, try.Round, try.Basis = 1, t.Round, basisOf(upstream)
	if n := len(t.Tries); n > 0 {
		try.Epoch = t.Tries[n-1].Epoch + 1
	}
	try.StartedAt, try.ExpiresAt = now, now.Add(try.Lease)
	t.Tries = append(t.Tries[max(0, len(t.Tries)-keptTries+1):], try)
	t.Agents = append(slices.DeleteFunc(t.Agents, func(a string) bool { return a == try.Agent }), try.Agent)
	t.Awaits, t.NotBefore = nil, time.Time{}
	return Claim{t.ID, try.Epoch}
}

// End ends the live try, if there is one, and counts it if it was the task's fault.
// A final failure gives up the tries that are left on the present route.
func (t *Task) End(end End, why string, final bool, now time.Time) {
	live := t.Live()
	if live == nil {
		return
	}
	if live.End, live.Why = end, why; end != Failed && end != Died && end != Lapsed {
		return
	}
	switch t.Failures++; {
	case t.Failures < t.Limit && !final || failpoint.Off(failpoint.Parking):
		if end == Failed { // a worker that is gone is replaced at once
			t.NotBefore = now.Add(min(firstPause<<min(t.Failures-1, MaxTries), longestPause))
		}
	case !t.OnFallback && !t.Fallback.IsZero():
		t.OnFallback, t.Failures = true, 0
	default:
		t.Stop = Parked
	}
}

// Retry gives a task that was stopped all its tries again.
func (t *Task) Retry() {
	t.Stop, t.Failures, t.OnFallback, t.NotBefore, t.Awaits = "", 0, false, time.Time{}, nil
}

// Cancel stops a task that is no longer wanted.
func (t *Task) Cancel(now time.Time) {
	t.End(Revoked, "the task was cancelled", false, now)
	t.Stop = Cancelled
}

// Fence refuses a claim that does not hold the task. Expiry alone does not: a lease
// that nobody has noticed the end of, as after a laptop's sleep, is still its holder's.
func Fence(t *Task, agent string, c Claim) error {
	var try *Try
	if t != nil {
		try = t.Try(c.Epoch)
	}
	switch {
	case try == nil || try.Agent != agent:
		return model.Refuse(model.ErrFenced, "%s holds no claim %s.\nNothing was started or changed. See the tries with: backstay queue show %s", agent, c, c.Task)
	case try.End == "" || failpoint.Off(failpoint.ClaimFence):
		return nil
	}
	return model.Refuse(model.ErrFenced, "the claim %s is over: %s.\nNothing was started or changed. Stop, and leave the task to the queue.", c, try.Outcome())
}

// Outcome says how a try ended.
func (t Try) Outcome() string {
	switch t.End {
	case "":
		return "it is running"
	case Finished:
		return "it gave a result"
	case Failed:
		return "it failed: " + t.Why
	}
	return t.Why
}

// Abandoned says how the live try has ended if its worker is gone or silent, and gives "" if not.
func (t Try) Abandoned(gone bool, now time.Time) (End, string) {
	switch {
	case gone:
		return Died, fmt.Sprintf("its worker, process %d, died", t.Worker.Process.PID)
	case now.After(t.ExpiresAt):
		return Lapsed, "its worker stopped renewing the lease"
	}
	return "", ""
}
