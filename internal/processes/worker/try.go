package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"github.com/backstay/backstay/internal/engine"
	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/plain"
	"github.com/backstay/backstay/internal/pure/queue"
	"github.com/backstay/backstay/internal/system/child"
	"github.com/backstay/backstay/internal/system/proc"
)

// try is one run of the command, under one claim.
type try struct {
	*worker
	*queue.Assignment
	mark string
	// renewed is a time, by this process's clock, from which the lease is sure to last its length.
	renewed time.Time
	// late is set once its time is up.
	late atomic.Bool
	// unfit means that this worker cannot run the command for any task.
	unfit bool
}

var (
	errStopped  = errors.New("its worker was told to stop")
	errTimedOut = errors.New("it timed out")
)

// run returns nil if the task is done, or was given back as the worker was told to stop.
func (t *try) run(stop context.Context) error {
	ctx := context.WithoutCancel(stop)
	held, lose := context.WithCancelCause(ctx)
	defer lose(nil)
	go func() { lose(t.keep(held)) }()
	defer t.sweep(ctx, engine.Orphan{Claim: t.Claim, Worker: queue.Worker{Process: proc.Self(), Mark: t.mark}})
	t.Tell(fmt.Sprintf("took %s: %s", t.Claim, plain.Short(t.Goal, 200)))

	env, done, err := t.equip(ctx)
	if err != nil {
		t.unfit = !errors.Is(err, model.ErrStore)
		return t.giveBack(ctx, err)
	}
	defer done()
	var complaint tail
	over, started := t.watch(stop, held)
	result, startErr := child.Run(over, child.Command{
		Argv: t.Argv, Dir: t.Dir, Env: env, Marker: marker(t.mark), Grace: t.Grace, Started: started,
		Stdout: os.Stdout, KeepBytes: queue.MaxTextBytes + len("\r\n "), Stderr: io.MultiWriter(&complaint, os.Stderr),
	})
	if t.unfit = startErr != nil; t.unfit {
		return t.giveBack(ctx, fmt.Errorf("cannot start the command: %w.\nCheck it, and that it is executable", startErr))
	}
	failpoint.Hit(failpoint.BeforeResult)
	if reported, err := t.selfReported(ctx); reported {
		return err
	}
	switch {
	case !result.Stopped && result.Code == 0 && stop.Err() == nil:
		return t.finish(ctx, result)
	case stop.Err() != nil: // a service manager signals the command too, so its exit says nothing
		t.Tell(t.giveBack(ctx, errStopped).Error())
		return nil
	case t.late.Load():
		return t.fail(ctx, "its command timed out after "+t.Timeout.String())
	case !result.Stopped:
		return t.fail(ctx, strings.TrimSuffix("its command "+result.String()+": "+complaint.last(t.engine.Redact), ": "))
	default:
		return t.giveBack(ctx, context.Cause(over))
	}
}

// watch gives a context that ends when the command must be stopped, and has no action in flight.
func (t *try) watch(stop, held context.Context) (over context.Context, started func(model.Process)) {
	over, end := context.WithCancelCause(context.WithoutCancel(held))
	return over, func(command model.Process) {
		go func() {
			var timeout <-chan time.Time
			if t.Timeout > 0 {
				timeout = time.After(t.Timeout)
			}
			cause := errStopped
			select {
			case <-stop.Done():
			case <-timeout:
				cause = errTimedOut
			case <-held.Done():
				cause = context.Cause(held)
			}
			if t.late.Store(errors.Is(cause, errTimedOut)); held.Err() == nil {
				_, _ = t.engine.RenewClaim(over, engine.Renewing{Claim: t.Claim, Draining: true}) // the command must stop either way
			}
			if proc.Check(command) != proc.Gone {
				t.drain(over, t.Claim)
			}
			// What a command gave while its worker was frozen is still its result.
			if proc.Check(command) != proc.Gone {
				end(cause)
			}
		}()
	}
}

