package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/backstay/backstay/internal/capabilities/checkpoint"
	"github.com/backstay/backstay/internal/capabilities/snapshot"
	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/system/beacon"
	"github.com/backstay/backstay/internal/system/sandbox"
	"github.com/backstay/backstay/internal/system/unix"
)

// takeStage makes this process the only one that decides on a stage.
func (e *Engine) takeStage(ctx context.Context, ref string) (s Staged, unlock func(), err error) {
	if e.stage != nil {
		return s, nil, model.Refuse(model.ErrApproval, "a stage cannot be committed or discarded from inside one. Nothing was changed.\nDo it from the workspace itself.")
	}
	if s, err = e.FindStage(ctx, ref); err != nil || s.State.Closed() {
		return s, func() {}, err
	}
	if s.State == model.StageRunning {
		return s, nil, fmt.Errorf("%s is still running, as process %d.\nLet it finish, or end that process", s.ID, s.Origin.Owner.PID)
	}
	dir := e.viewOf(s.Stage).Dir
	if err = os.MkdirAll(dir, 0o700); err == nil {
		unlock, err = beacon.Exclusive(ctx, filepath.Join(dir, "lock"))
	}
	if err != nil {
		return s, nil, model.Refuse(model.ErrStore, "cannot take the lock on %s: %v", s.ID, err)
	}
	if s, err = e.staged(ctx, s.ID); err != nil {
		unlock()
	}
	return s, unlock, err
}

// DiscardStage closes a stage without its files or its held actions. The files stay in a checkpoint.
func (e *Engine) DiscardStage(ctx context.Context, ref, by string) (Staged, error) {
	s, unlock, err := e.takeStage(ctx, ref)
	if err != nil {
		return s, err
	}
	defer unlock()
	switch err := e.RequireOperator(ctx, "deciding on a stage"); {
	case err != nil || s.State == model.StageDiscarded:
		return s, err
	case s.State == model.StageCommitted:
		return s, fmt.Errorf("%s is already committed.\nIf that was the last change here, backstay undo takes its files back. How things were is saved as %s", s.ID, s.Saved)
	}
	s.Stage, err = e.closeStage(ctx, s.ID, model.StageDiscarded, by)
	return s, err
}

// closeStage first sets aside what no checkpoint holds, and removes the view last.
func (e *Engine) closeStage(ctx context.Context, id string, state model.StageState, by string) (model.Stage, error) {
	staged, err := e.staged(ctx, id)
	if err != nil {
		return staged.Stage, err
	}
	view := e.viewOf(staged.Stage)
	unsaved, err := e.setAside(staged.Stage)
	if err != nil {
		return staged.Stage, fmt.Errorf("%s stays open, as what is not saved of it cannot be set aside: %w.\nIt is in %s", id, err, view.Written())
	}
	failpoint.Hit(failpoint.BeforeStageClosed)
	s, err := e.changeStage(ctx, id, func(t txn, s *model.Stage) error {
		s.State, s.DecidedBy, s.Unsaved, s.Origin = state, cmp.Or(by, s.DecidedBy), unsaved, model.StageOrigin{}
		_, err := t.log(model.EventStage, e.task, fmt.Sprintf("%s was %s by %s", id, state, s.DecidedBy))
		return cmp.Or(err, t.releaseCheckpoints(id, view.Root()), t.dropBranches(id))
	})
	if err == nil {
		_ = sandbox.Remove(view.Dir) // all that matters in it has another copy
	}
	return s, err
}

// releaseCheckpoints hands a stage's checkpoints to retention, and drops the routine ones of its view.
func (t txn) releaseCheckpoints(id, view string) error {
	all, err := checkpoint.All(t.Tx, t.agent)
	for _, c := range all {
		if i := slices.Index(c.KeptFor, stageName(id)); i >= 0 {
			c.KeptFor = slices.Delete(c.KeptFor, i, i+1)
			err = cmp.Or(err, checkpoint.Put(t.Tx, t.agent, c))
		} else if c.Folder == view && c.Reason != model.OnRequest && c.Reason != model.BeforeMove && !c.Good && len(c.KeptFor) == 0 {
			err = cmp.Or(err, checkpoint.Drop(t.Tx, t.agent, c.ID))
		}
	}
	return err
}

func (e *Engine) asideOf(s model.Stage, name string) string {
	return filepath.Join(e.stagesDir(), s.ID+"-unsaved", name)
}

// setAside keeps the view's files that are in no checkpoint, but for folders that
// can be rebuilt. It returns the unsaved paths with what became of each.
func (e *Engine) setAside(s model.Stage) (unsaved []model.Skip, err error) {
	unsaved = []model.Skip{}
	for _, skip := range s.Unsaved {
		from, to := filepath.Join(e.viewOf(s).Written(), skip.Path), e.asideOf(s, skip.Path)
		switch {
		case skip.Why == whyGone:
			skip.Why += "; the workspace keeps it"
		case exists(to):
			skip.Why += "; it is kept in " + to
		case !exists(from):
			skip.Why += "; it was moved into the workspace"
		case skip.Why == snapshot.WhyRebuildable:
			skip.Why += "; the view's changes to it were dropped"
		default:
			err = cmp.Or(err, os.MkdirAll(filepath.Dir(to), 0o700), os.Rename(from, to))
			skip.Why += "; it is kept in " + to
		}
		unsaved = append(unsaved, skip)
	}
	return unsaved, err
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, fs.ErrNotExist)
}

// placeUnsaved moves into the workspace what the merge could not carry. It replaces
// nothing, since what it replaced might have no other copy. It lists the files that it left.
func (e *Engine) placeUnsaved(ctx context.Context, s model.Stage) (left []model.Skip) {
	for _, skip := range s.Unsaved {
		from, to := filepath.Join(e.viewOf(s).Written(), skip.Path), filepath.Join(s.Folder, skip.Path)
		info, err := os.Lstat(from)
		if skip.Why == whyGone || err != nil || !info.IsDir() && !info.Mode().IsRegular() {
			continue
		}
		if exists(to) || canonicalOr(filepath.Dir(to)) != filepath.Dir(to) {
			err = errors.New("the workspace has something else there")
		} else if err = os.Rename(from, to); errors.Is(err, syscall.EXDEV) {
			err = moveAcross(ctx, from, to)
		}
		if err != nil && skip.Why != snapshot.WhyRebuildable {
			left = append(left, model.Skip{Path: skip.Path, Why: fmt.Sprintf("%v; until the stage is closed, its version is %s", err, from)})
		}
	}
	return left
}

// moveAcross lets no half of a file be seen under its own name.
func moveAcross(ctx context.Context, from, to string) error {
	partial := to + ".backstay-partial"
	if err := cmp.Or(sandbox.Remove(partial), sandbox.Copy(ctx, from, partial, "")); err != nil {
		return errors.Join(err, sandbox.Remove(partial))
	}
	unix.Sync()
	if err := os.Rename(partial, to); err != nil {
		return err
	}
	return sandbox.Remove(from)
}
