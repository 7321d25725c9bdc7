package snapshot

import (
	"context"
	"errors"
	"io/fs"

	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/internal/system/unix"
)

// A folder has these bits while Apply works in it, and a new one has no others.
const ownerBits = 0o700

func withFolder(at spot, use func(dir int, mode fs.FileMode) error) error {
	dir, err := openAt(at.dir, at.name, folderFlags)
	if err != nil {
		return err
	}
	defer unix.Close(dir)
	var st unix.Stat_t
	if err := unix.Fstat(dir, &st); err != nil {
		return err
	}
	return use(dir, fileMode(modeOf(&st)))
}

// openFolder makes a read-only folder writable until closeFolder.
func (a *applying) openFolder(_ context.Context, s *step, at spot) error {
	err := withFolder(at, func(dir int, mode fs.FileMode) error {
		// Another user's folder may be writable as it is.
		if mode&ownerBits != ownerBits && unix.Fchmod(dir, unixMode(mode|ownerBits)) == nil {
			s.opened, s.restore = true, mode
			failpoint.Hit(failpoint.AfterFolderOpened)
		}
		return nil
	})
	if notAFolder(err) {
		return nil
	}
	return err
}

func removeFolder(at spot) error {
	err := unix.Unlinkat(at.dir, at.name, unix.AT_REMOVEDIR)
	if errors.Is(err, fs.ErrExist) && withFolder(at, sweepDrafts) == nil {
		err = unix.Unlinkat(at.dir, at.name, unix.AT_REMOVEDIR)
	}
	if errors.Is(err, fs.ErrExist) { // ENOTEMPTY is one
		return left(WhyNotEmpty)
	}
	return err
}

// sweepDrafts removes those of an Apply that was killed and never repeated.
func sweepDrafts(dir int, _ fs.FileMode) error {
	names, err := namesIn(dir, make([]byte, 8<<10))
	for _, name := range names {
		if isDraft(name) {
			err = errors.Join(err, unix.Unlinkat(dir, name, 0))
		}
	}
	return err
}

func (a *applying) makeFolder(_ context.Context, _ *step, at spot) error {
	err := unix.Mkdirat(at.dir, at.name, ownerBits)
	if errors.Is(err, fs.ErrExist) {
		return nil // closeFolder reports it if it is no folder
	}
	failpoint.Hit(failpoint.AfterFolderMade)
	return err
}

// closeFolder gives a folder its last mode: After's if the work is done, or else the one it had.
func (a *applying) closeFolder(done bool) move {
	return func(_ context.Context, s *step, at spot) error {
		err := withFolder(at, func(dir int, mode fs.FileMode) error {
			want, verdict := s.lastMode(mode, done)
			if want != mode {
				if err := unix.Fchmod(dir, unixMode(want)); err != nil {
					return err
				}
				failpoint.Hit(failpoint.AfterFolderClosed)
			}
			return verdict
		})
		switch {
		case !notAFolder(err):
			return err
		case s.why == "" && is(s.After, Dir):
			return left(WhyEdited)
		}
		return nil
	}
}

// lastMode also knows the modes in which a killed Apply leaves a folder.
func (s *step) lastMode(mode fs.FileMode, done bool) (fs.FileMode, error) {
	if s.opened {
		mode = s.restore
	}
	was := func(e *Entry) bool { return is(e, Dir) && (mode == e.Mode || mode == e.Mode|ownerBits) }
	switch {
	case done && !is(s.After, Dir) && was(s.Before):
		return s.Before.Mode, nil // it could not be removed
	case !done || !is(s.After, Dir):
		return mode, nil
	case was(s.Before), was(s.After), !is(s.Before, Dir) && mode.Perm() == ownerBits:
		return s.After.Mode, nil
	case is(s.Before, Dir) && s.Before.Mode == s.After.Mode:
		return mode, nil // someone's chmod, and none was asked of Apply
	}
	return mode, left(WhyEdited)
}
