package engine

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/backstay/backstay/internal/capabilities/checkpoint"
	"github.com/backstay/backstay/internal/capabilities/history"
	"github.com/backstay/backstay/internal/capabilities/seat"
	"github.com/backstay/backstay/internal/capabilities/snapshot"
	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/internal/pure/handoff"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/recall"
	"github.com/backstay/backstay/internal/storage/store"
	"github.com/backstay/backstay/internal/system/atomicfile"
)

// seatWord names this state folder. One that is new has a new name, as the files beside it may be anything.
func (e *Engine) seatWord() (string, error) {
	if word, _ := os.ReadFile(e.Files().Seat()); len(word) > 0 {
		return string(word), nil
	}
	word := rand.Text()
	return word, cmp.Or(e.Files().Make(), atomicfile.Write(e.Files().Seat(), []byte(word), 0o600))
}

func (e *Engine) seat(ctx context.Context) (s model.Seat, err error) {
	err = e.read(ctx, func(t txn) error {
		s, err = seat.Get(t.Tx, t.agent)
		return err
	})
	return s, err
}

// Arrive makes this machine's workspace the agent's present one. If the last run was on
// another machine, it first brings that one's files, unless keepFiles is set, and says what
// came. The seat changes last, so that after a crash any machine starts from the same files.
func (r *Run) Arrive(ctx context.Context, keepFiles bool) (told []string, err error) {
	e := r.engine
	site, err := e.seatWord()
	if err != nil {
		return nil, model.Refuse(model.ErrStore, "the state folder cannot be written: %v.\nCheck that it is writable and its disk is not full.", err)
	}
	was, err := e.seat(ctx)
	if err != nil {
		return nil, err
	}
	var arrival *model.Arrival
	if was.Site != "" && was.Site != site && !e.homeless {
		_ = os.Remove(e.Files().Conversation()) // it knows nothing of what was done elsewhere
		arrival = &model.Arrival{From: was.Host, To: r.Trace.Owner.Host, Task: r.Task}
		if err := e.bringFiles(ctx, was, arrival, keepFiles || failpoint.Off(failpoint.Arrival)); err != nil {
			return nil, err
		}
	}
	failpoint.Hit(failpoint.BeforeSeated)
	// Durable, or a power cut could leave files that are newer than a checkpoint called final.
	err = e.write(ctx, store.Durable, func(t txn) (err error) {
		if arrival != nil {
			if told, err = e.noteArrival(t, arrival); err != nil {
				return err
			}
		}
		return seat.Change(t.Tx, t.agent, func(s *model.Seat) {
			if arrival != nil {
				s.Arrival, s.Checkpoint, s.Trouble = arrival, arrival.Checkpoint, ""
			}
			if s.Leave != nil && s.Leave.Holder != r.Trace.Beacon {
				s.Leave = nil
			}
			s.Site, s.Host, s.Folder, s.Holder, s.Final = site, r.Trace.Owner.Host, e.root, r.Trace.Beacon, false
		})
	})
	return told, err
}

func (e *Engine) noteArrival(t txn, a *model.Arrival) (told []string, err error) {
	if a.Until, err = history.Head(t.Tx, t.agent); err != nil {
		return nil, err
	}
	a.At = t.now
	view, err := e.viewArrival(t, a)
	if err != nil {
		return nil, err
	}
	told = view.Lines()
	_, err = t.log(model.EventRun, a.Task, told[0])
	return told, cmp.Or(err, t.news(model.TopicRestart, a.Task, told[0]))
}

func (e *Engine) viewArrival(t txn, a *model.Arrival) (*handoff.Arrival, error) {
	view := &handoff.Arrival{Arrival: *a, Effects: []string{}}
	if a.Final {
		return view, nil
	}
	effects, _, err := t.effectsBetween(a.Since, a.Until)
	for _, effect := range effects {
		view.Effects = append(view.Effects, e.view(effect).Brief())
	}
	return view, err
}

// seatNews tells of a change of machines for as long as the task that moved goes on.
func (e *Engine) seatNews(t txn, s *handoff.Situation, task string) error {
	at, err := seat.Get(t.Tx, t.agent)
	if s.Unshared = at.Trouble; err != nil || at.Arrival == nil || at.Arrival.Task != task || t.now.Sub(at.Arrival.At) > answersKept {
		return err
	}
	s.Arrival, err = e.viewArrival(t, at.Arrival)
	return err
}

// mostTriedOnArrival bounds the checkpoints that are tried, one after another is found damaged.
const mostTriedOnArrival = 5

