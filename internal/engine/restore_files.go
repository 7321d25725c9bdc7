package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/backstay/backstay/internal/capabilities/backup"
	"github.com/backstay/backstay/internal/capabilities/checkpoint"
	"github.com/backstay/backstay/internal/capabilities/history"
	"github.com/backstay/backstay/internal/capabilities/registry"
	"github.com/backstay/backstay/internal/capabilities/snapshot"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/plain"
	"github.com/backstay/backstay/internal/pure/rewind"
	"github.com/backstay/backstay/internal/storage/store"
)

// refill is the restore of an agent whose ledger is here and stays: a rollback to
// the backup's checkpoint, after the vault has got back whatever it had lost.
func (r *restorer) refill(ctx context.Context, agent registry.Agent) error {
	r.become(agent, r.root)
	if r.done.LedgerKept = true; r.homeless {
		return r.cacheRules(ctx)
	}
	if err := cmp.Or(r.Files().Make(), r.withVault(ctx, func(v *snapshot.Vault) error { return r.mend(ctx, v) })); err != nil {
		return err
	}
	if err := cmp.Or(r.moveIn(ctx), r.cacheRules(ctx)); err != nil {
		return err
	}
	m := r.newMove()
	m.Kind, m.Since = model.MoveRollback, r.backup.Manifest.Checkpoint.Event
	err := r.moving(ctx, func(v *snapshot.Vault) error {
		present, changes, err := r.plan(ctx, v)
		if err := cmp.Or(err, r.read(ctx, func(t txn) (err error) {
			m.Until, err = history.Head(t.Tx, t.agent)
			return err
		})); err != nil {
			return err
		}
		moved, err := r.move(ctx, v, m, present, changes, r.Progress)
		r.tellOfFiles(moved)
		return err
	})
	if err != nil {
		return err
	}
	return r.addEffects(ctx, &r.done.Files, m.Since, 0, func(model.Action) bool { return true })
}

// mend first lets Verify set damaged blobs aside, or the good copies would be taken for repeats.
func (r *restorer) mend(ctx context.Context, v *snapshot.Vault) error {
	var roots snapshot.Roots
	if err := r.read(ctx, func(t txn) (err error) {
		roots, err = t.vaultRoots()
		return err
	}); err != nil {
		return err
	}
	roots.Trees = append(roots.Trees, r.tree())
	if _, err := v.Verify(ctx, roots); err != nil {
		return err
	}
	if err := r.backup.Fetch(ctx, v, string(r.Files()), r.Progress); err != nil {
		return err
	}
	if err := r.checkFetched(ctx, v, snapshot.Roots{}); err != nil {
		return err
	}
	// A row of its own keeps the tree from being collected, whatever retention has dropped.
	c := *r.backup.Manifest.Checkpoint
	c.ID, c.Folder, c.Tree, c.Label, c.Conversation = newID("c"), r.root, r.tree().String(), "from the backup "+r.done.Backup, nil
	r.done.Checkpoint = c.ID
	return r.write(ctx, store.Durable, func(t txn) error { return checkpoint.Put(t.Tx, t.agent, c) })
}

// moveIn makes the target the workspace if the old one is gone. The old one is
// forgotten last, so that a repeat after a kill finds the work again.
func (r *restorer) moveIn(ctx context.Context) error {
	var folders []string
	if err := r.read(ctx, func(t txn) (err error) {
		folders, err = registry.Folders(t.Tx, t.agent)
		return err
	}); err != nil || slices.Contains(folders, r.root) {
		return err
	}
	old := likeliest(folders, r.backup.Manifest.Checkpoint.Folder)
	if _, err := os.Stat(old); !errors.Is(err, fs.ErrNotExist) || within(old, r.root) {
		r.note("The agent's workspace is still " + old + ". To use this folder too, or to undo this here, run in it: backstay init --share")
		return nil
	}
	if err := backup.Relocate(ctx, r.store, r.agent.ID, rewind.Relocation{From: old, To: r.root}); err != nil {
		return err
	}
	return r.writeAcross(ctx, store.Durable, func(t txn) error {
		_, err := t.log(model.EventRestore, "", "the workspace has moved to "+r.root)
		return cmp.Or(err, registry.DropFolder(t.Tx, old), registry.AddFolder(t.Tx, t.agent, r.root))
	})
}

