package engine

import (
	"cmp"
	"context"
	"errors"

	"github.com/backstay/backstay/internal/capabilities/baseline"
	"github.com/backstay/backstay/internal/capabilities/history"
	"github.com/backstay/backstay/internal/capabilities/identity"
	"github.com/backstay/backstay/internal/capabilities/ledger"
	"github.com/backstay/backstay/internal/capabilities/registry"
	"github.com/backstay/backstay/internal/capabilities/task"
	"github.com/backstay/backstay/internal/pure/ladder"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/plan"
	"github.com/backstay/backstay/internal/storage/store"
)

// Plan writes the agent's design papers. It changes nothing.
func (e *Engine) Plan(ctx context.Context) (plan.Plan, error) {
	f := plan.Facts{Agent: e.agent.Name, Redact: e.Redact}
	if !e.homeless {
		f.Drift = e.Drift()
	}
	err := e.read(ctx, func(t txn) error {
		f.Now, f.Config, f.Keeper = t.now, *t.config(), e.keeperState(t.now)
		return cmp.Or(t.readPast(&f), t.readHandoffs(&f), e.readSafeguards(t, &f))
	})
	if err != nil {
		return plan.Plan{}, err
	}
	return plan.Make(f), nil
}

// Plans is Plan for every agent of the store, by name. The caller needs to be in no workspace.
func Plans(ctx context.Context, o Options) (plans []plan.Plan, err error) {
	e, err := connect(o, false)
	if err != nil {
		return nil, err
	}
	var names []string
	err = e.store.Read(ctx, func(tx *store.Tx) (err error) {
		names, err = registry.Names(tx)
		return err
	})
	if err = errors.Join(err, e.Close()); err == nil && len(names) == 0 {
		return nil, e.noAgent()
	}
	for i := 0; i < len(names) && err == nil; i++ {
		o.Agent = names[i]
		if e, err = Open(ctx, o); err == nil {
			p, planErr := e.Plan(ctx)
			plans, err = append(plans, p), errors.Join(planErr, e.Close())
		}
	}
	return plans, err
}

func (t txn) readPast(f *plan.Facts) error {
	head, err := history.Head(t.Tx, t.agent)
	pruned, prunedErr := history.GetPruning(t.Tx, t.agent)
	if err := cmp.Or(err, prunedErr); err != nil {
		return err
	}
	f.Read = plan.Read{Events: min(head-pruned.Anchor.Seq, plan.MaxEvents), AllEvents: head}
	from := head - f.Read.Events + 1
	first, err := history.From(t.Tx, t.agent, from, 1)
	if err != nil || len(first) == 0 {
		return err
	}
	f.Read.Since = first[0].At.UTC()
	if f.Events, err = history.OfKinds(t.Tx, t.agent, from, plan.Counted()); err != nil {
		return err
	}
	actions, err := ledger.Newest(t.Tx, t.agent, plan.MaxActions)
	f.Actions = actions
	return err
}

func (t txn) readHandoffs(f *plan.Facts) error {
	for _, status := range []model.TaskStatus{model.TaskOpen, model.TaskHanded, model.TaskDone, model.TaskPartial, model.TaskCompensated, model.TaskCancelled} {
		tasks, err := task.List(t.Tx, t.agent, status, model.Declared, plan.MaxTasks)
		if err != nil {
			return err
		}
		f.Tasks = append(f.Tasks, tasks...)
	}
	names, err := registry.Names(t.Tx)
	f.Others = map[string][]ladder.Ladder{}
	for i := 0; i < len(names) && err == nil; i++ {
		var other *registry.Agent
		if other, err = registry.ByName(t.Tx, names[i]); other != nil && other.ID != t.agent {
			f.Others[other.Name] = other.Pinned.Config.Ladders
		}
	}
	return err
}

func (e *Engine) readSafeguards(t txn, f *plan.Facts) error {
	good, goodErr := baseline.Get(t.Tx, t.agent)
	backup, _, backupErr := e.backupState(t)
	drills, drillsErr := t.latestDrills()
	f.Baseline, f.Backup, f.Drills = good.Checkpoint != "", backup, drills
	s, err := e.selfIn(t)
	if errors.Is(err, ErrNoIdentity) {
		err = nil
	}
	if err = cmp.Or(goodErr, backupErr, drillsErr, err); err != nil || s.ID == "" {
		return err
	}
	held := s.holding()
	f.Identity = &plan.Identity{BackedUp: held.BackedUp, Spare: held.Next == here || held.Master == here, Guardians: len(s.Guardians.Members)}
	peers, err := identity.Peers(t.Tx, t.agent)
	for _, id := range peers {
		f.Identity.Peers = append(f.Identity.Peers, string(id))
	}
	return err
}
