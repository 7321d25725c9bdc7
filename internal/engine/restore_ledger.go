package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/backstay/backstay/internal/capabilities/backup"
	"github.com/backstay/backstay/internal/capabilities/checkpoint"
	"github.com/backstay/backstay/internal/capabilities/fork"
	"github.com/backstay/backstay/internal/capabilities/ledger"
	"github.com/backstay/backstay/internal/capabilities/registry"
	"github.com/backstay/backstay/internal/capabilities/snapshot"
	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/storage/store"
)

// unborn is the name of an agent while its rows come in. No command can name it,
// so a restore that is cut off leaves nothing that could run with half a ledger.
const unborn = "(being restored)"

// unbornOn keeps one machine from taking another's restore for one that was cut off.
func unbornOn(tx *store.Tx) string { return unborn + tx.Machine() }

// revive brings back an agent that this home does not have. One transaction gives
// it its name, its gap and the move that writes its files, which any process can then finish.
func (r *restorer) revive(ctx context.Context) (err error) {
	defer func() {
		if err != nil {
			_ = r.discardUnborn(context.WithoutCancel(ctx)) // or else the next restore does
		}
	}()
	if err := r.stage(ctx); err != nil {
		return err
	}
	if r.homeless {
		return cmp.Or(r.writeAcross(ctx, store.Durable, r.bringToLife), r.cacheRules(ctx))
	}
	return r.moving(ctx, func(v *snapshot.Vault) error {
		present, changes, err := r.plan(ctx, v)
		if err != nil {
			return err
		}
		to, err := v.Edit(ctx, treeOf(present.Tree), changes)
		if err != nil {
			return err
		}
		m := r.newMove()
		m.ID, m.State, m.Folder, m.Checkpoint, m.From, m.To = newID("m"), model.MoveApplying, r.root, present.ID, present.Tree, to.String()
		if err := r.writeAcross(ctx, store.Durable, func(t txn) error {
			m.At = t.now
			return cmp.Or(r.bringToLife(t), registry.AddFolder(t.Tx, t.agent, r.root), checkpoint.PutMove(t.Tx, t.agent, m))
		}); err != nil {
			return err
		}
		failpoint.Hit(failpoint.AfterRevival)
		if err := r.cacheRules(ctx); err != nil {
			return err
		}
		left, err := r.apply(ctx, v, m, r.Progress)
		r.tellOfFiles(Moved{What: m.What, Saved: present.ID, Changes: listChanges(changes, left), Left: left})
		return err
	})
}

// stage reads the whole backup into an unborn agent, and checks it.
func (r *restorer) stage(ctx context.Context) error {
	if err := r.discardUnborn(ctx); err != nil {
		return err
	}
	agent := &registry.Agent{}
	if err := r.store.Write(ctx, store.Durable, func(tx *store.Tx) error {
		agent.Name = unbornOn(tx)
		return registry.Put(tx, agent)
	}); err != nil {
		return err
	}
	r.become(*agent, r.root)
	failpoint.Hit(failpoint.AfterRestoreClaimed)
	if err := r.Files().Make(); err != nil {
		return err
	}
	return r.withVault(ctx, func(v *snapshot.Vault) error {
		if err := r.backup.Fetch(ctx, v, string(r.Files()), r.Progress); err != nil {
			return err
		}
		failpoint.Hit(failpoint.AfterRestoreFetched)
		if err := r.backup.Load(ctx, r.store, agent.ID, r.root, r.Progress); err != nil {
			return err
		}
		var roots snapshot.Roots
		if err := r.read(ctx, func(t txn) (err error) {
			roots, err = r.checkLoaded(t)
			return err
		}); err != nil {
			return err
		}
		var notes []string
		err := cmp.Or(r.checkFetched(ctx, v, roots), r.write(ctx, store.Lazy, func(t txn) (err error) {
			notes, err = t.keepForks()
			return cmp.Or(err, t.forgetUnfinished())
		}))
		r.done.Files.Notes = append(r.done.Files.Notes, notes...)
		return err
	})
}

