package memory

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/internal/pure/recall"
	"github.com/backstay/backstay/internal/system/unix"
)

// tempName is hidden, so that nothing loads it as memory, and fixed, so that the
// next try clears what a kill left. The caller's lock keeps two writers apart.
const tempName = ".backstay-restoring"

// ErrChanged means that somebody wrote the file after it was saved.
var ErrChanged = errors.New("it is being written to")

// Replace makes a path hold a version, atomically and durably, unless it has changed
// since it was seen. A symlink is followed only to where base, the file's last
// wanted state, says that it led.
func Replace(path string, seen Sight, base, to recall.Version, data []byte) error {
	unchanged := func() error {
		if stampOf(path) != seen.stamp {
			return ErrChanged
		}
		return nil
	}
	entry, known := Locate(path), seen.Real == base.Real || failpoint.Off(failpoint.MemoryLinks)
	if entry != path && !known && filepath.Dir(entry) != filepath.Dir(base.Real) {
		return fmt.Errorf("its folder is now a symlink to %s, and nothing is written through that; put the folder back", filepath.Dir(entry))
	}
	write := func(dir int) error { return create(dir, data, to.Mode) }
	switch {
	case to.State == recall.Missing:
		return swap(entry, nil, unchanged)
	case seen.Real != "" && known:
		return swap(seen.Real, write, unchanged)
	case seen.State == recall.Missing && base.Link != "" && holds(base.Real, data):
		// Only the link was lost.
		return swap(entry, func(dir int) error { return unix.Symlinkat(base.Link, dir, tempName) }, unchanged)
	}
	return swap(entry, write, unchanged)
}

func holds(path string, data []byte) bool {
	there := Read(path)
	return there.State == recall.Sound && there.Real == "" && recall.Holds(there.Data, data)
}

// swap puts what prepare makes in place of a path that has no symlink among its
// folders. With no prepare, it removes the path.
func swap(path string, prepare func(dir int) error, unchanged func() error) error {
	dir, err := openFolder(filepath.Dir(path))
	if err != nil {
		return fmt.Errorf("its folder %s cannot be opened: %w", filepath.Dir(path), err)
	}
	defer unix.Close(dir)
	_ = unix.Unlinkat(dir, tempName, 0)
	defer unix.Unlinkat(dir, tempName, 0) //nolint:errcheck // it is there only after a failure
	if prepare != nil {
		if err := prepare(dir); err != nil {
			return fmt.Errorf("nothing can be written in %s: %w", filepath.Dir(path), err)
		}
	}
	failpoint.Hit(failpoint.InsideRepair)
	if err := unchanged(); err != nil {
		return err
	}
	if prepare == nil {
		err = unix.Unlinkat(dir, filepath.Base(path), 0)
	} else {
		err = unix.Renameat(dir, tempName, dir, filepath.Base(path))
	}
	_ = unix.Fsync(dir) // some file systems cannot, and a lost rename is only repaired again
	return err
}

// openFolder makes what is missing. It goes name by name, so that a symlink swapped in meanwhile fails it.
func openFolder(path string) (int, error) {
	const flags = unix.O_RDONLY | unix.O_DIRECTORY | unix.O_NOFOLLOW | unix.O_CLOEXEC
	dir, err := unix.Open("/", flags, 0)
	names := strings.FieldsFunc(path, func(r rune) bool { return r == '/' })
	for i := 0; i < len(names) && err == nil; i++ {
		parent, name := dir, names[i]
		// A folder that may be entered but not listed, as /home often is, cannot be opened by itself.
		for ; i+1 < len(names) && errors.Is(unix.Faccessat(parent, name, unix.R_OK, 0), fs.ErrPermission); i++ {
			name += "/" + names[i+1]
		}
		if dir, err = unix.Openat(parent, name, flags, 0); errors.Is(err, fs.ErrNotExist) {
			if err = unix.Mkdirat(parent, name, 0o700); err == nil {
				dir, err = unix.Openat(parent, name, flags, 0)
			}
		}
		_ = unix.Close(parent)
	}
	return dir, err
}

func create(dir int, data []byte, mode fs.FileMode) error {
	fd, err := unix.Openat(dir, tempName, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, 0o600)
	if err != nil {
		return err
	}
	file := os.NewFile(uintptr(fd), tempName)
	_, err = file.Write(data)
	return errors.Join(err, file.Chmod(mode), file.Sync(), file.Close())
}
