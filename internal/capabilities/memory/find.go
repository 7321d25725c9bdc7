package memory

import (
	"crypto/sha256"
	"encoding/hex"
	"hash"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/backstay/backstay/internal/pure/recall"
	"github.com/backstay/backstay/internal/system/unix"
)

// The bounds on a search, which a hook waits for.
const (
	MaxFiles   = 5000
	MaxEntries = 50_000
)

// Listing is what a search found, without opening a file.
type Listing struct {
	// Stamps maps each path to a text that changes whenever the file does. It is
	// empty for one so fresh that another write could leave its times the same.
	Stamps map[string]string
	// Cut means that the search stopped at one of its bounds.
	Cut bool

	scope   recall.Scope
	began   time.Time
	entries int
	// sum takes in each file as it is found, which is in a fixed order.
	sum     hash.Hash
	scratch []byte
	fresh   bool
}

// Find lists the memory files that exist.
func Find(scope recall.Scope) *Listing {
	l := &Listing{Stamps: map[string]string{}, scope: scope, began: time.Now(), sum: sha256.New()}
	folders := Folders{}
	for _, p := range scope.Guard {
		if !p.AnyCase {
			l.search(p.Base, p.Names)
			continue
		}
		for _, name := range folders.spellings(p.Base, p.Names[0]) {
			l.search(filepath.Join(p.Base, name), p.Names[1:])
		}
	}
	return l
}

// Digest is equal for two listings only if no file changed between them. It is empty if that cannot be told.
func (l *Listing) Digest() string {
	switch {
	case l.fresh:
		return ""
	case len(l.Stamps) == 0:
		return "none"
	}
	return hex.EncodeToString(l.sum.Sum(nil))
}

func (l *Listing) search(path string, globs []string) {
	switch {
	case l.scope.Skips(path):
	case len(globs) == 0:
		l.add(path)
	case !recall.IsGlob(globs[0]):
		l.search(filepath.Join(path, globs[0]), globs[1:])
	default:
		l.searchFolder(path, globs)
	}
}

// searchFolder stamps its plain files together, as years of daily notes lie in one folder.
func (l *Listing) searchFolder(path string, globs []string) {
	// O_DIRECTORY, as opening a FIFO would block.
	folder, err := os.OpenFile(path, os.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return
	}
	defer folder.Close()
	entries, _ := folder.ReadDir(-1)
	slices.SortFunc(entries, func(a, b os.DirEntry) int { return strings.Compare(a.Name(), b.Name()) })
	prefix, files := strings.TrimSuffix(path, "/")+"/", make([]sighting, 0, min(len(entries), MaxEntries))
	for _, entry := range entries {
		if l.entries++; l.entries > MaxEntries {
			l.Cut = true
			break
		}
		if below := prefix + entry.Name(); !entry.Type().IsRegular() {
			l.searchEntry(below, entry, globs)
		} else if endsAt(globs, entry.Name()) && !l.scope.Skips(below) {
			files = append(files, sighting{path: below})
		}
	}
	stampAll(folder, len(prefix), files)
	l.makeRoom(len(files))
	for _, file := range files {
		l.record(file)
	}
}

// endsAt reports whether the globs take a file of this name, with no folder above it.
func endsAt(globs []string, name string) bool {
	for len(globs) > 1 && globs[0] == "**" {
		globs = globs[1:]
	}
	return len(globs) == 1 && recall.Matches(globs[0], name)
}

// makeRoom spares the map from growing in many steps.
func (l *Listing) makeRoom(more int) {
	if more > len(l.Stamps) {
		larger := make(map[string]string, min(len(l.Stamps)+more, MaxFiles))
		maps.Copy(larger, l.Stamps)
		l.Stamps = larger
	}
}

// searchEntry enters no linked folder for a **, as that could go round for ever.
func (l *Listing) searchEntry(path string, entry os.DirEntry, globs []string) {
	switch visible := recall.Matches("*", entry.Name()); {
	case globs[0] != "**":
		if recall.Matches(globs[0], entry.Name()) {
			l.search(path, globs[1:])
		}
	case len(globs) == 1 && visible && !entry.IsDir():
		l.search(path, nil)
	default:
		if len(globs) > 1 {
			l.searchEntry(path, entry, globs[1:])
		}
		if visible && entry.IsDir() {
			l.search(path, globs)
		}
	}
}

func (l *Listing) add(path string) {
	file := sighting{path: path}
	file.stampAt(unix.AT_FDCWD, path)
	l.record(file)
}

func (l *Listing) record(file sighting) {
	switch {
	case file.stamp == "":
	case file.isFolder:
		if info, err := os.Lstat(file.path); err == nil && (info.IsDir() || filepath.Ext(file.path) != ".md") {
			l.search(file.path, recall.Markdown())
		}
	case len(l.Stamps) >= MaxFiles:
		l.Cut = true
	case settled(file.ctime, l.began):
		l.Stamps[file.path] = file.stamp
		l.scratch = append(append(append(append(l.scratch[:0], file.path...), 0), file.stamp...), 0)
		l.sum.Write(l.scratch)
	default:
		l.Stamps[file.path], l.fresh = "", true
	}
}
