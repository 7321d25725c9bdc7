package queue

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/backstay/backstay/internal/pure/plain"
)

// Remark says in one safe line why a task is in its state, and what a person can do about it.
func (t Task) Remark() string {
	switch {
	case t.Question != nil:
		return fmt.Sprintf("a person must answer %s; see: backstay status --agent %s", t.Question.ID, plain.Line(t.Question.Agent))
	case t.State == Held && t.Result != 0:
		return "done, but not to be relied on: held by " + strings.Join(t.HeldBy, ", ")
	case t.State == Held:
		return "held by " + strings.Join(t.HeldBy, ", ")
	case t.State == Running:
		return fmt.Sprintf("try %d by %s", t.Live().Epoch, plain.Line(t.Live().Agent))
	case t.State == Waiting:
		return "after " + strings.Join(t.After, ", ")
	case t.State != Ready:
		return ""
	}
	remark := "for " + plain.Line(t.Route().String())
	if t.OnFallback {
		remark += ", as its fallback"
	}
	if t.Awaits != nil {
		remark += fmt.Sprintf(", once %s of %s is answered", t.Awaits.ID, plain.Line(t.Awaits.Agent))
	}
	return remark
}

// Line is a task in a list.
func (t Task) Line() string {
	line := t.ID + "  " + strconv.Quote(plain.Clip(t.Goal, 80))
	if remark := t.Remark(); remark != "" {
		line += " (" + remark + ")"
	}
	return line
}

// Detail is a task with its texts.
type Detail struct {
	Task
	Input string `json:"input"`
	// Texts holds those of its results, by number.
	Texts map[int]string `json:"texts"`
}

// Text is all that is on record of it.
func (d Detail) Text() string {
	var b strings.Builder
	row := func(label, text string) {
		if text != "" {
			fmt.Fprintf(&b, "  %-10s  %s\n", label, strings.ReplaceAll(plain.Lines(text), "\n", "\n"+strings.Repeat(" ", 14)+"| "))
		}
	}
	fmt.Fprintf(&b, "%s  %s  %s\n", strings.ToUpper(string(d.State)), d.ID, d.Remark())
	row("goal", d.Goal)
	row("priority", string(d.Priority))
	row("after", strings.Join(d.After, ", "))
	row("for", fmt.Sprintf("%s, with %d tries", d.For, d.Limit))
	if !d.Fallback.IsZero() {
		row("fallback", d.Fallback.String())
	}
	for _, c := range d.Constraints {
		row("constraint", c)
	}
	row("input", d.Input)
	row("reopened", d.Reopened)
	for _, try := range d.Tries {
		row("tried", try.Line())
	}
	for _, r := range d.Results {
		row(fmt.Sprintf("result %d", r.Number), d.weightOf(r)+", "+r.Label()+"\n"+d.Texts[r.Number])
	}
	return b.String()
}

func (t Task) weightOf(r Result) (weight string) {
	switch {
	case r.Rejected:
		weight = "rejected"
	case r.Round != t.Round:
		weight = "withdrawn"
	case r.Number != t.Result:
		weight = "evidence"
	case t.State == Done:
		weight = "stands"
	default:
		weight = string(t.State)
	}
	if r.Redacted {
		weight += ", with secrets redacted"
	}
	return weight
}

// Assignment is what the holder of a claim is told.
type Assignment struct {
	Claim         string   `json:"claim"`
	Task          string   `json:"task"`
	Epoch         int64    `json:"epoch"`
	Goal          string   `json:"goal"`
	Constraints   []string `json:"constraints"`
	Input         string   `json:"input"`
	InputRedacted bool     `json:"input_redacted,omitempty"`
	// Results are those of the tasks that it is after.
	Results []Upstream `json:"results"`
	// Earlier are the tries before this one, with why each ended.
	Earlier  []Try  `json:"earlier"`
	Fallback bool   `json:"fallback"`
	Reopened string `json:"reopened,omitempty"`
}

// Upstream is a result that a task is to be made from.
type Upstream struct {
	Task     string `json:"task"`
	Text     string `json:"text"`
	Redacted bool   `json:"redacted,omitempty"`
}

// Lines tells it in a brief, which has the goal and the constraints elsewhere.
func (a *Assignment) Lines() []string {
	if a == nil {
		return nil
	}
	quote := func(text string, redacted bool) string {
		if text = strconv.Quote(plain.Clip(text, 200)); redacted {
			text += " (secrets were redacted)"
		}
		return text
	}
	lines := []string{fmt.Sprintf("You hold %s under the claim %s. See all of it with: backstay queue show %[1]s", a.Task, a.Claim)}
	if a.Fallback {
		lines = append(lines, "You are its fallback, as the earlier tries failed.")
	}
	if a.Reopened != "" {
		lines = append(lines, "It is to be done afresh: "+plain.Short(a.Reopened, 300))
	}
	for _, try := range a.Earlier[max(0, len(a.Earlier)-triesQuoted):] {
		lines = append(lines, fmt.Sprintf("Try %d by %s ended: %s", try.Epoch, plain.Line(try.Agent), strconv.Quote(plain.Clip(try.Outcome(), 300))))
	}
	if a.Input != "" {
		lines = append(lines, "Its input: "+quote(a.Input, a.InputRedacted))
	}
	for _, r := range a.Results {
		lines = append(lines, "The result of "+r.Task+": "+quote(r.Text, r.Redacted))
	}
	return lines
}

// Summary is what a status says of a queue.
type Summary struct {
	// Counts has the unfinished states that any task is in.
	Counts map[State]int `json:"counts"`
	// Tasks are the first few that are disputed, parked, held or running.
	Tasks []Task `json:"tasks"`
}

// Lines gives the counts, then each task.
func (s *Summary) Lines() []string {
	if s == nil {
		return nil
	}
	var counts []string
	for _, state := range Unfinished() {
		if n := s.Counts[state]; n > 0 {
			counts = append(counts, fmt.Sprintf("%d %s", n, state))
		}
	}
	lines := []string{strings.Join(counts, ", ") + ". See them with: backstay queue list"}
	for _, t := range s.Tasks {
		lines = append(lines, string(t.State)+": "+t.Line())
	}
	return lines
}
