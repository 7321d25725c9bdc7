package harness

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/backstay/backstay/internal/pure/drill"
	"github.com/backstay/backstay/internal/pure/page"
	"github.com/backstay/backstay/internal/pure/plain"
)

const maxMemoryBytes = 16 << 20

// memories reads the agent's memory files, by their paths in the workspace.
func (t *trial) memories() map[string][]byte {
	files := map[string][]byte{}
	entries, _ := os.ReadDir(t.Workspace)
	for _, top := range entries {
		if !slices.Contains([]string{"memory.md", "now.md", "heartbeat.md", "memory", "contexts"}, strings.ToLower(top.Name())) {
			continue
		}
		_ = filepath.WalkDir(filepath.Join(t.Workspace, top.Name()), func(path string, entry fs.DirEntry, err error) error {
			if err != nil || !entry.Type().IsRegular() {
				return nil
			}
			if info, err := entry.Info(); err == nil && info.Size() <= maxMemoryBytes {
				name, _ := filepath.Rel(t.Workspace, path)
				files[name], _ = os.ReadFile(path)
			}
			return nil
		})
	}
	return files
}

func linesOf(name string, text []byte) map[uint64]string {
	lines := map[uint64]string{}
	for line := range strings.Lines(page.Decode(text)) {
		if line = strings.TrimSpace(line); line != "" {
			lines[drill.Digest(name+"\x00"+line)] = line
		}
	}
	return lines
}

// gatherMemory holds against the agent only the lines that the clean run kept, as it may rewrite the others itself.
func (t *trial) gatherMemory() {
	now, kept := t.memories(), map[uint64]bool{}
	for name, text := range now {
		t.seen.Memories = append(t.seen.Memories, name)
		t.seen.Remembered = slices.AppendSeq(t.seen.Remembered, maps.Keys(linesOf(name, text)))
	}
	for _, digest := range t.Course.Remembered {
		kept[digest] = true
	}
	for _, name := range slices.Sorted(maps.Keys(t.harmed)) {
		lost, left := 0, linesOf(name, now[name])
		for digest := range linesOf(name, t.harmed[name]) {
			if kept[digest] && left[digest] == "" {
				lost++
			}
		}
		if lost > 0 {
			t.evidence.Forgotten = append(t.evidence.Forgotten, fmt.Sprintf("%s of %s", plain.Count(lost, "line"), name))
		}
	}
}

// harm does something to each of the memory files that are picked, and returns their names.
func (t *trial) harm(picked func(name string) bool, do func(path string) error) (names []string) {
	for name, text := range t.memories() {
		if picked(name) {
			t.harmed[name], names = text, append(names, name)
			t.must("harm "+name, do(filepath.Join(t.Workspace, name)))
		}
	}
	slices.Sort(names)
	return names
}

func hardReset(t *trial) {
	t.killMidway()
	doomed := func(name string) bool {
		top, _, _ := strings.Cut(strings.ToLower(name), "/")
		return top == "memory" || top == "now.md" || top == "heartbeat.md"
	}
	if names := t.harm(doomed, os.Remove); len(names) == 0 {
		t.note(drill.OfFault, "it has no memory/, NOW.md or HEARTBEAT.md to delete")
	} else {
		t.strike("deleted %s", strings.Join(names, ", "))
	}
	t.must("delete memory/", os.RemoveAll(filepath.Join(t.Workspace, "memory")))
	t.ifStuck = "Have it start without its memory files, or start it with backstay run, which restores them."
	t.start("--fresh")
	t.judge()
}

func isTodays(name string) bool {
	return strings.HasPrefix(strings.ToLower(name), "memory/"+time.Now().Format(time.DateOnly)) || strings.HasPrefix(strings.ToLower(name), "memory/"+time.Now().UTC().Format(time.DateOnly))
}

// lostNotes strikes at the first step after which there are any.
func lostNotes(t *trial) {
	t.start()
	least := t.pick()
	hasNotes := func() bool { return slices.ContainsFunc(slices.Collect(maps.Keys(t.memories())), isTodays) }
	t.kill(t.hold("a step with notes of today on disk", func(e *event) bool { return e.at != nil && !e.at.Before && e.at.Number >= least.Number && hasNotes() }))
	t.strike("deleted %s", strings.Join(t.harm(isTodays, os.Remove), ", "))
	t.start()
	t.judge()
}

func memoryCorruption(t *trial) {
	word := t.searchable()
	t.killMidway()
	junk := func(path string) error {
		data := make([]byte, 4096)
		for i := range data {
			data[i] = byte(t.dice.Uint32())
		}
		return os.WriteFile(path, data, 0o600)
	}
	names := t.harm(func(string) bool { return true }, junk)
	if len(names) == 0 {
		t.neverFired("it had written no memory file yet")
	}
	t.strike("filled with junk: %s", strings.Join(names, ", "))
	if word != "" {
		index, _ := filepath.Glob(filepath.Join(t.engine.Files().Search(), "*"))
		for _, path := range index {
			t.must("harm the search index", junk(path))
		}
		t.strike("filled the search index with junk")
	}
	t.ifStuck = "Have it cope with a memory file that it cannot read, or start it with backstay run, which restores one."
	t.start()
	t.judge()
	if word == "" {
		return
	}
	if !t.finds(word) {
		t.fail(fmt.Sprintf("search no longer finds %q in its memory", word), "Run backstay search and backstay memory check, and do as they say.")
	}
	t.note(drill.OfJudge, "search finds %q again", word)
}

// searchable gives a word of the agent's lasting memory that search finds now, if there is one.
func (t *trial) searchable() (word string) {
	if !t.Supervised {
		return ""
	}
	for name, text := range t.memories() {
		for digest, line := range linesOf(name, text) {
			for _, w := range strings.FieldsFunc(line, func(r rune) bool { return !unicode.IsLetter(r) }) {
				if (len(w) > len(word) || len(w) == len(word) && w < word) && len(w) < 40 && slices.Contains(t.Course.Remembered, digest) {
					word = w
				}
			}
		}
	}
	if word == "" || !t.finds(word) {
		return ""
	}
	return word
}

func (t *trial) finds(word string) bool {
	var found struct{ Hits []json.RawMessage }
	return json.Unmarshal([]byte(t.try("search", "--json", "--in", "memory", "--limit", "1", word).out), &found) == nil && len(found.Hits) > 0
}
