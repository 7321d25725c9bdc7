//go:build linux

package failover_test

import (
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"
)

type verb string

// What is seen from outside. None of it is taken from backstay's own record.
const (
	leased    verb = "leased"    // an agent started under an epoch
	began     verb = "began"     // do started its command
	wrote     verb = "wrote"     // the service made an effect
	raised    verb = "raised"    // the service heard of an epoch
	confirmed verb = "confirmed" // do exited 0
)

// step took effect at some moment between Call and Return.
type step struct {
	What         verb
	Key, Run     string
	Epoch        int64
	Call, Return int64
	// on is the object that it is checked against: the lease, the fence, or its key.
	on string
}

const theLease, theFence = "the lease", "the fence"

// state is that of one object.
type state struct {
	epoch          int64
	begun, written bool
}

// next is the model. An epoch is given once, and only the latest starts an action. A fenced write has no
// epoch below one that the service has heard of. An effect follows an intent, happens once, and precedes its confirmation.
func (s state) next(x step) (legal bool, after state) {
	switch {
	case x.on == theLease && x.What == leased:
		return x.Epoch > s.epoch, state{epoch: x.Epoch}
	case x.on == theLease:
		return x.Epoch == s.epoch, s
	case x.on == theFence:
		return x.Epoch >= s.epoch, state{epoch: x.Epoch}
	case x.What == began:
		return true, state{begun: true, written: s.written}
	case x.What == wrote:
		return s.begun && !s.written, state{begun: true, written: true}
	}
	return s.written, s
}

func (x step) objects() []string {
	switch {
	case x.What == leased:
		return []string{theLease}
	case x.What == began:
		return []string{theLease, x.Key}
	case x.What == raised:
		return []string{theFence}
	case x.What == wrote && kindOf(x.Key) == fenced:
		return []string{theFence, x.Key}
	}
	return []string{x.Key}
}

// violations names the objects whose history has no legal order, or could not be shown to have one.
func violations(history []step) (objects []string) {
	model := porcupine.Model{
		Init: func() any { return state{} },
		Step: func(s, x, _ any) (bool, any) { return s.(state).next(x.(step)) },
	}
	parts, lastLease := map[string][]porcupine.Operation{}, map[string]int64{}
	for _, x := range history {
		if x.What == leased { // a run takes an epoch after its agent's previous start
			x.Call, lastLease[x.Run] = max(x.Call, lastLease[x.Run]), x.Return
		}
		for _, x.on = range x.objects() {
			parts[x.on] = append(parts[x.on], porcupine.Operation{Input: x, Call: x.Call, Return: x.Return})
		}
	}
	for _, object := range slices.Sorted(maps.Keys(parts)) {
		if porcupine.CheckOperationsTimeout(model, parts[object], time.Minute) != porcupine.Ok {
			objects = append(objects, object)
		}
	}
	return objects
}

func TestModelRefusesEachKindOfFault(t *testing.T) {
	const key = "fenced-1"
	lease, begin := func(e int64) step { return step{What: leased, Epoch: e} }, func(e int64) step { return step{What: began, Key: key, Epoch: e} }
	write, confirm := func(e int64) step { return step{What: wrote, Key: key, Epoch: e} }, step{What: confirmed, Key: key}
	for name, c := range map[string]struct {
		history []step
		broken  []string
	}{
		"sound":                  {[]step{lease(1), begin(1), lease(2), write(1), confirm}, nil},
		"one epoch twice":        {[]step{lease(1), lease(1)}, []string{theLease}},
		"stale start":            {[]step{lease(1), lease(2), begin(1)}, []string{theLease}},
		"stale write":            {[]step{lease(1), begin(1), {What: raised, Epoch: 2}, write(1)}, []string{theFence}},
		"two effects":            {[]step{lease(1), begin(1), write(1), begin(1), write(1)}, []string{key}},
		"confirmed, but missing": {[]step{lease(1), begin(1), confirm}, []string{key}},
	} {
		for i := range c.history {
			c.history[i].Call, c.history[i].Return = int64(2*i), int64(2*i+1)
		}
		if got := violations(c.history); !slices.Equal(got, c.broken) {
			t.Errorf("%s: got %q, want %q", name, got, c.broken)
		}
	}
}