// bringFiles goes on without what is lost for good, and says so. It does not go on without
// what is only out of reach: the agent would build on old files, and the newer ones be left behind.
func (e *Engine) bringFiles(ctx context.Context, was model.Seat, a *model.Arrival, keepFiles bool) error {
	candidates, err := e.standbyCheckpoints(ctx, was)
	switch {
	case err != nil:
		return err
	case keepFiles:
		a.Trouble = "the run was told to keep this machine's"
		return nil
	case !e.Shares():
		a.Trouble = "no shared place is pinned under [checkpoints]"
		return nil
	case len(candidates) == 0:
		a.Trouble = cmp.Or(was.Trouble, "no checkpoint had been shared")
		return nil
	}
	a.Trouble = was.Trouble
	for _, c := range candidates {
		if err = e.becomeCheckpoint(ctx, c, a); err == nil {
			a.Checkpoint, a.TakenAt, a.Since, a.Final = c.ID, c.At, c.Event, was.Final && c.ID == was.Checkpoint
			return nil
		}
		if !errors.Is(err, snapshot.ErrDamaged) {
			break
		}
		a.Trouble = cmp.Or(a.Trouble, e.storable(c.ID+" cannot be read: "+err.Error(), 400))
	}
	if errors.Is(err, snapshot.ErrDamaged) {
		if err = e.placeIsThere(ctx); err == nil {
			return nil
		}
	}
	if errors.Is(err, model.ErrFenced) || ctx.Err() != nil {
		return err
	}
	return &model.Refusal{Class: model.ErrStore, Cause: err, Text: fmt.Sprintf(
		"the agent was not started, as its files from %s cannot be had: %v.\nTo go on with the files that this machine has: backstay run --keep-files", was.Host, strings.TrimSuffix(err.Error(), "."))}
}

// standbyCheckpoints lists the seat's checkpoint, and then a few that runs took before it.
func (e *Engine) standbyCheckpoints(ctx context.Context, s model.Seat) (list []model.Checkpoint, err error) {
	if s.Checkpoint == "" {
		return nil, nil
	}
	err = e.read(ctx, func(t txn) error {
		if list, err = checkpoint.Beginning(t.Tx, t.agent, s.Checkpoint); err != nil || len(list) == 0 {
			return err
		}
		older, err := checkpoint.Latest(t.Tx, t.agent, list[0].Folder, 100)
		for _, c := range older {
			if c.Reason == model.ForStandby && c.At.Before(list[0].At) && c.Tree != list[len(list)-1].Tree {
				list = append(list, c)
			}
		}
		return err
	})
	return firstN(list, mostTriedOnArrival), err
}

// becomeCheckpoint is a move like any other: what it replaces is saved first, and it can be undone.
func (e *Engine) becomeCheckpoint(ctx context.Context, target model.Checkpoint, a *model.Arrival) error {
	var remembered []*recall.File
	if err := e.read(ctx, func(t txn) (err error) {
		remembered, err = t.memoryIn(e.memoryScope(e.root))
		return err
	}); err != nil {
		return err
	}
	return e.moving(ctx, func(v *snapshot.Vault) error {
		// Fetching comes first, so that a try that fails leaves no checkpoint behind.
		if err := v.Gather(ctx, snapshot.Roots{Trees: []snapshot.ID{treeOf(target.Tree)}}); err != nil {
			return err
		}
		present, err := e.save(ctx, v, Saving{Reason: model.BeforeMove, Label: "before the takeover on " + a.To, stale: true})
		if err != nil {
			return err
		}
		changes, err := v.Diff(ctx, treeOf(present.Tree), treeOf(target.Tree))
		if err != nil {
			return err
		}
		changes, left := movable(changes)
		moved, err := e.move(ctx, v, model.Move{Kind: model.MoveTakeover, What: "brought the workspace from " + a.From + ", as of " + target.ID}, present, changes, nil)
		if err != nil {
			return err
		}
		unswapped, err := e.bringMemory(ctx, remembered, target)
		left = slices.Concat(left, moved.Left, unswapped)
		a.Saved, a.Left, a.LeftCount = present.ID, firstN(left, maxSkipsKept), len(left)
		return err
	})
}

// bringMemory gives the memory files the last versions that the record had before the move,
// where the checkpoint does not speak for them: outside the workspace, or saved after it.
func (e *Engine) bringMemory(ctx context.Context, remembered []*recall.File, target model.Checkpoint) (left []model.Skip, err error) {
	remembered = slices.DeleteFunc(slices.Clone(remembered), func(f *recall.File) bool {
		return f.Last().State != recall.Sound || within(e.root, f.Path) && (target.Folder != e.root || !f.Last().At.After(target.At))
	})
	if len(remembered) == 0 {
		return nil, nil
	}
	err = e.withMemory(ctx, e.root, func(k *warden) error {
		for _, then := range remembered {
			if f := k.files[then.Path]; f != nil && f.Last().Content != then.Last().Content {
				if err := k.restore(ctx, f, recall.Restoring{To: then.Last(), Asked: true}); err != nil {
					left = append(left, model.Skip{Path: f.Path, Why: e.storable(err.Error(), 200)})
				}
			}
		}
		return ctx.Err()
	})
	return left, err
}
