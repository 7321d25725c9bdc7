package supervisor

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"time"

	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/plain"
	"github.com/backstay/backstay/internal/system/proc"
	"github.com/backstay/backstay/internal/system/unix"
)

// tearDown ends the agent's processes. Nothing is killed while an action is in
// flight: killing the command that feeds it would hand it half its input. The
// run is first marked as stopping, so that those processes can start no more.
func (s *supervisor) tearDown(f *failure) {
	detail, grace := "the agent exited 0", s.Grace
	if f != nil {
		detail = firstLine(f.err)
	}
	if f != nil && f.exit != nil && f.restartable {
		grace = 0 // what a crashed agent left has nobody to shut down for
	}
	defer s.allow(s.Drain + grace)()
	ctx := context.WithoutCancel(s.stops.soft)
	if s.cutOff.Load() {
		<-s.ended
		s.end(*s.family.Load(), 0)
		return
	}
	// Fenced or not, the processes must go.
	if err := s.run.Enter(ctx, model.Draining, detail); errors.Is(err, model.ErrFenced) {
		s.stops.stop(s.lostLease())
	}
	drain(s.stops.hard, s.agent, s.run.Epoch(), s.Drain, s.Tell)
	s.end(*s.family.Load(), grace)
}

func (s *supervisor) end(family func(proc.Entry) bool, grace time.Duration) {
	if failpoint.Off(failpoint.Sweep) {
		return
	}
	for _, p := range proc.End(s.stops.hard, family, grace) {
		s.Tell(fmt.Sprintf("process %d (%s) could not be ended", p.PID, plain.Line(p.Name)))
	}
}

// drain waits for an epoch's actions in flight, for at most patience.
func drain(ctx context.Context, e Agent, epoch int64, patience time.Duration, tell func(string)) {
	if failpoint.Off(failpoint.Drain) {
		return
	}
	began, told := time.Now(), false
	for {
		keys, _ := e.InFlight(ctx, epoch)
		waited := time.Since(began)
		if len(keys) == 0 || waited >= patience {
			return
		}
		if !told && waited > 500*time.Millisecond {
			told = true
			tell(fmt.Sprintf("giving %s up to %s to finish", strings.Join(keys, ", "), plain.Span(patience)))
		}
		if sleep(ctx, min(2*time.Millisecond+waited/8, 250*time.Millisecond, patience-waited)) != nil {
			return
		}
	}
}

// reapOrphans collects adopted processes as they die, as init would.
func reapOrphans(ctx context.Context) {
	died := make(chan os.Signal, 1)
	signal.Notify(died, unix.SIGCHLD)
	defer signal.Stop(died)
	defer proc.ReapOrphans()
	for {
		select {
		case <-ctx.Done():
			return
		case <-died:
		}
		// One scan of the process table serves a whole burst.
		if sleep(ctx, 50*time.Millisecond) != nil {
			return
		}
		proc.ReapOrphans()
	}
}
