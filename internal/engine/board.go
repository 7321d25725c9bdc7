package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/backstay/backstay/internal/capabilities/ledger"
	"github.com/backstay/backstay/internal/capabilities/task"
	"github.com/backstay/backstay/internal/pure/agenda"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/plain"
	"github.com/backstay/backstay/internal/storage/store"
)

// boardAtHook is how long the board may hold up the start of a conversation.
const boardAtHook = 2 * time.Second

// Synced gives the ids of the tasks that a read of the board changed.
type Synced struct {
	Added     []string `json:"added"`
	Changed   []string `json:"changed"`
	Cancelled []string `json:"cancelled"`
}

// SyncBoard brings the tasks into line with the outside board. If that cannot be read, they stand.
func (e *Engine) SyncBoard(ctx context.Context) (Synced, error) {
	if e.pinned().Config.Board.Command == "" {
		return Synced{}, errors.New("no board is pinned.\nSet command under [board] in backstay.toml, then run: backstay apply")
	}
	return e.syncBoard(ctx, scriptTimeout)
}

func (e *Engine) syncBoard(ctx context.Context, within time.Duration) (synced Synced, err error) {
	if e.pinned().Config.Board.Command == "" || e.site != nil {
		return synced, nil
	}
	begun := e.clock.Now()
	cards, problem := e.readBoard(ctx, within)
	err = e.write(context.WithoutCancel(ctx), store.Lazy, func(t txn) error {
		synced = Synced{[]string{}, []string{}, []string{}}
		board, err := task.GetBoard(t.Tx, t.agent)
		if overtaken := board.ReadAt.After(begun) && !board.ReadAt.After(t.now); err != nil || overtaken {
			return err
		}
		if board.TriedAt = begun; problem != nil {
			board.Problem = e.storable(problem.Error(), 400)
			return task.PutBoard(t.Tx, t.agent, board)
		}
		board.ReadAt, board.Problem = begun, ""
		return cmp.Or(t.followBoard(cards, &synced), task.PutBoard(t.Tx, t.agent, board))
	})
	if problem != nil && err == nil {
		err = fmt.Errorf("the board could not be read: %s.\nIts last list stands. Try again with: backstay task sync", plain.Line(e.storable(problem.Error(), 400)))
	}
	return synced, err
}

func (e *Engine) readBoard(ctx context.Context, within time.Duration) ([]agenda.Card, error) {
	settings := e.pinned().Config.Board
	script := e.captureRule(settings.Command)
	if script.CallerOnly {
		return nil, errors.New("its command holds a secret; read that from a variable")
	}
	ctx, cancel := context.WithTimeout(ctx, min(within, settings.Patience()))
	defer cancel()
	result, complaint, err := e.runScript(ctx, *script, nil)
	switch {
	case err != nil:
		return nil, err
	case result.Code != 0:
		return nil, fmt.Errorf("it %s%s", result.Exit, complaint)
	case result.Cut:
		return nil, fmt.Errorf("it printed more than %s", plain.Size(model.MaxOutputBytes))
	}
	cards, err := agenda.ParseBoard(result.Output)
	for i, card := range cards {
		cards[i].Goal = e.storable(card.Goal, 2000)
		if e.redactor.Text(card.ID) != card.ID {
			cards[i].ID = e.Fingerprint(card.ID)
		}
	}
	return cards, err
}

func (t txn) followBoard(cards []agenda.Card, synced *Synced) error {
	listed := map[string]bool{}
	for _, card := range cards {
		if id := card.TaskID(); !listed[id] {
			listed[id] = true
			if err := t.followCard(card, synced); err != nil {
				return err
			}
		}
	}
	open, err := task.List(t.Tx, t.agent, model.TaskOpen, model.OfBoard, listWindow)
	for i := 0; i < len(open) && err == nil; i++ {
		if !listed[open[i].ID] {
			err = t.delist(open[i], synced)
		}
	}
	return err
}

// followCard leaves alone a task that was ended here, since the board may lag.
func (t txn) followCard(card agenda.Card, synced *Synced) error {
	found, err := task.Get(t.Tx, t.agent, card.TaskID())
	switch {
	case err != nil:
		return err
	case found == nil:
		// The board's order is kept, as the oldest task comes first.
		t.now = t.now.Add(time.Duration(len(synced.Added)) * time.Microsecond)
		synced.Added = append(synced.Added, card.TaskID())
		weight := model.Weight{By: model.ByTool, Priority: card.Priority}
		return t.openTask(&model.Task{ID: card.TaskID(), Goal: card.Goal, Origin: model.OfBoard, Plan: model.Plan{Weight: weight, Listed: card.Priority}})
	case found.Origin != model.OfBoard || found.Status != model.TaskOpen && !found.Delisted:
		return nil
	case !found.Delisted && found.Goal == card.Goal && found.Listed == card.Priority:
		return nil
	}
	if found.Priority == found.Listed { // one that was set here stays
		found.Priority = card.Priority
	}
	found.Status, found.Delisted, found.Goal, found.Listed = model.TaskOpen, false, card.Goal, card.Priority
	synced.Changed = append(synced.Changed, found.ID)
	return t.putTask(found, "the board changed "+found.ID+" "+found.Goal)
}

// delist cancels a task that has left the board, unless work on it has begun.
func (t txn) delist(gone model.Task, synced *Synced) error {
	actions, err := ledger.OfTask(t.Tx, t.agent, gone.ID, 1)
	children, childErr := task.Children(t.Tx, t.agent, gone.ID)
	if err := cmp.Or(err, childErr); err != nil || gone.Started() || len(actions)+len(children) > 0 {
		return err
	}
	gone.Status, gone.Delisted = model.TaskCancelled, true
	synced.Cancelled = append(synced.Cancelled, gone.ID)
	return t.putTask(&gone, "cancelled "+gone.ID+", which the board no longer lists")
}

// boardTrouble is a sentence that says why the board's tasks may be out of date. It is empty if they are not.
func (e *Engine) boardTrouble(t txn) (string, error) {
	if e.pinned().Config.Board.Command == "" {
		return "", nil
	}
	board, err := task.GetBoard(t.Tx, t.agent)
	switch {
	case err != nil || board.Problem == "" && !board.ReadAt.IsZero():
		return "", err
	case board.Problem == "":
		return "The board has not been read yet. Read it with: backstay task sync", nil
	}
	standing := "It has never been read, so its tasks are missing"
	if !board.ReadAt.IsZero() {
		standing = "Its tasks are as it listed them " + plain.Span(t.now.Sub(board.ReadAt)) + " ago"
	}
	return fmt.Sprintf("The board could not be read: %q. %s. Try again with: backstay task sync", board.Problem, standing), nil
}
