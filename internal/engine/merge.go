package engine

import (
	"context"
	"errors"
	"fmt"
	"math"
	"path"
	"path/filepath"
	"slices"

	"github.com/backstay/backstay/internal/capabilities/checkpoint"
	"github.com/backstay/backstay/internal/capabilities/merge"
	"github.com/backstay/backstay/internal/capabilities/snapshot"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/plain"
	"github.com/backstay/backstay/internal/pure/shell"
)

// Merging asks for another tree's changes in the workspace.
type Merging struct {
	// Name is the fork's. Markers and the files that are put beside a conflict bear it.
	Name string
	// DryRun says what would happen, and changes nothing.
	DryRun bool
	// Git takes the other side's own .git too, if the workspace's has not been worked on since the base.
	Git      bool
	Progress Progress

	// fork is set if the tree is one's.
	fork *model.Fork
}

// Merged is what a merge did, or would do.
type Merged struct {
	Moved
	Conflicts []model.Conflict `json:"conflicts"`
	// Repositories are the .git folders that were worked on in the other tree, and were not merged.
	Repositories []string `json:"repositories"`
	DryRun       bool     `json:"dry_run"`
}

// Merge brings into the workspace what a fork has changed since it was made, or last merged here.
func (e *Engine) Merge(ctx context.Context, m Merging) (merged Merged, err error) {
	cutOff, err := e.movesIn(ctx, model.MoveApplying)
	if err != nil {
		return merged, err
	}
	err = e.moving(ctx, func(v *snapshot.Vault) error {
		f, err := e.FindFork(ctx, m.Name)
		if err != nil {
			return err
		}
		if f.Folder == e.root {
			return fmt.Errorf("this folder is the fork %s itself.\nMerge it from the workspace that is to get its changes: backstay -C %s merge %[1]s", f.Name, shell.Join([]string{f.Source}))
		}
		var base string
		if err := e.read(ctx, func(t txn) error {
			base, err = t.mergeBase(f, e.root, math.MaxInt64)
			return err
		}); err != nil {
			return err
		}
		theirs, err := e.forkTree(ctx, v, f, m.Progress)
		if err != nil {
			return err
		}
		m.Name, m.fork = f.Name, &f
		merged, err = e.mergeTree(ctx, v, treeOf(base), theirs, m)
		if err == nil && !m.DryRun {
			err = e.mergeForkState(ctx, f, &merged)
		}
		for _, finished := range cutOff {
			if finished.Kind == model.MoveMerge { // nobody has been shown its conflicts
				merged.Conflicts = append(merged.Conflicts, finished.Conflicts...)
				merged.Notes = append(merged.Notes, "A merge that was cut off was finished first. How things were before it is saved as "+finished.Checkpoint+".")
			}
		}
		for _, dir := range merged.Repositories {
			merged.Notes = append(merged.Notes, fetchAdvice(f, dir))
		}
		return err
	})
	return merged, err
}

func fetchAdvice(f model.Fork, gitDir string) string {
	dir, command := path.Dir(gitDir), []string{"git"}
	if dir != "." {
		command = append(command, "-C", dir)
	}
	command = append(command, "fetch", filepath.Join(f.Folder, dir), "HEAD", "+refs/heads/*:refs/remotes/"+f.Name+"/*")
	return plain.Line(fmt.Sprintf("%s is not merged. Get any commits that were made in the fork with: %s", gitDir, shell.Join(command)))
}

