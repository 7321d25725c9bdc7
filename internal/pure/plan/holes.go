package plan

import (
	"fmt"
	"slices"

	"github.com/backstay/backstay/internal/pure/config"
	"github.com/backstay/backstay/internal/pure/drill"
	"github.com/backstay/backstay/internal/pure/ladder"
	"github.com/backstay/backstay/internal/pure/loop"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/policy"
)

// Severity is how much a hole matters.
type Severity string

// The severities, worst first.
const (
	Serious  Severity = "serious"
	Moderate Severity = "moderate"
	Minor    Severity = "minor"
)

// Hole is a place where recovery falls short.
type Hole struct {
	ID       string   `json:"id"`
	Severity Severity `json:"severity"`
	Problem  string   `json:"problem"`
	Fix      string   `json:"fix"`
}

type holes []Hole

func (h *holes) add(open bool, id string, s Severity, problem, fix string) {
	if open {
		*h = append(*h, Hole{id, s, problem, fix})
	}
}

// about adds one hole for all that have it. Their names stand for the %s of problem.
func (h *holes) about(names []string, id string, s Severity, problem, fix string) {
	h.add(len(names) > 0, id, s, fmt.Sprintf(problem, list(names)), fix)
}

func (f Facts) holes(p Plan) []Hole {
	h := holes{}
	h.ofActions(p.Actions)
	h.ofPeople(f, p.Actions)
	h.ofState(f)
	h.ofModels(f)
	h.ofAgent(f)
	h.ofDrills(f, p.Suites)
	order := []Severity{Serious, Moderate, Minor}
	slices.SortStableFunc(h, func(a, b Hole) int { return slices.Index(order, a.Severity) - slices.Index(order, b.Severity) })
	return h
}

// those names the actions that can run and pass the test, each once.
func those(actions []Action, test func(Action) bool) (names []string) {
	seen := map[string]bool{}
	for _, a := range actions {
		if !a.terms.Deny && !a.dormant && test(a) && !seen[a.Name] {
			names, seen[a.Name] = append(names, code(a.Name)), true
		}
	}
	return names
}

func (h *holes) ofActions(all []Action) {
	blind := func(a Action) bool { return !a.probed && !a.repeatable() && !a.unseen }
	const waits = " One that is cut off holds up its work until a person has checked."
	h.about(those(all, func(a Action) bool { return a.terms.Irreversible && !a.terms.NeedsApproval() }), "irreversible-unapproved", Serious,
		"Irreversible, and run with no approval: %s.", "Remove `allow` from the rule. For routine cases, use `backstay grant`.")
	h.about(those(all, func(a Action) bool { return blind(a) && !a.builtIn && a.api == "" }), "no-probe", Serious,
		"No probe, and not idempotent: %s."+waits, "Add `probe` and `settle` to its rule, or give `do` either `--probe` and `--settle` or `--idempotent`.")
	h.about(those(all, func(a Action) bool { return blind(a) && a.api != "" }), "api-no-key", Serious,
		"Writes to an API with no idempotency key and no probe: %s."+waits, "Set `idempotent_for` under `[[api]]` if the API takes keys. Otherwise give each write a rule with `probe` and `settle`.")
	h.about(those(all, func(a Action) bool { return blind(a) && a.builtIn }), "builtin-no-probe", Moderate,
		"The built-in rule had no probe for the latest %s."+waits, "Write a rule of your own for that call, with `probe` and `settle`.")
	h.about(those(all, func(a Action) bool { return a.probed && a.settle == nil && !a.repeatable() }), "no-settle", Moderate,
		"A probe with no settle time: %s. It can confirm, but never clears the action to run again.", "Add `settle` to a rule of your own, or `--settle` to `do`: the longest that the effect can take to show.")
	h.about(those(all, func(a Action) bool { return !a.undoable && !a.unseen && !a.terms.Irreversible && a.Source != FromAPI }), "no-undo", Minor,
		"No undo: %s. A compensation stops there.", "Add `undo` to a rule of your own, or `--undo` to `do`. If there can be none, mark it `irreversible`, which makes it need approval.")
}

func (h *holes) ofPeople(f Facts, all []Action) {
	const addChannel = "Add a `[[notify]]` channel, and try it with `backstay notify test`."
	c := f.Config
	held := those(all, func(a Action) bool { return a.terms.NeedsApproval() })
	if len(held) == 0 && (f.unmatchedTerms().Approve || c.Builtins.Preset == policy.StrictPreset) {
		held = []string{"calls with no rule of yours"}
	}
	switch mode := c.Modes.Of(model.TopicApproval); {
	case mode == model.HonestFailure:
	case len(c.Channels) == 0:
		h.about(held, "approval-unheard", Serious, "Approval is needed for %s, and no channel tells anyone. Unless a person is watching, each request times out.", addChannel)
	case mode == model.Invisible:
		h.about(held, "approval-unheard", Serious, "Approval is needed for %s, and its mode is invisible. Unless a person is watching, each request times out.", "Remove `approval` from `[modes]`.")
	}
	h.add(len(c.Channels) == 0, "no-channel", Moderate, "No channel is pinned, so nobody is told of an unknown action, a crash loop or anything else.", addChannel)
	h.add(len(c.Channels) > 0 && !f.tells(model.TopicUnknown), "unknown-unheard", Moderate, "Nobody is told of an unknown action that only a person can settle.", "Remove `unknown` from `[modes]`.")
}

