package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/backstay/backstay/internal/capabilities/climb"
	"github.com/backstay/backstay/internal/capabilities/escalation"
	"github.com/backstay/backstay/internal/capabilities/history"
	"github.com/backstay/backstay/internal/capabilities/task"
	"github.com/backstay/backstay/internal/pure/backoff"
	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/internal/pure/ladder"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/watch"
	"github.com/backstay/backstay/internal/storage/store"
	"github.com/backstay/backstay/internal/system/child"
)

// Climbing asks for a ladder's result. Its steps must be complete.
type Climbing struct {
	Ladder ladder.Ladder
	// Key, if set, names one result for good.
	Key   string
	Input []byte
	// Fresh begins at the first step, even if an earlier call had come further.
	Fresh bool
	// Wait is how long to wait for a person.
	Wait time.Duration
	Streams
	// Environ is that of its commands, and Self the command that starts backstay.
	Environ Environ
	Self    []string
	// Judge asks a watcher's model.
	Judge func(ctx context.Context, w watch.Watcher, instructions, question string) (string, error)
	// Funcs stand in for commands where the caller is a program. Its outputs are JSON.
	Funcs *StepFuncs
}

// StepFuncs are a program's own. Steps and watchers count from 0.
type StepFuncs struct {
	Run        func(ctx context.Context, step int, t Try) ([]byte, error)
	Join       func(step int, pieces [][]byte) ([]byte, error)
	Compensate func(ctx context.Context, step int, task string) error
	Check      func(ctx context.Context, watcher int, output []byte) error
	// Reply makes an output of a person's words.
	Reply func(string) ([]byte, error)
}

// Try is what one run of a step is given.
type Try struct {
	Task, Why, Advice   string
	Tier                ladder.Tier
	Adjust              ladder.Adjust
	Number, Part, Parts int
	Input               []byte
	// mark is shared by the parts of one try.
	mark string
}

// Climbed is what became of a climb. Its Result is nil beside an error.
type Climbed struct {
	ladder.Climb
	// Replayed means that the result is an earlier call's, under the same key.
	Replayed bool
}

// climber is one call to Climb.
type climber struct {
	*Engine
	Climbing
	ladder.Climb
	began time.Time
	// retook means that the step has been run again for an open action, which it is only once in a call.
	retook bool
	others map[string]*Engine
}

// Climb goes down a ladder until a step gives a result that the watchers pass. After a crash the
// same call goes on with the step that was cut off. It goes no further while an action is unknown.
func (e *Engine) Climb(ctx context.Context, asked Climbing) (Climbed, error) {
	if len(asked.Input) > ladder.MaxInputBytes {
		return Climbed{}, errors.New("the input is larger than 16 MiB.\nKeep it in a file, and give the file's name")
	}
	if err := cmp.Or(e.checkName("key", asked.Key), e.checkName("ladder's name", asked.Ladder.Name)); err != nil {
		return Climbed{}, err
	}
	if asked.Tell == nil {
		asked.Tell = func(string) {}
	}
	ctx, asked.relay = child.NewRelay(ctx, asked.Signals)
	defer asked.relay.Close()
	c := &climber{Engine: e, Climbing: asked, began: e.clock.Now(), others: map[string]*Engine{}}
	if err := c.claim(ctx); err != nil || c.State != ladder.Open {
		return Climbed{c.Climb, err == nil}, err
	}
	defer c.release(ctx)
	for c.State == ladder.Open {
		if err := c.advance(ctx); err != nil {
			return Climbed{Climb: c.Climb}, c.halted(ctx, err)
		}
	}
	if c.State == ladder.Exhausted {
		return Climbed{Climb: c.Climb}, model.Refuse(model.ErrFailed, "every step of %s has failed, so there is no result: %s.\nSee each verdict with: backstay log", c.name(), c.Tried())
	}
	return Climbed{Climb: c.Climb}, nil
}

func (c *climber) name() string { return c.Climbing.Ladder.Name }

func (c *climber) halted(ctx context.Context, err error) error {
	const again = "\nThe ladder goes on from step %d when it is tried again."
	refusal, worded := errors.AsType[*model.Refusal](err)
	switch {
	case ctx.Err() != nil && (!worded || errors.Is(err, model.ErrStore)):
		return &model.Refusal{Class: model.ErrUnknown, Cause: context.Cause(ctx), Text: fmt.Sprintf("%s was stopped: %v."+again, c.name(), context.Cause(ctx), c.Step+1)}
	case worded && c.State == ladder.Open:
		refusal.Text += fmt.Sprintf(again, c.Step+1)
	}
	return err
}

