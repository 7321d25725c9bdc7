package backup

import (
	"context"
	"fmt"
	"slices"
	"sort"
	"strings"

	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/internal/storage/blob"
	"github.com/backstay/backstay/internal/storage/store"
)

// Load writes the fetched rows as those of an agent that has none yet, and leaves
// its name alone. Each chunk is a transaction, so other agents can go on meanwhile.
func (r *Reader) Load(ctx context.Context, s *store.Store, agent int64, folder string, progress func(rows, bytes int64)) error {
	var version int
	var tables []store.Table
	if err := s.Read(ctx, func(tx *store.Tx) (err error) {
		version, tables, err = tablesOf(tx)
		return err
	}); err != nil {
		return err
	}
	if r.Manifest.Schema > version {
		return fmt.Errorf("%w: its store has format %d, and this one knows up to %d", ErrTooNew, r.Manifest.Schema, version)
	}
	l := loader{Reader: r, store: s, agent: agent, progress: progress, rewriter: r.rewriter(folder)}
	for _, dumped := range r.Manifest.Tables {
		// Names go into SQL, so they must be this store's own.
		i := slices.IndexFunc(tables, func(t store.Table) bool { return t.Name == dumped.Name })
		if i < 0 || slices.ContainsFunc(dumped.Columns, func(column string) bool { return !tables[i].Has(column) }) {
			return fmt.Errorf("%w: this one's store has no place for its table %q", ErrTooNew, dumped.Name)
		}
		t := tables[i]
		t.Columns = dumped.Columns
		if err := l.loadTable(ctx, t, dumped.Chunks); err != nil {
			return err
		}
	}
	return nil
}

type loader struct {
	*Reader
	store    *store.Store
	agent    int64
	rewriter rewriter
	// shifts map the ids that actions had to those that they get. Each holds up to the next.
	shifts      []shift
	progress    func(rows, bytes int64)
	rows, bytes int64
}

type shift struct{ from, by int64 }

func (l *loader) loadTable(ctx context.Context, t store.Table, list blob.ID) error {
	chunks, err := l.unspool(list)
	for ; len(chunks) >= len(list) && err == nil; chunks = chunks[len(list):] {
		err = l.loadChunk(ctx, t, blob.ID(chunks))
	}
	return err
}

func (l *loader) loadChunk(ctx context.Context, t store.Table, id blob.ID) error {
	chunk, err := l.unspool(id)
	if err != nil {
		return err
	}
	rows, err := decodeRows(chunk, len(t.Columns))
	if err != nil {
		return err
	}
	for _, row := range rows {
		l.rewriter.rewrite(t, row)
	}
	known := len(l.shifts)
	err = l.store.Write(ctx, store.Lazy, func(tx *store.Tx) error {
		l.shifts = l.shifts[:known]
		return l.insert(tx, t, rows)
	})
	failpoint.Hit(failpoint.AfterRowsLoaded)
	if l.rows, l.bytes = l.rows+int64(len(rows)), l.bytes+int64(len(chunk)); l.progress != nil {
		l.progress(l.rows, l.bytes)
	}
	return err
}

// insert lets the store number the rows afresh, in their old order, as other agents may have their numbers.
func (l *loader) insert(tx *store.Tx, t store.Table, rows [][]any) error {
	columns := slices.DeleteFunc(slices.Clone(t.Columns), func(c string) bool { return c == t.Serial || t.Name == agents && c == "name" })
	query := fmt.Sprintf("INSERT INTO %s (%s) VALUES (?%s)", t.Name, strings.Join(columns, ", "), strings.Repeat(", ?", max(len(columns)-1, 0)))
	for _, row := range rows {
		var id int64
		var err error
		switch values, was := l.adopt(t, columns, row, tx.Machine()); t.Name {
		case agents:
			err = tx.Exec("UPDATE agents SET "+strings.Join(columns, " = ?, ")+" = ? WHERE id = ?", append(values, l.agent)...)
		case actions:
			if id, err = tx.Insert(query, values...); len(l.shifts) == 0 || l.shifts[len(l.shifts)-1].by != id-was {
				l.shifts = append(l.shifts, shift{was, id - was})
			}
		default:
			err = tx.Exec(query, values...)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// adopt gives a row's values for some of its columns, as they are in this store, and the number that it had.
func (l *loader) adopt(t store.Table, columns []string, row []any, machine string) (values []any, serial int64) {
	values = make([]any, 0, len(columns)+1)
	for i, column := range t.Columns {
		switch number, _ := row[i].(int64); {
		case column == t.Serial:
			serial = number
		case column == agentColumn:
			values = append(values, l.agent)
		case column == "machine" && t.Name == "forks":
			values = append(values, machine)
		case column == actionColumn:
			values = append(values, l.actionID(number))
		case slices.Contains(columns, column):
			values = append(values, row[i])
		}
	}
	return values, serial
}

func (l *loader) actionID(was int64) int64 {
	if i := sort.Search(len(l.shifts), func(i int) bool { return l.shifts[i].from > was }); i > 0 {
		return was + l.shifts[i-1].by
	}
	return 0
}
