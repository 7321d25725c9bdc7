// Package mailbox is a relay's records: its accounts, their credentials, and the mail that waits for them.
package mailbox

import (
	"cmp"

	"github.com/backstay/backstay/internal/pure/dossier"
	"github.com/backstay/backstay/internal/pure/keylog"
	"github.com/backstay/backstay/internal/storage/store"
)

// Account is what a relay holds of one identity, beside its log.
type Account struct {
	ID  keylog.ID    `json:"id"`
	Log keylog.State `json:"log,omitzero"`
	dossier.Hearsay
	Registered bool `json:"registered,omitempty"`
	// Blocked and Allowed are the operator's word.
	Blocked bool `json:"blocked,omitempty"`
	Allowed bool `json:"allowed,omitempty"`
}

// Get gives an empty account for an identity that is not known.
func Get(tx *store.Tx, id keylog.ID) (a Account, err error) {
	a.ID = id
	_, err = tx.Get("SELECT record FROM accounts WHERE identity = ?", []any{string(id)}, store.JSON(&a))
	return a, err
}

// Put stores one.
func Put(tx *store.Tx, a Account) error {
	return tx.Exec("INSERT INTO accounts (identity, record) VALUES (?, ?) ON CONFLICT (identity) DO UPDATE SET record = excluded.record", string(a.ID), store.JSON(&a))
}

// All lists them.
func All(tx *store.Tx) ([]Account, error) {
	return store.List(tx, "SELECT record FROM accounts ORDER BY identity", nil, func(scan store.Scan) (a Account, err error) {
		err = scan(store.JSON(&a))
		return a, err
	})
}

// Count counts them.
func Count(tx *store.Tx) (n int, err error) {
	_, err = tx.Get("SELECT count(*) FROM accounts", nil, &n)
	return n, err
}

const maxSessions = 64

// PutSession keeps an identity's latest few.
func PutSession(tx *store.Tx, credential string, id keylog.ID, delegation keylog.Line, expires keylog.Time) error {
	return cmp.Or(
		tx.Exec("DELETE FROM sessions WHERE identity = ? AND credential NOT IN (SELECT credential FROM sessions WHERE identity = ? ORDER BY expires DESC LIMIT ?)", string(id), string(id), maxSessions-1),
		tx.Exec("INSERT INTO sessions (credential, identity, delegation, expires) VALUES (?, ?, ?, ?)", credential, string(id), string(delegation), int64(expires)))
}

// Session gives the delegation that a credential stands for, or nothing if it does not hold.
func Session(tx *store.Tx, credential string, now keylog.Time) (delegation keylog.Line, err error) {
	_, err = tx.Get("SELECT delegation FROM sessions WHERE credential = ? AND expires > ?", []any{credential, int64(now)}, &delegation)
	return delegation, err
}

// EndSessions ends all of an identity's.
func EndSessions(tx *store.Tx, id keylog.ID) error {
	return tx.Exec("DELETE FROM sessions WHERE identity = ?", string(id))
}

// UseNonce reports whether this is its first use.
func UseNonce(tx *store.Tx, digest keylog.Tag, expires keylog.Time) (first bool, err error) {
	used, err := tx.Get("SELECT expires FROM nonces WHERE digest = ?", []any{digest[:]}, new(int64))
	if err != nil || used {
		return false, err
	}
	return true, tx.Exec("INSERT INTO nonces (digest, expires) VALUES (?, ?)", digest[:], int64(expires))
}

// Sweep forgets what has expired.
func Sweep(tx *store.Tx, now keylog.Time) (err error) {
	for _, table := range []string{"nonces", "sessions", "mail"} {
		err = cmp.Or(err, tx.Exec("DELETE FROM "+table+" WHERE expires < ?", int64(now)))
	}
	return err
}
