// Package postman empties an agent's outbox where no run or server does. It is a
// process of its own that outlives its caller, and one at most stays for each agent.
package postman

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/backstay/backstay/internal/engine"
	"github.com/backstay/backstay/internal/system/unix"
)

// shift is how long a postman keeps trying after it was last called. It outlasts
// the longest Retry-After. Then the letters wait for the next run, server or message.
const shift = 2 * time.Hour

// Call starts a postman, and does not wait for it. argv must call Work.
func Call(e *engine.Engine, argv []string, env engine.Environ) {
	cmd := exec.Command(argv[0], argv[1:]...)
	// With its caller's markers it would pass for a part of the caller's attempt that still runs.
	cmd.Env = slices.DeleteFunc(slices.Clone(env), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return slices.Contains([]string{"BACKSTAY_ATTEMPT", "BACKSTAY_PROBE", "BACKSTAY_RUN", "BACKSTAY_EPOCH", "BACKSTAY_CLAIM", "BACKSTAY_WORK", "BACKSTAY_HEARTBEAT", "CLAUDE_PID", "CODEX_TOOL_CALL_ID"}, name)
	}).With("BACKSTAY_HOME=" + string(e.Home()))
	cmd.Dir, cmd.SysProcAttr = "/", unix.NewSession()
	if cmd.Start() == nil { // if not, the letters stay in the outbox, and status says so
		go func() { _ = cmd.Wait() }()
	}
}

// Work delivers until the outbox is empty.
func Work(ctx context.Context, o engine.Options) error {
	closeInherited()
	e, err := engine.Open(ctx, o)
	if err != nil {
		return err
	}
	defer e.Close()
	path := e.Files().Postman()
	_ = os.Chtimes(path, time.Time{}, time.Now())
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	for {
		lock, err := os.OpenFile(path, os.O_CREATE|os.O_RDWR, 0o600)
		if err != nil {
			_, undelivered := e.Deliver(ctx)
			return errors.Join(err, undelivered)
		}
		stays := unix.Flock(int(lock.Fd()), unix.LOCK_EX|unix.LOCK_NB) == nil
		if stays {
			go endShift(ctx, path, cancel)
			e.KeepDelivering(ctx, nil)
		}
		_ = lock.Close()
		// The last look comes after the lock is let go, so that a letter whose own
		// postman found it taken is not left behind.
		if pending, err := e.Deliver(ctx); err != nil || !pending || !stays {
			return err
		}
	}
}

// endShift calls end once the shift is over, or the state folder is gone.
func endShift(ctx context.Context, lock string, end func()) {
	for ticks := time.Tick(time.Second); ctx.Err() == nil; <-ticks {
		if info, err := os.Stat(lock); err != nil || time.Since(info.ModTime()) > shift {
			end()
		}
	}
}

// closeInherited lets go of the caller's locks and pipes, which others wait to see closed.
func closeInherited() {
	entries, _ := os.ReadDir("/dev/fd")
	for _, entry := range entries {
		fd, _ := strconv.Atoi(entry.Name())
		if flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0); err == nil && fd > 2 && flags&unix.FD_CLOEXEC == 0 {
			_ = unix.Close(fd)
		}
	}
}