// checkLoaded also takes up the rules that were loaded, and returns what must be in the vault.
func (r *restorer) checkLoaded(t txn) (roots snapshot.Roots, err error) {
	m := r.backup.Manifest
	seq, hash, err := t.verifiedHead()
	if err != nil && !errors.Is(err, errBrokenChain) {
		return roots, err
	}
	if err != nil || seq != m.Event || hash != m.Hash {
		return roots, fmt.Errorf("%w: %w", backup.ErrDamaged, cmp.Or(err, errors.New("its history is not the one that it names")))
	}
	if key, err := ledger.Disagreement(t.Tx, t.agent); err != nil || key != "" {
		return roots, cmp.Or(err, fmt.Errorf("%w: its ledger and its history disagree about %s", backup.ErrDamaged, key))
	}
	agent, err := registry.ByName(t.Tx, unbornOn(t.Tx))
	if err != nil {
		return roots, err
	}
	agent.Name = m.Agent
	r.become(*agent, r.root)
	if m.Lost > 0 {
		r.note("Some older checkpoints were already damaged when the backup was made. See which with: backstay checkpoint verify")
		return roots, nil
	}
	return t.vaultRoots()
}

func (r *restorer) checkFetched(ctx context.Context, v *snapshot.Vault, roots snapshot.Roots) error {
	roots.Trees = append(roots.Trees, r.tree(), r.hostTree())
	damaged, err := v.Verify(ctx, roots)
	if len(damaged) > 0 {
		return fmt.Errorf("%w: no pack holds %s", backup.ErrDamaged, damaged[0].Path)
	}
	return err
}

// keepForks keeps the last checkpoint of each fork until a person drops it, and says how to get its work back.
func (t txn) keepForks() (notes []string, err error) {
	forks, err := fork.All(t.Tx, t.agent)
	for i := 0; i < len(forks) && err == nil; i++ {
		var last []model.Checkpoint
		if last, err = checkpoint.Latest(t.Tx, t.agent, forks[i].Folder, 1); len(last) == 0 || forks[i].State != model.ForkReady {
			continue
		}
		c, name := last[0], forks[i].Name
		c.Reason, c.Label = model.OnRequest, "the fork "+name+", as it was backed up"
		note := fmt.Sprintf("The fork %s has no folder here. Get it back with: backstay fork %s --name %[1]s", name, c.ID)
		_, err = t.log(model.EventCheckpoint, "", note)
		notes, err = append(notes, note), cmp.Or(err, checkpoint.Put(t.Tx, t.agent, c))
	}
	return notes, err
}

// forgetUnfinished ends what was under way in the old instance's folders. Finishing
// it here would write outside the target.
func (t txn) forgetUnfinished() error {
	moves, err := checkpoint.AllMoves(t.Tx, t.agent)
	for _, m := range moves {
		if m.State == model.MoveOpen || m.State == model.MoveApplying {
			err = cmp.Or(err, checkpoint.DropMove(t.Tx, t.agent, m.ID))
		}
	}
	forks, forksErr := fork.All(t.Tx, t.agent)
	for _, f := range forks {
		if f.State != model.ForkDropped {
			f.State, f.Made = model.ForkDropped, false
			err = cmp.Or(err, t.forgetFork(f))
		}
	}
	return cmp.Or(err, forksErr)
}

// discardUnborn removes the files first, as the next agent may get the same number.
func (r *restorer) discardUnborn(ctx context.Context) error {
	var left *registry.Agent
	if err := r.store.Read(ctx, func(tx *store.Tx) (err error) {
		left, err = registry.ByName(tx, unbornOn(tx))
		return err
	}); err != nil || left == nil {
		return err
	}
	if err := os.RemoveAll(string(r.local.Agent(left.ID))); err != nil {
		return err
	}
	return r.store.Write(ctx, store.Durable, func(tx *store.Tx) error { return backup.Clear(tx, left.ID) })
}
