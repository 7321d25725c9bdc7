package engine

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/backstay/backstay/internal/capabilities/escalation"
	"github.com/backstay/backstay/internal/capabilities/outbox"
	"github.com/backstay/backstay/internal/capabilities/registry"
	"github.com/backstay/backstay/internal/pure/backoff"
	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/internal/pure/handoff"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/notice"
	"github.com/backstay/backstay/internal/storage/store"
	"github.com/backstay/backstay/internal/system/courier"
)

const (
	// A channel gets floodSize messages in floodWindow. The rest wait, and go as one digest.
	floodSize   = 5
	floodWindow = 30 * time.Second
	// claimFor outlasts a try, so that two processes do not send the same letter.
	claimFor        = 20 * time.Second
	firstRedelivery = time.Second
	maxRedelivery   = 5 * time.Minute
	maxBacklog      = 5000
	// deliverEvery is how often a process that stays looks for other processes' letters.
	deliverEvery = time.Second
)

// Deliver sends what is due, to all channels at once so that a slow one delays no
// other. It reports whether any letter is left that time alone can get through.
func (e *Engine) Deliver(ctx context.Context) (pending bool, err error) {
	if err := e.refresh(ctx); err != nil {
		return true, err
	}
	channels := e.Channels()
	left, errs := make([]bool, len(channels)), make([]error, len(channels))
	var all sync.WaitGroup
	for i, channel := range channels {
		all.Go(func() { left[i], errs[i] = e.deliverTo(ctx, channel.Name) })
	}
	all.Wait()
	return slices.Contains(left, true), errors.Join(errs...)
}

// KeepDelivering delivers until ctx ends, or until stop is closed and one last
// round is done. With a nil stop it ends once nothing is left.
func (e *Engine) KeepDelivering(ctx context.Context, stop <-chan struct{}) {
	var rounds sync.WaitGroup
	defer rounds.Wait()
	empty, noteEmpty := context.WithCancel(ctx)
	defer noteEmpty()
	round := func() {
		if pending, err := e.Deliver(ctx); stop == nil && !pending && err == nil {
			noteEmpty()
		}
	}
	ticker := time.NewTicker(deliverEvery)
	defer ticker.Stop()
	for {
		rounds.Go(round) // one that hangs on a channel does not keep the next from the others
		select {
		case <-ticker.C:
		case <-stop:
			round()
			return
		case <-empty.Done():
			return
		}
	}
}

// Redeliver tries every letter now, also those that were refused, and says what is left.
func (e *Engine) Redeliver(ctx context.Context) (left []handoff.Backlog, err error) {
	if err := e.store.Write(ctx, store.Lazy, e.in(new(bool), func(t txn) error { return t.readdress(*t.config(), *t.config()) })); err != nil {
		return nil, err
	}
	if _, err := e.Deliver(ctx); err != nil {
		return nil, err
	}
	err = e.read(ctx, func(t txn) error {
		left, err = t.undelivered()
		return err
	})
	return left, err
}

func (e *Engine) deliverTo(ctx context.Context, channel string) (pending bool, err error) {
	for {
		var batch []outbox.Letter
		look := func(t txn) (err error) {
			batch, pending, err = t.dueLetters(channel)
			return err
		}
		if err := e.read(ctx, look); err != nil || len(batch) == 0 {
			return pending, err
		}
		var p parcel
		err := e.writeUnfenced(ctx, store.Lazy, func(t txn) (err error) {
			if err = look(t); err == nil {
				p, err = t.claimParcel(channel, batch)
			}
			return err
		})
		if err == nil && len(p.letters) > 0 {
			err = e.try(ctx, p)
		}
		if err = cmp.Or(err, e.refresh(ctx)); err != nil {
			return true, err
		}
	}
}

func (e *Engine) try(ctx context.Context, p parcel) error {
	failpoint.Hit(failpoint.BeforeSend)
	refused := e.Send(ctx, p.channel, p.message)
	failpoint.Hit(failpoint.AfterSend)
	return e.writeUnfenced(context.WithoutCancel(ctx), store.Lazy, func(t txn) error {
		if refused != nil {
			return t.noteRefusal(p, refused)
		}
		return t.noteReceipt(p)
	})
}

// dueLetters gives the letters to send now as one message. A channel is tried in
// order, so one that is claimed or backing off keeps back all the rest.
func (t txn) dueLetters(channel string) (batch []outbox.Letter, pending bool, err error) {
	if _, pinned := t.channel(channel); !pinned {
		return nil, false, nil
	}
	letters, err := outbox.Unsent(t.Tx, t.agent, channel, maxBacklog)
	letters = slices.DeleteFunc(letters, func(l outbox.Letter) bool { return l.Stuck })
	if err != nil || len(letters) == 0 || slices.ContainsFunc(letters, func(l outbox.Letter) bool { return l.DueAt.After(t.now) }) {
		return nil, len(letters) > 0, err
	}
	recent, err := outbox.SentSince(t.Tx, t.agent, channel, t.now.Add(-floodWindow), floodSize)
	switch room := floodSize - len(recent); {
	case room == 0:
		return nil, true, err
	case len(letters) > room:
		return letters, true, err
	}
	return letters[:1], true, err
}

func (t txn) noteReceipt(p parcel) error {
	// An expired link is kept for a while, so that its page can say what became of it.
	const keptFor = 7 * 24 * time.Hour
	err := cmp.Or(outbox.Forget(t.Tx, t.agent, t.now.Add(-floodWindow)), escalation.DropLinks(t.Tx, t.agent, t.now.Add(-keptFor)))
	for _, l := range p.letters {
		err = cmp.Or(err, outbox.MarkSent(t.Tx, l, t.now))
	}
	return err
}

func (t txn) noteRefusal(p parcel, refused error) error {
	standing, err := registry.StandingOf(t.Tx, t.agent)
	failure, _ := errors.AsType[*courier.Failure](refused)
	// A refusal from before an apply says nothing of the channel as it now is.
	if failure == nil || standing.Revision != p.revision {
		failure = &courier.Failure{}
	}
	delay := max(failure.RetryAfter, backoff.Delay(p.letters[0].Tries+1, firstRedelivery, maxRedelivery))
	for _, l := range p.letters {
		l.Tries, l.Error, l.Stuck, l.DueAt = l.Tries+1, refused.Error(), failure.Permanent, t.now.Add(delay)
		err = cmp.Or(err, outbox.Put(t.Tx, l))
	}
	return err
}

func (t txn) channel(name string) (notice.Channel, bool) {
	for _, channel := range t.config().Channels {
		if channel.Name == name {
			return channel, true
		}
	}
	return notice.Channel{}, false
}

// Channels are the pinned ones.
func (e *Engine) Channels() []notice.Channel { return e.pinned().Config.Channels }

func (e *Engine) courier() courier.Courier {
	return courier.Courier{Getenv: e.options.Environ.Get, Environ: e.options.Environ, Dir: e.root}
}

// Send makes one try at one channel, past the outbox.
func (e *Engine) Send(ctx context.Context, channel notice.Channel, m notice.Message) error {
	// A command is handed links that approve, so an agent must not be able to edit it.
	if _, err := e.scriptEnviron(ctx, model.Script{Dir: e.root, Pins: e.pinsOf(channel.Command)}); err != nil {
		return err
	}
	return e.courier().Send(ctx, channel, m)
}
