package harness

import (
	"context"
	"fmt"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"github.com/backstay/backstay/internal/engine"
	"github.com/backstay/backstay/internal/pure/backoff"
	"github.com/backstay/backstay/internal/pure/drill"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/shell"
	"github.com/backstay/backstay/internal/system/child"
	"github.com/backstay/backstay/internal/system/proc"
	"github.com/backstay/backstay/internal/system/unix"
)

// instance is one start of the agent, with its supervisor if it has one, and all that they start.
type instance struct {
	process model.Process
	family  func(proc.Entry) bool
	// exit may be read once ended is closed.
	ended chan struct{}
	exit  proc.Exit
}

func (t *trial) command(env engine.Environ, argv ...string) *exec.Cmd {
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = t.Workspace, env, t.output, t.output, unix.NewSession()
	return cmd
}

func (t *trial) spawn(cmd *exec.Cmd) *instance {
	marker := fmt.Sprintf("BACKSTAY_DRILL_START=%s:%d", t.Dir, time.Now().UnixNano())
	cmd.Env = engine.Environ(cmd.Env).With(marker)
	name := cmd.Args[0]
	cmd, process, err := child.Start(cmd)
	if err != nil {
		t.fail(fmt.Sprintf("%s could not be started: %v", name, err), "Check the command, and that it is executable.")
	}
	i := &instance{process: process, family: proc.Traced(model.Trace{Child: process, Marker: marker, From: process.Start}), ended: make(chan struct{})}
	go func() {
		_ = proc.Wait(cmd)
		i.exit = proc.ExitOf(cmd)
		close(i.ended)
	}()
	return i
}

func (i *instance) hasEnded() bool {
	select {
	case <-i.ended:
		return true
	default:
		return false
	}
}

// freeze goes on until it finds nobody new, as a process may fork before its signal comes.
func (i *instance) freeze() {
	for frozen, more := map[model.Process]bool{}, true; more; {
		more = false
		for _, p := range proc.Family(i.family) {
			if !frozen[p.Process] {
				frozen[p.Process], more = true, true
				proc.Signal(p.Process, unix.SIGSTOP)
			}
		}
	}
}

func (i *instance) thaw() {
	for _, p := range proc.Family(i.family) {
		proc.Signal(p.Process, unix.SIGCONT)
	}
}

// kill is a power cut: all are frozen first, so that none sees another die.
func (i *instance) kill(ctx context.Context) {
	i.freeze()
	doomed := proc.Family(i.family)
	for _, p := range doomed {
		proc.Signal(p.Process, syscall.SIGKILL)
	}
	for _, p := range doomed {
		for giveUp := time.Now().Add(5 * time.Second); proc.Check(p.Process) == proc.Alive && ctx.Err() == nil && time.Now().Before(giveUp); {
			time.Sleep(time.Millisecond)
		}
	}
	<-i.ended
}

// maxRestarts is fewer than a run's own default, so that an agent that cannot go on is soon found out.
const maxRestarts = 5

// launch starts one more instance. The flags are for its run, if it has one.
func (t *trial) launch(flags ...string) *instance {
	argv := t.Subject.Config.Agent.Command
	if t.Supervised {
		argv = append([]string{t.Self, "run", "--max-restarts", fmt.Sprint(maxRestarts)}, flags...)
	}
	i := t.spawn(t.command(t.env, argv...))
	t.instances, t.down = append(t.instances, i), false
	return i
}

func (t *trial) start(flags ...string) {
	if len(t.instances) == 0 {
		t.note(drill.OfOperator, "started the agent")
		t.watchFiles()
	} else {
		t.note(drill.OfOperator, "started the agent again")
	}
	t.agent = t.launch(flags...)
}

// kill strikes while an event holds the agent, and only then lets go of that.
func (t *trial) kill(held *event) {
	t.agent.kill(t.ctx)
	t.strike("kill -9 of all the agent's processes")
	if t.down, t.steps.open = true, nil; held != nil {
		held.release(answer{cut: true})
	}
}

// finish waits for the agent to end well. Where no run does that, it restarts the agent as a process manager would.
func (t *trial) finish() {
	for failures := 0; ; failures++ {
		t.await(nil, t.agent.ended)
		if t.agent.exit.Code == 0 {
			t.note(drill.OfAgent, "exited 0")
			t.recovered()
			return
		}
		t.note(drill.OfAgent, "%s", t.agent.exit)
		if t.Supervised || failures == maxRestarts {
			return
		}
		t.agent.kill(t.ctx)
		t.pause(backoff.Delay(failures+1, 100*time.Millisecond, time.Minute))
		t.start()
	}
}

// complete runs a command of the drill's to its end, and answers the events that it causes.
func (t *trial) complete(cmd *exec.Cmd, patience time.Duration) (exit proc.Exit, ended bool) {
	i, deadline := t.spawn(cmd), t.deadline
	// Its hang is not the agent's, so its own patience ends first.
	patience, t.deadline = min(patience, t.Limit), time.Now().Add(2*t.Limit)
	defer func() { t.deadline = deadline }()
	if t.await(nil, after(patience, i.ended)); !i.hasEnded() {
		i.kill(t.ctx)
		return proc.Exit{}, false
	}
	return i.exit, true
}

// said is how one of backstay's commands ended.
type said struct {
	code       int
	out, words string
}

// tryWith runs backstay as a person would.
func (t *trial) tryWith(env engine.Environ, dir string, args ...string) said {
	var out, words tail
	cmd := t.command(env, append([]string{t.Self}, args...)...)
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = dir, &out, &words, time.Second
	exit, ended := t.complete(cmd, t.Limit)
	if !ended {
		return said{code: -1, words: "it did not end"}
	}
	_, _ = t.output.WriteString(words.String())
	first, _, _ := strings.Cut(strings.TrimPrefix(words.String(), "backstay: "), "\n")
	return said{exit.Code, strings.TrimSpace(out.String()), first}
}

func (t *trial) try(args ...string) said { return t.tryWith(t.env, t.Workspace, args...) }

// operate runs a command that a recovery needs, and fails the drill if it does not work.
func (t *trial) operate(args ...string) (out string) {
	shown := strings.ReplaceAll("backstay "+shell.Join(args), t.Dir+"/", "")
	result := t.try(args...)
	if result.code != 0 {
		t.fail(fmt.Sprintf("%s exited %d: %s", shown, result.code, result.words), "A person would meet the same error. Do as it says, in the live agent.")
	}
	t.note(drill.OfOperator, "%s", shown)
	return result.out
}
