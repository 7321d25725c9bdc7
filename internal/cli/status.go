package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/backstay/backstay/internal/pure/handoff"
)

const maxListed = 100_000

func checkLast(last *int) runFunc {
	return func(cmd *cobra.Command, _ []string) error {
		if *last < 0 || *last > maxListed {
			return usage(cmd, "--last must be from 0 to %d", maxListed)
		}
		return nil
	}
}

func (a *app) status() *cobra.Command {
	var last int
	cmd := &cobra.Command{
		Use:     "status",
		Short:   "Show what is confirmed, what is unknown and what is safe to do next",
		Long:    "Show every action that is unknown or running, with its safe next step, and the latest settled ones. It changes nothing.",
		Args:    noArguments(),
		PreRunE: checkLast(&last),
	}
	cmd.RunE = a.withRecord(func(ctx context.Context, e record, _ []string) error {
		if !cmd.Flags().Changed("last") {
			if last = 10; a.asJSON {
				last = 200
			}
		}
		s, err := e.Status(ctx, last)
		if err != nil {
			return err
		}
		for _, drift := range s.Drift {
			tell(drift)
		}
		return a.report(s, handoff.Status(s))
	})
	cmd.Flags().IntVar(&last, "last", 0, "list the last `N` settled actions (default 10, or 200 with --json)")
	return a.reporting(cmd)
}
