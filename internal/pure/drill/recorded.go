package drill

import (
	"slices"
	"strings"
	"time"
)

// Recorded is what is kept of a result. Its texts may quote the agent, so they are data.
type Recorded struct {
	Name       string  `json:"name"`
	Area       Area    `json:"area"`
	Outcome    Outcome `json:"result"`
	Reason     string  `json:"reason,omitempty"`
	Fix        string  `json:"fix,omitempty"`
	RecoveryMS *int64  `json:"recovery_ms"`
	// Duplicated and Lost count effects and data.
	Duplicated int       `json:"duplicated"`
	Lost       int       `json:"lost"`
	Seed       uint32    `json:"seed"`
	At         time.Time `json:"at"`
	// Event is the one in the history that tells of its report.
	Event int64 `json:"event"`
	// Rules is the digest of those that it was run under. Current means that they are the present ones.
	Rules   string `json:"rules"`
	Current bool   `json:"current"`
}

// Failures picks them out.
func Failures(latest []Recorded) []Recorded {
	return slices.DeleteFunc(append([]Recorded{}, latest...), func(r Recorded) bool { return r.Outcome != Failed })
}

// WhyNotGate takes the latest result of each drill, and says why the gate is not passed under the present rules. It is empty if it is.
func WhyNotGate(latest []Recorded) string {
	members := Suites()[0].Drills
	current, ever := map[string]Outcome{}, map[string]Outcome{}
	for _, r := range latest {
		if ever[r.Name] = r.Outcome; r.Current {
			current[r.Name] = r.Outcome
		}
	}
	those := func(o Outcome) string {
		return strings.Join(slices.DeleteFunc(slices.Clone(members), func(name string) bool { return ever[name] != o }), ", ")
	}
	switch untried := those(""); {
	case passesGate(current):
		return ""
	case those(Failed) != "":
		return "the gate has failed, in " + those(Failed)
	case untried == strings.Join(members, ", "):
		return "the gate has never been run"
	case untried != "":
		return "a part of the gate has never been run: " + untried
	case passesGate(ever):
		return "the gate was passed under other rules than those pinned now"
	}
	return "no drill of the gate has applied to this agent"
}
