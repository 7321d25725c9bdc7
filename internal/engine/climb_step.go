package engine

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/backstay/backstay/internal/capabilities/climb"
	"github.com/backstay/backstay/internal/capabilities/history"
	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/internal/pure/handoff"
	"github.com/backstay/backstay/internal/pure/ladder"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/permit"
	"github.com/backstay/backstay/internal/pure/plain"
	"github.com/backstay/backstay/internal/storage/store"
)

// stepFailure is why a try gave no output. Any other error stops the ladder.
type stepFailure string

func (f stepFailure) Error() string { return string(f) }

// perform gives a step's result, or nil and the verdict's reason.
func (c *climber) perform(ctx context.Context, step ladder.Step, v *ladder.Verdict) (*ladder.Result, error) {
	switch {
	case step.Cache > 0:
		return c.fromCache(ctx, step, v)
	case step.Template != "":
		return &ladder.Result{Tier: step.Tier, Output: step.Filled(c.Why(c.Climbing.Ladder))}, nil
	case step.Ask != "":
		return c.fromPerson(ctx, step, v)
	case c.Cuts >= ladder.MaxCuts:
		v.Why = fmt.Sprintf("it was cut off %d times", c.Cuts)
		return nil, nil
	}
	output, err := c.work(ctx, step)
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	failure, failed := errors.AsType[stepFailure](err)
	d, settled, doubtErr := c.firstDoubt(ctx)
	switch {
	case doubtErr != nil:
		return nil, doubtErr
	case d != nil || settled && err != nil && !c.retook:
		c.retook, c.Pieces = c.retook || d == nil, nil
		return nil, errRetake
	case failed:
		v.Why = string(failure)
		return nil, nil
	case err != nil:
		return nil, err
	}
	if passed, err := c.watch(ctx, step, output, v); !passed {
		return nil, err
	}
	return &ladder.Result{Tier: step.Tier, Output: output}, nil
}

// work runs the parts that have no output yet.
func (c *climber) work(ctx context.Context, step ladder.Step) (output []byte, err error) {
	standing, _, err := c.ledgerSays(ctx)
	if err != nil {
		return nil, err
	}
	inputs, pieces, mark := step.Inputs(c.Input), c.Pieces, newID("try")
	for part := len(pieces); part < len(inputs); part++ {
		try := Try{
			Task: c.Task, Tier: step.Tier, Adjust: step.Adjust, Number: len(c.Verdicts) + 1, Part: part + 1, Parts: len(inputs), Input: inputs[part],
			Why: c.Why(c.Climbing.Ladder), Advice: c.Advice(c.Climbing.Ladder, part+1, len(inputs), standing), mark: mark,
		}
		if output, err = c.runPart(ctx, step, try); err != nil {
			return nil, err
		}
		// One that the record cannot hold whole is made again after a crash.
		if stored, info := c.storableOutput(output, model.OutputInfo{}); info.Flaw() == "" && len(c.Pieces) == part {
			c.Pieces = append(c.Pieces[:part:part], stored)
		}
		if pieces = append(pieces[:part:part], output); c.keep(ctx) == nil {
			failpoint.Hit(failpoint.AfterStepRan)
		}
	}
	return c.join(ctx, step, pieces)
}

func (c *climber) runPart(ctx context.Context, step ladder.Step, try Try) (output []byte, err error) {
	marker := "BACKSTAY_STEP=" + newID("s")
	if err := c.write(ctx, store.Lazy, func(t txn) (err error) {
		if c.Since == 0 {
			c.Since, err = history.Head(t.Tx, t.agent)
		}
		if c.Running = true; c.Funcs == nil {
			c.Owner.Marker, c.Owner.From, c.Owner.Child = marker, c.Owner.Owner.Start, model.Process{}
		}
		return cmp.Or(err, climb.Put(t.Tx, t.agent, c.Climb))
	}); err != nil {
		c.Running = false
		return nil, err
	}
	failpoint.Hit(failpoint.AfterStepBegun)
	if c.Funcs != nil {
		output, err = c.runFunc(ctx, step, try)
	} else {
		output, err = c.runCommand(ctx, step, try, marker)
	}
	c.Running, c.Owner = false, model.Trace{Owner: c.Owner.Owner, Beacon: c.Owner.Beacon}
	if err == nil && len(output) > model.MaxOutputBytes {
		err = errTooMuchOutput
	}
	return output, err
}

const errTooMuchOutput = stepFailure("its output is larger than 1 MiB")

