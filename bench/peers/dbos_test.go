// Package peers measures backstay beside other engines. It is a module of its
// own, so that backstay does not depend on them.
package peers

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/dbos-inc/dbos-transact-golang/dbos"
	_ "github.com/dbos-inc/dbos-transact-golang/dbos/driver/sqlite"

	"github.com/backstay/backstay"
	"github.com/backstay/backstay/bench/gauge"
)

const (
	goroutines = 64
	// stepsEach makes a workflow long, so that its own start and end cost DBOS little.
	stepsEach = 100
	// warmUpJobs takes a new store's log past its first checkpoint.
	warmUpJobs = 8
)

func BenchmarkGoroutines(b *testing.B) {
	costs := gauge.Rounds(b,
		crowd(b, backstayWorker),
		crowd(b, dbosWorker(asShipped)),
		crowd(b, dbosWorker(oneConnection)))
	for i, name := range []string{"64 goroutines / DBOS as shipped", "64 goroutines / DBOS on one connection"} {
		ours, theirs := costs[0], costs[i+1]
		gauge.Figure{
			Name: name, Subject: rate(ours), Baseline: rate(theirs),
			Value: gauge.Ratio(theirs.Wall, ours.Wall), Unit: "x", Target: gauge.AtLeast(2),
		}.Print()
	}
}

func rate(step gauge.Cost) string {
	return fmt.Sprintf("%.0f/s (CPU %d us)", 1/step.Wall.Seconds(), step.CPU.Microseconds())
}

// worker is an open engine.
type worker struct {
	// work records stepsEach steps of one job, in order.
	work  func(job string) error
	close func() error
}

type step = func(context.Context) (string, error)

// crowd opens its engine anew each turn. The driver's connections draw on one
// page cache, so two engines that are open together evict each other's pages.
func crowd(b *testing.B, open func(*testing.B, step) worker) gauge.Trial {
	return crowdOf(b, goroutines, 1, open)
}

func receipt(context.Context) (string, error) { return "receipt", nil }

// crowdOf has each worker do some jobs in a row.
func crowdOf(b *testing.B, workers, jobsEach int, open func(*testing.B, step) worker) gauge.Trial {
	return func() gauge.Cost {
		var ran atomic.Int64
		w := open(b, func(context.Context) (string, error) {
			ran.Add(1)
			return "receipt", nil
		})
		jobs := func(batch string, n int) {
			var all sync.WaitGroup
			for i := range n {
				all.Go(func() {
					if err := w.work(fmt.Sprint(batch, i)); err != nil {
						b.Error(err)
					}
				})
			}
			all.Wait()
			if steps := ran.Swap(0); steps != int64(n*stepsEach) {
				b.Fatalf("%d steps ran, want %d", steps, n*stepsEach)
			}
		}
		jobs("warm-up-", warmUpJobs)
		cost := gauge.Each(workers*jobsEach*stepsEach, func() {
			for round := range jobsEach {
				jobs(fmt.Sprint("job-", round, "-"), workers)
			}
		})
		if err := w.close(); err != nil {
			b.Fatal(err)
		}
		return cost
	}
}

func backstayWorker(b *testing.B, effect step) worker {
	return backstayAgents(b, effect, backstay.Options{Name: "bench", Create: true, Home: b.TempDir()})
}

// backstayAgents gives each job to the next agent.
func backstayAgents(b *testing.B, effect step, options ...backstay.Options) worker {
	var agents []*backstay.Agent
	for _, o := range options {
		agent, err := backstay.Open(b.Context(), o)
		if err != nil {
			b.Fatal(err)
		}
		agents = append(agents, agent)
	}
	closeAll := func() (err error) {
		for _, agent := range agents {
			err = errors.Join(err, agent.Close())
		}
		return err
	}
	var jobs atomic.Int64
	run := func(ctx context.Context, _ backstay.Attempt) (string, error) { return effect(ctx) }
	return worker{close: closeAll, work: func(job string) error {
		agent := agents[int(jobs.Add(1))%len(agents)]
		for i := range stepsEach {
			if _, err := backstay.Do(b.Context(), agent, backstay.Action[string]{Key: fmt.Sprint(job, "-", i), Run: run}); err != nil {
				return err
			}
		}
		return nil
	}}
}

// asShipped is the setup that its README gives: WAL, synchronous=NORMAL, eight connections.
func asShipped(_ *testing.B, path string) dbos.Config {
	return dbos.Config{DatabaseURL: "sqlite:" + path}
}

// oneConnection has the same pragmas, but its writers queue in Go and never
// sleep in SQLite's busy handler.
func oneConnection(b *testing.B, path string) dbos.Config {
	db, err := sql.Open("sqlite", path+"?_txlock=immediate&_pragma=busy_timeout(5000)&_pragma=journal_mode(WAL)&_pragma=synchronous(NORMAL)&_pragma=foreign_keys(ON)")
	if err != nil {
		b.Fatal(err)
	}
	db.SetMaxOpenConns(1)
	return dbos.Config{SQLiteSystemDB: db}
}

func dbosWorker(configure func(b *testing.B, path string) dbos.Config) func(*testing.B, step) worker {
	return func(b *testing.B, effect step) worker {
		config := configure(b, filepath.Join(b.TempDir(), "dbos.db"))
		config.AppName, config.Logger = "bench", slog.New(slog.DiscardHandler)
		engine, err := dbos.NewContext(context.Background(), config)
		if err != nil {
			b.Fatal(err)
		}
		workflow := func(ctx dbos.Context, _ string) (result string, err error) {
			for i := 0; i < stepsEach && err == nil; i++ {
				result, err = dbos.RunAsStep(ctx, effect)
			}
			return result, err
		}
		dbos.RegisterWorkflow(engine, workflow)
		if err := dbos.Launch(engine); err != nil {
			b.Fatal(err)
		}
		return worker{
			close: func() error { return dbos.Shutdown(engine, 5*time.Second) },
			work: func(job string) error {
				handle, err := dbos.RunWorkflow(engine, workflow, job, dbos.WithWorkflowID(job))
				if err == nil {
					_, err = handle.GetResult()
				}
				return err
			},
		}
	}
}
