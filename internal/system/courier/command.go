package courier

import (
	"bytes"
	"context"
	"errors"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/backstay/backstay/internal/pure/notice"
	"github.com/backstay/backstay/internal/pure/plain"
	"github.com/backstay/backstay/internal/system/proc"
	"github.com/backstay/backstay/internal/system/unix"
)

const (
	maxStderrBytes = 32 << 10
	// lingerTime is how long something that the command left running may hold its pipes.
	lingerTime = 250 * time.Millisecond
)

func (c Courier) command(ctx context.Context, r route, m notice.Message) *Failure {
	stdin, environ := m.Command()
	var stderr head
	cmd := exec.CommandContext(ctx, "/bin/sh", "-c", r.Command)
	cmd.Dir, cmd.Env = c.Dir, slices.Concat(c.Environ, environ)
	cmd.Stdin, cmd.Stderr, cmd.WaitDelay = bytes.NewReader(stdin), &stderr, lingerTime
	// A session is a process group too, and has no terminal to prompt on.
	cmd.SysProcAttr = unix.NewSession()
	cmd.Cancel = func() error { return unix.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	_, err := proc.Start(cmd)
	if err == nil {
		_ = proc.Wait(cmd)
	}
	switch {
	case err == nil && cmd.ProcessState.Success():
		return nil
	case errors.Is(ctx.Err(), context.Canceled):
		return fail("stopped before the command ended; send it again")
	case ctx.Err() != nil:
		return fail("the command did not end in time (%s at most) and was killed; make it end sooner", plain.Span(c.timeout))
	case err != nil:
		return fail("cannot start the command: %v; check that the folder %s exists", err, c.Dir)
	}
	said := c.quote(stderr.words(), r, m)
	if said != "" {
		said = " (" + said + ")"
	}
	return fail("the command ended with %s%s; run it by hand in the workspace to see why", cmd.ProcessState, said)
}

// head keeps the start of what is written to it.
type head struct{ kept []byte }

func (h *head) Write(data []byte) (int, error) {
	h.kept = append(h.kept, data[:min(len(data), maxStderrBytes-len(h.kept))]...)
	return len(data), nil
}

// words leaves out a word that was cut, as half a secret would not be recognised.
func (h *head) words() string {
	s := string(h.kept)
	if len(s) == maxStderrBytes {
		s = s[:strings.LastIndexAny(s, " \n")+1]
	}
	return s
}
