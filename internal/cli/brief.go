package cli

import (
	"context"

	"github.com/spf13/cobra"
)

func (a *app) brief() *cobra.Command {
	var budget int
	cmd := &cobra.Command{
		Use:   "brief",
		Short: "Print what a restarted agent is told",
		Long:  "Print the brief, which is built from the record and not from the agent's memory. It changes nothing.",
		Args:  noArguments(),
		PreRunE: func(cmd *cobra.Command, _ []string) error {
			if cmd.Flags().Changed("budget") && (budget < 1 || budget > 100_000) {
				return usage(cmd, "--budget is a number of tokens from 1 to 100,000, and got %d", budget)
			}
			return nil
		},
		RunE: a.withRecord(func(ctx context.Context, e record, _ []string) error {
			b, err := e.Briefed(ctx, budget)
			if err != nil {
				return err
			}
			for _, drift := range b.Drift {
				tell(drift)
			}
			return a.report(b, b.Text)
		}),
	}
	cmd.Flags().IntVar(&budget, "budget", 0, "trim it to about this many `TOKENS`; constraints and unknown actions always stay (default: budget under [handoff], or 3200)")
	return a.reporting(cmd)
}
