// Package supervisor keeps one agent running under its lease. Between two starts
// it lets actions in flight finish, ends every process that the agent left,
// settles what it can, and writes the brief.
package supervisor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"sync/atomic"
	"time"

	"github.com/backstay/backstay/internal/engine"
	"github.com/backstay/backstay/internal/processes/postman"
	"github.com/backstay/backstay/internal/pure/backoff"
	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/plain"
	"github.com/backstay/backstay/internal/pure/shell"
	"github.com/backstay/backstay/internal/system/atomicfile"
	"github.com/backstay/backstay/internal/system/child"
	"github.com/backstay/backstay/internal/system/manager"
	"github.com/backstay/backstay/internal/system/proc"
)

// Config is what to run, and how patiently.
type Config struct {
	Argv    []string
	Dir     string
	Environ engine.Environ
	// Equip, if set, changes the environment for the processes of one epoch.
	Equip func(env engine.Environ, epoch int64) engine.Environ
	Task  string
	// Resume, if set, gives the command that goes on with a conversation, or nil if Argv cannot.
	Resume func(argv []string, conversation string) []string
	// Firing makes it the run of the next firing's command, in place of Argv and Task.
	Firing bool
	// Standby waits for the lease in place of failing.
	Standby bool
	// KeepFiles leaves the workspace as it is, though the last run was on another machine.
	KeepFiles bool
	Lease     time.Duration
	// Drain is the time that an action in flight gets to finish, and Grace the
	// time between SIGTERM and SIGKILL.
	Drain, Grace time.Duration
	Backoff      time.Duration
	MaxRestarts  int
	Health       string
	HealthEvery  time.Duration
	Silence      time.Duration
	// Janitor is a command that calls Janitor for the same agent.
	Janitor []string
	Signals <-chan os.Signal
	// Relayed are signals for the agent itself.
	Relayed <-chan os.Signal
	Manager *manager.Link
	Tell    func(string)
}

const (
	// steadyAfter is how long an agent must last for its failures to be forgotten.
	steadyAfter = time.Minute
	maxBackoff  = 30 * time.Second
	// settlePatience bounds the probes that come before a start.
	settlePatience = 45 * time.Second
)

type supervisor struct {
	Config
	agent      Agent
	start      func(ctx context.Context, command string) (Lease, error)
	run        Lease
	reconciler Reconciler
	// engine and direct are agent and run, where the store itself is at hand. On a server they are nil.
	engine   *engine.Engine
	direct   *engine.Run
	stops    *stops
	terminal *child.Terminal
	janitor  *janitor
	// passed has a value if the schedules were looked at since it was last taken.
	passed chan struct{}
	// family picks the agent's processes, once the first tenure has begun.
	family atomic.Pointer[func(proc.Entry) bool]

	// renewing is when the renewal that is under way began.
	renewing atomic.Pointer[time.Time]

	// arrived is closed once the workspace is the agent's present one.
	arrived chan struct{}
	// cutOff is set when a tenure has run out of time to renew.
	cutOff atomic.Bool
	// ended is closed once the agent of such a tenure has had what grace there was time for.
	ended chan struct{}
	// staying is why a handover did not come about, until the next tenure has recorded that.
	staying string
	// kept means that the lease goes on into the next tenure, as a standby would lack the last files.
	kept bool
}

func (s *supervisor) serve(ctx context.Context) (code int, err error) {
	if err := proc.CheckTable(); err != nil {
		return 0, err
	}
	if failpoint.Off(failpoint.Watchdog) {
		defer s.allow(whileItRuns)()
	}
	defer background(ctx, reapOrphans)() // a container's first process gets orphans as a standby too
	s.terminal, s.passed = child.JobTerminal(), make(chan struct{}, 1)
	whole := watchStops(ctx, s.Signals)
	defer whole.close()
	defer func() {
		if s.janitor != nil {
			s.janitor.dismiss()
		}
	}()
	s.stops = whole
	for again := true; again; {
		if !s.kept {
			if err = s.acquire(); err != nil {
				break
			}
		}
		s.stops = whole.within()
		err = s.hold(ctx)
		s.stops.close()
		s.stops = whole
		again, err = s.goOn(err)
	}
	return whole.verdict(err)
}

