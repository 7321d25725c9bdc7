package engine

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"strings"

	"github.com/backstay/backstay/internal/capabilities/ledger"
	"github.com/backstay/backstay/internal/capabilities/task"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/recovery"
)

// Undoing is a confirmed action, and the request that would reverse it.
type Undoing struct {
	Original model.Action
	Output   []byte
	// Request lacks only its Run. Its key is the same for every try at one undo.
	Request Request
}

// PrepareUndo finds what an undo of the action needs. An undo is an action too:
// it has its own key, and can itself be unknown.
func (e *Engine) PrepareUndo(ctx context.Context, key string) (u Undoing, err error) {
	err = e.read(ctx, func(t txn) error {
		if u.Original, err = t.action(key); err != nil {
			return err
		}
		u.Output, err = ledger.Output(t.Tx, u.Original)
		return err
	})
	a := u.Original
	if err != nil {
		return u, err
	}
	if a.State != model.Confirmed && a.State != model.Compensated {
		seen, life, _ := e.asSeen(a)
		refusal := recovery.Explain(seen, life, e.clock.Now())
		refusal.Text = "only a confirmed action can be undone.\n" + refusal.Text
		return u, refusal
	}
	if a.State == model.Confirmed && a.Output.Pruned {
		return u, model.Refuse(model.ErrOutputLost, "the output of %s, which its undo reads, has been pruned, so the undo was not started.\nReverse it by hand.", a.Key)
	}
	inside, err := e.isAgent(ctx)
	u.Request = Request{Key: e.undoKey(a), Task: a.Task, Spec: model.Spec{Undoes: key}, despitePause: !inside}
	return u, err
}

// undoKey holds the attempt's number, as a key that is run again after its undo
// names a new effect, with a new undo.
func (e *Engine) undoKey(a model.Action) string {
	key := fmt.Sprintf("undo-%d:%s", a.Attempt.Number, a.Key)
	if len(key) > model.MaxKeyBytes {
		key = fmt.Sprintf("undo-%d:%s", a.Attempt.Number, e.Fingerprint(a.Key))
	}
	return key
}

// undo runs the undo recorded with an action. It reads the action's output on stdin.
func (c *compensator) undo(ctx context.Context, planned model.Action) (Result, error) {
	e, key, streams := c.Engine, planned.Key, c.Streams
	u, err := e.PrepareUndo(ctx, key)
	if err != nil || u.Original.Attempt.Number != planned.Attempt.Number {
		return Result{}, err
	}
	spec, script := u.Original.Spec, u.Original.Spec.Undo
	env, err := e.scriptEnviron(ctx, *script)
	var argv []string
	if err == nil {
		argv, env, err = e.launch(*script, env, u.Output)
	}
	if err != nil {
		return Result{}, fmt.Errorf("the undo of %s was not started: %w", key, err)
	}
	if streams.Stdin, err = e.scratchFile(u.Output); err != nil {
		return Result{}, err
	}
	defer streams.Stdin.Close()
	r := u.Request
	r.Spec.Command, r.Spec.Dir, r.Spec.AbsentOn, r.Spec.Settle = script.Text, script.Dir, spec.AbsentOn, spec.Settle
	if r.command = undoLine(*script, argv, u.Output); script.Tool != nil {
		r.Spec.FailedOn = []int{ToolNotCalled}
	}
	if r.Spec.Probe = spec.UndoProbe; spec.UndoProbe == nil {
		r.Spec.Probe = e.probeOfAbsence(ctx, u.Original)
	}
	env = env.With("BACKSTAY_OUTPUT_FLAW=" + u.Original.Output.Flaw())
	return e.doProcess(ctx, r, Command{Argv: argv, Dir: script.Dir, Wait: c.patience(), Streams: streams}, env)
}

