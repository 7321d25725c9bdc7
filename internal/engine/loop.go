package engine

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"slices"
	"sync"

	"github.com/backstay/backstay/internal/capabilities/conversation"
	"github.com/backstay/backstay/internal/capabilities/escalation"
	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/internal/pure/loop"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/storage/store"
)

// Looper is whose calls the loop guard follows.
type Looper struct {
	// Conversation is what a pause stops. With none, calls are refused and nothing is paused.
	Conversation string
	// Attended, if set, says whether a person is there, in which case there is only the nudge.
	Attended func() bool
	// Seen, if set, says whether another door sees the same calls, and so has the word.
	Seen func() bool
	// Alone, if set, says whether the conversation is all that the caller's run does.
	Alone func() bool
}

func holds(condition func() bool) bool { return condition != nil && condition() }

// LoopGuard follows a caller for as long as this process lasts.
type LoopGuard struct {
	Looper
	mu    sync.Mutex
	trail loop.Trail
}

// LoopStopped is the refusal of a call that repeats a loop.
type LoopStopped struct {
	*model.Refusal
	// Paused means that nothing more is taken from its conversation.
	Paused bool
	// Warning is what to say in place of the refusal, where the call cannot be refused.
	Warning string
}

func (s LoopStopped) Unwrap() error { return s.Refusal }

func pausedForLoop(p model.LoopPause) LoopStopped {
	return LoopStopped{Refusal: model.Refuse(model.ErrBreaker, "%s", loop.Paused(p)), Paused: true}
}

// Sum is a digest by which calls, or results, are compared.
func Sum(parts ...[]byte) uint64 {
	hash := sha256.New()
	for _, part := range parts {
		hash.Write(binary.AppendUvarint(nil, uint64(len(part))))
		hash.Write(part)
	}
	return binary.BigEndian.Uint64(hash.Sum(nil))
}

// StepOf begins a step. identity is all that makes the call the one that it is. The step is zero if the guard leaves the call alone.
func (e *Engine) StepOf(tool, text string, identity ...[]byte) loop.Step {
	if e.Config().MayRepeat(tool, text) || failpoint.Off(failpoint.Loops) {
		return loop.Step{}
	}
	return loop.Step{Call: Sum(identity...), Text: text[:min(len(text), 2000)], Sleeps: loop.Sleeps(text), Began: e.clock.Now()}
}

// Before returns a LoopStopped if the call is not to run.
func (g *LoopGuard) Before(ctx context.Context, e *Engine, step loop.Step) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	return e.judgeLoop(ctx, g.Looper, &g.trail, step)
}

// After takes in a call's result, and returns the nudge if one is due.
func (g *LoopGuard) After(ctx context.Context, e *Engine, step loop.Step, result uint64) string {
	g.mu.Lock()
	defer g.mu.Unlock()
	step.Result, step.Ended = result, e.clock.Now()
	return e.addToTrail(ctx, g.Looper, &g.trail, step)
}

func (e *Engine) addToTrail(ctx context.Context, who Looper, trail *loop.Trail, step loop.Step) (nudge string) {
	settings := e.Config().Loop.WithDefaults()
	found, due := trail.Add(settings, step)
	if trail.Question != "" && found.Rounds < settings.Repeats {
		e.withdrawLoop(ctx, who, trail)
	}
	if !due || holds(who.Seen) {
		nudge, trail.Reply = trail.Reply, ""
		return nudge
	}
	found = e.storableLoop(found)
	_ = e.write(ctx, store.Lazy, func(t txn) error { // the nudge does its work without it
		_, err := t.log(model.EventLoop, e.task, "nudged: it has made "+found.String())
		return err
	})
	return found.Nudge()
}

func (e *Engine) storableLoop(l loop.Loop) loop.Loop {
	l.Cycle = slices.Clone(l.Cycle)
	for i := range l.Cycle {
		l.Cycle[i].Text = e.storable(l.Cycle[i].Text, 200)
	}
	return l
}

// withdrawLoop spares a person the question once the agent has moved on by itself.
func (e *Engine) withdrawLoop(ctx context.Context, who Looper, trail *loop.Trail) {
	paused := false
	err := e.write(ctx, store.Lazy, func(t txn) error {
		q, err := t.question(trail.Question)
		p, pauseErr := t.loopPause(who.Conversation)
		if paused = p != nil; err != nil || pauseErr != nil || paused || q.Answer != nil {
			return pauseErr
		}
		return t.conclude(&q, model.Answer{Option: model.Withdrawn, Note: "the agent has left the loop"}, nil)
	})
	if err == nil && !paused {
		trail.Question = ""
	}
}