// claim takes up the climb that this call goes on with, or begins one. It waits for whoever still works on it.
func (c *climber) claim(ctx context.Context) error {
	own, err := c.ownTrace()
	subject := c.digest([]string{c.name(), string(c.Input)})
	for told := false; err == nil; {
		var busy *model.Action
		err = c.write(ctx, store.Durable, func(t txn) (err error) {
			busy, err = c.take(t, subject, own)
			return err
		})
		waited := c.clock.Now().Sub(c.began)
		if err != nil || busy == nil {
			break
		}
		if c.life(*busy) != model.Attended && waited > orphanPatience {
			return model.Refuse(model.ErrUnknown, "a step of %s is still running from before it was cut off, so nothing was started.\nLet it finish, or end it, and try again.%s", c.name(), stillRunning(*busy))
		}
		if !told && waited > time.Second {
			told = true
			c.Tell("a step of " + c.name() + " is still running in another process; waiting for it.")
		}
		err = c.clock.Sleep(ctx, max(pollDelay(waited), 50*time.Millisecond))
	}
	return err
}

// asAction lets a climb's processes be looked at as an attempt's are.
func asAction(c ladder.Climb) *model.Action {
	return &model.Action{Key: c.ID, State: model.Running, Record: model.Record{Attempt: model.Attempt{Trace: c.Owner}}}
}

func (e *Engine) climbLife(c ladder.Climb) model.Life {
	if c.Owner.Owner == (model.Process{}) {
		return model.Dead
	}
	return e.life(*asAction(c))
}

func (c *climber) take(t txn, subject string, own model.Trace) (busy *model.Action, err error) {
	parent, err := c.callersTask(t)
	found, findErr := climb.Keyed(t.Tx, t.agent, c.Climbing.Key)
	if c.Climbing.Key == "" { // one that a live caller has is that caller's own
		found, findErr = climb.Of(t.Tx, t.agent, subject, ladder.Open, 100)
		found = slices.DeleteFunc(found, func(o ladder.Climb) bool { return o.Key != "" || c.climbLife(o) == model.Attended })
	}
	shape, _ := json.Marshal(c.Climbing.Ladder.Steps)
	switch err = cmp.Or(err, findErr); {
	case err != nil:
		return nil, err
	case len(found) == 0:
		c.Climb = ladder.Climb{ID: newID("l"), Ladder: c.name(), Key: c.Climbing.Key, Subject: subject, State: ladder.Open, Parent: parent, Shape: c.digest([]string{string(shape)})}
		return nil, c.open(t, own)
	case found[0].Subject != subject:
		return nil, model.Refuse(model.ErrKeyConflict, "the key %s belongs to a use of %s with other input. Nothing was run.\nGive another key.", found[0].Key, found[0].Ladder)
	case found[0].Result != nil:
		c.Climb = found[0]
		return nil, nil
	case c.climbLife(found[0]) != model.Dead:
		return asAction(found[0]), nil
	}
	c.Climb = found[0]
	c.unrecorded.Delete(attemptID{key: c.ID})
	if now := c.digest([]string{string(shape)}); c.Shape != now || c.State == ladder.Exhausted || c.Fresh {
		if q, _ := escalation.Get(t.Tx, t.agent, c.Question); q != nil && q.Answer == nil {
			if err := t.conclude(q, model.Answer{Option: model.Withdrawn, Note: "the ladder was begun again"}, nil); err != nil {
				return nil, err
			}
		}
		c.Shape, c.State, c.Place, c.Verdicts = now, ladder.Open, ladder.Place{}, nil
	}
	if c.Owner = own; c.Running {
		c.Running, c.Cuts = false, c.Cuts+1
	}
	_, err = t.log(model.EventLadder, c.Task, fmt.Sprintf("%s goes on with step %d", c.name(), c.Step+1))
	return nil, cmp.Or(err, climb.Put(t.Tx, t.agent, c.Climb))
}

func (c *climber) open(t txn, own model.Trace) (err error) {
	c.Task, c.Owner = newID("t"), own
	if _, err := t.ensureTask(c.Parent, ""); err != nil {
		return err
	}
	err = t.openTask(&model.Task{ID: c.Task, Goal: "the ladder " + c.name(), Origin: model.OfLadder, Parent: c.Parent})
	event, headErr := history.Head(t.Tx, t.agent)
	c.Event = event
	return cmp.Or(err, headErr, climb.Put(t.Tx, t.agent, c.Climb))
}

// release lets the next caller take the climb up. If that cannot be written, this process at least knows.
func (c *climber) release(ctx context.Context) {
	for _, other := range c.others {
		_ = other.Close()
	}
	if c.State != ladder.Open {
		return
	}
	c.Owner = model.Trace{}
	if c.keep(context.WithoutCancel(ctx)) != nil {
		c.unrecorded.Store(attemptID{key: c.ID}, true)
	}
}

// keep needs no flush: what a power cut loses is only done again, and each action has its own record.
func (c *climber) keep(ctx context.Context) error {
	return c.write(ctx, store.Lazy, func(t txn) error { return climb.Put(t.Tx, t.agent, c.Climb) })
}

