package backup

import (
	"fmt"
	"slices"

	"github.com/backstay/backstay/internal/storage/store"
)

// An agent's rows are found by the schema, so that a new table needs no line here.
const (
	agents, agentColumn   = "agents", "agent_id"
	actions, actionColumn = "actions", "action_id"
	stages, stageColumn   = "stages", "stage_id"
	sharedState           = "shared_state"
)

// staysHere is true of what must not come back: what is true of one machine only,
// and links, tokens and logins, which may have been used or revoked since.
func staysHere(t store.Table) bool {
	if slices.Contains([]string{"lock_claims", "lock_books", "replicas"}, t.Name) {
		return true // the migration says why
	}
	return slices.Contains([]string{"workspaces", "hosts", "backups", "links", "tokens", "logins", "shares", "share_bundles", "share_roots", "seats"}, t.Name)
}

// ofTeam is true of what a team shares. One agent's backup must not set that back for the others.
func ofTeam(t store.Table) bool { return t.Has("team") && !t.Has(agentColumn) }

// owned is the condition that selects an agent's rows.
func owned(t store.Table) string {
	switch {
	case t.Name == agents:
		return "id = ?"
	case t.Has(agentColumn) && len(t.Key) > 0 && t.Key[0] == agentColumn:
		return "agent_id = ?"
	case t.Has(agentColumn):
		// The sum keeps a planner from reading by an index and then sorting the whole table.
		return "agent_id + 0 = ?"
	case t.Has(actionColumn):
		return "EXISTS (SELECT 1 FROM actions a WHERE a.id = action_id AND a.agent_id + 0 = ?)"
	case t.Has(stageColumn):
		return "stage_id IN (SELECT id FROM stages WHERE agent_id = ?)"
	}
	return ""
}

// tablesOf lists those that a backup holds, each after any that it refers to.
func tablesOf(tx *store.Tx) (version int, held []store.Table, err error) {
	version, all, err := tx.Schema()
	for _, t := range slices.DeleteFunc(slices.DeleteFunc(all, staysHere), ofTeam) {
		switch {
		case owned(t) == "":
			return 0, nil, fmt.Errorf("the table %s belongs to no agent, action or stage, so a backup would leave it out", t.Name)
		case t.Name == agents || t.Name == actions || t.Name == stages:
			held = slices.Insert(held, 0, t)
		default:
			held = append(held, t)
		}
	}
	return version, held, err
}

// Clear deletes what Load has written of an agent whose restore did not finish, and the agent.
func Clear(tx *store.Tx, agent int64) error {
	_, tables, err := tablesOf(tx)
	for i := len(tables) - 1; i >= 0 && err == nil; i-- {
		err = tx.Exec("DELETE FROM "+tables[i].Name+" WHERE "+owned(tables[i]), agent)
	}
	return err
}
