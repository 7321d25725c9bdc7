package engine

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"sync"

	"github.com/backstay/backstay/internal/capabilities/history"
	"github.com/backstay/backstay/internal/capabilities/registry"
	"github.com/backstay/backstay/internal/pure/dburl"
	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/storage/store"
	"github.com/backstay/backstay/internal/system/beacon"
	"github.com/backstay/backstay/internal/system/home"
)

// Migrated is what Migrate did.
type Migrated struct {
	Database string   `json:"database"`
	Agents   []string `json:"agents"`
	// Rows is 0 if an earlier call had copied them.
	Rows int64 `json:"rows"`
}

// Migrate moves the state folder's SQLite store into an empty database. The file is sealed before
// anything is copied, so after a kill at most one of the two can be used, and another call finishes.
func Migrate(ctx context.Context, o Options, to string) (Migrated, error) {
	url, badURL := dburl.Parse(to)
	dir, err := home.Locate(o.Environ.Get)
	if err = cmp.Or(err, badURL); err != nil {
		return Migrated{}, err
	}
	e := &Engine{options: o, clock: systemClock{}, home: dir, local: dir, unrecorded: new(sync.Map)}
	if len(dir.Agents()) == 0 {
		return Migrated{}, fmt.Errorf("%s has no agents to move.\nTo begin in the database, set BACKSTAY_DB and run: backstay init", dir)
	}
	unlock, err := beacon.Exclusive(ctx, dir.Restoring())
	if err != nil {
		return Migrated{}, err
	}
	defer unlock()
	var seal *store.Seal
	if e.store, seal, err = store.OpenToMove(dir.Store(), store.Options{}); errors.Is(err, fs.ErrNotExist) {
		return Migrated{}, fmt.Errorf("there is no store at %s.\nPut it back, or set BACKSTAY_HOME to the folder that has it", dir.Store())
	} else if err != nil {
		return Migrated{}, err
	}
	defer e.store.Close()
	if inside, err := e.isAgent(ctx); err != nil || inside {
		return Migrated{}, cmp.Or(err, notForAgents("moving the store"))
	}
	target, err := e.openDatabase(url, seal == nil)
	if err != nil {
		return Migrated{}, err
	}
	defer target.Close()
	if seal == nil {
		seal = &store.Seal{Store: target.ID(), Address: url.String(), Token: rand.Text()}
		if err := e.sealFor(ctx, target, *seal); err != nil {
			return Migrated{}, err
		}
	} else if seal.Store != target.ID() {
		return Migrated{}, fmt.Errorf("this store has moved, or begun to, to the database %s. A second copy would be a second ledger.\nGive that database's URL", seal.Address)
	}
	failpoint.Hit(failpoint.AfterSeal)
	return e.moveTo(ctx, target, *seal)
}

func (e *Engine) sealFor(ctx context.Context, target *store.Store, seal store.Seal) error {
	if err := target.Read(ctx, (*store.Tx).MustBeVacant); err != nil {
		return err
	}
	failpoint.Hit(failpoint.BeforeSeal)
	return e.store.Write(ctx, store.Durable, func(tx *store.Tx) error {
		if err := eachAgent(tx, func(agent registry.Agent) error { return e.mustBeAtRest(tx, agent) }); err != nil {
			return err
		}
		return tx.Seal(seal)
	})
}

func eachAgent(tx *store.Tx, visit func(registry.Agent) error) error {
	names, err := registry.Names(tx)
	for i := 0; i < len(names) && err == nil; i++ {
		var agent *registry.Agent
		if agent, err = registry.ByName(tx, names[i]); err == nil {
			err = visit(*agent)
		}
	}
	return err
}

func (e *Engine) mustBeAtRest(tx *store.Tx, agent registry.Agent) error {
	e.become(agent, "")
	return e.in(new(bool), func(t txn) error {
		if l, err := e.vacantLease(t); errors.Is(err, model.ErrFenced) {
			return model.Refuse(model.ErrFenced, "%s is running, as process %d, so nothing was moved.\nStop that run, then repeat this command.", agent.Name, l.Holder.Owner.PID)
		} else if err != nil {
			return err
		}
		open, err := t.openActions()
		for _, a := range open {
			if a.Kind != model.Watched && e.life(a) == model.Attended {
				return model.Refuse(model.ErrFenced, "%s has %s in flight, whose result would be lost, so nothing was moved.\nRepeat this command when it has ended.", agent.Name, a.Key)
			}
		}
		return err
	})(tx)
}

func (e *Engine) moveTo(ctx context.Context, target *store.Store, seal store.Seal) (Migrated, error) {
	done := Migrated{Database: seal.Address}
	if err := e.home.Bequeath(seal.Store); err != nil {
		return done, fmt.Errorf("the agents' folders could not be given to the database: %w.\nPut that right, then repeat this command", err)
	}
	var err error
	done.Rows, err = target.TakeOver(ctx, e.store, seal, sameHistories)
	if errors.Is(err, store.ErrNotMoved) && e.home.Disown(seal.Store) == nil && e.store.Write(context.WithoutCancel(ctx), store.Durable, (*store.Tx).Unseal) == nil {
		return done, fmt.Errorf("%w\nNothing was moved, and the SQLite store is still in use", err)
	}
	if err != nil {
		return done, fmt.Errorf("%w\nThe SQLite store stays closed. Repeat this command to finish the move", err)
	}
	failpoint.Hit(failpoint.AfterCopied)
	err = e.store.Read(ctx, func(tx *store.Tx) (err error) {
		done.Agents, err = registry.Names(tx)
		return err
	})
	return done, err
}

// sameHistories works each hash chain out afresh from the copied rows.
func sameHistories(from, to *store.Tx) error {
	return eachAgent(from, func(agent registry.Agent) error {
		var chains [2]string
		for i, tx := range []*store.Tx{from, to} {
			length, fault, err := history.Verify(tx, agent.ID)
			head, headErr := history.HashAt(tx, agent.ID, length)
			if err = cmp.Or(err, headErr); err != nil {
				return err
			}
			chains[i] = fmt.Sprint(length, " events up to ", head, " ", fault)
		}
		if chains[0] != chains[1] {
			return fmt.Errorf("the history of %s has %s in the copy, not %s", agent.Name, chains[1], chains[0])
		}
		return nil
	})
}
