package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/backstay/backstay/internal/engine"
	"github.com/backstay/backstay/internal/pure/builtin"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/permit"
	"github.com/backstay/backstay/internal/pure/plain"
	"github.com/backstay/backstay/internal/pure/policy"
)

func (a *app) grant() *cobra.Command {
	var g engine.Granting
	cmd := &cobra.Command{
		Use:   "grant --action ACTION --target TARGET",
		Short: "Approve an action ahead of time",
		Long: `Approve any command whose rule reads this action and target from it. With neither
--for nor --uses it is good for one use; with --for alone, for any number. A * in
the target stands for any text. A target that cannot be read is never covered.`,
		Example: "  backstay grant --action deploy --target preview --for 2h\n  backstay grant --action deploy --target 'pr-*' --uses 5",
		Args:    noArguments(),
		PreRunE: func(cmd *cobra.Command, _ []string) error {
			if !cmd.Flags().Changed("action") || !cmd.Flags().Changed("target") {
				return usage(cmd, "grant needs --action and --target; give --target '' for an action that has none, or '*' for any")
			}
			return nil
		},
		RunE: a.withRecord(func(ctx context.Context, e record, _ []string) error {
			g.By = signed(g.By)
			grant, err := e.Grant(ctx, g)
			if err != nil {
				return err
			}
			message := fmt.Sprintf("%s allows %s.", grant.ID, permit.Describe(grant, time.Now()))
			if g.Action != permit.Unmatched && !slices.Contains(builtin.Actions(), g.Action) && !slices.ContainsFunc(e.Rules(), func(r policy.Rule) bool { return r.Action == g.Action }) {
				message += "\nNo rule has that action. If it is misspelt: backstay revoke " + grant.ID
			}
			if !a.asJSON {
				tell(message)
			}
			return a.report(grant, grant.ID+"\n")
		}),
	}
	f := cmd.Flags()
	f.SortFlags = false
	f.StringVar(&g.Action, "action", "", "the rule's `ACTION` (required)")
	f.StringVar(&g.Target, "target", "", "the `TARGET` (required)")
	f.Var(positiveSpan{span{&g.For}}, "for", "how long it lasts (default: the escalation timeout)")
	f.Var(positive{&g.Uses}, "uses", "allow it `N` times")
	f.StringVar(&g.Task, "task", "", "confine it to the task with this `ID`, and those under it")
	byFlag(cmd, &g.By)
	return a.reporting(cmd)
}

func (a *app) revoke() *cobra.Command {
	var by string
	cmd := &cobra.Command{
		Use:   "revoke ID",
		Short: "End a grant",
		Long:  "End a grant, given its id or that of the question that it answered. An action that has started is not stopped, but no retry of it will start.",
		Args:  takes(1, 1, "one id"),
		RunE: a.withRecord(func(ctx context.Context, e record, args []string) error {
			grant, err := e.Revoke(ctx, args[0], signed(by))
			if err != nil {
				return err
			}
			return a.confirm(grant, fmt.Sprintf("%s is revoked. It had been used %s.", grant.ID, plain.Count(grant.Used, "time")))
		}),
	}
	byFlag(cmd, &by)
	return a.reporting(cmd)
}

func (a *app) grants() *cobra.Command {
	return a.reporting(&cobra.Command{
		Use:   "grants",
		Short: "List the grants that can still be used",
		Args:  noArguments(),
		RunE: a.withRecord(func(ctx context.Context, e record, _ []string) error {
			grants, err := e.Grants(ctx, maxListed)
			if err != nil {
				return err
			}
			var text strings.Builder
			for _, g := range grants {
				fmt.Fprintf(&text, "%s  %s (by %s)\n", g.ID, permit.Describe(g, time.Now()), plain.Line(g.By))
			}
			return a.list(map[string][]model.Grant{"grants": grants}, text.String(), "there is no live grant.")
		}),
	})
}
