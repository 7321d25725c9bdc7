package handoff

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/notice"
	"github.com/backstay/backstay/internal/pure/permit"
	"github.com/backstay/backstay/internal/pure/plain"
)

// Headline says in a few safe words what a question is about.
func Headline(q model.Escalation) string {
	what := permit.Demand{Action: q.Action, Target: q.Target}.Label()
	if q.Action == "" && q.Key != "" {
		what = plain.Short(q.Key, 200)
	}
	switch q.Trigger {
	case model.TopicApproval:
		return what + " needs approval"
	case model.TopicScope:
		return what + " is outside its task's scope"
	case model.TopicUnknown:
		return what + " may or may not have happened"
	case model.TopicIrreversible:
		return "an undoing has stopped before " + what
	case model.TopicConfidence:
		if q.Call != nil {
			return "the agent is unsure of " + what
		}
	}
	if q.Trigger == model.TopicQuestion || q.Trigger == model.TopicConfidence {
		return "the agent asks: " + plain.Short(q.Failure, 200)
	}
	return plain.Short(q.Failure, 200)
}

// Facts gives all that a person needs in order to answer. Every door shows these,
// and no text in them can hide or start a line.
func Facts(q model.Escalation) (facts []notice.Field) {
	add := func(label, text string) {
		if text != "" {
			facts = append(facts, notice.Field{Label: label, Text: plain.Exact(text)})
		}
	}
	if c := q.Call; c != nil {
		if max(len(c.Command), len(c.Line)) > model.MaxTextBytes {
			add("Warning", "the command is too long to keep whole, so its end is not shown")
		}
		if slices.ContainsFunc(append([]string{c.Content}, c.Variables...), func(text string) bool { return strings.HasSuffix(text, "…") }) {
			add("Warning", "the content or variable that ends in … may have been cut, and a yes covers all of it")
		}
		add("Command", c.Command)
		add("As part of", c.Line)
		add("With", strings.Join(c.Variables, " "))
		add("Content", c.Content)
		add("Folder", c.Folder)
		for _, path := range slices.Sorted(maps.Keys(c.Scripts)) {
			add("Script", fmt.Sprintf("%s (SHA-256 %.12s)", path, c.Scripts[path]))
		}
	}
	if q.Call == nil || q.Goal != q.Call.Command {
		add("Goal", q.Goal)
	}
	add("Problem", q.Failure)
	if q.Holds {
		add("Holds", strings.TrimSpace(q.Action+" "+q.Target)+", until somebody says yes")
	}
	add("Tried", q.Tried)
	add("Advice", q.Recommendation)
	return facts
}

// Timeout says what becomes of a question that gets no answer.
func Timeout(q model.Escalation, now time.Time) string {
	if q.Trigger == model.TopicUnknown {
		return "it stays unknown, and is not repeated"
	}
	if q.Trigger == model.TopicDecay {
		return "nothing is changed, and the question stays open"
	}
	if q.Trigger == model.TopicConflict {
		return "neither is followed"
	}
	if q.Trigger == model.TopicParked || q.Trigger == model.TopicDispute {
		return "the task and all that is after it go on waiting"
	}
	if q.Trigger == model.TopicLost {
		return "the agent goes on"
	}
	if q.Trigger == model.TopicLoop {
		return "the loop stays stopped"
	}
	if q.Trigger == model.TopicGap {
		return "the gap stays open"
	}
	return "it counts as no in " + plain.Span(q.ExpiresAt.Sub(now))
}

// Command is what a person types to choose an option.
func Command(q model.Escalation, o model.Option) string {
	switch o.Name {
	case model.Approve, model.Deny:
		return "backstay " + o.Name + " " + q.ID
	case model.Reply:
		return "backstay answer " + q.ID + " 'TEXT'"
	}
	return "backstay answer " + q.ID + " " + o.Name
}

// Notice is a question as a notification.
func Notice(q model.Escalation, agent string) notice.Message {
	m := notice.Message{Title: Headline(q), Fields: Facts(q)}
	for _, o := range q.Options {
		m.Fields = append(m.Fields, notice.Field{Label: "Option " + o.Name, Text: plain.Exact(o.Meaning)})
		m.Commands = append(m.Commands, Command(q, o)+" --agent "+agent)
	}
	m.Fields = append(m.Fields, notice.Field{Label: "With no answer", Text: Timeout(q, q.RaisedAt)})
	return m
}

// Question is one for a terminal.
func Question(q model.Escalation, now time.Time) string {
	var b strings.Builder
	kind := "QUESTION"
	if q.Trigger == model.TopicApproval {
		kind = "APPROVAL"
	}
	fmt.Fprintf(&b, "%s  %s  %s\n", kind, q.ID, plain.Exact(Headline(q)))
	for _, f := range Facts(q) {
		fmt.Fprintf(&b, "  %-10s  %s\n", strings.ToLower(f.Label), f.Text)
	}
	fmt.Fprintf(&b, "  %-10s  %s\n", "no answer", Timeout(q, now))
	for _, o := range q.Options {
		fmt.Fprintf(&b, "  %s  # %s\n", Command(q, o), plain.Exact(o.Meaning))
	}
	return b.String()
}

// AnswerLine tells an agent how one of its questions ended.
func AnswerLine(q model.Escalation) string {
	about := Headline(q)
	if q.Call != nil {
		about += ", `" + strings.ReplaceAll(plain.Short(q.Call.Command, 200), "`", "'") + "`"
	}
	return fmt.Sprintf("%s (%s) was %s", q.ID, about, permit.Verdict(*cmp.Or(q.Answer, &model.Answer{Option: model.TimedOut})))
}
