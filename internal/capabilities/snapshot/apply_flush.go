package snapshot

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/backstay/backstay/internal/system/spread"
	"github.com/backstay/backstay/internal/system/unix"
)

// Flushing a whole file system also waits for what others wrote, so it pays only for many paths.
const maxSingleFlushes = 128

// flush makes a file or folder durable, unless the flush of the root's file system will.
func (a *applying) flush(f *os.File) error {
	var st unix.Stat_t
	if a.bulk && unix.Fstat(int(f.Fd()), &st) == nil && deviceOf(&st) == a.device {
		return nil
	}
	return f.Sync()
}

// flushFolders includes those in which a killed Apply did the work.
func (a *applying) flushFolders(ctx context.Context) error {
	folders := map[string]bool{}
	for _, s := range a.steps {
		stays := is(s.Before, Dir) && is(s.After, Dir)
		if parent, _ := split(s.Path); !stays {
			folders[parent] = true
		}
		if is(s.After, Dir) && (!stays || s.Before.Mode != s.After.Mode) {
			folders[s.Path] = true
		}
	}
	err := spread.Each(ctx, 8, slices.Collect(maps.Keys(folders)), func(path string) error {
		dir, err := enter(a.root, path)
		if notAFolder(err) || errors.Is(err, fs.ErrPermission) {
			return nil
		} else if err != nil {
			return at(path, err)
		}
		f := os.NewFile(uintptr(dir), path)
		defer f.Close()
		return a.flush(f)
	})
	if err == nil && a.bulk {
		return flushAll(a.root)
	}
	return err
}

// makeRoot is a durable os.MkdirAll.
func makeRoot(root string) error {
	if _, err := os.Stat(root); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	above := filepath.Dir(filepath.Clean(root))
	if above != root {
		if err := makeRoot(above); err != nil {
			return err
		}
	}
	if err := os.MkdirAll(root, 0o777); err != nil {
		return err
	}
	parent, err := os.Open(above)
	if err != nil {
		return err
	}
	defer parent.Close()
	return parent.Sync()
}
