// Package scratch keeps small files that several processes change, and that may be lost. Nothing is flushed.
package scratch

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/backstay/backstay/internal/system/unix"
)

// Open gives a file under its lock, which ends when the file is closed. It makes the file and its folder.
func Open(path string) (*os.File, error) {
	file, err := os.OpenFile(path, os.O_CREATE|os.O_RDWR, 0o600)
	if errors.Is(err, fs.ErrNotExist) {
		if err = os.MkdirAll(filepath.Dir(path), 0o700); err == nil {
			file, err = os.OpenFile(path, os.O_CREATE|os.O_RDWR, 0o600)
		}
	}
	// A holder that is frozen must not hold up the rest.
	for giveUp := time.Now().Add(time.Second); err == nil; time.Sleep(time.Millisecond) {
		if err = unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB); err == nil {
			return file, nil
		}
		if (errors.Is(err, syscall.EWOULDBLOCK) || errors.Is(err, syscall.EINTR)) && time.Now().Before(giveUp) {
			err = nil
		} else {
			_ = file.Close()
		}
	}
	return nil, err
}

// Update replaces a file's content in place. After a crash the next change may be given a mixture.
func Update(path string, change func(old []byte) []byte) error {
	file, err := Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	old, err := io.ReadAll(file)
	if err != nil {
		return err
	}
	data := change(old)
	if _, err = file.WriteAt(data, 0); err == nil && len(data) < len(old) {
		err = file.Truncate(int64(len(data)))
	}
	return err
}

// Sweep removes the files of a folder that have not changed for so long.
func Sweep(dir string, age time.Duration) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > age {
			_ = os.Remove(filepath.Join(dir, entry.Name()))
		}
	}
}
