package recovery

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/plain"
)

// Question words an unknown action for the person who must settle it.
func Question(a model.Action) model.Escalation {
	what := a.Spec.Command
	if what == "" {
		what = a.Key
	}
	tried := fmt.Sprintf("%s; ", plain.Count(a.Attempt.Number, "attempt"))
	switch last := a.LastProbe; {
	case last == nil:
		tried += "it has no probe"
	case last.Finding == model.CannotTell:
		tried += "its probe cannot tell: " + last.Detail
	case keyLost(a):
		tried += "its probe did not find it, but the idempotency key to look by is lost"
	case a.Spec.Settle == nil:
		tried += "its probe did not find it, which proves nothing without a settle time"
	default:
		tried += "its probe did not find it, but the attempt cannot be shown to be dead"
	}
	return model.Escalation{
		Trigger: model.TopicUnknown, Key: a.Key, Action: a.Name, Target: a.Target, Task: a.Task, Goal: what, Tried: tried,
		Call: &model.Call{Command: what, Folder: a.Spec.Dir},
		Options: []model.Option{
			{Name: string(model.Confirmed), Meaning: "it happened, so never run it again"},
			{Name: string(model.Failed), Meaning: "it did not happen, so it may run again"},
		},
		Failure:        a.Key + " may or may not have happened: " + a.Basis,
		Recommendation: "Check the outside system, then: " + ResolveCommand(a.Key),
	}
}

// maxFailures bounds the approaches that are kept of one step.
const maxFailures = 5

// AddFailure keeps one failure for each approach, the latest last.
func AddFailure(failures []model.Failure, f model.Failure) []model.Failure {
	failures = slices.DeleteFunc(slices.Clone(failures), func(old model.Failure) bool { return old.Fingerprint == f.Fingerprint })
	return append(failures[max(0, len(failures)+1-maxFailures):], f)
}

// FailedTwice words a step that different approaches have not got past.
func FailedTwice(a model.Action, failures []model.Failure) model.Escalation {
	tried := make([]string, len(failures))
	for i, f := range failures {
		tried[i] = fmt.Sprintf("(%d) %s: %s", i+1, cmp.Or(f.Command, "other input"), f.Basis)
	}
	step := cmp.Or(Label(a), a.Key)
	return model.Escalation{
		Trigger: model.TopicFailedTwice, Key: a.Key, Action: a.Name, Target: a.Target, Task: a.Task,
		Goal:           "to get " + step + " done",
		Failure:        fmt.Sprintf("%s has failed in %d different ways", step, len(failures)),
		Tried:          strings.Join(tried, "; "),
		Recommendation: "The cause is probably not the command. Fix it or say how to go on, rather than let the agent guess.",
		Options: []model.Option{
			{Name: "continue", Meaning: "tell the agent to try again"},
			{Name: "stop", Meaning: "tell the agent to give this step up"},
			{Name: model.Reply, Meaning: "tell it something else"},
		},
	}
}
