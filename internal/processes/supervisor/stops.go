package supervisor

import (
	"context"
	"errors"
	"os"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/backstay/backstay/internal/system/child"
	"github.com/backstay/backstay/internal/system/unix"
)

// stops turns signals and the loss of the lease into two contexts.
type stops struct {
	// soft ends when the run must stop, and hard when a second signal says to hurry.
	soft, hard context.Context
	stop       context.CancelCauseFunc
	hurry      context.CancelFunc
	*signalled
}

// within gives stops for one tenure, which end with the run's or before.
func (s *stops) within() *stops {
	inner := &stops{signalled: s.signalled}
	inner.hard, inner.hurry = context.WithCancel(s.hard)
	inner.soft, inner.stop = context.WithCancelCause(s.soft)
	return inner
}

// signalled is what signals have come.
type signalled struct {
	mu sync.Mutex
	// lent means that the terminal's signals are the agent's to answer.
	lent bool
	// asked is when a signal first asked the run to stop, and interrupted when
	// the agent last got one from the terminal.
	asked, interrupted time.Time
}

type signalError syscall.Signal

func (e signalError) Error() string { return "it got " + unix.SignalName(syscall.Signal(e)) }

const interruptedCode = 128 + int(syscall.SIGINT)

func watchStops(ctx context.Context, signals <-chan os.Signal) *stops {
	s := &stops{signalled: new(signalled)}
	s.hard, s.hurry = context.WithCancel(ctx)
	s.soft, s.stop = context.WithCancelCause(s.hard)
	go func() {
		for {
			select {
			case <-s.hard.Done():
				return
			case sig := <-signals:
				number, _ := sig.(syscall.Signal)
				s.handle(number)
			}
		}
	}()
	return s
}

// echoWindow is how soon after a signal another is taken for its copy: timeout(1)
// signals the process and then its group, and a wrapper passes on what both got.
const echoWindow = 100 * time.Millisecond

func (s *stops) handle(sig syscall.Signal) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case !s.asked.IsZero():
		// A terminal that closes sends SIGHUP more than once, and nobody is in a hurry.
		if sig != syscall.SIGHUP && time.Since(s.asked) > echoWindow {
			s.hurry()
		}
	case s.lent && child.SentByTerminal(sig):
		// The agent got it too, and many use Ctrl-C for something less than exit.
		s.interrupted = time.Now()
	default:
		s.asked = time.Now()
		s.stop(signalError(sig))
	}
}

func (s *stops) lendTerminal() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lent, s.interrupted = true, time.Time{}
}

// reclaimTerminal reports whether an exit now is most likely the answer to a
// Ctrl-C. One that is handled any later stops the run, so none is lost.
func (s *stops) reclaimTerminal() (interrupted bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lent = false
	return time.Since(s.interrupted) < 2*time.Second
}

// verdict is how the run ends: a stop that was asked for is no error.
func (s *stops) verdict(err error) (int, error) {
	if errors.Is(err, context.Canceled) {
		err = context.Cause(s.soft)
	}
	sig, asked := errors.AsType[signalError](err)
	switch {
	case !asked:
		return 0, err
	case syscall.Signal(sig) == syscall.SIGINT:
		return interruptedCode, nil
	}
	return 0, nil
}

func (s *stops) close() {
	s.hurry()
	s.stop(nil)
}

// background runs fn until the returned function is called, which waits for it.
func background(ctx context.Context, fn func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	done := make(chan struct{})
	go func() {
		defer close(done)
		fn(ctx)
	}()
	return func() {
		cancel()
		<-done
	}
}

func sleep(ctx context.Context, d time.Duration) error {
	if d > 0 {
		timer := time.NewTimer(d)
		defer timer.Stop()
		select {
		case <-timer.C:
		case <-ctx.Done():
		}
	}
	return context.Cause(ctx)
}

func firstLine(err error) string {
	line, _, _ := strings.Cut(err.Error(), "\n")
	return strings.TrimSuffix(line, ".")
}
