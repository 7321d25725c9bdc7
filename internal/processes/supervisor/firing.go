package supervisor

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"os"
	"os/exec"
	"time"

	"github.com/backstay/backstay/internal/engine"
	"github.com/backstay/backstay/internal/pure/backoff"
	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/internal/pure/handoff"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/system/atomicfile"
	"github.com/backstay/backstay/internal/system/child"
	"github.com/backstay/backstay/internal/system/proc"
	"github.com/backstay/backstay/internal/system/unix"
)

func (s *supervisor) keepTime(ctx context.Context) {
	_ = s.engine.KeepTime(ctx, engine.Keeping{Tell: s.Tell, Passed: func() {
		select {
		case s.passed <- struct{}{}:
		default:
		}
	}})
}

// fireAlone is all the work of a run that was started for a firing.
func (s *supervisor) fireAlone() (finished bool, err error) {
	for first := true; err == nil; first = false {
		if _, err = s.direct.NextFiring(s.stops.soft, s.run.Held().Task); err == nil {
			err = s.prepare(first)
		}
		if err == nil {
			err = s.fireOnce(s.stops.soft, s.stops.soft, s.run.Held().Task)
		}
	}
	if errors.Is(err, engine.ErrNoFiring) {
		return true, nil
	}
	return false, err
}

// fireBeside runs the commands of firings as a part of the agent's run, since no
// other run can have the lease. If the agent has finished, stop waits for the
// one under way. Otherwise it leaves that to be cleared away with the agent.
func (s *supervisor) fireBeside() (stop func(finished bool)) {
	hard, abandon := context.WithCancel(s.stops.soft)
	soft, finish := context.WithCancel(hard)
	done := make(chan struct{})
	go func() {
		defer close(done)
		for {
			select {
			case <-soft.Done():
				return
			case <-s.passed:
			}
			for more := true; more && soft.Err() == nil; {
				more = s.fireOnce(soft, hard, "") == nil // the renewal reports a store that fails
			}
		}
	}()
	return func(finished bool) {
		defer abandon()
		if finish(); !finished {
			abandon()
		}
		defer s.allow(whileItRuns)()
		<-done
	}
}

// fireOnce starts a firing's command once, and records how it ended. Once soft
// ends it waits for nothing but the command, and once hard ends not for that.
func (s *supervisor) fireOnce(soft, hard context.Context, task string) error {
	f, err := s.direct.NextFiring(soft, task)
	if err != nil {
		return err
	}
	if f.Running != nil {
		s.endFiring(*f.Running)
	}
	f, command, err := s.direct.ClaimFiring(soft, f.Task)
	if err != nil {
		return err
	}
	exit, err := s.runFiring(hard, f, command)
	if s.Firing {
		s.tearDown(firingFailure(exit, cmp.Or(context.Cause(hard), err)))
	} else if hard.Err() == nil {
		s.endFiring(*f.Running)
	}
	if hard.Err() != nil { // a service manager signals the command too, and its exit 0 then finishes no task
		return context.Cause(hard)
	}
	var end engine.FiringEnd
	if failed := firingFailure(exit, err); failed != nil {
		end = engine.FiringEnd{Problem: firstLine(failed.err), Excused: s.awaitPerson(soft, exit)}
		s.Tell(f.Task + ": " + end.Problem)
	}
	if err := s.direct.EndFiring(context.WithoutCancel(hard), f, end); err != nil || end.Problem == "" || f.Failures+1 >= model.MaxFiringFailures {
		return err
	}
	return sleep(soft, backoff.Delay(f.Failures+1, s.Backoff, maxBackoff))
}

func firingFailure(exit proc.Exit, err error) *failure {
	if err == nil && exit.Code != 0 {
		err = errors.New("its command " + exit.String())
	}
	if err == nil {
		return nil
	}
	return &failure{err: err}
}

func (s *supervisor) runFiring(ctx context.Context, f model.Firing, command string) (proc.Exit, error) {
	cmd := exec.Command("/bin/sh", "-c", command)
	cmd.Dir, cmd.SysProcAttr = s.engine.Root(), unix.NewGroup()
	if failpoint.Off(failpoint.SlotKey) {
		f.Task += rand.Text()
	}
	cmd.Env = s.agentEnviron().With("BACKSTAY_TASK="+f.Task, "BACKSTAY_SLOT="+f.Slot.Format(time.RFC3339), f.Running.Marker,
		"BACKSTAY_HEARTBEAT="+s.agent.Files().FiringHeartbeat()) // or a schedule would hide that the agent has died
	if s.Firing || s.terminal == nil { // an agent on a terminal has the screen to itself
		cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	}
	if s.Firing {
		s.briefJanitor(model.Process{})
	} else {
		files := s.agent.Files()
		situation, err := s.direct.FiringBrief(ctx, f.Task)
		if err := cmp.Or(err, atomicfile.Write(files.FiringBrief(), []byte(handoff.Brief(situation)), 0o600)); err != nil {
			return proc.Exit{}, err
		}
		cmd.Env = append(cmd.Env, "BACKSTAY_BRIEF="+files.FiringBrief())
	}
	cmd, _, err := child.Start(cmd)
	if err != nil {
		return proc.Exit{}, err
	}
	failpoint.Hit(failpoint.AfterFiringSpawned)
	exited := make(chan proc.Exit, 1)
	go func() {
		_ = proc.Wait(cmd)
		exited <- proc.ExitOf(cmd)
	}()
	select {
	case exit := <-exited:
		return exit, nil
	case <-ctx.Done():
		return proc.Exit{}, context.Cause(ctx)
	}
}

// endFiring clears away what one start of a command left, and nothing of the agent.
func (s *supervisor) endFiring(t model.Trace) {
	if family := proc.Traced(t); !proc.Extinct(family) {
		drain(s.stops.hard, s.agent, s.run.Epoch(), s.Drain, s.Tell)
		s.end(family, 0)
	}
}

// awaitPerson holds a new start back while it would only meet the same refusal.
// It reports whether the command failed for want of an answer, or under a pause.
func (s *supervisor) awaitPerson(ctx context.Context, exit proc.Exit) (excused bool) {
	obstacle, _ := s.run.Obstacle(ctx, exit.Code == model.ExitUnknown || exit.Code == model.ExitApproval || exit.Code == model.ExitBreaker)
	for excused = obstacle.Answered; ; excused = true {
		if s.Firing {
			_, _ = s.reconciler.Pass(ctx)
		}
		holdup, err := s.agent.Holdup(ctx, obstacle)
		if err != nil || holdup.For == "" {
			return excused
		}
		if !excused && s.Firing {
			_ = s.run.Enter(ctx, model.Held, "waiting for "+holdup.For+" on "+holdup.On)
		}
		if !excused {
			s.Tell("a firing waits for " + holdup.For + ".\n" + holdup.Advice)
		}
		if sleep(ctx, personEvery) != nil {
			return true
		}
	}
}
