package engine

import (
	"context"
	"errors"
	"fmt"

	"github.com/backstay/backstay/internal/capabilities/snapshot"
	"github.com/backstay/backstay/internal/pure/model"
)

// ErrVaultBusy means that another process has the vault open.
var ErrVaultBusy = snapshot.ErrBusy

// Progress is told how far long work has come. It may be nil.
type Progress func(files, bytes int64)

// withVault keeps the vault open for the length of fn. Nothing is collected
// meanwhile, so fn must record what it stores before it returns.
func (e *Engine) withVault(ctx context.Context, fn func(*snapshot.Vault) error) error {
	v, err := snapshot.Open(ctx, e.Files().Vault())
	if err != nil {
		return fmt.Errorf("the vault of checkpoints cannot be opened: %w", err)
	}
	if e.Shares() {
		e.fetchInto(ctx, v)
	}
	return errors.Join(fn(v), v.Close())
}

// treeOf reads an id from the record. One that is malformed names nothing, and
// must not pass for the empty tree.
func treeOf(text string) (id snapshot.ID) {
	if text != "" && id.UnmarshalText([]byte(text)) != nil {
		id[0] = 1
	}
	return id
}

// scan saves a folder's files within the quota, and records nothing.
func (e *Engine) scan(ctx context.Context, v *snapshot.Vault, folder string, progress Progress) (snapshot.Snapshot, error) {
	settings := e.pinned().Config.Checkpoints
	size, err := v.Size()
	if err != nil {
		return snapshot.Snapshot{}, err
	}
	options := snapshot.Options{SkipFolders: settings.SkipFolders(), MaxFileBytes: settings.MaxFileBytes(), Room: max(settings.QuotaBytes()-size, 1), Progress: progress}
	if state := e.realHome(); within(folder, state) {
		options.Exclude = []string{state}
	}
	return v.Take(ctx, folder, options)
}

func skipsOf(skips []snapshot.Skip) []model.Skip {
	list := make([]model.Skip, len(skips))
	for i, s := range skips {
		list[i] = model.Skip{Path: s.Path, Why: s.Why}
	}
	return list
}
