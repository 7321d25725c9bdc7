package engine

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/backstay/backstay/internal/capabilities/baseline"
	"github.com/backstay/backstay/internal/capabilities/checkpoint"
	"github.com/backstay/backstay/internal/capabilities/history"
	"github.com/backstay/backstay/internal/capabilities/snapshot"
	"github.com/backstay/backstay/internal/capabilities/task"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/plain"
	"github.com/backstay/backstay/internal/pure/rewind"
	"github.com/backstay/backstay/internal/pure/shell"
	"github.com/backstay/backstay/internal/system/workspace"
)

// Rollback asks for the workspace, or some paths of it, as they were at a checkpoint.
type Rollback struct {
	Checkpoint string
	// Paths are absolute.
	Paths []string
	// Git puts the workspace's own repository back too.
	Git      bool
	Progress Progress

	// rebuild is set if it answers a question of decay.
	rebuild *baseline.Record
	// shown, if set, binds it to the changes that were shown to the person by.
	shown, by string
}

// Rollback saves the present, and then puts files back. The ledger stays as it is.
func (e *Engine) Rollback(ctx context.Context, r Rollback) (moved Moved, err error) {
	paths, err := e.relative(r.Paths)
	if err != nil {
		return moved, err
	}
	cutOff, err := e.movesIn(ctx, model.MoveApplying)
	if err != nil {
		return moved, err
	}
	var target model.Checkpoint
	err = e.moving(ctx, func(v *snapshot.Vault) error {
		if target, err = e.FindCheckpoint(ctx, r.Checkpoint); err != nil {
			return err
		}
		moved, err = e.rollback(ctx, v, target, paths, r)
		if errors.Is(err, snapshot.ErrDamaged) {
			err = fmt.Errorf("%s is damaged, so nothing was changed: %w.\n%s", target.ID, err, e.offerIntact(ctx, v, target))
		}
		if err == nil && len(cutOff) > 0 {
			err = tellOfFinished(ctx, v, &moved, cutOff[0])
		}
		return err
	})
	if err == nil {
		err = e.addEffects(ctx, &moved, target.Event, 0, func(model.Action) bool { return true })
	}
	return moved, err
}

func (e *Engine) rollback(ctx context.Context, v *snapshot.Vault, target model.Checkpoint, paths []string, r Rollback) (Moved, error) {
	m := model.Move{Kind: model.MoveRollback, What: "rolled back to " + target.ID + askedBy(r.by), Since: target.Event, Partial: len(paths) > 0}
	if r.rebuild != nil {
		m.What, m.Rebuild = "rebuilt the workspace and memory from the known-good "+target.ID, r.rebuild.Rebuild
	} else if m.Partial {
		m.What = plain.Clip(fmt.Sprintf("rolled `%s` back to %s", shell.Join(paths), target.ID), 300)
	}
	var unswapped []model.Skip
	present, err := e.save(ctx, v, Saving{Reason: model.BeforeMove, Label: "before the rollback to " + target.ID, Progress: r.Progress, also: func(t txn, _ model.Checkpoint) (err error) {
		if m.Until, err = history.Head(t.Tx, t.agent); err == nil && len(paths) == 0 {
			m.Tasks, err = t.reopenedBy(target)
		}
		if err == nil && r.rebuild != nil {
			m.Memory, unswapped, err = e.swapsTo(t, target.Folder, r.rebuild.Memory)
		}
		return err
	}})
	if err != nil {
		return Moved{}, err
	}
	changes, err := v.Diff(ctx, treeOf(present.Tree), treeOf(target.Tree))
	if err == nil {
		err = checkPaths(v, paths, present, target)
	}
	if err != nil {
		return Moved{}, err
	}
	withGit := r.Git || slices.ContainsFunc(paths, rewind.InGit)
	gitGone, gitDiffers := false, false
	changes = slices.DeleteFunc(changes, func(c snapshot.Change) bool {
		if !rewind.InGit(c.Path) {
			return !rewind.Selected(c.Path, paths)
		}
		gitGone, gitDiffers = gitGone || c.Path == ".git" && c.Before == nil, gitDiffers || rewind.GitState(c.Path)
		return !r.Git && (!withGit || !rewind.Selected(c.Path, paths))
	})
	changes, unsaved := movable(changes)
	if r.shown != "" && stale(r.shown, shownRollback(target, changes)) {
		return Moved{}, changedSince("The workspace")
	}
	moved, err := e.move(ctx, v, m, present, changes, r.Progress)
	moved.Left = append(append(unsaved, unswapped...), moved.Left...)
	switch again := "backstay rollback " + target.ID + " --git"; {
	case withGit || len(paths) > 0:
	case gitGone:
		moved.Notes = append(moved.Notes, "The repository in .git is gone. Bring it back with: "+again)
	case gitDiffers:
		moved.Notes = append(moved.Notes, ".git was left as it is. To put its branches and index back too: "+again)
	}
	return moved, err
}

