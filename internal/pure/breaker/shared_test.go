package breaker

import (
	"testing"
	"time"
)

func TestASharedBreakerGrantsOneProbeForEachRest(t *testing.T) {
	const s = time.Second
	var b *Shared
	start := time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)
	for i, step := range []struct {
		at      time.Duration
		move    Move
		granted bool
		until   time.Duration // 0 if it is closed
	}{
		{0, Open, false, 2 * s},
		{1 * s, Open, false, 2 * s}, // a second gateway finds the same
		{1 * s, Probe, false, 2 * s},
		{2 * s, Probe, true, 4 * s},
		{2 * s, Probe, false, 4 * s},
		{3 * s, Reopen, false, 7 * s},
		{7 * s, Probe, true, 11 * s},
		{11 * s, Probe, true, 15 * s}, // the last prober died
		{12 * s, Close, false, 0},
		{13 * s, Reopen, false, 0}, // and was only slow
		{13 * s, Probe, true, 0},
		{14 * s, Open, false, 16 * s},
		{2 * time.Hour, Probe, true, 0},
	} {
		var granted bool
		var until time.Duration
		if b, granted = Apply(b, step.move, Shared{}, start.Add(step.at)); b != nil {
			until = b.Until.Sub(start)
		}
		if granted != step.granted || until != step.until {
			t.Fatalf("step %d: granted %v until %s, want %+v", i, granted, until, step)
		}
	}
}
