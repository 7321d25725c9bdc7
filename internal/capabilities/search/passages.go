package search

import (
	"cmp"
	"slices"
	"time"

	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/internal/pure/passage"
	"github.com/backstay/backstay/internal/pure/rank"
	"github.com/backstay/backstay/internal/storage/store"
)

const columns = "id, kind, source, position, line, at, output, title, text"

func read(scan store.Scan) (p passage.Passage, err error) {
	var at int64
	err = scan(&p.ID, &p.Kind, &p.Source, &p.Position, &p.Line, &at, &p.Output, &p.Title, &p.Text)
	p.At = store.Time(at)
	return p, err
}

// span is the ids from the first kind to the last, so that a query can keep to those without reading a passage.
func span(kinds ...passage.Kind) (first, last int64) {
	const bits = 40
	start := func(kind passage.Kind) int64 { return int64(slices.Index(passage.Kinds(), kind)) << bits }
	return start(kinds[0]) + 1, start(kinds[len(kinds)-1]) + 1<<bits - 1
}

// Neighbours lists the passages of p's source that are at most reach away from it, p among them, in order.
func (t Tx) Neighbours(p passage.Passage, reach int) ([]passage.Passage, error) {
	return store.List(t.tx, "SELECT "+columns+" FROM passages WHERE kind = ? AND source = ? AND position BETWEEN ? AND ? ORDER BY position",
		[]any{string(p.Kind), p.Source, p.Position - reach, p.Position + reach}, read)
}

// SourcesBefore lists those that have output from before a time, or any passage from since another up to then.
func (t Tx) SourcesBefore(kind passage.Kind, before, since time.Time) ([]string, error) {
	return store.List(t.tx, "SELECT DISTINCT source FROM passages WHERE kind = ? AND at < ? AND (output OR at >= ?)", []any{string(kind), before.UnixMicro(), since.UnixMicro()}, func(scan store.Scan) (source string, err error) {
		err = scan(&source)
		return source, err
	})
}

// Replace makes these a source's passages. One that it already has keeps its id and its date.
func (t Tx) Replace(kind passage.Kind, source string, passages []passage.Passage) error {
	had, err := store.List(t.tx, "SELECT "+columns+" FROM passages WHERE kind = ? AND source = ? ORDER BY position", []any{string(kind), source}, read)
	type content struct {
		title, text string
		output      bool
	}
	unclaimed := map[content][]passage.Passage{}
	for _, p := range had {
		c := content{p.Title, p.Text, p.Output}
		unclaimed[c] = append(unclaimed[c], p)
	}
	for i, p := range passages {
		p.Kind, p.Source, p.Position = kind, source, i
		if c := (content{p.Title, p.Text, p.Output}); len(unclaimed[c]) > 0 {
			err = cmp.Or(err, t.move(unclaimed[c][0], p))
			unclaimed[c] = unclaimed[c][1:]
		} else {
			err = cmp.Or(err, t.add(p))
		}
	}
	for _, gone := range unclaimed {
		for _, p := range gone {
			err = cmp.Or(err, t.remove(p))
		}
	}
	return err
}

// Append adds passages after those that a source has.
func (t Tx) Append(kind passage.Kind, source string, passages []passage.Passage) error {
	var next int
	_, err := t.tx.Get("SELECT position + 1 FROM passages WHERE kind = ? AND source = ? ORDER BY position DESC LIMIT 1", []any{string(kind), source}, &next)
	for i, p := range passages {
		p.Kind, p.Source, p.Position = kind, source, next+i
		err = cmp.Or(err, t.add(p))
	}
	return err
}

// pending is what a transaction has yet to tell FTS5, which writes a new segment whenever ids do not ascend.
type pending struct {
	lastID map[passage.Kind]int64
	words  []wordChange
	// entries are for the rolls, by name.
	entries map[rollKey]map[string]*Entry
}

type wordChange struct {
	id      int64
	text    string
	removed bool
}

func (t Tx) pending() (*pending, error) {
	const key = "search"
	if p, begun := t.tx.Memo()[key].(*pending); begun {
		return p, nil
	}
	p := &pending{lastID: map[passage.Kind]int64{}, entries: map[rollKey]map[string]*Entry{}}
	t.tx.Memo()[key] = p
	return p, t.Mark("ids", &p.lastID)
}

func (t Tx) add(p passage.Passage) error {
	todo, err := t.pending()
	if err != nil {
		return err
	}
	first, _ := span(p.Kind)
	p.ID = max(first, todo.lastID[p.Kind]+1)
	todo.lastID[p.Kind], todo.words = p.ID, append(todo.words, wordChange{id: p.ID, text: rank.Indexed(p)})
	return t.tx.Exec("INSERT INTO passages ("+columns+", hash) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
		p.ID, string(p.Kind), p.Source, p.Position, p.Line, p.At.UnixMicro(), p.Output, p.Title, p.Text, p.Hash())
}

func (t Tx) move(p, to passage.Passage) error {
	if p.Position == to.Position && p.Line == to.Line {
		return nil
	}
	return t.tx.Exec("UPDATE passages SET position = ?, line = ? WHERE id = ?", to.Position, to.Line, p.ID)
}

func (t Tx) remove(p passage.Passage) error {
	todo, err := t.pending()
	todo.words = append(todo.words, wordChange{p.ID, rank.Indexed(p), true})
	return cmp.Or(err, t.tx.Exec("DELETE FROM passages WHERE id = ?", p.ID))
}

func (t Tx) flush() error {
	todo, err := t.pending()
	if err != nil || len(todo.words) == 0 {
		return err
	}
	slices.SortStableFunc(todo.words, func(a, b wordChange) int { return cmp.Compare(a.id, b.id) })
	for _, w := range todo.words {
		statement := "INSERT INTO words (rowid, text) VALUES (?, ?)"
		if w.removed {
			statement = "INSERT INTO words (words, rowid, text) VALUES ('delete', ?, ?)"
		}
		if err := t.tx.Exec(statement, w.id, w.text); err != nil {
			return err
		}
	}
	failpoint.Hit(failpoint.InsideIndexing)
	return t.SetMark("ids", todo.lastID)
}
