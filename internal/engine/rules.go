package engine

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/backstay/backstay/internal/pure/call"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/permit"
	"github.com/backstay/backstay/internal/pure/policy"
	"github.com/backstay/backstay/internal/pure/recovery"
	"github.com/backstay/backstay/internal/pure/remote"
	"github.com/backstay/backstay/internal/pure/shell"
	"github.com/backstay/backstay/internal/system/workspace"
)

// commandLine is a keyed request's command, as rules see it.
type commandLine struct {
	line      shell.Line
	text, dir string
	// tool stands in for the line, where an undo is a tool.
	tool *call.Call
	// probes are the caller's own.
	probes []string
	// ruled means that a pinned rule wrote it, so that it needs no other rule to allow it.
	ruled bool
}

// bind gives the request what the rules say of it, so that the same effect is
// recognised and held to the same terms whichever door it comes through.
func (c *caller) bind(ctx context.Context, r Request) (err error) {
	inForce := c.inForce.Load()
	c.Request, c.revision, c.wants = r, inForce.Revision, nil
	named := false
	rules := inForce.Pinned.Config.Policy()
	if r.command != nil && rules.Guards() {
		if named, err = c.bindCommand(ctx, rules); err != nil {
			return err
		}
	}
	if !named && (r.Spec.Undoes == "" || len(c.wants) == 0) {
		c.wants = append([]want{c.wantByName(rules.Rules)}, c.wants...)
	}
	c.Target = c.storable(c.Target, model.MaxKeyBytes)
	c.claim.Fingerprint, c.claim.Name, c.claim.Target = c.Spec.Fingerprint, c.Request.Name, c.Target
	return nil
}

// wantByName is the demand of a request whose action no rule reads from its command.
func (c *caller) wantByName(rules policy.Rules) want {
	c.Request.Name = rules.Spelling(c.Request.Name)
	d := permit.Demand{Action: c.Request.Name, Target: c.Target, Forward: c.Spec.Undoes == "", Alone: true}
	d.Terms, _ = rules.ForName(d.Action, d.Target)
	if cmd := c.command; cmd != nil {
		part := call.Part{Text: cmd.text, Line: cmd.text, Demand: &d}
		return c.wantOf(call.Plan{Line: cmd.line}, part, cmd.dir, model.Content{}, c.options.Environ)
	}
	d = c.storableDemand(d)
	return want{d, func() model.Call {
		return model.Call{Command: "a program's action with the key " + c.Key, Digest: c.Fingerprint(d.Action, d.Target, c.Key, c.Spec.Fingerprint)}
	}}
}

// bindCommand reports whether a rule has named the action.
func (c *caller) bindCommand(ctx context.Context, rules policy.Policy) (named bool, err error) {
	cmd, forward := c.command, c.Spec.Undoes == ""
	if cmd.ruled {
		rules.Unmatched = policy.AllowAll
	}
	plan := call.SplitLine(rules, cmd.line, cmd.text, c.worldAt(ctx, cmd.dir))
	if cmd.tool != nil {
		plan = call.Split(rules, *cmd.tool)
	}
	// A rule of the user's names the action, wherever it stands in the line.
	ruled := slices.ContainsFunc(plan.Parts, func(p call.Part) bool { return p.Match != nil && p.Match.Builtin == nil })
	mixed := slices.ContainsFunc(plan.Parts, func(p call.Part) bool { return p.Match == nil })
	for _, part := range plan.Parts {
		if part.Demand == nil {
			continue
		}
		var content model.Content
		if part.Match != nil && forward {
			if err := c.refuseIfGuardedInDoubt(ctx, *part.Match); err != nil {
				return false, err
			}
			if part.Match.Builtin == nil {
				content, named = c.adoptRule(ctx, plan, part, !named), true
			} else if adopted := c.adoptBuiltin(plan, part, !named && !ruled); adopted && c.Target == part.Match.Target {
				named = true
			} else if !part.Demand.Gated() {
				continue // the caller's own name and target stand for it
			}
		}
		w := c.wantOf(plan, part, cmd.dir, content, c.options.Environ)
		// A rule's trust covers its own command, not others that share its key.
		w.Forward, w.SelfResolve = w.Forward && forward, w.SelfResolve && !mixed
		c.wants = append(c.wants, w)
	}
	return named, checkProbes(rules, cmd.probes)
}

// adoptRule lets the first rule that matches name the action, whatever the
// caller claimed. It returns the part's content.
func (c *caller) adoptRule(ctx context.Context, plan call.Plan, part call.Part, first bool) model.Content {
	if first {
		c.Request.Name, c.Target = part.Match.Rule.Action, part.Match.Target
	}
	// A rule's probe speaks for its own command, not for others beside it.
	if len(plan.Parts) > 1 || !part.ProvedBySuccess {
		var beside model.Spec
		if part.Match.Rule.ContentFrom != "" {
			c.applyRule(ctx, &beside, part, c.command.dir)
		}
		return beside.Content
	}
	if c.applyRule(ctx, &c.Spec, part, c.command.dir); part.Match.Probe != "" {
		c.Probe = c.recordedProbe(model.Action{Record: model.Record{Spec: c.Spec}})
	}
	return c.Spec.Content
}

