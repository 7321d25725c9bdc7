// Package mail keeps an agent's outbox, its inbox, and where it stands with each relay. A message
// stays in the outbox until its reader acknowledges it, so no relay has to be trusted to keep one.
package mail

import (
	"time"

	"github.com/backstay/backstay/internal/pure/dossier"
	"github.com/backstay/backstay/internal/pure/keylog"
	"github.com/backstay/backstay/internal/storage/store"
)

// Out is a message to be sent.
type Out struct {
	ID   keylog.Tag  `json:"id"`
	Kind keylog.Kind `json:"kind"`
	To   keylog.ID   `json:"to"`
	Body string      `json:"body,omitempty"`
	// Digest is set for one with a key, whose row stays for good.
	Digest  string    `json:"digest,omitempty"`
	Expires time.Time `json:"expires"`
	Try     int       `json:"try,omitempty"`
	// Turn is 0 once it has been acknowledged or has expired. Due is when it is sent again.
	Turn  int64     `json:"turn,omitempty"`
	Due   time.Time `json:"due"`
	Acked bool      `json:"acked,omitempty"`
}

// PutOut stores a message, or what is to be kept of one that has ended.
func PutOut(tx *store.Tx, agent int64, m Out) error {
	if m.Turn == 0 {
		if m.Body = ""; m.Digest == "" {
			return tx.Exec("DELETE FROM mail_out WHERE agent_id = ? AND id = ?", agent, m.ID.String())
		}
	}
	return tx.Exec(`INSERT INTO mail_out (agent_id, id, turn, due, record) VALUES (?, ?, ?, ?, ?)
		ON CONFLICT (agent_id, id) DO UPDATE SET turn = excluded.turn, due = excluded.due, record = excluded.record`, agent, m.ID.String(), m.Turn, m.Due.UnixMicro(), store.JSON(&m))
}

// GetOut reports whether there is one.
func GetOut(tx *store.Tx, agent int64, id keylog.Tag) (m Out, found bool, err error) {
	found, err = tx.Get("SELECT record FROM mail_out WHERE agent_id = ? AND id = ?", []any{agent, id.String()}, store.JSON(&m))
	return m, found, err
}

func record[T any](scan store.Scan) (v T, err error) {
	err = scan(store.JSON(&v))
	return v, err
}

// After lists the open messages whose turn is later, in order.
func After(tx *store.Tx, agent, turn int64, limit int) ([]Out, error) {
	return store.List(tx, "SELECT record FROM mail_out WHERE agent_id = ? AND turn > 0 AND turn > ? ORDER BY turn LIMIT ?", []any{agent, turn, limit}, record[Out])
}

// Due lists the open messages that have waited too long for their acknowledgement.
func Due(tx *store.Tx, agent int64, now time.Time, limit int) ([]Out, error) {
	return store.List(tx, "SELECT record FROM mail_out WHERE agent_id = ? AND turn > 0 AND due <= ? ORDER BY due LIMIT ?", []any{agent, now.UnixMicro(), limit}, record[Out])
}

// Open counts the messages that have not been acknowledged.
func Open(tx *store.Tx, agent int64) (n int, err error) {
	_, err = tx.Get("SELECT count(*) FROM mail_out WHERE agent_id = ? AND turn > 0", []any{agent}, &n)
	return n, err
}

// Counters are the numbers that only grow.
type Counters struct {
	Turn int64 `json:"turn"`
	// Stored is the number of the last message in the inbox, and Handed of the last that the reader was given.
	Stored int64 `json:"stored"`
	Handed int64 `json:"handed"`
	// Floor is above any number that was given out before a restore.
	Floor int64 `json:"floor,omitempty"`
}

// GetCounters reads them.
func GetCounters(tx *store.Tx, agent int64) (c Counters, err error) {
	_, err = tx.Get("SELECT record FROM mail_counters WHERE agent_id = ?", []any{agent}, store.JSON(&c))
	return c, err
}

// PutCounters stores them.
func PutCounters(tx *store.Tx, agent int64, c Counters) error {
	return tx.Exec("INSERT INTO mail_counters (agent_id, record) VALUES (?, ?) ON CONFLICT (agent_id) DO UPDATE SET record = excluded.record", agent, store.JSON(&c))
}

// Link is where the agent stands with one relay.
type Link struct {
	dossier.Relay
	// Credential is of no use without RunKey's secret.
	Credential string      `json:"credential,omitempty"`
	RunKey     keylog.Key  `json:"run_key,omitzero"`
	Expires    keylog.Time `json:"expires,omitempty"`
	// Sent is the last turn that it has been offered, and Former the deprecated identity that it has been told of.
	Sent   int64     `json:"sent,omitempty"`
	Former keylog.ID `json:"former,omitempty"`
}

// GetLink gives a new one for a relay that has not been met.
func GetLink(tx *store.Tx, agent int64, url string) (l Link, err error) {
	l.URL = url
	_, err = tx.Get("SELECT record FROM relays WHERE agent_id = ? AND url = ?", []any{agent, url}, store.JSON(&l))
	return l, err
}

// PutLink stores it.
func PutLink(tx *store.Tx, agent int64, l Link) error {
	return tx.Exec("INSERT INTO relays (agent_id, url, record) VALUES (?, ?, ?) ON CONFLICT (agent_id, url) DO UPDATE SET record = excluded.record", agent, l.URL, store.JSON(&l))
}
