// Package plan writes an agent's design papers from its pinned rules and its record: how it can
// fail, what happens then, who hears of it, and where that falls short. It asks no model.
//
// In every sentence here, text that is not backstay's own stands between backticks.
package plan

import (
	"slices"
	"time"

	"github.com/backstay/backstay/internal/pure/config"
	"github.com/backstay/backstay/internal/pure/drill"
	"github.com/backstay/backstay/internal/pure/handoff"
	"github.com/backstay/backstay/internal/pure/ladder"
	"github.com/backstay/backstay/internal/pure/model"
)

// The bounds on what is read, so that a long record costs no more than a short one.
const (
	MaxEvents  = 100_000
	MaxActions = 5_000
	// MaxTasks is for each status.
	MaxTasks = 200
)

// Facts are all that a plan is made from.
type Facts struct {
	Agent  string
	Now    time.Time
	Config config.Config
	// Drift says how the workspace differs from what is pinned.
	Drift []string
	// Events are those of the kinds in Counted, among the ones that Read tells of.
	Events []model.Event
	Read   Read
	// Actions are the newest keyed and guarded ones, newest first.
	Actions []model.Action
	Tasks   []model.Task
	// Others holds the ladders of each other agent of the store.
	Others map[string][]ladder.Ladder
	// Backup is nil where none is pinned, Identity for an agent with none, and Keeper where none is needed.
	Backup   *handoff.Backup
	Identity *Identity
	Keeper   *handoff.Keeper
	// Baseline means that a person has marked a checkpoint as good.
	Baseline bool
	Drills   []drill.Recorded
	// Redact takes the secrets out of a text.
	Redact func(string) string
}

// Identity is how well the agent's keys are looked after.
type Identity struct {
	// BackedUp means that a backup of the master secret has been read back.
	BackedUp bool
	// Spare means that the key which replaces a lost working key is on this machine.
	Spare     bool
	Guardians int
	Peers     []string
}

// Read says how much of the record the counts are from.
type Read struct {
	Events    int64     `json:"events"`
	AllEvents int64     `json:"all_events"`
	Since     time.Time `json:"since,omitzero"`
	Actions   int       `json:"actions"`
}

// Plan is the papers of one agent.
type Plan struct {
	Agent    string    `json:"agent"`
	At       time.Time `json:"at"`
	Read     Read      `json:"read"`
	Holes    []Hole    `json:"holes"`
	Failures []Failure `json:"failures"`
	Handoffs []Failure `json:"handoffs"`
	Actions  []Action  `json:"actions"`
	// Unmatched says what becomes of every other call.
	Unmatched string `json:"unmatched"`
	// Cascade is a flowchart in Mermaid.
	Cascade string   `json:"cascade"`
	Notices []Notice `json:"notices"`
	Suites  []Suite  `json:"suites"`
	Drills  []Drill  `json:"drills"`
}

// Make writes the plan.
func Make(f Facts) Plan {
	f.Read.Actions = len(f.Actions)
	p := Plan{
		Agent: f.Agent, At: f.Now.UTC(), Read: f.Read, Failures: f.failures(), Handoffs: f.handoffs(), Actions: f.actions(),
		Unmatched: f.unmatched(), Notices: f.notices(), Suites: f.suites(), Drills: f.drills(),
	}
	p.Holes, p.Cascade = f.holes(p), f.cascade(p)
	return p
}

// Serious reports whether any hole is.
func (p Plan) Serious() bool {
	return slices.ContainsFunc(p.Holes, func(h Hole) bool { return h.Severity == Serious })
}
