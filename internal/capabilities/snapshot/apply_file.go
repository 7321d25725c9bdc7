package snapshot

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"strings"

	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/internal/storage/blob"
	"github.com/backstay/backstay/internal/system/unix"
)

// A draft is a file or link beside the name that it will take. Its own name follows
// from that one, so a repeated Apply finds what a killed one left.
const (
	draftPrefix = ".backstay-draft-"
	draftDigits = 24
)

func draftName(name string) string {
	return draftPrefix + blob.Sum([]byte(name)).String()[:draftDigits]
}

func isDraft(name string) bool {
	digits, ok := strings.CutPrefix(name, draftPrefix)
	return ok && len(digits) == draftDigits && strings.Trim(digits, "0123456789abcdef") == ""
}

// holds reports whether the spot has exactly this file or link, or nothing if e is nil.
func (a *applying) holds(ctx context.Context, at spot, e *Entry) (bool, error) {
	var st unix.Stat_t
	if err := lstatAt(at.dir, at.name, &st); errors.Is(err, fs.ErrNotExist) {
		return e == nil, nil
	} else if err != nil {
		return false, err
	}
	if is(e, Symlink) && fileType(&st) == unix.S_IFLNK {
		link, err := readLinkAt(at.dir, at.name)
		return err == nil && link == e.Link, nil
	}
	if !is(e, File) || fileType(&st) != unix.S_IFREG || st.Size != e.Size || fileMode(modeOf(&st)) != e.Mode {
		return false, nil
	}
	fd, err := openAt(at.dir, at.name, readFlags)
	if notAFolder(err) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	defer unix.Close(fd)
	same, err := a.store.Matches(ctx, e.piece(), &source{fd: fd, left: e.Size})
	// Reading takes time, in which the file may be written or replaced.
	return same && untouched(at, &st), err
}

func untouched(at spot, was *unix.Stat_t) bool {
	var now unix.Stat_t
	if lstatAt(at.dir, at.name, &now) != nil {
		return false
	}
	if was.Nlink > 1 {
		now.Ctim = was.Ctim // replacing another of its names moves this
	}
	return stampOf(&now) == stampOf(was) && now.Size == was.Size
}

// expendable fails unless the vault can bring back the file or link at the spot.
func (a *applying) expendable(ctx context.Context, s *step, at spot) error {
	if s.unsaved {
		return left(WhyOnlyCopy)
	}
	saved, err := a.holds(ctx, at, s.Before)
	if err == nil && !saved && !failpoint.Off(failpoint.StillSaved) {
		return left(WhyEdited)
	}
	return err
}

func (a *applying) remove(ctx context.Context, s *step, at spot) error {
	var st unix.Stat_t
	err := lstatAt(at.dir, at.name, &st)
	switch folder := fileType(&st) == unix.S_IFDIR; {
	case err != nil:
	case folder && is(s.Before, Dir):
		err = removeFolder(at)
	case s.After != nil && folder == is(s.After, Dir):
		return nil // it may be After already, which a later pass decides
	case folder || is(s.Before, Dir):
		return left(WhyEdited)
	default:
		if err = a.expendable(ctx, s, at); err == nil {
			err = unix.Unlinkat(at.dir, at.name, 0)
		}
	}
	if err == nil {
		failpoint.Hit(failpoint.AfterPathRemoved)
	}
	return unlessGone(err)
}

func unlessGone(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

func (a *applying) discard(_ context.Context, s *step, at spot) error {
	s.drafted = false
	return unlessGone(unix.Unlinkat(at.dir, draftName(at.name), 0))
}

func (a *applying) draft(ctx context.Context, s *step, at spot) error {
	if err := a.discard(ctx, s, at); err != nil {
		return err
	}
	done, err := a.holds(ctx, at, s.After)
	if err != nil {
		return err
	}
	switch s.drafted = !done; {
	case done:
	case s.After.Kind == Symlink:
		err = unix.Symlinkat(s.After.Link, at.dir, draftName(at.name))
	default:
		err = a.write(ctx, spot{at.dir, draftName(at.name)}, s.After)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return left(WhyNoFolder)
	}
	if err == nil {
		a.tally.add(1, 0)
	}
	return err
}

func (a *applying) write(ctx context.Context, at spot, e *Entry) error {
	fd, err := openAt(at.dir, at.name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_NOFOLLOW)
	if err != nil {
		return err
	}
	f := os.NewFile(uintptr(fd), at.name)
	err = a.store.Chunks(ctx, e.piece(), func(p blob.Piece) error {
		data, err := a.store.Chunk(p)
		if err == nil {
			_, err = f.Write(data)
			a.tally.add(0, p.Size)
		}
		failpoint.Hit(failpoint.InsideDraft)
		return err
	})
	if err == nil {
		err = f.Chmod(e.Mode)
	}
	if err == nil {
		err = a.flush(f)
	}
	return errors.Join(err, f.Close())
}

// place looks at what it replaces at the last moment, as drafting may have taken long.
func (a *applying) place(ctx context.Context, s *step, at spot) error {
	var err error
	if s.Before == nil || s.Before.Kind == Dir {
		err = renameNew(at.dir, draftName(at.name), at.name)
	} else if err = a.expendable(ctx, s, at); err == nil {
		err = unix.Renameat(at.dir, draftName(at.name), at.dir, at.name)
	}
	if errors.Is(err, fs.ErrExist) || errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.EISDIR) {
		return left(WhyEdited)
	}
	if err == nil {
		s.drafted = false
		failpoint.Hit(failpoint.AfterPathPlaced)
	}
	return err
}

// renameNew never replaces anything.
func renameNew(dir int, from, to string) error {
	err := renameExclusive(dir, from, to)
	if !errors.Is(err, unix.EINVAL) && !errors.Is(err, errors.ErrUnsupported) {
		return err
	}
	// This file system cannot do both in one step.
	var st unix.Stat_t
	if err := lstatAt(dir, to, &st); !errors.Is(err, fs.ErrNotExist) {
		return errors.Join(err, fs.ErrExist)
	}
	return unix.Renameat(dir, from, dir, to)
}
