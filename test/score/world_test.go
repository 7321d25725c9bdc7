package score_test

import (
	"encoding/json"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/backstay/backstay/internal/engine"
	"github.com/backstay/backstay/internal/pure/drill"
	"github.com/backstay/backstay/internal/pure/score"
	"github.com/backstay/backstay/test/rig"
)

func TestMain(m *testing.M) { os.Exit(rig.Main(m.Run)) }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(w *rig.World) *engine.Engine {
	w.T.Helper()
	e, err := engine.Open(w.T.Context(), engine.Options{Environ: w.Env, Dir: w.Dir})
	must(w.T, err)
	return e
}

// reportOf has those drills, or all, come out alike.
func reportOf(outcome drill.Outcome, names ...string) drill.Report {
	r := drill.Report{Agent: "workspace", At: time.Now(), Seed: 7, Clean: drill.Result{Name: drill.Clean, Outcome: drill.Passed}}
	chosen, _ := drill.Choose(names, nil)
	for _, d := range chosen {
		r.Drills = append(r.Drills, drill.Result{Name: d.Name, Area: d.Area, Outcome: outcome})
	}
	return r
}

func record(w *rig.World, r drill.Report) {
	w.T.Helper()
	e := open(w)
	defer e.Close()
	must(w.T, e.RecordDrills(w.T.Context(), r, e.DrilledRules()))
}

func sheetOf(w *rig.World, args ...string) (s score.Sheet) {
	w.T.Helper()
	must(w.T, json.Unmarshal([]byte(w.Backstay(append([]string{"score", "--json"}, args...)...).Want(0).Stdout), &s))
	return s
}

func wantScores(t testing.TB, s score.Sheet, label score.Label, identity, state, behaviour int) {
	t.Helper()
	if s.Label != label || s.Scores[0].Score != identity || s.Scores[1].Score != state || s.Scores[2].Score != behaviour {
		t.Fatalf("want %s, with %d, %d and %d:\n%s%q", label, identity, state, behaviour, s, s.Warnings)
	}
}

// agent has an identity.
type agent struct {
	*rig.World
	id string
}

func newAgent(t testing.TB, config ...string) agent {
	t.Helper()
	w := rig.New(t, config...)
	return agent{w, strings.TrimSpace(w.Backstay("id", "init").Want(0).Stdout)}
}

func (a agent) countersign(id string, r drill.Report, flags ...string) rig.Result {
	a.T.Helper()
	data, err := json.Marshal(r)
	must(a.T, err)
	a.Write("report.json", string(data))
	return a.Backstay(append([]string{"score", "countersign", id, "report.json"}, flags...)...)
}
