package engine

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/backstay/backstay/internal/capabilities/memory"
	"github.com/backstay/backstay/internal/capabilities/snapshot"
	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/recall"
	"github.com/backstay/backstay/internal/storage/store"
	"github.com/backstay/backstay/internal/system/beacon"
)

const (
	// memoryWithin bounds a look that a hook waits for. What it has saved by then is kept.
	memoryWithin = 4 * time.Second
	// collectEvery is how many versions may be added before those that were dropped are freed.
	collectEvery = 200
)

func (e *Engine) memoryScope(folder string) recall.Scope {
	settings := e.pinned().Config.Memory
	return e.scopeWith(folder, settings.Paths, settings.Skip)
}

// SaveMemory versions the memory files that have changed. With none, it reads one row and opens no file.
func (e *Engine) SaveMemory(ctx context.Context) error { return e.saveMemoryOf(ctx, e.root) }

func (e *Engine) saveMemoryOf(ctx context.Context, folder string) error {
	if e.homeless || e.stage != nil { // through an overlay, a view's file could pass for the real one
		return nil
	}
	found := memory.Find(e.memoryScope(folder))
	var last memory.Look
	err := e.read(ctx, func(t txn) (err error) {
		last, err = memory.LastLook(t.Tx, t.agent, folder)
		return err
	})
	if digest := found.Digest(); err != nil || digest != "" && digest == last.Digest || len(found.Stamps) == 0 && last == (memory.Look{}) {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, memoryWithin)
	defer cancel()
	if err := e.withMemory(ctx, folder, func(*warden) error { return nil }); err != nil {
		return fmt.Errorf("the memory files could not be saved: %w", err)
	}
	e.saved()
	return nil
}

// warden works on one workspace's memory files, as the only one to do so for its agent.
type warden struct {
	*Engine
	vault  *snapshot.Vault
	folder string
	files  map[string]*recall.File
	look   memory.Look

	// These are filled in when a loss first needs explaining.
	reflogs memory.Reflogs
	inodes  map[string]map[string]string
}

// withMemory saves whatever has changed, and then runs fn.
func (e *Engine) withMemory(ctx context.Context, folder string, fn func(*warden) error) error {
	if err := e.needWorkspace(); err != nil {
		return err
	}
	if _, err := os.Stat(folder); err != nil {
		return fmt.Errorf("the workspace cannot be reached: %w.\nPut it back, or mount it", err)
	}
	unlock, err := beacon.Exclusive(ctx, e.Files().Memory())
	if err != nil {
		return model.Refuse(model.ErrStore, "cannot take the lock on memory files: %v", err)
	}
	defer unlock()
	k := &warden{Engine: e, folder: folder, reflogs: memory.Reflogs{}, inodes: map[string]map[string]string{}}
	err = e.withVault(ctx, func(v *snapshot.Vault) error {
		k.vault = v
		if err := k.lookAtAll(ctx); err != nil {
			return err
		}
		return fn(k)
	})
	if err == nil && k.look.Added >= collectEvery {
		// With no checkpoints being taken, nothing else would collect.
		if _, err := e.prune(ctx, false); !errors.Is(err, snapshot.ErrBusy) {
			k.look.Added = 0
			return k.record(ctx, store.Lazy, nil)
		}
	}
	return err
}

func (t txn) memoryIn(scope recall.Scope) ([]*recall.File, error) {
	all, err := memory.All(t.Tx, t.agent)
	return slices.DeleteFunc(all, func(f *recall.File) bool { return !scope.Covers(f.Path) }), err
}

func (k *warden) lookAtAll(ctx context.Context) error {
	scope := k.memoryScope(k.folder)
	k.files = map[string]*recall.File{}
	if err := k.read(ctx, func(t txn) error {
		known, err := t.memoryIn(scope)
		for _, f := range known {
			k.files[f.Path] = f
		}
		look, lookErr := memory.LastLook(t.Tx, t.agent, k.folder)
		k.look.Added = look.Added
		return cmp.Or(err, lookErr)
	}); err != nil {
		return err
	}
	found := memory.Find(scope)
	for path := range found.Stamps {
		k.files[path] = cmp.Or(k.files[path], &recall.File{Path: path})
	}
	var stale []*recall.File
	for _, f := range k.sorted() {
		if stamp := found.Stamps[f.Path]; stamp == "" || stamp != f.Stamp {
			stale = append(stale, f)
		}
	}
	// New files come first, as one of them may be where another went.
	slices.SortStableFunc(stale, func(a, b *recall.File) int { return min(len(a.Versions), 1) - min(len(b.Versions), 1) })
	var arrived []*recall.File
	for _, f := range stale {
		isNew := len(f.Versions) == 0 || f.Last().State == recall.Missing
		if err := k.lookAt(ctx, f, memory.Read(f.Path), found.Stamps[f.Path], arrived); err != nil {
			return err
		}
		if isNew && f.Last().State == recall.Sound {
			arrived = append(arrived, f)
		}
	}
	k.look.Digest = found.Digest()
	return k.record(ctx, store.Lazy, nil)
}

