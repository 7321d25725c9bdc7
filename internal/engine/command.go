package engine

import (
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/shell"
	"github.com/backstay/backstay/internal/storage/store"
	"github.com/backstay/backstay/internal/system/child"
)

// Command asks for a keyed effect that a process makes.
type Command struct {
	Key, Name, Target, Task string
	Argv                    []string
	Dir                     string
	Probe, Undo, UndoProbe  string
	Fence                   string
	Irreversible            bool
	Confidence              *float64
	AbsentOn, FailedOn      []int
	Settle                  *time.Duration
	IdempotentFor           time.Duration
	Retries                 int
	Timeout, Wait           time.Duration
	Streams

	// program, if set, is the file that Argv[0] names.
	program string
}

// Streams connect a command to its caller.
type Streams struct {
	Stdin          *os.File
	Stdout, Stderr io.Writer
	// Signals are passed on to a running command. At other times one that asks
	// to stop ends the call.
	Signals <-chan os.Signal
	Tell    func(string)

	// relay is set where several commands share the signals.
	relay *child.Relay
}

// stopGrace is the time between SIGTERM and SIGKILL for a command that timed out.
const stopGrace = 2 * time.Second

// DoCommand is Do for a command. A rule that matches it names the action and
// supplies its probe and undo.
func (e *Engine) DoCommand(ctx context.Context, c Command) (Result, error) {
	if e.InRun() { // a crash in the action is then no reason to lose the notes that led to it
		_ = e.SaveMemory(ctx) // the run's own saving tells of a failure
	}
	return e.doProcess(ctx, e.commandRequest(&c), c, e.options.Environ)
}

func (e *Engine) commandRequest(c *Command) Request {
	r := Request{
		Key: c.Key, Name: c.Name, Target: c.Target, Task: c.Task, Retries: c.Retries, asked: c,
		command: &commandLine{line: shell.FromArgv(c.Argv), text: shell.Join(c.Argv), dir: c.Dir, probes: []string{c.Probe, c.UndoProbe, c.Fence}},
		Spec: model.Spec{
			Fingerprint: e.Fingerprint(c.Argv...), Command: e.commandText(c.Argv), Dir: c.Dir,
			Probe: e.capture(c.Probe, c.Dir), AbsentOn: c.AbsentOn, Settle: c.Settle,
			Undo: e.capture(c.Undo, c.Dir), UndoProbe: e.capture(c.UndoProbe, c.Dir), Fence: e.capture(c.Fence, c.Dir),
			FailedOn: c.FailedOn, IdempotentFor: c.IdempotentFor, Irreversible: c.Irreversible, Confidence: c.Confidence,
		},
	}
	if c.Probe != "" {
		r.Probe = e.scriptProbe(model.Script{Text: c.Probe, Dir: c.Dir}, c.AbsentOn)
	}
	return r
}

// commandText redacts each word before it is quoted, as quoting can break a secret up.
func (e *Engine) commandText(argv []string) string {
	words := make([]string, len(argv))
	for i, word := range argv {
		words[i] = e.storable(word, model.MaxTextBytes)
	}
	return e.storable(shell.Join(words), model.MaxTextBytes)
}

func (e *Engine) doProcess(ctx context.Context, r Request, c Command, env Environ) (Result, error) {
	ctx, p, done, err := e.newProcess(ctx, c, env)
	if err != nil {
		return Result{}, err
	}
	defer done()
	r.Run, r.Timeout, r.Wait, r.Tell, r.spawns = p.run, c.Timeout, c.Wait, c.Tell, true
	return e.Do(ctx, r)
}

func (e *Engine) newProcess(ctx context.Context, c Command, env Environ) (_ context.Context, p *process, done func(), err error) {
	p, done = &process{Engine: e, Command: c, env: env}, func() {}
	if c.Retries > 0 || c.Wait > 0 {
		if p.input, err = child.NewInput(c.Stdin); err != nil {
			return ctx, nil, nil, fmt.Errorf("cannot keep standard input for a retry: %w.\nSet TMPDIR to a writable folder, or redirect input from a file", err)
		}
	}
	if p.relay == nil {
		ctx, p.relay = child.NewRelay(ctx, c.Signals)
		done = p.relay.Close
	}
	return ctx, p, done, nil
}

// process runs the attempts of one command.
type process struct {
	*Engine
	Command
	env   Environ
	input *child.Input
}

func (p *process) run(ctx context.Context, d Dispatch) model.Outcome {
	defer d.beacon.Release()
	signals, detach := p.relay.Attach()
	defer detach()
	notStarted := func(code int, err error) model.Outcome {
		return model.Outcome{Result: model.NotStarted, ExitCode: code, Reason: "it was not started: " + err.Error(), Final: true}
	}
	if ctx.Err() != nil {
		return notStarted(126, context.Cause(ctx))
	}
	stdin := p.Stdin
	if p.input != nil {
		var done func()
		var err error
		if stdin, done, err = p.input.Open(); err != nil {
			return notStarted(126, err)
		}
		defer done()
	}
	if err := d.beacon.Inherit(); err != nil {
		return notStarted(126, err)
	}
	trace := d.Action.Attempt.Trace
	result, startErr := child.Run(ctx, child.Command{
		Argv: p.Argv, Program: p.program, Dir: p.Dir, Env: p.env.With(actionVariables(d.Action)...).With(d.variables...), Marker: trace.Marker,
		Stdin: stdin, Stdout: p.Stdout, Stderr: p.Stderr, KeepBytes: model.MaxOutputBytes + redactionMargin,
		Timeout: p.Timeout, Grace: stopGrace, Signals: signals,
		Started: func(child model.Process) { p.noteChild(ctx, d.Action, child) },
	})
	if startErr != nil {
		return notStarted(startErr.Code, startErr)
	}
	if result.Undelivered != nil {
		p.Tell(fmt.Sprintf("the output of %s could not all be passed on: %v", d.Action.Key, result.Undelivered))
	}
	outcome := p.judge(result, d.Action.Spec.FailedOn)
	if outcome.Result != model.Succeeded {
		d.beacon.Release()
		after := d.Action
		after.Attempt.Detached = true
		outcome.Lingering = p.life(after) != model.Dead
	}
	return outcome
}

func (p *process) judge(r child.Result, failedOn []int) model.Outcome {
	o := model.Outcome{Result: model.Uncertain, ExitCode: r.Code, Reason: "it " + r.String(), Final: r.Signalled, Output: r.Output}
	switch {
	case r.Stopped:
		// Whatever it exits with once told to stop says nothing of its effect.
		o.Reason = "it timed out after " + p.Timeout.String()
	case r.Signalled && r.Signal == 0:
		// A handler that exits 0 half way through has not done the job.
		o.Reason = "it was told to stop, and " + r.String()
	case r.Code == 0:
		o.Result, o.OutputInfo.Cut = model.Succeeded, r.Cut
	case r.Signal == 0 && slices.Contains(failedOn, r.Code):
		o.Result = model.Rejected
	}
	return o
}

// noteChild is best effort: the beacon and the marker already cover the child
// unless it sheds both, as "env -i ssh" does.
func (e *Engine) noteChild(ctx context.Context, a model.Action, child model.Process) {
	if failpoint.Hit(failpoint.AfterSpawn); e.store == nil {
		return
	}
	_ = e.writeUnfenced(ctx, store.Lazy, func(t txn) error {
		stored, err := t.action(a.Key)
		if err != nil || stored.Attempt.Number != a.Attempt.Number {
			return err
		}
		stored.Attempt.Trace.Child = child
		return t.keep(&stored)
	})
	failpoint.Hit(failpoint.AfterChildNote)
}
