// Package blob keeps bytes under their hash, chunked and compressed, in pack files
// that never change. What a batch has committed survives a crash, what is read has
// been checked against its hash, and several processes may write at once.
// docs/vault.md gives the format and the order of writes.
package blob

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"syscall"
)

var (
	// ErrDamaged means that a blob is missing, or is not what its ID says.
	ErrDamaged = errors.New("saved data is damaged")
	// ErrBusy means that a collection gave way to an open store.
	ErrBusy = errors.New("the vault is in use")
)

// The store's files and folders.
const (
	formatFile     = "format"
	generationFile = "generation"
	packsDir       = "packs"
	scratchDir     = "tmp"
	memosDir       = "memos"
	damagedDir     = "damaged"
)

// Store is an open folder of blobs. It is safe for concurrent use.
type Store struct {
	dir  string
	lock *os.File
	// fetch, if set, brings a missing blob from elsewhere.
	fetch func(ID) error

	mu         sync.Mutex
	view       *view // nil until a blob is first looked for
	packs      map[string]*pack
	generation string
}

// Open creates the store if need be, and keeps collections out until Close.
func Open(ctx context.Context, dir string) (*Store, error) {
	s, err := open(dir)
	if err != nil {
		return nil, err
	}
	if err := awaitLock(ctx, s.lock, shared); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func open(dir string) (*Store, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	s := &Store{dir: dir}
	if err := s.checkFormat(); err != nil {
		return nil, err
	}
	if s.lock, err = os.Open(dir); err != nil {
		return nil, err
	}
	return s, nil
}

// Close lets collections in again. Nothing of the store may be used afterwards.
func (s *Store) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, p := range s.packs {
		p.close()
	}
	unlock(s.lock) // a child between fork and exec shares the file, and would keep it locked
	return s.lock.Close()
}

// Dir is the store's folder.
func (s *Store) Dir() string { return s.dir }

func (s *Store) path(names ...string) string {
	return filepath.Join(s.dir, filepath.Join(names...))
}

// scratch creates a file that the next collection removes if this process dies.
func (s *Store) scratch() (*os.File, error) {
	return os.OpenFile(s.path(scratchDir, rand.Text()), os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
}

// Size is the bytes in the store's files.
func (s *Store) Size() (total int64, err error) {
	for _, dir := range []string{packsDir, scratchDir, memosDir} {
		size, err := s.sizeOf(dir)
		if err != nil {
			return 0, err
		}
		total += size
	}
	return total, nil
}

func (s *Store) sizeOf(dir string) (total int64, err error) {
	names, err := listNames(s.path(dir))
	for _, name := range names {
		info, err := os.Lstat(s.path(dir, name))
		if err == nil {
			total += info.Size()
		} else if !errors.Is(err, fs.ErrNotExist) {
			return 0, err
		}
	}
	return total, err
}

// openFile spares the four calls by which os.Open finds that a file cannot be polled.
func openFile(path string) (*os.File, error) {
	return os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
}

func damaged(id ID, how string) error {
	return fmt.Errorf("%w: blob %.12s %s", ErrDamaged, id, how)
}

func syncDir(path string) error {
	dir, err := openFile(path)
	if err != nil {
		return err
	}
	defer dir.Close()
	return dir.Sync()
}

func listNames(path string) ([]string, error) {
	dir, err := openFile(path)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	return dir.Readdirnames(-1)
}
