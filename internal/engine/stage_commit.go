package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/backstay/backstay/internal/capabilities/ledger"
	"github.com/backstay/backstay/internal/capabilities/staging"
	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/internal/pure/handoff"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/recovery"
	"github.com/backstay/backstay/internal/storage/store"
	"github.com/backstay/backstay/internal/system/child"
)

// ByCheck is who decides on a stage whose check has passed.
const ByCheck = "its check"

// Commit asks for a stage's files in the workspace, and then for its held actions.
type Commit struct {
	ID, By string
	// Resolved is the caller's word that the conflicts are settled.
	Resolved bool
	// Skip are the numbers of held actions that are not to run.
	Skip []int
	// Wait is how long each action waits for a person.
	Wait     time.Duration
	Progress Progress
	Streams
}

// Committed is how far a commit came. It is set beside an error too.
type Committed struct {
	Staged
	// Moved is set if this call merged the files.
	Moved *Moved `json:"moved,omitempty"`
	// Last is the result of the action that it stopped at.
	Last Result `json:"-"`
}

// ErrConflicts means that a commit has left something to settle in the workspace.
var ErrConflicts = errors.New("the stage has conflicts")

// CommitStage merges the files, and then runs the held actions in order. Each step
// is recorded, so after a stop or a kill the same call goes on from there.
func (e *Engine) CommitStage(ctx context.Context, c Commit) (done Committed, err error) {
	ctx, c.relay = child.NewRelay(ctx, c.Signals)
	defer c.relay.Close()
	s, unlock, err := e.takeStage(ctx, c.ID)
	if err != nil {
		return done, err
	}
	defer unlock()
	if s.State == model.StageCommitted {
		if _, takenBack, _ := (committer{Engine: e}).mergeOf(ctx, s.Stage); takenBack {
			return done, fmt.Errorf("%s was committed, and its files were then taken back. Nothing was changed.\nBring them back with: backstay undo --redo, or from the checkpoint %s", s.ID, s.Result)
		}
		return Committed{Staged: s}, nil
	}
	if err := e.mayCommit(ctx, s, c); err != nil {
		return done, err
	}
	work := committer{Engine: e, Commit: c}
	work.ID = s.ID
	err = work.run(ctx, &done)
	after, readErr := e.staged(context.WithoutCancel(ctx), s.ID)
	done.Staged = after
	return done, cmp.Or(err, readErr)
}

// mayCommit lets an agent commit what its own check has passed. It could have done
// all of that with no stage, and each action still meets the rules. Anyone may go on
// with a commit that was cut off, but not change what a person decided.
func (e *Engine) mayCommit(ctx context.Context, s Staged, c Commit) error {
	switch {
	case s.State == model.StageDiscarded:
		return fmt.Errorf("%s was discarded.\nGet its files back with: backstay rollback %s", s.ID, cmp.Or(s.Result, s.Base))
	case s.Folder != e.root:
		return fmt.Errorf("%s is a stage of %s.\nCommit it from there", s.ID, s.Folder)
	case slices.ContainsFunc(c.Skip, func(n int) bool { return n < 1 || n > len(s.Held) }):
		return fmt.Errorf("--skip takes the number of a held action, and %s has %d.\nSee them with: backstay stage show %[1]s", s.ID, len(s.Held))
	case s.State == model.StageOpen && c.By == ByCheck && s.Check != nil && s.Check.Passed:
		return nil
	case s.State != model.StageOpen && (s.DecidedBy == ByCheck || !c.Resolved && len(c.Skip) == 0):
		return nil
	}
	return e.RequireOperator(ctx, "deciding on a stage")
}

type committer struct {
	*Engine
	Commit
}

func (c committer) run(ctx context.Context, done *Committed) (err error) {
	if done.Moved, err = c.mergeStage(ctx); err != nil {
		return err
	}
	failpoint.Hit(failpoint.AfterStageMerged)
	s, err := c.staged(ctx, c.ID)
	if err != nil {
		return err
	}
	if _, err := c.joinBranch(ctx, s.ID, s.Folder); err != nil {
		return err
	}
	// The word that they are settled cannot cover conflicts that nobody has seen yet.
	if s.Unsettled() && (done.Moved != nil || !c.Resolved) {
		if len(s.Held) == 0 {
			_, err = c.closeStage(ctx, s.ID, model.StageCommitted, "")
		}
		return cmp.Or(err, ErrConflicts)
	}
	if err := c.settleConflicts(ctx, s.Stage); err != nil {
		return err
	}
	for _, h := range s.Held {
		if h.Done != "" {
			continue
		}
		if h.Done = "skipped"; !slices.Contains(c.Skip, h.Number) {
			if done.Last, err = c.release(ctx, s.Stage, h); err != nil {
				return err
			}
			h.Done = string(model.Confirmed)
			failpoint.Hit(failpoint.AfterHeldRan)
		}
		if err := c.write(context.WithoutCancel(ctx), store.Durable, func(t txn) error {
			_, err := t.log(model.EventStage, h.Task, fmt.Sprintf("action %d of %s is %s", h.Number, s.ID, h.Done))
			return cmp.Or(err, staging.PutHeld(t.Tx, s.ID, h))
		}); err != nil {
			return err
		}
	}
	_, err = c.closeStage(ctx, s.ID, model.StageCommitted, "")
	return err
}

