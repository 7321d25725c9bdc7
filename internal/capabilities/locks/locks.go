// Package locks stores the claims to a team's named locks.
package locks

import (
	"cmp"
	"reflect"

	"github.com/backstay/backstay/internal/pure/locking"
	"github.com/backstay/backstay/internal/storage/store"
)

// Load reads a team's table.
func Load(tx *store.Tx, team string) (t locking.Table, err error) {
	if found, err := tx.Get("SELECT record FROM lock_books WHERE team = ?", []any{team}, store.JSON(&t.Book)); !found {
		return t, err
	}
	t.Claims, err = store.List(tx, "SELECT record FROM lock_claims WHERE team = ? ORDER BY ticket", []any{team}, func(scan store.Scan) (c locking.Claim, err error) {
		err = scan(store.JSON(&c))
		return c, err
	})
	return t, err
}

// Save writes how a table differs from what was loaded.
func Save(tx *store.Tx, team string, was, is locking.Table) (err error) {
	left := map[int64]locking.Claim{}
	for _, c := range was.Claims {
		left[c.Ticket] = c
	}
	for _, c := range is.Claims {
		if err == nil && !reflect.DeepEqual(c, left[c.Ticket]) {
			err = tx.Exec("INSERT INTO lock_claims (team, ticket, record) VALUES (?, ?, ?) ON CONFLICT (team, ticket) DO UPDATE SET record = excluded.record", team, c.Ticket, store.JSON(&c))
		}
		delete(left, c.Ticket)
	}
	for ticket := range left {
		err = cmp.Or(err, tx.Exec("DELETE FROM lock_claims WHERE team = ? AND ticket = ?", team, ticket))
	}
	if err != nil || reflect.DeepEqual(was.Book, is.Book) {
		return err
	}
	return tx.Exec("INSERT INTO lock_books (team, record) VALUES (?, ?) ON CONFLICT (team) DO UPDATE SET record = excluded.record", team, store.JSON(&is.Book))
}
