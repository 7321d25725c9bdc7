package gateway

import (
	"context"
	"maps"
	"sync"
	"time"

	"github.com/backstay/backstay/internal/engine"
	"github.com/backstay/backstay/internal/pure/breaker"
	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/internal/pure/llm"
	"github.com/backstay/backstay/internal/pure/plain"
)

const (
	// teamLag is how old the view of the team's breakers may be.
	teamLag = 500 * time.Millisecond
	// probePatience is how long a request waits to hear whether it is the probe.
	probePatience = time.Second
)

// team is this gateway's view of the breakers that it shares. One goroutine talks to the store,
// so a request waits for that only when a probe is due, and no read overtakes a write.
type team struct {
	moves chan teamMove

	sync.Mutex
	// open has each one's end by this process's clock. It is replaced whole.
	open map[string]breaker.Shared
}

type teamMove struct {
	engine.BreakerMove
	granted chan bool
}

// shareBreakers reads the team's breakers once before any request, then keeps the view fresh.
func (g *Gateway) shareBreakers() {
	if failpoint.Off(failpoint.SharedBreakers) {
		return
	}
	g.team.moves = make(chan teamMove, 64)
	ctx := context.WithoutCancel(g.lifetime)
	g.adopt(g.engine.TeamBreakers(ctx))
	g.underWay.Go(func() {
		tick := time.NewTicker(teamLag)
		defer tick.Stop()
		for g.lifetime.Err() == nil || len(g.team.moves) > 0 {
			select {
			case m := <-g.team.moves:
				b, err := g.engine.MoveBreaker(ctx, m.BreakerMove)
				g.adopt(b, err)
				if m.granted <- b.Granted || err != nil; err != nil && g.lifetime.Err() != nil {
					return
				}
			case <-tick.C:
				if len(g.engine.Config().Models) > 0 {
					g.adopt(g.engine.TeamBreakers(ctx))
				}
			case <-g.lifetime.Done():
			}
		}
	})
}

// adopt takes the store's word. While that cannot be had, each gateway goes by its own breakers.
func (g *Gateway) adopt(b engine.Breakers, err error) {
	open := map[string]breaker.Shared{}
	for key, s := range b.Open {
		if s.Until = time.Now().Add(s.Until.Sub(b.At)); err == nil {
			open[key] = s
		}
	}
	g.team.Lock()
	was := g.team.open
	g.team.open = open
	g.team.Unlock()
	for key, s := range open {
		if _, known := was[key]; !known && s.By != g.engine.Name() {
			g.tell("a model is rested, as the gateway of " + plain.Line(s.By) + " has found it failing: " + plain.Line(s.Fault().Error()))
		}
	}
	for key := range was {
		if _, still := open[key]; !still && err == nil {
			g.health.mend(key)
		}
	}
}

// mend closes this gateway's own breakers on a model that has answered another.
func (h *health) mend(shared string) {
	h.Lock()
	endpoints := maps.Clone(h.endpoints)
	h.Unlock()
	for _, e := range endpoints {
		e.Lock()
		if e.shared == shared && e.breaker.Last != nil && breaker.Shares(e.breaker.Last.Class) {
			e.breaker.Succeeded()
		}
		e.Unlock()
	}
}

func (t *team) breaker(l *link) (s breaker.Shared, open bool) {
	t.Lock()
	defer t.Unlock()
	s, open = t.open[l.shared]
	return s, open
}

// send never blocks: a move that finds no room is only not shared.
func (t *team) send(l *link, move breaker.Move, seen breaker.Shared) <-chan bool {
	m := teamMove{engine.BreakerMove{Endpoint: l.shared, Move: move, Seen: seen}, make(chan bool, 1)}
	select {
	case t.moves <- m:
	default:
		m.granted <- true
	}
	return m.granted
}

// admit asks the team's breaker and the link's own. probe means that the team waits for this request's outcome.
func (t *team) admit(l *link) (ok, probe bool, next time.Time) {
	s, open := t.breaker(l)
	if !open || !time.Now().Before(s.Until) {
		if ok, next = l.admit(); !ok || !open {
			return ok, false, next
		}
		select {
		case ok = <-t.send(l, breaker.Probe, breaker.Shared{}):
		case <-time.After(probePatience):
		}
		if ok {
			return true, true, next
		}
		s.Until = time.Now().Add(teamLag)
	}
	if l.fault == nil {
		l.fault = s.Fault()
	}
	return false, false, s.Until
}

// learn tells the team what a request has shown, if that is news.
func (t *team) learn(l *link, f *llm.Fault, probe bool) {
	_, open := t.breaker(l)
	l.Lock()
	rest := l.breaker.Resting()
	l.Unlock()
	switch {
	case f != nil && (f.Class == llm.Local || f.Class == llm.Refused):
	case f == nil || !breaker.Shares(f.Class):
		if open {
			t.send(l, breaker.Close, breaker.Shared{})
		}
	case probe:
		t.send(l, breaker.Reopen, breaker.Shared{Class: f.Class, Status: f.Status, Why: f.Message})
	case !open && rest > 0:
		t.send(l, breaker.Open, breaker.Shared{Class: f.Class, Status: f.Status, Why: f.Message, Rest: rest})
	}
}
