package ledger

import (
	"cmp"

	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/storage/store"
)

// Strip drops an action's output, earlier attempts and evidence. It returns the size of the output.
func Strip(tx *store.Tx, a model.Action) (bytes int64, err error) {
	if _, err = tx.Get("SELECT COALESCE(LENGTH(output), 0) FROM actions WHERE id = ?", []any{a.ID}, &bytes); bytes > 0 {
		a.Output.Lost, a.Output.Pruned = true, true
		forget(tx, a.Key)
		err = tx.Exec("UPDATE actions SET record = ?, output = NULL WHERE id = ?", store.JSON(&a.Record), a.ID)
	}
	return bytes, cmp.Or(err, tx.Exec("DELETE FROM attempts WHERE action_id = ?", a.ID), tx.Exec("DELETE FROM evidence WHERE action_id = ?", a.ID))
}

// Forget deletes a watched call that has been stripped.
func Forget(tx *store.Tx, a model.Action) error {
	forget(tx, a.Key)
	return tx.Exec("DELETE FROM actions WHERE id = ?", a.ID)
}

// SetSpared says whether pruning has passed an action that it must remember.
func SetSpared(tx *store.Tx, agent int64, key string, spared bool) error {
	if spared {
		return tx.Exec("INSERT INTO spared (agent_id, key) VALUES (?, ?) ON CONFLICT (agent_id, key) DO NOTHING", agent, key)
	}
	return tx.Exec("DELETE FROM spared WHERE agent_id = ? AND key = ?", agent, key)
}

// IsSpared reads what SetSpared said.
func IsSpared(tx *store.Tx, agent int64, key string) (bool, error) {
	return tx.Get("SELECT key FROM spared WHERE agent_id = ? AND key = ?", []any{agent, key}, &key)
}

// Spared lists up to limit keys of spared actions after one, in order.
func Spared(tx *store.Tx, agent int64, after string, limit int) ([]string, error) {
	return store.List(tx, "SELECT key FROM spared WHERE agent_id = ? AND key > ? ORDER BY key LIMIT ?", []any{agent, after, limit}, func(scan store.Scan) (key string, err error) {
		err = scan(&key)
		return key, err
	})
}
