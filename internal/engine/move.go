package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/backstay/backstay/internal/capabilities/checkpoint"
	"github.com/backstay/backstay/internal/capabilities/history"
	"github.com/backstay/backstay/internal/capabilities/lease"
	"github.com/backstay/backstay/internal/capabilities/ledger"
	"github.com/backstay/backstay/internal/capabilities/snapshot"
	"github.com/backstay/backstay/internal/capabilities/task"
	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/internal/pure/handoff"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/storage/store"
	"github.com/backstay/backstay/internal/system/beacon"
)

// Moved is what a rollback, an undo or a merge did.
type Moved struct {
	What string `json:"what"`
	// Saved is the checkpoint of how things were just before.
	Saved   string       `json:"saved"`
	Changes []FileChange `json:"changes"`
	// Left are the paths that it would have changed, and did not.
	Left []model.Skip `json:"left"`
	// Effects are those in the outside world that it went back past, and that still stand.
	Effects []handoff.Step `json:"effects"`
	// Unguarded counts the other calls in that time, whose effects are not known.
	Unguarded int `json:"unguarded"`
	// Notes are further things that a person should know.
	Notes []string `json:"notes"`
}

// newMoved has empty lists, which JSON would otherwise give as null.
func newMoved(what, saved string) Moved {
	return Moved{What: what, Saved: saved, Changes: []FileChange{}, Left: []model.Skip{}, Effects: []handoff.Step{}, Notes: []string{}}
}

// moving runs fn as the only mover of the agent's files, after any move that was cut off.
func (e *Engine) moving(ctx context.Context, fn func(*snapshot.Vault) error) error {
	if err := cmp.Or(e.needWorkspace(), e.read(ctx, func(t txn) error { return t.fence(lease.Fence) })); err != nil {
		return err
	}
	unlock, err := beacon.Exclusive(ctx, e.Files().Moving())
	if err != nil {
		return model.Refuse(model.ErrStore, "cannot take the lock on moving files: %v", err)
	}
	defer unlock()
	return e.withVault(ctx, func(v *snapshot.Vault) error {
		cutOff, err := e.movesIn(ctx, model.MoveApplying)
		for i := 0; i < len(cutOff) && err == nil; i++ {
			if _, err = e.apply(ctx, v, cutOff[i], nil); err != nil {
				err = fmt.Errorf("a %s was cut off, and cannot be finished: %w", cutOff[i].Kind, err)
			}
		}
		if err != nil {
			return err
		}
		return fn(v)
	})
}

func (e *Engine) movesIn(ctx context.Context, state model.MoveState) (moves []model.Move, err error) {
	err = e.read(ctx, func(t txn) error {
		moves, err = checkpoint.Moves(t.Tx, t.agent, e.root, state)
		return err
	})
	return moves, err
}

// finishMoves completes a move that was cut off, so that nobody works on half of one.
func (e *Engine) finishMoves(ctx context.Context) error {
	if cutOff, err := e.movesIn(ctx, model.MoveApplying); err != nil || len(cutOff) == 0 {
		return err
	}
	return e.moving(ctx, func(*snapshot.Vault) error { return nil })
}

// move makes changes to the folder of which present is the checkpoint. The tree
// that they lead to is recorded first, so that after a crash any process can finish it.
func (e *Engine) move(ctx context.Context, v *snapshot.Vault, m model.Move, present model.Checkpoint, changes []snapshot.Change, progress Progress) (Moved, error) {
	moved := newMoved(m.What, present.ID)
	failpoint.Hit(failpoint.AfterPresentSaved)
	to, err := v.Edit(ctx, treeOf(present.Tree), changes)
	if err != nil {
		return moved, err
	}
	if changes, err = v.Diff(ctx, treeOf(present.Tree), to); err != nil || len(changes)+len(m.Tasks)+len(m.Memory) == 0 && !e.worthRecording(ctx, m) {
		return moved, err
	}
	m.ID, m.State, m.Folder, m.Checkpoint, m.From, m.To = newID("m"), model.MoveApplying, present.Folder, present.ID, present.Tree, to.String()
	if err := e.write(ctx, store.Durable, func(t txn) error {
		m.At = t.now
		return checkpoint.PutMove(t.Tx, t.agent, m)
	}); err != nil {
		return moved, err
	}
	failpoint.Hit(failpoint.AfterMovePlanned)
	if moved.Left, err = e.apply(ctx, v, m, progress); err != nil {
		return moved, err
	}
	moved.Changes = append(listChanges(changes, moved.Left), listSwaps(m.Memory, moved.Left)...)
	return moved, nil
}

// worthRecording is for a move that changes nothing. An undo right after it must
// still take it back and not an older step, unless it only repeats the last one.
func (e *Engine) worthRecording(ctx context.Context, m model.Move) bool {
	var done []model.Move
	_ = e.read(ctx, func(t txn) (err error) { // with none read, it is recorded
		done, err = checkpoint.LastDone(t.Tx, t.agent, e.root)
		return err
	})
	return m.Undoes != "" || m.Fork != "" || len(done) == 0 || done[0].What != m.What
}

