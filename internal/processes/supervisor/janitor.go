package supervisor

import (
	"context"
	"encoding/json"
	"io"
	"os/exec"
	"time"

	"github.com/backstay/backstay/internal/engine"
	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/system/proc"
	"github.com/backstay/backstay/internal/system/unix"
)

// janitor is a process that does nothing unless the supervisor is killed. Then
// its input ends, and it clears the agent away as the supervisor would have.
type janitor struct {
	process model.Process
	input   io.WriteCloser
	kill    func() error
	gone    chan struct{}
}

// orders are what the janitor is to clear away. The last ones sent count.
type orders struct {
	Epoch        int64
	Trace        model.Trace
	Drain, Grace time.Duration
}

func hire(argv []string, env engine.Environ) (*janitor, error) {
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Env, cmd.SysProcAttr = env, unix.NewSession()
	input, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	process, err := proc.Start(cmd)
	if err != nil {
		return nil, err
	}
	j := &janitor{process, input, cmd.Process.Kill, make(chan struct{})}
	go func() {
		defer close(j.gone)
		_ = proc.Wait(cmd)
	}()
	return j, nil
}

func (j *janitor) send(o orders) {
	_ = json.NewEncoder(j.input).Encode(o) // if it is gone, the next run clears up
}

func (j *janitor) dismiss() {
	_ = j.kill()
	<-j.gone
}

func (s *supervisor) briefJanitor(agent model.Process) {
	o := orders{Epoch: s.run.Epoch(), Trace: s.run.Held().Trace, Drain: s.Drain, Grace: s.Grace}
	o.Trace.Child = agent
	s.janitor.send(o)
}

// Janitor waits for its supervisor to die, then ends the agent's processes.
func Janitor(ctx context.Context, input io.Reader, open func() (Agent, error)) {
	var last orders
	for decoder := json.NewDecoder(input); ; {
		var next orders
		if decoder.Decode(&next) != nil {
			break
		}
		last = next
	}
	if last.Epoch == 0 || failpoint.Off(failpoint.Sweep) {
		return
	}
	// Note the family now, while parents still lead to children that have no marker.
	traced, known := ofRun(last.Trace), map[model.Process]bool{}
	for _, p := range proc.Family(traced) {
		known[p.Process] = true
	}
	if e, err := open(); err == nil {
		_ = e.Orphaned(ctx, last.Epoch)
		drain(ctx, e, last.Epoch, last.Drain, func(string) {})
		_ = e.Close()
	}
	proc.End(ctx, func(p proc.Entry) bool { return known[p.Process] || traced(p) }, last.Grace)
}
