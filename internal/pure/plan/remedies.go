package plan

import (
	"fmt"

	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/shell"
)

func (g guard) repeatable() bool { return g.idempotentFor > 0 || g.converges }

func (g guard) retry() string {
	if g.terms.Deny {
		return "It never runs."
	}
	const known = "A known failure may run again."
	lasts := when(g.idempotentFor != model.Forever, ", for "+exact(g.idempotentFor))
	switch {
	case g.unseen:
		return known + " The rest depends on the probe that its caller or a built-in rule brings."
	case g.converges:
		return known + " So may an unknown one, as twice is the same as once."
	case g.idempotentFor > 0 && g.api != "":
		return known + " An unknown one is sent up to three times under its stored key, which the API honours for " + exact(g.idempotentFor) + "."
	case g.idempotentFor > 0:
		return known + " So may an unknown one, under its stored key" + lasts + "."
	case g.probed && g.settle != nil:
		return known + " So may an unknown one, if its probe still misses it " + exact(*g.settle) + " after the attempt died."
	case g.probed:
		return known + " An unknown one may not: its probe can only confirm it."
	}
	return known + " An unknown one may not."
}

func (g guard) fallback(ladders []string) string {
	if g.terms.Deny {
		return "None."
	}
	undo := "It has no undo, so `compensate` stops before it and asks."
	switch {
	case g.unseen:
		undo = ""
	case g.undoable && (g.terms.Irreversible || g.terms.Costly):
		undo = "`compensate` undoes it once a person agrees."
	case g.undoable:
		undo = "`compensate` undoes it."
	}
	return sentences(either(len(ladders) > 0, "After a known failure, "+list(ladders)+".", "The agent is told, and chooses."), undo)
}

// laddersByAction says what follows each step whose own command a rule guards.
func (f Facts) laddersByAction() map[string][]string {
	next := map[string][]string{}
	for _, l := range f.Config.Ladders {
		for i, s := range l.Steps {
			line, err := shell.Parse(s.Command)
			if err != nil || s.Agent != "" {
				continue
			}
			for _, c := range line.Commands {
				if m, found := f.Config.Rules.ForCommand(c); found && !m.Guessed && m.Rule.Action != "" {
					next[m.Rule.Action] = append(next[m.Rule.Action], "the ladder "+f.quote(l.Name)+" "+afterStep(l, i))
				}
			}
		}
	}
	return next
}

func (f Facts) escalation(g guard) string {
	t := g.terms
	if t.Deny {
		return "None: it is refused."
	}
	approval := "It waits for approval or a grant, and " + exact(f.Config.Escalation.Patience()) + " with no answer is a no."
	if f.Config.Modes.Of(model.TopicApproval) == model.HonestFailure {
		approval = "It is denied unless it has a grant."
	}
	unknown := "A person is asked about each unknown one."
	switch {
	case g.converges:
		unknown = "An unknown one needs no person."
	case g.unseen || g.probed || g.repeatable():
		unknown = "A person is asked about an unknown one that nothing settles."
	}
	return sentences(when(t.NeedsApproval(), approval),
		when(t.MaxPerTask > 0, fmt.Sprintf("Past %d in a task it asks.", t.MaxPerTask)), when(t.MaxPerHour > 0, fmt.Sprintf("Past %d in an hour it asks.", t.MaxPerHour)),
		unknown, when(t.SelfResolve, "The agent may settle that itself."))
}

func (g guard) worstCase() string {
	if g.terms.Deny {
		return "It is done in a way that its rule does not match."
	}
	cutOff := "It is cut off, and waits until a person has checked."
	switch {
	case g.unseen:
		cutOff = "It is cut off with no probe, and waits until a person has checked."
	case g.converges:
		cutOff = "It runs again, over what something else has changed since."
	case g.idempotentFor > 0:
		cutOff = "It happens twice, if the service does not honour its key."
	case g.probed && g.settle != nil:
		cutOff = "It happens twice, if it takes over " + exact(*g.settle) + " to show."
	case g.probed:
		cutOff = "It is cut off before it lands, and waits until a person has checked."
	}
	final := g.terms.Irreversible || !g.undoable && !g.unseen
	return sentences(cutOff, when(g.terms.SelfResolve, "The agent may settle it wrongly."),
		when(final && !g.terms.NeedsApproval(), "A wrong one runs unasked, and stands."), when(final && g.terms.NeedsApproval(), "A wrong one that is approved stands."))
}
