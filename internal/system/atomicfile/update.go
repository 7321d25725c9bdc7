package atomicfile

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/backstay/backstay/internal/system/unix"
)

// updateTemp is one name for the whole folder. The lock makes that safe, and
// killed editors cannot pile up litter.
const updateTemp = tempPrefix + "update"

// Update replaces the file at path, as Write does, with what edit makes of it.
// Parallel Updates take turns, also across processes, so none loses another's change.
//
// old is nil if the file is missing. If edit returns the same content nothing is
// written or created; if it fails, its error is returned as it is. edit must not
// call Update on the same folder.
func Update(path string, perm fs.FileMode, edit func(old []byte) ([]byte, error)) error {
	failed := func(err error) error { return fmt.Errorf("update %s: %w", path, err) }
	to, err := resolve(path)
	if err != nil {
		return failed(err)
	}
	dir, err := lockDir(filepath.Dir(to))
	if err != nil {
		return failed(err)
	}
	defer dir.Close()

	old, err := readRegular(to)
	if err != nil {
		return failed(err)
	}
	data, err := edit(bytes.Clone(old)) // an edit in place must not hide its own change
	if err != nil || bytes.Equal(data, old) {
		return err
	}
	os.Remove(filepath.Join(dir.Name(), updateTemp))
	if err := replace(to, updateTemp, data, perm); err != nil {
		return failed(err)
	}
	return nil
}

// lockDir locks the folder, because a lock on the file would be lost with each
// rename. Closing the result, or dying, unlocks it.
func lockDir(path string) (*os.File, error) {
	dir, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	for {
		err := unix.Flock(int(dir.Fd()), unix.LOCK_EX)
		if err == nil {
			return dir, nil
		}
		if !errors.Is(err, syscall.EINTR) {
			dir.Close()
			return nil, fmt.Errorf("lock %s: %w", path, err)
		}
	}
}

func readRegular(path string) ([]byte, error) {
	if info, err := statRegular(path); info == nil {
		return nil, err
	}
	return os.ReadFile(path)
}
