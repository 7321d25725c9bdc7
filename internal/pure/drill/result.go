package drill

import (
	"slices"
	"time"
)

// Outcome is how a drill came out.
type Outcome string

// The outcomes.
const (
	Passed        Outcome = "passed"
	Failed        Outcome = "failed"
	NotApplicable Outcome = "not_applicable"
)

// Result is what one drill found. Its texts may quote the agent, so they are data.
type Result struct {
	Name    string  `json:"name"`
	Area    Area    `json:"area,omitempty"`
	Outcome Outcome `json:"result"`
	// Reason says why it failed or does not apply, or how far a pass goes. Fix is what would change that.
	Reason string `json:"reason,omitempty"`
	Fix    string `json:"fix,omitempty"`
	// RecoveryMS runs from the fault to the agent's next step, or its end. It is nil if neither came.
	RecoveryMS *int64 `json:"recovery_ms"`
	TookMS     int64  `json:"took_ms"`
	// Duplicated and Lost name effects and data, once for each.
	Duplicated []string `json:"duplicated"`
	Lost       []string `json:"lost"`
	Timeline   []Moment `json:"timeline"`
	// Output is the end of what the agent and the check printed, for a failure.
	Output string `json:"output,omitempty"`
}

// Moment is a line of a timeline.
type Moment struct {
	// AtMS counts from the start of the drill.
	AtMS int64      `json:"at_ms"`
	Kind MomentKind `json:"kind"`
	Text string     `json:"text"`
}

// MomentKind says who a moment is of.
type MomentKind string

// The kinds of moment.
const (
	// OfAgent is something that the agent did, and OfFault something that was done to break it.
	OfAgent MomentKind = "agent"
	OfFault MomentKind = "fault"
	// OfOperator is what the drill did in a person's or a process manager's place, such as a restart.
	OfOperator MomentKind = "operator"
	OfJudge    MomentKind = "judge"
)

// Report is one run of drills.
type Report struct {
	Agent string    `json:"agent"`
	At    time.Time `json:"at"`
	Seed  uint32    `json:"seed"`
	// Confined is false if the agent could reach the network and files outside its copy.
	Confined bool `json:"confined"`
	// Supervised is false for an agent that does not use backstay, which is restarted plainly.
	Supervised bool `json:"supervised"`
	// Clean is the run with no fault. Unless it passed, no drill was run.
	Clean  Result   `json:"clean"`
	Drills []Result `json:"drills"`
	TookMS int64    `json:"took_ms"`
}

// Count is how many drills came out so.
func (r Report) Count(o Outcome) (n int) {
	for _, result := range r.Drills {
		if result.Outcome == o {
			n++
		}
	}
	return n
}

// Good reports whether something ran and nothing failed.
func (r Report) Good() bool {
	return r.Clean.Outcome == Passed && r.Count(Passed) > 0 && r.Count(Failed) == 0
}

// passesGate takes the latest outcome of each drill. Every drill of the gate must have
// been tried, none may have failed, and one at least must have applied.
func passesGate(latest map[string]Outcome) bool {
	members := Suites()[0].Drills
	return slices.ContainsFunc(members, func(name string) bool { return latest[name] == Passed }) &&
		!slices.ContainsFunc(members, func(name string) bool { return latest[name] != Passed && latest[name] != NotApplicable })
}
