package engine

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/backstay/backstay/internal/capabilities/spending"
	"github.com/backstay/backstay/internal/pure/breaker"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/storage/store"
)

// maxBreakers bounds those of a team, as an agent chooses the names of models.
const maxBreakers = 1000

// Breakers are those that are open for the team's gateways.
type Breakers struct {
	// At is the store's time, which their ends go by.
	At   time.Time                 `json:"at"`
	Open map[string]breaker.Shared `json:"open"`
	// Granted answers a move that asks for the probe.
	Granted bool `json:"granted,omitempty"`
}

// TeamBreakers reads them.
func (e *Engine) TeamBreakers(ctx context.Context) (b Breakers, err error) {
	err = e.read(ctx, func(t txn) error {
		b.At = t.now
		b.Open, err = spending.Breakers(t.Tx, t.team())
		maps.DeleteFunc(b.Open, func(_ string, s breaker.Shared) bool { return s.Forgotten(t.now) })
		return err
	})
	return b, err
}

// BreakerMove is one gateway's word on one model at one address.
type BreakerMove struct {
	// Endpoint is a digest of the address and the model.
	Endpoint string         `json:"endpoint"`
	Move     breaker.Move   `json:"move"`
	Seen     breaker.Shared `json:"seen,omitzero"`
}

// MoveBreaker applies it, and returns all as they then stand.
func (e *Engine) MoveBreaker(ctx context.Context, m BreakerMove) (b Breakers, err error) {
	failure := m.Move == breaker.Open || m.Move == breaker.Reopen
	if failure && !breaker.Shares(m.Seen.Class) || !failure && !slices.Contains([]breaker.Move{breaker.Probe, breaker.Close}, m.Move) {
		return b, fmt.Errorf("%.20q after a fault of the class %.20q is no move of a shared breaker.\nGive probe or close; or open or reopen, with a fault that is the server's", m.Move, m.Seen.Class)
	}
	if err := e.checkName("endpoint", m.Endpoint); err != nil {
		return b, err
	}
	m.Seen.By, m.Seen.Why = e.agent.Name, e.storable(m.Seen.Why, 600)
	// A stale run's gateway has still seen what it saw.
	err = e.writeAcrossUnfenced(ctx, store.Lazy, func(t txn) error {
		b = Breakers{At: t.now}
		if b.Open, err = spending.Breakers(t.Tx, t.team()); err != nil {
			return err
		}
		var was, is *breaker.Shared
		for endpoint, s := range b.Open {
			if s.Forgotten(t.now) {
				delete(b.Open, endpoint)
				err = cmp.Or(err, spending.PutBreaker(t.Tx, t.team(), endpoint, nil))
			} else if endpoint == m.Endpoint {
				was = &s
			}
		}
		delete(b.Open, m.Endpoint)
		if len(b.Open) >= maxBreakers {
			return model.Refuse(model.ErrBreaker, "%d breakers of the team are open, which is the limit, so this one is not shared", len(b.Open))
		}
		if is, b.Granted = breaker.Apply(was, m.Move, m.Seen, t.now); is != nil {
			b.Open[m.Endpoint] = *is
		}
		return cmp.Or(err, spending.PutBreaker(t.Tx, t.team(), m.Endpoint, is))
	})
	return b, err
}
