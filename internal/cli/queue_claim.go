package cli

import (
	"cmp"
	"context"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/backstay/backstay/internal/engine"
	"github.com/backstay/backstay/internal/pure/queue"
)

// nothingToClaim is the code by which a probe says "absent".
const nothingToClaim exitCode = 3

func (a *app) claimQueued() *cobra.Command {
	var c engine.Claiming
	cmd := &cobra.Command{
		Use: "claim", Short: "Take the next task, and print its claim", Args: noArguments(),
		Long: `Take the first task that is ready for this agent, or exit 3 if there is none. Put the
claim in BACKSTAY_CLAIM for all that works on it, and renew it. backstay work does all that.`,
		Example: `  BACKSTAY_CLAIM=$(backstay queue claim --lease 10m) && export BACKSTAY_CLAIM`,
		RunE: a.withRecord(func(ctx context.Context, e record, _ []string) error {
			got, err := e.ClaimNext(ctx, c)
			if err != nil {
				return err
			}
			for _, why := range got.Passed {
				tell(why)
			}
			if got.Assignment == nil {
				return cmp.Or[error](a.confirm(got, "no task is ready for "+e.Name()+"."), nothingToClaim)
			}
			return a.report(got, got.Assignment.Claim+"\n")
		}),
	}
	cmd.Flags().Var(positiveSpan{spanOf(&c.Lease, queue.DefaultLease)}, "lease", "how long the claim lasts without a renewal")
	return a.reporting(cmd)
}

// onClaim completes a command that takes a claim, from its argument or from the environment.
func (a *app) onClaim(cmd *cobra.Command, run func(ctx context.Context, e record, claim string) error) *cobra.Command {
	cmd.Args = takes(0, 1, "one claim at most")
	cmd.RunE = a.withRecord(func(ctx context.Context, e record, args []string) error {
		claim := cmp.Or(strings.Join(args, ""), os.Getenv(engine.ClaimVariable))
		if claim == "" {
			return usage(cmd, "there is no claim: give what queue claim printed, or set %s", engine.ClaimVariable)
		}
		return run(ctx, e, claim)
	})
	return a.reporting(cmd)
}

func (a *app) renewClaim() *cobra.Command {
	cmd := &cobra.Command{Use: "renew [CLAIM]", Short: "Extend a claim by its lease, or exit 122 if it is over"}
	return a.onClaim(cmd, func(ctx context.Context, e record, claim string) error {
		renewed, err := e.RenewClaim(ctx, engine.Renewing{Claim: claim})
		if err != nil {
			return err
		}
		return a.report(renewed, "")
	})
}

func (a *app) finishClaim() *cobra.Command {
	cmd := &cobra.Command{
		Use: "done [CLAIM]", Short: "Finish a claimed task with its result",
		Long: `Finish a claimed task. It exits 120 while an action of the task is unknown or running. If
the claim is over it exits 122, and the result is kept as evidence.`,
	}
	result := textFlags(cmd, "result", "that the tasks after it are given")
	return a.onClaim(cmd, func(ctx context.Context, e record, claim string) error {
		text, err := result()
		if err != nil {
			return err
		}
		return a.confirmQueued(e.FinishClaim(ctx, engine.Finishing{Claim: claim, Result: strings.TrimRight(text, "\r\n")}))
	})
}

func (a *app) failClaim() *cobra.Command {
	var f engine.Failing
	cmd := &cobra.Command{Use: "fail [CLAIM] -m WHY", Short: "End a try that has not worked"}
	cmd.Flags().StringVarP(&f.Why, "note", "m", "", "`TEXT` that says why, which the next try is told")
	cmd.Flags().BoolVar(&f.Final, "final", false, "give up the tries that are left, so it goes to its fallback or is parked")
	cmd.Flags().BoolVar(&f.Release, "release", false, "do not count the try, as the fault is not the task's")
	cmd.MarkFlagsMutuallyExclusive("final", "release")
	return a.onClaim(cmd, func(ctx context.Context, e record, claim string) error {
		f.Claim = claim
		return a.confirmQueued(e.FailClaim(ctx, f))
	})
}
