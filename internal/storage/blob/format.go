package blob

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

const (
	version    = 1
	formatLine = "backstay vault %d\n"
)

func (s *Store) checkFormat() error {
	line, err := os.ReadFile(s.path(formatFile))
	// An empty file is a creation that was cut short, or is under way elsewhere.
	if errors.Is(err, fs.ErrNotExist) || err == nil && len(line) == 0 {
		if err := s.create(); err != nil {
			return fmt.Errorf("creating the vault: %w", err)
		}
		return nil
	}
	if err != nil {
		return err
	}
	var found int
	if _, err := fmt.Sscanf(string(line), formatLine, &found); err != nil {
		return fmt.Errorf("%w: %s does not name a format", ErrDamaged, s.path(formatFile))
	}
	if found != version {
		return fmt.Errorf("the vault %s has format %d, and this backstay reads format %d: upgrade backstay", s.dir, found, version)
	}
	return nil
}

// create may run in several processes at once, as all write the same. The format
// comes last, so a store that has one is whole.
func (s *Store) create() error {
	for _, dir := range []string{packsDir, scratchDir, memosDir, damagedDir} {
		if err := os.MkdirAll(s.path(dir), 0o700); err != nil {
			return err
		}
	}
	if err := s.newGeneration(); err != nil {
		return err
	}
	if err := errors.Join(syncDir(s.dir), syncDir(filepath.Dir(s.dir))); err != nil {
		return err
	}
	return overwrite(s.path(formatFile), fmt.Appendf(nil, formatLine, version))
}

// overwrite writes in place, which needs no room on a full disk.
func overwrite(path string, content []byte) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer f.Close()
	if _, err := f.Write(content); err != nil {
		return err
	}
	return f.Sync()
}
