package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/backstay/backstay/internal/capabilities/fork"
	"github.com/backstay/backstay/internal/capabilities/registry"
	"github.com/backstay/backstay/internal/capabilities/snapshot"
	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/rewind"
	"github.com/backstay/backstay/internal/storage/store"
	"github.com/backstay/backstay/internal/system/workspace"
)

// Forking asks for a new workspace.
type Forking struct {
	// Checkpoint is what to make it from. With none, the present is saved.
	Checkpoint string
	// Name and Folder have defaults. Folder is absolute, and empty or not there.
	Name, Folder string
	// FilesOnly leaves the checkpoint's conversation out.
	FilesOnly bool
	Progress  Progress
}

// Forked is a new fork.
type Forked struct {
	model.Fork
	// Skipped are the paths of the original that it lacks.
	Skipped []model.Skip `json:"skipped"`
	// Notes are further things that a person should know.
	Notes []string `json:"notes"`
}

// Fork makes a workspace from a checkpoint, with the agent's ledger and rules.
// Asked for one that a crash left unfinished, it finishes that.
func (e *Engine) Fork(ctx context.Context, r Forking) (made Forked, err error) {
	if r.Name != "" {
		if err := rewind.CheckForkName(r.Name); err != nil {
			return made, err
		}
	}
	err = e.moving(ctx, func(v *snapshot.Vault) error {
		f, err := e.placeFork(ctx, r)
		if err != nil {
			return err
		}
		from, err := e.forkPoint(ctx, v, f, r)
		if err != nil {
			return err
		}
		if made, err = e.recordFork(ctx, v, f, from); err == nil {
			err = e.fillFork(ctx, v, &made, from, r)
		}
		if errors.Is(err, snapshot.ErrDamaged) {
			err = fmt.Errorf("%s is damaged, so it cannot be forked: %w.\nFind an intact one with: backstay checkpoint verify", from.ID, err)
		}
		return err
	})
	return made, err
}

func (e *Engine) forkPoint(ctx context.Context, v *snapshot.Vault, f model.Fork, r Forking) (model.Checkpoint, error) {
	ref := cmp.Or(r.Checkpoint, f.Checkpoint)
	if ref == "" {
		return e.save(ctx, v, Saving{Reason: model.BeforeMove, Label: "forked as " + f.Name, Progress: r.Progress})
	}
	c, err := e.FindCheckpoint(ctx, ref)
	if err == nil && f.Checkpoint != "" && c.ID != f.Checkpoint {
		err = fmt.Errorf("%s is an unfinished fork of %s.\nPick another name, or first: backstay fork drop %[1]s", f.Name, f.Checkpoint)
	}
	return c, err
}

// recordFork comes before any file is written, so that the folder is never without the agent's rules.
func (e *Engine) recordFork(ctx context.Context, v *snapshot.Vault, f model.Fork, from model.Checkpoint) (Forked, error) {
	parent, err := e.forkOf(ctx, from)
	if err != nil {
		return Forked{}, err
	}
	f.Checkpoint, f.Event, f.Source = from.ID, from.Event, cmp.Or(from.Folder, parent.Folder)
	start, lacking, err := fork.Apart(ctx, v, treeOf(from.Tree), f.Source)
	if err != nil {
		return Forked{}, err
	}
	f.Start, f.Base = start.String(), start.String()
	err = e.write(ctx, store.Durable, func(t txn) error {
		from, err := t.findCheckpoint(e.root, from.ID)
		if f.At = t.now; err == nil && parent.ID != "" {
			err = t.descend(&f, parent, e.root)
		}
		if err != nil {
			return err
		}
		return cmp.Or(t.keepFor(from, f), t.inheritState(f, parent), fork.Put(t.Tx, t.agent, f))
	})
	if err == nil {
		err = cmp.Or(e.refresh(ctx), e.cacheRules(ctx))
	}
	failpoint.Hit(failpoint.AfterForkRecorded)
	return Forked{Fork: f, Skipped: append([]model.Skip{}, lacking...), Notes: []string{}}, err
}

// descend gives a fork of a fork what its parent had yet to merge into the
// workspace, and has it miss what its parent had missed.
func (t txn) descend(f *model.Fork, parent model.Fork, here string) error {
	inside, err := fork.At(t.Tx, here)
	folders, foldersErr := registry.Folders(t.Tx, t.agent)
	if err := cmp.Or(err, foldersErr); err != nil {
		return err
	}
	if inside != nil && len(folders) > 0 {
		here = folders[0]
	}
	f.Base, err = t.mergeBase(parent, here, f.Event)
	if f.Event = parent.Event; parent.State == model.ForkDropped {
		f.Source, f.Revived = parent.Source, true
	}
	return err
}

