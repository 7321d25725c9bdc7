package mcplink

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/backstay/backstay/internal/doors/mcpwire"
	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/plain"
	"github.com/backstay/backstay/internal/system/child"
	"github.com/backstay/backstay/internal/system/proc"
	"github.com/backstay/backstay/internal/system/unix"
	"github.com/backstay/backstay/internal/system/workspace"
)

// process is a server on standard input and output, under its keeper.
type process struct {
	trace model.Trace
	queue chan []byte
	// down is closed by hangUp, and gone after Receiver.Ended.
	down, gone chan struct{}
	hangUp     func()
}

// Check finds the commonest reason why a server would not start, without starting it.
func (s Server) Check() error {
	if len(s.Argv) == 0 {
		return nil
	}
	program := s.Argv[0]
	if strings.Contains(program, "/") {
		program = workspace.Under(s.Dir, program)
	}
	if _, err := exec.LookPath(program); err != nil && !errors.Is(err, exec.ErrDot) {
		code := 127
		if errors.Is(err, os.ErrPermission) {
			code = 126
		}
		return &child.StartError{Code: code, Err: fmt.Errorf("the server cannot be started: %w.\nCheck the command after --, and the PATH that the host gives it", err)}
	}
	return nil
}

func (s Server) start(to Receiver) (Link, error) {
	var pipes [3]struct{ read, write *os.File }
	var err error
	for i := 0; i < len(pipes) && err == nil; i++ {
		pipes[i].read, pipes[i].write, err = os.Pipe()
	}
	input, output, lifeline := pipes[0], pipes[1], pipes[2]
	defer closeAll(input.read, output.write, lifeline.read)

	p := &process{queue: make(chan []byte, queued), down: make(chan struct{}), gone: make(chan struct{})}
	p.trace.Marker = "BACKSTAY_MCP_SERVER=" + rand.Text()
	cmd := exec.Command(s.Keeper[0], slices.Concat(s.Keeper[1:], s.Argv)...)
	cmd.Dir, cmd.Env, cmd.ExtraFiles = s.Dir, s.Env.With(p.trace.Marker), []*os.File{lifeline.read}
	cmd.Stdin, cmd.Stdout, cmd.Stderr = input.read, output.write, os.Stderr
	cmd.SysProcAttr = unix.NewSession() // a kill of the host's group must spare the keeper
	if err == nil {
		p.trace.Child, err = proc.Start(cmd)
	}
	if err != nil {
		closeAll(input.write, output.read, lifeline.write)
		return nil, fmt.Errorf("the server could not be started: %w", err)
	}
	p.trace.From = p.trace.Child.Start
	p.hangUp = sync.OnceFunc(func() {
		close(p.down)
		closeAll(lifeline.write)
	})
	read := make(chan struct{})
	go p.write(input.write)
	go func() {
		defer close(read)
		p.read(output.read, to, s.Tell)
	}()
	go func() {
		defer close(p.gone)
		why := p.wait(cmd)
		_ = output.read.SetReadDeadline(time.Now().Add(grace)) // a process that would not die may hold it open
		<-read
		closeAll(input.write, output.read)
		to.Ended(p, why)
	}()
	return p, nil
}

func closeAll(files ...*os.File) {
	for _, file := range files {
		_ = file.Close()
	}
}

func (p *process) wait(keeper *exec.Cmd) (why string) {
	_ = proc.Wait(keeper)
	p.hangUp()
	if !failpoint.Off(failpoint.Sweep) { // the keeper may itself have been killed
		proc.End(context.Background(), proc.Traced(p.trace), 0)
	}
	exit := proc.ExitOf(keeper)
	if signal := exit.Code - 128; signal > 0 && signal < 32 {
		exit.Signal = syscall.Signal(signal)
	}
	return "the server " + exit.String()
}

func (p *process) write(input *os.File) {
	defer input.Close()
	for out := mcpwire.NewWriter(input); ; {
		var raw []byte
		select {
		case raw = <-p.queue:
		case <-p.down:
			if len(p.queue) == 0 {
				return
			}
			continue
		}
		if out.Write(raw) != nil {
			p.hangUp()
			return
		}
	}
}

func (p *process) read(output *os.File, to Receiver, tell func(string)) {
	defer p.hangUp()
	for in := mcpwire.NewReader(output); ; {
		raw, err := in.Next()
		if errors.Is(err, mcpwire.ErrTooLarge) {
			p.skip(raw, to, tell)
			continue
		}
		if err != nil {
			return
		}
		if m, err := mcpwire.Parse(raw); err == nil {
			to.Received(p, Packet{Message: m, Raw: raw}, nil)
		} else {
			tell("the server printed what is not a message: " + plain.Short(string(raw), 200))
		}
	}
}

const tooLarge = "the server's answer was dropped: "

// skip leaves nobody waiting for an oversized message.
func (p *process) skip(ends []byte, to Receiver, tell func(string)) {
	id, hasMethod := mcpwire.Glimpse(ends)
	switch {
	case !hasMethod:
		to.Lost(p, id, Loss{Why: tooLarge + mcpwire.ErrTooLarge.Message})
	case id != nil:
		go p.Send(Pack(mcpwire.Failure(id, mcpwire.ErrTooLarge)))
	default:
		tell("a message of the server's was dropped: " + mcpwire.ErrTooLarge.Message)
	}
}

func (p *process) Send(packet Packet) {
	select {
	case p.queue <- packet.Raw:
	case <-p.down:
	}
}

func (p *process) Trace() model.Trace { return p.trace }

func (p *process) Down() bool {
	select {
	case <-p.down:
		return true
	default:
		return false
	}
}

func (p *process) Close() {
	p.hangUp()
	<-p.gone
}
