package cli

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/backstay/backstay/internal/doors/gateway"
	"github.com/backstay/backstay/internal/engine"
	"github.com/backstay/backstay/internal/processes/worker"
	"github.com/backstay/backstay/internal/pure/queue"
)

func (a *app) work() *cobra.Command {
	c := worker.Config{Tell: tell}
	cmd := &cobra.Command{
		Use:   "work [flags] [-- COMMAND...]",
		Short: "Take tasks from the team's queue, and run a command for each",
		Long: `Claim a task, run COMMAND or the command in backstay.toml, report, and go on to the
next. What it prints is the result if it exits 0, and any other end is a failure.
It is stopped if the claim cannot be renewed. Start as many workers as you like.

Exit codes:
  0        stopped by a signal, the queue is empty, or with --once the task is done
  118      with --once, the try did not work; or a required gate is not passed
  122      with --once, the claim was lost; or the run that started this one is stale
  125      backstay failed, or bad usage
  126/127  the command could not be started`,
		Example: `  backstay work -- sh -c './review.sh < "$BACKSTAY_INPUT"'`,
		RunE: a.withRecord(func(ctx context.Context, e record, args []string) (err error) {
			if err := introduce(ctx, e); err != nil {
				return err
			}
			c.Equip = func(claim string, env engine.Environ) (engine.Environ, func(), error) {
				return ownGateway(ctx, e, claim, env)
			}
			c.Argv, c.Environ = args, os.Environ()
			if c.Dir, err = filepath.Abs(a.dir); len(args) == 0 {
				c.Argv, c.Dir, err = e.Settings().Command, e.Root(), nil
			}
			if len(c.Argv) == 0 || err != nil {
				return errors.Join(err, errors.New("there is no command to run.\nGive one after --, or set command under [agent] in backstay.toml and run: backstay apply"))
			}
			ctx, stop := context.WithCancel(ctx)
			defer stop()
			signals := catch(syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGQUIT)
			go func() {
				<-signals
				stop()
			}()
			return worker.Run(ctx, e, c)
		}),
	}
	f := cmd.Flags()
	f.SetInterspersed(false)
	f.SortFlags = false
	f.BoolVar(&c.Once, "once", false, "wait for one task, try it, and exit")
	f.BoolVar(&c.UntilEmpty, "until-empty", false, "exit when no task of the team is running or ready")
	f.Var(positiveSpan{spanOf(&c.Lease, queue.DefaultLease)}, "lease", "how long a frozen worker keeps its task")
	f.Var(spanOf(&c.Timeout, 0), "timeout", "fail a try that takes longer than this")
	f.Var(spanOf(&c.Drain, 30*time.Second), "drain", "the time that an action in flight gets to finish")
	f.Var(spanOf(&c.Grace, 10*time.Second), "grace", "the time between SIGTERM and SIGKILL")
	return cmd
}

// ownGateway gives each try a gateway of its own, so that its writes to APIs are made under its claim.
func ownGateway(ctx context.Context, r record, claim string, env engine.Environ) (engine.Environ, func(), error) {
	e, direct := r.(*engine.Engine)
	if !direct || !e.Config().HasGateway() {
		return env, func() {}, nil
	}
	e, err := e.Under(ctx, claim)
	if err != nil {
		return nil, nil, err
	}
	g, err := gateway.Start(e, "127.0.0.1:0", tell)
	if err != nil {
		return nil, nil, errors.Join(err, e.Close())
	}
	return g.Equip(env, e.Epoch()), func() { _, _ = g.Close(), e.Close() }, nil // it has told of any count that it could not write
}
