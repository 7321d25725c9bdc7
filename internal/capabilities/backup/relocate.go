package backup

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/rewind"
	"github.com/backstay/backstay/internal/storage/store"
)

// rewriter changes rows for a workspace that has moved, and for blobs that were masked.
type rewriter struct {
	move rewind.Relocation
	// encoded is the old folder as it is spelled inside JSON.
	encoded string
	// inJSON is nil if there is nothing to change.
	inJSON *strings.Replacer
}

func (r *Reader) rewriter(folder string) rewriter {
	var pairs []string
	for old, stored := range r.Manifest.Masked {
		pairs = append(pairs, old.String(), stored.String())
	}
	move := rewind.Relocation{From: folder, To: folder}
	if c := r.Manifest.Checkpoint; c != nil && folder != "" {
		move.From = c.Folder
	}
	return newRewriter(move, pairs)
}

func newRewriter(move rewind.Relocation, pairs []string) rewriter {
	r := rewriter{move: move, encoded: inJSON(move.From)}
	if to := inJSON(move.To); to != r.encoded {
		pairs = append(pairs, `"`+r.encoded+`"`, `"`+to+`"`, `"`+r.encoded+"/", `"`+to+"/")
	}
	if len(pairs) > 0 {
		r.inJSON = strings.NewReplacer(pairs...)
	}
	return r
}

func inJSON(text string) string {
	quoted, _ := json.Marshal(text) // a string always encodes
	return string(quoted[1 : len(quoted)-1])
}

// verbatim is true of the tables that say what was said or done, where a path is part of that.
func verbatim(t store.Table) bool {
	return slices.Contains([]string{agents, "events", "attempts", "evidence", "notes", "tasks", "grants", "escalations", "tallies", "outbox", sharedState}, t.Name)
}

func (r rewriter) rewrite(t store.Table, row []any) (changed bool) {
	if r.inJSON == nil || verbatim(t) {
		return false
	}
	for i, value := range row {
		text, isText := value.(string)
		switch {
		case !isText:
			continue
		case t.Name != actions:
			row[i] = r.inJSON.Replace(r.move.Path(text))
		case t.Columns[i] == "record" && r.move.From != r.move.To && strings.Contains(text, r.encoded):
			row[i] = r.action(text)
		}
		changed = changed || row[i] != value
	}
	return changed
}

// action leaves the key and the target alone: they name the effect, wherever it was made from.
func (r rewriter) action(text string) string {
	var record model.Record
	if json.Unmarshal([]byte(text), &record) != nil {
		return text
	}
	r.move.Spec(&record.Spec)
	if encoded, err := json.Marshal(&record); err == nil {
		return string(encoded)
	}
	return text
}

// Relocate rewrites the rows of an agent whose workspace has moved. It can be repeated after a kill.
func Relocate(ctx context.Context, s *store.Store, agent int64, move rewind.Relocation) error {
	var tables []store.Table
	err := s.Read(ctx, func(tx *store.Tx) (err error) {
		_, tables, err = tablesOf(tx)
		return err
	})
	r := newRewriter(move, nil)
	for _, t := range slices.DeleteFunc(tables, func(t store.Table) bool { return verbatim(t) || len(t.Key) == 0 }) {
		for after := []any{}; after != nil && err == nil; {
			from := after
			err = s.Write(ctx, store.Lazy, func(tx *store.Tx) (err error) {
				after, err = r.rewritePage(tx, t, agent, from)
				return err
			})
		}
	}
	return err
}

// rewritePage works on some rows after a key, and returns the last one's, or nil if there were none.
func (r rewriter) rewritePage(tx *store.Tx, t store.Table, agent int64, after []any) (last []any, err error) {
	key, marks, where := strings.Join(t.Key, ", "), "?"+strings.Repeat(", ?", len(t.Key)-1), owned(t)
	if len(after) > 0 {
		where += fmt.Sprintf(" AND (%s) > (%s)", key, marks)
	}
	query := fmt.Sprintf("SELECT %s, %s FROM %s WHERE %s ORDER BY %s LIMIT 100", strings.Join(t.Columns, ", "), key, t.Name, where, key)
	rows, err := store.List(tx, query, append([]any{agent}, after...), func(scan store.Scan) ([]any, error) {
		row := make([]any, len(t.Columns)+len(t.Key))
		return row, scan(pointersTo(row)...)
	})
	update := fmt.Sprintf("UPDATE %s SET %s = ? WHERE (%s) = (%s)", t.Name, strings.Join(t.Columns, " = ?, "), key, marks)
	for i := 0; i < len(rows) && err == nil; i++ {
		if last = rows[i][len(t.Columns):]; r.rewrite(t, rows[i][:len(t.Columns)]) {
			err = tx.Exec(update, rows[i]...)
		}
	}
	return last, err
}