// tellOfFinished gives a repeated rollback the credit for the one that it has finished.
func tellOfFinished(ctx context.Context, v *snapshot.Vault, moved *Moved, finished model.Move) error {
	if finished.What != moved.What || len(moved.Changes) > 0 {
		moved.Notes = append(moved.Notes, fmt.Sprintf("A %s that had been cut off was finished first. How things were before that is saved as %s.", finished.Kind, finished.Checkpoint))
		return nil
	}
	changes, err := v.Diff(ctx, treeOf(finished.From), treeOf(finished.To))
	moved.Saved, moved.Changes = finished.Checkpoint, listChanges(changes, moved.Left)
	return err
}

// movable takes out the changes that must not be made, and names those that a person would miss.
func movable(changes []snapshot.Change) (kept []snapshot.Change, left []model.Skip) {
	left = []model.Skip{}
	wholeRepository := slices.ContainsFunc(changes, func(c snapshot.Change) bool { return c.Path == ".git" && c.After == nil })
	for _, c := range changes {
		switch {
		case c.Before != nil && c.Before.Kind == snapshot.Skipped:
			if c.After == nil || c.After.Kind != snapshot.Skipped {
				left = append(left, model.Skip{Path: c.Path, Why: "it cannot be saved first: " + c.Before.Why})
			}
		case c.After != nil && c.After.Kind == snapshot.Skipped:
			left = append(left, model.Skip{Path: c.Path, Why: "it was never saved: " + c.After.Why})
		case c.After != nil && rewind.GitLock(c.Path), c.After == nil && rewind.GitObject(c.Path) && !wholeRepository:
		default:
			kept = append(kept, c)
		}
	}
	return kept, left
}

// reopenedBy lists the declared tasks that were open at a checkpoint and have been finished since.
func (t txn) reopenedBy(c model.Checkpoint) (map[string]model.TaskStatus, error) {
	reopened := map[string]model.TaskStatus{}
	for _, id := range c.Tasks {
		found, err := task.Get(t.Tx, t.agent, id)
		if err != nil {
			return nil, err
		}
		if found != nil && (found.Origin == model.Declared || found.Origin == model.OfBoard) && found.Status == model.TaskDone {
			reopened[id] = model.TaskOpen
		}
	}
	return reopened, nil
}

// relative gives absolute paths as the workspace's own. Their last part is not
// followed: it may be a link that is meant itself, or be gone.
func (e *Engine) relative(paths []string) (own []string, err error) {
	for _, path := range paths {
		resolved := e.inView(filepath.Clean(path))
		if whole, _ := workspace.Canonical(resolved); whole == e.root {
			resolved = whole
		} else if dir, err := workspace.Nearest(filepath.Dir(resolved)); err == nil && !within(e.root, resolved) {
			resolved = filepath.Join(dir, filepath.Base(resolved))
		}
		if !within(e.root, resolved) {
			return nil, fmt.Errorf("%s is outside the workspace, %s.\nName a path inside it", path, e.root)
		}
		relative, _ := filepath.Rel(e.root, resolved)
		own = append(own, filepath.ToSlash(relative))
	}
	return own, nil
}

func checkPaths(v *snapshot.Vault, paths []string, present, target model.Checkpoint) error {
	for _, path := range paths {
		_, now, err := v.Lookup(treeOf(present.Tree), path)
		_, then, errThen := v.Lookup(treeOf(target.Tree), path)
		if err := errors.Join(err, errThen); err != nil && path != "." {
			return err
		}
		if !now && !then && path != "." {
			return fmt.Errorf("%s is in neither the workspace nor %s, or is in a folder that is skipped. Nothing was changed.\nSee what differs with: backstay diff %[2]s --stat", path, target.ID)
		}
	}
	return nil
}

// offerIntact names the nearest older checkpoint that reads back whole.
func (e *Engine) offerIntact(ctx context.Context, v *snapshot.Vault, damaged model.Checkpoint) string {
	const mostTried = 20
	var list []model.Checkpoint
	_ = e.read(ctx, func(t txn) (err error) {
		list, err = checkpoint.Latest(t.Tx, t.agent, damaged.Folder, 10_000)
		return err
	})
	tried := map[string]bool{damaged.Tree: true}
	for _, c := range list {
		if !c.At.Before(damaged.At) || tried[c.Tree] || len(tried) > mostTried {
			continue
		}
		tried[c.Tree] = true
		if paths, err := v.Verify(ctx, snapshot.Roots{Trees: []snapshot.ID{treeOf(c.Tree)}}); err == nil && len(paths) == 0 {
			return fmt.Sprintf("The one from %s earlier is intact: backstay rollback %s", plain.Span(damaged.At.Sub(c.At)), c.ID)
		}
	}
	return "No older one was found intact. Name the paths that you need, to get those that are whole: backstay rollback " + damaged.ID + " PATH"
}
