package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/backstay/backstay/internal/capabilities/backup"
	"github.com/backstay/backstay/internal/capabilities/history"
	"github.com/backstay/backstay/internal/capabilities/registry"
	"github.com/backstay/backstay/internal/capabilities/snapshot"
	"github.com/backstay/backstay/internal/pure/config"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/storage/object"
	"github.com/backstay/backstay/internal/storage/store"
	"github.com/backstay/backstay/internal/system/beacon"
)

// BackingUp asks for a backup. Recipients, if given, replace the pinned ones.
type BackingUp struct {
	Shelf
	Recipients []string
	Progress   Progress
}

// BackedUp is a backup that has been made.
type BackedUp struct {
	backup.Entry
	Destination string `json:"destination"`
	Events      int64  `json:"events"`
	// Checkpoint is nil for an agent with no workspace.
	Checkpoint *model.Checkpoint `json:"checkpoint"`
	// Host names the host whose own state it holds, if it holds one's.
	Host string `json:"host,omitempty"`
	// Bytes is its size, of which Uploaded was new. Dropped counts the old backups that were pruned.
	Bytes    int64    `json:"bytes"`
	Uploaded int64    `json:"uploaded"`
	Dropped  int      `json:"dropped"`
	Warnings []string `json:"warnings"`
}

// Backup saves the workspace, and sends the agent's record and vault to a destination.
func (e *Engine) Backup(ctx context.Context, b BackingUp) (BackedUp, error) {
	if b.Shelf != (Shelf{}) || len(b.Recipients) > 0 {
		if err := e.RequireOperator(ctx, "choosing where a backup goes, or who can read it,"); err != nil {
			return BackedUp{}, err
		}
	}
	own, err := e.aside(ctx)
	if err != nil {
		return BackedUp{}, err
	}
	defer own.Close()
	job := &backupJob{Engine: own, shelf: b.over(own, e.options.Environ), progress: b.Progress}
	if err := job.address(b.Recipients); err != nil {
		return BackedUp{}, err
	}
	unlock, err := beacon.Exclusive(ctx, e.Files().Backups()+".lock")
	if err != nil {
		return BackedUp{}, model.Refuse(model.ErrStore, "cannot take the lock on backups: %v.\nCheck that the state folder is writable.", err)
	}
	defer unlock()
	if err = job.run(ctx); ctx.Err() != nil && err != nil {
		return BackedUp{}, errors.New("the backup was stopped. Earlier ones are whole.\nThe next goes on from what this one has sent")
	}
	return job.done, cmp.Or(err, job.record(context.WithoutCancel(ctx), err))
}

// aside is the same agent in its own workspace, on a connection of its own, so that a
// long read holds up no renewal of a lease.
func (e *Engine) aside(ctx context.Context) (*Engine, error) {
	own, err := connect(e.options, false)
	if err != nil {
		return nil, err
	}
	own.become(*e.inForce.Load(), e.root)
	if err := cmp.Or(own.refresh(ctx), own.settleIn(ctx)); err != nil {
		return nil, errors.Join(err, own.Close())
	}
	return own, nil
}

// settleIn moves the engine from a fork or a worktree to the agent's own folder.
func (e *Engine) settleIn(ctx context.Context) error {
	return e.read(ctx, func(t txn) error {
		folder, err := e.ownFolder(t)
		e.root, e.homeless = cmp.Or(folder, e.root), folder == ""
		return err
	})
}

// ownFolder is empty for an agent with no workspace.
func (e *Engine) ownFolder(t txn) (string, error) {
	folders, err := registry.Folders(t.Tx, t.agent)
	return likeliest(folders, e.root), err
}

type backupJob struct {
	*Engine
	shelf    shelf
	progress Progress
	state    backup.State
	done     BackedUp
}

func (j *backupJob) address(recipients []string) (err error) {
	if len(recipients) > 0 {
		j.shelf.Recipients = make([]string, len(recipients))
	}
	for i, text := range recipients {
		if j.shelf.Recipients[i], err = config.Recipient(text); err != nil {
			return fmt.Errorf("--recipient %w", err)
		}
	}
	switch {
	case len(j.shelf.Recipients) == 0:
		return errors.New("a backup is encrypted, and no recipient is set.\nMake a key, and see how to set backups up, with: backstay backup keygen FILE")
	case j.shelf.To == "":
		_, err = j.shelf.open()
	}
	return err
}

func (j *backupJob) run(ctx context.Context) (err error) {
	j.done = BackedUp{Destination: j.shelf.String(), Warnings: []string{}}
	// The series is on disk before any object has its name, so that pruning finds them all.
	if err := j.write(ctx, store.Durable, func(t txn) (err error) {
		j.state, err = backup.GetState(t.Tx, t.agent, j.done.Destination)
		return cmp.Or(err, backup.PutState(t.Tx, t.agent, j.done.Destination, j.state))
	}); err != nil {
		return err
	}
	if at := j.done.Destination; filepath.IsAbs(at) && !j.homeless && within(j.root, at) {
		return fmt.Errorf("%s is inside the workspace, so it would be lost with it, and saved in itself.\nName a folder on another disk, or a bucket", at)
	}
	to, err := j.shelf.open()
	if err != nil {
		return err
	}
	w, err := backup.Begin(ctx, to, backup.Options{Series: j.state.Series, Recipients: j.shelf.Recipients, Dir: j.Files().Backups(), Progress: j.progress})
	if err := cmp.Or(err, j.pruneIfDue(ctx)); err != nil {
		return err
	}
	if err := j.withVault(ctx, func(v *snapshot.Vault) error { return j.fill(ctx, v, w) }); err != nil {
		return err
	}
	if err := j.addHostState(ctx, w); err != nil {
		return err
	}
	listed, err := w.Commit(ctx)
	if err != nil {
		return err
	}
	j.done.Entry, j.done.Bytes, j.done.Uploaded = listed.Entry, listed.Bytes, w.Uploaded
	j.done.Events, j.done.Checkpoint = w.Manifest.Event, w.Manifest.Checkpoint
	j.finish(ctx, to, w)
	return nil
}

