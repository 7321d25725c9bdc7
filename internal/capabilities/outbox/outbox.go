// Package outbox stores notifications until a channel has taken them. A letter
// is written in the transaction of what it tells of, so none is lost.
package outbox

import (
	"time"

	"github.com/backstay/backstay/internal/pure/notice"
	"github.com/backstay/backstay/internal/storage/store"
)

// Letter is one message for one channel.
type Letter struct {
	ID      int64          `json:"-"`
	Channel string         `json:"-"`
	Message notice.Message `json:"message"`
	// Question is the one that it asks, if any.
	Question string `json:"question,omitempty"`
	// Page is where in the console it leads, unless its link takes the answer.
	Page  string `json:"page,omitempty"`
	Tries int    `json:"tries,omitempty"`
	// DueAt is when the channel may next be tried.
	DueAt time.Time `json:"due_at,omitzero"`
	Error string    `json:"error,omitempty"`
	// Stuck means that the channel refused it for good, so a person must act first.
	Stuck bool `json:"stuck,omitempty"`
}

// Add stores a new letter.
func Add(tx *store.Tx, agent int64, l Letter) error {
	return tx.Exec("INSERT INTO outbox (agent_id, channel, sent_at, record) VALUES (?, ?, 0, ?)", agent, l.Channel, store.JSON(&l))
}

// Put stores a changed letter, unless another process has sent it.
func Put(tx *store.Tx, l Letter) error {
	return tx.Exec("UPDATE outbox SET record = ? WHERE id = ? AND sent_at = 0", store.JSON(&l), l.ID)
}

// MarkSent keeps only the time of a letter, by which floods are told.
func MarkSent(tx *store.Tx, l Letter, at time.Time) error {
	return tx.Exec("UPDATE outbox SET sent_at = ?, record = '{}' WHERE id = ?", at.UnixMicro(), l.ID)
}

// dropped is the time of a letter that never went, too early to count in a flood.
const dropped = 1

// Drop ends a letter that no longer needs sending.
func Drop(tx *store.Tx, l Letter) error { return MarkSent(tx, l, time.UnixMicro(dropped)) }

// DropChannel ends a channel's unsent letters.
func DropChannel(tx *store.Tx, agent int64, channel string) error {
	return tx.Exec("UPDATE outbox SET sent_at = ?, record = '{}' WHERE agent_id = ? AND sent_at = 0 AND channel = ?", dropped, agent, channel)
}

// Forget deletes the letters that ended before a time. The newest row stays, or
// SQLite would reuse ids, and a try that ends late would mark another letter as sent.
func Forget(tx *store.Tx, agent int64, before time.Time) error {
	return tx.Exec("DELETE FROM outbox WHERE agent_id = ? AND sent_at > 0 AND sent_at < ? AND id < (SELECT MAX(id) FROM outbox)", agent, before.UnixMicro())
}

// Unsent lists up to limit letters of a channel, oldest first.
func Unsent(tx *store.Tx, agent int64, channel string, limit int) ([]Letter, error) {
	return store.List(tx, "SELECT id, record FROM outbox WHERE agent_id = ? AND sent_at = 0 AND channel = ? ORDER BY id LIMIT ?", []any{agent, channel, limit},
		func(scan store.Scan) (Letter, error) {
			l := Letter{Channel: channel}
			err := scan(&l.ID, store.JSON(&l))
			return l, err
		})
}

// CountUnsent counts a channel's letters.
func CountUnsent(tx *store.Tx, agent int64, channel string) (n int, err error) {
	_, err = tx.Get("SELECT COUNT(*) FROM outbox WHERE agent_id = ? AND sent_at = 0 AND channel = ?", []any{agent, channel}, &n)
	return n, err
}

// SentSince lists when a channel took up to limit letters after a time, newest first.
func SentSince(tx *store.Tx, agent int64, channel string, since time.Time, limit int) ([]time.Time, error) {
	return store.List(tx, "SELECT sent_at FROM outbox WHERE agent_id = ? AND sent_at > ? AND channel = ? ORDER BY sent_at DESC LIMIT ?",
		[]any{agent, since.UnixMicro(), channel, limit}, func(scan store.Scan) (time.Time, error) {
			var at int64
			err := scan(&at)
			return store.Time(at), err
		})
}
