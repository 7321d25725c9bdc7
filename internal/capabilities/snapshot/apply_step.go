package snapshot

import (
	"errors"
	"fmt"
	"io/fs"

	"github.com/backstay/backstay/internal/system/unix"
)

// left is why a path stays as it is. It stops nothing else.
type left string

func (l left) Error() string { return string(l) }

// step is one path's way from Before to After.
type step struct {
	Change
	why     string // it is left
	unsaved bool   // the vault's copy of Before is damaged
	drafted bool
	opened  bool        // a folder was made writable
	restore fs.FileMode // and had this mode
}

func (s *step) concernsFolder() bool { return is(s.Before, Dir) || is(s.After, Dir) }

// removes reports whether Before must go first, as a rename cannot replace it.
func (s *step) removes() bool {
	return s.why == "" && s.Before != nil && (s.After == nil || is(s.Before, Dir) != is(s.After, Dir))
}

func (s *step) addsFolder() bool { return s.why == "" && is(s.After, Dir) && !is(s.Before, Dir) }

func (s *step) endsAsFile() bool { return is(s.After, File) || is(s.After, Symlink) }

func (s *step) writes() bool { return s.why == "" && s.endsAsFile() }

// settle notes a failure that concerns this path alone, and returns any other.
func (s *step) settle(err error) error {
	if why, ok := errors.AsType[left](err); ok {
		s.why = string(why)
		return nil
	}
	for _, local := range []error{unix.EACCES, unix.EPERM, unix.EBUSY, unix.ENAMETOOLONG, unix.EILSEQ, unix.EINVAL, unix.EROFS} {
		if errors.Is(err, local) {
			s.why = local.Error()
			return nil
		}
	}
	if errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT) {
		return fmt.Errorf("the disk is full at %q; free some room, and the same restore will go on: %w", s.Path, err)
	}
	return at(s.Path, err)
}
