package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/backstay/backstay/internal/capabilities/checkpoint"
	"github.com/backstay/backstay/internal/capabilities/history"
	"github.com/backstay/backstay/internal/capabilities/registry"
	"github.com/backstay/backstay/internal/capabilities/snapshot"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/rewind"
)

// CheckpointPage is a page of a workspace's checkpoints, newest first.
type CheckpointPage struct {
	Checkpoints []model.Checkpoint
	// Undoable is the last move, if that is a rollback.
	Undoable *model.Move
}

// CheckpointsBefore lists up to limit checkpoints from below one, or with none the latest.
func (e *Engine) CheckpointsBefore(ctx context.Context, before string, limit int) (s CheckpointPage, err error) {
	err = e.read(ctx, func(t txn) error {
		folder := e.root
		if e.homeless {
			elsewhere, err := registry.FoldersElsewhere(t.Tx, t.agent)
			if err != nil || len(elsewhere) == 0 {
				return err
			}
			folder = elsewhere[0]
		}
		if before == "" {
			s.Checkpoints, err = checkpoint.Latest(t.Tx, t.agent, folder, limit)
		} else {
			s.Checkpoints, err = checkpoint.Before(t.Tx, t.agent, folder, before, limit)
		}
		last, lastErr := checkpoint.LastDone(t.Tx, t.agent, e.root)
		if len(last) > 0 && last[0].Kind == model.MoveRollback {
			s.Undoable = &last[0]
		}
		return cmp.Or(err, lastErr)
	})
	return s, err
}

// Differences lists how two states of the workspace differ, but for .git. Only the first so many have a patch.
func (e *Engine) Differences(ctx context.Context, from, to string, patches int) (list []FileChange, err error) {
	err = e.lookAtFiles(ctx, func(v *snapshot.Vault) error {
		before, err := e.treeNamed(ctx, v, from, nil)
		if err != nil {
			return err
		}
		after, err := e.treeNamed(ctx, v, to, nil)
		if err != nil {
			return err
		}
		changes, err := v.Diff(ctx, before, after)
		if err == nil {
			list, err = e.patched(v, outsideGit(changes), patches)
		}
		return err
	})
	return list, err
}

func (e *Engine) lookAtFiles(ctx context.Context, look func(*snapshot.Vault) error) error {
	if err := e.needWorkspace(); err != nil {
		return err
	}
	err := e.withVault(ctx, look)
	if errors.Is(err, snapshot.ErrDamaged) {
		return fmt.Errorf("those files were saved on another machine, or are damaged in this one's vault: %w.\nSee which with: backstay checkpoint verify", err)
	}
	return err
}

func outsideGit(changes []snapshot.Change) []snapshot.Change {
	return slices.DeleteFunc(changes, func(c snapshot.Change) bool { return rewind.InGit(c.Path) })
}

// Why a file's lines are not shown.
const (
	NoRoom   = "It is past what one page shows line by line."
	tooLarge = "It is too large to show line by line."
)

// octal is a mode as chmod takes it.
func octal(mode fs.FileMode) string {
	bits := uint32(mode.Perm())
	for i, special := range []fs.FileMode{fs.ModeSticky, fs.ModeSetgid, fs.ModeSetuid} {
		if mode&special != 0 {
			bits |= 0o1000 << i
		}
	}
	return fmt.Sprintf("%03o", bits)
}

func (e *Engine) patched(v *snapshot.Vault, changes []snapshot.Change, patches int) (list []FileChange, err error) {
	const largestFile = 256 << 10
	small := func(entry *snapshot.Entry) bool { return entry == nil || entry.Size <= largestFile }
	wanted := patches > 0
	for _, c := range changes {
		f := fileChange(c)
		switch {
		case f.Change == "unsaved":
			f.Remark = "One side does not hold it, as it was not saved."
		case !wanted || f.Folder || f.Change == "mode":
		case !small(c.Before) || !small(c.After):
			f.Remark = tooLarge
		case patches == 0:
			f.Remark = NoRoom
		default:
			if f.Patch, f.Remark, err = patch(v, c); err != nil {
				return nil, err
			}
			f.Patch, patches = e.Redact(f.Patch), patches-1
		}
		if c.Before != nil && c.After != nil && c.Before.Kind == c.After.Kind && c.Before.Mode != c.After.Mode {
			f.Remark = strings.TrimSpace(fmt.Sprintf("Its mode goes from %s to %s. %s", octal(c.Before.Mode), octal(c.After.Mode), f.Remark))
		}
		list = append(list, f)
	}
	return list, nil
}

