// Package remote is what a server and a caller on another machine say to each other about an action.
// The server decides, and keeps nothing between two requests. The caller runs, probes and looks at its own processes.
package remote

import (
	"time"

	"github.com/backstay/backstay/internal/pure/model"
)

// Millis is a length of time in milliseconds.
type Millis int64

const maxMillis = Millis(model.Forever / time.Millisecond)

// MillisOf rounds up, so that no bound gets shorter.
func MillisOf(d time.Duration) Millis {
	if d%time.Millisecond > 0 {
		return min(Millis(d/time.Millisecond)+1, maxMillis)
	}
	return Millis(d / time.Millisecond)
}

// Duration takes the largest for ever.
func (m Millis) Duration() time.Duration {
	if m >= maxMillis {
		return model.Forever
	}
	return time.Duration(max(m, 0)) * time.Millisecond
}

// Ask is a request for one keyed effect. It is repeated, with what was seen meanwhile, until the reply is not a look.
type Ask struct {
	Key    string `json:"key" required:"true" doc:"Names this one effect for good."`
	ID     string `json:"id" required:"true" minLength:"8" maxLength:"64" pattern:"^[A-Za-z0-9_-]+$" doc:"Random, and new for each attempt. An ask whose reply was lost is repeated with the same one."`
	Action string `json:"action,omitempty" doc:"The kind of effect, by which rules know it."`
	Target string `json:"target,omitempty"`
	Task   string `json:"task,omitempty"`
	// Fingerprint or Command tells the same request from another under the same key.
	Fingerprint string   `json:"fingerprint,omitempty" maxLength:"128" doc:"A digest of the input. The key refuses another."`
	Command     *Command `json:"command,omitempty"`

	Probe        bool     `json:"probe,omitempty" doc:"The caller can look for the effect."`
	Undo         bool     `json:"undo,omitempty" doc:"The caller can reverse it."`
	Settle       *Millis  `json:"settle_ms,omitempty" minimum:"0" doc:"The longest that the effect can take to show. Without it a probe can only confirm."`
	Idempotent   Millis   `json:"idempotent_ms,omitempty" minimum:"0" doc:"How long a repeat under the idempotency key is harmless."`
	Irreversible bool     `json:"irreversible,omitempty"`
	Confidence   *float64 `json:"confidence,omitempty"`
	Wait         Millis   `json:"wait_ms,omitempty" minimum:"0" doc:"How long to hold the request for a person's answer, up to 25 seconds."`

	Owner  model.Process `json:"owner,omitzero" doc:"The calling process, so that a later caller on its machine can see that it is gone."`
	Seen   *Seen         `json:"seen,omitempty"`
	GiveUp bool          `json:"give_up,omitempty" doc:"The caller will wait no longer for an attempt that is still running."`
}

// Command is a process that makes the effect, which rules are matched against.
type Command struct {
	Argv      []string `json:"argv" required:"true" minItems:"1" nullable:"false"`
	Dir       string   `json:"dir,omitempty"`
	Probe     string   `json:"probe,omitempty"`
	Undo      string   `json:"undo,omitempty"`
	UndoProbe string   `json:"undo_probe,omitempty"`
	AbsentOn  []int    `json:"absent_on,omitempty"`
	FailedOn  []int    `json:"failed_on,omitempty"`
}

// Next is what a caller is to do.
type Next string

// The next steps.
const (
	Run    Next = "run"
	Replay Next = "replay"
	Watch  Next = "look"
	// Rest means that looking can settle nothing more.
	Rest Next = "rest"
)

// Reply is the word on an ask.
type Reply struct {
	Next Next `json:"next" enum:"run,replay,look,rest"`
	// Attempt is the one to make, or to look at.
	Attempt        int         `json:"attempt"`
	IdempotencyKey string      `json:"idempotency_key"`
	Since          time.Time   `json:"since,omitzero" doc:"The start of the earliest attempt that is in doubt."`
	State          model.State `json:"state"`
	Basis          string      `json:"basis,omitempty"`
	UpdatedAt      time.Time   `json:"updated_at"`

	Output []byte           `json:"output,omitempty"`
	Flaws  model.OutputInfo `json:"output_flaws,omitzero"`

	Look *Look `json:"look,omitempty"`

	// Variables and FailedOn are for a command and its probe.
	Variables []string `json:"variables,omitempty"`
	FailedOn  []int    `json:"failed_on,omitempty"`
}

// Look asks a caller to wait, then to see whether an attempt's processes are there, and then perhaps to probe.
type Look struct {
	Wait  Millis      `json:"wait_ms"`
	Trace model.Trace `json:"trace"`
	// Epoch and Claim are those that it was dispatched under.
	Epoch int64  `json:"epoch,omitempty"`
	Claim string `json:"claim,omitempty"`
	// Detached means that its owner is done with it, so that only what that started counts.
	Detached bool `json:"detached,omitempty"`
	Probe    bool `json:"probe"`
	// At is the server's time, which a probe is taken to have begun at.
	At   time.Time `json:"at"`
	Busy bool      `json:"busy" doc:"It waits for an attempt that is still running, which may take any time."`
	// Script is the recorded probe, and Call the host's call, if it has such.
	Script   *model.Script   `json:"script,omitempty"`
	AbsentOn []int           `json:"absent_on,omitempty"`
	Call     *model.HostCall `json:"call,omitempty"`
}

// Life is what a caller sees of an attempt's processes. It is empty if they are on another machine.
type Life string

// What can be seen.
const (
	Attended Life = "attended"
	Orphaned Life = "orphaned"
	Dead     Life = "dead"
	// NeverRan is a call that its host declined.
	NeverRan Life = "never_ran"
)

// Seen is the answer to a look.
type Seen struct {
	Attempt int              `json:"attempt" required:"true"`
	At      time.Time        `json:"at" required:"true" doc:"The look's own."`
	Life    Life             `json:"life,omitempty" enum:"attended,orphaned,dead,never_ran"`
	Finding model.Finding    `json:"finding,omitempty" enum:"present,absent,cannot_tell"`
	Detail  string           `json:"detail,omitempty"`
	Output  []byte           `json:"output,omitempty"`
	Flaws   model.OutputInfo `json:"output_flaws,omitzero"`
}

// Looking is a look at an open action that the caller does not mean to run.
type Looking struct {
	Key  string `json:"key" required:"true"`
	Seen *Seen  `json:"seen,omitempty"`
}

// Attending says that an attempt is still running.
type Attending struct {
	Key string `json:"key" required:"true"`
	ID  string `json:"id" required:"true"`
}

// Report is how an attempt ended. It may be sent again.
type Report struct {
	Key       string           `json:"key" required:"true"`
	ID        string           `json:"id" required:"true" doc:"That of the ask."`
	Result    model.Result     `json:"result" required:"true" enum:"succeeded,rejected,not_started,uncertain" doc:"rejected means that it is known not to have happened."`
	Reason    string           `json:"reason,omitempty"`
	ExitCode  int              `json:"exit_code,omitempty"`
	Lingering bool             `json:"lingering,omitempty" doc:"Something that it started may still be running."`
	Output    []byte           `json:"output,omitempty"`
	Flaws     model.OutputInfo `json:"output_flaws,omitzero"`
}

// Reported is how the action stands afterwards.
type Reported struct {
	State model.State `json:"state"`
	// Message says what is known and what to do, unless it is confirmed.
	Message   string `json:"message,omitempty"`
	Retryable bool   `json:"retryable" doc:"Asking again can get it done with no person."`
}
