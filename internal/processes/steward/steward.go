// Package steward does for the agents of a server what a run does for its own: it sends notifications, ends questions whose time is over, and prunes.
package steward

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/backstay/backstay/internal/engine"
)

const (
	roundEvery = 5 * time.Second
	atOnce     = 8
)

// Steward tends a fleet.
type Steward struct {
	fleet  *engine.Fleet
	log    *slog.Logger
	posted chan string
	// busy holds the agents that are being tended, and turns a value for each.
	busy  sync.Map
	turns chan struct{}
}

// New must be called before the fleet serves.
func New(f *engine.Fleet, log *slog.Logger) *Steward {
	s := &Steward{fleet: f, log: log, posted: make(chan string, 1024), turns: make(chan struct{}, atOnce)}
	f.Posted = func(agent string) {
		select {
		case s.posted <- agent:
		default: // the next round finds it
		}
	}
	return s
}

func (s *Steward) keepPruning(ctx context.Context) {
	const perPage = 500
	for after := ""; ; {
		names, _ := s.fleet.Agents(ctx, after, perPage)
		for _, after = range names {
			if err := s.fleet.Prune(ctx, after); err != nil && ctx.Err() == nil {
				s.log.Warn("an agent's record could not be pruned", "agent", after, "error", err.Error())
			}
		}
		if len(names) == perPage {
			continue
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(time.Hour):
			after = ""
		}
	}
}

// Work goes on until ctx ends.
func (s *Steward) Work(ctx context.Context) {
	var work sync.WaitGroup
	defer work.Wait()
	work.Go(func() { s.keepPruning(ctx) })
	rounds := time.NewTicker(roundEvery)
	defer rounds.Stop()
	for {
		var names []string
		select {
		case <-ctx.Done():
			return
		case name := <-s.posted:
			names = append(names, name)
		case <-rounds.C:
			names, _ = s.fleet.Waiting(ctx) // requests tell of a store that is out of reach
		}
		for _, name := range names {
			if _, busy := s.busy.LoadOrStore(name, true); busy {
				continue
			}
			s.turns <- struct{}{}
			work.Go(func() {
				if err := s.fleet.Tend(ctx, name); err != nil && ctx.Err() == nil {
					s.log.Warn("an agent could not be tended", "agent", name, "error", err.Error())
				}
				s.busy.Delete(name)
				<-s.turns
			})
		}
	}
}
