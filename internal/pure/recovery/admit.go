package recovery

import (
	"time"

	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/internal/pure/model"
)

// Verdict is the answer to "may this keyed action run now?".
type Verdict int

// The verdicts.
const (
	Dispatch   Verdict = iota
	Replay             // it is confirmed
	Conflict           // the key names another effect
	Unsettled          // it is in flight or unknown
	Overdue            // the caller's own retry is too late to send
	HalfUndone         // it happened, and may have been undone since
)

// Claim is what a caller brings to a key that is already in the record.
type Claim struct {
	Fingerprint, Name, Target string
	// Owns is the number of the attempt that this caller made last, if any.
	Owns int
	// Probed means that the caller has looked for the effect, or has no probe.
	Probed bool
}

// Admit decides a claim on a recorded action.
func Admit(a model.Action, c Claim, now time.Time) Verdict {
	bound := a.State.Open() || a.State == model.Confirmed
	own := c.Owns == a.Attempt.Number
	switch {
	case bound && differs(a, c):
		return Conflict
	case a.State == model.Confirmed && a.OpenUndo != "":
		return HalfUndone
	case a.State == model.Confirmed:
		return Replay
	case own && retryOverdue(a, now):
		return Overdue
	case !own && RetryPending(a, now):
		return Unsettled
	case !a.State.Open() || failpoint.Off(failpoint.NoBlindRepeat):
		return Dispatch
	case c.Probed && !a.Attempt.DeadAt.IsZero() && Idempotent(a, now):
		return Dispatch
	}
	return Unsettled
}

func differs(a model.Action, c Claim) bool {
	contradicts := func(recorded, claimed string) bool { return recorded != "" && claimed != "" && recorded != claimed }
	return a.Spec.Fingerprint != c.Fingerprint || contradicts(a.Name, c.Name) || contradicts(a.Target, c.Target)
}