// tree is that of the backup's own checkpoint, as it was stored.
func (r *restorer) tree() snapshot.ID {
	m := r.backup.Manifest
	if m.Checkpoint == nil {
		return snapshot.ID{}
	}
	return cmp.Or(m.Masked[treeOf(m.Checkpoint.Tree)], treeOf(m.Checkpoint.Tree))
}

func (r *restorer) newMove() model.Move {
	return model.Move{Kind: model.MoveRestore, What: "restored the files of the backup " + r.done.Backup}
}

// plan saves the target as it is, and lists what to change in it.
func (r *restorer) plan(ctx context.Context, v *snapshot.Vault) (present model.Checkpoint, changes []snapshot.Change, err error) {
	if err := os.MkdirAll(r.root, 0o700); err != nil {
		return present, nil, fmt.Errorf("%w.\nName a folder that can be written with --to", err)
	}
	if present, err = r.save(ctx, v, Saving{Reason: model.BeforeMove, Label: "before the restore of " + r.done.Backup, Progress: r.Progress}); err != nil {
		return present, nil, err
	}
	if changes, err = v.Diff(ctx, treeOf(present.Tree), r.tree()); err != nil {
		return present, nil, err
	}
	_, hasGit, err := v.Lookup(treeOf(present.Tree), ".git")
	changes, left := movable(r.sift(changes, hasGit))
	r.done.Files.Left = append(r.done.Files.Left, left...)
	return present, changes, err
}

// sift leaves alone what only the target has, a repository that it has, and keys.
func (r *restorer) sift(changes []snapshot.Change, hasGit bool) (kept []snapshot.Change) {
	m, keyFile := r.backup.Manifest, resolved(r.Key)
	replaced, extra, gitDiffers := map[string]bool{}, 0, false
	for _, c := range changes {
		switch {
		case hasGit && rewind.InGit(c.Path):
			gitDiffers = gitDiffers || rewind.GitState(c.Path)
		case filepath.Join(r.root, c.Path) == keyFile:
		case c.After == nil && !replaced[path.Dir(c.Path)]:
			extra++
		case c.After != nil && slices.Contains(m.KeyFiles, c.After.Content):
			r.done.Files.Left = append(r.done.Files.Left, model.Skip{Path: c.Path, Why: "it is the backup's key, which is never in the backup"})
		case c.After != nil && c.Before != nil && !c.After.Content.IsZero() && m.Masked[c.Before.Content] == c.After.Content:
		default:
			if c.After != nil && c.After.Kind == snapshot.File && isMasked(m, c.After.Content) {
				r.note(c.Path + " held the backup's key, which is blanked out in it.")
			}
			kept, replaced[c.Path] = append(kept, c), c.After == nil || c.After.Kind != snapshot.Dir
		}
	}
	if extra > 0 {
		r.note(fmt.Sprintf("%s that the backup does not have stayed in place. To remove that too: backstay rollback %s", plain.Count(extra, "path"), r.done.Checkpoint))
	}
	if gitDiffers {
		r.note(".git was left as it is. To put its branches and index back too: backstay rollback " + r.done.Checkpoint + " --git")
	}
	return kept
}

func isMasked(m backup.Manifest, content snapshot.ID) bool {
	for _, stored := range m.Masked {
		if stored == content {
			return true
		}
	}
	return false
}

func (r *restorer) note(text string) { r.done.Files.Notes = append(r.done.Files.Notes, text) }

func (r *restorer) tellOfFiles(moved Moved) {
	files := &r.done.Files
	files.What, files.Saved, files.Changes, files.Left = moved.What, moved.Saved, moved.Changes, append(files.Left, moved.Left...)
}
