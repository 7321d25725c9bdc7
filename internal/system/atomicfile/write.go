// Package atomicfile replaces a file so that a reader, a crash or a full disk
// finds either the whole old content or the whole new content.
package atomicfile

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/backstay/backstay/internal/system/unix"
)

const tempPrefix = ".backstay-"

// Write replaces the file at path with data, durably. The folder must exist.
//
// A symbolic link is followed, so the link survives. An existing file keeps its
// mode; a new one gets perm, less the umask. Of parallel writers the last wins:
// use Update to build on what is there.
func Write(path string, data []byte, perm fs.FileMode) error {
	to, err := resolve(path)
	if err == nil {
		err = replace(to, tempPrefix+rand.Text(), data, perm)
	}
	if err != nil {
		return fmt.Errorf("write %s: %w", path, err)
	}
	return nil
}

// replace syncs the content before the rename, so that the name never points at
// blocks not yet on disk, and the folder after it, so that the rename lasts.
func replace(path, tempName string, data []byte, perm fs.FileMode) error {
	old, err := statRegular(path)
	if err != nil {
		return err
	}
	dir := filepath.Dir(path)
	temp := filepath.Join(dir, tempName)
	if err = create(temp, data, perm, old); err == nil {
		err = os.Rename(temp, path)
	}
	if err != nil {
		os.Remove(temp)
		return err
	}
	return syncDir(dir)
}

// create writes a new file that is to stand in for old, which may be nil.
func create(path string, data []byte, perm fs.FileMode, old fs.FileInfo) error {
	if old != nil {
		perm = 0o600 // never more open than the old file, even for a moment
	}
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, perm)
	if err != nil {
		return err
	}
	defer f.Close()
	if _, err := f.Write(data); err != nil {
		return err
	}
	if old != nil {
		if err := inherit(f, old); err != nil {
			return err
		}
	}
	if err := f.Sync(); err != nil {
		return err
	}
	return f.Close()
}

func inherit(f *os.File, old fs.FileInfo) error {
	if st, ok := old.Sys().(*unix.FileSys); ok {
		// Only root may give a file away, and under sudo is when it matters.
		_ = f.Chown(int(st.Uid), int(st.Gid))
	}
	return f.Chmod(old.Mode())
}

func syncDir(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	defer dir.Close()
	err = dir.Sync()
	if errors.Is(err, syscall.EINVAL) || errors.Is(err, errors.ErrUnsupported) {
		return nil // some network and FUSE file systems cannot sync a folder
	}
	return err
}
