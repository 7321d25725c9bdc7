package ladder

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/plain"
)

// State is how far a climb has come.
type State string

// The states.
const (
	Open State = "open"
	// Made has a result of its own work, which a later one may take from the cache. Done has any other.
	Made      State = "made"
	Done      State = "done"
	Exhausted State = "exhausted"
)

// MaxCuts is how often one try may be cut off before that counts as its failure: it may be the cause.
const MaxCuts = 3

// Climb is one use of a ladder.
type Climb struct {
	ID      string `json:"id"`
	Ladder  string `json:"ladder"`
	Key     string `json:"key,omitempty"`
	Subject string `json:"subject"`
	// Shape is a digest of the steps, by which a changed ladder is begun again.
	Shape string `json:"shape"`
	State State  `json:"state"`
	// Task owns its actions, and Parent is its caller's.
	Task   string `json:"task"`
	Parent string `json:"parent,omitempty"`
	// Event is where it began in the history, and Saved the checkpoint of how the workspace was then.
	Event int64  `json:"event"`
	Saved string `json:"saved,omitempty"`
	// Owner is zero while nobody works on it.
	Owner model.Trace `json:"owner,omitzero"`
	Place
	Verdicts []Verdict `json:"verdicts,omitempty"`
	Result   *Result   `json:"result,omitempty"`
}

// Place is the try that is under way, or next.
type Place struct {
	// Step and Retry count from 0.
	Step  int `json:"step"`
	Retry int `json:"retry,omitempty"`
	// Prepared means that what comes before the step is done: its compensation and its rollback.
	Prepared bool `json:"prepared,omitempty"`
	// Since is the event at which the try began. Running means that it has not been seen to end.
	Since   int64 `json:"since,omitempty"`
	Running bool  `json:"running,omitempty"`
	Cuts    int   `json:"cuts,omitempty"`
	// Pieces are the outputs so far, of each part or of the whole.
	Pieces   [][]byte `json:"pieces,omitempty"`
	Question string   `json:"question,omitempty"`
}

// Verdict is what became of one try.
type Verdict struct {
	// Step and Try count from 1.
	Step   int    `json:"step"`
	Try    int    `json:"try"`
	How    string `json:"how"`
	Tier   Tier   `json:"tier"`
	Passed bool   `json:"passed"`
	// Watcher is the one that rejected its output. It is empty if there was none to look at.
	Watcher string `json:"watcher,omitempty"`
	Why     string `json:"why,omitempty"`
}

func (v Verdict) String() string {
	what := fmt.Sprintf("step %d (%s)", v.Step, v.How)
	if v.Try > 1 {
		what = fmt.Sprintf("try %d of %s", v.Try, what)
	}
	switch {
	case v.Passed:
		return strings.TrimSuffix(what+" passed: "+v.Why, ": ")
	case v.Watcher != "":
		return fmt.Sprintf("%s was rejected by the %s watcher: %s", what, v.Watcher, v.Why)
	}
	return what + " failed: " + v.Why
}

// Result is what a ladder gives.
type Result struct {
	Tier Tier `json:"tier"`
	// Reason says what made it, and why nothing better did.
	Reason string    `json:"reason"`
	At     time.Time `json:"at"`
	Output []byte    `json:"output"`
	// Redacted means that the stored output is not the one that was made.
	Redacted bool `json:"redacted,omitempty"`
	// Cached means that an earlier climb made it, At that time.
	Cached bool `json:"cached,omitempty"`
}

// Failures are the verdicts that did not pass.
func (c *Climb) Failures() []Verdict {
	return slices.DeleteFunc(slices.Clone(c.Verdicts), func(v Verdict) bool { return v.Passed })
}

// Why is why the last try failed, or "". A cache that had nothing says nothing of the work.
func (c *Climb) Why(l Ladder) string {
	for _, v := range slices.Backward(c.Failures()) {
		if v.Step > len(l.Steps) || l.Steps[v.Step-1].Cache == 0 {
			return v.String()
		}
	}
	return ""
}

// Tried lists the failures, with the first and the latest if there are many.
func (c *Climb) Tried() string {
	const most = 6
	var lines []string
	for _, v := range c.Failures() {
		lines = append(lines, v.String())
	}
	if len(lines) > most {
		lines = slices.Concat(lines[:1], []string{fmt.Sprintf("%d more failed", len(lines)-most)}, lines[len(lines)-most+1:])
	}
	return strings.Join(lines, "; ")
}

// Reason words a result that a step has made.
func (c *Climb) Reason(how string) string {
	reason := fmt.Sprintf("it is from step %d (%s)", c.Step+1, how)
	if tried := c.Tried(); tried != "" {
		reason += ", as " + tried
	}
	return plain.Line(reason)
}

// Fail moves on to the next try, or the next step.
func (c *Climb) Fail(s Step) {
	if c.Retry < s.Retries {
		c.Place = Place{Step: c.Step, Retry: c.Retry + 1, Prepared: true}
	} else {
		c.Place = Place{Step: c.Step + 1}
	}
}
