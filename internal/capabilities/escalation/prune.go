package escalation

import (
	"cmp"
	"time"

	"github.com/backstay/backstay/internal/storage/store"
)

// Forget deletes up to limit questions that ended before a time, and counts them. One that
// still holds an action back stays, and so does an answer that a ladder has yet to take up.
func Forget(tx *store.Tx, agent int64, before time.Time, limit int) (int, error) {
	old, err := list(tx, `closed_at < ? AND holds = '' AND NOT EXISTS (
		SELECT 1 FROM climbs c WHERE c.agent_id = escalations.agent_id AND c.state = 'open' AND c.record LIKE '%' || escalations.id || '%') LIMIT ?`,
		agent, before.UnixMicro(), limit)
	for _, q := range old {
		err = cmp.Or(err, tx.Exec("DELETE FROM escalations WHERE agent_id = ? AND id = ?", agent, q.ID))
	}
	return len(old), err
}