// Preview is what a rollback of the whole workspace would do.
type Preview struct {
	Moved
	Target model.Checkpoint
	// Reopens lists the tasks that would be open again.
	Reopens []string
	// Shown stands for the changes. A rollback that brings it back makes those, or none.
	Shown string
}

// previewEvents bounds how far back a preview looks for effects.
const previewEvents = 2000

// PreviewRollback changes nothing but the vault, which takes the present files.
func (e *Engine) PreviewRollback(ctx context.Context, ref string, patches int) (p Preview, err error) {
	err = e.lookAtFiles(ctx, func(v *snapshot.Vault) error {
		if p.Target, err = e.FindCheckpoint(ctx, ref); err != nil {
			return err
		}
		now, err := e.scan(ctx, v, e.root, nil)
		if err != nil {
			return err
		}
		changes, err := v.Diff(ctx, now.Tree, treeOf(p.Target.Tree))
		if err != nil {
			return err
		}
		changes, p.Left = movable(outsideGit(changes))
		p.Shown = shownRollback(p.Target, changes)
		p.Changes, err = e.patched(v, changes, patches)
		return err
	})
	if err != nil {
		return p, err
	}
	var head int64
	if err := e.read(ctx, func(t txn) error {
		reopened, reopenErr := t.reopenedBy(p.Target)
		p.Reopens = slices.DeleteFunc(slices.Clone(p.Target.Tasks), func(id string) bool { return reopened[id] == "" })
		head, err = history.Head(t.Tx, t.agent)
		return cmp.Or(err, reopenErr)
	}); err != nil {
		return p, err
	}
	if head-previewEvents > p.Target.Event {
		p.Notes = append(p.Notes, fmt.Sprintf("Only the effects of the latest %d events are listed. Older ones stand too.", previewEvents))
	}
	return p, e.addEffects(ctx, &p.Moved, max(p.Target.Event, head-previewEvents), head, func(model.Action) bool { return true })
}

func shownRollback(target model.Checkpoint, changes []snapshot.Change) string {
	shown := []any{target.ID}
	for _, c := range changes {
		shown = append(shown, []byte(c.Path), c.After)
		if c.Before == nil || c.Before.Kind != snapshot.Dir { // a folder's content is in the paths under it
			shown = append(shown, c.Before)
		}
	}
	return digestOfShown(shown)
}

// RollbackShown makes the rollback that a preview showed, for a person.
func (e *Engine) RollbackShown(ctx context.Context, ref, shown, by string) (Moved, error) {
	if err := e.RequireOperator(ctx, "rolling back in the console"); err != nil {
		return Moved{}, err
	}
	// The rollback looks again, under its lock. This look spares a stale page the checkpoint that is taken for that.
	if p, err := e.PreviewRollback(ctx, ref, 0); err != nil || shown == "" || stale(shown, p.Shown) {
		return Moved{}, cmp.Or(err, changedSince("The workspace"))
	}
	return e.Rollback(ctx, Rollback{Checkpoint: ref, shown: shown, by: e.storable(by, 200)})
}

// UndoShown takes back one move, if that is still the last, for a person.
func (e *Engine) UndoShown(ctx context.Context, move, by string) (Moved, error) {
	if err := e.RequireOperator(ctx, "undoing in the console"); err != nil || move == "" {
		return Moved{}, cmp.Or(err, changedSince("The last step"))
	}
	return e.UndoStep(ctx, StepBack{shown: move, by: e.storable(by, 200)})
}

// askedBy ends the words for a move that a person made from afar.
func askedBy(by string) string {
	if by == "" {
		return ""
	}
	return ", at the word of " + by
}