// stopsLadder is true of the refusals that another method must not be a way around.
func stopsLadder(err error) bool {
	return errors.Is(err, model.ErrUnknown) || errors.Is(err, model.ErrApproval) || errors.Is(err, model.ErrFenced) ||
		errors.Is(err, model.ErrUnacknowledged) || errors.Is(err, model.ErrStore)
}

func (c *climber) runFunc(ctx context.Context, step ladder.Step, try Try) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, step.Timeout)
	defer cancel()
	output, err := c.Funcs.Run(ctx, step.Func-1, try)
	if err != nil && !stopsLadder(err) {
		err = stepFailure(err.Error())
	}
	return output, err
}

func (c *climber) join(ctx context.Context, step ladder.Step, pieces [][]byte) (output []byte, err error) {
	switch {
	case step.Adjust != ladder.SplitTask:
		return pieces[0], nil
	case c.Funcs != nil:
		output, err = c.Funcs.Join(c.Step, pieces)
	case step.Join == "":
		output = ladder.Joined(pieces)
	default:
		var lines [][]byte
		for _, piece := range pieces {
			lines = append(lines, bytes.TrimRight(piece, "\r\n"))
		}
		output, err = c.filter(ctx, step.Join, step, append(bytes.Join(lines, []byte("\n")), '\n'))
	}
	if err != nil {
		err = stepFailure("its parts could not be joined: " + err.Error())
	} else if len(output) > model.MaxOutputBytes {
		err = errTooMuchOutput
	}
	return output, err
}

func (c *climber) fromCache(ctx context.Context, step ladder.Step, v *ladder.Verdict) (result *ladder.Result, err error) {
	err = c.read(ctx, func(t txn) error {
		made, err := climb.Of(t.Tx, t.agent, c.Subject, ladder.Made, 1)
		if v.Why = "there is no earlier result for this input"; len(made) == 0 {
			return err
		}
		last := *made[0].Result
		age := plain.Span(t.now.Sub(last.At))
		if v.Why = fmt.Sprintf("the last result is %s old, and may be %s at most", age, plain.Span(step.Cache)); t.now.Sub(last.At) <= step.Cache {
			v.Why, v.How, v.Tier = "", "a cached result, "+age+" old", ladder.Lower(step.Tier, last.Tier)
			result = &ladder.Result{Tier: v.Tier, Output: last.Output, At: last.At, Cached: true}
		}
		return err
	})
	return result, err
}

// fromPerson asks once, however often the ladder is tried again.
func (c *climber) fromPerson(ctx context.Context, step ladder.Step, v *ladder.Verdict) (*ladder.Result, error) {
	var q model.Escalation
	was := c.Question
	if err := c.write(ctx, store.Durable, func(t txn) (err error) {
		if was != "" {
			q, err = t.question(was)
			return err
		}
		q = model.Escalation{
			Trigger: model.TopicQuestion, Task: c.Task, Goal: "a result for the ladder " + c.name(), Failure: c.storable(step.Ask, 2000), Tried: plain.Clip(c.Tried(), 4000),
			Recommendation: "Answer with the result itself. It is passed on as yours.",
			Options:        []model.Option{{Name: model.Reply, Meaning: "give the result"}, {Name: model.Deny, Meaning: "there is none"}},
		}
		q.Subject = "ladder " + c.ID
		err = t.meet(&q)
		c.Question = q.ID
		return cmp.Or(err, climb.Put(t.Tx, t.agent, c.Climb))
	}); err != nil {
		c.Question = was
		return nil, err
	}
	if ended, ok := c.awaitWithin(ctx, q.ID, c.Wait-c.clock.Now().Sub(c.began), c.Tell); ok {
		q = ended
	}
	if q.Answer == nil {
		_ = c.write(ctx, store.Lazy, func(t txn) error { // this tells a supervisor what its agent is about to exit over
			if now, err := t.question(q.ID); err == nil && now.Answer == nil {
				return t.meet(&now)
			}
			return nil
		})
		return nil, model.Refuse(model.ErrApproval, "%s has no result yet, and a person has been asked for one.\n%s", c.name(), handoff.Command(q, q.Options[0]))
	}
	words, given := q.Answer.Words()
	if v.Why = q.ID + " was " + permit.Verdict(*q.Answer); !given {
		return nil, nil
	}
	output, err := []byte(strings.TrimSpace(words)+"\n"), error(nil)
	if c.Funcs != nil {
		if output, err = c.Funcs.Reply(words); err != nil {
			v.Why = "the answer cannot be used: " + err.Error()
			return nil, nil
		}
	}
	v.Why, v.How = "", "the answer of "+q.Answer.By
	return &ladder.Result{Tier: ladder.Human, Output: output}, nil
}
