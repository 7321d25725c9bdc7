package engine

import (
	"cmp"
	"context"

	"github.com/backstay/backstay/internal/capabilities/snapshot"
	"github.com/backstay/backstay/internal/pure/model"
)

// Distant reports whether the store is one that other machines reach, so that this one can be cut off from it.
func (e *Engine) Distant() bool { return e.inDatabase() || e.site != nil }

// RecordOwnDead records the death of the attempts that ran on this machine and have nothing
// left running. No other machine can show that, and its probes prove no absence without it.
func (e *Engine) RecordOwnDead(ctx context.Context) error {
	var open []model.Action
	err := e.read(ctx, func(t txn) (err error) {
		open, err = t.openActions()
		return err
	})
	for i := 0; i < len(open) && err == nil; i++ {
		if a := open[i]; a.Attempt.DeadAt.IsZero() && e.life(a) == model.Dead {
			_, _, err = e.observe(ctx, a)
		}
	}
	return err
}

// Warmer keeps a standby's vault close to the holder's, so that a takeover fetches little.
type Warmer struct {
	engine  *Engine
	fetched string
}

// Warmer returns one that has fetched nothing yet.
func (e *Engine) Warmer() *Warmer { return &Warmer{engine: e} }

// Pass fetches the checkpoint that a takeover would start from. It only reads the workspace.
func (w *Warmer) Pass(ctx context.Context) error {
	e := w.engine
	if err := e.refresh(ctx); err != nil || !e.Shares() || e.homeless {
		return err
	}
	s, err := e.seat(ctx)
	if err != nil || s.Checkpoint == w.fetched {
		return err
	}
	list, err := e.standbyCheckpoints(ctx, s)
	if err != nil || len(list) == 0 {
		return err
	}
	err = e.withVault(ctx, func(v *snapshot.Vault) error {
		if w.fetched == "" { // what the workspace has need be neither fetched, nor read again at the takeover
			if _, err := e.scan(ctx, v, e.root, nil); err != nil {
				return err
			}
		}
		return v.Gather(ctx, snapshot.Roots{Trees: []snapshot.ID{treeOf(list[0].Tree)}})
	})
	if err == nil {
		w.fetched = s.Checkpoint
	}
	return cmp.Or(err, e.pruneIfDue(ctx))
}

// StepDown makes this process one that holds no lease, so that it can stand by for the next.
func (r *Run) StepDown() {
	r.engine.epoch.Store(0)
	r.engine.supervises.Store(false)
	r.engine.task = ""
}
