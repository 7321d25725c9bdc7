package engine

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/backstay/backstay/internal/capabilities/conversation"
	"github.com/backstay/backstay/internal/capabilities/ledger"
	"github.com/backstay/backstay/internal/capabilities/task"
	"github.com/backstay/backstay/internal/pure/drill"
	"github.com/backstay/backstay/internal/pure/handoff"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/recovery"
	"github.com/backstay/backstay/internal/storage/store"
	"github.com/backstay/backstay/internal/system/proc"
)

// Visit is one moment at which a host calls a hook.
type Visit struct {
	Conversation string `json:"conversation" required:"true"`
	// Transcript is the host's own record of the conversation.
	Transcript string        `json:"transcript,omitempty"`
	Host       model.Process `json:"host,omitzero"`
	// Proven means that Host is known to be the host, and not a shell in which a person tries a hook.
	Proven bool `json:"proven,omitempty"`
	// Marker is a NAME=value that the host gives to every command that it runs.
	Marker string `json:"marker,omitempty"`
	// Subagent means that what the hook says goes to a subagent, and not to the conversation.
	Subagent bool `json:"subagent,omitempty"`
	// Delegate tells the subagents of one conversation apart.
	Delegate string `json:"delegate,omitempty"`
	// Thread, if the host has such, names what the conversation is a part of, such as a chat or a scheduled job.
	Thread string `json:"thread,omitempty"`
	// Automatic means that no person began the turn, and Relayed that its prompt is not a person's own words.
	Automatic bool `json:"automatic,omitempty"`
	Relayed   bool `json:"relayed,omitempty"`
	// Usage is the host's latest figure for the context, if it has one.
	Usage model.Usage `json:"usage,omitzero"`
}

// ConversationStarted notes a new, resumed or compacted conversation, settles
// what it can until ctx ends, and returns the brief. restored is for the user, if the brief has to be acknowledged.
func (e *Engine) ConversationStarted(ctx context.Context, v Visit, compacted bool) (brief, restored string, err error) {
	whatever := context.WithoutCancel(ctx)
	if compacted {
		e.show(drill.Sighting{Kind: drill.Compacted})
	}
	e.endLostSteps(ctx, v.Conversation)
	_ = e.finishMoves(ctx)                                            // the brief tells of one that is left
	_ = e.rebuildFirst(ctx, rebuilding{conversation: v.Conversation}) // a person is told of a failure
	_, _ = e.syncBoard(ctx, boardAtHook)                              // the brief tells of a failure
	unchecked := e.repairFor(ctx, v.Conversation)
	err = e.visit(whatever, v, func(t txn, c *model.Conversation) error {
		if err := t.oweAtStart(v, *c, compacted); err != nil {
			return err
		}
		c.Epoch++
		c.ToldUpTo = t.now
		if compacted {
			c.CompactedEpoch, c.Usage = c.Epoch, c.Usage.Compacted(t.now)
		}
		return cmp.Or(t.joinFork(c, e.root), t.seeUrgent(c), t.detachCalls(v))
	})
	if err == nil {
		e.noteRunsConversation(whatever, v)
		if _, err = e.Reconciler().Pass(ctx); ctx.Err() != nil {
			err = nil
		}
	}
	// A store that cannot be written can still say what is known.
	s, readErr := e.brief(whatever, v.Conversation)
	if readErr != nil {
		return "", "", readErr
	}
	if compacted {
		s.Usage = s.Usage.Compacted(s.At)
	}
	if unchecked != "" {
		s.Unrestored = append(s.Unrestored, unchecked)
	}
	if len(s.Owed) > 0 {
		restored = s.Restored()
	}
	return handoff.Brief(forHost(s, v.Conversation)), restored, err
}

// Prompted opens a task for the user's request, unless an interrupted one goes
// on. It returns the answers that people have given since the conversation was last told.
func (e *Engine) Prompted(ctx context.Context, v Visit, prompt string) (news string, err error) {
	_ = e.rebuildFirst(ctx, rebuilding{conversation: v.Conversation}) // a person is told of a failure
	said, by := e.wordPrompt(prompt), model.ByUser
	if v.Automatic {
		by = model.ByAgent
	}
	if v.Automatic || v.Relayed {
		said = nil
	}
	e.forgetTrail(v)
	err = e.betweenTurns(ctx, v, func(t txn, c *model.Conversation) error {
		c.Turn++
		answers, err := t.answersSince(cmp.Or(c.ToldUpTo, t.now))
		if err != nil {
			return err
		}
		moves, err := e.moveNews(t, func(m model.Move) bool { return m.EndedAt.After(cmp.Or(c.ToldUpTo, t.now)) })
		if err != nil {
			return err
		}
		news, c.ToldUpTo = handoff.News(answers, moves), t.now
		if err := t.takeRequest(c, e.storable(strings.TrimSpace(prompt), model.MaxConstraintBytes), by); err != nil {
			return err
		}
		return t.capture(*c, said)
	})
	return e.withPressure(ctx, v, e.withUrgent(ctx, v, news)), err
}

// takeRequest gives a conversation its task: the one that it has, an interrupted one, or a new one.
func (t txn) takeRequest(c *model.Conversation, goal string, by model.Authority) error {
	own, err := task.Get(t.Tx, t.agent, c.Task)
	if err != nil || own != nil && own.Status == model.TaskOpen && own.Conversation == c.ID {
		return err
	}
	left, err := t.interruptedRequest(*c)
	if err != nil {
		return err
	}
	if left != nil && !inFork(*c) { // the original may yet go on with it
		left.Began = append(left.Began[max(0, len(left.Began)-branchesRead):], left.Conversation)
		c.Task, left.Conversation = left.ID, c.ID
		return task.Put(t.Tx, t.agent, *left)
	}
	c.Task = newID("t")
	return t.openTask(&model.Task{ID: c.Task, Goal: goal, Origin: model.OfRequest, Conversation: c.ID, Plan: model.Plan{Weight: model.Weight{By: by}}})
}

