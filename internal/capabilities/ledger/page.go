package ledger

import (
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/storage/store"
)

// Before lists up to limit actions of one kind and state whose ids are below one, newest first.
func Before(tx *store.Tx, agent int64, kind model.Kind, state model.State, id int64, limit int) ([]model.Action, error) {
	return store.List(tx, selectActions+"kind = ? AND state = ? AND id < ? ORDER BY id DESC LIMIT ?", []any{agent, string(kind), string(state), id, limit}, read)
}
