package cli

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/backstay/backstay/internal/doors/client"
	"github.com/backstay/backstay/internal/doors/gateway"
	"github.com/backstay/backstay/internal/doors/hosts"
	"github.com/backstay/backstay/internal/engine"
	"github.com/backstay/backstay/internal/processes/supervisor"
	"github.com/backstay/backstay/internal/system/manager"
	"github.com/backstay/backstay/internal/system/unix"
)

func (a *app) run() *cobra.Command {
	var c supervisor.Config
	var fresh bool
	cmd := &cobra.Command{
		Use:   "run [flags] [-- COMMAND...]",
		Short: "Keep the agent running, and recover it when it fails",
		Long: `Run the agent under its lease: COMMAND, or the command in backstay.toml. A failure
restarts it, after its actions in flight have finished, its other processes are
gone, and its brief is written. Exit 0 ends the run.

Exit codes:
  0        the agent exited 0, or the run was stopped by SIGTERM, SIGHUP or SIGQUIT
  118      the agent kept failing, failed after its task was undone, or has not passed a required gate
  121      the agent kept asking for what was denied
  122      another run owns this agent
  125      backstay failed, or bad usage
  126/127  the agent could not be started
  130      stopped by Ctrl-C`,
		PreRunE: func(cmd *cobra.Command, _ []string) error {
			c.Manager = manager.Take()
			return checkRunFlags(cmd, c)
		},
		RunE: a.withRecord(func(ctx context.Context, r record, args []string) error {
			if err := introduce(ctx, r); err != nil {
				return err
			}
			if err := a.completeRun(&c, r, args); err != nil {
				return err
			}
			e, direct := r.(*engine.Engine)
			if !direct {
				code, err := supervisor.RunRemote(ctx, r.(*client.Client), c)
				return orCode(err, code)
			}
			if _, err := e.Report(ctx, c.Task); c.Task != "" && err != nil {
				tell("no task is named " + c.Task + " yet, so it has no scope. To see those that there are: backstay task list")
			}
			for _, drift := range e.Drift() {
				tell(drift)
			}
			if !fresh {
				c.Resume = hosts.Resume
			}
			code, err := supervise(ctx, e, c)
			if e.HasLetters(ctx) {
				startPostman(e)
			}
			if err == nil && code != 0 {
				return exitCode(code)
			}
			return err
		}),
	}
	f := cmd.Flags()
	f.SetInterspersed(false)
	f.SortFlags = false
	f.BoolVar(&c.Standby, "standby", false, "if another run holds the agent, wait to take over")
	f.BoolVar(&c.KeepFiles, "keep-files", false, "after a run on another machine, go on with the files that this one has")
	f.StringVar(&c.Task, "task", "", "the `ID` of the task to work on (default: the interrupted run's, or a new one)")
	f.BoolVar(&fresh, "fresh", false, "restart a host in a new conversation, in place of the one that was cut off")
	f.Var(spanOf(&c.Lease, 15*time.Second), "lease", "how long a frozen run keeps the agent")
	f.IntVar(&c.MaxRestarts, "max-restarts", 8, "give up after `N` restarts in a row that each lasted under a minute")
	f.Var(spanOf(&c.Backoff, 100*time.Millisecond), "backoff", "the wait before the second restart; it doubles up to 30s")
	f.Var(spanOf(&c.Drain, 30*time.Second), "drain", "the time that an action in flight gets to finish")
	f.Var(spanOf(&c.Grace, 10*time.Second), "grace", "the time between SIGTERM and SIGKILL")
	f.StringVar(&c.Health, "health", "", "shell `COMMAND` that exits 0 while the agent is well; three failures restart it")
	f.Var(spanOf(&c.HealthEvery, 10*time.Second), "health-every", "the time between health checks")
	f.Var(spanOf(&c.Silence, 0), "silence", "restart the agent after this long with no output, backstay call or heartbeat")
	return cmd
}

// supervise runs the agent, behind a gateway of its own if one is configured.
func supervise(ctx context.Context, e *engine.Engine, c supervisor.Config) (code int, err error) {
	if e.Config().HasGateway() {
		g, err := gateway.Start(e, "127.0.0.1:0", tell)
		if err != nil {
			return 0, err
		}
		defer g.Close() // it has told of any count that it could not write
		c.Equip = g.Equip
	}
	return supervisor.Run(ctx, e, c)
}

var errNoCommand = errors.New("there is no command to run.\nGive one after --, or set command under [agent] in backstay.toml and run: backstay apply")

// completeRun fills in what the flags left to the pinned configuration.
func (a *app) completeRun(c *supervisor.Config, e record, args []string) (err error) {
	pinned := e.Settings()
	c.Argv = args
	if c.Dir, err = filepath.Abs(a.dir); len(args) == 0 {
		c.Argv, c.Dir, err = pinned.Command, e.Root(), nil
	}
	if len(c.Argv) == 0 {
		return errNoCommand
	}
	c.Relayed = catch(unix.SIGUSR1, unix.SIGUSR2)
	if c.Health == "" {
		c.Health = pinned.Health
	}
	if c.Silence == 0 {
		c.Silence = pinned.Silence
	}
	return errors.Join(err, completeSupervisor(c, e))
}

func completeSupervisor(c *supervisor.Config, e record) error {
	self, err := os.Executable()
	c.Janitor = []string{self, "janitor", "--agent", e.Name()}
	c.Environ, c.Tell = os.Environ(), tell
	c.Signals = catch(syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGQUIT)
	return err
}

func (a *app) janitor() *cobra.Command {
	return &cobra.Command{
		Use:    "janitor",
		Hidden: true,
		Run: func(cmd *cobra.Command, _ []string) {
			supervisor.Janitor(cmd.Context(), os.Stdin, func() (supervisor.Agent, error) { return a.openRecord(cmd.Context()) })
		},
	}
}

func checkRunFlags(cmd *cobra.Command, c supervisor.Config) error {
	const shortest = 50 * time.Millisecond
	if c.Lease < shortest || c.HealthEvery < shortest || c.Silence > 0 && c.Silence < shortest {
		return usage(cmd, "--lease, --health-every and --silence must be at least %s", shortest)
	}
	if cmd.Flags().Changed("task") && c.Task == "" {
		return usage(cmd, "--task is empty, and the run would have no scope")
	}
	if c.MaxRestarts < 0 {
		return usage(cmd, "--max-restarts cannot be negative")
	}
	return nil
}