// hold is one tenure of the lease. It returns why that ended.
func (s *supervisor) hold(ctx context.Context) (err error) {
	s.arrived, s.ended = make(chan struct{}), make(chan struct{})
	s.cutOff.Store(false)
	s.kept = false
	if s.staying != "" {
		s.Tell("going on with the agent, as " + s.staying)
		_, s.staying = s.run.Stay(ctx, s.staying), "" // or else it is asked again
	}
	if s.engine != nil {
		post := postman.NewResident()
		post.Wake(s.engine)
		defer post.Stop()
		defer s.backUp()()
	}
	renewed := make(chan time.Time, 8)
	stopWatching := background(ctx, func(ctx context.Context) { s.watchLease(ctx, renewed) })
	stopRenewing := background(ctx, func(ctx context.Context) { s.renew(ctx, renewed) })
	finished := false
	if err = s.takeCharge(); err == nil {
		s.Manager.Ready()
		finished, err = s.work(ctx)
	}
	stopWatching()
	stopRenewing()
	if s.cutOff.Load() && !finished {
		return errCutOff
	}
	if s.kept {
		return err
	}
	return s.release(ctx, finished, err)
}

func (s *supervisor) work(ctx context.Context) (finished bool, err error) {
	if s.engine == nil {
		return s.supervise()
	}
	saver := s.direct.Saver()
	stopSaving := background(ctx, s.onceArrived(s.saveMemory))
	stopSharing := background(ctx, s.onceArrived(func(ctx context.Context) { s.keepSharing(ctx, saver) }))
	stopKeeping := background(ctx, s.keepTime)
	if s.Firing {
		finished, err = s.fireAlone()
	} else {
		finished, err = s.supervise()
	}
	defer s.allow(longStep)()
	stopKeeping()
	stopSharing()
	stopSaving()
	if errors.Is(err, context.Canceled) {
		err = cmp.Or(context.Cause(s.stops.soft), err)
	}
	if unshared := s.shareLast(saver, err); unshared != nil && errors.Is(err, engine.ErrAskedToLeave) {
		s.kept, s.staying = true, "its last checkpoint could not be shared: "+firstLine(unshared)
	}
	return finished, err
}

// release gives the lease up, and returns why the run ended. The loss of the
// lease outranks any other reason: even an exit 0 is not this run's to record.
func (s *supervisor) release(ctx context.Context, finished bool, cause error) error {
	detail := "run finished"
	if !finished {
		detail = "run stopped: " + firstLine(cause)
	}
	if errors.Is(cause, model.ErrBreaker) || errors.Is(cause, model.ErrApproval) {
		_ = s.run.Announce(ctx, model.TopicCrashLoop, "The run has ended: "+firstLine(cause))
	}
	switch halfDone, err := s.run.Release(ctx, finished, detail); {
	case errors.Is(err, model.ErrFenced):
		return s.lostLease()
	case err != nil:
		s.Tell("the end of the run could not be recorded: " + err.Error())
	case halfDone != "":
		s.Tell("its task " + s.run.Held().Task + " is not all done: " + halfDone + ".\nFinish the rest, or undo it with: backstay compensate --task " + shell.Join([]string{s.run.Held().Task}))
	}
	return cause
}

func (s *supervisor) lostLease() error {
	return model.Refuse(model.ErrFenced, "this run (epoch %d) lost its lease to another, so it stopped its agent.\nWhat it had dispatched stays tracked: backstay status", s.run.Epoch())
}

func (s *supervisor) acquire() (err error) {
	if s.Firing { // it is not held to the gate, as its command may be the drill that passes that
		s.run, err = s.start(s.stops.soft, "")
		return err
	}
	defer background(s.stops.soft, s.standBy)()
	// One that has had the lease outwaits a store that is out of reach, as it did for its first.
	for waiting, wasGated, returning := false, false, s.run != nil; ; waiting = true {
		if err = s.agent.RequireGate(s.stops.soft); err == nil {
			s.run, err = s.start(s.stops.soft, shell.Join(s.Argv))
		}
		// A standby that was let in outwaits a gate that has shut since, or each apply would end it.
		gated := waiting && errors.Is(err, model.ErrBreaker)
		// A standby has nothing better to do than to outwait a locked store too.
		outwaits := s.Standby && (gated || errors.Is(err, model.ErrFenced)) || (s.Standby || returning) && errors.Is(err, model.ErrStore)
		if !outwaits {
			return err
		}
		if errors.Is(err, model.ErrFenced) {
			s.staying = "" // a standby has taken over after all
		}
		if gated && !wasGated {
			s.Tell("standing by, and unable to take over: " + err.Error())
		} else if !waiting {
			s.Tell("standing by: " + firstLine(err))
		}
		wasGated = gated
		s.Manager.Ready()
		if err := s.rest(s.stops.soft, min(s.Lease/4, 250*time.Millisecond)); err != nil {
			return err
		}
	}
}

