// Package recovery decides, from recorded facts alone, what may safely be done
// with an action. It never turns unknown into failed or confirmed without evidence.
package recovery

import (
	"fmt"
	"time"

	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/plain"
	"github.com/backstay/backstay/internal/pure/shell"
)

// Move is the kind of a safe next step.
type Move string

// The moves.
const (
	None   Move = "none"    // it is done
	Run    Move = "run"     // it has no effect standing, and may run
	Wait   Move = "wait"    // an attempt is in flight, or its owner will retry
	Probe  Move = "probe"   // a probe can settle it
	Repeat Move = "repeat"  // it is idempotent under its stored key
	Check  Move = "check"   // a watched call: the agent should look before repeating
	Ask    Move = "resolve" // only a person can settle it
	Decide Move = "approve" // a person must allow it
	Stop   Move = "stop"    // it was refused, and is not to be tried as it is
)

// Step is what may safely be done with an action.
type Step struct {
	Move   Move
	Advice string
}

// Next says what may safely be done with an action, given only what is recorded
// and what can be seen of its latest attempt.
func Next(a model.Action, life model.Life, now time.Time) Step {
	switch {
	case a.State == model.Confirmed && a.OpenUndo != "":
		return Step{Wait, "it may have been undone; settle " + a.OpenUndo + " before you rely on it or repeat it"}
	case a.State == model.Ended && a.Kind == model.Guarded:
		return Step{Check, "its call came back, but proves nothing either way; check before repeating it"}
	case a.State == model.Confirmed || a.State == model.Ended:
		return Step{None, "done; do not repeat it"}
	case a.State == model.Waiting && a.Wait.Approved:
		return Step{Run, "it is approved; repeat the call unchanged"}
	case a.State == model.Waiting:
		return Step{Decide, "do not try another way; a person decides with: backstay approve " + a.Wait.Question}
	case a.State == model.Denied:
		return Step{Stop, "it did not happen; do not try it in another way"}
	case a.State == model.Expired && a.Wait != nil:
		return Step{Run, "it did not happen; repeating the call asks again"}
	case RetryPending(a, now):
		return Step{Wait, "wait: backstay will try again in " + plain.Span(a.Attempt.RetryAt.Sub(now))}
	case a.State == model.Compensated:
		return Step{Run, "it was undone; safe to run again"}
	case !a.State.Open():
		return Step{Run, "it did not happen; safe to run again"}
	case life == model.Attended:
		return Step{Wait, "wait: it is still running"}
	case life == model.Orphaned:
		return Step{Wait, "wait: a process that it started is still running"}
	case a.Kind == model.Watched, a.Spec.Resumable():
		return Step{Check, "check whether it took effect before repeating it"}
	case life == model.Dead && Idempotent(a, now):
		return Step{Repeat, "safe to run again under the same key: it is idempotent"}
	}
	return unknownStep(a, life, now)
}

func unknownStep(a model.Action, life model.Life, now time.Time) Step {
	how := "backstay reconcile"
	if a.Spec.Probe != nil && a.Spec.Probe.CallerOnly {
		how = "the same call again, which holds the probe"
	}
	switch last := a.LastProbe; {
	case a.Spec.Probe == nil || last != nil && (last.Finding == model.CannotTell || a.Spec.Settle == nil || life == model.Unseen || keyLost(a)):
		return Step{Ask, "do not repeat it; a person should check, then: " + ResolveCommand(a.Key)}
	case last != nil && now.Before(SettledAt(a)):
		return Step{Probe, fmt.Sprintf("do not repeat it; not found yet, but it may still land. In %s: %s", plain.Span(SettledAt(a).Sub(now)), how)}
	}
	return Step{Probe, "do not repeat it; probe it with: " + how}
}

// ResolveCommand is what a person types to settle the action. Pasted whole it is
// a syntax error, where confirmed|failed would be a pipe that confirms.
func ResolveCommand(key string) string {
	if key != "" && key[0] == '-' {
		return "backstay resolve --as confirmed (or --as failed) -- " + shell.Join([]string{key})
	}
	return "backstay resolve " + shell.Join([]string{key}) + " --as confirmed (or --as failed)"
}

// Idempotent reports whether the service still remembers the stored key. Only
// what was declared before the doubt arose counts.
func Idempotent(a model.Action, now time.Time) bool {
	return a.Spec.IdempotentFor > 0 && now.Sub(a.KeyFirstUsed) < a.Spec.IdempotentFor
}

// SettledAt is the earliest start of a probe whose empty read proves absence.
// It is zero while no probe can prove that.
func SettledAt(a model.Action) time.Time {
	if a.Spec.Settle == nil || a.Attempt.DeadAt.IsZero() || keyLost(a) {
		return time.Time{}
	}
	return a.Attempt.DeadAt.Add(*a.Spec.Settle)
}

const (
	// retryGrace is how long past its time a planned retry stays its owner's.
	retryGrace = 2 * time.Second
	// RetryDeadline is how late a planned retry may be, as after a laptop's sleep.
	RetryDeadline = 10 * time.Minute
)

// RetryPending reports whether the latest attempt's owner is about to try again.
func RetryPending(a model.Action, now time.Time) bool {
	return !a.Attempt.RetryAt.IsZero() && now.Before(a.Attempt.RetryAt.Add(retryGrace))
}

// retryOverdue reports whether a planned retry is too late to be sent.
func retryOverdue(a model.Action, now time.Time) bool {
	return !a.Attempt.RetryAt.IsZero() && now.Sub(a.Attempt.RetryAt) > RetryDeadline
}
