package engine

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/backstay/backstay/internal/capabilities/memory"
	"github.com/backstay/backstay/internal/capabilities/snapshot"
	"github.com/backstay/backstay/internal/pure/page"
	"github.com/backstay/backstay/internal/pure/plain"
	"github.com/backstay/backstay/internal/pure/recall"
	"github.com/backstay/backstay/internal/system/unix"
)

// endBytes is how much is read at each end of a long file.
const endBytes = 32 << 10

// sheet is a file's redacted text. Only a long one has a tail.
type sheet struct {
	name, head, tail string
	caveats          []string
}

// What can be wrong with a page. Each goes on from the file's name.
var (
	errPageMissing = errors.New("is missing")
	errPageEmpty   = errors.New("is empty")
	errPageJunk    = errors.New("is binary junk")
	errPageNoFile  = errors.New("is not a regular file")
	errPageOutside = errors.New("is a link that leads out of the workspace")
)

func (r *pageReader) shown(name string) string { return plain.Line(r.storable(name, 300)) }

// locate finds a file that is there, or was, in whatever case.
func (r *pageReader) locate(ctx context.Context, name string) (string, bool) {
	if spelt, found := r.folders.Find(r.root, name); found {
		return spelt, true
	}
	if r.guarded == nil {
		r.guarded = []string{}
		_ = r.read(ctx, func(t txn) error { // the brief's own reads report a broken store
			paths, err := memory.Paths(t.Tx, t.agent)
			r.guarded = append(r.guarded, paths...)
			return err
		})
	}
	wanted, spelt := filepath.Join(r.root, name), ""
	for _, path := range r.guarded {
		if len(path) != len(wanted) || !strings.EqualFold(path, wanted) || !within(r.root, path) {
			continue
		}
		// Of two spellings, one may have been renamed to the other.
		if other := memoryName(r.root, path); spelt == "" || r.versions(ctx, other).Baseline().State == recall.Sound {
			spelt = other
		}
	}
	return spelt, spelt != ""
}

func (r *pageReader) versions(ctx context.Context, name string) *recall.File {
	f := &recall.File{Path: filepath.Join(r.root, name)}
	if r.memoryScope(r.root).Covers(f.Path) {
		_ = r.read(ctx, func(t txn) (err error) {
			f, err = memory.Get(t.Tx, t.agent, f.Path)
			return err
		})
	}
	return f
}

// sheet reads a page from the workspace or, if it has come to harm there, from the vault.
func (r *pageReader) sheet(ctx context.Context, name string) sheet {
	name, exists := r.locate(ctx, name)
	if !exists {
		return sheet{}
	}
	s, harm := r.fromWorkspace(name)
	if harm == nil {
		return s
	}
	f := r.versions(ctx, name)
	outcome := "it is not shown"
	if base := f.Baseline(); base.State != recall.Sound {
		if errors.Is(harm, errPageMissing) || errors.Is(harm, errPageEmpty) {
			return sheet{} // it never held more, or the loss was meant
		}
		if !errors.Is(harm, errPageOutside) {
			outcome = "no good version of it was saved"
		}
	} else if base.Real == "" || within(r.root, base.Real) {
		s, v, err := r.fromVault(ctx, name, f)
		if err == nil {
			s.caveats = append(s.caveats, fmt.Sprintf("The file %v. This is version %d, saved %s, so what was written later is not in it.", harm, v.Number, v.At.UTC().Format("2006-01-02 15:04 MST")))
			return s
		}
		outcome = "no saved version of it could be read"
	}
	r.unrestored = append(r.unrestored, fmt.Sprintf("%s %v, and %s.", r.shown(name), harm, outcome))
	return sheet{}
}

func (r *pageReader) fromWorkspace(name string) (sheet, error) {
	target, err := filepath.EvalSymlinks(filepath.Join(r.root, name))
	if err != nil {
		return sheet{}, unreadablePage(err)
	}
	if !within(r.root, target) {
		return sheet{}, errPageOutside
	}
	if info, err := os.Stat(target); err == nil && !info.Mode().IsRegular() {
		return sheet{}, errPageNoFile
	}
	// A link or a FIFO that is swapped in now is neither followed nor waited for.
	file, err := os.OpenFile(target, os.O_RDONLY|syscall.O_NONBLOCK|unix.O_NOFOLLOW, 0)
	if err != nil {
		return sheet{}, unreadablePage(err)
	}
	defer file.Close()
	size, err := file.Seek(0, io.SeekEnd)
	if err != nil {
		return sheet{}, unreadablePage(err)
	}
	return r.readEnds(name, file, size)
}

func unreadablePage(err error) error {
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return errPageMissing
	}
	if onPath, ok := errors.AsType[*fs.PathError](err); ok {
		err = onPath.Err
	}
	return fmt.Errorf("cannot be read (%w)", err)
}

// fromVault reads the newest good version that is intact.
func (r *pageReader) fromVault(ctx context.Context, name string, f *recall.File) (s sheet, v recall.Version, err error) {
	err = r.withVault(ctx, func(vault *snapshot.Vault) error {
		for _, v = range f.Good() {
			data, err := io.ReadAll(vault.Read(versionEntry(v)))
			if err == nil && (v.Real == "" || within(r.root, v.Real)) {
				s, err = r.readEnds(name, bytes.NewReader(data), int64(len(data)))
				return err
			}
		}
		return snapshot.ErrDamaged
	})
	return s, v, err
}

func (r *pageReader) readEnds(name string, file io.ReaderAt, size int64) (sheet, error) {
	headBytes, tailAt := size, size
	if size > 2*endBytes {
		headBytes, tailAt = endBytes, (size-endBytes)&^3 // wide text is cut between its units
	}
	head, headErr := io.ReadAll(io.NewSectionReader(file, 0, headBytes))
	tail, tailErr := io.ReadAll(io.NewSectionReader(file, tailAt, size-tailAt))
	if err := errors.Join(headErr, tailErr); err != nil {
		return sheet{}, unreadablePage(err)
	}
	switch state := recall.Judge(head); {
	case state == recall.Junk || recall.Judge(tail) == recall.Junk:
		return sheet{}, errPageJunk
	case state == recall.Empty && len(tail) == 0:
		return sheet{}, errPageEmpty
	}
	// The text is redacted whole, since a secret may span lines.
	s := sheet{name: name, head: r.redactor.Text(page.Decode(head))}
	if len(tail) > 0 {
		s.head, s.tail = page.BeforeCut(s.head), page.AfterCut(r.redactor.Text(page.Decode(tail)))
		s.caveats = []string{fmt.Sprintf("It holds %s, of which only the first and the last %s were read.", plain.Size(size), plain.Size(endBytes))}
	}
	return s, nil
}