func (e *Engine) fillFork(ctx context.Context, v *snapshot.Vault, made *Forked, from model.Checkpoint, r Forking) error {
	err := os.MkdirAll(filepath.Dir(made.Folder), 0o700)
	var left []snapshot.Skip
	if err == nil {
		left, err = v.Apply(ctx, made.Folder, snapshot.ID{}, treeOf(made.Start), r.Progress)
	}
	if left = slices.DeleteFunc(left, func(s snapshot.Skip) bool {
		return slices.ContainsFunc(made.Skipped, func(known model.Skip) bool { return known.Path == s.Path })
	}); err == nil && len(left) > 0 {
		// A merge would take a missing file for a deleted one.
		err = fmt.Errorf("%s cannot be written: %s", left[0].Path, left[0].Why)
	}
	if errors.Is(err, snapshot.ErrDamaged) { // nothing was written, and no later try could do better
		return errors.Join(err, e.write(ctx, store.Durable, func(t txn) error { return t.forgetFork(made.Fork) }))
	} else if err != nil {
		return fmt.Errorf("the fork is unfinished: %w.\nOnce that is fixed, finish it with: backstay fork --name %s", err, made.Name)
	}
	ownRepository(ctx, made)
	if from.Conversation != nil && !r.FilesOnly {
		talk, err := e.branchTalk(ctx, v, from, branchOf(made.Fork), made.ID, made.Folder)
		if made.Conversation, made.Resume = talk.Conversation, talk.Resume; err != nil {
			made.Notes = append(made.Notes, fmt.Sprintf("Its conversation was not forked: %v. Start a new one in the folder.", err))
		}
	}
	failpoint.Hit(failpoint.AfterForkFilled)
	_ = e.saveMemoryOf(ctx, made.Folder) // or else its first start does
	made.State = model.ForkReady
	return e.write(ctx, store.Durable, func(t txn) error {
		_, err := t.log(model.EventCheckpoint, e.task, fmt.Sprintf("forked %s as %s, in %s", made.Checkpoint, made.Name, made.Folder))
		return cmp.Or(err, fork.Put(t.Tx, t.agent, made.Fork))
	})
}

// ownRepository stands in for a .git that was left out as it only pointed to the original's.
func ownRepository(ctx context.Context, made *Forked) {
	i := slices.Index(made.Skipped, model.Skip{Path: ".git", Why: fork.WhyElsewhere})
	if i < 0 {
		return
	}
	if err := workspace.CloneRepository(ctx, made.Source, made.Folder); err != nil {
		made.Notes = append(made.Notes, fmt.Sprintf("It has no repository, as the original's could not be cloned: %v", err))
		return
	}
	made.Skipped = slices.Delete(made.Skipped, i, i+1)
	made.Notes = append(made.Notes, "The original's .git points elsewhere, so the fork has a clone of that repository as it is now, with no remotes.")
}

// forkOf is the fork that a checkpoint was taken in. It has no ID if there is none.
func (e *Engine) forkOf(ctx context.Context, c model.Checkpoint) (of model.Fork, err error) {
	err = e.read(ctx, func(t txn) error {
		all, err := fork.All(t.Tx, t.agent)
		for _, f := range all {
			if f.ID == c.DroppedFork || f.Folder == c.Folder && f.State != model.ForkDropped {
				of = f
			}
		}
		return err
	})
	return of, err
}

// Forks lists those that have not been dropped, oldest first.
func (e *Engine) Forks(ctx context.Context) (list []model.Fork, err error) {
	err = e.read(ctx, func(t txn) error {
		list, err = fork.All(t.Tx, t.agent)
		return err
	})
	return slices.DeleteFunc(list, func(f model.Fork) bool { return f.State == model.ForkDropped }), err
}

// FindFork finds one by its name.
func (e *Engine) FindFork(ctx context.Context, name string) (model.Fork, error) {
	list, err := e.Forks(ctx)
	if i := slices.IndexFunc(list, func(f model.Fork) bool { return f.Name == name }); i >= 0 {
		return list[i], err
	}
	return model.Fork{}, cmp.Or(err, fmt.Errorf("no fork is named %q.\nList them with: backstay fork list", name))
}

// forkTree saves a fork's files as they are. It refuses a fork whose missing files would read as deleted.
func (e *Engine) forkTree(ctx context.Context, v *snapshot.Vault, f model.Fork, progress Progress) (snapshot.ID, error) {
	var err error
	switch {
	case failpoint.Off(failpoint.ForkWhole):
	case f.State == model.ForkMaking:
		err = fmt.Errorf("the fork %s is unfinished, and lacks files.\nFinish it with: backstay fork --name %[1]s", f.Name)
	case f.State == model.ForkDropping:
		err = fmt.Errorf("the fork %s is half dropped, and lacks files.\nGet it back with: backstay fork %s", f.Name, f.Saved)
	case !inPlace(f):
		err = fmt.Errorf("the folder of the fork %s is gone: %s.\nPut it back, or forget the fork with: backstay fork drop %[1]s", f.Name, f.Folder)
	}
	if err != nil {
		return snapshot.ID{}, err
	}
	now, err := e.scan(ctx, v, f.Folder, progress)
	return now.Tree, err
}

// forkRoots lists the trees that a merge of a fork, or of one that is brought back, may need.
func (t txn) forkRoots(checkpoints []model.Checkpoint, moves []model.Move) (trees []snapshot.ID, err error) {
	all, err := fork.All(t.Tx, t.agent)
	for _, f := range all {
		if f.State != model.ForkDropped || slices.ContainsFunc(checkpoints, func(c model.Checkpoint) bool { return c.DroppedFork == f.ID }) {
			trees = append(trees, treeOf(f.Start), treeOf(f.Base))
		}
	}
	for _, m := range moves {
		if m.Merged != "" {
			trees = append(trees, treeOf(m.Merged))
		}
	}
	return trees, err
}