// fill reads all rows in one transaction. The vault is open from before it, so
// whatever the rows name is still there afterwards.
func (j *backupJob) fill(ctx context.Context, v *snapshot.Vault, w *backup.Writer) error {
	m := &w.Manifest
	if err := j.saveForks(ctx, v); err != nil {
		return err
	}
	if !j.homeless {
		c, err := j.saveIntact(ctx, v, w)
		if m.Checkpoint = &c; err != nil {
			return err
		}
	}
	var roots snapshot.Roots
	if err := j.read(ctx, func(t txn) (err error) {
		m.Agent, m.At = j.agent.Name, t.now
		if m.Event, m.Hash, err = t.verifiedHead(); err != nil {
			return fmt.Errorf("no backup was made, so that the good ones stay: %w.\nSee: backstay doctor", err)
		}
		if roots, err = t.vaultRoots(); err != nil {
			return err
		}
		w.Team = t.team()
		return w.Dump(ctx, t.Tx, t.agent)
	}); err != nil {
		return err
	}
	if err := w.Export(ctx, v, roots); !errors.Is(err, snapshot.ErrDamaged) {
		return err
	}
	// Damage to the past must not keep the ledger from being saved.
	for _, root := range eachRoot(roots) {
		if err := w.Export(ctx, v, root); errors.Is(err, snapshot.ErrDamaged) {
			m.Lost++
		} else if err != nil {
			return err
		}
	}
	return nil
}

// saveForks gives the work in each fork a checkpoint, which is all of it that a restore brings back.
func (j *backupJob) saveForks(ctx context.Context, v *snapshot.Vault) error {
	forks, err := j.Forks(ctx)
	for i := 0; i < len(forks) && err == nil; i++ {
		if f := forks[i]; f.State == model.ForkReady && inPlace(f) {
			_, err = j.save(ctx, v, Saving{Reason: model.ForBackup, folder: f.Folder, Progress: j.progress})
		}
	}
	return err
}

// saveIntact takes the checkpoint again if it rests on a damaged blob, which Verify sets aside.
func (j *backupJob) saveIntact(ctx context.Context, v *snapshot.Vault, w *backup.Writer) (c model.Checkpoint, err error) {
	// A missing folder would be saved as an empty one, and in time push out every good backup.
	if _, err := os.Stat(j.root); err != nil {
		return c, fmt.Errorf("no backup was made, as the workspace cannot be read: %w.\nPut it back with: backstay rollback last", err)
	}
	for again := false; ; again = true {
		if c, err = j.save(ctx, v, Saving{Reason: model.ForBackup, Progress: j.progress}); err != nil {
			return c, err
		}
		if err = w.Export(ctx, v, filesOf(c)); again || !errors.Is(err, snapshot.ErrDamaged) {
			return c, err
		}
		if _, err := v.Verify(ctx, filesOf(c)); err != nil {
			return c, err
		}
	}
}

func filesOf(c model.Checkpoint) snapshot.Roots {
	return snapshot.Roots{Trees: []snapshot.ID{treeOf(c.Tree)}}
}

func eachRoot(roots snapshot.Roots) (each []snapshot.Roots) {
	for tree := range slices.Chunk(roots.Trees, 1) {
		each = append(each, snapshot.Roots{Trees: tree})
	}
	for file := range slices.Chunk(roots.Files, 1) {
		each = append(each, snapshot.Roots{Files: file})
	}
	return each
}

var errBrokenChain = errors.New("the hash chain is broken")

// verifiedHead recomputes the chain, and gives its last event.
func (t txn) verifiedHead() (seq int64, hash string, err error) {
	seq, fault, err := history.Verify(t.Tx, t.agent)
	if err != nil || fault != "" {
		return 0, "", cmp.Or(err, fmt.Errorf("%w: %s", errBrokenChain, fault))
	}
	hash, err = history.HashAt(t.Tx, t.agent, seq)
	return seq, hash, err
}

// finish prunes, and words what is short of perfect. The backup stands either way.
func (j *backupJob) finish(ctx context.Context, to object.Store, w *backup.Writer) {
	warn := func(format string, args ...any) {
		j.done.Warnings = append(j.done.Warnings, fmt.Sprintf(format, args...))
	}
	if w.Rotten != nil {
		warn("an earlier backup %v. This one does not rest on that. Check the rest with: backstay backup verify", w.Rotten)
	}
	if w.Manifest.Lost > 0 {
		warn("some older checkpoints are damaged here, and so in the backup. See which with: backstay checkpoint verify")
	}
	if c := w.Manifest.Checkpoint; c != nil && slices.ContainsFunc(c.Skipped, func(s model.Skip) bool { return s.Why == snapshot.WhyNoRoom }) {
		warn("some files did not fit in the quota, and are not in the backup. Raise quota under [checkpoints]")
	}
	var err error
	if j.done.Dropped, err = backup.Prune(ctx, to, j.state.Series, j.shelf.KeepLast()); err != nil {
		warn("old backups could not be pruned: %v", err)
	}
}
