// Package workspace reads what backstay needs to know about a folder: where its
// agent may be registered, and which commit it has checked out.
package workspace

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/backstay/backstay/internal/system/proc"
)

// Canonical is the one spelling of a folder that the store knows it by.
func Canonical(dir string) (string, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(dir)
}

// Nearest is Canonical for a folder that may be gone, as far as it is still there.
func Nearest(dir string) (string, error) {
	resolved, err := Canonical(dir)
	if !errors.Is(err, fs.ErrNotExist) || !filepath.IsAbs(dir) {
		return resolved, err
	}
	resolved, err = Nearest(filepath.Dir(filepath.Clean(dir)))
	return filepath.Join(resolved, filepath.Base(dir)), err
}

// Candidate is a folder that may be registered as an agent's workspace.
type Candidate struct {
	Registered string
	// Root is the same place as the caller sees it. It differs in a git worktree.
	Root string
}

// Candidates lists, nearest first, where the agent of dir may be registered: in
// dir, in a parent, or at the same place in the repository that a worktree belongs to.
func Candidates(dir string) []Candidate {
	var list []Candidate
	for _, folder := range ancestry(dir) {
		list = append(list, Candidate{folder, folder})
		main := mainCheckout(folder)
		if main == "" {
			continue
		}
		for _, inner := range ancestry(dir)[:len(ancestry(dir))-len(ancestry(folder))+1] {
			list = append(list, Candidate{filepath.Join(main, strings.TrimPrefix(inner, folder)), inner})
		}
		for _, outer := range ancestry(main)[1:] {
			list = append(list, Candidate{outer, outer})
		}
	}
	return list
}

func ancestry(dir string) []string {
	list := []string{dir}
	for parent := filepath.Dir(dir); parent != dir; dir, parent = parent, filepath.Dir(parent) {
		list = append(list, parent)
	}
	return list
}

// mainCheckout returns the repository that folder is a linked worktree of, if it is one.
func mainCheckout(folder string) string {
	own, common := gitDirs(folder)
	if own == common {
		return ""
	}
	if filepath.Base(common) == ".git" {
		common = filepath.Dir(common)
	}
	main, _ := Canonical(common)
	return main
}

// gitDirs follows gitrepository-layout(5): .git is a folder, or a file that names one.
func gitDirs(folder string) (own, common string) {
	own = filepath.Join(folder, ".git")
	info, err := os.Stat(own)
	if err != nil {
		return "", ""
	}
	if !info.IsDir() {
		target, ok := strings.CutPrefix(firstLine(own), "gitdir: ")
		if !ok {
			return "", ""
		}
		own = Under(folder, target)
	}
	return own, Under(own, firstLine(filepath.Join(own, "commondir")))
}

// Under resolves a path that may be relative to dir.
func Under(dir, path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(dir, path)
}

func firstLine(path string) string {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || info.Size() > 4096 {
		return ""
	}
	data, _ := os.ReadFile(path)
	line, _, _ := strings.Cut(string(data), "\n")
	return strings.TrimSpace(line)
}

// Commit returns the commit checked out at dir, or "" if there is none.
func Commit(ctx context.Context, dir string) string {
	for _, folder := range ancestry(dir) {
		own, common := gitDirs(folder)
		if own == "" {
			continue
		}
		head := firstLine(filepath.Join(own, "HEAD"))
		if ref, symbolic := strings.CutPrefix(head, "ref: "); symbolic {
			head = firstLine(filepath.Join(common, ref))
		}
		if head == "" {
			// The ref is packed, or kept in a reftable. Starting git costs milliseconds.
			out, _ := proc.Output(exec.CommandContext(ctx, "git", "-C", folder, "rev-parse", "--quiet", "--verify", "HEAD"))
			head = strings.TrimSpace(string(out))
		}
		return head
	}
	return ""
}
