package engine

import (
	"cmp"

	"github.com/backstay/backstay/internal/capabilities/baseline"
	"github.com/backstay/backstay/internal/capabilities/checkpoint"
	"github.com/backstay/backstay/internal/capabilities/identity"
	"github.com/backstay/backstay/internal/pure/decay"
	"github.com/backstay/backstay/internal/pure/model"
)

// eventsInUse picks the old events that are still read: those that a key event has sealed,
// and the calls that a check for decay compares with.
func (e *Engine) eventsInUse(t txn) (func(model.Event) bool, error) {
	used := map[int64]bool{}
	own, err := identity.Get(t.Tx, t.agent)
	if err == nil && own.ID != "" {
		d, dossierErr := e.dossier(t, own.ID)
		for _, sealing := range d.History {
			used[sealing.Head.Seq] = true
		}
		err = dossierErr
	}
	calls, callsErr := t.baselineCalls()
	for _, c := range calls {
		used[c.Event] = true
	}
	return func(event model.Event) bool { return used[event.Seq] }, cmp.Or(err, callsErr)
}

func (t txn) baselineCalls() ([]decay.Call, error) {
	r, err := baseline.Get(t.Tx, t.agent)
	if err != nil || r.Checkpoint == "" {
		return nil, err
	}
	good, err := checkpoint.Beginning(t.Tx, t.agent, r.Checkpoint)
	if err != nil || len(good) == 0 {
		return nil, err
	}
	around := callSpans(good[0].Event, r.Since)
	before, err := baseline.Calls(t.Tx, t.agent, around[0])
	after, afterErr := baseline.Calls(t.Tx, t.agent, around[1])
	return append(before, after...), cmp.Or(err, afterErr)
}
