// Package keeper keeps time where no run does. A firing's command gets a run of
// its own, in a process that finishes and records it even if the keeper is killed.
package keeper

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"time"

	"github.com/backstay/backstay/internal/engine"
	"github.com/backstay/backstay/internal/system/proc"
	"github.com/backstay/backstay/internal/system/unix"
)

// rest is the wait after a run that failed in itself, which would most likely fail again.
const rest = 5 * time.Second

// Keeper is how to keep one agent's time.
type Keeper struct {
	Engine *engine.Engine
	// Fire is a command that supervises the next firing.
	Fire []string
	Tell func(string)
}

// Keep keeps time until ctx ends, and then stops the command that it started last.
func (k Keeper) Keep(ctx context.Context) {
	passed := make(chan struct{}, 1)
	var work sync.WaitGroup
	defer work.Wait()
	work.Go(func() {
		_ = k.Engine.KeepTime(ctx, engine.Keeping{Tell: k.Tell, Passed: func() {
			select {
			case passed <- struct{}{}:
			default:
			}
		}})
	})
	for {
		select {
		case <-ctx.Done():
			return
		case <-passed:
		}
		if _, err := k.fire(ctx); err != nil {
			k.Tell(err.Error())
			select {
			case <-ctx.Done():
			case <-time.After(rest):
			}
		}
	}
}

// Once makes a pass and runs the commands that wait. It goes on for as long as
// a slot that was due when it began can still fire.
func (k Keeper) Once(ctx context.Context) error {
	began := time.Now()
	for {
		passErr := k.Engine.KeepTime(ctx, engine.Keeping{Once: true})
		ran, err := k.fire(ctx)
		if ctx.Err() != nil {
			return nil
		}
		if err = errors.Join(passErr, err); err != nil || !ran || !k.owes(ctx, began) {
			return err
		}
	}
}

func (k Keeper) owes(ctx context.Context, by time.Time) bool {
	s, _ := k.Engine.Timekeeping(ctx)
	for _, c := range s.Schedules {
		if c.Command != "" && !c.Next.After(by) {
			return true
		}
	}
	return false
}

// fire gives each waiting firing its run, one after another.
func (k Keeper) fire(ctx context.Context) (ran bool, err error) {
	for ; err == nil && ctx.Err() == nil && k.Engine.FiringNeedsRun(ctx); ran = true {
		err = k.run(ctx)
	}
	return ran, err
}

func (k Keeper) run(ctx context.Context) error {
	cmd := exec.CommandContext(ctx, k.Fire[0], k.Fire[1:]...)
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = os.Stdout, os.Stderr, unix.NewSession()
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	_, err := proc.Start(cmd)
	if err == nil {
		err = proc.Wait(cmd)
	}
	if err != nil && ctx.Err() == nil {
		return fmt.Errorf("the run of a firing failed: %w.\nThe firing stays open, and a keeper takes it up again", err)
	}
	return nil
}
