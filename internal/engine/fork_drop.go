package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"github.com/backstay/backstay/internal/capabilities/checkpoint"
	"github.com/backstay/backstay/internal/capabilities/fork"
	"github.com/backstay/backstay/internal/capabilities/memory"
	"github.com/backstay/backstay/internal/capabilities/snapshot"
	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/storage/store"
)

// Dropped is a fork that is no more.
type Dropped struct {
	model.Fork
	// Removed means that its folder is gone.
	Removed bool `json:"removed"`
	// Left are the paths that could not be saved or removed, and are still there.
	Left []model.Skip `json:"left"`
}

// DropFork saves a fork, and then removes what it has saved, if backstay made
// the folder. After a crash, the same call finishes the job.
func (e *Engine) DropFork(ctx context.Context, name string, progress Progress) (d Dropped, err error) {
	d.Left = []model.Skip{}
	err = e.moving(ctx, func(v *snapshot.Vault) error {
		if d.Fork, err = e.FindFork(ctx, name); err != nil {
			return err
		}
		if d.Folder == e.root {
			return fmt.Errorf("this folder is the fork %s itself.\nDrop it from another workspace of the agent", name)
		}
		stages, err := e.Stages(ctx, false)
		if err != nil || slices.ContainsFunc(stages, func(s Staged) bool { return s.Folder == d.Folder }) {
			return cmp.Or(err, fmt.Errorf("the fork %s has an open stage, which could no longer be committed.\nCommit or discard it first: backstay stage list", name))
		}
		if inPlace(d.Fork) {
			if err := e.clearFork(ctx, v, &d, progress); err != nil {
				return err
			}
		}
		failpoint.Hit(failpoint.AfterForkEmptied)
		_, err = os.Lstat(d.Folder)
		d.Removed, d.State = errors.Is(err, fs.ErrNotExist), model.ForkDropped
		return e.write(ctx, store.Durable, func(t txn) error {
			if d.Saved == "" {
				last, err := checkpoint.Latest(t.Tx, t.agent, d.Folder, 1)
				if err != nil {
					return err
				}
				d.Saved = append(last, model.Checkpoint{ID: d.Checkpoint})[0].ID
			}
			_, err := t.log(model.EventCheckpoint, e.task, fmt.Sprintf("dropped the fork %s, which is saved as %s", name, d.Saved))
			return cmp.Or(err, t.forgetFork(d.Fork), t.dropBranches(""))
		})
	})
	return d, err
}

func (e *Engine) clearFork(ctx context.Context, v *snapshot.Vault, d *Dropped, progress Progress) error {
	saved, err := e.saveFork(ctx, v, &d.Fork, progress)
	if failpoint.Hit(failpoint.AfterForkSaved); err != nil || !d.Made {
		return err
	}
	root, err := os.OpenRoot(d.Folder)
	if err != nil {
		return err
	}
	defer root.Close()
	if err := v.Walk(ctx, treeOf(saved.Tree), func(name string, entry snapshot.Entry) error {
		if entry.Kind == snapshot.Skipped && entry.Why == snapshot.WhyRebuildable {
			_ = root.RemoveAll(name) // what stays is named below
		}
		return nil
	}); err != nil {
		return err
	}
	left, err := v.Apply(ctx, d.Folder, treeOf(saved.Tree), snapshot.ID{}, progress)
	if err != nil {
		return fmt.Errorf("the fork is saved as %s, and half removed: %w.\nOnce that is fixed, finish with: backstay fork drop %s", d.Saved, err, d.Name)
	}
	d.Left = skipsOf(slices.DeleteFunc(left, func(s snapshot.Skip) bool {
		_, err := root.Lstat(s.Path)
		return errors.Is(err, fs.ErrNotExist)
	}))
	_ = os.Remove(d.Folder) // it stays unless it is empty
	return nil
}

// saveFork takes a fork's last checkpoint. Half a fork never stands for the whole:
// one that is half dropped keeps the checkpoint that it has, and an unfinished one
// is brought back from where it began.
func (e *Engine) saveFork(ctx context.Context, v *snapshot.Vault, f *model.Fork, progress Progress) (model.Checkpoint, error) {
	return e.save(ctx, v, Saving{Reason: model.BeforeMove, Label: "before dropping the fork " + f.Name, folder: f.Folder, Progress: progress, also: func(t txn, c model.Checkpoint) error {
		switch f.State {
		case model.ForkReady:
			f.Saved = c.ID
		case model.ForkMaking:
			f.Saved = f.Checkpoint
		}
		f.State = model.ForkDropping
		return cmp.Or(t.keepFor(c, *f), fork.Put(t.Tx, t.agent, *f))
	}})
}

// forgetFork frees what was kept for a fork. Its own checkpoints lose their folder,
// so that they expire, and a later fork in the same place does not inherit them.
func (t txn) forgetFork(f model.Fork) error {
	all, err := checkpoint.All(t.Tx, t.agent)
	for _, c := range slices.Backward(all) {
		if err != nil || c.Folder != f.Folder && !slices.Contains(c.KeptFor, keeper(f)) {
			continue
		}
		c.KeptFor = slices.DeleteFunc(c.KeptFor, func(by string) bool { return by == keeper(f) })
		if c.Folder == f.Folder {
			c.Folder, c.DroppedFork, err = "", f.ID, checkpoint.Drop(t.Tx, t.agent, c.ID)
		}
		err = cmp.Or(err, checkpoint.Put(t.Tx, t.agent, c))
	}
	f.State = model.ForkDropped
	return cmp.Or(err, memory.DropUnder(t.Tx, t.agent, f.Folder), fork.Put(t.Tx, t.agent, f))
}
