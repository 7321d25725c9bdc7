package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/backstay/backstay/internal/capabilities/checkpoint"
	"github.com/backstay/backstay/internal/capabilities/staging"
	"github.com/backstay/backstay/internal/pure/call"
	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/plain"
	"github.com/backstay/backstay/internal/pure/shell"
	"github.com/backstay/backstay/internal/storage/store"
	"github.com/backstay/backstay/internal/system/child"
	"github.com/backstay/backstay/internal/system/proc"
	"github.com/backstay/backstay/internal/system/sandbox"
	"github.com/backstay/backstay/internal/system/workspace"
)

// Staging says how to isolate work, and how to judge it.
type Staging struct {
	// Isolation is demanded. Without one, the strongest that works is used.
	Isolation model.Isolation
	Writable  []string
	Offline   bool
	// Check is shell text.
	Check string
	// Timeout bounds the command, and then its check.
	Timeout time.Duration
	// Dir is the caller's folder.
	Dir string
	// Keeper is a command that calls sandbox.Keep.
	Keeper   []string
	Progress Progress
	Streams
}

// Staged is a stage with what it holds.
type Staged struct {
	model.Stage
	Held []model.HeldAction `json:"held"`
	// Shared are the objects of shared state that it has written, which its commit joins.
	Shared []string `json:"shared,omitempty"`
	// Code is the exit code of its command, or of a check that failed.
	Code int `json:"-"`
	// NoOrigin keeps that bookkeeping out of reports.
	NoOrigin struct{} `json:"origin,omitzero"`
}

// Stage runs a command in a view of the workspace, and then the check. It leaves
// the stage open, unless nothing was changed or held.
func (e *Engine) Stage(ctx context.Context, o Staging, argv []string) (Staged, error) {
	ctx, o.relay = child.NewRelay(ctx, o.Signals)
	defer o.relay.Close()
	w, err := e.openStage(ctx, o, argv)
	if err != nil {
		return Staged{}, err
	}
	o.Tell(w.introduction())
	staged, err := w.run(ctx, argv)
	if err == nil && staged.Changed+len(staged.Unsaved)+len(staged.Held)+len(staged.Shared) == 0 {
		staged.Stage, err = e.closeStage(context.WithoutCancel(ctx), staged.ID, model.StageDiscarded, "backstay, as it was empty")
	}
	return staged, err
}

// stager is the work in one stage.
type stager struct {
	*Engine
	Staging
	id         string
	view       sandbox.View
	passedOver []string
}

const stagesFolder = "stages"

func (e *Engine) stagesDir() string {
	return filepath.Join(canonicalOr(string(e.Files())), stagesFolder)
}

func (e *Engine) viewOf(s model.Stage) sandbox.View {
	return sandbox.View{Isolation: s.Isolation, Workspace: s.Folder, Dir: filepath.Join(e.stagesDir(), s.ID), State: e.realHome(), Offline: s.Offline}
}

func (e *Engine) markOf(id string) sandbox.Mark {
	return sandbox.Mark{ID: id, Brand: brandFor(e.home, id)}
}

// openStage records the stage before it makes the view, so that a kill leaves no folder that nothing names.
func (e *Engine) openStage(ctx context.Context, o Staging, argv []string) (_ *stager, err error) {
	if e.stage != nil {
		return nil, errors.New("this is inside a stage already, and stages do not nest.\nRun the command as it is")
	}
	if err := cmp.Or(e.refuseUnheld(shell.Join(argv)), e.refuseUnheld(o.Check), e.finishMoves(ctx)); err != nil {
		return nil, err
	}
	if o.Writable, err = e.writable(o.Writable); err != nil {
		return nil, err
	}
	s := model.Stage{
		ID: newID("s"), State: model.StageRunning, Folder: e.root, Command: e.storable(e.commandText(argv), 1000), Offline: o.Offline,
		Unsaved: []model.Skip{}, Conflicts: []model.Conflict{}, Unmerged: []model.Skip{}, Origin: model.StageOrigin{Owner: proc.Self(), Stdin: child.Identify(o.Stdin)},
	}
	for _, entry := range e.options.Environ {
		s.Origin.Variables = append(s.Origin.Variables, e.variablePrint(entry))
	}
	if _, err := e.Checkpoint(ctx, Saving{Reason: model.BeforeMove, Label: "before the stage " + s.ID, Progress: o.Progress, also: func(t txn, c model.Checkpoint) (err error) {
		s.At, s.Base, c.KeptFor = t.now, c.ID, []string{stageName(s.ID)}
		s.Event, err = t.log(model.EventStage, e.task, "began "+s.ID+": "+s.Command)
		return cmp.Or(err, checkpoint.Put(t.Tx, t.agent, c), staging.Add(t.Tx, t.agent, s, uint64(e.markOf(s.ID).Brand)))
	}}); err != nil {
		return nil, err
	}
	w := &stager{Engine: e, Staging: o, id: s.ID, view: e.viewOf(s)}
	if err := w.makeView(ctx); err != nil {
		return nil, w.abandon(ctx, err)
	}
	return w, nil
}

