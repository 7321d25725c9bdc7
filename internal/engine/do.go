package engine

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/plain"
	"github.com/backstay/backstay/internal/pure/recovery"
	"github.com/backstay/backstay/internal/system/beacon"
)

// Request asks for one keyed effect.
type Request struct {
	Key, Name, Target, Task string
	Spec                    model.Spec
	Retries                 int
	// Timeout bounds the wait for another caller's attempt. Run applies it to its own.
	Timeout time.Duration
	Run     func(context.Context, Dispatch) model.Outcome
	// Probe takes the place of the recorded one.
	Probe ProbeFunc
	// Tell is given news of waits and retries, for a person to read.
	Tell func(string)
	// Wait is how long to wait for a person, where only one can let it go on.
	Wait time.Duration

	// spawns means that each attempt is a process, which can outlive this one.
	spawns bool
	// command is what the rules are matched against. Without one, they bind by name.
	command *commandLine
	// asked is the command as its caller gave it, which is what a stage keeps.
	asked *Command
	// despitePause lets a person undo what a paused agent has done.
	despitePause bool
}

// Dispatch is an attempt whose intent is on disk.
type Dispatch struct {
	Action model.Action
	beacon *beacon.Beacon
	// variables are given where the action is not known whole.
	variables []string
}

// Result is what became of a request. It is set beside an error too.
type Result struct {
	Action model.Action
	// Fresh means that this call's own attempt confirmed the action. Otherwise
	// Output is the recorded one.
	Fresh  bool
	Output []byte
	// Attempted means that this call dispatched the action at least once.
	Attempted bool
}

// caller is one call to Do.
type caller struct {
	*Engine
	Request
	// wants are its demands under the rules of one revision.
	wants    []want
	revision int64
	began    time.Time
	claim    recovery.Claim
	attempts int
	// last is the action as this caller last saw it.
	last model.Action
	// lastOutcome is a digest of how its latest attempt ended.
	lastOutcome uint64
}

// Do makes an effect happen unless it already has. It never repeats an attempt
// whose outcome is unknown without the grounds that recovery.Admit asks for.
func (e *Engine) Do(ctx context.Context, r Request) (Result, error) {
	if err := e.prepare(&r); err != nil {
		return Result{}, err
	}
	if e.holding() {
		return e.holdRequest(ctx, r)
	}
	c := &caller{Engine: e, began: e.clock.Now()}
	return c.guardKeyed(ctx, r, func() (Result, error) { return c.do(ctx, r) })
}

func (c *caller) do(ctx context.Context, r Request) (Result, error) {
	e := c.Engine
	for {
		result, again, err := c.turn(ctx, r)
		if errors.Is(err, errRepinned) {
			again, err = true, e.refresh(ctx)
		}
		if err == nil && again || err != nil && c.outwait(ctx, err) {
			continue
		}
		result.Action, result.Attempted = c.last, c.attempts > 0
		return result, c.truthfully(e.withBrief(ctx, e.options.Conversation, r.Key, err))
	}
}

// turn applies the rules afresh, as they and the scripts may have changed during a wait.
func (c *caller) turn(ctx context.Context, r Request) (result Result, again bool, err error) {
	if err := c.bind(ctx, r); err != nil {
		return result, false, err
	}
	trace, light, err := c.newTrace()
	if err != nil {
		return result, false, err
	}
	ad, err := c.admit(ctx, trace)
	if errors.Is(err, model.ErrStore) && failpoint.Off(failpoint.RecordFirst) {
		ad.verdict, err = recovery.Dispatch, nil
	}
	if err == nil && ad.verdict == recovery.Dispatch && len(ad.held) == 0 {
		return c.attempt(ctx, light)
	}
	if light != nil {
		light.Remove()
	}
	switch {
	case err != nil:
		return result, false, err
	case len(ad.held) > 0:
		return result, true, c.outwaitHold(ctx, ad.held)
	case ad.verdict == recovery.Replay:
		return Result{Output: ad.output}, false, nil
	case ad.verdict != recovery.Unsettled:
		return result, false, c.turnedAway(ad.verdict)
	}
	return result, true, c.await(ctx)
}

func (c *caller) turnedAway(v recovery.Verdict) error {
	switch v {
	case recovery.Conflict:
		return recovery.ConflictError(c.last)
	case recovery.HalfUndone:
		return model.Refuse(model.ErrUnknown, "%s did happen, but its undo is not settled, so it may no longer stand. Nothing was run.\nSee %s in: backstay status", c.Key, c.last.OpenUndo)
	}
	return c.refusal(model.Dead)
}

// truthfully keeps an error from claiming that nothing was started when an
// attempt, this caller's or another's, is still in doubt.
func (c *caller) truthfully(err error) error {
	if err == nil || errors.Is(err, model.ErrUnknown) || errors.Is(err, model.ErrFailed) ||
		errors.Is(err, model.ErrFenced) || errors.Is(err, model.ErrKeyConflict) || errors.Is(err, model.ErrUnacknowledged) {
		return err
	}
	if held := errors.Is(err, model.ErrApproval) || errors.Is(err, model.ErrBreaker); held && !c.last.State.Open() {
		return err
	} else if held {
		refusal, _ := errors.AsType[*model.Refusal](err)
		return &model.Refusal{Class: refusal.Class, Cause: model.ErrUnknown, Text: fmt.Sprintf("%v\nAn earlier attempt of %s is still unknown.", err, c.Key)}
	}
	class := model.ErrUnknown
	switch {
	case c.last.State.Open() && (c.attempts > 0 || !errors.Is(err, model.ErrStore)):
	case c.attempts > 0:
		class = model.ErrFailed
	default:
		return err
	}
	return &model.Refusal{Class: class, Cause: err, Text: fmt.Sprintf("%s is %s, and backstay will not try again: %v", c.Key, c.last.State, err)}
}

// prepare checks a request, and takes out of it what must not be stored.
func (e *Engine) prepare(r *Request) error {
	if r.Task == "" {
		r.Task = e.task
	}
	if r.Tell == nil {
		r.Tell = func(string) {}
	}
	if strings.TrimSpace(r.Key) == "" {
		return errors.New("the key is empty.\nGive one that names this effect for good, such as release-v1.4.0")
	}
	for _, name := range [][2]string{{"key", r.Key}, {"action", r.Name}, {"task", r.Task}} {
		if err := e.checkName(name[0], name[1]); err != nil {
			return err
		}
	}
	return checkConfidence(r.Spec.Confidence)
}

// checkName guards text that must be stored exactly as it was given.
func (e *Engine) checkName(what, name string) error {
	switch {
	case len(name) > model.MaxKeyBytes:
		return fmt.Errorf("the %s is %d bytes long, and the limit is %d.\nUse a shorter one, or a hash of it", what, len(name), model.MaxKeyBytes)
	case !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl):
		return fmt.Errorf("the %s \"%s\" holds a control character or is not UTF-8.\nIf it comes from a file or a command, strip the line ending", what, plain.Line(e.redactor.Text(name)))
	case e.redactor.Surely(name):
		return fmt.Errorf("the %s holds a secret, and it would be stored as it is.\nName the effect without it", what)
	}
	return nil
}

// storable is text as it may be written to the record. Redaction comes first,
// because a secret that is cut in two can no longer be recognised.
func (e *Engine) storable(text string, maxBytes int) string {
	return plain.Clip(e.redactor.Text(text[:min(len(text), maxBytes+redactionMargin)]), maxBytes)
}