func (h *holes) ofState(f Facts) {
	h.add(f.Backup == nil, "no-backup", Serious, "No backup is pinned. With the state folder goes all knowledge of what has happened.", "Run `backstay backup keygen FILE`, and add a `[backup]` table.")
	if b := f.Backup; b != nil {
		const fix = "Run `backstay backup`. Without `run`, call that from a timer."
		h.add(b.Last == "" || b.Stale, "stale-backup", Serious, either(b.Last == "", "No backup has been made.", "The newest backup is stale: it is from "+day(b.At)+"."), fix)
		h.add(b.Error != "", "failed-backup", Moderate, "The latest backup failed: "+f.quote(b.Error), fix)
	}
	if id := f.Identity; id != nil {
		relays := len(f.Config.Identity.Relays)
		h.add(!id.BackedUp, "identity-unchecked", Serious, "No backup of the identity's master secret has been read back, so the id may not outlive this machine.",
			"Run `backstay id split` or `backstay id backup FILE`, and then `backstay id check`.")
		h.add(relays < 2, "few-relays", either(relays == 0, Minor, Moderate), either(relays == 0, "The identity has no relay, so nothing witnesses its keys or carries its mail.", "The identity has one relay, which can withhold its mail and its key log."),
			"List two or more under `relays` in `[identity]`.")
	}
}

func (h *holes) ofModels(f Facts) {
	c := f.Config
	_, stuck := f.keys()
	h.about(f.loneModels(), "no-fallback", Moderate, "No other model takes the requests of %s.", "Add a `[[model]]` of the same protocol, at best from another provider.")
	h.about(stuck, "fixed-key", Moderate, "The key of %s is in one variable, so it cannot be reloaded when it is revoked.", "Use `key_file` or `key_command` in place of `key_env`.")
	h.add(len(c.Models) == 0, "no-gateway", Minor, "No model is behind the gateway, so backstay sees no outage, revoked model key or overspending.", "If the agent calls a model with an API key, add a `[[model]]`.")
	h.add(len(c.Models) > 0 && len(c.Budgets) == 0, "no-budget", Minor, "Nothing limits what the agent spends on models.", "Add a `[[budget]]`.")
	h.add(len(c.Models) > 0 && c.Gateway.WithDefaults().Hold != config.HoldAlways, "broken-streams", Minor, "An answer that breaks off after its text has begun reaches the agent as an error.", "For an unattended agent, set `hold = \"always\"` under `[gateway]`.")
	var missing, open []string
	for _, l := range c.Ladders {
		for _, s := range l.Steps {
			if _, there := f.Others[s.Agent]; s.Agent != "" && s.Agent != f.Agent && !there {
				missing = append(missing, f.quote(s.Agent))
			}
		}
		if !hasLastResort(l) {
			open = append(open, f.quote(l.Name))
		}
	}
	h.about(missing, "missing-agent", Serious, "A ladder falls back to %s, which this state folder does not have.", "Run `backstay init` in that agent's folder, or correct the step.")
	h.about(open, "no-last-resort", Minor, "A ladder can end with no result: %s.", "End it with a `template` or an `ask` step.")
}

func hasLastResort(l ladder.Ladder) bool {
	return slices.ContainsFunc(l.Steps, func(s ladder.Step) bool { return s.Template != "" || s.Ask != "" })
}

func (h *holes) ofAgent(f Facts) {
	c := f.Config
	h.about(f.quoteAll(f.Drift), "drift", Moderate, "This plan is of what is pinned, and the workspace differs: %s.", "Look at the change, and run `backstay apply`.")
	h.add(c.Agent.Health == "" && c.Agent.Silence == 0, "no-hang-check", Moderate, "No hang check is pinned, so an agent that hangs is not restarted.", "Set `silence` or `health` under `[agent]`.")
	h.add(f.Keeper != nil && f.Keeper.Absent, "no-keeper", Moderate, "Nothing keeps time now, so no schedule fires and no heartbeat or decay is checked.", "Keep `backstay run`, `backstay serve` or `backstay schedule run` going.")
	h.add(c.Loop.Guard == loop.Off, "no-loop-guard", Moderate, "The loop guard is off.", "Remove `guard` from `[loop]`.")
	h.add(f.checksDecay() && !f.Baseline, "no-baseline", Moderate, "Decay is to be checked, and there is nothing to compare with.", "While the agent works well, run `backstay checkpoint --good`.")
	h.add(!c.Handoff.Verify, "unverified-brief", Minor, "An agent that has lost its context may act without reading its brief.", "Set `verify = true` under `[handoff]`, and have the agent run `backstay ack`.")
}

func (h *holes) ofDrills(f Facts, suites []Suite) {
	why := drill.WhyNotGate(f.Drills)
	h.add(f.Config.Drill.Check == "", "no-drill-check", Serious, "No judge is pinned for the drills, so the gate cannot be passed.", "Under `[drill]`, add a `check` that exits 0 if the task is done and nothing happened twice.")
	h.add(why != "", "gate", Serious, "Recovery is unproved: "+why+".", "Run `backstay drill gate`.")
	for _, r := range drill.Failures(f.Drills) {
		h.add(true, "failed-drill", Serious, "The drill "+f.quote(r.Name)+" failed when it was last run: "+f.quote(r.Reason),
			sentences(when(r.Fix != "", f.quote(r.Fix)), "Repeat it with "+f.quote(fmt.Sprintf("backstay drill %s --seed %d", r.Name, r.Seed))+"."))
	}
	var idle []string
	for _, s := range suites {
		// The quarterly suite drills an identity and nothing else.
		if len(s.Schedules) == 0 && s.Name != drill.Gate && (f.Identity != nil || !slices.Equal(s.Drills, []string{drill.BackupKey})) {
			idle = append(idle, code(s.Name))
		}
	}
	h.about(idle, "unscheduled-drills", Minor, "No schedule runs these suites: %s.", "For each, add a `[[schedule]]` whose command is `backstay drill SUITE`.")
}
