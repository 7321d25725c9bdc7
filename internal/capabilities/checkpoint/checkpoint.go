// Package checkpoint stores the record of checkpoints and of the moves between
// them. Their files are in the vault: see package snapshot.
package checkpoint

import (
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/storage/store"
)

// Put stores a new or changed checkpoint.
func Put(tx *store.Tx, agent int64, c model.Checkpoint) error {
	good, label := 0, ""
	c.Shared = false
	if c.Good {
		good = 1
	}
	if c.Reason == model.OnRequest {
		label = c.Label
	}
	return tx.Exec(`INSERT INTO checkpoints (agent_id, id, folder, good, label, record) VALUES (?, ?, ?, ?, ?, ?)
		ON CONFLICT (agent_id, id) DO UPDATE SET good = excluded.good, label = excluded.label, record = excluded.record`,
		agent, c.ID, c.Folder, good, label, store.JSON(&c))
}

func list(tx *store.Tx, rest string, args ...any) ([]model.Checkpoint, error) {
	return store.List(tx, "SELECT record FROM checkpoints WHERE agent_id = ? "+rest, args, func(scan store.Scan) (c model.Checkpoint, err error) {
		err = scan(store.JSON(&c))
		return c, err
	})
}

// Beginning lists a few checkpoints whose ids begin with prefix.
func Beginning(tx *store.Tx, agent int64, prefix string) ([]model.Checkpoint, error) {
	return list(tx, "AND id >= ? AND id < ? ORDER BY id LIMIT 5", agent, prefix, prefix+"~")
}

// Latest lists up to limit checkpoints of a folder, newest first.
func Latest(tx *store.Tx, agent int64, folder string, limit int) ([]model.Checkpoint, error) {
	return list(tx, "AND folder = ? ORDER BY seq DESC LIMIT ?", agent, folder, limit)
}

// Good lists the folder's latest known-good checkpoint, if it has one.
func Good(tx *store.Tx, agent int64, folder string) ([]model.Checkpoint, error) {
	return list(tx, "AND folder = ? AND good = 1 ORDER BY seq DESC LIMIT 1", agent, folder)
}

// Labelled lists the folder's latest checkpoint that a person gave this label, if there is one.
func Labelled(tx *store.Tx, agent int64, folder, label string) ([]model.Checkpoint, error) {
	return list(tx, "AND folder = ? AND label <> '' AND label = ? ORDER BY seq DESC LIMIT 1", agent, folder, label)
}

// All lists the checkpoints of every folder, newest first.
func All(tx *store.Tx, agent int64) ([]model.Checkpoint, error) {
	return list(tx, "ORDER BY seq DESC", agent)
}

// Count counts them.
func Count(tx *store.Tx, agent int64) (n int, err error) {
	_, err = tx.Get("SELECT COUNT(*) FROM checkpoints WHERE agent_id = ?", []any{agent}, &n)
	return n, err
}

// Drop forgets a checkpoint, and the moves that began at it.
func Drop(tx *store.Tx, agent int64, id string) error {
	if err := tx.Exec("DELETE FROM moves WHERE agent_id = ? AND checkpoint = ?", agent, id); err != nil {
		return err
	}
	return tx.Exec("DELETE FROM checkpoints WHERE agent_id = ? AND id = ?", agent, id)
}

// Before lists up to limit checkpoints of a folder that are older than one, newest first.
func Before(tx *store.Tx, agent int64, folder, id string, limit int) ([]model.Checkpoint, error) {
	return list(tx, "AND folder = ? AND seq < (SELECT seq FROM checkpoints WHERE agent_id = ? AND id = ?) ORDER BY seq DESC LIMIT ?", agent, folder, agent, id, limit)
}
