package backup

import (
	"cmp"
	"context"
	"hash/crc32"
	"strings"

	"github.com/backstay/backstay/internal/storage/blob"
	"github.com/backstay/backstay/internal/storage/store"
)

// A chunk of rows ends where a row's content says, about every chunkBytes past the
// least, so a row that is added or changed makes one new chunk and leaves the rest.
const (
	minChunkBytes = 32 << 10
	chunkBytes    = 128 << 10
	maxChunkBytes = 1 << 20
)

// Dump adds an agent's rows as tx sees them. It holds one chunk of them at a time.
func (w *Writer) Dump(ctx context.Context, tx *store.Tx, agent int64) error {
	version, tables, err := tablesOf(tx)
	w.Manifest.Schema, w.Manifest.Tables = version, nil
	for i := 0; i < len(tables) && err == nil; i++ {
		dumped := table{Name: tables[i].Name, Columns: tables[i].Columns}
		dumped.Chunks, err = w.dumpTable(ctx, tx, tables[i], agent)
		w.Manifest.Tables = append(w.Manifest.Tables, dumped)
	}
	if err != nil {
		return err
	}
	return w.flush(ctx) // rows and files die at different rates, so they share no pack
}

func (w *Writer) dumpTable(ctx context.Context, tx *store.Tx, t store.Table, agent int64) (blob.ID, error) {
	query := "SELECT " + strings.Join(t.Columns, ", ") + " FROM " + t.Name + " WHERE " + owned(t)
	args := []any{agent}
	if t.Name == sharedState {
		// They are loaded as the agent's, for the restore to join to what its store has.
		query, args = query+" OR agent_id = 0 AND team = ?", append(args, w.Team)
	}
	if len(t.Key) > 0 {
		query += " ORDER BY " + strings.Join(t.Key, ", ")
	}
	chunks, chunk, row := []byte{tagChunks}, []byte{tagRows}, make([]any, len(t.Columns))
	cut := func() error {
		id, err := w.put(ctx, chunk)
		chunks, chunk = append(chunks, id[:]...), chunk[:1]
		return cmp.Or(err, ctx.Err())
	}
	into := pointersTo(row)
	err := tx.Each(query, args, func(scan store.Scan) (err error) {
		start := len(chunk)
		if err := scan(into...); err != nil {
			return err
		}
		if chunk, err = appendRow(chunk, row); err != nil {
			return err
		}
		chosen := int(crc32.ChecksumIEEE(chunk[start:])%chunkBytes) < len(chunk)-start
		if len(chunk) >= maxChunkBytes || len(chunk) >= minChunkBytes && chosen {
			return cut()
		}
		return nil
	})
	if err == nil && len(chunk) > 1 {
		err = cut()
	}
	if err != nil {
		return blob.ID{}, err
	}
	return w.put(ctx, chunks)
}

func (w *Writer) put(ctx context.Context, plain []byte) (blob.ID, error) {
	id := blob.Sum(plain)
	if w.count(plain); w.has(id) {
		return id, nil
	}
	return id, w.add(ctx, id, plain)
}
