package plan

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/backstay/backstay/internal/pure/builtin"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/policy"
	"github.com/backstay/backstay/internal/pure/shell"
)

// dormantAfter is longer than a month, so that monthly work stays in sight.
const dormantAfter = 35 * 24 * time.Hour

// Source is what an action is known from.
type Source string

// The sources.
const (
	FromRule    Source = "rule"
	FromAPI     Source = "api"
	FromBuiltin Source = "built-in"
	FromRecord  Source = "record"
)

// Action is what happens when one kind of effect goes wrong.
type Action struct {
	Name   string `json:"name"`
	Source Source `json:"source"`
	// Calls says which calls it is, where the name does not.
	Calls      string `json:"calls,omitempty"`
	Retry      string `json:"retry"`
	Fallback   string `json:"fallback"`
	Escalation string `json:"escalation"`
	WorstCase  string `json:"worst_case"`
	Seen       Use    `json:"seen"`

	guard
}

// guard is all that protects an action.
type guard struct {
	terms              policy.Terms
	probed, undoable   bool
	settle             *time.Duration
	idempotentFor      time.Duration
	converges, builtIn bool
	// api is the one that it is a request to.
	api string
	// unseen means that its callers bring the probe and the undo, and that the record shows none of them.
	unseen bool
	// dormant means that only the record knows it, and has not seen it for long. It makes no hole, as nothing could close that.
	dormant bool
}

func (f Facts) actions() []Action {
	uses, all := f.uses(), []Action{}
	covered := map[group]bool{}
	for _, r := range f.Config.Rules {
		if r.Action == "" {
			continue
		}
		g := group{name: r.Action}
		a := f.ofRule(r, uses[g])
		if newest := a.Seen.newest; newest != nil {
			covered[g] = covered[g] || either(r.ByName, r.Target == "" || r.Target == newest.Target, newest.Spec.Builtin == nil)
		}
		all = append(all, a)
	}
	for _, api := range f.Config.APIs {
		all = append(all, Action{Name: api.Name, Source: FromAPI, Calls: "writes that no rule names", Seen: uses[group{name: api.Name, api: true}],
			guard: guard{terms: f.unmatchedTerms(), api: api.Name, idempotentFor: api.IdempotentFor}})
	}
	for _, g := range slices.SortedFunc(maps.Keys(uses), func(a, b group) int {
		return cmp.Or(uses[b].Count-uses[a].Count, cmp.Compare(uses[b].newest.ID, uses[a].newest.ID))
	}) {
		if a, current := f.ofRecord(g, uses[g]); current && !covered[g] {
			all = append(all, a)
		}
	}
	ladders := f.laddersByAction()
	for i := range all {
		a := &all[i]
		a.Retry, a.Fallback, a.Escalation, a.WorstCase = a.retry(), a.fallback(ladders[a.Name]), f.escalation(a.guard), a.worstCase()
		a.Name = f.shown(a.Name)
	}
	return all
}

func (f Facts) ofRule(r policy.Rule, use Use) Action {
	a := Action{Name: r.Action, Source: FromRule, Calls: f.quote(r.Match + r.Tool), Seen: use, guard: guard{
		terms: r.Terms, probed: r.Probe != "" || r.ProbeTool != nil, undoable: r.Undo != "" || r.UndoTool != nil, settle: r.Settle,
	}}
	if api := f.Config.APINamed(r.API()); api != nil {
		a.api, a.idempotentFor = api.Name, api.IdempotentFor
	}
	if r.ByName {
		a.Calls, a.unseen = "calls that name it"+when(r.Target != "", ", for "+f.quote(r.Target)), use.newest == nil
		if terms, applies := builtin.Terms(f.Config.Policy(), r.Action, r.Target); applies && slices.Contains(builtin.Actions(), r.Action) {
			a.terms = terms
		}
	}
	if use.newest != nil && (r.ByName || use.newest.Kind == model.Keyed) {
		a.take(use.newest.Spec)
	}
	if use.newest != nil && r.ByName && (r.Target == "" || r.Target == use.newest.Target) {
		f.bind(&a.guard, use.newest)
	}
	return a
}