// advance makes one try.
func (c *climber) advance(ctx context.Context) error {
	if err := c.clear(ctx); err != nil {
		return err
	}
	if c.Step >= len(c.Climbing.Ladder.Steps) {
		return c.end(ctx, nil, nil)
	}
	step := c.Climbing.Ladder.Steps[c.Step]
	if err := c.prepareStep(ctx, step); err != nil {
		return err
	}
	verdict := ladder.Verdict{Step: c.Step + 1, Try: c.Retry + 1, How: step.How(), Tier: step.Tier}
	result, err := c.perform(ctx, step, &verdict)
	if errors.Is(err, errRetake) {
		return nil
	} else if err != nil {
		return err
	}
	verdict.Passed, verdict.Why = result != nil, c.storable(verdict.Why, 600)
	if result != nil {
		return c.end(ctx, result, &verdict)
	}
	was := c.Climb
	c.Fail(step)
	if err := c.write(ctx, store.Lazy, func(t txn) error {
		c.Verdicts = was.Verdicts
		return cmp.Or(c.addVerdict(t, verdict), climb.Put(t.Tx, t.agent, c.Climb))
	}); err != nil {
		c.Climb = was
		return err
	}
	failpoint.Hit(failpoint.AfterStepJudged)
	if c.Tell(c.name() + ": " + verdict.String()); c.Retry == 0 {
		return nil
	}
	return c.clock.Sleep(ctx, backoff.Delay(c.Retry, firstRetryDelay, maxRetryDelay))
}

func (c *climber) addVerdict(t txn, v ladder.Verdict) error {
	detail := fmt.Sprintf("%s, %s: %s", c.name(), v.Tier, v)
	if !v.Passed && len(c.Verdicts) == 0 {
		detail = fmt.Sprintf("%s, %s: quality first dropped here: %s", c.name(), v.Tier, v)
	}
	c.Verdicts = append(slices.Clip(c.Verdicts), v)
	_, err := t.log(model.EventVerdict, c.Task, detail)
	return err
}

// end records a result, or that there is none. The caller gets the output as it was made, and the record a redacted one.
func (c *climber) end(ctx context.Context, result *ladder.Result, v *ladder.Verdict) error {
	was := c.Climb
	err := c.write(ctx, store.Lazy, func(t txn) (err error) {
		if c.Climb = was; result == nil {
			c.State, err = ladder.Exhausted, c.giveUp(t)
		} else {
			err = c.accept(t, *result, *v)
		}
		c.Owner, c.Place = model.Trace{}, ladder.Place{Step: c.Step}
		return cmp.Or(err, climb.Supersede(t.Tx, t.agent, c.Climb), climb.Put(t.Tx, t.agent, c.Climb))
	})
	if err != nil {
		c.Climb = was
	} else if result != nil {
		c.Result.Output, c.Result.Redacted = result.Output, false
	}
	return err
}

func (c *climber) accept(t txn, result ladder.Result, v ladder.Verdict) error {
	var info model.OutputInfo
	result.Output, info = c.storableOutput(result.Output, info)
	result.Redacted, result.At, result.Reason = info.Flaw() != "", cmp.Or(result.At, t.now), c.Reason(v.How)
	if c.State, c.Result = ladder.Done, &result; c.Climbing.Ladder.Steps[c.Step].Works() && !result.Redacted {
		c.State = ladder.Made
	}
	err := c.addVerdict(t, v)
	if result.Tier != ladder.Full {
		err = cmp.Or(err, t.news(model.TopicDegraded, c.Task, fmt.Sprintf("%s gave a result of the tier %s", c.name(), result.Tier), "Why", result.Reason))
	}
	_, closeErr := c.closeTask(t, c.Task)
	return cmp.Or(err, closeErr)
}

func (c *climber) giveUp(t txn) error {
	own, err := task.Get(t.Tx, t.agent, c.Task)
	if err != nil || own == nil {
		return err
	}
	own.Status = model.TaskPartial
	return cmp.Or(t.putTask(own, c.Task+" ended with no result, as every step of "+c.name()+" has failed"),
		t.news(model.TopicExhausted, c.Task, c.name()+" has no result, as every step has failed", "Tried", c.Tried()))
}

// unfinishedClimbs words those that nobody works on, for the status and the brief.
func (e *Engine) unfinishedClimbs(t txn) ([]string, error) {
	open, err := climb.Open(t.Tx, t.agent, 10)
	lines := []string{}
	for _, c := range open {
		if e.climbLife(c) != model.Attended {
			lines = append(lines, fmt.Sprintf("%s (task %s) has stopped at step %d. It goes on from there when it is tried again with the same input", c.Ladder, c.Task, c.Step+1))
		}
	}
	return lines, err
}
