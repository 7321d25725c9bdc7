package recovery

import (
	"testing"
	"time"

	"github.com/backstay/backstay/internal/pure/model"
)

func TestATwinGetsWhatWasPromisedAndNothingThatItCouldRunOrSpend(t *testing.T) {
	first := model.Action{State: model.Running, Record: model.Record{
		IdempotencyKey: "k",
		Spec:           model.Spec{Fingerprint: "f", Settle: new(time.Minute), IdempotentFor: time.Hour, Probe: &model.Script{Text: "look"}, Undo: &model.Script{Text: "undo"}},
		Attempt:        model.Attempt{Number: 1, Epoch: 4, StartedAt: time.Unix(1, 0), Permits: []model.Permit{{Grant: "g", Spent: true}}},
	}}
	var twin model.Action
	twin.Attempt.Number = 3 // its own agent had failed under the same key
	Mirror(&twin, first, 7)
	if s := twin.Spec; !s.Probe.CallerOnly || s.Undo != nil || *s.Settle != time.Minute || s.IdempotentFor != time.Hour || twin.IdempotencyKey != "k" {
		t.Errorf("its spec is %+v", s)
	}
	if at := twin.Attempt; at.Number != 4 || at.Epoch != 0 || at.Home != 7 || at.Permits != nil || Lags(twin, first) {
		t.Errorf("its attempt is %+v", at)
	}
	if SeenDead(&twin, time.Unix(2, 0)); !Lags(first, twin) {
		t.Fatal("the first need not hear of the death")
	}
	Mirror(&first, twin, 8)
	if at := first.Attempt; first.State != model.Unknown || at.Number != 1 || at.Epoch != 4 || at.Home != 0 || len(at.Permits) != 1 || first.Spec.Probe.CallerOnly || first.Spec.Undo == nil {
		t.Errorf("the first has become %+v", first)
	}
	if twin.State, twin.Wait = model.Waiting, new(model.Wait); Lags(first, twin) {
		t.Error("another agent's wait for approval is passed on")
	}
	first.State, twin.Wait = model.Confirmed, nil
	for state, want := range map[model.State]bool{model.Unknown: false, model.Failed: false, model.Compensated: true} {
		if twin.State = state; Lags(first, twin) != want {
			t.Errorf("whether a result gives way to a twin that is %s should be %v", state, want)
		}
	}
}