func (k *warden) sorted() []*recall.File {
	return slices.SortedFunc(maps.Values(k.files), func(a, b *recall.File) int { return strings.Compare(a.Path, b.Path) })
}

// lookAt stores the bytes before the row that names them, so a crash leaves only garbage.
func (k *warden) lookAt(ctx context.Context, f *recall.File, s memory.Sight, stamp string, arrived []*recall.File) error {
	v, err := k.versionOf(ctx, f, s)
	same := v.Same(f.Last())
	if err != nil || same && stamp == f.Stamp {
		return err
	}
	if f.Stamp = stamp; v.State == recall.Sound {
		f.Inode = s.Inode
	}
	if same {
		return k.record(ctx, store.Lazy, f)
	}
	if f.Restoring == nil && f.Loses(v) {
		v.Meant = k.explain(ctx, f, v, arrived)
	}
	var unloaded []recall.Line
	if v.State == recall.Sound && filepath.Base(f.Path) == "MEMORY.md" {
		unloaded = k.memoryLoad().Unloaded(s.Data)
	}
	k.look.Added++
	// Durable, as the power cut that zeroes a file must not also take its last version.
	err = k.record(ctx, store.Durable, f, f.See(v, unloaded)...)
	failpoint.Hit(failpoint.AfterMemorySaved)
	return err
}

// versionOf saves what was seen, unless a new symlink led to it: that could be any file of the user's.
func (k *warden) versionOf(ctx context.Context, f *recall.File, s memory.Sight) (recall.Version, error) {
	v := s.Version
	v.At = k.clock.Now()
	if v.State == recall.Missing || v.State == recall.Unread {
		return v, nil
	}
	if f.Swapped(v) && !failpoint.Off(failpoint.MemoryLinks) {
		// With the same text behind it, the file has only been moved and linked to.
		if was, _ := k.content(ctx, f.Baseline()); f.Baseline().State != recall.Missing && !recall.Holds(s.Data, was) {
			if v.State == recall.Sound {
				v.State = recall.Relinked
			}
			return v, nil
		}
	}
	entry, err := k.vault.Store(ctx, bytes.NewReader(s.Data))
	v.Content = entry.Content.String()
	return v, err
}

func versionEntry(v recall.Version) snapshot.Entry {
	return snapshot.Entry{Kind: snapshot.File, Mode: 0o600, Size: v.Size, Content: treeOf(v.Content)}
}

// content reads a version. One that is damaged is set aside, so that its text can be saved afresh.
func (k *warden) content(ctx context.Context, v recall.Version) ([]byte, error) {
	if v.Content == "" {
		return nil, nil
	}
	data, err := io.ReadAll(k.vault.Read(versionEntry(v)))
	if errors.Is(err, snapshot.ErrDamaged) {
		_, _ = k.vault.Verify(ctx, snapshot.Roots{Files: []snapshot.Entry{versionEntry(v)}})
		return nil, err
	}
	return data, err
}

// record writes the look, and a file with its news if there is one.
func (k *warden) record(ctx context.Context, d store.Durability, f *recall.File, news ...recall.Notice) error {
	return k.write(context.WithoutCancel(ctx), d, func(t txn) error {
		if err := memory.PutLook(t.Tx, t.agent, k.folder, k.look); err != nil || f == nil {
			return err
		}
		for _, n := range news {
			text := k.memoryNotice(k.folder, f, n).Text
			if _, err := t.log(model.EventMemory, k.task, text); err != nil {
				return err
			}
			if err := t.countMemoryLoss(f, n); err != nil {
				return err
			}
			if n.Kind == recall.Repaired || n.Kind == recall.Unrepaired {
				if err := t.news(model.TopicMemory, k.task, text); err != nil {
					return err
				}
			}
		}
		return memory.Put(t.Tx, t.agent, f)
	})
}

// memoryRoots lists the saved versions of every memory file.
func (t txn) memoryRoots() (saved []snapshot.Entry, err error) {
	all, err := memory.All(t.Tx, t.agent)
	for _, f := range all {
		for _, v := range f.Versions {
			if v.Content != "" && !failpoint.Off(failpoint.MemoryRoots) {
				saved = append(saved, versionEntry(v))
			}
		}
	}
	return saved, err
}
