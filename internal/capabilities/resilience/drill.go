// Package resilience keeps the evidence of how well an agent recovers: the results of its drills, and its real incidents.
package resilience

import (
	"cmp"

	"github.com/backstay/backstay/internal/pure/drill"
	"github.com/backstay/backstay/internal/storage/store"
)

// ResultsKept is how many results of each drill are kept.
const ResultsKept = 400

// AddResult stores one, and forgets the oldest past the bound.
func AddResult(tx *store.Tx, agent int64, r drill.Recorded) error {
	return cmp.Or(
		tx.Exec(`INSERT INTO drill_results (agent_id, name, event, record) VALUES (?, ?, ?, ?)
			ON CONFLICT (agent_id, name, event) DO UPDATE SET record = excluded.record`, agent, r.Name, r.Event, store.JSON(&r)),
		tx.Exec(`DELETE FROM drill_results WHERE agent_id = ? AND name = ?
			AND event <= (SELECT event FROM drill_results WHERE agent_id = ? AND name = ? ORDER BY event DESC LIMIT 1 OFFSET ?)`, agent, r.Name, agent, r.Name, ResultsKept))
}

// Results returns up to limit of one drill's, newest first.
func Results(tx *store.Tx, agent int64, name string, limit int) ([]drill.Recorded, error) {
	return store.List(tx, "SELECT record FROM drill_results WHERE agent_id = ? AND name = ? ORDER BY event DESC LIMIT ?", []any{agent, name, limit},
		func(scan store.Scan) (r drill.Recorded, err error) {
			err = scan(store.JSON(&r))
			return r, err
		})
}
