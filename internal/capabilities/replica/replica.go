// Package replica stores the replicas of a team's shared state.
package replica

import (
	"cmp"
	"crypto/rand"
	"strings"

	"github.com/backstay/backstay/internal/pure/crdt"
	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/internal/storage/store"
)

// Replica is a team's own if it has only a Team. Otherwise it is that of one agent's fork or stage.
type Replica struct {
	Agent        int64
	Branch, Team string
}

const where = " FROM shared_state WHERE agent_id = ? AND branch = ? AND team = ?"

func (r Replica) with(more ...any) []any { return append([]any{r.Agent, r.Branch, r.Team}, more...) }

// Get reads an object by its ID.
func (r Replica) Get(tx *store.Tx, id string) (o crdt.Object, found bool, err error) {
	found, err = tx.Get("SELECT record"+where+" AND name = ?", r.with(id), store.JSON(&o))
	return o, found, err
}

// IDs lists its objects.
func (r Replica) IDs(tx *store.Tx) ([]string, error) {
	return store.List(tx, "SELECT name"+where, r.with(), func(scan store.Scan) (id string, err error) {
		err = scan(&id)
		return id, err
	})
}

// Put stores an object.
func (r Replica) Put(tx *store.Tx, o crdt.Object) error {
	return tx.Exec(`INSERT INTO shared_state (agent_id, branch, team, name, record) VALUES (?, ?, ?, ?, ?)
		ON CONFLICT (agent_id, branch, team, name) DO UPDATE SET record = excluded.record`, r.with(o.ID(), store.JSON(&o))...)
}

// ID is what the replica numbers its writes under. It is made when it is first needed.
func (r Replica) ID(tx *store.Tx) (id string, err error) {
	if failpoint.Off(failpoint.FreshReplica) {
		return strings.Repeat("0", crdt.ReplicaBytes), nil
	}
	if found, err := tx.Get("SELECT id FROM replicas WHERE team = ? AND branch = ?", []any{r.Team, r.Branch}, &id); found || err != nil {
		return id, err
	}
	id = strings.ToLower(rand.Text()[:crdt.ReplicaBytes])
	return id, tx.Exec("INSERT INTO replicas (team, branch, id) VALUES (?, ?, ?)", r.Team, r.Branch, id)
}

// Retire makes the replica's next write take a new id.
func (r Replica) Retire(tx *store.Tx) error {
	return tx.Exec("DELETE FROM replicas WHERE team = ? AND branch = ?", r.Team, r.Branch)
}

// Drop deletes the replica.
func (r Replica) Drop(tx *store.Tx) error {
	return cmp.Or(tx.Exec("DELETE"+where, r.with()...), r.Retire(tx))
}

// OfAgent lists the replicas that belong to an agent and hold something.
func OfAgent(tx *store.Tx, agent int64) ([]Replica, error) {
	return store.List(tx, "SELECT DISTINCT branch, team FROM shared_state WHERE agent_id = ?", []any{agent}, func(scan store.Scan) (Replica, error) {
		r := Replica{Agent: agent}
		err := scan(&r.Branch, &r.Team)
		return r, err
	})
}
