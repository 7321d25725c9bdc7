package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/backstay/backstay/internal/capabilities/snapshot"
	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/plain"
	"github.com/backstay/backstay/internal/pure/rewind"
)

// StepBack asks for the last change to the workspace to be taken back.
type StepBack struct {
	// Conversation, or the beginning of its id, confines it to that one's steps.
	Conversation string
	// Own is the caller's conversation, if it has one. Other conversations' steps are then passed over.
	Own string
	// Redo takes the last undo back.
	Redo     bool
	Progress Progress

	// shown, if set, is the move that the person by was shown as the last.
	shown, by string
}

// UndoStep reverses the files of the last step, rollback or merge, but for those
// that have been changed since. It lists the step's outside effects, and reverses none.
func (e *Engine) UndoStep(ctx context.Context, u StepBack) (moved Moved, err error) {
	var last model.Move
	err = e.moving(ctx, func(v *snapshot.Vault) error {
		running, err := e.closeAbandonedSteps(ctx, v)
		if err != nil {
			return err
		}
		done, err := e.movesIn(ctx, model.MoveDone)
		if err != nil {
			return err
		}
		if last, err = lastMove(done, u); stale(u.shown, last.ID) {
			return changedSince("The last step")
		}
		// Going back past a call that is under way would not be undoing the last step.
		if busy, none := lastMove(running, u); none == nil && busy.At.After(last.At) {
			return fmt.Errorf("the last step, `%s`, is still running, so nothing was undone.\nWait for it, or stop it. To go back to before it even so: backstay rollback %s", plain.Clip(busy.What, 100), busy.Checkpoint)
		}
		if last.Rebuild != "" {
			err = e.RequireOperator(ctx, "taking back a rebuild")
		}
		if err != nil {
			return err
		}
		moved, err = e.takeBack(ctx, v, last, done, u)
		if errors.Is(err, snapshot.ErrDamaged) {
			before, _ := e.FindCheckpoint(ctx, last.Checkpoint)
			err = fmt.Errorf("%s is damaged, so nothing was changed: %w.\n%s", last.Checkpoint, err, e.offerIntact(ctx, v, before))
		}
		return err
	})
	if err == nil && last.Kind == model.MoveCall {
		err = e.addEffects(ctx, &moved, last.Since, last.Until, madeBy(last))
	} else if err == nil {
		err = e.addStageEffects(ctx, &moved, last)
	}
	moved.Unguarded = 0
	return moved, err
}

// closeAbandonedSteps ends the calls that have not returned, as after a crash.
// It returns those that a host is still at work on.
func (e *Engine) closeAbandonedSteps(ctx context.Context, v *snapshot.Vault) (running []model.Move, err error) {
	open, err := e.movesIn(ctx, model.MoveOpen)
	if err != nil || len(open) == 0 {
		return nil, err
	}
	var live []model.Action
	if err := e.read(ctx, func(t txn) error {
		live, err = t.openActions()
		return err
	}); err != nil {
		return nil, err
	}
	var abandoned []model.Move
	for _, m := range open {
		attended := func(a model.Action) bool {
			return a.Attempt.Call != nil && madeBy(m)(a) && e.view(a).State == model.Running && e.life(a) == model.Attended
		}
		if slices.ContainsFunc(live, attended) {
			running = append(running, m)
		} else {
			abandoned = append(abandoned, m)
		}
	}
	if len(abandoned) == 0 {
		return running, nil
	}
	now, err := e.scan(ctx, v, e.root, nil)
	if err != nil {
		return nil, err
	}
	return running, e.closeStepsAt(ctx, abandoned, now.Tree.String(), true)
}

// lastMove picks what an undo is about. Undos are passed over, so that each goes one step further back.
func lastMove(done []model.Move, u StepBack) (model.Move, error) {
	i := slices.IndexFunc(done, func(m model.Move) bool {
		switch {
		case u.Redo:
			return m.Kind == model.MoveUndo
		case m.Kind == model.MoveCall:
			return strings.HasPrefix(m.Call.Conversation, cmp.Or(u.Conversation, u.Own))
		}
		return m.Kind != model.MoveUndo && m.Kind != model.MoveRedo && u.Conversation == ""
	})
	switch {
	case i >= 0:
		return done[i], nil
	case u.Redo:
		return model.Move{}, errors.New("there is no undo to take back.\nGo to any checkpoint with: backstay rollback ID")
	}
	return model.Move{}, errors.New("there is no step to undo: no tool call of a hooked host, rollback or merge is left that changed anything here.\nSee the checkpoints with: backstay checkpoint list")
}

