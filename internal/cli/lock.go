package cli

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/backstay/backstay/internal/engine"
	"github.com/backstay/backstay/internal/processes/lockholder"
	"github.com/backstay/backstay/internal/pure/handoff"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/system/proc"
)

// lockFlags are those of the commands that wait for a lock.
type lockFlags struct {
	lease, timeout time.Duration
	noWait         bool
}

func (f *lockFlags) add(cmd *cobra.Command) {
	cmd.Flags().Var(positiveSpan{spanOf(&f.lease, engine.DefaultLockLease)}, "lease", "how long the lock outlasts its last renewal")
	cmd.Flags().Var(positiveSpan{spanOf(&f.timeout, 0)}, "timeout", "exit 118 if the lock is not had within this time")
	cmd.Flags().BoolVar(&f.noWait, "no-wait", false, "exit 118 at once if the lock is another's")
}

func (f *lockFlags) holder(e record, name, id string) lockholder.Holder {
	within := strings.FieldsFunc(os.Getenv(lockholder.Variable), func(r rune) bool { return r == '\n' })
	return lockholder.Holder{
		Desk: e, Timeout: f.timeout, Signals: streams().Signals, Tell: tell,
		Request: engine.LockRequest{Name: name, Holder: id, LeaseMillis: max(f.lease.Milliseconds(), 1), Queue: !f.noWait, Within: within},
	}
}

func (a *app) lock() *cobra.Command {
	var f lockFlags
	cmd := &cobra.Command{
		Use:   "lock NAME -- COMMAND...",
		Short: "Run a command under a lock that the team shares",
		Long: `Wait for the lock in turn, run the command with its fencing number in BACKSTAY_FENCE, and release
it. Locks nest. The exit code is the command's; 118 if the lock was not had or a deadlock was
lost, so that it can be tried again; or 122 if the lock was lost and the command stopped.`,
		Example: "  backstay lock db -- backstay lock cache -- ./migrate.sh",
		Args: func(cmd *cobra.Command, args []string) error {
			if cmd.ArgsLenAtDash() != 1 || len(args) < 2 {
				return usage(cmd, "lock takes one name, then -- and a command; or else take, renew, release or list")
			}
			return nil
		},
		RunE: a.withRecord(func(ctx context.Context, e record, args []string) error {
			h := f.holder(e, args[0], rand.Text()[:12])
			h.Request.Work = e.Fingerprint(args...)
			command := exec.Command(args[1], args[2:]...)
			command.Dir, command.Stdin, command.Stdout, command.Stderr = a.dir, os.Stdin, os.Stdout, os.Stderr
			code, err := h.Run(ctx, command)
			if err == nil && code != 0 {
				return exitCode(code)
			}
			return err
		}),
	}
	f.add(cmd)
	cmd.AddCommand(a.takeLock(), a.renewLock(), a.releaseLock(), a.listLocks())
	return cmd
}

func holderFlag(cmd *cobra.Command, id *string) {
	cmd.Flags().StringVar(id, "holder", "", "your own `ID` for the work that holds it, the same for all its locks")
}

func (a *app) takeLock() *cobra.Command {
	var f lockFlags
	var id string
	var pid int
	cmd := &cobra.Command{Use: "take NAME", Short: "Wait for a lock, and print its fencing number", Args: takes(1, 1, "one name")}
	cmd.RunE = a.withRecord(func(ctx context.Context, e record, args []string) error {
		h := f.holder(e, args[0], id)
		if pid != 0 {
			owner, err := proc.Find(pid)
			if err != nil {
				return usage(cmd, "--pid names no process: %d", pid)
			}
			h.Request.Trace = model.Trace{Owner: owner.Process}
		}
		got, err := h.Take(ctx)
		if err != nil {
			return err
		}
		return a.report(got, fmt.Sprintln(got.Fence))
	})
	holderFlag(cmd, &id)
	_ = cmd.MarkFlagRequired("holder")
	cmd.Flags().Var(positive{&pid}, "pid", "free the lock as soon as the process with this `PID` has ended")
	f.add(cmd)
	return a.reporting(cmd)
}

func (a *app) renewLock() *cobra.Command {
	var r engine.LockRequest
	cmd := &cobra.Command{Use: "renew NAME", Short: "Begin a lock's lease afresh, or exit 122 if it is lost", Args: takes(1, 1, "one name")}
	cmd.RunE = a.withRecord(func(ctx context.Context, e record, args []string) error {
		r.Name = args[0]
		got, err := e.RenewLock(ctx, r)
		if err != nil {
			return err
		}
		return a.report(got, fmt.Sprintln(got.Fence))
	})
	holderFlag(cmd, &r.Holder)
	_ = cmd.MarkFlagRequired("holder")
	return a.reporting(cmd)
}

func (a *app) releaseLock() *cobra.Command {
	var r engine.LockRelease
	cmd := &cobra.Command{Use: "release NAME", Short: "Give a lock up", Args: takes(1, 1, "one name")}
	cmd.RunE = a.withRecord(func(ctx context.Context, e record, args []string) error {
		r.Name, r.By = args[0], operator()
		done, err := e.ReleaseLock(ctx, r)
		if err != nil {
			return err
		}
		if !done.Released {
			return a.confirm(done, fmt.Sprintf("there was no such hold on %q, so nothing was changed.", r.Name))
		}
		return a.report(done, "")
	})
	holderFlag(cmd, &r.Holder)
	cmd.Flags().BoolVar(&r.Force, "force", false, "take it from whoever holds it; for a person only")
	cmd.MarkFlagsOneRequired("holder", "force")
	cmd.MarkFlagsMutuallyExclusive("holder", "force")
	return a.reporting(cmd)
}

func (a *app) listLocks() *cobra.Command {
	return a.reporting(&cobra.Command{
		Use: "list", Short: "List the team's locks, who waits, and its latest deadlocks", Args: noArguments(),
		RunE: a.withRecord(func(ctx context.Context, e record, _ []string) error {
			list, err := e.Locks(ctx)
			if err != nil {
				return err
			}
			return a.list(list, handoff.LockLines(list, time.Now()), "no lock is held.")
		}),
	})
}