// release returns nil only once the action is confirmed. Its key is the same at
// every try, so the ledger keeps it from happening twice.
func (c committer) release(ctx context.Context, s model.Stage, h model.HeldAction) (Result, error) {
	switch {
	case ctx.Err() != nil:
		return Result{}, model.Refuse(model.ErrUnknown, "the commit was stopped: %v.", context.Cause(ctx))
	case h.Undo != nil:
		_, last, err := c.Compensate(ctx, Compensation{Task: h.Undo.Task, Key: h.Undo.Key, Wait: c.Wait, Streams: c.Streams})
		return last, err
	case h.Replay == nil:
		return Result{}, c.repeated(ctx, s, h)
	}
	r, key := h.Replay, heldKey(s, h)
	if h.Key == "" {
		if err := c.refuseIfKeyedInDoubt(ctx, h, key); err != nil {
			return Result{}, err
		}
	}
	options := c.options
	env, err := c.scriptEnviron(ctx, r.Setting)
	if err != nil {
		return Result{}, fmt.Errorf("%s was not started: %w", key, err)
	}
	// An engine of its own records the probe and the undo with the held variables.
	options.Environ, options.Agent, options.Dir = env, c.agent.Name, c.root
	e, err := Open(ctx, options)
	if err != nil {
		return Result{}, err
	}
	defer e.Close()
	command := Command{
		Key: key, Name: h.Name, Target: h.Target, Task: h.Task, Argv: r.Argv, program: r.Program, Dir: r.Setting.Dir, Probe: r.Probe, Undo: r.Undo, UndoProbe: r.UndoProbe,
		Irreversible: r.Irreversible, Confidence: r.Confidence, AbsentOn: r.AbsentOn, FailedOn: r.FailedOn, Settle: r.Settle,
		Fence: r.Fence, IdempotentFor: r.IdempotentFor, Retries: r.Retries, Timeout: r.Timeout, Wait: c.Wait, Streams: c.Streams,
	}
	command.Stdin = nil
	return e.DoCommand(ctx, command)
}

// refuseIfKeyedInDoubt keeps the fresh key of a host's call from being a way around
// the same call of an earlier stage.
func (c committer) refuseIfKeyedInDoubt(ctx context.Context, h model.HeldAction, key string) error {
	var open []model.Action
	err := c.read(ctx, func(t txn) (err error) {
		open, err = t.openOfKind(model.Keyed)
		return err
	})
	for _, a := range open {
		if a.Key != key && a.Name == h.Name && a.Target == h.Target && !a.Waived {
			seen, life, _ := c.asSeen(a)
			return recovery.Explain(seen, life, c.clock.Now())
		}
	}
	return err
}

// repeated passes an action that only the agent can make, once the ledger shows that it has.
func (c committer) repeated(ctx context.Context, s model.Stage, h model.HeldAction) error {
	return c.read(ctx, func(t txn) error {
		a, _, err := ledger.Get(t.Tx, t.agent, h.Key)
		if h.Key == "" && err == nil {
			a, err = t.repeatOf(s, h)
		}
		if err != nil || a.State == model.Confirmed {
			return err
		}
		return model.Refuse(model.ErrApproval, "action %d cannot be run from the record, as %s.\nThe agent must repeat it: %s", h.Number, h.ByAgent, strings.TrimSpace(h.Key+" "+h.What))
	})
}

// repeatOf finds a confirmed action, begun since the stage was, in the words of a held call.
func (t txn) repeatOf(s model.Stage, h model.HeldAction) (model.Action, error) {
	since, _, err := t.effectsBetween(s.Event, 0)
	for _, a := range since {
		if a.State == model.Confirmed && a.Name == h.Name && a.Target == h.Target && a.Spec.Command == h.What {
			return a, err
		}
	}
	return model.Action{}, err
}

// addStageEffects tells of the actions that a stage's commit ran, if the move was one.
func (e *Engine) addStageEffects(ctx context.Context, moved *Moved, m model.Move) error {
	if m.Stage == "" {
		return nil
	}
	s, err := e.staged(ctx, m.Stage)
	if err != nil {
		return err
	}
	return e.addEffects(ctx, moved, s.Event, 0, func(a model.Action) bool {
		return slices.ContainsFunc(s.Held, func(h model.HeldAction) bool { return a.Key == heldKey(s.Stage, h) })
	})
}

func heldKey(s model.Stage, h model.HeldAction) string {
	return cmp.Or(h.Key, fmt.Sprintf("%s.%d", s.ID, h.Number))
}

// stageNews lists the stages that wait for somebody, for the status and the brief.
func (t txn) stageNews() ([]handoff.Stage, error) {
	news := []handoff.Stage{}
	stages, err := t.stages(false, 10)
	for _, s := range stages {
		news = append(news, handoff.StageOf(s.Stage, s.Held))
	}
	return news, err
}
