package engine

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/backstay/backstay/internal/capabilities/mail"
	"github.com/backstay/backstay/internal/pure/dossier"
	"github.com/backstay/backstay/internal/pure/keylog"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/system/relaylink"
)

const (
	// A keeper asks each relay at the first of these, and a caller who waits at the second.
	keeperPace, waiterPace = 5 * time.Second, 250 * time.Millisecond
)

// ErrNoRelays is for what cannot be done without one.
var ErrNoRelays = errors.New("no relay is pinned.\nAdd relays = [\"https://…\"] under [identity] in backstay.toml, and run: backstay apply")

// Round is what came of a round of the relays.
type Round struct {
	Relays []dossier.Relay `json:"relays"`
	// Well counts those that have the key log and all the mail that they were offered.
	Well int `json:"well"`
}

// Troubles has a line for each relay that is not well.
func (s Round) Troubles() string { return troubles(s.Relays) }

// syncing says how long a round goes on. Each relay has a goroutine, so none waits for another.
type syncing struct {
	// enough, if set, says that the rest need not be waited for, once one relay has answered well.
	enough func() bool
	// until keeps asking, for as long as it is not enough.
	until time.Time
	// to, if set, is the reader whose mail the caller cares about.
	to keylog.ID
}

func always() bool { return true }

// Sync gives every relay the key log and the outbox, and takes in the mail. If hasty, it does not wait for one that is slow.
func (e *Engine) Sync(ctx context.Context, hasty bool) (Round, error) {
	if hasty {
		return e.sync(ctx, syncing{enough: always})
	}
	return e.sync(ctx, syncing{})
}

// sync's error is this agent's own: no key, no store, or a later run.
func (e *Engine) sync(ctx context.Context, how syncing) (done Round, err error) {
	done.Relays = []dossier.Relay{}
	links, err := e.openLinks(ctx)
	if err != nil || len(links) == 0 {
		return done, err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	var work sync.WaitGroup
	var satisfied atomic.Bool
	failures := make([]error, len(links))
	for i, l := range links {
		work.Go(func() {
			for l.caresFor = how.to; ; {
				began := time.Now()
				failures[i] = cmp.Or(e.requeue(ctx), l.exchange(ctx))
				l.conclude(ctx, failures[i])
				if how.enough != nil && failures[i] == nil && (l.refusal == nil || !how.until.IsZero()) && how.enough() && !satisfied.Swap(true) {
					time.AfterFunc(stragglers(began), func() { cancel(errStraggler) })
				}
				if satisfied.Load() || errors.Is(failures[i], model.ErrFenced) || !e.clock.Now().Before(how.until) || e.clock.Sleep(ctx, waiterPace) != nil || satisfied.Load() {
					return
				}
			}
		})
	}
	work.Wait()
	for _, l := range links {
		if l.Trouble == "" && l.refusal != nil {
			l.Code, l.Trouble = relaylink.CodeOf(l.refusal), "it has refused "+l.refusal.Error()
		}
		if done.Relays = append(done.Relays, l.Relay); l.Trouble == "" {
			done.Well++
		}
	}
	if i := slices.IndexFunc(failures, func(err error) bool { return errors.Is(err, model.ErrFenced) }); i >= 0 {
		return done, failures[i]
	}
	return done, nil
}

func (e *Engine) openLinks(ctx context.Context) (links []*relayLink, err error) {
	if len(e.relays()) == 0 || e.stage != nil {
		return nil, nil
	}
	if _, _, err := e.runKey(ctx); err != nil {
		return nil, err
	}
	err = e.read(ctx, func(t txn) error {
		for _, url := range e.relays() {
			link, err := mail.GetLink(t.Tx, t.agent, url)
			if err != nil {
				return err
			}
			links = append(links, &relayLink{Engine: e, Link: link, saved: link, relay: relaylink.Relay(url)})
		}
		return nil
	})
	return links, err
}

// relayKeeper is the periodic job. It goes at once when the run key has changed, which is how relays learn of a takeover.
func (e *Engine) relayKeeper() func(context.Context) error {
	var last time.Time
	var key keylog.Key
	return func(ctx context.Context) error {
		if len(e.relays()) == 0 {
			return nil
		}
		_, k, err := e.runKey(ctx)
		if err == nil && k.Key == key && e.clock.Now().Sub(last).Abs() < keeperPace {
			return nil
		}
		if key, last = k.Key, e.clock.Now(); err == nil {
			_, err = e.Sync(ctx, false)
			return err
		}
		return nil // KeepKeys tells of it
	}
}
