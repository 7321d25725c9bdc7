package spending

import (
	"github.com/backstay/backstay/internal/pure/breaker"
	"github.com/backstay/backstay/internal/storage/store"
)

// Breakers reads those that are open for a team, by endpoint.
func Breakers(tx *store.Tx, team string) (map[string]breaker.Shared, error) {
	open := map[string]breaker.Shared{}
	err := tx.Each("SELECT endpoint, record FROM team_breakers WHERE team = ?", []any{team}, func(scan store.Scan) error {
		var endpoint string
		var s breaker.Shared
		err := scan(&endpoint, store.JSON(&s))
		open[endpoint] = s
		return err
	})
	return open, err
}

// PutBreaker stores one, or with nil closes it.
func PutBreaker(tx *store.Tx, team, endpoint string, s *breaker.Shared) error {
	if s == nil {
		return tx.Exec("DELETE FROM team_breakers WHERE team = ? AND endpoint = ?", team, endpoint)
	}
	return tx.Exec("INSERT INTO team_breakers (team, endpoint, record) VALUES (?, ?, ?) ON CONFLICT (team, endpoint) DO UPDATE SET record = excluded.record",
		team, endpoint, store.JSON(s))
}
