package escalation

import (
	"time"

	"github.com/backstay/backstay/internal/storage/store"
)

// Link lets whoever holds its token answer one question.
type Link struct {
	Question, Channel string
	ExpiresAt         time.Time
}

// AddLink stores a link under the hash of its token.
func AddLink(tx *store.Tx, agent int64, token string, l Link) error {
	return tx.Exec("INSERT INTO links (agent_id, hash, escalation, channel, expires_at) VALUES (?, ?, ?, ?, ?)",
		agent, store.HashOf(token), l.Question, l.Channel, l.ExpiresAt.UnixMicro())
}

// FindLink looks a token up.
func FindLink(tx *store.Tx, agent int64, token string) (l Link, found bool, err error) {
	var expires int64
	found, err = tx.Get("SELECT escalation, channel, expires_at FROM links WHERE agent_id = ? AND hash = ?", []any{agent, store.HashOf(token)}, &l.Question, &l.Channel, &expires)
	l.ExpiresAt = store.Time(expires)
	return l, found, err
}

// DropLinks forgets those that expired before a time.
func DropLinks(tx *store.Tx, agent int64, before time.Time) error {
	return tx.Exec("DELETE FROM links WHERE agent_id = ? AND expires_at < ?", agent, before.UnixMicro())
}

// AgentOfLink names the agent that sent a token. It is empty if none did.
func AgentOfLink(tx *store.Tx, token string) (name string, err error) {
	_, err = tx.Get("SELECT name FROM agents a WHERE EXISTS (SELECT 1 FROM links l WHERE l.agent_id = a.id AND l.hash = ?)", []any{store.HashOf(token)}, &name)
	return name, err
}
