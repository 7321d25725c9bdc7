// Package worker takes tasks from a team's queue, and runs a command for each. The command
// runs only for as long as the claim is known to hold, and its end is always reported.
package worker

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/backstay/backstay/internal/engine"
	"github.com/backstay/backstay/internal/pure/backoff"
	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/queue"
	"github.com/backstay/backstay/internal/system/proc"
)

// Config is what to run, and for how long to go on.
type Config struct {
	Argv    []string
	Dir     string
	Environ engine.Environ
	// Lease is the claim's. Timeout, if set, bounds one try.
	Lease, Timeout time.Duration
	// Drain is the time that an action in flight gets when the command must stop, and Grace that between SIGTERM and SIGKILL.
	Drain, Grace time.Duration
	// Once ends after one try, and UntilEmpty when no task is running or ready.
	Once, UntilEmpty bool
	// Equip adds to the environment of one try, which has that claim. done is called after the try.
	Equip func(claim string, env engine.Environ) (equipped engine.Environ, done func(), err error)
	Tell  func(string)
}

type worker struct {
	Config
	engine Desk
	// told keeps an idle worker from saying the same at each look.
	told   map[string]bool
	sweeps sync.WaitGroup
}

// An idle worker looks at the queue at intervals between these.
const firstLook, slowestLook = 20 * time.Millisecond, 500 * time.Millisecond

// Run works until ctx ends, or as Config says. With Once, the error is that of the try.
func Run(ctx context.Context, e Desk, c Config) error {
	w := &worker{Config: c, engine: e, told: map[string]bool{}}
	defer w.sweeps.Wait()
	e.BrandWorker()
	for idle := 0; ctx.Err() == nil; idle++ {
		t := &try{worker: w, mark: rand.Text(), renewed: time.Now()}
		changed := engine.ChangesOf(e)
		got, err := w.claim(ctx, t.mark)
		switch {
		case errors.Is(err, model.ErrStore):
			w.tellOnce("no task can be taken for now: " + err.Error())
		case err != nil && ctx.Err() == nil:
			return err
		case got.Assignment != nil:
			failpoint.Hit(failpoint.AfterClaim)
			t.Assignment, idle = got.Assignment, -1
			if err := t.run(ctx); w.Once || t.unfit {
				return err
			} else if err != nil {
				w.Tell(err.Error())
			}
			clear(w.told)
			continue
		case w.UntilEmpty && !got.More:
			return nil
		}
		select {
		case <-time.After(backoff.Delay(idle+1, firstLook, slowestLook)):
		case <-changed:
			time.Sleep(firstLook) // a busy team must not keep its idle workers spinning
		case <-ctx.Done():
		}
	}
	return nil
}

func (w *worker) claim(ctx context.Context, mark string) (engine.Claimed, error) {
	if err := w.engine.RequireGate(ctx); err != nil {
		return engine.Claimed{}, err
	}
	got, err := w.engine.ClaimNext(ctx, engine.Claiming{Lease: w.Lease, Worker: queue.Worker{Process: proc.Self(), Mark: mark}})
	for _, why := range got.Passed {
		w.tellOnce(why)
	}
	for _, orphan := range got.Orphans {
		w.sweeps.Go(func() { w.sweep(context.WithoutCancel(ctx), orphan) })
	}
	return got, err
}

func (w *worker) tellOnce(news string) {
	if !w.told[news] {
		w.told[news] = true
		w.Tell(news)
	}
}

func marker(mark string) string { return "BACKSTAY_WORK=" + mark }

func (w *worker) folder(mark string) string { return filepath.Join(w.engine.Home().Work(), mark) }

// sweep ends what is left of a try. Its claim is over, so that can start nothing more.
func (w *worker) sweep(ctx context.Context, o engine.Orphan) {
	if o.Worker.Mark == "" || failpoint.Off(failpoint.Sweep) {
		return
	}
	w.drain(ctx, o.Claim)
	for _, p := range proc.End(ctx, proc.Traced(model.Trace{Marker: marker(o.Worker.Mark), From: o.Worker.Process.Start}), w.Grace) {
		w.Tell(fmt.Sprintf("process %d of %s could not be ended", p.PID, o.Claim))
	}
	_ = os.RemoveAll(w.folder(o.Worker.Mark))
}

// drain waits for a claim's actions in flight, as killing one would only make it unknown.
func (w *worker) drain(ctx context.Context, claim string) {
	for began := time.Now(); time.Since(began) < w.Drain && !failpoint.Off(failpoint.Drain); time.Sleep(firstLook) {
		if keys, _ := w.engine.InFlightUnder(ctx, claim); len(keys) == 0 {
			return
		}
	}
}