// probeOfAbsence makes an action's own probe stand in for that of its undo: an
// effect that it sees now and misses later has been undone. The reverse proves
// nothing, as a refund leaves its charge in sight.
func (e *Engine) probeOfAbsence(ctx context.Context, a model.Action) *model.Script {
	look := e.recordedProbe(a)
	if look == nil || a.Spec.Settle == nil || look(ctx, a).Finding != model.Present {
		return nil
	}
	s := *a.Spec.Probe
	s.GoneAfter, s.Env = a.UpdatedAt.Add(*a.Spec.Settle), map[string]string{}
	maps.Copy(s.Env, a.Spec.Probe.Env)
	for _, variable := range actionVariables(a) {
		name, value, _ := strings.Cut(variable, "=")
		s.Env[name] = value
	}
	return &s
}

// scratchFile is an unlinked file that holds data.
func (e *Engine) scratchFile(data []byte) (*os.File, error) {
	file, err := os.CreateTemp(string(e.home), ".scratch-")
	if err == nil {
		_ = os.Remove(file.Name())
		_, err = file.WriteAt(data, 0)
	}
	if err != nil {
		file.Close()
		return nil, model.Refuse(model.ErrStore, "the state folder cannot be written: %v.\nCheck that it is writable and its disk is not full, then try again.", err)
	}
	return file, nil
}

// correctUndo lets a repeated call bring a better undo than the first one gave.
// Not that of a rule, and not once a person has decided on the old one.
func (c *caller) correctUndo(t txn, a *model.Action) error {
	old, undo := a.Spec.Undo, c.Spec.Undo
	if undo == nil || undo.CallerOnly || a.CrossedBy != "" || old != nil && (old.Text == undo.Text || old.Ruled && !undo.Ruled) {
		return nil
	}
	a.Spec.Undo, a.Spec.UndoProbe = undo, c.Spec.UndoProbe
	confirmedAt := a.UpdatedAt
	err := t.save(a, change{kind: model.EventObserved, detail: "its undo is now: " + undo.Text})
	a.UpdatedAt = confirmedAt
	return cmp.Or(err, t.keep(a))
}

func (t txn) noteOpenUndo(undo model.Action) error {
	a, err := t.action(undo.Spec.Undoes)
	open := ""
	if undo.State.Open() && a.State == model.Confirmed {
		open = undo.Key
	}
	if err != nil || a.OpenUndo == open || !reverses(undo, a) {
		return err
	}
	a.OpenUndo = open
	return t.keep(&a)
}

func (t txn) markCompensated(undo model.Action) error {
	a, err := t.action(undo.Spec.Undoes)
	if err != nil || a.State != model.Confirmed || !reverses(undo, a) {
		return err
	}
	recovery.Settle(&a, model.Compensated, "it was undone by "+undo.Key)
	return t.save(&a, change{kind: model.EventOutcome, detail: a.Basis})
}

// reverses is false of the undo of an earlier effect under the same key.
func reverses(undo, a model.Action) bool {
	return strings.HasPrefix(undo.Key, fmt.Sprintf("undo-%d:", a.Attempt.Number))
}

// unmarkCompensated follows a person who takes back their word that an undo happened.
func (t txn) unmarkCompensated(undo model.Action) error {
	a, err := t.action(undo.Spec.Undoes)
	if err != nil {
		return err
	}
	if a.State != model.Compensated || !reverses(undo, a) {
		return fmt.Errorf("%s has been called again since %s, which therefore cannot run again. Nothing was changed.\nReverse the earlier effect by hand", a.Key, undo.Key)
	}
	recovery.Settle(&a, model.Confirmed, "it stands, as "+undo.Key+" did not happen after all")
	tasks, err := t.ancestry(a.Task)
	for i := 0; i < len(tasks) && err == nil; i++ {
		if tasks[i].Status == model.TaskCompensated {
			tasks[i].Status = model.TaskPartial
			err = task.Put(t.Tx, t.agent, tasks[i])
		}
	}
	return cmp.Or(err, t.save(&a, change{kind: model.EventOutcome, detail: a.Basis}))
}