// checkProbes keeps a probe, which backstay runs unasked, from being a way around a rule.
func checkProbes(rules policy.Policy, probes []string) error {
	for _, probe := range probes {
		if probe == "" {
			continue
		}
		for _, part := range call.Split(rules, call.Call{IsShell: true, Command: probe}).Parts {
			if m := part.Match; m != nil && m.Builtin != nil && !m.Rule.Gated() {
				continue // many a query is a POST
			}
			if d := part.Demand; d != nil && (!d.Allow || d.Limited() || d.Doubt != "") {
				return model.Refuse(model.ErrApproval, "the probe runs %s, which the rules do not let run unasked. Nothing was started.\nA probe only looks. If this one does, give it a rule with allow = true.", d.Label())
			}
		}
	}
	return nil
}

// refuseIfGuardedInDoubt keeps a fresh key from being a way around a hook's refusal.
func (e *Engine) refuseIfGuardedInDoubt(ctx context.Context, m policy.Match) error {
	earlier, err := e.openWithEffect(ctx, m)
	for _, a := range earlier {
		if a.Kind != model.Guarded || !a.State.Open() || a.Waived || a.Spec.Resumable() {
			continue
		}
		a, life, err := e.examine(ctx, a)
		if err != nil {
			return err
		}
		switch {
		case a.State.Open():
			return recovery.Explain(a, life, e.clock.Now())
		case a.State == model.Confirmed:
			return model.Refuse(model.ErrKeyConflict, "%s has just been found to have happened, under the key %s. Nothing was run.\nIf another is meant, repeat this call.", recovery.Label(a), a.Key)
		}
	}
	return err
}

// effectWindow is how many actions with one name and target are compared with a new call.
const effectWindow = 100

func (e *Engine) openWithEffect(ctx context.Context, m policy.Match) (open []model.Action, err error) {
	err = e.read(ctx, func(t txn) error {
		open, err = t.openLike(m.Rule.Action, e.storable(m.Target, model.MaxKeyBytes))
		return err
	})
	return open, err
}

// openLike lists the open actions that may have this effect, though a variable hides their target or this one.
func (t txn) openLike(name, target string) ([]model.Action, error) {
	keyed, keyedErr := t.openOfKind(model.Keyed)
	guarded, guardedErr := t.openOfKind(model.Guarded)
	return slices.DeleteFunc(slices.Concat(keyed, guarded), func(a model.Action) bool {
		return a.Name != name || !recovery.MayBeOne(a.Target, target)
	}), errors.Join(keyedErr, guardedErr)
}

// applyRule fills a spec in from the rule that matches a part. The rule outranks the caller.
func (e *Engine) applyRule(ctx context.Context, spec *model.Spec, part call.Part, dir string) {
	m := part.Match
	if m.Dir.Known {
		dir = workspace.Under(dir, m.Dir.Text)
	}
	if m.Builtin != nil {
		e.applyBuiltin(spec, m, dir)
		return
	}
	spec.Dir, spec.Content = dir, e.readContent(ctx, part, dir)
	if m.Probe != "" {
		spec.Probe, spec.AbsentOn = e.captureRule(m.Probe), m.Rule.AbsentOn
		spec.Settle = recovery.LongerSettle(m.Rule.Settle, spec.Settle)
	}
	if m.Fence != "" {
		spec.Fence = e.captureRule(m.Fence)
	}
	if m.Undo != "" {
		spec.Undo, spec.UndoProbe = e.captureRule(m.Undo), e.captureRule(m.UndoProbe)
	}
	if m.UndoProbe != "" && m.Probe == "" {
		spec.AbsentOn, spec.Settle = m.Rule.AbsentOn, recovery.LongerSettle(m.Rule.Settle, spec.Settle)
	}
	if part.OwnsFailure {
		spec.FailedOn = slices.Concat(spec.FailedOn, m.Rule.FailedOn)
	}
}

// readContent leaves the digest empty unless it knows what the action will carry.
func (e *Engine) readContent(ctx context.Context, part call.Part, dir string) model.Content {
	m := part.Match
	text, state, known := m.Content, "", m.ContentKnown
	// What is on disk now is not what the command finds if an earlier part changes it.
	onDisk := !part.AfterWrite && (m.Dir.Known || m.Rule.Tool != "")
	inferred := false
	switch {
	case m.Rule.ContentFrom != "":
		text, known = "", false
		if onDisk && m.ContentFrom != "" {
			text, known = e.contentFrom(ctx, m.ContentFrom, dir)
		}
	case m.Rule.Content == "" && m.Rule.Tool == "":
		state, known, inferred = e.commitIn(ctx, dir)+strings.Join(part.Variables, " "), known && onDisk, true
	}
	content := model.Content{Text: e.storable(text, model.MaxTextBytes), Inferred: inferred}
	if known {
		content.Digest = e.Fingerprint(text, state)
	}
	return content
}

func (e *Engine) contentFrom(ctx context.Context, command, dir string) (string, bool) {
	if e.site != nil {
		printed := e.site.ask(remote.Script, dir, command)
		return string(printed.Text), printed.Code == 0
	}
	result, _, err := e.runScript(ctx, model.Script{Text: command, Dir: e.root, Pins: e.pinsOf(command)}, []string{"BACKSTAY_DIR=" + dir})
	return strings.TrimRight(string(result.Output), "\r\n"), err == nil && result.Code == 0 && !result.Cut
}
