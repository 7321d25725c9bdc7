package engine

import (
	"context"
	"crypto/rand"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/backstay/backstay/internal/pure/builtin"
	"github.com/backstay/backstay/internal/pure/call"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/plain"
	"github.com/backstay/backstay/internal/pure/policy"
	"github.com/backstay/backstay/internal/pure/recovery"
	"github.com/backstay/backstay/internal/system/child"
	"github.com/backstay/backstay/internal/system/workspace"
)

const (
	// lookTimeout bounds all that the built-in rules read before one call.
	lookTimeout = 5 * time.Second
	// maxLookBytes bounds a file, or a program's output, that a built-in rule reads.
	maxLookBytes = 16 << 20
)

// folder is the builtin.World of a real folder.
type folder struct {
	ctx   context.Context
	dir   string
	env   Environ
	until time.Time
}

// worldAt lets the built-in rules look around a line that starts in dir.
func (e *Engine) worldAt(ctx context.Context, dir string) builtin.Opener {
	until := time.Now().Add(lookTimeout)
	return func(below string) builtin.World {
		if e.site != nil {
			return farFolder{e.site, workspace.Under(dir, below)}
		}
		return folder{ctx, workspace.Under(dir, below), e.options.Environ, until}
	}
}

func (f folder) Run(argv ...string) builtin.Reply {
	left := time.Until(f.until)
	if left <= 0 {
		return builtin.Reply{Code: -1, Complaint: errNoAnswer.Error()}
	}
	// Nobody is there to answer a prompt for a password. The shell finds the program on the recorded PATH.
	env := f.env.With("GIT_TERMINAL_PROMPT=0", "GCM_INTERACTIVE=never", "SSH_ASKPASS_REQUIRE=force", "SSH_ASKPASS=false", "GH_PROMPT_DISABLED=1", "NO_COLOR=1")
	stderr := &prefixWriter{}
	result, err := child.Run(f.ctx, child.Command{
		Argv: slices.Concat([]string{"/bin/sh", "-c", `exec "$@"`, "sh"}, argv), Dir: f.dir, Env: env, Marker: "BACKSTAY_PROBE=" + rand.Text(),
		KeepBytes: maxLookBytes, Stderr: stderr, Timeout: left,
	})
	switch {
	case err != nil:
		return builtin.Reply{Code: -1, Complaint: err.Error()}
	case result.Stopped || result.Signal != 0 || result.Cut:
		return builtin.Reply{Code: -1, Complaint: "it gave no whole answer"}
	}
	return builtin.Reply{Out: string(result.Output), Complaint: string(stderr.kept), Code: result.Code}
}

func (f folder) Read(path string) ([]byte, bool) {
	data, err := readAtMost(workspace.Under(f.dir, path), maxLookBytes+1)
	return data, err == nil && len(data) <= maxLookBytes
}

func (f folder) Glob(pattern string) []string {
	paths, _ := filepath.Glob(workspace.Under(f.dir, pattern))
	return paths
}

func (f folder) Getenv(name string) string { return f.env.Get(name) }

// applyBuiltin is applyRule for a built-in one, which the caller outranks.
func (e *Engine) applyBuiltin(spec *model.Spec, m *policy.Match, dir string) {
	spec.Dir, spec.Builtin = dir, m.Builtin
	spec.Content = model.Content{Text: e.storable(m.Label, model.MaxKeyBytes)}
	// Two calls that differ only in a secret would have one digest.
	if m.ContentKnown && e.redactor.Text(m.Content) == m.Content {
		spec.Content.Digest = e.Fingerprint(m.Content)
	}
	if spec.Probe == nil && m.Look != nil && !slices.ContainsFunc(m.Look, func(s string) bool { return e.redactor.Text(s) != s }) {
		if probe := e.capture(m.Probe, dir); probe.Text != "" {
			probe.Look, probe.Ruled = m.Look, true
			spec.Probe, spec.AbsentOn, spec.Settle = probe, nil, recovery.LongerSettle(m.Rule.Settle, spec.Settle)
		}
	}
	if undo := e.capture(m.Undo, dir); spec.Undo == nil && undo != nil && !undo.CallerOnly {
		undo.Ruled, spec.Builtin.Undo = true, undo
	}
}

// learnUndo gives a built-in action that has been found to have happened its undo.
func learnUndo(spec *model.Spec, result string) {
	if spec.Builtin != nil && spec.Undo == nil {
		spec.Undo = builtin.Undo(*spec.Builtin, result)
	}
}

// lookBuiltin runs the probe of a built-in rule. variables are those that a script would get.
func (e *Engine) lookBuiltin(ctx context.Context, s model.Script, variables []string) Sight {
	env, err := e.scriptEnviron(ctx, s)
	if err != nil {
		return Sight{Finding: model.CannotTell, Detail: err.Error()}
	}
	started, err := time.Parse(time.RFC3339, env.With(variables...).Get("BACKSTAY_STARTED_AT"))
	if err != nil {
		return Sight{Finding: model.CannotTell, Detail: "the start of its attempt is not known"}
	}
	sight := builtin.Probe(folder{ctx, s.Dir, env, time.Now().Add(scriptTimeout)}, s.Look, started)
	if sight.Finding == model.Present {
		return Sight{Finding: sight.Finding, Output: []byte(sight.Text)}
	}
	return Sight{Finding: sight.Finding, Detail: sight.Text}
}

