package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/backstay/backstay/internal/engine"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/plain"
)

func (a *app) fork() *cobra.Command {
	var r engine.Forking
	cmd := &cobra.Command{
		Use:   "fork [ID]",
		Short: "Make a new workspace from a checkpoint, and print its folder",
		Long: `Make a further workspace from a checkpoint, by default a new one of the present. It shares
the agent's ledger and rules, and nothing is replayed. If the checkpoint holds a Claude Code or Codex
conversation, that is forked too, and the command that resumes it is shown.`,
		Example: "  backstay fork good --name retry\n  backstay diff retry\n  backstay merge retry",
		Args:    takes(0, 1, "a checkpoint, or a subcommand"),
		RunE: a.withAgent(func(ctx context.Context, e *engine.Engine, args []string) error {
			if r.Checkpoint = strings.Join(args, ""); r.Folder != "" {
				whole, err := a.absolute([]string{r.Folder})
				if err != nil {
					return err
				}
				r.Folder = whole[0]
			}
			var done func()
			r.Progress, done = progress("forking")
			made, err := e.Fork(ctx, r)
			if done(); err != nil {
				return err
			}
			return a.reportFork(made)
		}),
	}
	cmd.Flags().StringVar(&r.Name, "name", "", "the fork's `NAME` (default: fork-1, fork-2 and so on)")
	cmd.Flags().StringVar(&r.Folder, "to", "", "a new or empty `DIR` to make it in (default: one in the state folder)")
	cmd.AddCommand(a.forkTry(), a.reporting(&cobra.Command{
		Use: "list", Short: "List the agent's forks", Args: noArguments(), RunE: a.withAgent(a.listForks),
	}), a.reporting(&cobra.Command{
		Use: "drop NAME", Short: "Save a fork as a checkpoint, and remove it", Args: takes(1, 1, "one fork"), RunE: a.withAgent(a.dropFork),
	}))
	return a.reporting(cmd)
}

func (a *app) reportFork(made engine.Forked) error {
	message := fmt.Sprintf("forked %s as %s. Bring its changes here with: backstay merge %[2]s", made.Checkpoint, made.Name)
	if len(made.Skipped) > 0 {
		message += "\nNot in the fork:" + indented(made.Skipped)
	}
	for _, note := range made.Notes {
		message += "\n" + plain.Line(note)
	}
	if made.Resume != "" {
		message += "\nResume its conversation with: " + plain.Line(made.Resume)
	}
	if !a.asJSON {
		tell(message)
	}
	return a.report(made, plain.Line(made.Folder)+"\n")
}

func indented(skips []model.Skip) string {
	return strings.ReplaceAll(skipLines(skips, len(skips)), "\n", "\n  ")
}

func (a *app) listForks(ctx context.Context, e *engine.Engine, _ []string) error {
	list, err := e.Forks(ctx)
	if err != nil {
		return err
	}
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, f := range list {
		fmt.Fprintf(table, "%s\t%s\t%s\tfrom %s\t%s\n", f.Name, f.State, f.At.Local().Format(time.DateTime), f.Checkpoint, plain.Line(f.Folder))
	}
	return cmp.Or(table.Flush(), a.list(map[string][]model.Fork{"forks": append([]model.Fork{}, list...)}, text.String(), "there is no fork. Make one with: backstay fork"))
}

func (a *app) dropFork(ctx context.Context, e *engine.Engine, args []string) error {
	report, done := progress("dropping")
	d, err := e.DropFork(ctx, args[0], report)
	if done(); err != nil {
		return err
	}
	message := fmt.Sprintf("dropped %s. Get it back with: backstay fork %s --name %[1]s", d.Name, d.Saved)
	switch folder := plain.Line(d.Folder); {
	case len(d.Left) > 0:
		message += "\nThese could not be saved or removed, and are still in " + folder + ":" + indented(d.Left)
	case !d.Removed:
		message += "\n" + folder + " was left as it is: backstay removes only a folder that it made."
	}
	return a.confirm(d, message)
}
