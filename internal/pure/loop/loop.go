// Package loop notices an agent that makes the same calls and gets the same results.
// A new call, a new result or a wait between calls ends a loop.
package loop

import (
	"cmp"
	"slices"
	"strings"
	"time"
)

// Level is how far the guard goes.
type Level string

// The levels, from the mildest.
const (
	Off   Level = "off"
	Nudge Level = "nudge"
	Stop  Level = "stop"
	Pause Level = "pause"
)

const (
	// MaxCycle is the most calls that one round may have.
	MaxCycle = 8
	// Refusals is how many of its calls are refused before an agent is paused.
	Refusals = 3
	// slowCall and slowPace are waits for a caller that does not say that it waits. The time between
	// two calls of a model is mostly its thinking, so only a long one counts.
	slowCall, slowPace = 5 * time.Second, time.Minute
	shortestSleep      = time.Second
)

// Settings is the [loop] table.
type Settings struct {
	Guard Level `json:"guard,omitempty"`
	// Repeats is the rounds that get a nudge. Twice as many are stopped.
	Repeats int           `json:"repeats,omitempty"`
	Wait    time.Duration `json:"wait,omitempty"`
	Ignore  []string      `json:"ignore,omitempty"`
}

// WithDefaults fills in what the file leaves out.
func (s Settings) WithDefaults() Settings {
	s.Guard, s.Repeats = cmp.Or(s.Guard, Pause), cmp.Or(s.Repeats, 5)
	return s
}

// Step is one call that has come back. One with no Call is left alone, and ends any loop.
type Step struct {
	Call   uint64 `json:"call"`
	Result uint64 `json:"result"`
	// Text says in a few words what the call was.
	Text string `json:"text"`
	// Sleeps means that it says that it waits, and Scripted that no model's time passes between such calls.
	Sleeps   bool      `json:"sleeps,omitempty"`
	Scripted bool      `json:"scripted,omitempty"`
	Began    time.Time `json:"began"`
	Ended    time.Time `json:"ended"`
}

// Sleeps reports whether a call has a word for waiting in it.
func Sleeps(text string) bool {
	text = strings.ToLower(text)
	return strings.Contains(text, "sleep") || strings.Contains(text, "wait")
}

// Trail is what is kept of one conversation's calls.
type Trail struct {
	// Last holds the latest steps, and Runs, for each length of cycle, how many in a row were the same as the one a round before.
	Last []Step        `json:"last,omitempty"`
	Runs [MaxCycle]int `json:"runs"`
	// Nudged, Refused and Paused say what the agent has been told of this loop, and Question what a person was asked.
	Nudged   bool   `json:"nudged,omitempty"`
	Refused  int    `json:"refused,omitempty"`
	Paused   bool   `json:"paused,omitempty"`
	Question string `json:"question,omitempty"`
	// Reply is what that person said, until the agent has been told.
	Reply string `json:"reply,omitempty"`
	// Allowed holds the calls that a person has let it repeat.
	Allowed []uint64 `json:"allowed,omitempty"`
}

// Loop is a cycle of calls, and how often it has gone round.
type Loop struct {
	Cycle  []Step
	Rounds int
}

// Loop is the one that covers the most calls. It has no rounds if the last call was new.
func (t *Trail) Loop() (l Loop) {
	most := 0
	for i, run := range t.Runs {
		if length := i + 1; run >= length && run+length > most {
			most, l = run+length, Loop{t.Last[len(t.Last)-length:], run/length + 1}
		}
	}
	return l
}

// rested is true of a call that comes well after the last one.
func (t *Trail) rested(s Settings, next Step) bool {
	if len(t.Last) == 0 {
		return false
	}
	gap := next.Began.Sub(t.Last[len(t.Last)-1].Ended)
	if next.Scripted {
		return gap >= cmp.Or(s.Wait, shortestSleep)
	}
	return gap >= max(s.Wait, slowPace)
}

func (t *Trail) waited(s Settings, step Step) bool {
	took := step.Ended.Sub(step.Began)
	return t.rested(s, step) || took >= cmp.Or(s.Wait, slowCall) || step.Sleeps && took >= cmp.Or(s.Wait, shortestSleep)
}

// Forget begins afresh, and keeps only what concerns a person.
func (t *Trail) Forget() {
	*t = Trail{Question: t.Question, Allowed: t.Allowed, Paused: t.Paused, Reply: t.Reply}
}

// Add takes in a step. nudge is true once in each loop, when it is long enough.
func (t *Trail) Add(s Settings, step Step) (l Loop, nudge bool) {
	if step.Call == 0 || t.waited(s, step) || slices.Contains(t.Allowed, step.Call) {
		t.Forget()
	}
	for i := range t.Runs {
		if at := len(t.Last) - 1 - i; at >= 0 && t.Last[at].Call == step.Call && t.Last[at].Result == step.Result {
			t.Runs[i]++
		} else {
			t.Runs[i] = 0
		}
	}
	t.Last = append(t.Last[max(0, len(t.Last)+1-MaxCycle):], step)
	if l = t.Loop(); l.Rounds < s.Repeats {
		t.Nudged, t.Refused = false, 0
		return l, false
	}
	nudge, t.Nudged = !t.Nudged, true
	return l, nudge
}

// Judge says what becomes of a call that is about to be made: Stop, Pause, or "" if it may run.
func (t *Trail) Judge(s Settings, next Step) (Level, Loop) {
	l := t.Loop()
	if s.Guard != Stop && s.Guard != Pause || l.Rounds < 2*s.Repeats || t.rested(s, next) ||
		!slices.ContainsFunc(l.Cycle, func(step Step) bool { return step.Call == next.Call }) {
		return "", l
	}
	allowed := Refusals
	if next.Scripted { // its requests may be on their way together
		allowed *= 10
	}
	t.Last[len(t.Last)-1].Ended = next.Began // or a storm of refused calls would pass for a wait
	if t.Refused++; t.Refused > allowed && s.Guard == Pause {
		return Pause, l
	}
	return Stop, l
}

// Allow leaves the present loop's calls alone from now on.
func (t *Trail) Allow() {
	for _, step := range t.Loop().Cycle {
		t.Allowed = append(t.Allowed[max(0, len(t.Allowed)-4*MaxCycle):], step.Call)
	}
}