// take adds what a caller or a built-in rule gave. What a pinned rule gave may since have been taken out of it.
func (g *guard) take(s model.Spec) {
	given := func(script *model.Script) bool {
		return script != nil && (!script.Ruled || script.Look != nil || s.Builtin != nil)
	}
	if given(s.Probe) && !g.probed {
		g.probed, g.settle = true, s.Settle
	}
	g.undoable = g.undoable || given(s.Undo) || s.Builtin != nil && s.Builtin.Undo != nil
	g.idempotentFor, g.converges, g.builtIn = cmp.Or(g.idempotentFor, s.IdempotentFor), s.Resumable(), s.Builtin != nil
	g.terms.Costly = g.terms.Costly || s.Costly && g.builtIn
}

// ofRecord goes by the newest use, so that a hole closes once its caller is mended.
// An action is not current if its rule is gone, or if a rule now gives its command a name.
func (f Facts) ofRecord(g group, use Use) (a Action, current bool) {
	newest := use.newest
	a = Action{Name: cmp.Or(g.name, "unnamed"), Source: FromRecord, Calls: "keyed" + when(g.unnamed, ", with no action name"), Seen: use}
	a.dormant = f.Now.Sub(newest.UpdatedAt) > dormantAfter
	a.terms, _ = f.Config.Rules.ForName(newest.Name, newest.Target)
	if current = newest.Kind == model.Keyed; newest.Spec.Builtin != nil {
		a.Source, a.Calls = FromBuiltin, "built-in rule"
		a.terms, current = builtin.Terms(f.Config.Policy(), newest.Name, newest.Target)
	}
	a.take(newest.Spec)
	return a, !f.bind(&a.guard, newest) && current
}

// bind adds the terms that a keyed action's command and flags would now meet, beside those of its name.
// It reports whether a rule of the user's would name the command.
func (f Facts) bind(g *guard, a *model.Action) (renamed bool) {
	keyed := a.Kind == model.Keyed
	g.terms.Irreversible = g.terms.Irreversible || keyed && a.Spec.Irreversible
	line, err := shell.Parse(a.Spec.Command)
	if err != nil || a.Spec.Dir == "" { // a program's own action has no command line
		return false
	}
	for i, c := range line.Commands {
		m, found := f.Config.Rules.ForCommand(c)
		if found && m.Rule.Action != "" && !m.Guessed {
			return true
		}
		if !found {
			m, found = builtin.ForCommand(f.Config.Policy(), line, a.Spec.Command, i, nil)
		}
		if !found && !c.ReadOnly() {
			m.Rule.Terms = f.unmatchedTerms()
		}
		if keyed {
			g.terms.Approve, g.terms.Deny = g.terms.Approve || m.Rule.NeedsApproval(), g.terms.Deny || m.Rule.Deny
		}
	}
	return false
}

func (f Facts) unmatchedTerms() policy.Terms {
	return policy.Terms{Approve: f.Config.Agent.Unmatched == policy.ApproveAll, Deny: f.Config.Agent.Unmatched == policy.DenyAll}
}

func (f Facts) unmatched() string {
	var denied []string
	for _, r := range f.Config.Rules {
		if r.Action == "" && r.Deny {
			denied = append(denied, f.quote(r.Match+r.Tool))
		}
	}
	rest := "is only watched: if it is cut off, its first repeat is refused, and nothing probes or undoes it."
	if terms := f.unmatchedTerms(); terms.Gated() {
		rest = either(terms.Deny, "is denied", "needs approval") + ", unless a rule allows it."
	}
	return sentences(when(len(denied) > 0, "Rules deny "+list(denied)+"."),
		either(f.Config.Builtins.Preset == policy.OffPreset, "The built-in rules are off.", "A built-in rule is listed once the record shows it in use."),
		"A hooked call that may write and that no rule guards "+rest)
}
