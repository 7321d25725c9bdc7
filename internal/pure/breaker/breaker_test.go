package breaker_test

import (
	"testing"
	"time"

	"github.com/backstay/backstay/internal/pure/breaker"
	"github.com/backstay/backstay/internal/pure/llm"
)

var start = time.Unix(1_800_000_000, 0)

func wantRest(t *testing.T, b *breaker.Breaker, now time.Time, rest time.Duration) {
	t.Helper()
	if ok, next := b.Admit(now); ok != (rest == 0) || next.Sub(now) != rest {
		t.Fatalf("admitted is %v, and the next try in %s; want %s", ok, next.Sub(now), rest)
	}
}

func TestRestDoublesWithEachFailedTrialAndEndsWithASuccess(t *testing.T) {
	var b breaker.Breaker
	overload, now := &llm.Fault{Class: llm.Overload, Status: 529}, start
	b.Failed(now, overload)
	b.Failed(now, overload)
	for _, rest := range []time.Duration{2, 4, 8, 16, 32, 64, 120, 120} {
		wantRest(t, &b, now, 0)
		for range 50 { // requests that fail together
			b.Failed(now, overload)
		}
		wantRest(t, &b, now, rest*time.Second)
		now = now.Add(rest * time.Second)
	}
	wantRest(t, &b, now, 0)
	wantRest(t, &b, now, 2*time.Second) // one trial at a time
	b.Succeeded()
	wantRest(t, &b, now, 0)
}

func TestRetryAfterOutlastsAnEarlierRequestsSuccessAndHasABound(t *testing.T) {
	var b breaker.Breaker
	b.Failed(start, &llm.Fault{Class: llm.RateLimit, Status: 429, RetryAfter: 1000 * time.Hour})
	b.Succeeded()
	wantRest(t, &b, start, time.Hour)
}
