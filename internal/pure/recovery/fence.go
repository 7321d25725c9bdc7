package recovery

import "github.com/backstay/backstay/internal/pure/model"

// Fenceable reports whether a fence at an epoch would shut out an attempt that may still write.
// One made outside a run has no epoch, so no fence is known to stop it.
func Fenceable(a model.Action, epoch int64) bool {
	at := a.Attempt
	return a.State.Open() && at.DeadAt.IsZero() && a.Spec.Fence != nil && !a.Spec.Fence.CallerOnly && at.Epoch > 0 && at.Epoch < epoch
}
