package supervisor

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"syscall"

	"github.com/backstay/backstay/internal/engine"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/plain"
	"github.com/backstay/backstay/internal/system/child"
	"github.com/backstay/backstay/internal/system/proc"
	"github.com/backstay/backstay/internal/system/unix"
)

// failure is why one start of the agent did not finish the job.
type failure struct {
	err         error
	restartable bool
	// exit is set if the agent ended by itself.
	exit *proc.Exit
}

// startOnce runs the agent once and leaves none of its processes behind. It
// returns nil if the agent exited 0.
func (s *supervisor) startOnce(first bool) *failure {
	if err := s.prepare(first); err != nil {
		if s.stops.soft.Err() != nil {
			return &failure{err: context.Cause(s.stops.soft)}
		}
		return &failure{err: err, restartable: errors.Is(err, model.ErrStore)}
	}
	signs := newSigns(s.agent.Files().Heartbeat())
	defer signs.close()
	// All this comes before the spawn, as the agent may act at once.
	s.briefJanitor(model.Process{})
	s.terminal.Save()
	s.stops.lendTerminal()
	for len(s.Relayed) > 0 { // they came when there was no agent, and would kill one that has yet to set its handlers
		<-s.Relayed
	}
	cmd, process, err := s.spawn(signs)
	if err != nil {
		s.stops.reclaimTerminal()
		return &failure{err: err}
	}
	s.briefJanitor(process)
	reaped := make(chan struct{})
	go func() {
		defer close(reaped)
		_ = proc.Wait(cmd)
	}()
	stopFiring := s.fireBeside()
	var f *failure
	if err := s.attend(process, reaped, signs); err != nil {
		s.stops.reclaimTerminal()
		f = &failure{err: err, restartable: !errors.Is(err, context.Cause(s.stops.soft))}
	} else {
		f = s.judge(proc.ExitOf(cmd), s.stops.reclaimTerminal())
	}
	stopFiring(f == nil)
	s.tearDown(f)
	if f == nil || errors.Is(f.err, errRebuild) {
		s.run.TakeConversation(s.stops.soft) // so that the next start is a fresh one
	}
	s.restoreTerminal(process, reaped)
	return f
}

// restoreTerminal first collects the dead: while a zombie is left in the
// foreground group, the terminal looks like another job's.
func (s *supervisor) restoreTerminal(agent model.Process, reaped <-chan struct{}) {
	if s.terminal == nil {
		return
	}
	if proc.Check(agent) == proc.Gone {
		<-reaped
	}
	proc.ReapOrphans()
	s.terminal.Restore()
}

func (s *supervisor) agentEnviron() engine.Environ {
	files, env := s.agent.Files(), s.Environ
	if s.Equip != nil {
		env = s.Equip(env, s.run.Epoch())
	}
	return env.With(
		"BACKSTAY_HOME="+string(s.agent.Home()), "BACKSTAY_AGENT="+s.agent.Name(), "BACKSTAY_EPOCH="+strconv.FormatInt(s.run.Epoch(), 10),
		"BACKSTAY_TASK="+s.run.Held().Task, "BACKSTAY_BRIEF="+files.Brief(), "BACKSTAY_HEARTBEAT="+files.Heartbeat(), s.run.Held().Trace.Marker)
}

// command goes on with the conversation that was cut off, if there is one.
func (s *supervisor) command() (argv []string, conversation string) {
	if conversation = s.run.TakeConversation(s.stops.soft); conversation == "" || s.Resume == nil {
		return s.Argv, ""
	}
	if argv = s.Resume(s.Argv, conversation); argv == nil {
		return s.Argv, conversation
	}
	s.Tell("resuming conversation " + plain.Line(conversation))
	return argv, conversation
}

func (s *supervisor) spawn(signs *signs) (*exec.Cmd, model.Process, error) {
	argv, conversation := s.command()
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir, cmd.Stdin, cmd.Stdout, cmd.Stderr = s.Dir, os.Stdin, os.Stdout, os.Stderr
	cmd.Env = s.agentEnviron().With("BACKSTAY_RESUME=" + conversation)
	if s.Silence > 0 {
		cmd.Stdout, cmd.Stderr = signs.watchBoth(os.Stdout, os.Stderr)
	}
	// On a terminal the agent shares this job, so that it can read, and Ctrl-Z
	// stops both. Elsewhere a signal to the group must not cut its actions short.
	if s.terminal == nil {
		cmd.SysProcAttr = unix.NewGroup()
	}
	cmd, process, err := child.Start(cmd)
	if err != nil {
		return nil, process, fmt.Errorf("cannot start the agent: %w.\nCheck the command, and that it is executable", err)
	}
	return cmd, process, nil
}

// attend waits until the agent exits. An error says that it hung, or must be stopped.
func (s *supervisor) attend(agent model.Process, exited <-chan struct{}, signs *signs) error {
	ctx := s.stops.soft
	hung := make(chan string, 2)
	defer background(ctx, s.reconcileLoop)()
	defer background(ctx, func(ctx context.Context) { s.watchHealth(ctx, hung) })()
	defer background(ctx, func(ctx context.Context) { s.watchSilence(ctx, signs, hung) })()
	ordered := make(chan error, 1)
	defer background(ctx, func(ctx context.Context) { s.watchOrders(ctx, ordered) })()
	for ticks := s.Manager.Ticks(); ; {
		select {
		case <-ticks:
			s.pet()
			continue
		case sig := <-s.Relayed:
			number, _ := sig.(syscall.Signal)
			proc.Signal(agent, number)
			continue
		case order := <-ordered:
			return order
		case why := <-hung:
			return errors.New("the agent hung: " + why)
		case <-ctx.Done():
		case <-exited:
			if ctx.Err() == nil && s.run.Halted(ctx) { // a host that is told to stop exits 0
				return errLooping
			}
		}
		// A service manager signals the agent too, and its exit 0 then finishes no task.
		return context.Cause(ctx)
	}
}

// judge says what an exit means for the run.
func (s *supervisor) judge(exit proc.Exit, interrupted bool) *failure {
	switch {
	case exit.Code == 0:
		return nil
	case s.terminal != nil && (exit.Code == interruptedCode || interrupted):
		return &failure{err: signalError(syscall.SIGINT), exit: &exit}
	}
	return &failure{err: errors.New("the agent " + exit.String()), restartable: true, exit: &exit}
}
