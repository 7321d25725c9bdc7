// Package queue decides what becomes of a task that a team shares: who may take it,
// when it is parked, which result stands, and what is held when one does not.
package queue

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/backstay/backstay/internal/pure/model"
)

// The limits of a queue.
const (
	MaxUnfinished  = 10_000
	MaxTextBytes   = 64 << 10 // of an input, and of a result
	MaxReasonBytes = 1000
	MaxConstraints = 16
	MaxNames       = 16 // of agents, and of capabilities, in a route
	MaxTries       = 20
	DefaultTries   = 3
	MinLease       = 50 * time.Millisecond
	MaxLease       = 24 * time.Hour
	DefaultLease   = 15 * time.Second

	maxIDBytes = 100
	keptTries  = 100
	// maxExtraResults bounds the late and second results of one round.
	maxExtraResults = 8
)

// State is where a task stands.
type State string

// The states of a task.
const (
	Waiting   State = "waiting" // for the tasks that it is after
	Ready     State = "ready"
	Running   State = "running"
	Done      State = "done"
	Held      State = "held"     // something that it rests on has failed or was withdrawn
	Parked    State = "parked"   // it has used up its tries
	Disputed  State = "disputed" // its results differ
	Cancelled State = "cancelled"
)

// Unfinished lists the states in which something is still to come, the most pressing first.
func Unfinished() []State { return []State{Disputed, Parked, Held, Running, Ready, Waiting} }

// Route says who may take a task: one of Agents, if it names any, that has all of Needs.
type Route struct {
	Agents []string `json:"agents,omitempty"`
	Needs  []string `json:"needs,omitempty"`
}

// IsZero is true of the route that admits anyone.
func (r Route) IsZero() bool { return len(r.Agents)+len(r.Needs) == 0 }

// Admits reports whether an agent with these capabilities may take the task.
func (r Route) Admits(agent string, can []string) bool {
	return (len(r.Agents) == 0 || slices.Contains(r.Agents, agent)) &&
		!slices.ContainsFunc(r.Needs, func(need string) bool { return !slices.Contains(can, need) })
}

func (r Route) String() string {
	who := cmp.Or(strings.Join(r.Agents, " or "), "any agent")
	if len(r.Needs) > 0 {
		who += " that can " + strings.Join(r.Needs, " and ")
	}
	return who
}

// Spec is a task as it was asked for.
type Spec struct {
	ID          string         `json:"id,omitempty"`
	Goal        string         `json:"goal"`
	Priority    model.Priority `json:"priority,omitempty"`
	After       []string       `json:"after,omitempty"`
	Constraints []string       `json:"constraints,omitempty"`
	For         Route          `json:"for,omitzero"`
	// Fallback takes the task once For has had its tries, and has as many again.
	Fallback Route `json:"fallback,omitzero"`
	Limit    int   `json:"max_tries,omitempty"`
}

// Task is one entry of a team's queue.
type Task struct {
	Spec
	State State `json:"state"`
	// Owner is the agent that added it, and that its questions are put to.
	Owner   string          `json:"owner"`
	By      model.Authority `json:"by"`
	AddedAt time.Time       `json:"added_at"`
	// Digest covers all that was asked for, by which a repeat is known.
	Digest        string `json:"digest"`
	InputRedacted bool   `json:"input_redacted,omitempty"`
	// Urgency is its own priority, or that of a task that waits for it if that is higher.
	Urgency model.Priority `json:"urgency"`

	// Tries are the latest, oldest first. Agents lists all that have had one, the latest last.
	Tries  []Try    `json:"tries,omitempty"`
	Agents []string `json:"agents,omitempty"`
	// Failures counts against Limit, on the present route.
	Failures   int       `json:"failures,omitempty"`
	OnFallback bool      `json:"on_fallback,omitempty"`
	NotBefore  time.Time `json:"not_before,omitzero"`
	// Awaits is the question that its last try ran into. It is not claimed while that is open.
	Awaits *Question `json:"awaits,omitempty"`

	// Round grows whenever it must be done afresh. Only results of one round can conflict.
	Round   int      `json:"round,omitempty"`
	Results []Result `json:"results,omitempty"`
	// Result is the number of the one that stands, or 0.
	Result int `json:"result,omitempty"`
	// Reopened says why a result that once stood no longer does, until another stands.
	Reopened string `json:"reopened,omitempty"`

	// Stop is Parked, Disputed or Cancelled, and Question asks about the first two.
	Stop     State     `json:"stop,omitempty"`
	Question *Question `json:"question,omitempty"`
	// HeldBy lists the tasks upstream that are at fault.
	HeldBy []string `json:"held_by,omitempty"`
}

