package engine

import (
	"cmp"
	"context"
	"errors"

	"github.com/backstay/backstay/internal/capabilities/lease"
	"github.com/backstay/backstay/internal/capabilities/seat"
	"github.com/backstay/backstay/internal/pure/handoff"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/storage/store"
)

// ErrAskedToLeave is what a renewal that has succeeded returns, once a handover has been asked for.
var ErrAskedToLeave = errors.New("a handover was asked for")

// Leaving names a run that has been asked to hand over.
type Leaving struct {
	Holder string `json:"holder"`
	Host   string `json:"host"`
	Epoch  int64  `json:"epoch"`
	// Event is the place of the request in the history.
	Event int64 `json:"event"`
}

// AskToLeave asks the live run to hand the agent to a standby. It learns of that at its next renewal.
func (e *Engine) AskToLeave(ctx context.Context, by string) (asked Leaving, err error) {
	if err := e.RequireOperator(ctx, "a handover"); err != nil {
		return asked, err
	}
	err = e.write(ctx, store.Durable, func(t txn) error {
		l, err := lease.Get(t.Tx, t.agent)
		if err != nil {
			return err
		}
		if l.Phase == model.Released || t.now.After(l.ExpiresAt) || e.holderGone(l) {
			return errors.New("no live run holds " + e.agent.Name + ", so there is nothing to hand over.\nStart one on the machine that is to have it: backstay run")
		}
		asked = Leaving{Holder: l.Holder.Beacon, Host: l.Holder.Owner.Host, Epoch: l.Epoch}
		asked.Event, err = t.log(model.EventRun, l.Task, by+" asked for a handover")
		return cmp.Or(err, seat.Change(t.Tx, t.agent, func(s *model.Seat) { s.Leave = &model.Departure{Holder: asked.Holder} }))
	})
	return asked, err
}

// Left is how far a handover has come. It is over once To or Failure is set.
type Left struct {
	From    string `json:"from"`
	To      string `json:"to"`
	Epoch   int64  `json:"epoch"`
	Failure string `json:"failure"`
	// Arrival is nil unless the agent changed machines.
	Arrival *handoff.Arrival `json:"arrival"`
	// Unknown lists the keys of the actions that the old run left in doubt.
	Unknown []string `json:"unknown"`
}

// HasLeft looks once at a handover.
func (e *Engine) HasLeft(ctx context.Context, asked Leaving) (left Left, err error) {
	err = e.read(ctx, func(t txn) error {
		left = Left{From: asked.Host, Unknown: []string{}}
		s, err := seat.Get(t.Tx, t.agent)
		l, leaseErr := lease.Get(t.Tx, t.agent)
		switch {
		case err != nil || leaseErr != nil:
			return cmp.Or(err, leaseErr)
		case s.Leave != nil && s.Leave.Holder == asked.Holder && s.Leave.Failure != "":
			left.Failure = s.Leave.Failure
			return nil
		case l.Holder.Beacon == asked.Holder || s.Holder != l.Holder.Beacon:
			return nil
		}
		left.To, left.Epoch = s.Host, l.Epoch
		open, err := t.openActions()
		for _, a := range open {
			if a.Attempt.Epoch == asked.Epoch && a.LastEvent > asked.Event {
				left.Unknown = append(left.Unknown, a.Key)
			}
		}
		if err == nil && s.Arrival != nil && s.Arrival.Until > asked.Event {
			left.Arrival, err = e.viewArrival(t, s.Arrival)
		}
		return err
	})
	return left, err
}

func (r *Run) askedToLeave(t txn) (bool, error) {
	s, err := seat.Get(t.Tx, t.agent)
	return s.Leave != nil && s.Leave.Holder == r.Trace.Beacon && s.Leave.Failure == "", err
}

// Stay ends a handover that did not come about.
func (r *Run) Stay(ctx context.Context, why string) error {
	return r.engine.write(ctx, store.Lazy, func(t txn) error {
		why := r.engine.storable(why, 500)
		_, err := t.log(model.EventRun, r.Task, "no handover: "+why)
		return cmp.Or(err, seat.Change(t.Tx, t.agent, func(s *model.Seat) { s.Leave = &model.Departure{Holder: r.Trace.Beacon, Failure: why} }))
	})
}

// Succeeded reports whether another run has taken the lease since this one had it.
func (r *Run) Succeeded(ctx context.Context) (taken bool, err error) {
	err = r.engine.read(ctx, func(t txn) error {
		l, err := lease.Get(t.Tx, t.agent)
		taken = err == nil && l.Holder.Beacon != r.Trace.Beacon
		return err
	})
	return taken, err
}
