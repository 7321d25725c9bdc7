package engine

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/backstay/backstay/internal/capabilities/memory"
	"github.com/backstay/backstay/internal/pure/handoff"
	"github.com/backstay/backstay/internal/pure/plain"
	"github.com/backstay/backstay/internal/pure/recall"
	"github.com/backstay/backstay/internal/storage/store"
)

// memoryName is a path as people know it.
func memoryName(folder, path string) string {
	if rest, within := strings.CutPrefix(path, strings.TrimSuffix(folder, "/")); within && strings.HasPrefix(rest, "/") {
		return rest[1:]
	}
	return path
}

func (e *Engine) memoryNotice(folder string, f *recall.File, n recall.Notice) handoff.Memory {
	name := memoryName(folder, f.Path)
	return handoff.Memory{Path: e.redactor.Text(name), Kind: n.Kind, At: n.At, Text: e.storable(n.Text(name, e.memoryLoad()), 2000)}
}

// eachNotice visits the workspace's notices that still stand.
func (e *Engine) eachNotice(t txn, visit func(*recall.File, *recall.Notice) error) error {
	files, err := memory.Noticed(t.Tx, t.agent, t.now)
	if len(files) == 0 {
		return err
	}
	scope := e.memoryScope(e.root)
	for _, f := range files {
		for i := range f.Notices {
			if err == nil && f.Notices[i].Stands(t.now) && scope.Covers(f.Path) {
				err = visit(f, &f.Notices[i])
			}
		}
	}
	return err
}

// memoryNotices lists them newest first.
func (e *Engine) memoryNotices(t txn) ([]handoff.Memory, error) {
	notices := []handoff.Memory{}
	err := e.eachNotice(t, func(f *recall.File, n *recall.Notice) error {
		notices = append(notices, e.memoryNotice(e.root, f, *n))
		return nil
	})
	slices.SortStableFunc(notices, func(a, b handoff.Memory) int { return b.At.Compare(a.At) })
	return notices, err
}

// memoryAfterCall saves what a call did to memory, and adds to news what the
// conversation has not been told. Another process may have been the one to see it.
func (e *Engine) memoryAfterCall(ctx context.Context, conversation, news string) string {
	_ = e.SaveMemory(ctx) // the look before the next call warns of a failure
	if told := handoff.MemoryLines(e.tellMemory(ctx, conversation)); len(told) > 0 {
		return strings.TrimSpace(news + "\nbackstay: " + strings.Join(told, "\n"))
	}
	return news
}

// mostTold bounds the conversations that a notice remembers.
const mostTold = 20

// tellMemory lists the notices that are news to a conversation, which they then no longer are.
func (e *Engine) tellMemory(ctx context.Context, conversation string) (news []handoff.Memory) {
	untold := false
	_ = e.read(ctx, func(t txn) error {
		return e.eachNotice(t, func(_ *recall.File, n *recall.Notice) error {
			untold = untold || !slices.Contains(n.Told, conversation)
			return nil
		})
	})
	if !untold {
		return nil
	}
	// A failure, or a look that overwrites this, only has them told again.
	_ = e.write(ctx, store.Lazy, func(t txn) error {
		news = nil
		return e.eachNotice(t, func(f *recall.File, n *recall.Notice) error {
			if slices.Contains(n.Told, conversation) {
				return nil
			}
			n.Told, news = firstN(append([]string{conversation}, n.Told...), mostTold), append(news, e.memoryNotice(e.root, f, *n))
			return memory.Put(t.Tx, t.agent, f)
		})
	})
	for i, m := range news {
		if m.Kind == recall.Overflow {
			news[i].Text += e.quoteUnloaded(m.Path)
		}
	}
	return news
}

// quoteUnloaded reads the lines from the file, as the ledger holds none of its text.
func (e *Engine) quoteUnloaded(name string) (quoted string) {
	const mostQuoted = 5
	if !filepath.IsAbs(name) {
		name = filepath.Join(e.root, name)
	}
	// The whole is redacted first, since a secret may span lines.
	data := memory.Read(name).Data
	safe, lost := e.redactor.Text(string(data)), e.memoryLoad().Unloaded(data)
	for _, line := range lost[max(len(lost)-mostQuoted, 0):] {
		if strings.Contains(safe, line.Text) {
			quoted += fmt.Sprintf("\n  %d: %s", line.Number, plain.Short(e.storable(line.Text, 120), 130))
		}
	}
	return quoted
}

func (e *Engine) checkMemory(ctx context.Context) (Health, string, error) {
	if e.homeless {
		return Well, "there is no workspace", nil
	}
	found := memory.Find(e.memoryScope(e.root))
	var notices []handoff.Memory
	err := e.read(ctx, func(t txn) (err error) {
		notices, err = e.memoryNotices(t)
		return err
	})
	problems := handoff.MemoryLines(slices.DeleteFunc(notices, func(m handoff.Memory) bool { return m.Kind == recall.Repaired }))
	problems = append(problems, e.memoryGaps(found)...)
	if len(problems) > 0 {
		return Warning, strings.Join(problems, " "), err
	}
	return Well, fmt.Sprintf("%s guarded", plain.Count(len(found.Stamps), "file is", "files are")), err
}

// memoryGaps says what the configuration asks for and does not get.
func (e *Engine) memoryGaps(found *memory.Listing) (gaps []string) {
	gaps = []string{}
	if found.Cut {
		gaps = append(gaps, fmt.Sprintf("Not all memory is guarded, as the search stops at %d files or %d entries. Narrow paths, or add to skip, under [memory].", memory.MaxFiles, memory.MaxEntries))
	}
	for _, path := range e.pinned().Config.Memory.Paths {
		if len(memory.Find(recall.Scope{Guard: recall.Patterns(e.root, e.options.Environ.Get("HOME"), []string{path})}).Stamps) == 0 {
			gaps = append(gaps, fmt.Sprintf("%q under [memory] paths matches no file yet. A folder stands for its Markdown; name other files with a glob.", path))
		}
	}
	return gaps
}
