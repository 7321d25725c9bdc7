package bench

import (
	"encoding/json"
	"os"
	"testing"

	"github.com/backstay/backstay/bench/gauge"
	"github.com/backstay/backstay/internal/pure/drill"
	"github.com/backstay/backstay/test/rig"
)

func BenchmarkDrills(b *testing.B) {
	rig.Use(b, program(b, "../cmd/backstay"))
	rig.Need(b, "python3", "curl")
	w := rig.Empty(b)
	must(b, os.CopyFS(w.Dir, os.DirFS("../examples/releaser")))
	var slowest int64
	run := func(suite string) func() gauge.Cost {
		return func() gauge.Cost {
			var r drill.Report
			cost := timed(func() {
				// A version manager's shim would take longer than the drill.
				out := w.Sh(`PATH=$(dirname "$(python3 -c 'import sys; print(sys.executable)')"):$PATH backstay drill --json ` + suite).Want(0).Stdout
				must(b, json.Unmarshal([]byte(out), &r))
			})
			for _, d := range r.Drills {
				slowest = max(slowest, *d.RecoveryMS)
			}
			return cost
		}
	}
	costs := gauge.Rounds(b, run("all"), run(drill.Gate))
	gauge.Figure{Name: "all drills on the example agent", Value: costs[0].Wall.Seconds(), Unit: "s", Target: gauge.Under(120)}.Print()
	gauge.Figure{Name: "the gate on the example agent", Value: costs[1].Wall.Seconds(), Unit: "s", Target: gauge.Under(15)}.Print()
	gauge.Figure{Name: "slowest recovery, with its waits", Value: float64(slowest) / 1000, Unit: "s", Target: gauge.Under(2)}.Print()
}
