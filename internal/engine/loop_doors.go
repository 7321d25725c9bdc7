package engine

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/term"

	"github.com/backstay/backstay/internal/capabilities/conversation"
	"github.com/backstay/backstay/internal/pure/call"
	"github.com/backstay/backstay/internal/pure/loop"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/policy"
	"github.com/backstay/backstay/internal/pure/rawjson"
	"github.com/backstay/backstay/internal/system/proc"
	"github.com/backstay/backstay/internal/system/scratch"
)

const (
	trailsKept = 24 * time.Hour
	// maxUnreturned bounds the calls that a trail waits for: hosts report no end of some.
	maxUnreturned = 32
)

// keptTrail is the trail of a caller whose every call is a new process. It is in a file
// and not in the store, as it may be lost, and a call that only reads is to write nothing there.
type keptTrail struct {
	loop.Trail
	Unreturned map[string]loop.Step `json:"unreturned,omitempty"`
}

func (e *Engine) trailPath(owner string) string {
	return filepath.Join(e.Files().Trails(), fmt.Sprintf("%x", Sum([]byte(owner))))
}

func (e *Engine) withTrail(owner string, change func(*keptTrail)) {
	_ = scratch.Update(e.trailPath(owner), func(old []byte) []byte { // without it there is no guard, and no harm
		var t keptTrail
		if len(old) == 0 {
			scratch.Sweep(e.Files().Trails(), trailsKept)
		} else if json.Unmarshal(old, &t) != nil {
			t = keptTrail{}
		}
		change(&t)
		data, _ := json.Marshal(t)
		return data
	})
}

// StepOfCall is StepOf for a tool call.
func (e *Engine) StepOfCall(c call.Call) loop.Step {
	if c.IsShell {
		return e.StepOf(c.Tool, c.Command, []byte(c.Command))
	}
	return e.StepOf(c.Tool, cmp.Or(c.Summary, c.Tool), []byte(c.Tool), []byte(policy.CanonicalInput(c.Input)))
}

// refused stands for the result of any call that backstay did not let run, whose words change with the time.
const refused = 1

func (v Visit) trailOwner() string { return v.Conversation + " " + v.Delegate }

// guardHooked puts the loop guard around the judging of a hooked call.
func (e *Engine) guardHooked(ctx context.Context, c ToolCall, settleBy time.Time, judge func() (call.Answer, error)) (call.Answer, error) {
	if e.Config().Loop.Guard == loop.Off || c.Conversation == "" {
		return judge()
	}
	who := Looper{Conversation: c.Conversation, Attended: c.Attended, Alone: func() bool { return c.Thread == "" && e.isRunsConversation(c.Conversation) }}
	if c.CanAsk {
		who.Attended = func() bool { return true }
	}
	if c.CanHalt {
		settleBy = time.Time{}
	}
	if err := e.OutwaitLoopPause(ctx, who, settleBy); err != nil {
		return call.Answer{}, err
	}
	step := e.StepOfCall(c.Call)
	step.Text = e.storable(step.Text, 200)
	var stopped error
	e.withTrail(c.trailOwner(), func(t *keptTrail) {
		if t.Unreturned == nil || len(t.Unreturned) >= maxUnreturned {
			t.Unreturned = map[string]loop.Step{}
		}
		if stopped = e.judgeLoop(ctx, who, &t.Trail, step); stopped == nil {
			t.Unreturned[c.ID] = step
		}
	})
	if stopped != nil {
		return call.Answer{}, stopped
	}
	answer, err := judge()
	refusal, _ := errors.AsType[*model.Refusal](err)
	if refusal != nil && !errors.Is(err, model.ErrStore) {
		refusal.Text = andNudge(refusal.Text, e.returned(ctx, c.Visit, c.ID, refused))
	} else if err == nil && answer.Decision == call.Deny && !answer.InFlight {
		answer.Message = andNudge(answer.Message, e.returned(ctx, c.Visit, c.ID, refused))
	}
	return answer, err
}

func andNudge(text, nudge string) string {
	if nudge == "" {
		return text
	}
	return strings.TrimSpace(text + "\nbackstay: " + nudge)
}

// OutwaitLoopPause returns a LoopStopped if the conversation is still paused at a time. Where a
// model cannot be stopped, the wait is what keeps it from spending.
func (e *Engine) OutwaitLoopPause(ctx context.Context, who Looper, until time.Time) error {
	var pause *model.LoopPause
	_ = e.poll(ctx, func(t txn) (done bool, err error) { // the judging meets the same fault
		if pause, err = t.loopPause(who.Conversation); pause != nil && holds(who.Attended) {
			pause = nil
		}
		return pause == nil || !time.Now().Before(until), err
	})
	if pause != nil {
		return pausedForLoop(*pause)
	}
	return nil
}

