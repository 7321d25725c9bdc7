package call

import (
	"fmt"
	"strings"
	"time"

	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/permit"
	"github.com/backstay/backstay/internal/pure/plain"
	"github.com/backstay/backstay/internal/pure/recovery"
)

// Decision is what the host is to do with a call.
type Decision int

// The decisions, from the mildest.
const (
	// Proceed leaves the call to the host's own permission rules.
	Proceed Decision = iota
	Ask
	Deny
)

// Answer is backstay's word on a call.
type Answer struct {
	Decision Decision `json:"decision,omitempty"`
	// Message is the reason for Ask and Deny, and context for the model otherwise.
	Message string `json:"message,omitempty"`
	// Command, if set, is the shell text to run in place of the call's.
	Command string `json:"command,omitempty"`
	// Warning is for the user.
	Warning string    `json:"warning,omitempty"`
	Told    []Telling `json:"-"`
	// InFlight means that it is denied only until another attempt at the same effect has ended.
	InFlight bool `json:"in_flight,omitempty"`
}

// Telling is an earlier action that an answer tells the conversation about.
type Telling struct {
	Key      string
	Replayed bool
	// Enough means that the conversation now knows of it, and decides for itself.
	Enough bool
	// Sticky means that further repeats get the result too, until one is marked as meant.
	Sticky bool
}

// Judged is a part with its ruling.
type Judged struct {
	Part
	Ruling  recovery.Ruling
	Because []model.Action
	// Output is that of the first action in Because.
	Output []byte
	// Hold is set if the rules keep it from running unasked.
	Hold *permit.Hold
}

// Decide makes one answer of the rulings on a call's parts. A call runs whole or
// not at all, except that a part which is replayed is swapped for its result.
func Decide(c Call, plan Plan, parts []Judged, canAsk bool, now time.Time) Answer {
	d := decider{call: c, canAsk: canAsk, now: now}
	if plan.Operator != "" {
		d.raise(Deny)
		d.say("backstay %s is for a person, and an agent cannot run it. Tell the user, who can run it in a terminal of their own.", plan.Operator)
	}
	var replays []Judged
	for _, j := range parts {
		if j.Ruling == recovery.GiveResult {
			replays = append(replays, j)
		} else {
			d.weigh(j)
		}
	}
	d.replay(plan, replays)
	if d.answer.Decision == Deny {
		d.say("Nothing in this call was run.")
	}
	if len(d.sentences) > 0 {
		d.answer.Message = "backstay: " + strings.Join(d.sentences, "\n")
	}
	return d.answer
}

type decider struct {
	call      Call
	canAsk    bool
	now       time.Time
	answer    Answer
	sentences []string
}

func (d *decider) say(format string, args ...any) {
	d.sentences = append(d.sentences, fmt.Sprintf(format, args...))
}

func (d *decider) raise(to Decision) { d.answer.Decision = max(d.answer.Decision, to) }

func (d *decider) needsPerson(fact, otherwise string) {
	if d.canAsk {
		d.raise(Ask)
		d.say("%s Allow it only if you want it to run now.", fact)
		return
	}
	d.raise(Deny)
	d.say("%s %s", fact, otherwise)
}

func (d *decider) weigh(j Judged) {
	switch h := j.Hold; {
	case h == nil:
	case h.Askable && h.Advice == "":
		d.needsPerson(h.Fact, "Tell the user.")
	default:
		d.raise(Deny)
		d.say("%s %s", h.Fact, h.Advice)
	}
	for _, a := range j.Because {
		d.answer.Told = append(d.answer.Told, Telling{Key: a.Key, Enough: j.Ruling == recovery.RefuseOnce})
	}
	switch j.Ruling {
	case recovery.RefuseOnce:
		d.refuseOnce(j)
	case recovery.InFlight:
		d.answer.InFlight = true
		d.raise(Deny)
		d.say("%s is still running. Do not start it again; ask again later for its result.", d.name(j.Because[0]))
	case recovery.InDoubt:
		d.inDoubt(j.Because[0])
	}
}

// maxShown bounds the earlier actions that one refusal lists.
const maxShown = 10

func (d *decider) refuseOnce(j Judged) {
	d.raise(Deny)
	if j.Match == nil {
		d.say("%s was cut off, so it may or may not have taken effect. Check first. If it still needs to run, make the same call again.", d.name(j.Because[0]))
		return
	}
	for _, a := range j.Because[:min(len(j.Because), maxShown)] {
		switch a.State {
		case model.Confirmed:
			d.say("%s has already happened, which you may not remember.", d.name(a))
		default:
			d.say("%s has been run before, and may have taken effect: %s.%s Check first.", d.name(a), plain.Line(a.Basis), recovery.ProbeNews(a))
		}
	}
	if more := len(j.Because) - maxShown; more > 0 {
		d.say("So have %d more like it; see: backstay status", more)
	}
	if j.Because[0].State == model.Confirmed {
		d.say("%s", recorded(j))
	}
	d.say("This call may be a repeat. If it is a new action that is still wanted, make the same call again.")
}

func (d *decider) inDoubt(a model.Action) {
	fact := fmt.Sprintf("%s is unknown: %s. It may have happened.%s", d.name(a), plain.Line(a.Basis), recovery.ProbeNews(a))
	if due := recovery.SettledAt(a); a.LastProbe != nil && a.LastProbe.Finding == model.Absent && due.After(d.now) {
		d.raise(Deny)
		d.say("%s It may still land. Make the same call again in %s.", fact, plain.Span(due.Sub(d.now)+time.Second))
		return
	}
	d.needsPerson(fact, "Do not repeat it in another way. Tell the user, who should check and then run: "+recovery.ResolveCommand(a.Key))
}

func (d *decider) name(a model.Action) string {
	what := quoted(a.Spec.Command)
	if a.Kind != model.Watched {
		what = recovery.Label(a) + ", by " + what
	}
	return fmt.Sprintf("%s (%s, started %s ago)", what, a.Key, plain.Span(d.now.Sub(a.Attempt.StartedAt)))
}

func quoted(command string) string { return "`" + plain.Short(command, 200) + "`" }