func (e *Engine) takeBack(ctx context.Context, v *snapshot.Vault, last model.Move, done []model.Move, u StepBack) (Moved, error) {
	m := model.Move{Kind: model.MoveUndo, Undoes: last.ID, What: "undid `" + plain.Clip(last.What, 200) + "`", Tasks: map[string]model.TaskStatus{}, Memory: reversed(last.Memory)}
	switch last.Kind {
	case model.MoveCall:
		m.Since, m.Until = last.Since, last.Until
	case model.MoveUndo:
		m.Kind, m.What = model.MoveRedo, "re"+strings.TrimPrefix(last.What, "un")
	default:
		m.What = fmt.Sprintf("undid the %s (%s)%s", last.Kind, last.What, askedBy(u.by))
	}
	for id, status := range last.Tasks {
		if m.Tasks[id] = model.TaskOpen; status == model.TaskOpen {
			m.Tasks[id] = model.TaskDone
		}
	}
	present, err := e.save(ctx, v, Saving{Reason: model.BeforeMove, Label: "before the " + string(m.Kind) + ": " + last.What, Progress: u.Progress})
	if err != nil {
		return Moved{}, err
	}
	back, err := v.Diff(ctx, treeOf(last.To), treeOf(last.From))
	if err != nil {
		return Moved{}, err
	}
	since, err := v.Diff(ctx, treeOf(last.To), treeOf(present.Tree))
	if err != nil {
		return Moved{}, err
	}
	others, err := othersDuring(ctx, v, last, done)
	if err != nil {
		return Moved{}, err
	}
	back, unsaved := movable(slices.DeleteFunc(back, func(c snapshot.Change) bool {
		return others[c.Path] || last.Only != "" && c.Path != last.Only && !rewind.Under(last.Only, c.Path)
	}))
	back, changed := unchanged(back, since)
	moved, err := e.move(ctx, v, m, present, back, u.Progress)
	moved.Left = slices.Concat(unsaved, changed, moved.Left)
	if last.CutOff {
		moved.Notes = append(moved.Notes, "The end of that call was not seen, so all that changed until the next look counted as its doing.")
	}
	return moved, err
}

// othersDuring lists the paths that other conversations changed while a step ran.
// A step that began earlier or ended later holds this one's changes too, so it
// counts only if it names its file.
func othersDuring(ctx context.Context, v *snapshot.Vault, step model.Move, done []model.Move) (map[string]bool, error) {
	paths := map[string]bool{}
	for _, other := range done {
		if step.Call == nil || other.Call == nil || other.Call.Conversation == step.Call.Conversation || other.EndedAt.Before(step.At) || other.At.After(step.EndedAt) {
			continue
		}
		if paths[other.Only] = other.Only != step.Only; other.Only != "" || step.Only != "" || other.At.Before(step.At) || other.EndedAt.After(step.EndedAt) {
			continue
		}
		changes, err := v.Diff(ctx, treeOf(other.From), treeOf(other.To))
		if err != nil {
			return nil, err
		}
		for _, c := range changes {
			paths[c.Path] = true
		}
	}
	return paths, nil
}

// unchanged keeps the changes to paths that nobody has touched since. A repository
// goes back whole or not at all: half of one is worse than either.
func unchanged(back, since []snapshot.Change) (kept []snapshot.Change, left []model.Skip) {
	if failpoint.Off(failpoint.ChangedSince) {
		return back, nil
	}
	now, workedOn := map[string]*snapshot.Entry{}, false
	for _, c := range since {
		now[c.Path], workedOn = c.After, workedOn || rewind.GitState(c.Path)
	}
	gitLeft := false
	for _, c := range back {
		entry, touched := now[c.Path]
		switch {
		case touched && sameEntry(entry, c.After):
		case rewind.InGit(c.Path) && workedOn && (!rewind.GitObject(c.Path) || c.After == nil):
			gitLeft = true
		case touched && c.Path != ".git/index" || blocked(c.Path, now):
			left = append(left, model.Skip{Path: c.Path, Why: "it has been changed since"})
		default:
			kept = append(kept, c)
		}
	}
	if gitLeft {
		left = append(left, model.Skip{Path: ".git", Why: "the repository has been worked on since"})
	}
	return kept, left
}

func sameEntry(a, b *snapshot.Entry) bool {
	if a == nil || b == nil {
		return a == b
	}
	return *a == *b || a.Kind == snapshot.Dir && b.Kind == snapshot.Dir
}

// blocked reports whether a folder above name has since become something else.
func blocked(name string, now map[string]*snapshot.Entry) bool {
	for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
		if entry := now[dir]; entry != nil && entry.Kind != snapshot.Dir {
			return true
		}
	}
	return false
}