// takeCharge clears up after a run that died, and arranges the same for this one.
// The janitor comes first: the lease no longer names the dead run, so nothing
// else would find its processes if this one died too.
func (s *supervisor) takeCharge() (err error) {
	if s.janitor == nil {
		if s.janitor, err = hire(s.Janitor, s.Environ); err != nil {
			return fmt.Errorf("cannot start the process that clears up if this one is killed: %w", err)
		}
	}
	if dead := s.run.Held().Predecessor; dead != nil {
		s.janitor.send(orders{Epoch: dead.Epoch, Trace: dead.Holder, Drain: s.Drain})
		s.Manager.Ready() // the drain may outlast the time that a start is given
		defer s.allow(s.Drain)()
		drain(s.stops.hard, s.agent, dead.Epoch, s.Drain, s.Tell)
		s.end(ofRun(dead.Holder), 0)
	}
	if s.family.Load() == nil { // every tenure of a process has the same trace
		s.family.Store(new(foundFamily(s.run.Held().Trace, s.janitor.process)))
	}
	s.briefJanitor(model.Process{})
	return nil
}

func (s *supervisor) supervise() (finished bool, err error) {
	_ = s.arrive() // even if the agent is paused; its start tries again, and tells of a failure
	failures, refused := 0, false
	for first := true; ; first = false {
		paused, err := s.waitOut(engine.Obstacle{}, "the run waits")
		if err != nil {
			return false, err
		}
		began := time.Now()
		failure := s.startOnce(first && !paused)
		if failure == nil {
			return true, nil
		}
		if !failure.restartable {
			return false, failure.err
		}
		if err := context.Cause(s.stops.soft); err != nil {
			return false, err
		}
		if time.Since(began) >= steadyAfter {
			failures = 0
		}
		waited, err := s.waitOutRefusal(failure)
		if err != nil {
			return false, err
		}
		if waited {
			refused = false
			continue
		}
		if err := s.pointless(failure, refused); err != nil {
			return false, err
		}
		refused = failure.exit != nil && failure.exit.Code == model.ExitApproval
		failures++
		_ = s.run.Crashed(s.stops.soft, failures, failures <= s.MaxRestarts) // the renewal reports a store that fails
		if failures > s.MaxRestarts {
			return false, crashLoop(failure, failures)
		}
		// The first restart is at once: most crashes do not recur.
		delay := time.Duration(0)
		if failures > 1 {
			delay = backoff.Delay(failures-1, s.Backoff, maxBackoff)
		}
		s.Tell(restartNews(failure, delay))
		_ = s.run.Announce(s.stops.soft, model.TopicRestart, restartNews(failure, delay))
		if err := s.rest(s.stops.soft, delay); err != nil {
			return false, err
		}
	}
}

func crashLoop(last *failure, failures int) error {
	if errors.Is(last.err, model.ErrStore) {
		return last.err
	}
	return model.Refuse(model.ErrBreaker, "%v. That makes %s in a row, so it is not restarted.\nSee what it did with: backstay log", last.err, plain.Count(failures, "failure"))
}

func restartNews(f *failure, delay time.Duration) string {
	if delay == 0 {
		return firstLine(f.err) + "; restarting"
	}
	return firstLine(f.err) + "; restarting in " + plain.Span(delay)
}

// prepare settles what it can and writes the brief. The epoch moves last, so
// that until then anything left of the last start still finds its run stopping.
func (s *supervisor) prepare(first bool) error {
	defer s.allow(longStep)()
	if err := s.arrive(); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(s.stops.soft, settlePatience)
	defer cancel()
	if _, err := s.reconciler.Pass(ctx); err != nil && ctx.Err() == nil {
		return err
	}
	if s.engine != nil {
		for _, warning := range s.engine.BeforeStart(s.stops.soft) {
			s.Tell(warning)
		}
		defer s.engine.KeepKeys(s.stops.soft) //nolint:errcheck // the upkeep tells of a failure, and tries again
	}
	brief, restored, err := s.run.Worded(s.stops.soft, !first)
	if err != nil {
		return err
	}
	files := s.agent.Files()
	if err := errors.Join(atomicfile.Write(files.Brief(), []byte(brief), 0o600), s.agent.MakeHeartbeatFile()); err != nil {
		return model.Refuse(model.ErrStore, "cannot write the brief: %v.\nCheck that the state folder is writable and its disk is not full.", err)
	}
	if restored != "" {
		s.Tell(restored + "\nThe agent has to acknowledge that before it acts.")
	}
	if !first {
		err = s.run.Restart(s.stops.soft)
	}
	return err
}
