// Package breaker decides when a model that has been failing is tried again.
package breaker

import (
	"time"

	"github.com/backstay/backstay/internal/pure/llm"
)

const (
	// tolerated is how many failures in a row leave it closed.
	tolerated   = 2
	firstRest   = 2 * time.Second
	longestRest = 2 * time.Minute
	// A refused key is not sent again, so a look for a mended one costs the provider nothing.
	keyRest   = time.Second
	quotaRest = 5 * time.Minute
	// maxRetryAfter bounds what one header can cost.
	maxRetryAfter = time.Hour
	// shakyFor is how long a broken answer is remembered.
	shakyFor = 5 * time.Minute
)

// Breaker is one model's health. The zero value is well.
type Breaker struct {
	failures int
	opened   time.Time
	rest     time.Duration
	// until is when the next trial is due. It is zero while the breaker is closed.
	until time.Time
	// toldUntil is what the server asked for, which no success of an earlier request cuts short.
	toldUntil time.Time
	brokeAt   time.Time
	// Last is the failure that it last saw.
	Last *llm.Fault
}

// Admit says whether a request may go now, and if not, when to ask again. An open breaker lets one go for each rest.
func (b *Breaker) Admit(now time.Time) (ok bool, next time.Time) {
	switch {
	case now.Before(b.toldUntil):
		return false, b.toldUntil
	case b.until.IsZero():
		return true, now
	case now.Before(b.until):
		return false, b.until
	}
	b.until = now.Add(firstRest)
	return true, now
}

// Shaky reports whether an answer has lately broken off after its 200.
func (b *Breaker) Shaky(now time.Time) bool { return now.Sub(b.brokeAt) < shakyFor }

// Succeeded closes the breaker.
func (b *Breaker) Succeeded() { b.failures, b.rest, b.until = 0, 0, time.Time{} }

// Failed counts a failure that is the model's, and not the request's.
func (b *Breaker) Failed(now time.Time, f *llm.Fault) {
	b.Last = f
	if f.Status == 0 {
		b.brokeAt = now
	}
	if told := now.Add(min(f.RetryAfter, maxRetryAfter)); told.After(b.toldUntil) {
		b.toldUntil = told
	}
	switch b.failures++; {
	case f.Class == llm.Quota:
		b.until = now.Add(quotaRest)
	case f.Class == llm.Auth:
		b.until = now.Add(keyRest)
	case f.RetryAfter > 0 || b.failures <= tolerated:
	case b.rest == 0 || !now.Before(b.restedAt()): // requests that fail together count as one trial
		b.rest = min(max(firstRest, 2*b.rest), longestRest)
		b.until, b.opened = now.Add(b.rest), now
	}
}

func (b *Breaker) restedAt() time.Time { return b.opened.Add(b.rest) }
