package harness

import (
	"path/filepath"
	"sync"
	"time"

	"github.com/backstay/backstay/internal/engine"
	"github.com/backstay/backstay/internal/pure/config"
	"github.com/backstay/backstay/internal/pure/drill"
)

// What a trial's folder holds.
const (
	orderFile    = "order.json"
	findingsFile = "findings.json"
	outputFile   = "output"
	modelSocket  = "model.sock"
	homeFolder   = "home"
	stateFolder  = "state"
	keyFolder    = "keys"
	worldFolder  = "world"
)

// order is what a trial's process is to do. It holds no secret.
type order struct {
	Subject engine.Subject
	// Models are the pinned ones, or else those that the agent would reach by itself.
	Models []config.Model
	Hosts  []attachment
	// Self is backstay's binary, and User the real HOME.
	Self, User string
	// Dir is the trial's own folder. Written is where the workspace's changes show.
	Dir, Workspace, Written string

	Drill      string
	Seed       uint32
	Limit      time.Duration
	Supervised bool
	// At is set for one kill of a sweep.
	At *moment
	// Course is that of the clean run.
	Course drill.Course
}

func (o order) path(names ...string) string { return filepath.Join(o.Dir, filepath.Join(names...)) }

// reach is empty where the network is open anyway.
func (o order) reach() []string {
	if o.Subject.Config.Drill.Unconfined {
		return nil
	}
	return o.Subject.Config.Drill.Reach
}

// findings are what it answers.
type findings struct {
	Result drill.Result
	Course drill.Course
}

// moment is just before or just after a step.
type moment struct {
	drill.Place
	Before bool
}

func (m moment) String() string {
	if m.Before {
		return "before " + m.Name
	}
	return "after " + m.Name
}

const tailBytes = 16 << 10

// tail keeps the end of what is written to it.
type tail struct {
	mu   sync.Mutex
	kept []byte
}

func (t *tail) Write(data []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.kept = append(t.kept, data...)
	t.kept = t.kept[max(0, len(t.kept)-tailBytes):]
	return len(data), nil
}

func (t *tail) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return string(t.kept)
}
