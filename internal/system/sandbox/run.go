package sandbox

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"syscall"
	"time"

	"github.com/backstay/backstay/internal/system/child"
	"github.com/backstay/backstay/internal/system/proc"
	"github.com/backstay/backstay/internal/system/unix"
)

// Command is what to run in a view.
type Command struct {
	Argv []string
	// Dir is a folder as the view shows it.
	Dir            string
	Env            []string
	Mark           Mark
	Stdin          *os.File
	Stdout, Stderr io.Writer
	Signals        <-chan os.Signal
}

// Result is how a command ended.
type Result struct {
	proc.Exit
	// Stopped means that the context ended it, or that it was passed a signal to stop.
	Stopped bool
}

// orders are the first thing that a keeper reads. Signal numbers follow.
type orders struct {
	View  View
	Dir   string
	Brand proc.Brand
}

// report is the one thing that a keeper writes.
type report struct {
	Exit    proc.Exit
	Failure string
	// StartCode is set if it was the command that could not start.
	StartCode int
}

// grace is the time between SIGTERM and SIGKILL.
const grace = 2 * time.Second

// Run runs a command to its end, and then ends all that it started. A command
// that cannot start gives a *child.StartError.
func (v View) Run(ctx context.Context, c Command) (Result, error) {
	ordersIn, ordersOut, err := os.Pipe()
	if err != nil {
		return Result{}, err
	}
	defer ordersOut.Close()
	reportIn, reportOut, err := os.Pipe()
	if err != nil {
		return Result{}, errors.Join(err, ordersIn.Close())
	}
	defer reportIn.Close()
	// The words go as arguments, since JSON would change those that are not UTF-8.
	cmd := exec.Command(v.Keeper[0], slices.Concat(v.Keeper[1:], c.Argv)...)
	cmd.Env = slices.Concat(c.Env, []string{c.Mark.variable(), "TMPDIR=" + v.Temp(), "PWD=" + c.Dir})
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = c.Stdout, c.Stderr, time.Second
	cmd.ExtraFiles, cmd.SysProcAttr = []*os.File{ordersIn, reportOut}, v.namespaces()
	if c.Stdin != nil {
		cmd.Stdin = c.Stdin
	}
	_, err = proc.Start(cmd)
	_, _ = ordersIn.Close(), reportOut.Close()
	if err != nil && cmd.SysProcAttr != nil {
		return Result{}, fmt.Errorf("the kernel gives this user no namespace: %w", err)
	} else if err != nil {
		return Result{}, err
	}
	_ = json.NewEncoder(ordersOut).Encode(orders{v, c.Dir, c.Mark.Brand}) // a keeper that has died gives no report
	stopped := attend(ctx, cmd, c.Signals, ordersOut)
	var r report
	switch err := json.NewDecoder(reportIn).Decode(&r); {
	case err != nil:
		c.Mark.Sweep(context.WithoutCancel(ctx))
		return Result{}, fmt.Errorf("the process that keeps the view %s", proc.ExitOf(cmd))
	case r.StartCode != 0:
		return Result{}, &child.StartError{Code: r.StartCode, Err: errors.New(r.Failure)}
	case r.Failure != "":
		return Result{}, errors.New(r.Failure)
	}
	return Result{r.Exit, stopped}, nil
}

// attend stops a keeper by ending its orders, which is what a kill of this process does too.
func attend(ctx context.Context, keeper *exec.Cmd, signals <-chan os.Signal, orders *os.File) (stopped bool) {
	exited := make(chan struct{})
	go func() {
		_ = proc.Wait(keeper)
		close(exited)
	}()
	for {
		select {
		case <-exited:
			return stopped
		case sig := <-signals:
			number, _ := sig.(syscall.Signal)
			stopped = stopped || number != unix.SIGUSR1 && number != unix.SIGUSR2
			if !child.SentByTerminal(number) {
				_, _ = fmt.Fprintln(orders, int(number))
			}
		case <-ctx.Done():
			_ = orders.Close()
			<-exited
			return true
		}
	}
}
