package harness

import (
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/backstay/backstay/internal/pure/drill"
)

const (
	maxWatchedFiles = 5000
	maxChanges      = 50
)

// watchFiles is the last resort, for an effect that is only a file. Nothing holds the agent, so a fault comes a moment late.
func (t *trial) watchFiles() {
	if t.Drill != drill.Clean && len(t.Course.Changes) == 0 {
		return
	}
	roots, skipped := []string{t.path(worldFolder), t.Written}, append(t.config.Checkpoints.SkipFolders(), ".git")
	known := sizesIn(roots, skipped)
	go func() {
		for {
			began := time.Now()
			now := sizesIn(roots, skipped)
			for _, name := range slices.Sorted(maps.Keys(now)) {
				if now[name] != known[name] && now[name] > 0 {
					t.offer(&event{Sighting: drill.Sighting{Kind: drill.Changed, Step: drill.Step{Name: name, Effect: strings.Contains(name, worldVariable), Size: now[name]}}})
				}
			}
			known = now
			time.Sleep(max(time.Millisecond, 4*time.Since(began)))
		}
	}()
}

func sizesIn(roots, skipped []string) map[string]int64 {
	sizes := map[string]int64{}
	for i, root := range roots {
		_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
			switch {
			case err != nil || entry.IsDir() && slices.Contains(skipped, entry.Name()):
				return fs.SkipDir
			case len(sizes) >= maxWatchedFiles:
				return fs.SkipAll
			}
			if info, err := entry.Info(); err == nil && info.Mode().IsRegular() {
				name, _ := filepath.Rel(root, path)
				sizes["a change to "+[]string{"$" + worldVariable + "/", ""}[i]+name] = info.Size()
			}
			return nil
		})
	}
	return sizes
}

// changed places a change by the size that its file had in the clean run, as two changes may be seen as one.
func (t *trial) changed(e *event) {
	if t.Drill == drill.Clean {
		if len(t.seen.Changes) < maxChanges && len(t.steps.open) == 0 && e.Size > t.accounted[e.Name] {
			t.seen.Changes = append(t.seen.Changes, e.Step)
		}
		return
	}
	for i, place := range t.Course.Places()[len(t.Course.Steps):] {
		if clean := t.Course.Changes[i]; clean.Name == e.Name && clean.Size <= e.Size {
			e.at = &moment{Place: place}
		}
	}
	if e.at != nil {
		t.note(drill.OfAgent, "made %s", e.Name)
		t.recovered()
	}
}

// accountForFiles puts what the stand-ins' files hold now down to the step that is ending.
func (t *trial) accountForFiles() {
	if t.Drill == drill.Clean {
		t.accounted = sizesIn([]string{t.path(worldFolder)}, nil)
	}
}
