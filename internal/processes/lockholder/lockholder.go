// Package lockholder waits for a lock, and runs a command for no longer than the lock is surely held.
package lockholder

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/backstay/backstay/internal/engine"
	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/system/child"
	"github.com/backstay/backstay/internal/system/proc"
)

// Variable lists the holders that a process is nested in, one on a line.
const Variable = "BACKSTAY_LOCK_HOLDERS"

// Desk is where locks are had.
type Desk interface {
	TakeLock(context.Context, engine.LockRequest) (model.Lock, error)
	RenewLock(context.Context, engine.LockRequest) (model.Lock, error)
	ReleaseLock(context.Context, engine.LockRelease) (engine.LockReleased, error)
}

// Holder is one request for a lock.
type Holder struct {
	Desk    Desk
	Request engine.LockRequest
	// Timeout bounds the wait, if it is not 0.
	Timeout time.Duration
	Signals <-chan os.Signal
	Tell    func(string)
}

// Take waits for the lock, and leaves the queue if it gives up.
func (h Holder) Take(ctx context.Context) (model.Lock, error) {
	ctx, relay := child.NewRelay(ctx, h.Signals)
	defer relay.Close()
	got, _, err := h.await(ctx)
	return got, err
}

// await also says when the step that got the lock began: the lease ends no sooner than its length after that.
func (h Holder) await(ctx context.Context) (got model.Lock, asked time.Time, err error) {
	h.Request.Waiter = proc.Self()
	var changed <-chan struct{} // one that gets the lock at once need not listen
	for began, told := time.Now(), false; ; changed = engine.ChangesOf(h.Desk) {
		asked = time.Now()
		if got, err = h.Desk.TakeLock(context.WithoutCancel(ctx), h.Request); err != nil || got.Held {
			return got, asked, err
		}
		waited := time.Since(began)
		if !h.Request.Queue || h.Timeout > 0 && waited >= h.Timeout || ctx.Err() != nil {
			h.release(ctx)
			return got, asked, model.Refuse(model.ErrBreaker, "the lock %q is another's, and was not taken.\nSee whose with: backstay lock list", got.Name)
		}
		if waited > time.Second && !told {
			told = true
			h.Tell(fmt.Sprintf("waiting for the lock %q.", got.Name))
		}
		time.Sleep(2 * time.Millisecond)
		select {
		case <-changed:
		case <-time.After(min(waited/8, 100*time.Millisecond)):
		}
	}
}

// release need not work: the end of this process frees the lock too, or else its lease does.
func (h Holder) release(ctx context.Context) {
	_, _ = h.Desk.ReleaseLock(context.WithoutCancel(ctx), engine.LockRelease{Name: h.Request.Name, Holder: h.Request.Holder})
}

func (h Holder) lease() time.Duration {
	return cmp.Or(time.Duration(h.Request.LeaseMillis)*time.Millisecond, engine.DefaultLockLease)
}

// Run runs cmd under the lock, and returns its exit code. The holder's id must be fit for a variable's name.
func (h Holder) Run(ctx context.Context, cmd *exec.Cmd) (int, error) {
	ctx, relay := child.NewRelay(ctx, h.Signals)
	defer relay.Close()
	r := &h.Request
	// Each level has a variable of its own, so that an inner lock does not hide its command from an outer one.
	r.Trace = model.Trace{Owner: proc.Self(), Marker: "BACKSTAY_HELD_" + r.Holder + "=1", From: proc.Self().Start}
	got, asked, err := h.await(ctx)
	if err != nil {
		return 0, err
	}
	defer h.release(ctx)
	// An answer that was slow to come may be about a lease that is nearly over.
	for time.Since(asked) > h.lease()/3 && ctx.Err() == nil {
		asked = time.Now()
		if _, err := h.Desk.RenewLock(ctx, *r); err != nil {
			return 0, err
		}
	}
	signals, detach := relay.Attach()
	defer detach()
	if ctx.Err() != nil {
		return 0, fmt.Errorf("the command was not started: %w", context.Cause(ctx))
	}
	cmd.Env = append(cmd.Environ(), r.Trace.Marker, fmt.Sprint("BACKSTAY_FENCE=", got.Fence), "BACKSTAY_LOCK="+r.Name, Variable+"="+strings.Join(append(r.Within, r.Holder), "\n"))
	cmd, process, notStarted := child.Start(cmd)
	if notStarted != nil {
		return 0, notStarted
	}
	r.Trace.Child = process
	err = h.attend(ctx, cmd, asked, signals)
	return proc.ExitOf(cmd).Code, err
}

// attend stops the command once two thirds of a lease have passed with no renewal, and kills it before the rest has.
func (h Holder) attend(ctx context.Context, cmd *exec.Cmd, asked time.Time, signals <-chan os.Signal) error {
	exited := make(chan struct{})
	go func() {
		_ = proc.Wait(cmd)
		close(exited)
	}()
	held, lose := context.WithCancelCause(context.WithoutCancel(ctx))
	defer lose(nil)
	if !failpoint.Off(failpoint.LockStop) {
		go h.keep(held, lose, asked)
	}
	for {
		select {
		case <-exited:
			return nil
		case sig := <-signals:
			if number, _ := sig.(syscall.Signal); !child.SentByTerminal(number) {
				proc.Signal(h.Request.Trace.Child, number)
			}
		case <-held.Done():
			proc.End(context.WithoutCancel(ctx), proc.Traced(h.Request.Trace), h.lease()/6)
			<-exited
			return fmt.Errorf("the command was stopped, perhaps half way, as it may no longer use %q.\n%w", h.Request.Name, context.Cause(held))
		}
	}
}

// keep renews at once, which records the command's process. Its timer fires even while a renewal hangs.
func (h Holder) keep(held context.Context, lose context.CancelCauseFunc, asked time.Time) {
	sure := h.lease() * 2 / 3
	var failure atomic.Pointer[error]
	overdue := time.AfterFunc(sure-time.Since(asked), func() {
		why := ". Check the store with: backstay doctor"
		if err := failure.Load(); err != nil {
			why = ": " + (*err).Error()
		}
		lose(model.Refuse(model.ErrFenced, "The lock could not be renewed in time%s", why))
	})
	defer overdue.Stop()
	for rest := time.Duration(0); ; {
		select {
		case <-held.Done():
			return
		case <-time.After(rest):
		}
		asked = time.Now()
		switch _, err := h.Desk.RenewLock(held, h.Request); {
		case err == nil:
			failure.Store(nil)
			overdue.Reset(sure - time.Since(asked))
			rest = h.lease()/4 - time.Since(asked)
		case errors.Is(err, model.ErrFenced), errors.Is(err, model.ErrBreaker):
			lose(err)
		default:
			failure.Store(&err)
			rest = h.lease() / 30
		}
	}
}
