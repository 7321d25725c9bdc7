package child

import (
	"context"
	"fmt"
	"os"
	"sync"
	"syscall"

	"github.com/backstay/backstay/internal/system/unix"
)

// Relay hands signals to the command that is running. Between commands, one
// that asks to stop ends a context.
type Relay struct {
	mu     sync.Mutex
	to     chan os.Signal
	cancel context.CancelCauseFunc
}

// NewRelay starts to take signals, until Close.
func NewRelay(ctx context.Context, signals <-chan os.Signal) (context.Context, *Relay) {
	r := &Relay{}
	ctx, r.cancel = context.WithCancelCause(ctx)
	go func() {
		for {
			select {
			case sig := <-signals:
				r.deliver(sig)
			case <-ctx.Done():
				return
			}
		}
	}()
	return ctx, r
}

func (r *Relay) deliver(sig os.Signal) {
	r.mu.Lock()
	defer r.mu.Unlock()
	select {
	case r.to <- sig:
	default:
		if r.to == nil {
			r.stopOn(sig)
		}
	}
}

func (r *Relay) stopOn(sig os.Signal) {
	if number, _ := sig.(syscall.Signal); asksToStop(number) {
		r.cancel(fmt.Errorf("backstay got %s", unix.SignalName(number)))
	}
}

func asksToStop(sig syscall.Signal) bool { return sig != unix.SIGUSR1 && sig != unix.SIGUSR2 }

// Attach sends signals to the returned channel until detach is called.
func (r *Relay) Attach() (signals <-chan os.Signal, detach func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.to = make(chan os.Signal, 8)
	return r.to, func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		for len(r.to) > 0 {
			r.stopOn(<-r.to)
		}
		r.to = nil
	}
}

// Close stops the relay.
func (r *Relay) Close() { r.cancel(nil) }
