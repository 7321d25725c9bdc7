package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/backstay/backstay/internal/capabilities/conversation"
	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/internal/pure/handoff"
	"github.com/backstay/backstay/internal/pure/ladder"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/plain"
	"github.com/backstay/backstay/internal/pure/recovery"
)

// errRetake means that a try is not judged, but made again: an action of its was open, and may now be settled.
var errRetake = errors.New("the step is to be tried again")

func (e *Engine) callersTask(t txn) (string, error) {
	own, err := e.ownTask(t)
	if own = cmp.Or(e.task, own); own != "" || err != nil || e.options.Conversation == "" {
		return own, err
	}
	c, err := conversation.Get(t.Tx, t.agent, e.options.Conversation)
	return c.Task, err
}

// ledgers are this agent's, and those of the others that have had a step.
func (c *climber) ledgers(ctx context.Context) []*Engine {
	all := []*Engine{c.Engine}
	for _, step := range firstN(c.Climbing.Ladder.Steps, c.Step+1) {
		if other, err := c.other(ctx, step.Agent); step.Agent != "" && err == nil && !slices.Contains(all, other) {
			all = append(all, other)
		}
	}
	return all
}

func (c *climber) other(ctx context.Context, name string) (other *Engine, err error) {
	if other = c.others[name]; other != nil || name == "" {
		return other, nil
	}
	o := c.options
	o.Agent, o.Dir, o.Environ = name, "", o.Environ.With("BACKSTAY_AGENT="+name, "BACKSTAY_TASK=", "BACKSTAY_EPOCH=", ClaimVariable+"=")
	if other, err = Open(ctx, o); err == nil {
		c.others[name] = other
	}
	return other, err
}

// actionsIn lists the climb's actions in one ledger, newest first. A write through a run's gateway,
// or one that names another task, is not in the climb's task. So any that has become open since the climb began counts too.
func (c *climber) actionsIn(ctx context.Context, e *Engine) (actions []model.Action, err error) {
	err = e.read(ctx, func(t txn) error {
		if own, err := t.ancestry(c.Task); err != nil || len(own) == 0 {
			return err
		}
		if actions, err = t.stepsOf(c.Task); err != nil || e != c.Engine {
			return err
		}
		open, err := t.openActions()
		for _, a := range open {
			line, lineErr := t.ancestry(a.Task)
			ofAnother := slices.ContainsFunc(line, func(task model.Task) bool {
				return task.Origin == model.OfLadder || task.Origin == model.OfRequest && task.ID != c.Parent
			})
			if err = cmp.Or(err, lineErr); a.Kind != model.Watched && a.LastEvent > c.Event && !ofAnother && e.life(a) != model.Attended {
				actions = append(actions, a)
			}
		}
		return err
	})
	return actions, err
}

// doubt is an action of the climb that is open, or waits for a person.
type doubt struct {
	model.Action
	in *Engine
}

// firstDoubt probes the open actions first. settled means that this has ended the doubt about one.
func (c *climber) firstDoubt(ctx context.Context) (d *doubt, settled bool, err error) {
	if failpoint.Off(failpoint.StopAtUnknown) {
		return nil, false, nil
	}
	for _, e := range c.ledgers(ctx) {
		actions, err := c.actionsIn(ctx, e)
		for _, a := range actions {
			if err != nil || a.Waived || !a.State.Open() && (a.State != model.Waiting || a.Wait.Approved) {
				continue
			}
			slow, cancel := context.WithTimeout(ctx, scriptTimeout+*cmp.Or(a.Spec.Settle, new(time.Duration)))
			err = e.pursue(ctx, slow, a, "")
			cancel()
			if now, loadErr := e.load(ctx, a.Key); err == nil && (now.State.Open() || now.State == model.Waiting) {
				return &doubt{now, e}, settled, loadErr
			} else if settled = true; err == nil {
				err = loadErr
			}
		}
		if err != nil {
			return nil, settled, err
		}
	}
	return nil, settled, nil
}

// clear returns nil once the present step may run: the agent is not paused, and no action stands in the way.
func (c *climber) clear(ctx context.Context) error {
	for {
		var pause *model.Pause
		err := c.read(ctx, func(t txn) (err error) {
			pause, err = t.pause()
			return err
		})
		if pause != nil {
			return c.paused(*pause)
		}
		d, _, doubtErr := c.firstDoubt(ctx)
		if err = cmp.Or(err, doubtErr); err != nil || d == nil {
			return err
		}
		if d.stepCanSettle() && c.Since != 0 && !c.retook {
			c.retook = true
			return nil
		}
		question := d.Escalation
		if d.State == model.Waiting {
			question = d.Wait.Question
		}
		if question == "" || !d.in.waitFor(ctx, question, c.Wait-c.clock.Now().Sub(c.began), c.Tell) {
			return c.stopAt(ctx, *d)
		}
	}
}