func (e *Engine) apply(ctx context.Context, v *snapshot.Vault, m model.Move, progress Progress) ([]model.Skip, error) {
	left, err := v.Apply(ctx, m.Folder, treeOf(m.From), treeOf(m.To), progress)
	switch {
	case errors.Is(err, snapshot.ErrDamaged): // no later try could do better
		return nil, errors.Join(err, e.write(ctx, store.Durable, func(t txn) error { return checkpoint.DropMove(t.Tx, t.agent, m.ID) }))
	case err != nil:
		return nil, fmt.Errorf("%w.\nIt is half done, and how things were is saved as %s. Once that is fixed, the next rollback, undo or start of the agent finishes it", err, m.Checkpoint)
	}
	failpoint.Hit(failpoint.AfterMoveApplied)
	unswapped, err := e.swapMemory(ctx, m)
	if err != nil {
		return nil, fmt.Errorf("%w.\nThe memory files outside the workspace are not all moved. Once that is fixed, the next rollback, undo or start of the agent finishes it", err)
	}
	_ = e.saveMemoryOf(ctx, m.Folder) // or else the next look does
	return append(skipsOf(left), unswapped...), e.write(ctx, store.Durable, func(t txn) error { return t.endMove(m) })
}

func (t txn) endMove(m model.Move) error {
	m.State, m.EndedAt = model.MoveDone, t.now
	if err := cmp.Or(checkpoint.PutMove(t.Tx, t.agent, m), t.flip(m.Undoes, model.MoveUndone), t.setTasks(m.Tasks), t.endRebuild(m.Rebuild, nil)); err != nil {
		return err
	}
	if _, err := t.log(model.EventCheckpoint, "", fmt.Sprintf("%s; how things were is saved as %s", withConflicts(m), m.Checkpoint)); err != nil {
		return err
	}
	if m.Kind != model.MoveRollback {
		return nil
	}
	// With the files that showed them gone, these effects are news to every conversation again.
	effects, _, err := t.effectsBetween(m.Since, m.Until)
	for i := 0; i < len(effects) && err == nil; i++ {
		a := &effects[i]
		a.Shown = model.Sighting{}
		err = t.save(a, change{kind: model.EventObserved, detail: "a rollback went back past it, and it still stands"})
	}
	return err
}

// flip marks a move as undone, or done again. Taking an undo back brings back what it undid.
func (t txn) flip(id string, state model.MoveState) error {
	m, err := checkpoint.GetMove(t.Tx, t.agent, id)
	if err != nil || m == nil {
		return err
	}
	if m.State = state; m.Kind == model.MoveUndo && state == model.MoveUndone {
		err = t.flip(m.Undoes, model.MoveDone)
	}
	return cmp.Or(err, checkpoint.PutMove(t.Tx, t.agent, *m))
}

func (t txn) setTasks(statuses map[string]model.TaskStatus) error {
	for id, status := range statuses {
		found, err := task.Get(t.Tx, t.agent, id)
		if err != nil {
			return err
		}
		found.Status = status
		_, err = t.log(model.EventTask, id, fmt.Sprintf("%s is %s again", id, status))
		if err := cmp.Or(err, task.Put(t.Tx, t.agent, *found)); err != nil {
			return err
		}
	}
	return nil
}

// maxEffects bounds the effects that one move lists.
const maxEffects = 500

// effectsBetween lists the actions begun in a span of the history that stand or
// may, newest first, and counts the watched calls.
func (t txn) effectsBetween(since, until int64) (effects []model.Action, watched int, err error) {
	if until == 0 {
		if until, err = history.Head(t.Tx, t.agent); err != nil {
			return nil, 0, err
		}
	}
	return ledger.StandingBetween(t.Tx, t.agent, since, until, maxEffects)
}

// addEffects tells of what a move cannot take back.
func (e *Engine) addEffects(ctx context.Context, moved *Moved, since, until int64, counts func(model.Action) bool) error {
	return e.read(ctx, func(t txn) error {
		all, watched, err := t.effectsBetween(since, until)
		var effects []model.Action
		for _, a := range all {
			if counts(a) {
				effects = append(effects, a)
			}
		}
		if len(all) == maxEffects {
			moved.Notes = append(moved.Notes, fmt.Sprintf("Only the latest %d effects are listed. The rest are in: backstay log", maxEffects))
		}
		report, reportErr := e.reportOn(t, nil, effects)
		moved.Effects, moved.Unguarded = report.Steps, watched
		return cmp.Or(err, reportErr)
	})
}

const maxMovesTold = 3

// moveNews words the latest moves that backstay has made in the workspace, as far as they are recent.
func (e *Engine) moveNews(t txn, recent func(model.Move) bool) (news []handoff.Move, err error) {
	news = []handoff.Move{}
	moves, err := checkpoint.Moves(t.Tx, t.agent, e.root, model.MoveApplying)
	done, doneErr := checkpoint.OwnMoves(t.Tx, t.agent, e.root, maxMovesTold)
	for _, m := range append(moves, done...) {
		if m.State == model.MoveDone && !recent(m) {
			continue
		}
		told := handoff.Move{What: withConflicts(m), At: m.At, Saved: m.Checkpoint, Unfinished: m.State == model.MoveApplying, Effects: []string{}}
		if m.Until > 0 && !e.glancing {
			effects, _, effectsErr := t.effectsBetween(m.Since, m.Until)
			for _, a := range effects {
				told.Effects = append(told.Effects, e.view(a).Brief())
			}
			err = cmp.Or(err, effectsErr)
		}
		if m.Kind == model.MoveRollback {
			told.Since, told.Until = m.Since, m.Until
		}
		news = append(news, told)
	}
	return news, cmp.Or(err, doneErr)
}
