package peers

import (
	"fmt"
	"strconv"
	"testing"

	"github.com/dbos-inc/dbos-transact-golang/dbos"

	"github.com/backstay/backstay"
	"github.com/backstay/backstay/bench/gauge"
	"github.com/backstay/backstay/test/rig"
)

// BenchmarkPostgres gives each engine a database of one server, which flushes. Each waits for one flush a step:
// DBOS for the result, and backstay for the intent, whose flush also carries the result before it.
func BenchmarkPostgres(b *testing.B) {
	server := rig.NewServer(b)
	ours := func(agents int) func(*testing.B, step) worker {
		return func(b *testing.B, effect step) worker { return backstayOn(b, effect, server.Database(b), agents) }
	}
	theirs := dbosWorker(func(b *testing.B, _ string) dbos.Config { return dbos.Config{DatabaseURL: server.Database(b)} })
	costs := gauge.Rounds(b,
		crowdOf(b, goroutines, 1, ours(1)), crowdOf(b, goroutines, 1, theirs),
		crowdOf(b, 1, 10, ours(1)), crowdOf(b, 1, 10, theirs),
		crowdOf(b, goroutines, 1, ours(goroutines)))
	for _, f := range []struct {
		name         string
		ours, theirs gauge.Cost
		target       float64
	}{
		{"PostgreSQL, 64 workers / DBOS", costs[0], costs[1], 2},
		{"PostgreSQL, 1 worker / DBOS", costs[2], costs[3], 1},
		{"PostgreSQL, 64 agents / DBOS", costs[4], costs[1], 2},
	} {
		gauge.Figure{Name: f.name, Subject: rate(f.ours), Baseline: rate(f.theirs), Value: gauge.Ratio(f.theirs.Wall, f.ours.Wall), Unit: "x", Target: gauge.AtLeast(f.target)}.Print()
	}
}

// BenchmarkFootprint measures what a confirmed action leaves in the database, before any vacuum.
func BenchmarkFootprint(b *testing.B) {
	url := rig.NewServer(b, "autovacuum=off").Database(b)
	read := func() (figures [3]float64) {
		for i, query := range []string{
			"SELECT (SELECT count(*) FROM actions) + (SELECT count(*) FROM events) + (SELECT count(*) FROM attempts) + (SELECT count(*) FROM evidence)",
			"SELECT pg_database_size(current_database())", "SELECT pg_current_wal_lsn() - '0/0'",
		} {
			figures[i], _ = strconv.ParseFloat(rig.SQL(b, url, query), 64)
		}
		return figures
	}
	w, actions := backstayOn(b, receipt, url, 1), 0.0
	before := read()
	for b.Loop() {
		for range 50 {
			if err := w.work(fmt.Sprint("invoice-", actions)); err != nil {
				b.Fatal(err)
			}
			actions += stepsEach
		}
	}
	if err := w.close(); err != nil {
		b.Fatal(err)
	}
	for i, after := range read() {
		b.ReportMetric((after-before[i])/actions, []string{"rows/action", "bytes/action", "WAL-bytes/action"}[i])
	}
}

func backstayOn(b *testing.B, effect step, url string, agents int) worker {
	options, home := make([]backstay.Options, agents), b.TempDir()
	for i := range options {
		options[i] = backstay.Options{Name: fmt.Sprint("bench-", i), Create: true, Home: home, Database: url}
	}
	return backstayAgents(b, effect, options...)
}
