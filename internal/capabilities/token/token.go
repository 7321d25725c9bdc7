// Package token keeps the API's tokens. It stores only the hash of a secret, which is random and so needs no slow one.
package token

import (
	"crypto/rand"
	"crypto/subtle"
	"strings"

	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/storage/store"
)

const (
	prefix  = "bst_"
	idBytes = 10
)

// New gives a token its id, and returns its secret.
func New(t *model.Token) (secret string) {
	t.ID = strings.ToLower(rand.Text()[:idBytes])
	return prefix + t.ID + "_" + rand.Text() + rand.Text()[:6]
}

// Add stores a new token.
func Add(tx *store.Tx, t model.Token, secret string) error {
	return tx.Exec("INSERT INTO tokens (id, hash, record) VALUES (?, ?, ?)", t.ID, store.HashOf(secret), store.JSON(&t))
}

// Put stores a changed one.
func Put(tx *store.Tx, t model.Token) error {
	return tx.Exec("UPDATE tokens SET record = ? WHERE id = ?", store.JSON(&t), t.ID)
}

// Get finds a token by its id.
func Get(tx *store.Tx, id string) (t model.Token, found bool, err error) {
	found, err = tx.Get("SELECT record FROM tokens WHERE id = ?", []any{id}, store.JSON(&t))
	return t, found, err
}

// Holding finds the token of a secret.
func Holding(tx *store.Tx, secret string) (t model.Token, found bool, err error) {
	id, _, _ := strings.Cut(strings.TrimPrefix(secret, prefix), "_")
	if len(id) != idBytes || strings.Trim(id, "abcdefghijklmnopqrstuvwxyz234567") != "" {
		return t, false, nil
	}
	var hash string
	found, err = tx.Get("SELECT hash, record FROM tokens WHERE id = ?", []any{id}, &hash, store.JSON(&t))
	return t, found && subtle.ConstantTimeCompare([]byte(hash), []byte(store.HashOf(secret))) == 1, err
}

// After lists up to limit tokens whose ids follow one.
func After(tx *store.Tx, id string, limit int) ([]model.Token, error) {
	return store.List(tx, "SELECT record FROM tokens WHERE id > ? ORDER BY id LIMIT ?", []any{id, limit}, func(scan store.Scan) (t model.Token, err error) {
		err = scan(store.JSON(&t))
		return t, err
	})
}
