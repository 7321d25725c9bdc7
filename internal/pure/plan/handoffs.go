package plan

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/backstay/backstay/internal/pure/ladder"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/plain"
)

func (f Facts) handoffs() []Failure {
	all := []Failure{}
	given, taken := f.handovers()
	for _, agent := range slices.Sorted(maps.Keys(given)) {
		all = append(all, Failure{"task-to", "A task that was handed to " + f.quote(agent) + " is dropped, or done twice",
			"Nothing tells this agent how it ends. It stays open in the receiver's `task list`.",
			"It moves in one transaction with its confirmed and unknown actions, and this agent's further actions in it exit 122.", given[agent]})
	}
	for _, agent := range slices.Sorted(maps.Keys(taken)) {
		all = append(all, Failure{"task-from", "A task from " + f.quote(agent) + " arrives without its context",
			either(f.Config.Handoff.Verify, "Actions wait until the agent acknowledges the digest of all that came with it.", "By nothing, as `verify` is off."),
			"The brief has its steps, notes and actions. Probes, undos and approvals stay with the giver, so a person settles an action that came unknown.", taken[agent]})
	}
	for _, l := range f.Config.Ladders {
		all = append(all, f.stepsOut(l)...)
	}
	for _, c := range f.callers() {
		all = append(all, Failure{"ladder-from", "This agent fails as a step of " + f.quote(c.agent) + "'s ladder " + f.quote(c.ladder),
			"By that ladder: an exit code, a timeout or a watcher.", "That ladder goes on, or ends with no result. The step's actions stay in this agent's ledger.", nil})
	}
	if peers := f.peers(); f.Identity != nil && len(f.Config.Identity.Relays)+len(peers) > 0 {
		all = append(all, Failure{"mail", "Mail to " + either(len(peers) > 0, list(f.quoteAll(peers)), "a peer") + " is lost", "By the want of a signed acknowledgement.",
			"It is sent again until it expires, by default in a week, and the reader stores it once. After that, whether it was read is unknown.",
			f.tally("expired batch", model.EventMail, "ran out with no acknowledgement")})
	}
	if b := f.Config.Board; b.Command != "" {
		all = append(all, Failure{"board", "The board " + f.quote(b.Command) + " cannot be read", "It fails, prints a bad entry, or takes over " + exact(b.Patience()) + ".",
			"The last list stands, and `task list` gives its age.", nil})
	}
	return all
}

// handovers counts tasks by the agent at the other end.
func (f Facts) handovers() (given, taken map[string]*Tally) {
	given, taken = map[string]*Tally{}, map[string]*Tally{}
	for _, t := range f.Tasks {
		h := t.Handover
		if h == nil {
			continue
		}
		side, other := taken, h.From
		if t.Status == model.TaskHanded {
			side, other = given, h.To
		}
		if side[other] == nil {
			side[other] = &Tally{Of: "handed task"}
		}
		side[other].add(h.At)
	}
	return given, taken
}

func (f Facts) stepsOut(l ladder.Ladder) (out []Failure) {
	for i, s := range l.Steps {
		if s.Agent == "" {
			continue
		}
		seen := f.tallyIf("failed attempt", model.EventVerdict, func(detail string) bool {
			_, verdict, found := strings.Cut(detail, fmt.Sprintf("step %d (%s) ", i+1, s.How()))
			return found && strings.HasPrefix(detail, l.Name+", ") && !strings.HasPrefix(verdict, "passed")
		})
		out = append(out, Failure{"ladder-to", fmt.Sprintf("%s fails as step %d of the ladder %s", f.quote(s.Agent), i+1, f.quote(l.Name)),
			"By its exit code or its timeout" + when(len(l.Watchers) > 0, ", or by the ladder's watchers") + ".",
			sentences(when(s.Retries > 0, "It gets "+plain.Count(s.Retries, "more attempt")+"."), "The ladder "+afterStep(l, i)+". An unknown action or a wait for approval stops it."), seen})
	}
	return out
}

func afterStep(l ladder.Ladder, i int) string {
	return either(i+1 < len(l.Steps), fmt.Sprintf("goes on with step %d", i+2), "ends with no result")
}

// caller is another agent's ladder that has this one as a step.
type caller struct{ agent, ladder string }

func (f Facts) callers() (callers []caller) {
	for _, agent := range slices.Sorted(maps.Keys(f.Others)) {
		for _, l := range f.Others[agent] {
			if slices.ContainsFunc(l.Steps, func(s ladder.Step) bool { return s.Agent == f.Agent }) {
				callers = append(callers, caller{agent, l.Name})
			}
		}
	}
	return callers
}

func (f Facts) peers() (peers []string) {
	if f.Identity == nil {
		return nil
	}
	for _, id := range f.Config.Identity.Peers {
		peers = append(peers, string(id))
	}
	return slices.Compact(slices.Sorted(slices.Values(append(peers, f.Identity.Peers...))))
}
