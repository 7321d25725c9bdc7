package snapshot

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"strings"

	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/internal/storage/blob"
	"github.com/backstay/backstay/internal/system/spread"
	"github.com/backstay/backstay/internal/system/unix"
)

// The reasons for which Apply leaves a path, beside the system's own.
const (
	WhyNotSaved = "not saved"
	WhyEdited   = "changed since it was saved"
	WhyNotEmpty = "holds something that is not saved"
	WhyNoFolder = "its folder is gone, or is no longer a folder"
	WhyOnlyCopy = "its saved copy is damaged"
)

// order is that in which a pass takes its steps.
type order int

const (
	parentsFirst order = iota
	childrenFirst
	anyOrder
)

// spot is a name in an open folder.
type spot struct {
	dir  int
	name string
}

type move func(ctx context.Context, s *step, at spot) error

// applying is one Apply. No pass keeps a journal: each tells from the disk what is left to do.
type applying struct {
	store  *blob.Store
	root   int
	device uint64
	steps  []*step // depth first
	bulk   bool    // one flush of the file system stands for an fsync of each path
	tally  tally

	building bool // the removals are over
}

// Apply makes the folder go from one tree to the other, durably, and creates root if
// need be. It touches nothing if a blob that it needs is damaged. It replaces or deletes
// a path only if that still holds what from saved, and returns the paths that it left.
// After a kill or an error, the same call finishes the job. Two calls must not work on
// one folder at once.
func (v *Vault) Apply(ctx context.Context, root string, from, to ID, progress func(files, bytes int64)) ([]Skip, error) {
	changes, err := v.compare(ctx, nil, from, to, "", 0)
	if err != nil {
		return nil, err
	}
	a := &applying{store: v.store, tally: tally{report: progress}}
	skips := a.plan(changes)
	if err := spread.Each(ctx, blob.Workers(), a.steps, func(s *step) error { return a.verify(ctx, s) }); err != nil {
		return nil, err
	}
	if err := makeRoot(root); err != nil {
		return nil, err
	}
	if a.root, err = openAt(unix.AT_FDCWD, root, unix.O_RDONLY|unix.O_DIRECTORY); err != nil {
		return nil, &fs.PathError{Op: "open", Path: root, Err: err}
	}
	defer unix.Close(a.root)
	if len(a.steps) > 0 {
		err = a.run(ctx)
	}
	for _, s := range a.steps {
		if s.why != "" {
			skips = append(skips, Skip{s.Path, s.why})
		}
	}
	slices.SortFunc(skips, bySkipPath)
	return skips, err
}

func (a *applying) plan(changes []Change) (skips []Skip) {
	for _, c := range changes {
		switch before, after := is(c.Before, Skipped), is(c.After, Skipped); {
		case before && after:
		case before:
			skips = append(skips, Skip{c.Path, WhyNotSaved + ": " + c.Before.Why})
		case after:
			skips = append(skips, Skip{c.Path, WhyNotSaved + ": " + c.After.Why})
		default:
			a.steps = append(a.steps, &step{Change: c})
		}
	}
	a.bulk = canFlushAll && len(a.steps) > maxSingleFlushes
	return skips
}

// verify reads the copy of what is to be replaced too: if that is damaged, the file
// on disk is the only good one.
func (a *applying) verify(ctx context.Context, s *step) error {
	if failpoint.Off(failpoint.VerifyFirst) {
		return nil
	}
	check := func(e *Entry) error {
		if !is(e, File) {
			return nil
		}
		return at(s.Path, a.store.Chunks(ctx, e.piece(), func(p blob.Piece) error { _, err := a.store.Chunk(p); return err }))
	}
	if err := check(s.After); err != nil {
		return err
	}
	err := check(s.Before)
	if s.unsaved = errors.Is(err, ErrDamaged); s.unsaved {
		return nil
	}
	return err
}

func (a *applying) run(ctx context.Context) (err error) {
	var st unix.Stat_t
	if err := unix.Fstat(a.root, &st); err != nil {
		return err
	}
	a.device = deviceOf(&st)
	if mode := modeOf(&st) &^ unix.S_IFMT; mode&ownerBits != ownerBits && unix.Fchmod(a.root, mode|ownerBits) == nil {
		defer func() { err = errors.Join(err, unix.Fchmod(a.root, mode)) }()
	}
	err = a.change(ctx)
	if err := errors.Join(err, a.tidy(context.WithoutCancel(ctx), err == nil)); err != nil {
		return err
	}
	return a.flushFolders(ctx)
}

func (a *applying) change(ctx context.Context) error {
	if err := a.pass(ctx, parentsFirst, (*step).concernsFolder, a.openFolder); err != nil {
		return err
	}
	if err := a.pass(ctx, childrenFirst, (*step).removes, a.remove); err != nil {
		return err
	}
	a.building = true
	if err := a.pass(ctx, parentsFirst, (*step).addsFolder, a.makeFolder); err != nil {
		return err
	}
	if err := a.pass(ctx, anyOrder, (*step).writes, a.draft); err != nil {
		return err
	}
	// A file's bytes are on disk before its name is, so a power cut leaves the old or the new.
	if a.bulk {
		if err := flushAll(a.root); err != nil {
			return err
		}
	}
	failpoint.Hit(failpoint.AfterDrafts)
	return a.pass(ctx, anyOrder, func(s *step) bool { return s.drafted && s.why == "" }, a.place)
}

// tidy also follows a failure, so that no draft stays and no folder is left open.
func (a *applying) tidy(ctx context.Context, done bool) error {
	mayHaveDraft := func(s *step) bool { return s.drafted || s.why != "" && s.endsAsFile() }
	mayBeOpen := func(s *step) bool { return s.opened || done && (is(s.After, Dir) || is(s.Before, Dir) && s.why != "") }
	return errors.Join(a.pass(ctx, parentsFirst, mayHaveDraft, a.discard), a.pass(ctx, childrenFirst, mayBeOpen, a.closeFolder(done)))
}

// pass makes one move for each of the chosen steps.
func (a *applying) pass(ctx context.Context, o order, chosen func(*step) bool, do move) error {
	steps, workers := slices.DeleteFunc(slices.Clone(a.steps), func(s *step) bool { return !chosen(s) }), 1
	switch o {
	case childrenFirst:
		slices.Reverse(steps)
	case anyOrder:
		workers = blob.Workers()
	}
	return spread.Each(ctx, workers, steps, func(s *step) error {
		parent, name := split(s.Path)
		dir, err := enter(a.root, parent)
		if err == nil {
			defer unix.Close(dir)
			err = do(ctx, s, spot{dir, name})
		} else if notAFolder(err) {
			// Whatever was there has gone with its folder, or will have one after a later pass.
			if s.After == nil || s.why != "" || !a.building {
				return nil
			}
			err = left(WhyNoFolder)
		}
		return s.settle(err)
	})
}

func split(path string) (dir, name string) {
	i := strings.LastIndexByte(path, '/')
	return path[:max(i, 0)], path[i+1:]
}
