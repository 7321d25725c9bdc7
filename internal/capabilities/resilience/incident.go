package resilience

import (
	"cmp"
	"time"

	"github.com/backstay/backstay/internal/pure/score"
	"github.com/backstay/backstay/internal/storage/store"
)

// PutIncident stores one, in place of an earlier one with the same subject, and forgets those that have faded away.
func PutIncident(tx *store.Tx, agent int64, kind score.Kind, subject string, ending score.Ending, now time.Time) error {
	return cmp.Or(
		tx.Exec("DELETE FROM incidents WHERE agent_id = ? AND at < ?", agent, now.Add(-score.IncidentsLast).UnixMicro()),
		tx.Exec(`INSERT INTO incidents (agent_id, kind, subject, at, ending) VALUES (?, ?, ?, ?, ?)
			ON CONFLICT (agent_id, kind, subject) DO UPDATE SET at = excluded.at, ending = excluded.ending`, agent, string(kind), subject, now.UnixMicro(), string(ending)))
}

// EndIncident does nothing unless there is one that is not yet recovered.
func EndIncident(tx *store.Tx, agent int64, kind score.Kind, subject string, ending score.Ending) error {
	return tx.Exec("UPDATE incidents SET ending = ? WHERE agent_id = ? AND kind = ? AND subject = ? AND ending = ?", string(ending), agent, string(kind), subject, string(score.Unrecovered))
}

// Incidents counts them by the hour, in which one fades by a thousandth.
func Incidents(tx *store.Tx, agent int64, now time.Time) ([]score.Incidents, error) {
	return store.List(tx, "SELECT kind, ending, max(at), count(*) FROM incidents WHERE agent_id = ? AND at >= ? GROUP BY at / 3600000000, kind, ending",
		[]any{agent, now.Add(-score.IncidentsLast).UnixMicro()}, func(scan store.Scan) (some score.Incidents, err error) {
			var at int64
			err = scan(&some.Kind, &some.Ending, &at, &some.Count)
			some.At = store.Time(at)
			return some, err
		})
}