// stepCanSettle is true where the step's own call may get further than a probe has: it can repeat the action safely, or alone holds the probe.
func (d doubt) stepCanSettle() bool {
	return d.State == model.Unknown && d.in.life(d.Action) == model.Dead &&
		(recovery.Idempotent(d.Action, d.in.clock.Now()) || d.Spec.Probe != nil && d.Spec.Probe.CallerOnly)
}

func (c *climber) stopAt(ctx context.Context, d doubt) error {
	// This tells a supervisor what its agent is about to exit over.
	_, _ = d.in.update(ctx, d.Key, func(t txn, a *model.Action) error {
		return t.save(a, change{kind: model.EventRefused, detail: "the ladder " + c.name() + " does not step past it"})
	})
	view, class, whose := d.in.view(d.Action), model.ErrUnknown, ""
	if d.State == model.Waiting {
		class = model.ErrApproval
	}
	if d.in != c.Engine {
		whose = " (with --agent " + d.in.Name() + ")"
	}
	return model.Refuse(class, "%s goes no further, as %s is %s: %s.\nNext%s: %s", c.name(), d.Key, view.State, strings.TrimSuffix(view.Basis, "."), whose, view.Advice)
}

// ledgerSays gives the actions of the climb that stand, and those of the present try that did not happen.
func (c *climber) ledgerSays(ctx context.Context) (standing, notDone string, err error) {
	var stand, failed []string
	for _, e := range c.ledgers(ctx) {
		actions, readErr := c.actionsIn(ctx, e)
		var ofTry handoff.Report
		for _, a := range actions {
			if a.State == model.Confirmed {
				stand = append(stand, fmt.Sprintf("%s (`%s`)", a.Key, plain.Short(a.Spec.Command, 100)))
			}
			if a.State == model.Confirmed || a.LastEvent > c.Since && !a.Waived {
				ofTry.Steps = append(ofTry.Steps, handoff.Step{Action: e.view(a)})
			}
		}
		failed, err = append(failed, ofTry.NotDone()...), cmp.Or(err, readErr)
	}
	return strings.Join(firstN(stand, 20), ", "), strings.Join(firstN(failed, 20), ", "), err
}

// prepareStep does what comes before a step's first try. Each part is safe to repeat after a crash.
func (c *climber) prepareStep(ctx context.Context, step ladder.Step) error {
	if c.Saved == "" && c.Climbing.Ladder.Needs(ladder.StartOver) && !c.homeless {
		saved, err := c.Checkpoint(ctx, Saving{Reason: model.OnRequest, Label: "before the ladder " + c.name() + " " + c.ID})
		if c.Saved = saved.ID; err != nil {
			c.Saved = ""
			return fmt.Errorf("%s may have to start over, and the workspace cannot be saved: %w", c.name(), err)
		}
	}
	if c.Prepared {
		return nil
	}
	if step.Compensate {
		if err := c.compensate(ctx); err != nil {
			return err
		}
	}
	if step.Adjust == ladder.StartOver && c.Saved != "" {
		moved, err := c.Rollback(ctx, Rollback{Checkpoint: c.Saved})
		if err != nil {
			return err
		}
		c.Tell(fmt.Sprintf("%s starts over from %s. How things were is saved as %s.", c.name(), c.Saved, moved.Saved))
	}
	c.Prepared = true
	return c.keep(ctx)
}

func (c *climber) compensate(ctx context.Context) error {
	if c.Funcs != nil {
		return c.Funcs.Compensate(ctx, c.Step, c.Task)
	}
	for _, e := range c.ledgers(ctx) {
		actions, err := c.actionsIn(ctx, e)
		if err == nil && slices.ContainsFunc(actions, func(a model.Action) bool { return a.State == model.Confirmed }) {
			c.Tell(c.name() + " undoes what its earlier steps have done.")
			_, _, err = e.Compensate(ctx, Compensation{Task: c.Task, Wait: c.Wait, Streams: Streams{Stdout: c.Stderr, Stderr: c.Stderr, Tell: c.Tell}})
		}
		if errors.Is(err, model.ErrFailed) { // which would say that the ladder has run out
			err = model.Refuse(model.ErrBreaker, "%v", err)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
