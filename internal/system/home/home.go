// Package home lays out the state folder, which lives outside every workspace
// and is private to its user.
package home

import (
	"errors"
	"os"
	"path/filepath"
	"strconv"

	"github.com/backstay/backstay/internal/system/unix"
)

// Dir is a state folder.
type Dir string

// Locate returns BACKSTAY_HOME, or backstay's folder under the XDG state folder.
func Locate(getenv func(string) string) (Dir, error) {
	if getenv("BACKSTAY_URL") != "" {
		// Falling back to a local store would give the agent an empty ledger.
		return "", errors.New("BACKSTAY_URL is set, and this command needs the store itself.\nUnset it, and run this where the store is or with BACKSTAY_DB")
	}
	dir := getenv("BACKSTAY_HOME")
	switch state, user := getenv("XDG_STATE_HOME"), getenv("HOME"); {
	case dir != "":
	case filepath.IsAbs(state):
		dir = filepath.Join(state, "backstay")
	case !unix.Available && getenv("LOCALAPPDATA") != "":
		dir = filepath.Join(getenv("LOCALAPPDATA"), "backstay")
	case user != "":
		dir = filepath.Join(user, ".local", "state", "backstay")
	default:
		return "", errors.New("there is no folder for backstay's state, as HOME is not set.\nSet BACKSTAY_HOME to a folder outside the workspace")
	}
	dir, err := filepath.Abs(dir)
	return Dir(dir), err
}

// Make creates the folder for its user alone. A folder that already holds
// something may be shared on purpose, so it keeps its mode; the files are private
// either way.
func (d Dir) Make() error {
	if err := os.MkdirAll(string(d), 0o700); err != nil {
		return err
	}
	if entries, err := os.ReadDir(string(d)); err != nil || len(entries) > 0 {
		return err
	}
	return os.Chmod(string(d), 0o700)
}

// Store is the SQLite file.
func (d Dir) Store() string { return filepath.Join(string(d), "backstay.db") }

// Observer holds the address of the drill whose scratch folder this is.
func (d Dir) Observer() string { return filepath.Join(string(d), "drill") }

// Agent is the folder of one agent's files.
func (d Dir) Agent(id int64) Agent {
	return Agent(filepath.Join(string(d), "agents", strconv.FormatInt(id, 10)))
}

// Agents lists the agents' folders. Any at all show that a store once existed.
func (d Dir) Agents() []Agent {
	entries, _ := os.ReadDir(filepath.Join(string(d), "agents"))
	var agents []Agent
	for _, entry := range entries {
		if id, err := strconv.ParseInt(entry.Name(), 10, 64); err == nil {
			agents = append(agents, d.Agent(id))
		}
	}
	return agents
}

// Agent is the folder of one agent's files.
type Agent string

// Make creates the folder.
func (a Agent) Make() error { return os.MkdirAll(string(a), 0o700) }

// Rules is the copy of the pinned rules that hooks read when the store is broken.
func (a Agent) Rules() string { return filepath.Join(string(a), "rules.json") }

// Brief is the file that a run writes before each start of its agent.
func (a Agent) Brief() string { return filepath.Join(string(a), "brief.md") }

// Conversation is the file that names a run's task, and the conversation in which its agent works on that.
func (a Agent) Conversation() string { return filepath.Join(string(a), "conversation") }

// Heartbeat is the file whose change is a sign of life.
func (a Agent) Heartbeat() string { return filepath.Join(string(a), "heartbeat") }

// Postman is the lock of the process that empties the outbox.
func (a Agent) Postman() string { return filepath.Join(string(a), "postman") }

// Beacons is the folder of locks that show what is alive.
func (a Agent) Beacons() string { return filepath.Join(string(a), "live") }

// Vault is the folder that holds the files of checkpoints.
func (a Agent) Vault() string { return filepath.Join(string(a), "vault") }

// Forks is the folder in which forks are made, unless another is asked for.
func (a Agent) Forks() string { return filepath.Join(string(a), "forks") }

// Pruned notes how things stood when checkpoints were last pruned.
func (a Agent) Pruned() string { return filepath.Join(string(a), "pruned") }

// Memory is the lock of the process that saves or restores memory files.
func (a Agent) Memory() string { return filepath.Join(string(a), "memory") }

// Canaries is locked while they run.
func (a Agent) Canaries() string { return filepath.Join(string(a), "canaries") }

// Moving is the lock of the process that puts files back.
func (a Agent) Moving() string { return filepath.Join(string(a), "moving") }
