package engine

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/backstay/backstay/internal/capabilities/history"
	"github.com/backstay/backstay/internal/capabilities/seat"
	"github.com/backstay/backstay/internal/capabilities/share"
	"github.com/backstay/backstay/internal/capabilities/snapshot"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/storage/store"
)

// Saver takes and shares the checkpoints that a standby starts from. It is not safe for concurrent use.
type Saver struct {
	engine *Engine
	index  share.Index
	// last is the latest checkpoint that it took, and seated whether a standby would start from that.
	last    model.Checkpoint
	seated  bool
	scanned time.Time
	audited bool
	trouble string
}

// Saver returns one that has saved nothing yet.
func (r *Run) Saver() *Saver { return &Saver{engine: r.engine} }

// Pass takes a checkpoint if the history has moved on, or if the interval is over and a file has changed.
func (s *Saver) Pass(ctx context.Context) error {
	e := s.engine
	if !e.Shares() || e.homeless {
		return nil
	}
	var head int64
	if err := e.read(ctx, func(t txn) (err error) {
		head, err = history.Head(t.Tx, t.agent)
		return err
	}); err != nil {
		return err
	}
	eventful := head != s.last.Event
	if !eventful && s.seated && time.Since(s.scanned) < e.Config().Checkpoints.Interval() {
		return nil
	}
	place, err := s.secure(ctx, eventful, false)
	if err == nil {
		err = s.tidy(ctx, place)
	}
	return s.note(ctx, err)
}

// Finish takes the last checkpoint of a run whose agent has stopped.
func (s *Saver) Finish(ctx context.Context) error {
	if !s.engine.Shares() || s.engine.homeless {
		return nil
	}
	s.audited = false // a handover rests on it
	place, err := s.secure(ctx, true, true)
	if err == nil {
		_, err = place.send(ctx, nil)
	}
	return s.note(ctx, err)
}

// secure gets the workspace as it is now into the shared place, ahead of anything older.
func (s *Saver) secure(ctx context.Context, anyway, final bool) (*sharer, error) {
	e := s.engine
	if err := s.take(ctx, anyway); err != nil {
		return nil, err
	}
	place, err := e.sharer(&s.index)
	if err == nil && !s.audited {
		_, err = place.audit(ctx, false)
		s.audited = err == nil
	}
	if err == nil {
		_, err = place.send(ctx, new(rootsOf(s.last)))
	}
	if err != nil || s.seated {
		return place, err
	}
	err = e.write(ctx, store.Durability(final), func(t txn) error {
		list := []model.Checkpoint{s.last}
		if err := t.markShared(list); err != nil || !list[0].Shared {
			return cmp.Or(err, errors.New("a part of "+s.last.ID+" is damaged.\nSee which with: backstay checkpoint verify"))
		}
		return seat.Change(t.Tx, t.agent, func(at *model.Seat) { at.Checkpoint, at.Final, at.Trouble = s.last.ID, final, "" })
	})
	s.seated = err == nil
	return place, err
}

func (s *Saver) take(ctx context.Context, anyway bool) error {
	e := s.engine
	_ = e.SaveMemory(ctx) // the run's own saving tells of a failure
	if s.scanned = time.Now(); !anyway {
		var now snapshot.Snapshot
		err := e.withVault(ctx, func(v *snapshot.Vault) (err error) {
			now, err = e.scan(ctx, v, e.root, nil)
			return err
		})
		if err != nil || now.Tree.String() == s.last.Tree {
			return err
		}
	}
	c, err := e.Checkpoint(ctx, Saving{Reason: model.ForStandby})
	if err == nil {
		s.last, s.seated = c, false
	}
	return err
}

// tidy sends what hooks and people have saved, and collects when that is due.
func (s *Saver) tidy(ctx context.Context, place *sharer) error {
	_, err := place.send(ctx, nil)
	if err == nil && place.crowded() {
		s.audited = false
		_, err = place.collectAndNote(ctx)
	}
	return err
}

// note keeps a failure in the record, for status and for the brief of whoever takes over.
func (s *Saver) note(ctx context.Context, failure error) error {
	trouble := ""
	if failure != nil {
		trouble, _, _ = strings.Cut(s.engine.storable(failure.Error(), 400), "\n")
		trouble = strings.TrimSuffix(trouble, ".")
	}
	if trouble == s.trouble || ctx.Err() != nil || errors.Is(failure, model.ErrFenced) || errors.Is(failure, model.ErrStore) {
		return failure
	}
	if s.engine.write(ctx, store.Lazy, func(t txn) error {
		return seat.Change(t.Tx, t.agent, func(at *model.Seat) { at.Trouble = trouble })
	}) == nil {
		s.trouble = trouble
	}
	return failure
}