func (e *Engine) returned(ctx context.Context, v Visit, id string, result uint64) (nudge string) {
	if e.Config().Loop.Guard == loop.Off || v.Conversation == "" {
		return ""
	}
	e.withTrail(v.trailOwner(), func(t *keptTrail) {
		if step, known := t.Unreturned[id]; known {
			delete(t.Unreturned, id)
			step.Result, step.Ended = result, e.clock.Now()
			nudge = e.addToTrail(ctx, Looper{Conversation: v.Conversation}, &t.Trail, step)
		}
	})
	return nudge
}

// sum leaves out how long the tool took, which some put in each result.
func (r CallResult) sum() uint64 {
	parts := [][]byte{fmt.Append(nil, r.End, r.ExitCode), []byte(r.Complaint)}
	output, _ := rawjson.Parse(r.Output)
	for name, value := range output.Members() {
		if !bytes.HasPrefix(name, []byte("duration")) {
			parts = append(parts, name, value)
		}
	}
	if !output.IsObject() {
		parts = append(parts, r.Output)
	}
	return Sum(parts...)
}

// forgetTrail is for a person's prompt: what they ask for again is no loop.
func (e *Engine) forgetTrail(v Visit) {
	if _, err := os.Stat(e.trailPath(v.trailOwner())); err == nil {
		e.withTrail(v.trailOwner(), func(t *keptTrail) { t.Forget() })
	}
}

// UnderHookedHost reports whether this process was started by a host whose hooks see its calls.
func (e *Engine) UnderHookedHost(ctx context.Context) (hooked bool) {
	_ = e.read(ctx, func(t txn) (err error) {
		for _, p := range proc.Lineage() {
			if hooked, err = conversation.IsHost(t.Tx, p.Process); hooked || err != nil {
				break
			}
		}
		return err
	})
	return hooked
}

// RunLooper is the caller's run as the loop guard sees it. Outside a run there is nothing to pause.
func (e *Engine) RunLooper() Looper {
	if !e.InRun() {
		return Looper{}
	}
	return Looper{Conversation: runHolder(e.task), Alone: e.InRun}
}

// guardKeyed puts the loop guard around a keyed call. It counts only an attempt that did not
// work: a confirmed key always gives its result, and another key is another effect.
func (c *caller) guardKeyed(ctx context.Context, r Request, do func() (Result, error)) (Result, error) {
	who := c.RunLooper()
	if c.options.Conversation != "" { // its host's hooks can pause it
		who = Looper{}
	}
	who.Attended = func() bool {
		return !c.InRun() && r.asked != nil && r.asked.Stdin != nil && term.IsTerminal(int(r.asked.Stdin.Fd()))
	}
	owner := "keyed " + c.options.Conversation + " " + c.task
	_, missing := os.Stat(c.trailPath(owner))
	stepOf := func() loop.Step {
		step := c.StepOf(r.Name, cmp.Or(r.Spec.Command, r.Key), []byte(r.Key), []byte(r.Spec.Fingerprint))
		step.Scripted, step.Began = true, c.began
		return step
	}
	var err error
	if missing == nil {
		c.withTrail(owner, func(t *keptTrail) { err = c.judgeLoop(ctx, who, &t.Trail, stepOf()) })
	}
	if err != nil && !c.isSettledOrOpen(ctx, r.Key) {
		return Result{}, err
	}
	result, err := do()
	refusal, unworked := errors.AsType[*model.Refusal](err)
	if !result.Attempted || !unworked && missing != nil {
		return result, err
	}
	c.withTrail(owner, func(t *keptTrail) {
		step := stepOf()
		if step.Result, step.Ended = c.lastOutcome, c.clock.Now(); !unworked {
			c.addToTrail(ctx, who, &t.Trail, loop.Step{})
			if t.Question == "" {
				_ = os.Remove(c.trailPath(owner))
			}
		} else if nudge := c.addToTrail(ctx, who, &t.Trail, step); nudge != "" {
			refusal.Text += "\n" + strings.ToUpper(nudge[:1]) + nudge[1:]
		}
	})
	return result, err
}

// isSettledOrOpen is true of a key whose repeat starts nothing new, and whose answer must not be hidden behind a loop's.
func (e *Engine) isSettledOrOpen(ctx context.Context, key string) bool {
	a, err := e.load(ctx, key)
	return err == nil && (a.State == model.Confirmed || a.State.Open() && a.Spec.IdempotentFor == 0)
}
