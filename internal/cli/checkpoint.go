package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/backstay/backstay/internal/engine"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/plain"
)

func (a *app) checkpoint() *cobra.Command {
	saving := engine.Saving{Reason: model.OnRequest}
	cmd := &cobra.Command{
		Use:   "checkpoint",
		Short: "Save the workspace, and print the checkpoint's id",
		Long: `Save every file of the workspace, its .git too, with the latest conversation, the open
tasks and the place in the ledger. Nothing in the workspace is touched. One taken with
this command is kept until you drop it. Wherever an id is asked for, its beginning, its
label, "good" and "last" will do.`,
		Args: takes(0, 0, "a subcommand, or a label with -m"),
		RunE: a.withAgent(func(ctx context.Context, e *engine.Engine, _ []string) error {
			var done func()
			saving.Progress, done = progress("saving")
			c, err := e.Checkpoint(ctx, saving)
			if done(); err != nil {
				return err
			}
			shareNow(ctx, e, &c)
			if !a.asJSON {
				tell(fmt.Sprintf("saved %s, %s, in %s more.", plain.Count(c.Files, "file"), plain.Size(c.Bytes), plain.Size(c.Added)))
			}
			if c.SkippedCount > 0 {
				tell("not saved:" + skipLines(c.Skipped, c.SkippedCount))
			}
			return a.report(c, c.ID+"\n")
		}),
	}
	cmd.Flags().StringVarP(&saving.Label, "label", "m", "", "a `LABEL` to know it by")
	cmd.Flags().BoolVar(&saving.Good, "good", false, "mark it as known to be good")
	cmd.AddCommand(a.listCheckpoints(), a.shareCheckpoints(), a.reporting(&cobra.Command{
		Use: "good ID", Short: "Mark an earlier checkpoint as known to be good", Args: takes(1, 1, "one checkpoint"), RunE: a.withAgent(a.markGood),
	}), a.reporting(&cobra.Command{
		Use: "drop ID", Short: "Forget a checkpoint for good", Args: takes(1, 1, "one checkpoint"), RunE: a.withAgent(a.dropCheckpoint),
	}), a.reporting(&cobra.Command{
		Use: "prune", Short: "Apply retention and the quota now, and free the space", Args: noArguments(), RunE: a.withAgent(a.prune),
	}), a.reporting(&cobra.Command{
		Use: "verify", Short: "Read every checkpoint back, and name what is damaged", Args: noArguments(), RunE: a.withAgent(a.verifyCheckpoints),
	}))
	return a.reporting(cmd)
}

// skipLines gives each of the first few paths a new line.
func skipLines(skips []model.Skip, count int) (text string) {
	const mostNamed = 20
	for _, s := range skips[:min(len(skips), mostNamed)] {
		text += "\n" + plain.Line(s.Path+": "+s.Why)
	}
	if count > mostNamed {
		text += fmt.Sprintf("\nand %d more", count-mostNamed)
	}
	return text
}

func (a *app) listCheckpoints() *cobra.Command {
	var last int
	cmd := &cobra.Command{
		Use: "list", Short: "List the workspace's checkpoints, newest first", Args: noArguments(), PreRunE: checkLast(&last),
		RunE: a.withAgent(func(ctx context.Context, e *engine.Engine, _ []string) error {
			list, err := e.Checkpoints(ctx, last)
			if err != nil {
				return err
			}
			var text strings.Builder
			table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
			for _, c := range list {
				what := map[model.Occasion]string{model.BeforeCall: "before: ", model.BeforeStart: "before a start", model.BeforeCompaction: "before compaction", model.ForStandby: "for a standby"}[c.Reason]
				if e.Shares() && !c.Shared {
					what = "(not shared) " + what
				}
				if c.Good {
					what = "(good) " + what
				}
				fmt.Fprintf(table, "%s\t%s\t%d files\t%s\n", c.ID, c.At.Local().Format(time.DateTime), c.Files, plain.Short(what+c.Label, 100))
			}
			return cmp.Or(table.Flush(), a.list(map[string][]model.Checkpoint{"checkpoints": list}, text.String(), "there is no checkpoint yet. Take one with: backstay checkpoint"))
		}),
	}
	cmd.Flags().IntVar(&last, "last", 30, "list the last `N`")
	return a.reporting(cmd)
}

func (a *app) markGood(ctx context.Context, e *engine.Engine, args []string) error {
	c, err := e.MarkGood(ctx, args[0])
	if err != nil {
		return err
	}
	return a.confirm(c, c.ID+" is marked good, and is kept until you drop it.")
}

func (a *app) dropCheckpoint(ctx context.Context, e *engine.Engine, args []string) error {
	c, err := e.DropCheckpoint(ctx, args[0])
	if err != nil {
		return err
	}
	return a.confirm(c, c.ID+" is dropped. Free its space now with: backstay checkpoint prune")
}

func (a *app) prune(ctx context.Context, e *engine.Engine, _ []string) error {
	p, err := e.Prune(ctx)
	if errors.Is(err, engine.ErrVaultBusy) {
		return errors.New("another process is using the checkpoints, so nothing was pruned.\nTry again in a moment")
	}
	if err != nil {
		return err
	}
	return a.confirm(p, fmt.Sprintf("dropped %s and freed %s. The rest take %s of %s.", plain.Count(p.Dropped, "checkpoint"), plain.Size(p.Freed), plain.Size(p.Size), plain.Size(p.Quota)))
}

func (a *app) verifyCheckpoints(ctx context.Context, e *engine.Engine, _ []string) error {
	checked, damage, err := e.VerifyCheckpoints(ctx, maxListed)
	if err != nil {
		return err
	}
	message := fmt.Sprintf("%d of %s intact.", checked-len(damage), plain.Count(checked, "checkpoint is", "checkpoints are"))
	for _, d := range damage {
		message += "\n" + d.Checkpoint + " is damaged:" + strings.ReplaceAll(skipLines(d.Paths, len(d.Paths)), "\n", "\n  ")
		err = exitCode(model.ExitOwnFailure)
	}
	if err != nil {
		message += "\nTake a new one, which stores again whatever the workspace still has: backstay checkpoint"
	}
	return cmp.Or(a.confirm(map[string]any{"checked": checked, "damage": damage}, message), err)
}