func stageName(id string) string { return "the stage " + id }

func (w *stager) makeView(ctx context.Context) (err error) {
	choices, advice := model.Isolations(), "Check that the state folder is writable and its disk is not full"
	if w.Offline {
		advice = "Leave out --offline, if the network may be used"
	}
	if w.Isolation != "" {
		choices, advice = []model.Isolation{w.Isolation}, "Leave out --isolation to get the strongest that works here"
	}
	w.view.Writable, w.view.Keeper = w.Writable, w.Keeper
	if w.passedOver, err = w.view.Make(ctx, choices); err != nil {
		return fmt.Errorf("no view could be made, so nothing was run.\n%w.\n%s", err, advice)
	}
	_, err = w.changeStage(ctx, w.id, func(_ txn, s *model.Stage) error {
		s.Isolation = w.view.Isolation
		return nil
	})
	return err
}

// abandon closes a stage in which nothing has run.
func (w *stager) abandon(ctx context.Context, cause error) error {
	_, err := w.closeStage(context.WithoutCancel(ctx), w.id, model.StageDiscarded, "backstay, as it did not start")
	return errors.Join(cause, err)
}

// refuseUnheld keeps a person from believing that an action is held because it is a stage's own command.
func (e *Engine) refuseUnheld(text string) error {
	for _, part := range call.Split(e.Policy(), call.Call{IsShell: true, Command: text}).Parts {
		if part.Match != nil && (part.Match.Builtin == nil || part.Name != "sqlite3") { // that one writes a file, which is staged
			return fmt.Errorf("`%s` is the action %s by a rule. Run as it is, it would not pass through backstay, and would not be held. Nothing was run.\nPut this before it: backstay do --key KEY --",
				e.storable(part.Text, 200), part.Match.Rule.Action)
		}
	}
	return nil
}

func (e *Engine) writable(paths []string) (canonical []string, err error) {
	for _, path := range paths {
		path, err := workspace.Canonical(path)
		switch {
		case err != nil:
			return nil, fmt.Errorf("--writable needs a path that exists: %w.\nMake it first", err)
		case within(e.root, path) || path == "/":
			return nil, fmt.Errorf("--writable %s would open the workspace itself.\nName only what is outside it", path)
		}
		canonical = append(canonical, path)
	}
	return canonical, nil
}

// introduction says what the view confines, and why it is not a stronger one.
func (w *stager) introduction() string {
	text := w.id + " runs in " + map[model.Isolation]string{
		model.Overlay:   "an overlay of the workspace. Other folders are read-only.",
		model.Landlock:  "a copy of the workspace, under Landlock. Files elsewhere cannot be written.",
		model.PlainCopy: "a plain copy of the workspace. Writes outside the copy are NOT confined.",
	}[w.view.Isolation]
	if len(w.Writable) > 0 && w.view.Isolation != model.PlainCopy {
		text += " Writable, and not staged: " + plain.Line(strings.Join(w.Writable, ", ")) + "."
	}
	if w.Offline {
		text += " The network is cut."
	}
	return strings.Join(append([]string{text}, w.passedOver...), "\n")
}

// run collects the files before the check, so that what a check builds is not committed.
func (w *stager) run(ctx context.Context, argv []string) (staged Staged, err error) {
	result, outcome, err := w.inside(ctx, argv, w.Streams)
	if _, notStarted := errors.AsType[*child.StartError](err); notStarted {
		return staged, w.abandon(ctx, err)
	} else if err != nil {
		result.Code, outcome = model.ExitOwnFailure, "was cut off: "+err.Error()
	}
	failpoint.Hit(failpoint.AfterStageRan)
	patient := context.WithoutCancel(ctx)
	if err := w.collect(patient, w.id, outcome, w.Progress); err != nil {
		return staged, fmt.Errorf("the files of %s could not be saved: %w.\nThey are still in %s. Try again with: backstay stage show %[1]s", w.id, err, w.view.Written())
	}
	staged, err = w.staged(patient, w.id)
	staged.Code = result.Code
	// A script that ends with a held action exits as that did.
	finished := result.Code == 0 || result.Code == model.ExitApproval && len(staged.Held) > 0
	if err != nil || w.Check == "" || !finished || result.Stopped || ctx.Err() != nil {
		return staged, err
	}
	return w.check(ctx, staged)
}

