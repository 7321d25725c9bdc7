// Package climb stores each use of a ladder, so that it goes on where it was cut off.
package climb

import (
	"github.com/backstay/backstay/internal/pure/ladder"
	"github.com/backstay/backstay/internal/storage/store"
)

// Put stores a climb.
func Put(tx *store.Tx, agent int64, c ladder.Climb) error {
	return tx.Exec("INSERT INTO climbs (agent_id, id, subject, key, state, event, record) VALUES (?, ?, ?, ?, ?, ?, ?) "+
		"ON CONFLICT (agent_id, id) DO UPDATE SET state = excluded.state, record = excluded.record",
		agent, c.ID, c.Subject, c.Key, string(c.State), c.Event, store.JSON(&c))
}

func list(tx *store.Tx, where string, args ...any) ([]ladder.Climb, error) {
	return store.List(tx, "SELECT record FROM climbs WHERE agent_id = ? AND "+where, args, func(scan store.Scan) (c ladder.Climb, err error) {
		err = scan(store.JSON(&c))
		return c, err
	})
}

// Keyed gives the one with a key, if there is one.
func Keyed(tx *store.Tx, agent int64, key string) ([]ladder.Climb, error) {
	return list(tx, "key = ? AND key <> ''", agent, key)
}

// Of lists the latest with a subject that are in a state, newest first.
func Of(tx *store.Tx, agent int64, subject string, state ladder.State, limit int) ([]ladder.Climb, error) {
	return list(tx, "subject = ? AND state = ? ORDER BY event DESC LIMIT ?", agent, subject, string(state), limit)
}

// Open lists the latest that have not ended, newest first.
func Open(tx *store.Tx, agent int64, limit int) ([]ladder.Climb, error) {
	return list(tx, "state = 'open' ORDER BY event DESC LIMIT ?", agent, limit)
}

// Supersede drops the earlier ones that a climb which has ended makes useless. Their verdicts stay in the history.
func Supersede(tx *store.Tx, agent int64, c ladder.Climb) error {
	return tx.Exec("DELETE FROM climbs WHERE agent_id = ? AND subject = ? AND state = ? AND key = '' AND event < ?", agent, c.Subject, string(c.State), c.Event)
}
