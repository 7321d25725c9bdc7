package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/backstay/backstay/internal/engine"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/plain"
	"github.com/backstay/backstay/internal/system/unix"
)

const maxRetries = 100

func (a *app) do() *cobra.Command {
	var c engine.Command
	var settle time.Duration
	var needOutput bool
	cmd := &cobra.Command{
		Use:   "do --key KEY [flags] -- COMMAND...",
		Short: "Run a command unless its effect has already happened",
		Long: `Record the intent, run the command, and record the result. A confirmed key prints
its recorded output and runs nothing. An unknown key runs again only if it is
idempotent, its probe proves it absent, or a person resolves it.

Exit codes:
  0        confirmed, now or earlier
  (own)    known failure: a code in --failed-on, or 126/127 if it could not start
  117      confirmed, but --need-output was given and the output is incomplete
  118      the agent is paused, a limit is reached, or the task is being undone
  120      unknown: any other exit, a signal, a timeout, or still running elsewhere
  121      approval needed, expired or denied
  122      another run owns this agent
  123      the key belongs to a different action
  125      backstay failed, or bad usage; the command was not started`,
		Example: `  backstay do --key release-v1.4.0 --probe './released.sh v1.4.0' --settle 30s -- ./release.sh v1.4.0
  backstay do --key "digest-${BACKSTAY_TASK:?}" -- ./send-digest.sh`,
		PreRunE: func(cmd *cobra.Command, args []string) error {
			if cmd.Flags().Changed("settle") {
				c.Settle = &settle
			}
			return checkDo(cmd, c, args)
		},
		RunE: a.withRecord(func(ctx context.Context, e record, args []string) (err error) {
			if c.Dir, err = filepath.Abs(a.dir); err != nil {
				return err
			}
			c.Argv, c.Streams = args, streams()
			result, err := e.DoCommand(ctx, c)
			return finish(result, err, needOutput)
		}),
	}
	f := cmd.Flags()
	f.SetInterspersed(false)
	f.SortFlags = false
	f.StringVar(&c.Key, "key", "", "the `KEY` that names this one effect for good (required)")
	f.StringVar(&c.Name, "action", "", "the kind of effect, a `NAME` such as deploy")
	f.StringVar(&c.Target, "target", "", "the `TARGET` that it acts on, such as production")
	f.StringVar(&c.Task, "task", "", "the `ID` of its task (default: the run's)")
	f.StringVar(&c.Probe, "probe", "", "shell `COMMAND` that exits 0 if the effect happened and 3 if it is absent")
	f.Var(codes{&c.AbsentOn, notShellFailure}, "absent-on", "further exit codes of the probe that mean absent")
	f.Var(spanOf(&settle, 0), "settle", "the longest that the effect can take to show; without it a probe can only confirm")
	f.StringVar(&c.Fence, "fence", "", "shell `COMMAND` that exits 0 once the service refuses every epoch before BACKSTAY_EPOCH")
	f.StringVar(&c.Undo, "undo", "", "shell `COMMAND` that reverses the effect; it reads the recorded output")
	f.StringVar(&c.UndoProbe, "undo-probe", "", "shell `COMMAND` that exits 0 if the undo happened and 3 if it did not")
	f.BoolVar(&c.Irreversible, "irreversible", false, "it cannot be taken back, so it needs approval and stops a compensation")
	f.Var(fraction{&c.Confidence}, "confidence", "how sure you are, from 0 to 1; under the threshold a person is asked")
	f.Var(lifetime{spanOf(&c.IdempotentFor, 0)}, "idempotent", "a repeat under BACKSTAY_IDEMPOTENCY_KEY is harmless; =24h if the service forgets keys")
	f.Lookup("idempotent").NoOptDefVal = "forever"
	f.Var(codes{&c.FailedOn, notOurs}, "failed-on", "exit codes that mean it certainly did not happen, such as 1,64-78")
	f.IntVar(&c.Retries, "retries", 0, "try again up to `N` times, where that is safe")
	f.Var(spanOf(&c.Timeout, 0), "timeout", "stop an attempt, or a wait for another caller's, after this long")
	waitFlag(cmd, &c.Wait)
	f.BoolVar(&needOutput, "need-output", false, "exit 117 if the recorded output is incomplete")
	return cmd
}

func checkDo(cmd *cobra.Command, c engine.Command, args []string) error {
	switch {
	case !cmd.Flags().Changed("key"):
		return usage(cmd, "do needs --key, a name for this one effect, such as release-v1.4.0")
	case len(args) == 0:
		return usage(cmd, "do needs a command after --")
	case cmd.ArgsLenAtDash() < 0 && c.IdempotentFor == model.Forever && isDuration(args[0]):
		return usage(cmd, "write --idempotent=%s, with the equals sign", args[0])
	case cmd.ArgsLenAtDash() != 0 && c.Wait == model.Forever && isDuration(args[0]):
		return usage(cmd, "write --wait=%s, with the equals sign", args[0])
	case cmd.Flags().Changed("undo-probe") && (c.UndoProbe == "" || c.Undo == ""):
		return usage(cmd, "--undo-probe needs a command, and an --undo to look for")
	case cmd.Flags().Changed("fence") && strings.TrimSpace(c.Fence) == "":
		return usage(cmd, "--fence is empty, and an empty command would pass for a fence that was raised")
	case c.Retries < 0 || c.Retries > maxRetries:
		return usage(cmd, "--retries must be from 0 to %d", maxRetries)
	case cmd.Flags().Changed("probe") && c.Probe == "":
		return usage(cmd, "--probe is empty, and an empty probe would confirm anything")
	}
	return nil
}

func isDuration(text string) bool {
	_, err := time.ParseDuration(text)
	return err == nil
}

func streams() engine.Streams {
	return engine.Streams{
		Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr, Tell: tell,
		Signals: catch(syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGQUIT, unix.SIGUSR1, unix.SIGUSR2),
	}
}

// finish words a result, and prints the recorded output of one that did not run now.
func finish(result engine.Result, err error, needOutput bool) error {
	a := result.Action
	if errors.Is(err, model.ErrFailed) && a.Attempt.ExitCode != 0 {
		tell(err.Error())
		return exitCode(a.Attempt.ExitCode)
	}
	if err != nil || result.Fresh {
		return err
	}
	flaw := a.Output.Flaw()
	if result.Attempted {
		// Its own attempt may have printed part of a result already.
		tell(fmt.Sprintf("%s did happen: %s.", a.Key, a.Basis))
	} else {
		tell(fmt.Sprintf("%s was confirmed %s ago (%s), and was not run again.", a.Key, plain.Span(time.Since(a.UpdatedAt)), a.Basis))
	}
	if flaw != "" && needOutput {
		return model.Refuse(model.ErrOutputLost, "its output %s, and --need-output was given.\nThe effect stands. Read what you need from the outside system.", flaw)
	}
	if flaw != "" {
		tell("its recorded output " + flaw + ".")
	}
	if _, err := os.Stdout.Write(result.Output); err != nil && needOutput {
		return model.Refuse(model.ErrOutputLost, "its output could not be written: %v", err)
	}
	return nil
}