func (w *stager) inside(ctx context.Context, argv []string, streams Streams) (result sandbox.Result, outcome string, err error) {
	c := sandbox.Command{Argv: argv, Dir: w.view.Shown(), Env: w.options.Environ, Mark: w.markOf(w.id), Stdin: streams.Stdin, Stdout: streams.Stdout, Stderr: streams.Stderr}
	if dir := canonicalOr(w.Dir); within(w.root, dir) {
		c.Dir += strings.TrimPrefix(dir, w.root)
	}
	c.Env = w.options.Environ.With("BACKSTAY_HOME=" + string(w.home))
	if w.relay != nil {
		var detach func()
		c.Signals, detach = w.relay.Attach()
		defer detach()
	}
	limited, cancel := context.WithTimeout(ctx, cmp.Or(w.Timeout, model.Forever))
	defer cancel()
	result, err = w.view.Run(limited, c)
	switch outcome = result.String(); {
	case result.Stopped && limited.Err() != nil && ctx.Err() == nil:
		outcome = "timed out after " + w.Timeout.String()
	case result.Stopped && result.Signal == 0:
		outcome = "was told to stop, and " + outcome
	}
	if result.Stopped && result.Code == 0 {
		result.Code = model.ExitUnknown
	}
	return result, outcome, err
}

func (t txn) findStage(ref string) (model.Stage, error) {
	return pick(ref, "stage", "backstay stage list", func(prefix string) ([]model.Stage, error) {
		return staging.Beginning(t.Tx, t.agent, prefix)
	}, func(s model.Stage) string { return s.ID })
}

func (e *Engine) changeStage(ctx context.Context, id string, change func(txn, *model.Stage) error) (s model.Stage, err error) {
	err = e.write(ctx, store.Durable, func(t txn) error {
		if s, err = t.findStage(id); err != nil {
			return err
		}
		if err := change(t, &s); err != nil {
			return err
		}
		return staging.Put(t.Tx, s)
	})
	return s, err
}

func (e *Engine) staged(ctx context.Context, ref string) (s Staged, err error) {
	err = e.read(ctx, func(t txn) error {
		if s.Stage, err = t.findStage(ref); err != nil {
			return err
		}
		if s.Held, err = staging.Held(t.Tx, s.ID); err == nil {
			s.Shared, err = t.branch(s.ID).IDs(t.Tx)
		}
		return err
	})
	s.Held = append([]model.HeldAction{}, s.Held...)
	return s, err
}

// FindStage finds one by its id or the beginning of that. If its process was
// killed, it first saves what the view holds.
func (e *Engine) FindStage(ctx context.Context, ref string) (Staged, error) {
	s, err := e.staged(ctx, ref)
	if err != nil {
		return s, err
	}
	if !cutOff(s.Stage) || e.stage != nil {
		err = e.read(ctx, func(t txn) error {
			s.Stage = t.asItStands(s.Stage)
			return nil
		})
		return s, err
	}
	e.markOf(s.ID).Sweep(ctx)
	if err := e.collect(ctx, s.ID, "was cut off", nil); err != nil {
		return s, fmt.Errorf("%s was cut off, and its files cannot be saved: %w.\nThey are in %s", s.ID, err, e.viewOf(s.Stage).Written())
	}
	return e.staged(ctx, s.ID)
}

func cutOff(s model.Stage) bool {
	return s.State == model.StageRunning && proc.Check(s.Origin.Owner) == proc.Gone
}

// Stages lists the agent's latest, newest first.
func (e *Engine) Stages(ctx context.Context, closedToo bool) (list []Staged, err error) {
	err = e.read(ctx, func(t txn) error {
		list, err = t.stages(closedToo, 200)
		return err
	})
	return list, err
}

func (t txn) stages(closedToo bool, limit int) ([]Staged, error) {
	list := []Staged{}
	stages, err := staging.Latest(t.Tx, t.agent, closedToo, limit)
	for _, s := range stages {
		if cutOff(s) {
			s.State, s.Outcome = model.StageOpen, "was cut off"
		}
		held, heldErr := staging.Held(t.Tx, s.ID)
		list, err = append(list, Staged{Stage: t.asItStands(s), Held: append([]model.HeldAction{}, held...)}), cmp.Or(err, heldErr)
	}
	return list, err
}
