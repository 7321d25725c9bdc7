// Package seat keeps the one record that says which machine has the agent's present files.
package seat

import (
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/storage/store"
)

// Get reads the agent's seat, which is zero if it was never taken.
func Get(tx *store.Tx, agent int64) (s model.Seat, err error) {
	_, err = tx.Get("SELECT record FROM seats WHERE agent_id = ?", []any{agent}, store.JSON(&s))
	return s, err
}

// Change reads the seat and stores what change makes of it.
func Change(tx *store.Tx, agent int64, change func(*model.Seat)) error {
	s, err := Get(tx, agent)
	if err != nil {
		return err
	}
	change(&s)
	return tx.Exec("INSERT INTO seats (agent_id, record) VALUES (?, ?) ON CONFLICT (agent_id) DO UPDATE SET record = excluded.record", agent, store.JSON(&s))
}
