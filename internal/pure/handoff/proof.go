package handoff

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/backstay/backstay/internal/pure/agenda"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/plain"
)

// Ack is what an agent says of its situation.
type Ack struct {
	Task    string   `json:"task,omitempty"`
	Unknown []string `json:"unknown,omitempty"`
	Digests []string `json:"digests,omitempty"`
}

// Faults lists what is wrong with an acknowledgement, without giving the answers away.
// An action that was settled since the agent was told of it may still be named: settled says which those are.
func (s Situation) Faults(a Ack, settled func(key string) bool) (faults []string) {
	switch right := s.currentTasks(); {
	case slices.Contains(right, a.Task), a.Task == "none" && slices.Contains(right, ""):
	case a.Task == "":
		faults = append(faults, "it names no task")
	default:
		faults = append(faults, strconv.Quote(plain.Clip(a.Task, 100))+" is not the current task")
	}
	unknown := lines(s.inState(model.Unknown), func(a Action) string { return a.Key })
	if n := countMissing(unknown, a.Unknown); n > 0 {
		faults = append(faults, fmt.Sprintf("it leaves out %s", plain.Count(n, "unknown action")))
	}
	for _, key := range a.Unknown {
		if !slices.Contains(unknown, key) && !settled(key) {
			faults = append(faults, strconv.Quote(plain.Clip(key, 100))+" is not an unknown action")
		}
	}
	if digests := s.digests(); countMissing(digests, a.Digests) > 0 {
		faults = append(faults, "it lacks the digest of a task that was handed over")
	}
	return faults
}

func countMissing(wanted, given []string) (n int) {
	for _, w := range wanted {
		if !slices.Contains(given, w) {
			n++
		}
	}
	return n
}

func (s Situation) digests() []string {
	return slices.DeleteFunc(lines(s.Owed, func(d model.Debt) string { return d.Digest }), func(digest string) bool { return digest == "" })
}

// OwedSince is when the latest loss of context was.
func (s Situation) OwedSince() (since time.Time) {
	for _, d := range s.Owed {
		if d.Since.After(since) {
			since = d.Since
		}
	}
	return since
}

// currentTasks are the right answers. There are two where a prompt has opened a
// task since the brief, as the agent is not told that one's id.
func (s Situation) currentTasks() []string {
	since := s.OwedSince()
	briefed := slices.DeleteFunc(slices.Clone(s.Tasks), func(t agenda.Item) bool { return t.Origin == model.OfRequest && t.CreatedAt.After(since) })
	return []string{firstReady(s.Tasks), firstReady(briefed)}
}

func firstReady(tasks []agenda.Item) string {
	if len(tasks) == 0 || !tasks[0].Ready() {
		return ""
	}
	return tasks[0].ID
}

func (s Situation) proofLines() []string {
	if len(s.Owed) == 0 {
		return nil
	}
	command := "backstay ack"
	if firstReady(s.Tasks) != "" {
		command += " --task ID"
	}
	if len(s.inState(model.Unknown)) > 0 {
		command += " --unknown KEY"
	}
	if len(s.digests()) > 0 {
		command += " --digest DIGEST"
	}
	told := []string{"Guarded actions are refused until you show that you have read this. Run, as a command of its own: " + command +
		"\n  ID is the first of the current tasks. Repeat --unknown for each unknown action. If you cannot make sense of this, say so: backstay ack --lost"}
	for _, d := range s.Owed {
		if d.Digest != "" {
			told = append(told, "You were handed "+plain.Line(d.Holder)+", whose digest is "+d.Digest+".")
		}
	}
	return told
}

// Restored says in one sentence what a brief gives back, for the user.
func (s Situation) Restored() string {
	parts := []string{"no open task"}
	if inHand := s.inHand(); len(inHand) > 0 {
		parts[0] = "the task " + taskName(inHand[0])
		if number, _, ok := inHand[0].NextStep(); ok {
			parts[0] += fmt.Sprintf(" at step %d of %d", number, len(inHand[0].Steps))
		}
	}
	for _, count := range []struct {
		n    int
		what string
	}{
		{len(s.Constraints), "constraint"}, {len(s.Said), "earlier prompt"}, {len(s.inState(model.Unknown)), "unknown action"},
		{len(s.inState(model.Confirmed)), "confirmed action"}, {len(s.Notes), "note"}, {len(s.Pages), "memory file"},
	} {
		if count.n > 0 {
			parts = append(parts, plain.Count(count.n, count.what))
		}
	}
	text := "restored from the record: " + strings.Join(parts, ", ") + "."
	if len(s.Unrestored) > 0 {
		text += " Not restored: " + plain.Short(strings.Join(s.Unrestored, " "), 600)
	}
	return text
}

// LossQuestion puts an admitted loss of context before a person.
func (s Situation) LossQuestion(words string) model.Escalation {
	q := model.Escalation{
		Trigger: model.TopicLost, Task: firstReady(s.Tasks), Failure: strings.TrimSuffix("the agent has lost its context, and says that the brief did not bring it back: "+words, ": "),
		Tried:          "it was given what could be " + strings.TrimSuffix(s.Restored(), "."),
		Recommendation: "tell it what it needs, or pause it. Until you answer it goes on, and the ledger still holds repeats back",
		Options: []model.Option{
			{Name: model.Approve, Meaning: "let it go on"}, {Name: model.PauseAgent, Meaning: "pause it until you run backstay resume"}, {Name: model.Reply, Meaning: "tell it what it needs"},
		},
	}
	q.Subject = "lost " + q.Task
	return q
}