// Question names an escalation in some agent's record.
type Question struct {
	Agent string `json:"agent"`
	ID    string `json:"id"`
}

// Try is one claim on a task.
type Try struct {
	Epoch     int64     `json:"epoch"`
	Agent     string    `json:"agent"`
	Worker    Worker    `json:"worker,omitzero"`
	StartedAt time.Time `json:"started_at"`
	ExpiresAt time.Time `json:"expires_at"`
	// Lease is how far a renewal extends it.
	Lease time.Duration `json:"lease_ns"`
	Round int           `json:"round,omitempty"`
	// Basis is a digest of the results that it was given.
	Basis string `json:"basis,omitempty"`
	// Draining means that its worker is about to stop it, so it may finish actions but start none.
	Draining bool `json:"draining,omitempty"`
	// End is empty while it lasts.
	End End    `json:"end,omitempty"`
	Why string `json:"why,omitempty"`
}

// Worker is the process that holds a claim. Without one, only the lease's end frees it.
type Worker struct {
	Process model.Process `json:"process,omitzero"`
	// Mark is what the processes of this try carry in their environment.
	Mark string `json:"mark,omitempty"`
}

// End is how a try ended.
type End string

// The ends of a try. Failed, Died and Lapsed count against the limit.
const (
	Finished End = "done"
	Failed   End = "failed"
	Died     End = "died"
	Lapsed   End = "lapsed"
	Released End = "released" // by its worker, through no fault of the task
	Revoked  End = "revoked"  // the task was held or cancelled under it
)

// Result is what one try gave. Its text is stored apart.
type Result struct {
	Number   int       `json:"number"`
	Epoch    int64     `json:"epoch"`
	Agent    string    `json:"agent"`
	At       time.Time `json:"at"`
	Digest   string    `json:"digest"`
	Redacted bool      `json:"redacted,omitempty"`
	Round    int       `json:"round,omitempty"`
	Basis    string    `json:"basis,omitempty"`
	// Late means that it came when its claim was over.
	Late bool `json:"late,omitempty"`
	// Rejected means that a person chose another.
	Rejected bool `json:"rejected,omitempty"`
}

// Route says who may take it now.
func (t Task) Route() Route {
	if t.OnFallback {
		return t.Fallback
	}
	return t.For
}

// Live is the try that holds it, or nil.
func (t Task) Live() *Try {
	if n := len(t.Tries); n > 0 && t.Tries[n-1].End == "" {
		return &t.Tries[n-1]
	}
	return nil
}

// Try finds one by its epoch, or gives nil.
func (t Task) Try(epoch int64) *Try {
	if i := slices.IndexFunc(t.Tries, func(try Try) bool { return try.Epoch == epoch }); i >= 0 {
		return &t.Tries[i]
	}
	return nil
}

// Standing is the result that stands, or nil.
func (t Task) Standing() *Result {
	if t.Result == 0 {
		return nil
	}
	return &t.Results[t.Result-1]
}

// Claim names one try. It is written TASK@EPOCH.
type Claim struct {
	Task  string
	Epoch int64
}

func (c Claim) String() string {
	if c.Task == "" {
		return ""
	}
	return c.Task + "@" + strconv.FormatInt(c.Epoch, 10)
}

// ParseClaim reads what String wrote.
func ParseClaim(text string) (Claim, error) {
	id, digits, _ := strings.Cut(text, "@")
	epoch, err := strconv.ParseInt(digits, 10, 64)
	if err != nil || epoch < 1 || CheckID(id) != nil {
		return Claim{}, fmt.Errorf("%.120q is not a claim.\nGive what backstay queue claim printed, such as report@1", text)
	}
	return Claim{id, epoch}, nil
}

// CheckID admits only what is safe as the name of a file and as a word in a command.
func CheckID(id string) error {
	odd := func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && !strings.ContainsRune("._-", r)
	}
	if id == "" || len(id) > maxIDBytes || strings.ContainsFunc(id, odd) || strings.ContainsAny(id[:1], "._-") {
		return fmt.Errorf("%.120q cannot be the id of a queued task.\nUse up to %d ASCII letters, digits, '.', '_' and '-', and begin with a letter or digit", id, maxIDBytes)
	}
	return nil
}
