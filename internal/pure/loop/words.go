package loop

import (
	"fmt"
	"strings"

	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/plain"
)

// String reads after "has made".
func (l Loop) String() string {
	calls := make([]string, len(l.Cycle))
	for i, step := range l.Cycle {
		calls[i] = "`" + plain.Short(step.Text, 120) + "`"
	}
	if len(calls) == 1 {
		return fmt.Sprintf("the call %s %d times in a row, with the same result", calls[0], l.Rounds)
	}
	return fmt.Sprintf("the same %d calls %d times in a row, with the same results: %s", len(calls), l.Rounds, strings.Join(calls, ", "))
}

const advice = "Try something else, or tell the user what holds you up. If you are waiting for something, sleep between calls."

// Nudge is for the agent.
func (l Loop) Nudge() string { return fmt.Sprintf("you have made %s. %s", l, advice) }

// Refusal is for an agent whose call is not run.
func (l Loop) Refusal(question string) string {
	return fmt.Sprintf("this call was not run, as you have made %s. A person has been asked (%s). %s", l, question, advice)
}

// Warning is for an agent whose calls cannot be refused.
func (l Loop) Warning(question string) string {
	return fmt.Sprintf("stop: you have made %s. A person has been asked (%s). %s", l, question, advice)
}

// Question puts a loop before a person.
func (l Loop) Question(conversation string) model.Escalation {
	q := model.Escalation{
		Trigger: model.TopicLoop, Failure: "The agent is in a loop: it has made " + l.String(),
		Tried:          "it was told so, and went on",
		Recommendation: "Mend what it keeps running into, or tell it what to do instead.",
		Options: []model.Option{
			{Name: model.Approve, Meaning: "the repeats are meant, so let them go on"},
			{Name: model.Deny, Meaning: "keep it stopped"},
			{Name: model.Reply, Meaning: "let it go on, and tell it something"},
		},
	}
	q.Subject, q.Conversation = "loop "+conversation, conversation
	return q
}

// Paused is for whoever meets a conversation that is paused.
func Paused(p model.LoopPause) string {
	return fmt.Sprintf("%s is paused, as it went on with a loop after it was told to stop: it made %s.\nA person lets it go on with: backstay resume", plain.Line(p.Conversation), plain.Line(p.Loop))
}
