package clients_test

import "testing"

const seed = 1

func stormyTask(c client) *task {
	weather, steps := everyFault(seed)
	return &task{client: c, steps: steps, weather: weather}
}

// An SDK does not ask again once a stream has begun, so only an answer that is held is sure to reach it.
func TestClientFinishesThroughEveryFault(t *testing.T) {
	each(t, everyClient, func(t *testing.T, w *world) {
		k := stormyTask(w.client)
		got, output := w.do(k, w.serve("always", k.servers(w)))
		if _, met := k.tally(); got != complete || len(met) != len(faults) {
			t.Errorf("seed %d: %s after %d of %d steps and the faults %q:\n%s\n%s", seed, got, w.Lines("effects"), k.steps, met, tail(output), w.gateway.Stderr())
		}
	})
}

func TestClientAloneGivesUp(t *testing.T) {
	each(t, everyClient, func(t *testing.T, w *world) {
		k := stormyTask(w.client)
		got, output := w.do(k, alone(k.servers(w)[0]))
		if _, met := k.tally(); got != gaveUp || len(met) == 0 {
			t.Errorf("seed %d: %s after the faults %q:\n%s", seed, got, met, tail(output))
		}
	})
}