// interruptedRequest is the newest that falls to a conversation, or nil.
func (t txn) interruptedRequest(c model.Conversation) (*model.Task, error) {
	open, err := task.List(t.Tx, t.agent, model.TaskOpen, model.OfRequest, 20)
	if i := slices.IndexFunc(open, func(request model.Task) bool { return t.fallsTo(c, request) }); i >= 0 {
		return &open[i], err
	}
	return nil, err
}

// TurnEnded closes the conversation's request if the agent finished it, or if
// the user walked away from it.
func (e *Engine) TurnEnded(ctx context.Context, v Visit, finished bool) error {
	return e.betweenTurns(ctx, v, func(t txn, c *model.Conversation) error {
		id := c.Task
		if !finished || id == "" || v.Automatic && t.isUsers(id) {
			return nil
		}
		c.Task = ""
		_, err := e.closeTask(t, id)
		return err
	})
}

// betweenTurns is visit at a moment when the conversation has no call of its own under way.
func (e *Engine) betweenTurns(ctx context.Context, v Visit, change func(txn, *model.Conversation) error) error {
	e.endLostSteps(ctx, v.Conversation)
	var running []model.Action
	err := e.visit(ctx, v, func(t txn, c *model.Conversation) (err error) {
		if err := t.detachCalls(v); err != nil {
			return err
		}
		if running, err = t.callsOf(v.Conversation); err != nil {
			return err
		}
		return change(t, c)
	})
	for _, a := range running {
		if err == nil {
			_, _, err = e.observe(ctx, a)
		}
	}
	return err
}

func (e *Engine) visit(ctx context.Context, v Visit, change func(txn, *model.Conversation) error) error {
	e.brandHost(v)
	return e.write(ctx, store.Lazy, func(t txn) error {
		c, err := conversation.Get(t.Tx, t.agent, v.Conversation)
		if err := cmp.Or(err, t.noteHost(v, c), t.noteWhere(&c, v.Transcript)); err != nil {
			return err
		}
		c.Host, c.Thread, c.Usage = v.Host, e.storable(v.Thread, model.MaxKeyBytes), e.usageAt(v, c)
		if err := change(t, &c); err != nil {
			return err
		}
		return conversation.Put(t.Tx, t.agent, c)
	})
}

// callsOf lists a conversation's running calls.
func (t txn) callsOf(id string) ([]model.Action, error) {
	var calls []model.Action
	for _, kind := range []model.Kind{model.Guarded, model.Watched} {
		running, err := ledger.InState(t.Tx, t.agent, kind, model.Running, 1000)
		if err != nil {
			return nil, err
		}
		for _, a := range running {
			if a.Attempt.Call.Conversation == id {
				calls = append(calls, a)
			}
		}
	}
	return calls, nil
}

// detachCalls marks the calls on which the host has moved on without a result.
func (t txn) detachCalls(v Visit) error {
	calls, err := t.callsOf(v.Conversation)
	for _, a := range calls {
		at := &a.Attempt
		if err != nil || at.Detached || at.Call.Delegated || at.Trace.Owner != v.Host {
			continue // where the host is another process, its own life decides
		}
		detach(at)
		err = t.save(&a, change{kind: model.EventObserved, detail: "the host went on without its result"})
	}
	return err
}

// detach stops counting the host's later commands as part of this attempt.
func detach(at *model.Attempt) {
	if at.Detached = true; !at.Trace.Remote { // another machine's ticks are not known, so all that its host starts later counts
		at.Trace.Until = proc.Self().Start
	}
}

// interrupted is true of an open request whose conversation has died.
func (t txn) interrupted(request model.Task) bool {
	if request.Origin != model.OfRequest || request.Status != model.TaskOpen {
		return false
	}
	owner, err := conversation.Get(t.Tx, t.agent, request.Conversation)
	return err != nil || proc.Check(owner.Host) != proc.Alive
}

// earlier loads the actions that a guarded call may repeat, with what the
// conversation can be expected to know of them.
func (t txn) earlier(c model.Conversation, declared, name, target string) ([]recovery.Earlier, error) {
	actions, err := t.repeatable(c, declared, name, target)
	if err != nil || len(actions) == 0 {
		return nil, err
	}
	lastWrite, err := t.lastWatched()
	if err != nil {
		return nil, err
	}
	unfinished := map[string]bool{c.Task: true, declared: true}
	unfinished[""] = false
	list := make([]recovery.Earlier, len(actions))
	for i, a := range actions {
		if _, known := unfinished[a.Task]; !known {
			owner, err := task.Get(t.Tx, t.agent, a.Task)
			if err != nil {
				return nil, err
			}
			unfinished[a.Task] = owner != nil && (t.interrupted(*owner) || (owner.Handover != nil || owner.Queued) && owner.Status == model.TaskOpen)
		}
		list[i] = asBranchKnows(c, recovery.Earlier{Action: a, Unfinished: unfinished[a.Task], WorkspaceChanged: lastWrite.After(a.Attempt.StartedAt)})
	}
	return list, nil
}

// lastWatched is when the latest call that may have changed the workspace began.
func (t txn) lastWatched() (latest time.Time, err error) {
	for _, state := range []model.State{model.Confirmed, model.Ended, model.Unknown} {
		found, err := ledger.InState(t.Tx, t.agent, model.Watched, state, 1)
		if err != nil {
			return latest, err
		}
		if len(found) > 0 && found[0].Attempt.StartedAt.After(latest) {
			latest = found[0].Attempt.StartedAt
		}
	}
	return latest, nil
}
