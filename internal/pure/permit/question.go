package permit

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/plain"
)

// Request words a call for the person who must allow it.
func Request(d Demand, needs []Need, call model.Call) model.Escalation {
	q := model.Escalation{
		Trigger: needs[0].Topic, Action: d.Action, Target: d.Target, Call: &call,
		Goal:           "to run " + d.Label(),
		Failure:        "it was held, because " + Because(needs),
		Tried:          "nothing was started",
		Recommendation: "Approve only if you want this exact command to run.",
		Options:        []model.Option{{Name: model.Approve, Meaning: "let this exact call run once"}, {Name: model.Deny, Meaning: "do not run it"}},
	}
	q.Grantable = Grantable(needs)
	switch {
	case q.Trigger == model.TopicScope:
		q.Recommendation = "Deny, unless the task really needs this: it was not meant to do it."
	case q.Trigger == model.TopicConfidence:
		q.Recommendation = "Check the command first, as the agent is unsure of it."
	case d.Doubt != "":
		q.Recommendation = "Deny, unless you know what this text will do: backstay cannot tell."
	}
	return q
}

// Rewritten says which scripts of a call differ from when the same command was last approved. answered is newest first.
func Rewritten(call model.Call, answered []model.Escalation) string {
	for _, q := range answered {
		if q.Call == nil || q.Answer.Option != model.Approve || q.Call.Command != call.Command || q.Call.Folder != call.Folder {
			continue
		}
		changed := slices.DeleteFunc(slices.Sorted(maps.Keys(call.Scripts)), func(path string) bool { return call.Scripts[path] == q.Call.Scripts[path] })
		if len(changed) == 0 {
			break
		}
		return fmt.Sprintf("%s changed after this command was approved in %s", strings.Join(changed, " and "), q.ID)
	}
	return ""
}

// Excess words an action that has reached its limit. per is "an hour" or "a task".
func Excess(d Demand, limit int, per string) model.Escalation {
	return model.Escalation{
		Trigger: model.TopicLimit, Action: d.Action, Target: d.Target,
		Goal:           "to go past a limit; the first call to be stopped was " + d.Label(),
		Failure:        fmt.Sprintf("%s has reached its limit of %d %s", d.Action, limit, per),
		Tried:          "nothing past the limit was started",
		Recommendation: "Look for a loop before you allow more: backstay log",
		Options:        []model.Option{{Name: model.Approve, Meaning: "allow one more " + d.Action + ", whatever its target"}, {Name: model.Deny, Meaning: "keep to the limit"}},
	}
}

// Hold is why a call does not run now.
type Hold struct {
	// Class is model.ErrApproval or model.ErrBreaker.
	Class error
	// Fact says what is so, and Advice what to do about it.
	Fact, Advice string
	// Askable means that a person at the host's own prompt may let it run.
	Askable bool
}

// Banned is the hold on a demand that the rules forbid.
func Banned(d Demand) Hold {
	return Hold{model.ErrApproval, fmt.Sprintf("%s is denied: %s.", d.Label(), Ban(d)), "No approval can change that. Do not try it in another way.", false}
}

// Needed is the hold on a demand before any question is raised.
func Needed(d Demand, needs []Need) Hold {
	return Hold{model.ErrApproval, fmt.Sprintf("%s needs approval: %s.", d.Label(), plain.Short(Because(needs), 600)), "", true}
}

// Exceeded is the hold on a demand past its limit.
func Exceeded(q model.Escalation) Hold {
	return Hold{Class: model.ErrBreaker, Fact: plain.Line(q.Failure) + "."}
}

// On adds to a hold what has become of its question.
func (h Hold) On(q model.Escalation, now time.Time) Hold {
	if q.Answer == nil {
		h.Advice = fmt.Sprintf("A person can allow it within %s with: backstay approve %s\nThen repeat the call unchanged. Do not try it in another way.", plain.Span(q.ExpiresAt.Sub(now)), q.ID)
		return h
	}
	h.Fact = fmt.Sprintf("%s was asked about in %s, and that was %s.", Demand{Action: q.Action, Target: q.Target}.Label(), q.ID, strings.TrimSuffix(Verdict(*q.Answer), "."))
	h.Advice, h.Askable = "It is not asked again. Do not try it in another way.", false
	return h
}

// Verdict says how a question ended, to follow "it was".
func Verdict(a model.Answer) string {
	verdict := "answered " + a.Option
	switch a.Option {
	case model.Approve:
		verdict = "approved"
	case model.Deny:
		verdict = "denied"
	case model.Reply:
		verdict = "answered"
	case model.TimedOut:
		verdict = "not answered in time, which counts as no"
	case model.Withdrawn:
		verdict = "withdrawn"
	}
	if why, repeats := strings.CutPrefix(a.Note, a.By+" resolved it as "+a.Option); repeats { // the note is an action's basis
		verdict, a.Note = "resolved as "+a.Option, strings.TrimPrefix(why, ": ")
	}
	if a.By != "" {
		verdict += " by " + a.By
	}
	if a.Note != "" {
		verdict += ": " + a.Note
	}
	return plain.Short(verdict, 2500)
}
