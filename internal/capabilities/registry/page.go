package registry

import "github.com/backstay/backstay/internal/storage/store"

// NamesAfter lists up to limit names that follow one.
func NamesAfter(tx *store.Tx, name string, limit int) ([]string, error) {
	return store.List(tx, "SELECT name FROM agents WHERE name > ? ORDER BY name LIMIT ?", []any{name, limit}, func(scan store.Scan) (name string, err error) {
		err = scan(&name)
		return name, err
	})
}

// Waiting names the agents that have an open question or a notification to send.
func Waiting(tx *store.Tx) ([]string, error) {
	return store.List(tx, `SELECT name FROM agents a WHERE EXISTS (SELECT 1 FROM outbox o WHERE o.agent_id = a.id AND o.sent_at = 0)
		OR EXISTS (SELECT 1 FROM escalations q WHERE q.agent_id = a.id AND q.closed_at IS NULL)`, nil, func(scan store.Scan) (name string, err error) {
		err = scan(&name)
		return name, err
	})
}

// Census is how the whole store stands.
type Census struct{ Agents, Runs, Unknown, Running, Questions, Undelivered int64 }

// Count looks each agent up by index, so it costs nothing for the actions that are settled.
func Count(tx *store.Tx) (c Census, err error) {
	const inState = "(SELECT COUNT(*) FROM actions x WHERE x.agent_id = a.id AND x.kind IN ('keyed', 'guarded') AND x.state = ?)"
	_, err = tx.Get(`SELECT COUNT(*), COALESCE(SUM((SELECT COUNT(*) FROM leases l WHERE l.agent_id = a.id AND l.phase <> 'released' AND l.expires_at > ?)), 0),
		COALESCE(SUM(`+inState+`), 0), COALESCE(SUM(`+inState+`), 0),
		COALESCE(SUM((SELECT COUNT(*) FROM escalations q WHERE q.agent_id = a.id AND q.closed_at IS NULL)), 0),
		COALESCE(SUM((SELECT COUNT(*) FROM outbox o WHERE o.agent_id = a.id AND o.sent_at = 0)), 0) FROM agents a`,
		[]any{tx.Now().UnixMicro(), "unknown", "running"}, &c.Agents, &c.Runs, &c.Unknown, &c.Running, &c.Questions, &c.Undelivered)
	return c, err
}

// Unsettled names up to limit agents that have an open question or an open action, those with a question first. A name confines it to that agent.
func Unsettled(tx *store.Tx, name string, limit int) ([]string, error) {
	const asks = "EXISTS (SELECT 1 FROM escalations q WHERE q.agent_id = a.id AND q.closed_at IS NULL)"
	const inState = "EXISTS (SELECT 1 FROM actions x WHERE x.agent_id = a.id AND x.kind IN ('keyed', 'guarded') AND x.state = ?)"
	return store.List(tx, "SELECT name FROM agents a WHERE ? IN ('', name) AND ("+asks+" OR "+inState+" OR "+inState+") ORDER BY "+asks+" DESC, "+inState+" DESC, name LIMIT ?",
		[]any{name, "unknown", "running", "unknown", limit}, func(scan store.Scan) (name string, err error) {
			err = scan(&name)
			return name, err
		})
}
