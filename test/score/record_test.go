package score_test

import (
	"database/sql"
	"math"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/backstay/backstay/internal/capabilities/resilience"
	"github.com/backstay/backstay/internal/pure/drill"
	"github.com/backstay/backstay/internal/pure/score"
	"github.com/backstay/backstay/test/rig"
)

func TestAFailedDrillIsToldOfWithoutItsSecrets(t *testing.T) {
	t.Parallel()
	w := rig.New(t, "[[notify]]\nkind = 'command'\ncommand = 'cat >>told'\n").With("API_TOKEN=hunter2hunter2hunter2")
	r := reportOf(drill.Failed, drill.Kill)
	r.Drills[0].Reason = "it sent hunter2hunter2hunter2 twice" + strings.Repeat(".", 1<<20)
	record(w, r)
	w.Backstay("notify", "send").Want(0)
	said := w.Sh("cat told; backstay log; backstay status; backstay status --json").Want(0, "has failed a drill: kill", "--seed 7", "1 failed (kill)", "DRILL FAILED  kill").Stdout
	if strings.Contains(said, "hunter2") || len(said) > 20_000 {
		t.Errorf("%.20000s", said)
	}
	if record(w, reportOf(drill.Passed, drill.Kill)); len(w.Status().FailedDrills) > 0 {
		t.Error("the failure outlives a pass")
	}
}

func TestOnlyTheLatestResultsAreKept(t *testing.T) {
	rig.NeedSQLite(t)
	t.Parallel()
	w := rig.New(t)
	record(w, reportOf(drill.Passed, drill.Zombie))
	e := open(w)
	defer e.Close()
	for range resilience.ResultsKept + 1 {
		must(t, e.RecordDrills(t.Context(), reportOf(drill.Passed, drill.Kill), e.DrilledRules()))
	}
	db, err := sql.Open("sqlite", filepath.Join(w.Home, "backstay.db"))
	must(t, err)
	defer db.Close()
	var n int
	if must(t, db.QueryRow("SELECT count(*) FROM drill_results").Scan(&n)); n != resilience.ResultsKept+1 {
		t.Errorf("%d are kept", n)
	}
}

func TestAScoreFadesAndEndsWithItsRules(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	wantScores(t, sheetOf(w), score.Unsigned, 0, 0, 0)
	old := reportOf(drill.Passed)
	old.At = time.Now().Add(-score.HalfLife)
	record(w, old)
	wantScores(t, sheetOf(w), score.Unsigned, 50, 50, 50)
	record(w, reportOf(drill.NotApplicable, drill.BackupKey))
	w.Backstay("score").Want(0, "unsigned", "not applicable: backup-key")
	w.Write("backstay.toml", "[[rule]]\naction = 'deploy'\nmatch = './deploy ...'\n")
	w.Sh("backstay apply && backstay score").Want(0, "under other rules: kill")
	wantScores(t, sheetOf(w), score.Unsigned, 0, 0, 0)
}

func TestRealIncidentsCountByHowTheyEnded(t *testing.T) {
	t.Parallel()
	const unknown = "backstay do --key k -- false;"
	for name, c := range map[string]struct {
		script              string
		area                int
		happened, recovered float64
	}{
		"all well":      {"backstay run -- backstay do --key k -- true; backstay id rotate", 2, 0, 0},
		"left unknown":  {unknown, 2, 1, 0},
		"resolved":      {unknown + "backstay resolve k --as confirmed", 2, 1, 0.5},
		"probed":        {"backstay do --key k --probe true -- false; backstay reconcile", 2, 1, 1},
		"retried":       {"for i in 1 2 3; do backstay do --key k --idempotent -- sh -c 'echo >>n; test $(wc -l <n) -gt 2'; done", 2, 1, 1},
		"restarted":     {"backstay run -- sh -c 'test -e once || { touch once; exit 1; }'", 2, 1, 1},
		"crash loop":    {"backstay run --max-restarts 3 --backoff 1ms -- false", 2, 1, 0},
		"memory":        {"echo a fact >MEMORY.md; backstay run -- true; rm MEMORY.md; backstay run -- true", 1, 1, 1},
		"a working key": {"rm $HOME/.local/share/backstay/keys/*/working-*; echo | backstay id sign", 0, 1, 1},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			a := newAgent(t)
			a.Sh(c.script)
			wantIncidents(a.World, c.area, c.happened, c.recovered)
		})
	}
}

func wantIncidents(w *rig.World, area int, happened, recovered float64) {
	w.T.Helper()
	for i, s := range sheetOf(w).Scores {
		want := map[int]score.Tally{area: {Happened: happened, Recovered: recovered}}[i]
		if math.Abs(s.Incidents.Happened-want.Happened)+math.Abs(s.Incidents.Recovered-want.Recovered) > 0.01 {
			w.T.Errorf("%s has %+v, want %+v:\n%s", s.Area, s.Incidents, want, w.Backstay("log").Stdout)
		}
	}
}

func TestATakeoverIsAnIncident(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	first := w.Start("backstay", "run", "--", "sh", "-c", "echo >>began; sleep 600")
	w.AwaitLines("began", 1)
	first.Signal(syscall.SIGKILL)
	w.Backstay("run", "--standby", "--", "true").Want(0)
	wantIncidents(w, 2, 1, 1)
}
