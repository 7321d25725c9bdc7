// Package child runs one command to its end: it streams the command's input and
// output, passes signals on, and keeps a bounded copy of what was printed.
package child

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"slices"
	"syscall"
	"time"

	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/system/proc"
	"github.com/backstay/backstay/internal/system/workspace"
)

// Command is what to run.
type Command struct {
	Argv []string
	// Program, if set, is run in place of what this process's PATH gives for Argv[0].
	Program string
	Dir     string
	Env     []string
	// Marker is a NAME=value added to Env, by which a timeout finds every descendant.
	Marker string
	Stdin  *os.File
	// Stdout, if set, gets all output. KeepBytes of it are returned too.
	Stdout    io.Writer
	KeepBytes int
	Stderr    io.Writer
	Timeout   time.Duration
	// Grace is the time between SIGTERM and SIGKILL when it must be stopped.
	Grace   time.Duration
	Signals <-chan os.Signal
	// Started is called while the command runs.
	Started func(model.Process)
}

// Result is how a command ended.
type Result struct {
	proc.Exit
	Process model.Process
	// Stopped means that the timeout or the context ended it.
	Stopped bool
	// Signalled means that a signal to stop was passed on to it.
	Signalled bool
	Output    []byte
	// Cut means that Output is not all that was printed.
	Cut bool
	// Undelivered is why Stdout did not get all that was printed.
	Undelivered error
}

// StartError means that the command never ran.
type StartError struct {
	// Code is 127 if it was not found and 126 otherwise, as in a shell.
	Code int
	Err  error
}

func (e *StartError) Error() string { return e.Err.Error() }

// Start starts cmd as a shell would, and classes a failure to start.
func Start(cmd *exec.Cmd) (*exec.Cmd, model.Process, *StartError) {
	if errors.Is(cmd.Err, exec.ErrDot) {
		cmd.Err = nil // the user's PATH names the folder
	}
	process, err := proc.Start(cmd)
	if errors.Is(err, syscall.ENOEXEC) {
		// A script with no #! line.
		sh := exec.Command("/bin/sh", append([]string{cmd.Path}, cmd.Args[1:]...)...)
		sh.Dir, sh.Env, sh.SysProcAttr = cmd.Dir, cmd.Env, cmd.SysProcAttr
		sh.Stdin, sh.Stdout, sh.Stderr = cmd.Stdin, cmd.Stdout, cmd.Stderr
		cmd = sh
		process, err = proc.Start(cmd)
	}
	switch {
	case err == nil:
		return cmd, process, nil
	case errors.Is(err, exec.ErrNotFound), errors.Is(err, fs.ErrNotExist):
		if _, statErr := os.Stat(cmd.Dir); statErr != nil && cmd.Dir != "" {
			err = fmt.Errorf("its folder %s is gone; make that again, or a link by that name", cmd.Dir)
		} else if _, statErr := os.Stat(workspace.Under(cmd.Dir, cmd.Path)); statErr == nil && cmd.Err == nil {
			err = fmt.Errorf("%s is there, but the program that its #! line names is not; Windows line endings cause that", cmd.Path)
		}
		return nil, process, &StartError{127, err}
	}
	return nil, process, &StartError{126, err}
}

// Run runs the command. An error means that it did not start.
func Run(ctx context.Context, c Command) (Result, *StartError) {
	reader, writer, err := os.Pipe()
	if err != nil {
		return Result{}, &StartError{126, err}
	}
	defer reader.Close()
	cmd := exec.Command(c.Argv[0], c.Argv[1:]...)
	if c.Program != "" {
		cmd.Path, cmd.Err = c.Program, nil
	}
	cmd.Dir, cmd.Env = c.Dir, slices.Concat(c.Env, []string{c.Marker})
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = writer, c.Stderr, lingerTime
	if c.Stdin != nil {
		cmd.Stdin = c.Stdin
	}
	cmd, process, startErr := Start(cmd)
	writer.Close()
	if startErr != nil {
		return Result{}, startErr
	}
	out := relay(reader, c.Stdout, c.KeepBytes)
	exited := make(chan struct{})
	go func() {
		_ = proc.Wait(cmd)
		close(exited)
	}()
	noted := make(chan struct{})
	go func() {
		if c.Started != nil {
			c.Started(process)
		}
		close(noted)
	}()
	result := c.attend(ctx, process, exited)
	<-noted
	result.Process, result.Exit = process, proc.ExitOf(cmd)
	result.Output, result.Cut, result.Undelivered = out.finish()
	return result, nil
}

func (c Command) attend(ctx context.Context, process model.Process, exited <-chan struct{}) Result {
	if c.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, c.Timeout)
		defer cancel()
	}
	var result Result
	for {
		select {
		case <-exited:
			return result
		case sig := <-c.Signals:
			number, _ := sig.(syscall.Signal)
			result.Signalled = result.Signalled || asksToStop(number)
			if !SentByTerminal(number) {
				proc.Signal(process, number)
			}
		case <-ctx.Done():
			proc.End(context.WithoutCancel(ctx), proc.Traced(model.Trace{Child: process, Marker: c.Marker, From: process.Start}), c.Grace)
			<-exited
			result.Stopped = true
			return result
		}
	}
}