func (e *Engine) judgeLoop(ctx context.Context, who Looper, trail *loop.Trail, step loop.Step) error {
	if trail.Question != "" {
		if err := e.heedAnswer(ctx, who, trail); err != nil {
			return err
		}
	}
	level, found := trail.Judge(e.Config().Loop.WithDefaults(), step)
	if level == "" || holds(who.Attended) || holds(who.Seen) {
		return nil
	}
	found = e.storableLoop(found)
	pause := model.LoopPause{Conversation: who.Conversation, Loop: found.String(), Halts: holds(who.Alone)}
	pausing := level == loop.Pause && who.Conversation != ""
	// The refusal stands even if it cannot be recorded.
	_ = e.write(ctx, store.Durability(pausing), func(t txn) (err error) {
		if pause.Task, err = e.taskOfRun(t); err == nil {
			err = t.askOfLoop(trail, found.Question(who.Conversation), cmp.Or(e.task, pause.Task))
		}
		if err != nil || !pausing {
			return err
		}
		pause.Question, pause.At = trail.Question, t.now
		_, err = t.log(model.EventPause, pause.Task, who.Conversation+" was paused for a loop")
		return cmp.Or(err, conversation.Pause(t.Tx, t.agent, pause), t.news(model.TopicPaused, pause.Task, loop.Paused(pause)))
	})
	if trail.Paused = pausing; pausing {
		return pausedForLoop(pause)
	}
	return LoopStopped{Refusal: model.Refuse(model.ErrBreaker, "%s", found.Refusal(trail.Question)), Warning: found.Warning(trail.Question)}
}

// askOfLoop asks once. After a no, or no answer, the loop stays stopped and nobody is asked again.
func (t txn) askOfLoop(trail *loop.Trail, q model.Escalation, task string) error {
	if last, _ := escalation.Get(t.Tx, t.agent, trail.Question); last != nil && last.Answer != nil {
		return nil
	}
	q.Task = task
	err := t.meet(&q)
	if trail.Question = q.ID; errors.Is(err, model.ErrBreaker) {
		return nil // too many questions must not keep a loop from being paused
	}
	return err
}

// heedAnswer applies what a person has said of a loop. Its error is the pause, if that stands.
func (e *Engine) heedAnswer(ctx context.Context, who Looper, trail *loop.Trail) error {
	var q *model.Escalation
	var pause *model.LoopPause
	if e.read(ctx, func(t txn) (err error) {
		if q, err = escalation.Get(t.Tx, t.agent, trail.Question); err == nil {
			pause, err = t.loopPause(who.Conversation)
		}
		return err
	}) != nil {
		return nil
	}
	switch {
	case pause != nil && !holds(who.Attended):
		return pausedForLoop(*pause)
	case q == nil:
	case q.Answer == nil:
		return nil
	case q.Answer.Option == model.Approve:
		trail.Allow()
	case (q.Answer.Option == model.Deny || q.Answer.Option == model.TimedOut) && !trail.Paused:
		return nil
	}
	if *trail = (loop.Trail{Allowed: trail.Allowed}); q != nil && q.Answer.Option == model.Reply {
		trail.Reply = "a person has seen your loop, and says: " + q.Answer.Note
	}
	return nil
}

func (t txn) loopPause(id string) (*model.LoopPause, error) {
	all, err := conversation.Pauses(t.Tx, t.agent)
	if i := slices.IndexFunc(all, func(p model.LoopPause) bool { return p.Conversation == id }); i >= 0 {
		return &all[i], err
	}
	return nil, err
}

// endLoopPauses lets one conversation go on, or with no id all of them.
func (t txn) endLoopPauses(id, by string) (ended bool, err error) {
	all, err := conversation.Pauses(t.Tx, t.agent)
	for _, p := range all {
		if id != "" && p.Conversation != id {
			continue
		}
		ended = true
		_, logErr := t.log(model.EventPause, p.Task, p.Conversation+" was resumed by "+by)
		q, getErr := escalation.Get(t.Tx, t.agent, p.Question)
		if err = cmp.Or(err, logErr, getErr, conversation.Resume(t.Tx, t.agent, p.Conversation)); err == nil && q != nil && q.Answer == nil {
			err = t.conclude(q, model.Answer{Option: model.Withdrawn, Note: "resumed by " + by}, nil)
		}
	}
	return ended, err
}

// Halted reports whether the loop guard has paused all that the run does.
func (r *Run) Halted(ctx context.Context) (halted bool) {
	_ = r.engine.read(ctx, func(t txn) error {
		all, err := conversation.Pauses(t.Tx, t.agent)
		halted = slices.ContainsFunc(all, func(p model.LoopPause) bool { return p.Halts && p.Task == r.Task })
		return err
	})
	return halted
}