// text is all that the host shows, without colours.
func (r CallResult) text() string { return builtin.Plain(string(r.Output) + "\n" + r.Complaint) }

// builtinOutcome amends o by what the tool itself printed. seen means that the agent
// has all the answer that there will be, so that no person can add to it.
func builtinOutcome(a model.Action, r CallResult, o model.Outcome) (amended model.Outcome, seen bool) {
	b := a.Spec.Builtin
	if b == nil || r.End == CallInterrupted || r.End == CallBackgrounded || r.End == CallDeclined {
		return o, false
	}
	result := builtin.Result{Builtin: *b, Text: r.text(), Exit: r.ExitCode, Succeeded: o.Result == model.Succeeded}
	result.Filtered = result.Filtered || r.OutputInfo.Cut || r.OutputInfo.Lost
	if r.End != CallSucceeded && r.ExitCode == 0 {
		result.Exit = builtin.NoExit
	}
	verdict := builtin.Judge(result)
	switch {
	case verdict == builtin.Refused:
		o.Result, o.Reason = model.Rejected, "its output shows that it was refused"
	case verdict == builtin.Answered:
		o.Result, o.Reason = model.Uncertain, "its answer does not show what took effect"
		if answer := plain.Short(string(r.Output), 160); answer != "" {
			o.Reason += ": " + strconv.Quote(answer)
		}
		return o, true
	case verdict == builtin.Lost:
		o.Result, o.Reason = model.Uncertain, "its output shows that no answer came"
	case o.Result == model.Succeeded:
	case verdict == builtin.Done:
		o.Result, o.Reason, o.Output, o.OutputInfo = model.Succeeded, "its output shows that it succeeded", r.Output, r.OutputInfo
		o.OutputInfo.Mixed = a.Attempt.Call.SharesOutput
	default:
		failed := r.End == CallErrored && (r.ExitCode == 0 || b.OwnsFailure && !b.Crowded)
		return o, !failed
	}
	return o, false
}

// lookAfter probes an action that its result has left unknown. A built-in one whose answer
// the agent has seen whole is then closed: to ask a person about each `curl … | jq` would be nagging.
func (e *Engine) lookAfter(ctx, slow context.Context, a model.Action, r CallResult) (_ model.Action, err error) {
	_, seen := builtinOutcome(a, r, outcomeOf(a, r))
	seen = seen && !r.Unseen
	if canOnlyConfirm := a.Spec.Settle == nil; !seen || !canOnlyConfirm {
		if a, _, err = e.examine(slow, a); err != nil && slow.Err() == nil {
			return a, err
		}
	}
	soonProved := !a.Spec.Converges() && a.LastProbe != nil && a.LastProbe.Finding == model.Absent
	if !seen || soonProved || a.State != model.Unknown {
		return a, nil
	}
	a, err = e.update(ctx, a.Key, func(t txn, stored *model.Action) error {
		if stored.State != model.Unknown {
			return nil
		}
		recovery.Settle(stored, model.Ended, stored.Basis)
		return t.save(stored, change{kind: model.EventOutcome, detail: "the agent saw it return: " + stored.Basis})
	})
	if err != nil {
		return a, err
	}
	return a, e.markShown(ctx, a.Key, r.Conversation)
}

// supersede closes the dead, unknown actions that a has made moot by setting the same target.
func (t txn) supersede(a model.Action) error {
	if !a.Spec.Converges() {
		return nil
	}
	open, err := t.openOfKind(model.Guarded)
	for i := 0; i < len(open) && err == nil; i++ {
		old := &open[i]
		if old.Key != a.Key && old.Name == a.Name && old.Target == a.Target && old.Spec.Resumable() && !old.Attempt.DeadAt.IsZero() {
			recovery.Settle(old, model.Ended, "it was never settled, and "+a.Key+" has since set the same target")
			err = t.save(old, change{kind: model.EventOutcome, detail: old.Basis})
		}
	}
	return err
}

// adoptBuiltin adds to a keyed request only what its caller left out. It reports
// whether the rule names the action.
func (c *caller) adoptBuiltin(plan call.Plan, part call.Part, first bool) (named bool) {
	m := part.Match
	if named = first && (c.Request.Name == "" || c.Request.Name == m.Rule.Action); named {
		if c.Request.Name = m.Rule.Action; c.Target == "" {
			c.Target = m.Target
		}
	}
	if len(plan.Parts) == 1 && part.ProvedBySuccess && m.Dir.Known {
		dir, hadProbe := c.Spec.Dir, c.Spec.Probe != nil
		c.applyBuiltin(&c.Spec, m, workspace.Under(c.command.dir, m.Dir.Text))
		// A key's unknown is never run again on a rule's word alone.
		if c.Spec.Dir, c.Spec.Builtin = dir, nil; !hadProbe {
			c.Probe = c.recordedProbe(model.Action{Record: model.Record{Spec: c.Spec}})
		}
	}
	return named
}
