package model

import "time"

// Attempt is one dispatch of an action.
type Attempt struct {
	Number int   `json:"number"`
	Epoch  int64 `json:"epoch,omitempty"`
	// Claim is the one on a queued task that it was made under.
	Claim string `json:"claim,omitempty"`
	// Home is the agent that made it, if that is not the one whose ledger this is.
	Home      int64     `json:"home,omitempty"`
	StartedAt time.Time `json:"started_at"`
	Trace     Trace     `json:"trace"`
	Call      *HostCall `json:"call,omitempty"`
	// Permits are the approvals that it ran under.
	Permits []Permit `json:"permits,omitempty"`
	// Counted means that it, or an earlier try at the same request, counts against a limit.
	Counted bool `json:"counted,omitempty"`
	// Presumed is set if it was never seen, but may have been made in a gap.
	Presumed *Presumption `json:"presumed,omitempty"`
	// Result is empty until the attempt's owner reports one.
	Result   Result `json:"result,omitempty"`
	ExitCode int    `json:"exit_code,omitempty"`
	// Detached means that the owner is done with it, though it may still run.
	Detached bool `json:"detached,omitempty"`
	// Unseen means that it ran where its death cannot be shown.
	Unseen bool `json:"unseen,omitempty"`
	// HeardUntil is how long its owner's last word holds, for those who cannot see its processes.
	HeardUntil time.Time `json:"heard_until,omitzero"`
	// Unfenced means that the last try at raising its fence failed.
	Unfenced bool `json:"unfenced,omitempty"`
	// DeadAt is when it was first seen with nothing left that could still write.
	DeadAt time.Time `json:"dead_at,omitzero"`
	// RetryAt is when its owner means to try again.
	RetryAt time.Time `json:"retry_at,omitzero"`
}

// Result is what an attempt's owner knows when the attempt returns.
type Result string

// The results of an attempt.
const (
	Succeeded  Result = "succeeded"
	Rejected   Result = "rejected" // known not to have happened
	NotStarted Result = "not_started"
	Uncertain  Result = "uncertain"
)

// Outcome is an owner's report on an attempt.
type Outcome struct {
	Result   Result
	ExitCode int
	Reason   string
	// Final rules out a retry: the refusal is permanent, or the caller was stopped.
	Final bool
	// Lingering means that something the attempt started may still be running.
	Lingering  bool
	Output     []byte
	OutputInfo OutputInfo
}

// Trace is how to find out whether an attempt is still alive.
type Trace struct {
	// Owner is the process that will report the result.
	Owner Process `json:"owner,omitzero"`
	Child Process `json:"child,omitzero"`
	// Beacon names a file that stays locked while the attempt has a process.
	Beacon string `json:"beacon,omitempty"`
	// Marker is a NAME=value that the attempt's processes inherit. Where other
	// work shares it, From and Until bound the start times that count.
	Marker string `json:"marker,omitempty"`
	From   uint64 `json:"from,omitempty"`
	Until  uint64 `json:"until,omitempty"`
	// Brand is a mark that a run's processes keep even without their environment.
	Brand uint64 `json:"brand,omitempty"`
	// Remote means that it came through the API.
	Remote bool `json:"remote,omitempty"`
}

// Process identifies one process for good. A PID alone does not: it is reused,
// and means nothing after a reboot or in another container.
type Process struct {
	Host      string `json:"host"`
	Boot      string `json:"boot"`
	Namespace string `json:"ns,omitempty"`
	PID       int    `json:"pid"`
	Start     uint64 `json:"start"`
}

// Life is what can be seen of an attempt's processes.
type Life int

// What can be seen of an attempt.
const (
	Dead     Life = iota
	Attended      // its owner lives and will report
	Orphaned      // it still runs, but nobody will report
	Unseen        // it ran where this process cannot look
)

// Finding is what a probe saw.
type Finding string

// The findings of a probe.
const (
	Present    Finding = "present"
	Absent     Finding = "absent"
	CannotTell Finding = "cannot_tell"
)

// Probe is one look at the outside world.
type Probe struct {
	Finding Finding   `json:"finding"`
	BegunAt time.Time `json:"begun_at"`
	Detail  string    `json:"detail,omitempty"`
}

// Evidence is something learned about an action from outside its normal course.
type Evidence struct {
	At      time.Time `json:"at"`
	Attempt int       `json:"attempt"`
	Source  Source    `json:"source"`
	Finding Finding   `json:"finding"`
	Detail  string    `json:"detail"`
}

// Source says where evidence came from.
type Source string

// The sources of evidence.
const (
	FromProbe      Source = "probe"
	FromLateResult Source = "late_result"
	FromPerson     Source = "person"
	FromAgent      Source = "agent"
)