// keep renews the claim until ctx ends, or says why it no longer holds.
func (t *try) keep(ctx context.Context) error {
	every := t.Lease / 3
	for wait := every; ; {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(wait):
		}
		asked, answer := time.Now(), make(chan error, 1)
		go func() {
			_, err := t.engine.RenewClaim(ctx, engine.Renewing{Claim: t.Claim})
			answer <- err
		}()
		err := errors.New("the store did not answer")
		select {
		case err = <-answer:
		case <-time.After(max(time.Until(t.renewed.Add(t.Lease)), every)): // after a sleep, it still gets its chance
		}
		switch wait = every / 4; {
		case err == nil:
			t.renewed, wait = asked, every
		case errors.Is(err, model.ErrFenced):
			return err
		case time.Since(t.renewed) >= t.Lease:
			return model.Refuse(model.ErrFenced, "the claim %s could not be renewed, so its command was stopped: %v", t.Claim, err)
		}
	}
}

// selfReported is true if the command has ended the try itself, with queue done or queue fail.
func (t *try) selfReported(ctx context.Context) (bool, error) {
	d, err := t.engine.ShowQueued(ctx, t.Task)
	if err != nil || d.Try(t.Epoch) == nil {
		return false, nil
	}
	switch own := d.Try(t.Epoch); own.End {
	case queue.Finished:
		t.Tell(t.Task + " is done")
		return true, nil
	case queue.Failed, queue.Released:
		return true, failure(d.Task, own.Why)
	}
	return false, nil
}

func (t *try) finish(ctx context.Context, result child.Result) error {
	text := string(result.Output)
	if !result.Cut {
		text = strings.TrimRight(text, "\r\n")
	}
	done, err := t.deliver(func() (queue.Task, error) {
		return t.engine.FinishClaim(ctx, engine.Finishing{Claim: t.Claim, Result: text})
	})
	switch {
	case err == nil:
		t.Tell(strings.TrimSuffix(fmt.Sprintf("%s is %s: %s", t.Task, done.State, done.Remark()), ": "))
	case !errors.Is(err, model.ErrFenced) && !errors.Is(err, model.ErrStore):
		why, _, _ := strings.Cut(err.Error(), "\n")
		return t.fail(ctx, "its command exited 0, but "+why)
	}
	return err
}

func (t *try) fail(ctx context.Context, why string) error {
	failed, err := t.deliver(func() (queue.Task, error) {
		return t.engine.FailClaim(ctx, engine.Failing{Claim: t.Claim, Why: why})
	})
	return cmp.Or(err, failure(failed, why))
}

func failure(q queue.Task, why string) error {
	return model.Refuse(model.ErrBreaker, "%s did not work: %s\nIt is now %s.", q.ID, plain.Line(why), strings.TrimSuffix(string(q.State)+": "+q.Remark(), ": "))
}

// giveBack frees the task through no fault of its own, and returns the cause.
func (t *try) giveBack(ctx context.Context, cause error) error {
	why, _, _ := strings.Cut(cause.Error(), "\n")
	if _, err := t.engine.FailClaim(ctx, engine.Failing{Claim: t.Claim, Why: why, Release: true}); err != nil {
		return cause // the lease will free it, if it is not free yet
	}
	return fmt.Errorf("%s went back to the queue: %w", t.Task, cause)
}

// reportPatience is how long a report waits for a store that is out of reach.
const reportPatience = time.Minute

func (t *try) deliver(report func() (queue.Task, error)) (queue.Task, error) {
	for began := time.Now(); ; time.Sleep(slowestLook) {
		if q, err := report(); !errors.Is(err, model.ErrStore) || time.Since(began) > reportPatience {
			return q, err
		}
	}
}

// tail keeps the end of what a command wrote to stderr.
type tail struct{ kept []byte }

// keptBytes is far more than is told, so that a secret across the start of that is seen whole.
const keptBytes, toldBytes = 16 << 10, 600

func (t *tail) Write(data []byte) (int, error) {
	if t.kept = append(t.kept, data...); len(t.kept) > 2*keptBytes {
		t.kept = append(t.kept[:0], t.kept[len(t.kept)-keptBytes:]...)
	}
	return len(data), nil
}

func (t *tail) last(redact func(string) string) string {
	text := strings.TrimSpace(redact(string(t.kept)))
	return strings.ToValidUTF8(text[max(0, len(text)-toldBytes):], "")
}
