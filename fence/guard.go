package fence

import (
	"context"
	"errors"
	"fmt"
	"sync"
)

// ErrStale means that a later epoch of the agent has been seen. Nothing was written.
var ErrStale = errors.New("the run is stale")

// maxAgents bounds what callers can make a guard remember.
const maxAgents = 100_000

// Guard keeps the highest epoch of each agent. The zero Guard keeps them in memory,
// and so lets a stale run in again after a restart.
//
// One Guard must see every write. A service with several processes puts the fence in its database.
type Guard struct {
	// Marks, if set, keeps the epochs across restarts.
	Marks Marks

	mu    sync.Mutex
	gates map[string]*gate
}

// gate lets the writes of one epoch in at a time.
type gate struct {
	mu     sync.Mutex
	loaded bool
	// highest is the least epoch that may begin a write, and saved is the durable one.
	highest, saved int64
	// inside counts the writes under way, which all have one epoch.
	inside int
	epoch  int64
	// current ends when that epoch is overtaken, and empty is closed when its last write is over.
	current  context.Context
	overtake context.CancelFunc
	empty    chan struct{}
}

// Do runs write unless the token is stale. Writes of one epoch run side by side. A
// later epoch shuts the earlier out at once, cancels the contexts of its writes, waits
// until they have returned, and is saved before its own write begins. So once a call has
// been let in, nothing of an earlier epoch is running or ever will be.
//
// write must finish its effect before it returns, and must not call Do.
func (g *Guard) Do(ctx context.Context, t Token, write func(context.Context) error) error {
	gate, err := g.gateOf(t)
	if err != nil {
		return err
	}
	current, err := gate.enter(ctx, t, g.Marks)
	if err != nil {
		return err
	}
	defer gate.leave()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(current, func() { cancel(ErrStale) })()
	return write(ctx)
}

func (g *Guard) gateOf(t Token) (*gate, error) {
	if err := t.check(); err != nil {
		return nil, err
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.gates == nil {
		g.gates = map[string]*gate{}
	}
	if g.gates[t.Agent] == nil {
		if len(g.gates) >= maxAgents {
			return nil, fmt.Errorf("the fence already knows %d agents, which is its limit", maxAgents)
		}
		g.gates[t.Agent] = &gate{}
	}
	return g.gates[t.Agent], nil
}

func (g *gate) enter(ctx context.Context, t Token, marks Marks) (current context.Context, err error) {
	for {
		current, busy, err := g.try(ctx, t, marks)
		if busy == nil {
			return current, err
		}
		select {
		case <-busy:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

// try gives a channel to wait on while an earlier epoch is still inside.
func (g *gate) try(ctx context.Context, t Token, marks Marks) (current context.Context, busy <-chan struct{}, err error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if marks != nil && !g.loaded {
		if g.saved, err = marks.Load(ctx, t.Agent); err != nil {
			return nil, nil, fmt.Errorf("the fence cannot be read: %w", err)
		}
		g.highest, g.loaded = g.saved, true
	}
	if t.Epoch < g.highest {
		return nil, nil, fmt.Errorf("%w: it has epoch %d, and epoch %d has been here", ErrStale, t.Epoch, g.highest)
	}
	if g.highest = t.Epoch; g.inside > 0 && g.epoch < t.Epoch {
		g.overtake()
		return nil, g.empty, nil
	}
	if marks != nil && g.saved < t.Epoch {
		if err := marks.Save(ctx, t.Agent, t.Epoch); err != nil {
			return nil, nil, fmt.Errorf("the fence cannot be saved: %w", err)
		}
		g.saved = t.Epoch
	}
	if g.inside++; g.inside == 1 {
		g.epoch, g.empty = t.Epoch, make(chan struct{})
		g.current, g.overtake = context.WithCancel(context.Background())
	}
	return g.current, nil, nil
}

func (g *gate) leave() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.inside--; g.inside == 0 {
		close(g.empty)
	}
}
