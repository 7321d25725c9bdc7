package mail

import (
	"time"

	"github.com/backstay/backstay/internal/pure/keylog"
	"github.com/backstay/backstay/internal/storage/store"
)

// In is a message whose signature has been checked.
type In struct {
	Number int64       `json:"number"`
	ID     keylog.Tag  `json:"id"`
	Kind   keylog.Kind `json:"kind"`
	From   keylog.ID   `json:"from"`
	// Epoch is that of the run that signed it.
	Epoch    int64     `json:"epoch"`
	At       time.Time `json:"at"`
	Body     string    `json:"body"`
	Redacted bool      `json:"redacted"`
}

// Has reports whether a message has been stored.
func Has(tx *store.Tx, agent int64, from keylog.ID, id keylog.Tag) (bool, error) {
	return tx.Get("SELECT number FROM mail_in WHERE agent_id = ? AND sender = ? AND id = ?", []any{agent, string(from), id.String()}, new(int64))
}

// PutIn stores one.
func PutIn(tx *store.Tx, agent int64, m In) error {
	return tx.Exec("INSERT INTO mail_in (agent_id, number, sender, id, at, record) VALUES (?, ?, ?, ?, ?, ?)", agent, m.Number, string(m.From), m.ID.String(), m.At.UnixMicro(), store.JSON(&m))
}

// Since lists those with a higher number, in order.
func Since(tx *store.Tx, agent, number int64, limit int) ([]In, error) {
	return store.List(tx, "SELECT record FROM mail_in WHERE agent_id = ? AND number > ? ORDER BY number LIMIT ?", []any{agent, number, limit}, record[In])
}

// Count counts those with a higher number.
func Count(tx *store.Tx, agent, number int64) (n int, err error) {
	_, err = tx.Get("SELECT count(*) FROM mail_in WHERE agent_id = ? AND number > ?", []any{agent, number}, &n)
	return n, err
}

// Prune forgets the messages up to a number that came before a time.
func Prune(tx *store.Tx, agent, number int64, before time.Time) error {
	return tx.Exec("DELETE FROM mail_in WHERE agent_id = ? AND at < ? AND number + 0 <= ?", agent, before.UnixMicro(), number)
}
