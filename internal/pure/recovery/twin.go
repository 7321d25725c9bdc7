package recovery

import (
	"cmp"

	"github.com/backstay/backstay/internal/pure/model"
)

// SameAttempt reports whether two ledgers speak of one dispatch. Each numbers them for itself.
func SameAttempt(a, b model.Attempt) bool {
	return a.StartedAt.Equal(b.StartedAt) && a.Trace.Owner == b.Trace.Owner && a.Trace.Beacon == b.Trace.Beacon
}

// Lags reports whether an action has yet to learn what its twin in another ledger knows.
// That one agent was refused or kept waiting says nothing of the effect.
func Lags(own, twin model.Action) bool {
	if twin.Wait != nil || twin.State == model.Denied {
		return false
	}
	// A twin that has missed a result, as after a restore, must not take it back.
	if own.State == model.Confirmed && !own.OnWord && twin.State != model.Compensated {
		return false
	}
	a, b := own.Attempt, twin.Attempt
	return own.State != twin.State || own.OnWord != twin.OnWord || !SameAttempt(a, b) || a.Trace != b.Trace ||
		a.Result != b.Result || a.Detached != b.Detached || !a.DeadAt.Equal(b.DeadAt) || !a.HeardUntil.Equal(b.HeardUntil)
}

// Mirror makes an action say what its twin does, which is in the ledger of the agent home.
// Probes, undos and approvals stay with the agent that gave them. What was promised of
// an attempt, its settle time and its idempotency key, goes along.
func Mirror(own *model.Action, twin model.Action, home int64) {
	at, mine := twin.Attempt, own.Attempt
	if SameAttempt(mine, at) {
		at.Number, at.Epoch, at.Home, at.Permits, at.Counted = mine.Number, mine.Epoch, mine.Home, mine.Permits, mine.Counted
	} else {
		at.Number, at.Epoch, at.Home, at.Permits, at.Counted = max(at.Number, mine.Number+1), 0, cmp.Or(at.Home, home), nil, false
		own.LastProbe, own.Waived = nil, false
	}
	spec := twin.Spec
	if own.Spec.Fingerprint != spec.Fingerprint {
		own.Spec = model.Spec{Fingerprint: spec.Fingerprint, Command: spec.Command, Content: spec.Content, Irreversible: spec.Irreversible, Costly: spec.Costly}
	}
	if own.Spec.Probe == nil && spec.Probe != nil {
		own.Spec.Probe = &model.Script{Text: spec.Probe.Text, CallerOnly: true}
	}
	own.Spec.Settle, own.Spec.IdempotentFor = LongerSettle(own.Spec.Settle, spec.Settle), spec.IdempotentFor
	own.State, own.Attempt, own.Basis, own.OnWord, own.Output, own.Wait = twin.State, at, twin.Basis, twin.OnWord, twin.Output, nil
	own.IdempotencyKey, own.KeyFirstUsed, own.DoubtSince = twin.IdempotencyKey, twin.KeyFirstUsed, twin.DoubtSince
}
