// Package ledger stores actions with their attempts, evidence and output. It
// decides nothing, and deletes no action but an old watched call: a key is remembered for good.
package ledger

import (
	"cmp"
	"slices"

	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/storage/store"
)

const (
	columns       = "id, key, kind, state, name, target, task, last_event, record"
	selectActions = "SELECT " + columns + " FROM actions WHERE agent_id = ? AND "
)

func read(scan store.Scan) (a model.Action, err error) {
	err = scan(&a.ID, &a.Key, &a.Kind, &a.State, &a.Name, &a.Target, &a.Task, &a.LastEvent, store.JSON(&a.Record))
	a.Was = a.State
	return a, err
}

// keyed tags an action that was read ahead, and expected is the memo of the agents for which a key was.
type (
	keyed struct {
		agent int64
		key   string
	}
	expected string
)

// Expect says that Get will follow, and with fresh, perhaps the Put of a new action.
func Expect(tx *store.Tx, agent int64, key string, fresh bool) {
	agents, _ := tx.Memo()[expected(key)].([]int64)
	tx.Memo()[expected(key)] = append(agents, agent)
	if tx.Ahead(keyed{agent, key}, selectActions+"key = ?", agent, key); fresh {
		tx.Reserve("actions")
	}
}

func forget(tx *store.Tx, key string) {
	agents, _ := tx.Memo()[expected(key)].([]int64)
	for _, agent := range agents {
		tx.Forget(keyed{agent, key})
	}
}

// Get finds an action by its key.
func Get(tx *store.Tx, agent int64, key string) (a model.Action, found bool, err error) {
	err = tx.Behind(keyed{agent, key}, selectActions+"key = ?", []any{agent, key}, func(scan store.Scan) error {
		a, err = read(scan)
		found = err == nil
		return err
	})
	return a, found, err
}

// InState lists up to limit actions of one kind and state, newest first.
func InState(tx *store.Tx, agent int64, kind model.Kind, state model.State, limit int) ([]model.Action, error) {
	return store.List(tx, selectActions+"kind = ? AND state = ? ORDER BY id DESC LIMIT ?", []any{agent, string(kind), string(state), limit}, read)
}

// Newest lists up to limit keyed and guarded actions, newest first. It goes by the index on
// states, so neither watched calls nor other agents' actions are passed over.
func Newest(tx *store.Tx, agent int64, limit int) (newest []model.Action, err error) {
	var ids []int64
	for _, kind := range []model.Kind{model.Keyed, model.Guarded} {
		for _, state := range []model.State{model.Waiting, model.Denied, model.Running, model.Confirmed, model.Failed, model.Unknown, model.Compensated, model.Expired, model.Ended} {
			some, err := store.List(tx, "SELECT id FROM actions WHERE agent_id = ? AND kind = ? AND state = ? ORDER BY id DESC LIMIT ?",
				[]any{agent, string(kind), string(state), limit}, func(scan store.Scan) (id int64, err error) {
					err = scan(&id)
					return id, err
				})
			if err != nil {
				return nil, err
			}
			ids = append(ids, some...)
		}
	}
	slices.Sort(ids)
	for _, id := range slices.Backward(ids[max(0, len(ids)-limit):]) {
		one, err := store.List(tx, "SELECT "+columns+" FROM actions WHERE id = ?", []any{id}, read)
		if err != nil {
			return nil, err
		}
		newest = append(newest, one...)
	}
	return newest, nil
}

// WithEffect lists up to limit keyed and guarded actions with a name and target, newest first.
func WithEffect(tx *store.Tx, agent int64, name, target string, limit int) ([]model.Action, error) {
	// The first two conditions select the partial index.
	return store.List(tx, selectActions+"name <> '' AND kind <> 'watched' AND name = ? AND target = ? ORDER BY id DESC LIMIT ?",
		[]any{agent, name, target, limit}, read)
}

// Repeatable is WithEffect without the confirmed actions that another conversation
// saw in a task that is over. They bear on no new call, and decoding them is
// most of what a long past would cost a hook.
func Repeatable(tx *store.Tx, agent int64, name, target string, c model.Conversation, declared string, limit int) ([]model.Action, error) {
	return store.List(tx, "SELECT "+columns+` FROM actions a WHERE id IN (
			SELECT id FROM actions WHERE agent_id = ? AND name <> '' AND kind <> 'watched' AND name = ? AND target = ? ORDER BY id DESC LIMIT ?)
		AND (state NOT IN ('confirmed', 'ended') OR shown_in IN ('', ?) OR task IN (?, ?)
			OR EXISTS (SELECT 1 FROM tasks t WHERE t.agent_id = a.agent_id AND t.id = a.task AND t.status = 'open'))
		ORDER BY id DESC`, []any{agent, name, target, limit, c.ID, c.Task, declared}, read)
}

// OfTask lists up to limit keyed and guarded actions of a task, newest first.
func OfTask(tx *store.Tx, agent int64, task string, limit int) ([]model.Action, error) {
	return store.List(tx, selectActions+"task <> '' AND kind <> 'watched' AND task = ? ORDER BY id DESC LIMIT ?", []any{agent, task, limit}, read)
}

