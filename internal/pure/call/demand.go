package call

import (
	"cmp"
	"slices"
	"strings"

	"github.com/backstay/backstay/internal/pure/permit"
	"github.com/backstay/backstay/internal/pure/policy"
	"github.com/backstay/backstay/internal/pure/shell"
)

// bind gives a part what its rule says. A rule with no action guards nothing:
// it only denies the call, or lets it through to be watched.
func (p *Part) bind(m policy.Match, unmatched policy.Default, repeats bool) {
	d := &permit.Demand{Action: m.Rule.Action, Target: m.Target, Terms: m.Rule.Terms, Forward: m.Rule.Action != ""}
	switch {
	case d.Deny && m.Guessed:
		d.Deny, d.Doubt = false, "it cannot be read for certain, and may be what a rule denies"
	case !m.TargetKnown:
		d.Doubt = "its target cannot be read"
	case m.Guessed && (d.NeedsApproval() || d.Limited()), !m.Sure && unmatched.Strict():
		d.Doubt = "it cannot be read for certain"
	case repeats && (d.NeedsApproval() || d.Limited()):
		d.Doubt = "it may run many times"
	}
	if d.Forward {
		p.Match = &m
	} else {
		d.Action, d.Target = permit.Unnamed, p.Text
	}
	if d.Forward || d.Deny || d.Doubt != "" {
		p.Demand = d
	}
}

// bindBuiltin asks nobody about a target that cannot be read, unless the terms depend on it.
func (p *Part) bindBuiltin(m policy.Match, repeats bool) {
	p.bind(m, policy.AllowAll, repeats)
	if !m.Rule.Gated() {
		p.Demand.Doubt = ""
	}
}

func (p *Part) bindNear(rules policy.Rules, command shell.Command) {
	if m, near := rules.NearMiss(command); near {
		p.bind(m, policy.AllowAll, false)
		p.Demand.Doubt = "it is close to the rule `" + m.Rule.Match + "` but does not fit it, so its target cannot be read"
	}
}

// leave applies the default to a part that no rule matches.
func (p *Part) leave(unmatched policy.Default, repeats bool) {
	if !unmatched.Strict() {
		return
	}
	p.Demand = &permit.Demand{
		Action: permit.Unmatched, Target: cmp.Or(p.Name, p.Text),
		Terms: policy.Terms{Approve: unmatched == policy.ApproveAll, Deny: unmatched == policy.DenyAll},
	}
	if p.Name == "" || repeats {
		p.Demand.Doubt = "it cannot be told what it runs, or how often"
	}
}

func (p *Part) doubt(why string) {
	if p.Demand == nil {
		p.Demand = &permit.Demand{Action: permit.Unreadable}
	}
	p.Demand.Doubt = "it names a guarded program, but " + why
}

// confine marks the parts whose approval must cover the whole line. A part
// stands for itself only in a plain list of guarded commands: anything else may
// set its variables, rewrite its script, feed it or repeat it.
func (p *Plan) confine(text string) {
	plainList := onlySeparators(text, p.Line.Commands)
	for i, command := range p.Line.Commands {
		name, _ := command.Program()
		guarded := slices.ContainsFunc(p.Parts, func(part Part) bool { return part.Index == i && part.Match != nil })
		harmless := command.ReadOnly() && (name == "cd" || i > p.Parts[len(p.Parts)-1].Index)
		plainList = plainList && (guarded || harmless) && command.Dir.Known
	}
	for i := range p.Parts {
		part := &p.Parts[i]
		if part.Demand == nil {
			continue
		}
		part.Demand.Alone = len(p.Line.Commands) == 1 && part.ProvedBySuccess
		if !plainList || !p.Line.Commands[part.Index].Input.Known {
			part.Line = text
		}
	}
}

func onlySeparators(text string, commands []shell.Command) bool {
	for _, command := range commands {
		before, after, found := strings.Cut(text, command.Text)
		if !found || !slices.Contains([]string{"", "&&", "||", ";", "|"}, strings.TrimSpace(before)) {
			return false
		}
		text = after
	}
	return strings.Trim(text, "; \t\n") == ""
}

// ownCommand gives the subcommand of a call of backstay itself, if it can be read.
func ownCommand(c shell.Command) string {
	if slices.ContainsFunc(c.Args, func(w shell.Word) bool { return w.Text == "--help" || w.Text == "-h" }) {
		return "help"
	}
	for i := 1; i < len(c.Args) && c.Args[i].Known; i++ {
		switch word := c.Args[i].Text; {
		case word == "-C" || word == "--dir" || word == "--agent":
			i++
		case word == "memory" && i+1 < len(c.Args) && c.Args[i+1].Text == "forget":
			return "memory forget"
		case !strings.HasPrefix(word, "-"):
			return word
		}
	}
	return ""
}

// startsOthers reports whether a call of backstay runs commands that it does not judge.
func startsOthers(subcommand string, c shell.Command) bool {
	has := func(text string) bool {
		return slices.ContainsFunc(c.Args, func(w shell.Word) bool { return w.Text == text || !w.Known })
	}
	return subcommand == "run" || strings.HasPrefix(subcommand, "mcp-") || (subcommand == "stage" || subcommand == "mcp") && has("--") || subcommand == "fork" && has("try")
}

// choosesAgent reports whether a call of backstay in a line names its own agent or store.
func choosesAgent(c shell.Command, line string) bool {
	for _, word := range c.Args {
		if word.Text == "--" {
			break
		}
		if strings.HasPrefix(word.Text, "--agent") {
			return true
		}
	}
	return slices.ContainsFunc(shell.Assignments(line), func(assignment string) bool {
		name, _, _ := strings.Cut(strings.TrimLeft(assignment, `"'(`), "=")
		return slices.Contains([]string{"BACKSTAY_HOME", "BACKSTAY_DB", "BACKSTAY_URL", "BACKSTAY_AGENT", "XDG_STATE_HOME", "HOME"}, name)
	})
}

// forOperators reports whether only a person may run the subcommand.
func forOperators(subcommand string, rules policy.Rules) bool {
	switch subcommand {
	case "approve", "deny", "answer", "grant", "revoke", "resume", "apply", "init", "detach", "serve", "service", "memory forget", "restore",
		"token", "prune", "migrate", "handover":
		return true
	case "resolve":
		return !slices.ContainsFunc(rules, func(r policy.Rule) bool { return r.SelfResolve })
	}
	return false
}
