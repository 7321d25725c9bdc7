package snapshot

import (
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/backstay/backstay/internal/storage/blob"
	"github.com/backstay/backstay/internal/system/unix"
)

// Options say what Take leaves out.
type Options struct {
	// SkipFolders are base names, such as node_modules. They do not apply inside a .git.
	SkipFolders []string
	// MaxFileBytes, if above 0, is the size of the largest file to save.
	MaxFileBytes int64
	// Exclude holds absolute paths. The vault itself is always left out.
	Exclude []string
	// Room, if above 0, is the most new bytes to store for files, small ones first.
	// The trees that name them are stored regardless.
	Room int64
	// Progress is given the totals so far, one call at a time.
	Progress func(files, bytes int64)
}

// Snapshot is the outcome of a Take.
type Snapshot struct {
	Tree ID
	// Files and Bytes count the files and symlinks saved, and Added the vault's growth.
	Files, Bytes, Added int64
	Skipped             []Skip
}

// The reasons for which Take skips a path, beside the system's own.
const (
	WhyRebuildable = "a folder that can be rebuilt"
	WhyExcluded    = "excluded"
	WhyTooLarge    = "larger than the size limit"
	WhyNoRoom      = "no room within the quota"
	WhyChanged     = "changed while it was being read"
	WhyVanished    = "vanished while it was being read"
	WhyTooDeep     = "nested too deep"
	WhyTooMany     = "too many names in one folder"
)

var (
	errChanged = errors.New(WhyChanged)
	errTooMany = errors.New(WhyTooMany)
)

// taking is one Take: scan.go stats the folder, fill.go reads what has changed, and build.go makes the trees.
type taking struct {
	Options
	batch    *blob.Batch
	root     int
	began    time.Time
	excluded map[string]bool
	tally    tally
	wasted   atomic.Int64 // bytes in the tally whose files were then skipped

	device        uint64 // the root's
	stampsFolders bool   // so a folder on it with the same stamp has the same names

	records map[string]*record
	trusted bool         // every blob in the records is known to be present
	saving  atomic.Int64 // the bytes that a fresh memo would spare the next Take from reading

	mu      sync.Mutex
	unread  []unread
	skipped []Skip

	memo [][]byte
}

// Take saves a folder durably, and only reads it. A missing root is the empty tree.
// If ctx ends, what was stored is kept, so that the next Take gets further.
func (v *Vault) Take(ctx context.Context, root string, o Options) (Snapshot, error) {
	root, err := filepath.Abs(root)
	if err != nil {
		return Snapshot{}, err
	}
	fd, err := openAt(unix.AT_FDCWD, root, unix.O_RDONLY|unix.O_DIRECTORY)
	if errors.Is(err, fs.ErrNotExist) {
		return Snapshot{}, nil
	} else if err != nil {
		return Snapshot{}, &fs.PathError{Op: "open", Path: root, Err: err}
	}
	defer unix.Close(fd)
	generation, err := v.store.Generation()
	if err != nil {
		return Snapshot{}, err
	}
	subject := root + "/" // never that of a log which once had this path
	memo, trusted := v.store.Memo(subject, generation)
	t := &taking{
		Options: o, batch: v.store.Begin(), root: fd, began: time.Now(), tally: tally{report: o.Progress},
		excluded: inside(root, append([]string{v.store.Dir()}, o.Exclude...)), records: parseRecords(memo), trusted: trusted,
	}
	defer t.batch.Abandon()
	top := &folder{inGit: strings.HasSuffix(root, "/.git")}
	if err := t.scanAll(ctx, top); err != nil {
		return Snapshot{}, at(root, err)
	}
	stopped := t.fill(ctx)
	if stopped != nil && ctx.Err() == nil {
		return Snapshot{}, stopped
	}
	tree, err := t.build(top)
	if err == nil {
		err = t.batch.Commit()
	}
	if err != nil {
		return Snapshot{}, err
	}
	// A stale memo is safe, and reading a few files again is cheaper than rewriting a large one.
	if !trusted || t.saving.Load() > int64(len(memo)/4) {
		v.store.SetMemo(subject, generation, t.memo...)
	}
	if stopped != nil {
		return Snapshot{}, stopped
	}
	slices.SortFunc(t.skipped, bySkipPath)
	return Snapshot{tree, t.tally.files, t.tally.bytes - t.wasted.Load(), t.batch.Added(), t.skipped}, nil
}

func bySkipPath(a, b Skip) int { return strings.Compare(a.Path, b.Path) }

// inside returns, relative to root, those paths that lie in it by any spelling.
func inside(root string, paths []string) map[string]bool {
	found := map[string]bool{}
	roots := spellings(root)
	for _, path := range paths {
		for _, path := range spellings(path) {
			for _, root := range roots {
				if rel, err := filepath.Rel(root, path); err == nil && filepath.IsLocal(rel) {
					found[rel] = true
				}
			}
		}
	}
	return found
}

func spellings(path string) []string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil && resolved != path {
		return []string{path, resolved}
	}
	return []string{path}
}

func (t *taking) skip(path, why string) Entry {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.skipped = append(t.skipped, Skip{path, why})
	return Entry{Kind: Skipped, Why: why}
}

func whyUnreadable(err error) string {
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return WhyVanished
	case errors.Is(err, errChanged), errors.Is(err, unix.ELOOP), errors.Is(err, unix.ENOTDIR):
		return WhyChanged
	case errors.Is(err, unix.ENAMETOOLONG):
		return WhyTooDeep
	case errors.Is(err, errTooMany):
		return WhyTooMany
	}
	return "unreadable: " + err.Error()
}
