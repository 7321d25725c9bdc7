package memory

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/backstay/backstay/internal/pure/plain"
	"github.com/backstay/backstay/internal/pure/recall"
	"github.com/backstay/backstay/internal/system/unix"
)

// MaxFileBytes is the size of the largest file that is guarded.
const MaxFileBytes = 16 << 20

// Sight is a file as it was read. Its version has no number, time or content yet.
type Sight struct {
	recall.Version
	Data  []byte
	Inode string
	// stamp was taken before the read.
	stamp string
}

// Read reads and judges what a path leads to.
func Read(path string) Sight { return ReadUpTo(path, MaxFileBytes) }

// ReadUpTo is Read with another limit of size.
func ReadUpTo(path string, maxBytes int64) (s Sight) {
	s.stamp = stampOf(path)
	s.Link, _ = os.Readlink(path)
	if target := resolve(path, 0); target != path {
		s.Real = target
	}
	switch err := s.read(path, maxBytes); {
	case errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) || errors.Is(err, syscall.ELOOP):
		s.State = recall.Missing
	case err != nil:
		s.State, s.Note = recall.Unread, err.Error()
	default:
		s.State, s.Size, s.Chars = recall.Judge(s.Data), int64(len(s.Data)), recall.Chars(s.Data)
	}
	return s
}

func (s *Sight) read(path string, maxBytes int64) error {
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	if !info.Mode().IsRegular() {
		return errors.New("it is not a regular file")
	}
	tooLarge := fmt.Errorf("it is larger than %s", plain.Size(maxBytes))
	if info.Size() > maxBytes {
		return tooLarge
	}
	// A FIFO that is swapped in now must not block the open.
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxBytes+1))
	if int64(len(data)) > maxBytes {
		return tooLarge
	}
	s.Data, s.Mode, s.Inode = data, info.Mode().Perm(), inodeOf(info)
	return err
}

func inodeOf(info fs.FileInfo) string {
	if st, ok := info.Sys().(*unix.FileSys); ok {
		return fmt.Sprint(st.Dev, ":", st.Ino)
	}
	return ""
}

// Locate is where a path's own entry lies, with the symlinks among its folders followed.
func Locate(path string) string {
	return filepath.Join(resolve(filepath.Dir(path), 0), filepath.Base(path))
}

// resolve is filepath.EvalSymlinks for a path whose end may be missing.
func resolve(path string, followed int) string {
	const maxLinks = 8
	if whole, err := filepath.EvalSymlinks(path); err == nil {
		return whole
	}
	if path == filepath.Dir(path) {
		return path
	}
	dir := resolve(filepath.Dir(path), followed)
	path = filepath.Join(dir, filepath.Base(path))
	target, err := os.Readlink(path)
	if err != nil || followed == maxLinks {
		return path
	}
	if !filepath.IsAbs(target) {
		target = filepath.Join(dir, target)
	}
	return resolve(target, followed+1)
}
