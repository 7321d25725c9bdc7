package recovery_test

import (
	"testing"
	"time"

	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/recovery"
)

func TestOnlyALaterEpochFencesAnAttemptOff(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*model.Action)
		want   bool
	}{
		"an earlier epoch":       {func(*model.Action) {}, true},
		"unknown":                {func(a *model.Action) { a.State = model.Unknown }, true},
		"the same epoch":         {func(a *model.Action) { a.Attempt.Epoch = 5 }, false},
		"outside a run":          {func(a *model.Action) { a.Attempt.Epoch = 0 }, false},
		"no fence":               {func(a *model.Action) { a.Spec.Fence = nil }, false},
		"a fence with no record": {func(a *model.Action) { a.Spec.Fence.CallerOnly = true }, false},
		"dead already":           {func(a *model.Action) { a.Attempt.DeadAt = time.Unix(1, 0) }, false},
		"settled":                {func(a *model.Action) { a.State = model.Confirmed }, false},
	} {
		var a model.Action
		a.State, a.Attempt.Epoch, a.Spec.Fence = model.Running, 4, &model.Script{Text: "./raise"}
		if c.change(&a); recovery.Fenceable(a, 5) != c.want {
			t.Errorf("%s: want %v", name, c.want)
		}
	}
}
