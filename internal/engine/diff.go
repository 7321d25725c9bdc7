package engine

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/rogpeppe/go-internal/diff"

	"github.com/backstay/backstay/internal/capabilities/snapshot"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/rewind"
)

// FileChange is one path that differs.
type FileChange struct {
	Path string `json:"path"`
	// Change is added, deleted, modified, mode, or unsaved where one side does not hold it.
	Change string `json:"change"`
	Folder bool   `json:"folder,omitempty"`
	Patch  string `json:"patch,omitempty"`
	// Remark is for a page: both modes if they differ, and why a file has no patch.
	Remark string `json:"-"`
}

func fileChange(c snapshot.Change) FileChange {
	f := FileChange{Path: c.Path, Change: "modified"}
	is := func(entry *snapshot.Entry, kind snapshot.Kind) bool { return entry != nil && entry.Kind == kind }
	switch {
	case is(c.Before, snapshot.Skipped) || is(c.After, snapshot.Skipped):
		f.Change = "unsaved"
	case c.Before == nil:
		f.Change, f.Folder = "added", is(c.After, snapshot.Dir)
	case c.After == nil:
		f.Change, f.Folder = "deleted", is(c.Before, snapshot.Dir)
	case c.Before.Kind == c.After.Kind && (c.After.Kind == snapshot.Dir || c.After.Kind == snapshot.File && c.Before.Content == c.After.Content):
		f.Change, f.Folder = "mode", c.After.Kind == snapshot.Dir
	}
	return f
}

func listChanges(changes []snapshot.Change, except []model.Skip) []FileChange {
	left, list := map[string]bool{}, []FileChange{}
	for _, s := range except {
		left[s.Path] = true
	}
	for _, c := range changes {
		if !left[c.Path] {
			list = append(list, fileChange(c))
		}
	}
	return list
}

// Comparison asks how two states of a workspace differ.
type Comparison struct {
	// From and To name checkpoints or forks. An empty To is the workspace as it is.
	From, To string
	// Paths are absolute.
	Paths      []string
	Git, Patch bool
	Progress   Progress
}

// Diff gives each difference to visit, in the order of their paths.
func (e *Engine) Diff(ctx context.Context, c Comparison, visit func(FileChange) error) error {
	paths, err := e.relative(c.Paths)
	if err != nil {
		return err
	}
	return e.withVault(ctx, func(v *snapshot.Vault) error {
		from, err := e.treeNamed(ctx, v, c.From, c.Progress)
		if err != nil {
			return err
		}
		to, err := e.treeNamed(ctx, v, c.To, c.Progress)
		if err != nil {
			return err
		}
		c.Git = c.Git || slices.ContainsFunc(paths, rewind.InGit)
		return compare(ctx, v, from, to, paths, c, visit)
	})
}

func (e *Engine) treeNamed(ctx context.Context, v *snapshot.Vault, ref string, progress Progress) (snapshot.ID, error) {
	if f, err := e.FindFork(ctx, ref); err == nil {
		return e.forkTree(ctx, v, f, progress)
	}
	if ref != "" {
		c, err := e.FindCheckpoint(ctx, ref)
		return treeOf(c.Tree), err
	}
	if err := e.needWorkspace(); err != nil {
		return snapshot.ID{}, err
	}
	now, err := e.scan(ctx, v, e.root, progress)
	return now.Tree, err
}

func compare(ctx context.Context, v *snapshot.Vault, from, to snapshot.ID, paths []string, c Comparison, visit func(FileChange) error) error {
	changes, err := v.Diff(ctx, from, to)
	for i := 0; i < len(changes) && err == nil; i++ {
		change := changes[i]
		if !rewind.Selected(change.Path, paths) || rewind.InGit(change.Path) && !c.Git {
			continue
		}
		f := fileChange(change)
		if c.Patch && !f.Folder && f.Change != "unsaved" && f.Change != "mode" {
			f.Patch, _, err = patch(v, change)
		}
		if err == nil {
			err = visit(f)
		}
	}
	return err
}

// maxPatchBytes is the largest file that is compared line by line.
const maxPatchBytes = 4 << 20

// patch gives a unified diff, or else says why there is none.
func patch(v *snapshot.Vault, c snapshot.Change) (text, whyNot string, err error) {
	var names [2]string
	var texts [2][]byte
	for i, entry := range []*snapshot.Entry{c.Before, c.After} {
		names[i] = quotePath("ab"[i:i+1] + "/" + c.Path)
		switch {
		case entry == nil || entry.Kind == snapshot.Dir:
			names[i] = "/dev/null"
		case entry.Kind == snapshot.Symlink:
			texts[i] = []byte("link to " + entry.Link + "\n")
		case entry.Size > maxPatchBytes:
			return "", tooLarge, nil
		default:
			if texts[i], err = io.ReadAll(v.Read(*entry)); err != nil {
				return "", "", fmt.Errorf("%s: %w", c.Path, err)
			}
			if bytes.IndexByte(texts[i], 0) >= 0 {
				return "", "It is binary, or text in UTF-16.", nil
			} else if !utf8.Valid(texts[i]) {
				return "", "It is not in UTF-8, so its lines are not shown.", nil
			}
		}
	}
	if len(texts[0])+len(texts[1]) == 0 {
		return "", "It is an empty file.", nil
	}
	return string(diff.Diff(names[0], texts[0], names[1], texts[1])), "", nil
}

// quotePath keeps a name with a line break in it from passing for part of the patch.
func quotePath(path string) string {
	if quoted := strconv.Quote(path); quoted[1:len(quoted)-1] != path {
		return quoted
	}
	return path
}
