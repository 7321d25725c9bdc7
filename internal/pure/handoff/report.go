package handoff

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/plain"
)

// Report says what has worked in a task and what has not.
type Report struct {
	// Task is nil for a report on one action.
	Task *model.Task `json:"task"`
	// Steps are newest first, the order in which they would be undone.
	Steps []Step `json:"steps"`
	// More means that the task has too many steps to list.
	More bool `json:"more,omitempty"`
}

// Step is an action of a task, with what a compensation would do about it.
type Step struct {
	Action
	Undo string `json:"undo,omitempty"`
	// UndoState is set if the undo was tried and is not confirmed.
	UndoState model.State `json:"undo_state,omitempty"`
	// Barrier says why a compensation would stop here, and CrossedBy who let it go on.
	Barrier   string `json:"barrier,omitempty"`
	CrossedBy string `json:"crossed_by,omitempty"`
}

// The outcomes that a report groups its steps by.
const (
	worked  = "Worked"
	undone  = "Undone"
	unsure  = "Unknown"
	notDone = "Did not happen"
	// unproved steps ran to their end, so they leave no task half done.
	unproved = "Ran, with no proof"
)

// groups leaves out a failed try at something that a later one got done.
func (r Report) groups() map[string][]string {
	groups, done := map[string][]string{}, map[[2]string]bool{}
	for _, s := range r.Steps {
		effect, group := [2]string{s.Action.Action, s.Target}, notDone
		switch {
		case s.UndoState.Open():
			group = unsure
		case s.State == model.Confirmed:
			group, done[effect] = worked, s.Action.Action != ""
		case s.State == model.Compensated:
			group = undone
		case s.State.Open():
			group = unsure
		case s.State == model.Ended:
			group = unproved
		case done[effect] || s.Declined:
			continue
		}
		name := s.Key
		if s.Kind == model.Guarded {
			name = s.what(80)
		}
		groups[group] = append(groups[group], name)
	}
	for _, names := range groups {
		slices.Reverse(names)
	}
	return groups
}

// Standing counts the effects that are in the world, or may be.
func (r Report) Standing() int {
	groups := r.groups()
	return len(groups[worked]) + len(groups[unsure]) + len(groups[unproved])
}

// Undone counts the effects that were reversed.
func (r Report) Undone() int { return len(r.groups()[undone]) }

// Unfinished reports whether some step is unknown or did not happen.
func (r Report) Unfinished() bool {
	groups := r.groups()
	return len(groups[unsure])+len(groups[notDone]) > 0
}

// InDoubt reports whether some step is unknown.
func (r Report) InDoubt() bool { return len(r.groups()[unsure]) > 0 }

// NotDone names the steps that did not happen.
func (r Report) NotDone() []string { return r.groups()[notDone] }

// Fields gives each group's label and its steps in turn.
func (r Report) Fields() (fields []string) {
	const mostNamed = 10
	groups := r.groups()
	for _, label := range []string{worked, undone, unproved, unsure, notDone} {
		names := groups[label]
		if len(names) > mostNamed {
			names = append(names[:mostNamed], fmt.Sprintf("and %d more", len(names)-mostNamed))
		}
		if len(names) > 0 {
			fields = append(fields, label, strings.Join(names, ", "))
		}
	}
	return fields
}

// Summary is the groups in one safe line.
func (r Report) Summary() string {
	var parts []string
	for pair := range slices.Chunk(r.Fields(), 2) {
		parts = append(parts, strings.ToLower(pair[0])+": "+pair[1])
	}
	return plain.Line(cmp.Or(strings.Join(parts, "; "), "it has no actions"))
}

// Text lists the steps in the order in which they were taken.
func (r Report) Text() string {
	steps := slices.Clone(r.Steps)
	slices.Reverse(steps)
	return r.table(steps, func(s Step) (string, string) {
		switch {
		case s.UndoState != "":
			return string(s.State), "its undo is " + string(s.UndoState)
		case s.CrossedBy != "" && s.Undo == "":
			return string(s.State), "left standing, as " + s.CrossedBy + " agreed"
		case s.State == model.Confirmed:
			return string(s.State), s.what(100)
		}
		return string(s.State), s.Basis
	})
}

// Plan lists what a compensation would do, in its order.
func (r Report) Plan() string {
	return r.table(r.Steps, func(s Step) (string, string) {
		switch {
		case s.State.Open():
			return "settle", "it is " + string(s.State) + ", and nothing is undone until that is settled"
		case s.State == model.Ended:
			return "leave", "it may have taken effect; check it by hand"
		case s.State != model.Confirmed:
			return "skip", "it is " + string(s.State)
		case s.Barrier != "" && s.Undo != "":
			return "ask", s.Barrier + "; if a person agrees: " + s.Undo
		case s.Barrier != "":
			return "ask", s.Barrier + "; if a person agrees, it is left standing"
		case s.Undo == "":
			return "leave", s.CrossedBy + " agreed to leave it standing"
		case s.UndoState.Open():
			return "settle", "its undo is " + string(s.UndoState)
		}
		return "undo", s.Undo
	})
}

func (r Report) table(steps []Step, row func(Step) (word, detail string)) string {
	var b strings.Builder
	if r.Task != nil {
		b.WriteString(TaskLine(*r.Task) + "\n")
	}
	table := tabwriter.NewWriter(&b, 0, 0, 2, ' ', 0)
	for _, s := range steps {
		word, detail := row(s)
		fmt.Fprintf(table, "  %s\t%s\t%s\n", word, plain.Line(s.Key), plain.Short(detail, 300))
	}
	_ = table.Flush()
	if r.More {
		b.WriteString("  and more; see: backstay log\n")
	}
	return b.String()
}

// TaskLine is a task in one safe line.
func TaskLine(t model.Task) string {
	status := string(t.Status)
	if t.Undoing {
		status = "being undone"
	}
	line := strings.TrimSpace(fmt.Sprintf("%s  %s  %s", plain.Line(t.ID), status, plain.Short(t.Goal, 200)))
	if t.Parent != "" {
		line += " (under " + plain.Line(t.Parent) + ")"
	}
	if len(t.Scope) > 0 {
		line += " (scope: " + plain.Line(strings.Join(t.Scope, ", ")) + ")"
	}
	return line
}
