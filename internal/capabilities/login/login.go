// Package login keeps the console's logins and login links. It stores only the hash of a secret.
package login

import (
	"cmp"
	"time"

	"github.com/backstay/backstay/internal/storage/store"
)

// MostPerToken bounds the logins that rest on one token, or on links. A further one ends the oldest.
const MostPerToken = 100

// Login lets whoever holds its secret in.
type Login struct {
	// Token is the id of the one that it rests on, if any. Name is otherwise who asked for its link.
	Token, Name string
	ExpiresAt   time.Time
}

// Add stores one, and forgets those that have expired or are past the bound.
func Add(tx *store.Tx, secret string, l Login) error {
	return cmp.Or(
		tx.Exec("DELETE FROM logins WHERE expires_at <= ?", tx.Now().UnixMicro()),
		tx.Exec("DELETE FROM logins WHERE token = ? AND hash NOT IN (SELECT hash FROM logins WHERE token = ? ORDER BY expires_at DESC LIMIT ?)", l.Token, l.Token, MostPerToken-1),
		tx.Exec("INSERT INTO logins (hash, token, name, expires_at) VALUES (?, ?, ?, ?)", store.HashOf(secret), l.Token, l.Name, l.ExpiresAt.UnixMicro()))
}

// Find looks up one that has not expired.
func Find(tx *store.Tx, secret string) (l Login, found bool, err error) {
	return get(tx, "SELECT token, name, expires_at FROM logins WHERE hash = ? AND expires_at > ?", secret)
}

// Take is Find that also ends it, in one statement, so that two servers cannot both take it.
func Take(tx *store.Tx, secret string) (l Login, found bool, err error) {
	return get(tx, "DELETE FROM logins WHERE hash = ? AND expires_at > ? RETURNING token, name, expires_at", secret)
}

func get(tx *store.Tx, query, secret string) (l Login, found bool, err error) {
	var expires int64
	found, err = tx.Get(query, []any{store.HashOf(secret), tx.Now().UnixMicro()}, &l.Token, &l.Name, &expires)
	l.ExpiresAt = store.Time(expires)
	return l, found, err
}

// DropAll ends every login and link.
func DropAll(tx *store.Tx) error { return tx.Exec("DELETE FROM logins") }
