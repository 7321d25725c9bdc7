// Package permit decides, from recorded facts alone, whether an effect needs a
// person's word and whether a grant gives it. A grant is never read more widely
// than it was written.
package permit

import (
	"fmt"
	"slices"
	"strings"

	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/plain"
	"github.com/backstay/backstay/internal/pure/policy"
)

// The actions of demands that no rule names.
const (
	Unmatched  = "unmatched"
	Unreadable = "unreadable"
	// Unnamed is that of a rule with no action. Its target is the call itself.
	Unnamed = "unnamed"
)

// Demand is one effect that a call wants to make.
type Demand struct {
	Action, Target string
	policy.Terms
	// Doubt says why only an approval of its exact text will do.
	Doubt string
	// Forward effects further a task, so its scope binds them. An undo does not.
	Forward bool
	// Alone means that the call's outcome is this effect's, so that a call which
	// failed has not made it.
	Alone      bool
	Confidence *float64
}

// Label names the effect in one safe line.
func (d Demand) Label() string {
	switch d.Action {
	case "":
		return "this call"
	case Unnamed:
		return "`" + plain.Exact(plain.Clip(d.Target, 200)) + "`"
	case Unmatched:
		return plain.Exact(plain.Short(d.Target, 120))
	case Unreadable:
		return "this line"
	}
	return plain.Exact(plain.Short(d.Action+" "+d.Target, 200))
}

// Facts are what the record adds to a demand.
type Facts struct {
	// Tasks are all those whose scope binds the call.
	Tasks     []model.Task
	Threshold float64
	// HeldBy is a question on this action that has not had a yes.
	HeldBy *model.Escalation
}

// Need is one reason to ask a person.
type Need struct {
	Topic model.Topic
	Why   string
	// Grantable means that a grant for the action and target meets it. Any other
	// need is met only by an approval of the exact call.
	Grantable bool
}

// Needs lists why a demand cannot run unasked, the weightiest first.
func Needs(d Demand, f Facts) (needs []Need) {
	if failpoint.Off(failpoint.Approval) {
		return nil
	}
	if i := slices.IndexFunc(f.Tasks, func(t model.Task) bool { return !inScope(t.Scope, d) }); i >= 0 && d.Forward {
		t := f.Tasks[i]
		needs = append(needs, Need{model.TopicScope, fmt.Sprintf("it is outside the scope of task %s (%s)", t.ID, strings.Join(t.Scope, ", ")), false})
	}
	if d.Confidence != nil && *d.Confidence < f.Threshold {
		needs = append(needs, Need{model.TopicConfidence, fmt.Sprintf("the agent's confidence is %.2g, under the threshold of %.2g", *d.Confidence, f.Threshold), false})
	}
	if d.Doubt != "" {
		needs = append(needs, Need{model.TopicApproval, d.Doubt, false})
	}
	if d.NeedsApproval() {
		needs = append(needs, Need{model.TopicApproval, d.ruleReason(), true})
	}
	if q := f.HeldBy; q != nil {
		needs = append(needs, Need{model.TopicApproval, "the agent asked about it in " + q.ID + ", and nobody has said yes", true})
	}
	return needs
}

func (d Demand) ruleReason() string {
	why := "its rule requires approval"
	switch {
	case d.Irreversible:
		why = "it is irreversible"
	case d.Action == Unmatched:
		why = "no rule allows it"
	}
	if d.Reason != "" {
		why += " (" + d.Reason + ")"
	}
	return why
}

// Grantable reports whether a grant for the action and target meets every need.
func Grantable(needs []Need) bool {
	return !slices.ContainsFunc(needs, func(n Need) bool { return !n.Grantable })
}

// Because joins the needs into one clause.
func Because(needs []Need) string {
	whys := make([]string, len(needs))
	for i, n := range needs {
		whys[i] = n.Why
	}
	return strings.Join(whys, "; ")
}

// Ban words a demand that the rules forbid outright.
func Ban(d Demand) string {
	why := "a rule forbids it"
	if d.Action == Unmatched {
		why = "no rule allows it"
	}
	if d.Reason != "" {
		why += " (" + d.Reason + ")"
	}
	return why
}
