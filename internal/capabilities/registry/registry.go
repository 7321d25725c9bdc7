// Package registry knows the agents in a store: their names, their workspace
// folders and the configuration pinned for each.
package registry

import (
	"github.com/backstay/backstay/internal/pure/config"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/storage/store"
)

// Agent is a registered agent.
type Agent struct {
	ID   int64
	Name string
	// Revision grows each time that a configuration is pinned.
	Revision int64
	Pinned   Pinned
}

// Pinned is the configuration in force, whatever the workspace's file says now.
type Pinned struct {
	Config config.Config `json:"config"`
	// Scripts maps each probe and undo script that the rules name to its SHA-256.
	Scripts map[string]string `json:"scripts,omitempty"`
}

// ByName finds an agent. It returns nil if there is none.
func ByName(tx *store.Tx, name string) (*Agent, error) {
	return find(tx, "SELECT id, name, revision, pinned FROM agents WHERE name = ?", name)
}

// Names lists every agent, in order.
func Names(tx *store.Tx) ([]string, error) {
	return store.List(tx, "SELECT name FROM agents ORDER BY name", nil, func(scan store.Scan) (name string, err error) {
		err = scan(&name)
		return name, err
	})
}

// ByFolder finds the agent whose workspace is exactly this folder.
func ByFolder(tx *store.Tx, folder string) (*Agent, error) {
	return find(tx, "SELECT id, name, revision, pinned FROM agents WHERE id = (SELECT agent_id FROM workspaces WHERE machine = ? AND folder = ?)", tx.Machine(), folder)
}

// ByPlace finds the agent whose workspace or fork is exactly this folder.
func ByPlace(tx *store.Tx, folder string) (*Agent, error) {
	return find(tx, `SELECT id, name, revision, pinned FROM agents WHERE id = COALESCE((SELECT agent_id FROM workspaces WHERE machine = ? AND folder = ?),
		(SELECT agent_id FROM forks WHERE machine = ? AND folder = ? ORDER BY seq DESC LIMIT 1))`, tx.Machine(), folder, tx.Machine(), folder)
}

// Places lists the folders by which ByPlace finds an agent.
func Places(tx *store.Tx, agent int64) ([]string, error) {
	return store.List(tx, `SELECT folder FROM workspaces WHERE agent_id = ? AND machine = ? UNION SELECT folder FROM forks f WHERE agent_id = ? AND machine = ?
		AND NOT EXISTS (SELECT 1 FROM workspaces WHERE machine = f.machine AND folder = f.folder)
		AND seq = (SELECT MAX(seq) FROM forks WHERE machine = f.machine AND folder = f.folder) ORDER BY folder`, []any{agent, tx.Machine(), agent, tx.Machine()}, scanFolder)
}

func scanFolder(scan store.Scan) (folder string, err error) {
	err = scan(&folder)
	return folder, err
}

func find(tx *store.Tx, query string, args ...any) (*Agent, error) {
	var a Agent
	if found, err := tx.Get(query, args, &a.ID, &a.Name, &a.Revision, column{Pinned: &a.Pinned}); !found {
		return nil, err
	}
	return &a, nil
}

// Put registers a new agent, or pins an existing one's configuration.
func Put(tx *store.Tx, a *Agent) error {
	_, err := tx.Get(`INSERT INTO agents (name, pinned) VALUES (?, ?)
		ON CONFLICT (name) DO UPDATE SET revision = agents.revision + 1, pinned = excluded.pinned RETURNING id, revision`,
		[]any{a.Name, column{Pinned: &a.Pinned}}, &a.ID, &a.Revision)
	forgetStanding(tx, a.ID)
	return err
}

// Standing is what every decision must know of its agent.
type Standing struct {
	Revision int64
	// Pause is nil while the agent may act.
	Pause *model.Pause
	// Gap is nil unless a restore has opened one.
	Gap *model.Gap
}

type standingOf int64

const selectStanding = "SELECT revision, pause, gap FROM agents WHERE id = ?"

// ExpectStanding says that StandingOf will follow.
func ExpectStanding(tx *store.Tx, agent int64) { tx.Ahead(standingOf(agent), selectStanding, agent) }

func forgetStanding(tx *store.Tx, agent int64) {
	delete(tx.Memo(), standingOf(agent))
	tx.Forget(standingOf(agent))
}

// StandingOf reads an agent's standing, once for all who share the transaction.
func StandingOf(tx *store.Tx, agent int64) (Standing, error) {
	s, known := tx.Memo()[standingOf(agent)].(Standing)
	if known {
		return s, nil
	}
	var pause, gap string
	_, err := tx.GetBehind(standingOf(agent), selectStanding, []any{agent}, &s.Revision, &pause, &gap)
	if err == nil && pause != "" {
		err = store.JSON(&s.Pause).Scan(pause)
	}
	if err == nil && gap != "" {
		err = store.JSON(&s.Gap).Scan(gap)
	}
	if err == nil {
		tx.Memo()[standingOf(agent)] = s
	}
	return s, err
}

// SetPause pauses an agent, or with nil lets it go on.
func SetPause(tx *store.Tx, agent int64, p *model.Pause) error {
	forgetStanding(tx, agent)
	var pause any = ""
	if p != nil {
		pause = store.JSON(p)
	}
	return tx.Exec("UPDATE agents SET pause = ? WHERE id = ?", pause, agent)
}

// Folders lists an agent's workspaces on this machine.
func Folders(tx *store.Tx, agent int64) ([]string, error) {
	return store.List(tx, "SELECT folder FROM workspaces WHERE agent_id = ? AND machine = ? ORDER BY folder", []any{agent, tx.Machine()}, scanFolder)
}

// FoldersElsewhere lists an agent's workspaces on other machines.
func FoldersElsewhere(tx *store.Tx, agent int64) ([]string, error) {
	return store.List(tx, "SELECT folder FROM workspaces WHERE agent_id = ? AND machine <> ? ORDER BY folder", []any{agent, tx.Machine()}, scanFolder)
}

// AddFolder makes folder a workspace of the agent.
func AddFolder(tx *store.Tx, agent int64, folder string) error {
	return tx.Exec("INSERT INTO workspaces (machine, folder, agent_id) VALUES (?, ?, ?) ON CONFLICT (machine, folder) DO UPDATE SET agent_id = excluded.agent_id", tx.Machine(), folder, agent)
}

// DropFolder forgets a workspace.
func DropFolder(tx *store.Tx, folder string) error {
	return tx.Exec("DELETE FROM workspaces WHERE machine = ? AND folder = ?", tx.Machine(), folder)
}