// StandingBetween lists up to limit keyed and guarded actions that were dispatched
// after one event and up to another, and that have happened or may have, newest
// first. It leaves out undos, and counts the watched calls of that time.
func StandingBetween(tx *store.Tx, agent, since, until int64, limit int) (standing []model.Action, watched int, err error) {
	const begun = "key IN (SELECT key FROM events WHERE agent_id = ? AND seq > ? AND seq <= ? AND kind = 'intent')"
	// The || keeps a planner from choosing the index on states over the few keys.
	all, err := store.List(tx, selectActions+begun+" AND kind || '' <> 'watched' AND state || '' IN ('confirmed', 'ended', 'unknown', 'running') ORDER BY last_event DESC LIMIT ?",
		[]any{agent, agent, since, until, limit}, read)
	if err != nil {
		return nil, 0, err
	}
	_, err = tx.Get("SELECT COUNT(*) FROM actions WHERE agent_id = ? AND "+begun+" AND kind || '' = 'watched' AND state || '' <> 'failed'", []any{agent, agent, since, until}, &watched)
	slices.SortFunc(all, func(a, b model.Action) int { return cmp.Compare(b.IntentEvent, a.IntentEvent) })
	return slices.DeleteFunc(all, func(a model.Action) bool { return a.Spec.Undoes != "" }), watched, err
}

// Put stores a new or changed action.
func Put(tx *store.Tx, agent int64, a *model.Action) error {
	if tx.Forget(keyed{agent, a.Key}); a.ID != 0 {
		return tx.Exec("UPDATE actions SET state = ?, last_event = ?, shown_in = ?, record = ? WHERE id = ?",
			string(a.State), a.LastEvent, a.Shown.Conversation, store.JSON(&a.Record), a.ID)
	}
	var err error
	a.ID, err = tx.Insert("INSERT INTO actions (agent_id, key, kind, state, name, target, task, last_event, shown_in, record) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
		agent, a.Key, string(a.Kind), string(a.State), a.Name, a.Target, a.Task, a.LastEvent, a.Shown.Conversation, store.JSON(&a.Record))
	return err
}

// PutWithOutput is Put for a stored action that has just got its result.
func PutWithOutput(tx *store.Tx, a *model.Action, output []byte) error {
	forget(tx, a.Key)
	return tx.Exec("UPDATE actions SET state = ?, last_event = ?, shown_in = ?, record = ?, output = ? WHERE id = ?",
		string(a.State), a.LastEvent, a.Shown.Conversation, store.JSON(&a.Record), output, a.ID)
}

// Output reads an action's recorded output.
func Output(tx *store.Tx, a model.Action) (output []byte, err error) {
	_, err = tx.Get("SELECT output FROM actions WHERE id = ?", []any{a.ID}, &output)
	return output, err
}

// Supersede keeps the attempt that the next one is about to replace.
func Supersede(tx *store.Tx, a model.Action) error {
	if a.Attempt.Number == 0 {
		return nil
	}
	return tx.Exec("INSERT INTO attempts (action_id, number, record) VALUES (?, ?, ?)", a.ID, a.Attempt.Number, store.JSON(&a.Attempt))
}

// Relabel stores an action's name, target and task, which Put leaves as they were.
func Relabel(tx *store.Tx, a model.Action) error {
	forget(tx, a.Key)
	return tx.Exec("UPDATE actions SET name = ?, target = ?, task = ? WHERE id = ?", a.Name, a.Target, a.Task, a.ID)
}

// Attempts lists an action's attempts in order.
func Attempts(tx *store.Tx, a model.Action) ([]model.Attempt, error) {
	attempts, err := store.List(tx, "SELECT record FROM attempts WHERE action_id = ? ORDER BY number", []any{a.ID},
		func(scan store.Scan) (attempt model.Attempt, err error) {
			err = scan(store.JSON(&attempt))
			return attempt, err
		})
	if a.Attempt.Number > 0 {
		attempts = append(attempts, a.Attempt)
	}
	return attempts, err
}

// AddEvidence keeps e beside the action's latest event.
func AddEvidence(tx *store.Tx, a model.Action, e model.Evidence) error {
	return tx.Exec("INSERT INTO evidence (action_id, event, attempt, at, source, finding, detail) VALUES (?, ?, ?, ?, ?, ?, ?)",
		a.ID, a.LastEvent, e.Attempt, e.At.UnixMicro(), string(e.Source), string(e.Finding), e.Detail)
}

// Evidence lists what has been learned about an action, in order.
func Evidence(tx *store.Tx, a model.Action) ([]model.Evidence, error) {
	return store.List(tx, "SELECT attempt, at, source, finding, detail FROM evidence WHERE action_id = ? ORDER BY event", []any{a.ID},
		func(scan store.Scan) (e model.Evidence, err error) {
			var at int64
			err = scan(&e.Attempt, &at, &e.Source, &e.Finding, &e.Detail)
			e.At = store.Time(at)
			return e, err
		})
}

// Disagreement returns the key of an action on which the ledger and the history
// differ, or "" if there is none. It shows an edited or deleted action, and a
// chain whose end was cut off.
func Disagreement(tx *store.Tx, agent int64) (key string, err error) {
	_, err = tx.Get(`SELECT a.key FROM actions a LEFT JOIN events e ON e.agent_id = a.agent_id AND e.seq = a.last_event
		WHERE a.agent_id = ? AND (e.seq IS NULL OR e.key <> a.key OR e.state <> a.state)
		UNION ALL
		SELECT e.key FROM events e LEFT JOIN actions a ON a.agent_id = e.agent_id AND a.key = e.key
		WHERE e.agent_id = ? AND e.key <> '' AND (a.id IS NULL OR a.last_event < e.seq)
		LIMIT 1`, []any{agent, agent}, &key)
	return key, err
}
