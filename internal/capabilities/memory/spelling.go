package memory

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/backstay/backstay/internal/system/unix"
)

// Folders holds the names in each folder that has been asked about, so that it is read once.
type Folders map[string][]string

// spellings lists the names in a folder that differ from name only in case, with name itself first.
func (f Folders) spellings(folder, name string) (found []string) {
	names, read := f[folder]
	if !read {
		// O_DIRECTORY, as opening a FIFO would block.
		if dir, err := os.OpenFile(folder, os.O_RDONLY|unix.O_DIRECTORY, 0); err == nil {
			names, _ = dir.Readdirnames(MaxEntries)
			_ = dir.Close()
		}
		f[folder] = names
	}
	for _, other := range names {
		if other != name && strings.EqualFold(other, name) {
			found = append(found, other)
		}
	}
	slices.Sort(found)
	if slices.Contains(names, name) || found == nil && len(names) == MaxEntries {
		return append([]string{name}, found...)
	}
	return found
}

// Find gives the path under root that is spelt like a relative one, in whatever case.
func (f Folders) Find(root, path string) (spelt string, found bool) {
	first, rest, below := strings.Cut(path, "/")
	for _, name := range f.spellings(root, first) {
		if !below {
			return name, true
		}
		if spelt, found := f.Find(filepath.Join(root, name), rest); found {
			return name + "/" + spelt, true
		}
	}
	return "", false
}
