// Package fork stores the record of an agent's forks, and works out the tree with which one begins.
package fork

import (
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/storage/store"
)

// Put stores a new or changed fork.
func Put(tx *store.Tx, agent int64, f model.Fork) error {
	return tx.Exec("INSERT INTO forks (agent_id, id, machine, folder, record) VALUES (?, ?, ?, ?, ?) ON CONFLICT (agent_id, id) DO UPDATE SET record = excluded.record",
		agent, f.ID, tx.Machine(), f.Folder, store.JSON(&f))
}

func list(tx *store.Tx, rest string, args ...any) ([]model.Fork, error) {
	return store.List(tx, "SELECT record FROM forks WHERE machine = ? AND "+rest, append([]any{tx.Machine()}, args...), func(scan store.Scan) (f model.Fork, err error) {
		err = scan(store.JSON(&f))
		return f, err
	})
}

// All lists an agent's forks on this machine, dropped ones too, oldest first.
func All(tx *store.Tx, agent int64) ([]model.Fork, error) {
	return list(tx, "agent_id = ? ORDER BY seq", agent)
}

// At finds the fork of any agent that has this folder. It returns nil if there is none, or it was dropped.
func At(tx *store.Tx, folder string) (*model.Fork, error) {
	found, err := list(tx, "folder = ? ORDER BY seq DESC LIMIT 1", folder)
	if err != nil || len(found) == 0 || found[0].State == model.ForkDropped {
		return nil, err
	}
	return &found[0], nil
}
