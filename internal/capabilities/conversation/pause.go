package conversation

import (
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/storage/store"
)

// Pause stores a pause in place of its conversation's last.
func Pause(tx *store.Tx, agent int64, p model.LoopPause) error {
	return tx.Exec("INSERT INTO loop_pauses (agent_id, conversation, record) VALUES (?, ?, ?) ON CONFLICT (agent_id, conversation) DO UPDATE SET record = excluded.record",
		agent, p.Conversation, store.JSON(&p))
}

// Pauses lists an agent's.
func Pauses(tx *store.Tx, agent int64) ([]model.LoopPause, error) {
	return store.List(tx, "SELECT record FROM loop_pauses WHERE agent_id = ? ORDER BY conversation", []any{agent}, func(scan store.Scan) (p model.LoopPause, err error) {
		err = scan(store.JSON(&p))
		return p, err
	})
}

// Resume ends a conversation's pause, if it has one.
func Resume(tx *store.Tx, agent int64, id string) error {
	return tx.Exec("DELETE FROM loop_pauses WHERE agent_id = ? AND conversation = ?", agent, id)
}
