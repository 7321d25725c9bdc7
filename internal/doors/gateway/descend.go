package gateway

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/backstay/backstay/internal/pure/backoff"
	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/internal/pure/llm"
)

const (
	// triesInTurn is more than one, as a fallback starts with a cold cache, and most faults are over at once.
	triesInTurn = 2
	// maxRounds bounds what a request that always breaks off can cost.
	maxRounds            = 6
	firstPause, maxPause = 200 * time.Millisecond, 10 * time.Second
	// lookEvery is how often a waiting request sees whether another has found a model well.
	lookEvery = 250 * time.Millisecond
)

// descend goes down the chain, and round again for as long as that may help.
func (x *exchange) descend(ctx context.Context) *llm.Fault {
	var deadline time.Time
	for rounds := 0; ; {
		var next time.Time
		tried := false
		for _, l := range x.chain {
			if l.out {
				continue
			}
			turn := x.turn(ctx, l)
			if turn.final {
				return x.conclude(ctx, l)
			}
			tried = tried || turn.tried
			if !l.out && (next.IsZero() || turn.next.Before(next)) {
				next = turn.next
			}
		}
		now := time.Now()
		deadline = cmp.Or(deadline, now.Add(x.settings.Patience))
		pause := min(next.Sub(now), lookEvery)
		if tried {
			rounds++
			pause = backoff.Delay(rounds+1, firstPause, min(maxPause, x.settings.Patience/4))
		}
		if next.IsZero() || next.After(deadline) || rounds == maxRounds || !sleep(ctx, pause) {
			return x.giveUp(ctx, next.Sub(now))
		}
		if fault := x.admit(ctx, x.ticket.Epoch); fault != nil { // failed attempts cost too
			return fault
		}
	}
}

// turn is what came of one link's turn. next is when it may be tried again.
type turn struct {
	final, tried bool
	next         time.Time
}

func (x *exchange) turn(ctx context.Context, l *link) (t turn) {
	for tries := 1; ; tries++ {
		var ok, probe bool
		if ok, probe, t.next = x.team.admit(l); !ok {
			return t
		}
		t.tried, l.fault = true, x.persuade(ctx, l)
		if ctx.Err() != nil {
			return turn{final: true}
		}
		l.learn(l.fault)
		x.team.learn(l, l.fault, probe)
		switch f := l.fault; {
		case f == nil, f.Class == llm.BadRequest, failpoint.Off(failpoint.Fallback),
			x.client.committed() && !failpoint.Off(failpoint.NoSplice):
			return turn{final: true}
		case !f.Class.Passing():
			l.out = true
			return t
		case tries == triesInTurn || f.Class == llm.Stall || f.RetryAfter > 0:
			t.next = time.Now().Add(f.RetryAfter)
			return t
		}
		if !sleep(ctx, backoff.Delay(1, firstPause, firstPause)) {
			return turn{final: true}
		}
	}
}

// admit asks the link's breaker. A request does not wait for what only a person can mend.
func (l *link) admit() (ok bool, next time.Time) {
	l.Lock()
	defer l.Unlock()
	if ok, next = l.breaker.Admit(time.Now()); !ok {
		l.fault = cmp.Or(l.fault, l.breaker.Last)
		l.out = !l.breaker.Last.Class.Passing()
	}
	return ok, next
}

// learn tells the breaker what says something of the model. A refused request shows that it is up.
func (l *link) learn(f *llm.Fault) {
	l.Lock()
	defer l.Unlock()
	switch {
	case f != nil && (f.Class == llm.Local || f.Class == llm.Refused):
	case f != nil && (f.Class.Passing() || f.Class == llm.Quota || f.Class == llm.Auth):
		l.breaker.Failed(time.Now(), f)
	default:
		l.breaker.Succeeded()
	}
}

// giveUp picks the error that the client can do most about.
func (x *exchange) giveUp(ctx context.Context, wait time.Duration) *llm.Fault {
	failed := slices.DeleteFunc(slices.Clone(x.chain), func(l *link) bool { return l.fault == nil })
	best := max(0, slices.IndexFunc(failed, func(l *link) bool { return l.fault.Class == llm.TooLong }))
	if i := slices.IndexFunc(failed, func(l *link) bool { return !l.out }); i >= 0 && failed[0].fault.Class != llm.TooLong {
		best = i
	}
	fault := *failed[best].fault
	if fault.Class != llm.TooLong && ctx.Err() == nil {
		x.report(ctx, failed[0], "")
	}
	if fault.RetryAfter = 0; fault.Class.Passing() {
		fault.RetryAfter = max(wait, time.Second)
	}
	if fault.Said == nil || fault.Class == llm.Auth { // or it would seem to be the client's own token
		fault.Said, fault.Message = nil, failed[best].name+": "+fault.Message
	}
	return &fault
}

func sleep(ctx context.Context, d time.Duration) bool {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return true
	case <-ctx.Done():
		return false
	}
}
