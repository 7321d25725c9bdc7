package mcplink

import (
	"context"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"time"

	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/internal/system/child"
	"github.com/backstay/backstay/internal/system/proc"
	"github.com/backstay/backstay/internal/system/unix"
)

// grace is what a server gets to exit once its input has ended, and again after SIGTERM.
const grace = 2 * time.Second

// Keep runs a server, and returns its exit code when nothing that it started is left.
// It is a process of its own, so that it outlives a proxy that is killed: descriptor 3
// then ends. Orphans become its children, whatever session or environment they take on.
func Keep(ctx context.Context, argv []string) (int, error) {
	unix.CloseOnExec(3)
	proc.AdoptOrphans()
	orphans, stop := make(chan os.Signal, 1), make(chan os.Signal, 1)
	signal.Notify(orphans, unix.SIGCHLD)
	signal.Notify(stop, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	cmd, _, startErr := child.Start(cmd)
	if startErr != nil {
		return startErr.Code, startErr
	}
	_, _ = os.Stdin.Close(), os.Stdout.Close() // the proxy must see the server close them

	exited, dismissed := make(chan struct{}), make(chan struct{})
	go func() {
		_ = proc.Wait(cmd)
		close(exited)
	}()
	go func() {
		_, _ = io.Copy(io.Discard, os.NewFile(3, "lifeline"))
		time.Sleep(grace)
		close(dismissed)
	}()
	go func() {
		for range orphans {
			proc.ReapOrphans()
		}
	}()
	select {
	case <-exited:
	case <-dismissed:
	case <-stop:
	}
	if !failpoint.Off(failpoint.Sweep) {
		proc.End(ctx, func(p proc.Entry) bool { return p.Parent == os.Getpid() }, grace)
	}
	<-exited
	proc.ReapOrphans()
	return proc.ExitOf(cmd).Code, nil
}
