// Package backlog stores the tasks of each team's queue, with their inputs and results.
// It never deletes one, so an id is remembered for good.
package backlog

import (
	"cmp"
	"encoding/json"
	"time"

	"github.com/backstay/backstay/internal/pure/queue"
	"github.com/backstay/backstay/internal/storage/store"
)

const selectTasks = "SELECT record FROM queue_tasks WHERE team = ? AND "

func read(scan store.Scan) (t queue.Task, err error) {
	err = scan(store.JSON(&t))
	return t, err
}

func readText(scan store.Scan) (text string, err error) {
	err = scan(&text)
	return text, err
}

// Get finds a task. It returns nil if there is none.
func Get(tx *store.Tx, team, id string) (*queue.Task, error) {
	tasks, err := store.List(tx, selectTasks+"id = ?", []any{team, id}, read)
	if err != nil || len(tasks) == 0 {
		return nil, err
	}
	return &tasks[0], nil
}

// Put stores a new or changed task.
func Put(tx *store.Tx, team string, t queue.Task) error {
	var live queue.Try
	if try := t.Live(); try != nil {
		live = *try
	}
	return tx.Exec(`INSERT INTO queue_tasks (team, id, state, route, urgency, added_at, expires_at, host, record) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)
		ON CONFLICT (team, id) DO UPDATE SET state = excluded.state, route = excluded.route, urgency = excluded.urgency,
		expires_at = excluded.expires_at, host = excluded.host, record = excluded.record`,
		team, t.ID, string(t.State), store.JSON(new(t.Route())), t.Urgency.Rank(), t.AddedAt.UnixMicro(), live.ExpiresAt.UnixMicro(), live.Worker.Process.Host, store.JSON(&t))
}

// Link records what a new task is after.
func Link(tx *store.Tx, team string, t queue.Task) (err error) {
	for _, upstream := range t.After {
		err = cmp.Or(err, tx.Exec("INSERT INTO queue_waits (team, upstream, task) VALUES (?, ?, ?)", team, upstream, t.ID))
	}
	return err
}

// Dependents lists the tasks that are directly after one.
func Dependents(tx *store.Tx, team, id string) ([]string, error) {
	return store.List(tx, "SELECT task FROM queue_waits WHERE team = ? AND upstream = ? ORDER BY task", []any{team, id}, readText)
}

// InState lists up to limit tasks of one state, the most urgent and then the oldest first.
func InState(tx *store.Tx, team string, state queue.State, limit int) ([]queue.Task, error) {
	return store.List(tx, selectTasks+"state = ? ORDER BY urgency DESC, added_at, id LIMIT ?", []any{team, string(state), limit}, read)
}

// Newest lists up to limit tasks of one state, the last added first.
func Newest(tx *store.Tx, team string, state queue.State, limit int) ([]queue.Task, error) {
	return store.List(tx, selectTasks+"state = ? ORDER BY added_at DESC, id LIMIT ?", []any{team, string(state), limit}, read)
}

// Counts counts the tasks in each unfinished state that has any.
func Counts(tx *store.Tx, team string) (map[queue.State]int, error) {
	counts := map[queue.State]int{}
	err := tx.Each("SELECT state, COUNT(*) FROM queue_tasks WHERE team = ? AND state IN ('waiting', 'ready', 'running', 'held', 'parked', 'disputed') GROUP BY state",
		[]any{team}, func(scan store.Scan) error {
			var state queue.State
			var n int
			err := scan(&state, &n)
			counts[state] = n
			return err
		})
	return counts, err
}

// Routes lists those that any ready task is on.
func Routes(tx *store.Tx, team string) ([]queue.Route, error) {
	return store.List(tx, "SELECT DISTINCT route FROM queue_tasks WHERE team = ? AND state = 'ready'", []any{team}, func(scan store.Scan) (r queue.Route, err error) {
		text, err := readText(scan)
		return r, cmp.Or(err, json.Unmarshal([]byte(text), &r))
	})
}

// Ready lists up to limit ready tasks of one route, in the order in which they are to be taken.
func Ready(tx *store.Tx, team string, r queue.Route, limit int) ([]queue.Task, error) {
	return store.List(tx, selectTasks+"state = 'ready' AND route = ? ORDER BY urgency DESC, added_at LIMIT ?", []any{team, store.JSON(&r), limit}, read)
}

// Doubtful lists the running tasks whose lease is over, or whose worker is on a host and so can be looked for.
func Doubtful(tx *store.Tx, team, host string, now time.Time) ([]queue.Task, error) {
	return store.List(tx, selectTasks+"state = 'running' AND (expires_at < ? OR host = ?)", []any{team, now.UnixMicro(), host}, read)
}

// Input is the number of the text that is a task's input.
const Input = 0

// PutText stores an input or a result.
func PutText(tx *store.Tx, team, id string, number int, text string) error {
	return tx.Exec("INSERT INTO queue_texts (team, task, number, body) VALUES (?, ?, ?, ?)", team, id, number, text)
}

// Text reads one.
func Text(tx *store.Tx, team, id string, number int) (text string, err error) {
	_, err = tx.Get("SELECT body FROM queue_texts WHERE team = ? AND task = ? AND number = ?", []any{team, id, number}, &text)
	return text, err
}
