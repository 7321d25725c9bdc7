package supervisor

import (
	"context"
	"time"

	"github.com/backstay/backstay/internal/pure/failpoint"
)

// A service manager's watchdog is petted by the supervisor's own loop as it turns or
// waits, and never by a timer alone. A supervisor that is stuck is then replaced.

const (
	// longStep is the time given to a step that moves files or runs probes.
	longStep = time.Hour
	// whileItRuns is for a wait on the user's own command.
	whileItRuns = time.Duration(1<<63 - 1)
)

// pet holds back while the renewal of the lease is stuck. One that fails is not stuck.
func (s *supervisor) pet() {
	if began := s.renewing.Load(); began == nil || time.Since(*began) < s.Manager.Timeout() || failpoint.Off(failpoint.Watchdog) {
		s.Manager.Pet()
	}
}

// allow pets for a step that may take up to limit, until done is called.
func (s *supervisor) allow(limit time.Duration) (done func()) {
	if s.Manager.Timeout() == 0 {
		return func() {}
	}
	s.pet()
	return background(context.Background(), func(ctx context.Context) {
		for ticks, over := s.Manager.Ticks(), time.After(limit); ; {
			select {
			case <-ticks:
				s.pet()
			case <-over:
				return
			case <-ctx.Done():
				return
			}
		}
	})
}

// rest is sleep for the supervisor's own loop.
func (s *supervisor) rest(ctx context.Context, d time.Duration) error {
	defer s.allow(d)()
	return sleep(ctx, d)
}

// settle is a pass of the reconciler by that loop.
func (s *supervisor) settle(ctx context.Context) error {
	defer s.allow(longStep)()
	_, err := s.reconciler.Pass(ctx)
	return err
}