// mergeTree brings into the workspace what theirs has changed since base, as one
// move. It must run inside e.moving.
func (e *Engine) mergeTree(ctx context.Context, v *snapshot.Vault, base, theirs snapshot.ID, m Merging) (merged Merged, err error) {
	present, err := e.beforeMerge(ctx, v, m)
	if err != nil {
		return merged, err
	}
	plan, err := merge.Trees(ctx, v, merge.Sides{Base: base, Ours: treeOf(present.Tree), Theirs: theirs, Name: m.Name, Git: m.Git})
	switch move := (model.Move{Kind: model.MoveMerge, What: "merged " + m.Name, Conflicts: plan.Conflicts}); {
	case err != nil:
	case m.DryRun:
		merged.Moved, err = foresee(ctx, v, present, plan.Changes, "merging "+m.Name)
	default:
		if m.fork != nil && len(plan.Changes)+len(plan.Conflicts) > 0 {
			move.Fork, move.Merged, move.Since, move.Until = m.fork.ID, theirs.String(), present.Event, present.Event
		}
		merged.Moved, err = e.move(ctx, v, move, present, plan.Changes, m.Progress)
	}
	if errors.Is(err, snapshot.ErrDamaged) {
		err = fmt.Errorf("what the merge needs is damaged, so nothing was changed: %w.\nSee what is with: backstay checkpoint verify", err)
	}
	if len(merged.Left) > 0 {
		merged.Notes = append(merged.Notes, "To try again the paths that could not be written, take the merge back and repeat it.")
	}
	merged.Left = append(merged.Left, plan.Left...)
	merged.Conflicts, merged.Repositories, merged.DryRun = plan.Conflicts, append([]string{}, plan.Repositories...), m.DryRun
	return merged, err
}

// beforeMerge saves the present. A move goes with its checkpoint, and this one
// holds the base of the fork's next merge, so it is kept as long as the fork.
func (e *Engine) beforeMerge(ctx context.Context, v *snapshot.Vault, m Merging) (model.Checkpoint, error) {
	if m.DryRun {
		now, err := e.scan(ctx, v, e.root, m.Progress)
		return model.Checkpoint{Tree: now.Tree.String()}, err
	}
	return e.save(ctx, v, Saving{Reason: model.BeforeMove, Label: "before the merge of " + m.Name, Progress: m.Progress, also: func(t txn, c model.Checkpoint) error {
		if m.fork == nil {
			return nil
		}
		return t.keepFor(c, *m.fork)
	}})
}

func foresee(ctx context.Context, v *snapshot.Vault, present model.Checkpoint, changes []snapshot.Change, what string) (Moved, error) {
	to, err := v.Edit(ctx, treeOf(present.Tree), changes)
	if err == nil {
		changes, err = v.Diff(ctx, treeOf(present.Tree), to)
	}
	moved := newMoved(what, "")
	moved.Changes = listChanges(changes, nil)
	return moved, err
}

// mergeBase is the latest tree of a fork that a folder had taken in before an
// event. A merge that was undone or rolled back past does not count: too old a
// base can repeat a conflict, but too new a one would drop the fork's work.
func (t txn) mergeBase(f model.Fork, into string, before int64) (string, error) {
	done, err := checkpoint.OwnMoves(t.Tx, t.agent, into, math.MaxInt32)
	rolledBackTo := before
	for _, m := range done {
		switch {
		case m.Kind == model.MoveRollback:
			rolledBackTo = min(rolledBackTo, m.Since)
		case m.Fork == f.ID && m.Until < rolledBackTo:
			return m.Merged, err
		}
	}
	if into == f.Source && !f.Revived {
		return f.Start, err
	}
	return f.Base, err
}

// revertsMerge is true of a rollback past a fork's merge. Were it forgotten first, that merge would count again.
func revertsMerge(m model.Move, all []model.Move) bool {
	return m.Kind == model.MoveRollback && slices.ContainsFunc(all, func(o model.Move) bool {
		return o.Fork != "" && o.Folder == m.Folder && m.Since <= o.Until && o.Until < m.Until
	})
}

// withConflicts says what a move was, and where it left conflicts.
func withConflicts(m model.Move) string {
	if len(m.Conflicts) == 0 {
		return m.What
	}
	var paths []string
	for _, c := range firstN(m.Conflicts, 5) {
		paths = append(paths, c.Path)
	}
	return fmt.Sprintf("%s, with %s, as in %q", m.What, plain.Count(len(m.Conflicts), "conflict"), paths)
}

func keeper(f model.Fork) string { return "the fork " + f.Name }

func (t txn) keepFor(c model.Checkpoint, f model.Fork) error {
	if !slices.Contains(c.KeptFor, keeper(f)) {
		c.KeptFor = append(c.KeptFor, keeper(f))
	}
	return checkpoint.Put(t.Tx, t.agent, c)
}
