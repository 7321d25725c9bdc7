package engine

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/backstay/backstay/internal/pure/call"
	"github.com/backstay/backstay/internal/pure/ladder"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/plain"
	"github.com/backstay/backstay/internal/pure/policy"
	"github.com/backstay/backstay/internal/storage/store"
	"github.com/backstay/backstay/internal/system/child"
)

// inputFile has no name, so no crash leaves it behind.
func inputFile(content []byte) (*os.File, error) {
	file, err := os.CreateTemp("", "backstay-input-")
	if err != nil {
		return nil, fmt.Errorf("cannot keep a step's input: %w.\nSet TMPDIR to a writable folder", err)
	}
	_, err = file.WriteAt(content, 0)
	if err = cmp.Or(os.Remove(file.Name()), err); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// variables count as an agent's, so a step can approve nothing.
func (c *climber) variables(env Environ, try Try) Environ {
	return env.With(
		"BACKSTAY_HOME="+string(c.home), "BACKSTAY_AGENT="+c.agent.Name, "BACKSTAY_TASK="+c.Task, "BACKSTAY_KEY="+c.ID,
		"BACKSTAY_TIER="+string(try.Tier), "BACKSTAY_TRY="+strconv.Itoa(try.Number), "BACKSTAY_ADJUST="+string(try.Adjust),
		"BACKSTAY_WHY="+plain.Line(try.Why), "BACKSTAY_ADVICE="+plain.Line(try.Advice), "BACKSTAY_PART="+strconv.Itoa(try.Part), "BACKSTAY_PARTS="+strconv.Itoa(try.Parts))
}

func (c *climber) checkPins(ctx context.Context, text string) error {
	_, err := c.scriptEnviron(ctx, model.Script{Text: text, Dir: c.root, Pins: c.pinsOf(text)})
	return err
}

func (c *climber) runCommand(ctx context.Context, step ladder.Step, try Try, marker string) ([]byte, error) {
	stdin, err := inputFile(try.Input)
	if err != nil {
		return nil, err
	}
	defer stdin.Close()
	if err := c.checkPins(ctx, step.Command); err != nil && step.Agent == "" {
		return nil, stepFailure(err.Error())
	}
	complaint := &suffixWriter{}
	command := child.Command{
		Argv: []string{"/bin/sh", "-c", step.Command}, Dir: c.root, Env: c.variables(c.withTryToken(c.Environ, try), try), Marker: marker,
		Stdin: stdin, Stderr: io.MultiWriter(complaint, c.Stderr), KeepBytes: model.MaxOutputBytes + 1, Timeout: step.Timeout, Grace: stopGrace,
	}
	if step.Agent != "" {
		if err := c.asAgent(ctx, step, try, &command); err != nil {
			return nil, stepFailure(strings.ReplaceAll(err.Error(), "\n", " "))
		}
	} else if c.isAction(ctx, step.Command) {
		return c.runAction(ctx, step, try, command)
	}
	result, startErr := child.Run(ctx, command)
	if startErr != nil {
		return nil, stepFailure("it could not be started: " + startErr.Error())
	}
	return result.Output, judgeExit(step, result, complaint.lastLine())
}

// judgeExit takes backstay's own exit codes as its refusals, but for another agent's, which say why that agent cannot help.
func judgeExit(step ladder.Step, result child.Result, complaint string) error {
	class := map[int]error{
		model.ExitUnknown: model.ErrUnknown, model.ExitApproval: model.ErrApproval, model.ExitFenced: model.ErrFenced, model.ExitUnacknowledged: model.ErrUnacknowledged,
	}[result.Code]
	switch {
	case result.Stopped:
		return stepFailure("it did not finish in " + step.Timeout.String())
	case result.Code == 0:
		return nil
	case class != nil && result.Signal == 0 && (step.Agent == "" || result.Code == model.ExitApproval):
		return model.Refuse(class, "%s exited %d (%v), and no other step may be a way around that.", step.How(), result.Code, class)
	}
	return stepFailure(strings.TrimSuffix("it "+result.String()+": "+complaint, ": "))
}

// asAgent makes the command a run of another agent, under that one's lease and rules, in a task of the same id.
func (c *climber) asAgent(ctx context.Context, step ladder.Step, try Try, command *child.Command) error {
	other, err := c.other(ctx, step.Agent)
	if err != nil {
		return err
	}
	err = other.write(ctx, store.Lazy, func(t txn) error {
		if known, err := t.ancestry(c.Task); err != nil || len(known) > 0 {
			return err
		}
		return t.openTask(&model.Task{ID: c.Task, Goal: "a step of " + c.agent.Name + "'s ladder " + c.name(), Origin: model.OfLadder})
	})
	if err != nil {
		return err
	}
	argv := slices.Concat(c.Self, []string{"run", "--agent", step.Agent, "--task", c.Task, "--max-restarts", "0", "--fresh"})
	if step.Command != "" {
		argv = append(append(argv, "--"), command.Argv...)
	}
	command.Argv, command.Dir, command.Env = argv, other.root, c.variables(c.options.Environ, try)
	return nil
}

func (c *climber) isAction(ctx context.Context, text string) bool {
	rules := c.Policy()
	rules.Unmatched = policy.AllowAll
	plan := call.Split(rules, call.Call{IsShell: true, Command: text, World: c.worldAt(ctx, c.root)})
	for _, part := range plan.Parts {
		if d := part.Demand; d != nil && (!d.Allow || d.Limited()) {
			return true
		}
	}
	return false
}

// runAction runs a command that a rule guards as the action that it is. A retry has the same key, so what has happened is not repeated.
func (c *climber) runAction(ctx context.Context, step ladder.Step, try Try, command child.Command) ([]byte, error) {
	script := model.Script{Text: step.Command, Dir: c.root, Ruled: true}
	r := Request{
		Key: fmt.Sprintf("%s.%s.%d", c.ID, c.Fingerprint(step.Command)[:6], try.Part), Task: c.Task, command: undoLine(script, command.Argv, nil),
		Spec: model.Spec{Fingerprint: c.Fingerprint(step.Command), Command: c.storable(step.Command, model.MaxTextBytes), Dir: c.root},
	}
	var stdout bytes.Buffer
	result, err := c.doProcess(ctx, r, Command{
		Argv: command.Argv, Dir: c.root, Timeout: step.Timeout, Wait: c.Wait,
		Streams: Streams{Stdin: command.Stdin, Stdout: &limitWriter{&stdout, model.MaxOutputBytes + 1}, Stderr: c.Stderr, Tell: c.Tell, relay: c.relay},
	}, command.Env)
	switch flaw := result.Action.Output.Flaw(); {
	case err != nil && !stopsLadder(err):
		first, _, _ := strings.Cut(err.Error(), "\n")
		return nil, stepFailure(first)
	case err != nil || result.Fresh:
		return stdout.Bytes(), err
	case flaw != "":
		c.Tell(fmt.Sprintf("%s has happened, and its recorded output %s.", r.Key, flaw))
	}
	return result.Output, nil
}

// filter runs a pinned command on an input. Its error is what the command said against it.
func (c *climber) filter(ctx context.Context, text string, step ladder.Step, input []byte) ([]byte, error) {
	if err := c.checkPins(ctx, text); err != nil {
		return nil, err
	}
	stdin, err := inputFile(input)
	if err != nil {
		return nil, err
	}
	defer stdin.Close()
	complaint := &suffixWriter{}
	result, startErr := child.Run(ctx, child.Command{
		Argv: []string{"/bin/sh", "-c", text}, Dir: c.root, Env: c.variables(c.Environ, Try{Tier: step.Tier, Number: len(c.Verdicts) + 1}), Marker: "BACKSTAY_PROBE=" + newID("w"),
		Stdin: stdin, Stderr: complaint, KeepBytes: model.MaxOutputBytes + 1, Timeout: step.Timeout, Grace: stopGrace,
	})
	switch {
	case startErr != nil:
		return nil, startErr
	case result.Stopped:
		return nil, errors.New("it did not finish in " + step.Timeout.String())
	case result.Code != 0:
		said := suffixWriter(result.Output)
		return nil, errors.New(cmp.Or(complaint.lastLine(), said.lastLine(), "`"+plain.Short(text, 80)+"` "+result.String()))
	}
	return result.Output, nil
}

// lastLine is where a program mostly says why it failed.
func (w *suffixWriter) lastLine() string {
	text := bytes.TrimSpace(*w)
	return string(bytes.TrimSpace(text[bytes.LastIndexByte(text, '\n')+1:]))
}

type limitWriter struct {
	to    *bytes.Buffer
	limit int
}

func (w *limitWriter) Write(data []byte) (int, error) {
	w.to.Write(firstN(data, w.limit-w.to.Len()))
	return len(data), nil
}
