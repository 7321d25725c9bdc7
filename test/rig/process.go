package rig

import (
	"bytes"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/backstay/backstay/internal/system/proc"
)

// Result is how a process ended. Code is 128 plus the signal if one ended it.
type Result struct {
	t              testing.TB
	argv           []string
	Code           int
	Stdout, Stderr string
}

// Want fails the test unless the exit code is code and the output, on either
// stream, holds each of the texts.
func (r Result) Want(code int, texts ...string) Result {
	r.t.Helper()
	if r.Code != code {
		r.t.Fatalf("%q exited %d, want %d\nstdout: %.2000s\nstderr: %.4000s", r.argv, r.Code, code, r.Stdout, r.Stderr)
	}
	for _, text := range texts {
		if !strings.Contains(r.Stdout+r.Stderr, text) {
			r.t.Fatalf("%q did not print %q\nstdout: %.4000s\nstderr: %.4000s", r.argv, text, r.Stdout, r.Stderr)
		}
	}
	return r
}

// Process is a running program, in a session and process group of its own.
type Process struct {
	PID            int
	t              testing.TB
	cmd            *exec.Cmd
	stdout, stderr buffer
	done           chan struct{}
}

type buffer struct {
	mu   sync.Mutex
	data bytes.Buffer
}

func (b *buffer) Write(data []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.data.Write(data)
}

func (b *buffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.data.String()
}

// Command prepares a program to run in the world. "backstay" is the one under test.
func (w *World) Command(argv ...string) *exec.Cmd {
	program := argv[0]
	if program == "backstay" {
		program = Binary()
	}
	cmd := exec.Command(program, argv[1:]...)
	cmd.Dir, cmd.Env, cmd.SysProcAttr = w.Dir, w.Env, &syscall.SysProcAttr{Setsid: true}
	return cmd
}

// Start starts a program.
func (w *World) Start(argv ...string) *Process {
	w.T.Helper()
	return w.Launch(w.Command(argv...))
}

// Launch starts a prepared command, and collects the output that it has no place for.
func (w *World) Launch(cmd *exec.Cmd) *Process {
	w.T.Helper()
	p := &Process{t: w.T, cmd: cmd, done: make(chan struct{})}
	if cmd.Stdout == nil {
		cmd.Stdout = &p.stdout
	}
	if cmd.Stderr == nil {
		cmd.Stderr = &p.stderr
	}
	cmd.WaitDelay = time.Second // an orphan may hold the pipes open
	if err := cmd.Start(); err != nil {
		w.T.Fatal(err)
	}
	p.PID = cmd.Process.Pid
	go func() {
		_ = cmd.Wait()
		close(p.done)
	}()
	return p
}

// Backstay runs backstay to its end.
func (w *World) Backstay(args ...string) Result {
	w.T.Helper()
	defer w.showAgents()
	return w.Start(append([]string{"backstay"}, args...)...).Wait()
}

// Sh runs shell text to its end.
func (w *World) Sh(script string) Result {
	w.T.Helper()
	return w.Start("sh", "-c", script).Wait()
}

// Wait waits for the process to end.
func (p *Process) Wait() Result {
	p.t.Helper()
	select {
	case <-p.done:
	case <-time.After(patience):
		p.t.Fatalf("%q did not end\nstdout: %.2000s\nstderr: %.4000s", p.cmd.Args, p.Stdout(), p.Stderr())
	}
	return Result{p.t, p.cmd.Args, proc.ExitOf(p.cmd).Code, p.Stdout(), p.Stderr()}
}

// Ended reports whether Wait would return at once.
func (p *Process) Ended() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

// Signal signals this process alone.
func (p *Process) Signal(sig syscall.Signal) { _ = p.cmd.Process.Signal(sig) }

// SignalGroup signals its whole process group.
func (p *Process) SignalGroup(sig syscall.Signal) { _ = syscall.Kill(-p.PID, sig) }

// Stdout is what it has printed so far.
func (p *Process) Stdout() string { return p.stdout.String() }

// Stderr is what it has printed to stderr so far.
func (p *Process) Stderr() string { return p.stderr.String() }
