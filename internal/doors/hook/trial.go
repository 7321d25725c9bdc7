package hook

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/backstay/backstay/internal/engine"
	"github.com/backstay/backstay/internal/system/unix"
)

const (
	// witnessVariable names the file by which a hook shows a trial that it has fired.
	witnessVariable = "BACKSTAY_WITNESS"
	trialWithin     = 60 * time.Second
)

// Trial is one start of a real host, to see whether it fires the hooks. They record nothing of it.
type Trial struct {
	// Dir is the folder in question. The host starts in the empty Scratch, so that no project's hooks run.
	Dir, Scratch string
	Environ      engine.Environ
	program      string
}

// Try is Check and then, if that finds the hooks well, Prove.
func Try(ctx context.Context, h Host, env engine.Environ, dir string) (engine.Health, string) {
	health, found := h.Check(ctx, env, dir)
	if h.Prove == nil || health != engine.Well || found == NotAttached {
		return health, found
	}
	var proved string
	err := inTrial(ctx, h.Program, env, dir, func(ctx context.Context, t *Trial) (err error) {
		health, proved, err = h.Prove(ctx, t)
		return err
	})
	switch {
	case err != nil:
		return engine.Warning, found + ", but it is not proved that the hooks fire: " + err.Error()
	case health != engine.Well:
		return health, proved
	}
	return health, found + "; " + proved
}

// TrustCopy has the host's program trust the hooks in env's HOME, which must be a scratch one.
func TrustCopy(ctx context.Context, h Host, program string, env engine.Environ, dir string) error {
	return inTrial(ctx, program, env, dir, h.TrustCopy)
}

func inTrial(ctx context.Context, program string, env engine.Environ, dir string, run func(context.Context, *Trial) error) (err error) {
	t := &Trial{Environ: env}
	if t.program, err = exec.LookPath(program); err != nil {
		return err
	}
	if t.Dir, err = filepath.Abs(dir); err != nil {
		return err
	}
	if t.Scratch, err = os.MkdirTemp("", "backstay-trial-"); err != nil {
		return err
	}
	defer os.RemoveAll(t.Scratch)
	ctx, cancel := context.WithTimeout(ctx, trialWithin)
	defer cancel()
	return run(ctx, t)
}

// Command prepares the host's program.
func (t *Trial) Command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, t.program, args...)
	cmd.Dir, cmd.Env = t.Scratch, t.Environ.With(witnessVariable+"="+t.witness())
	// The program may be a launcher, whose child is the host.
	cmd.SysProcAttr, cmd.WaitDelay = unix.NewGroup(), time.Second
	cmd.Cancel = func() error { return unix.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	return cmd
}

func (t *Trial) witness() string { return filepath.Join(t.Scratch, "fired") }

// Fired reports whether a hook has reached backstay.
func (t *Trial) Fired() bool {
	_, err := os.Stat(t.witness())
	return err == nil
}

// Await waits for that.
func (t *Trial) Await(ctx context.Context) bool {
	for !t.Fired() && ctx.Err() == nil {
		time.Sleep(10 * time.Millisecond)
	}
	return t.Fired()
}

// testify answers in a trial. It lets no call through, or the variable would switch the guard off.
func (v *visit) testify(witness string) Reply {
	if file, err := os.OpenFile(witness, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600); err == nil {
		_ = file.Close()
	}
	if v.Gates {
		return denial("backstay: " + witnessVariable + " is set, which is for backstay doctor alone, so the call was not run.")
	}
	return Reply{}
}
