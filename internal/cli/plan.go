package cli

import (
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/backstay/backstay/internal/engine"
	"github.com/backstay/backstay/internal/pure/plan"
)

func (a *app) plan() *cobra.Command {
	var all, strict bool
	cmd := &cobra.Command{
		Use:   "plan",
		Short: "Write the recovery plan, and name its holes",
		Long: `plan writes the design papers as Markdown, from the pinned rules and the record: the holes,
how the agent and its handoffs can fail, each action's retry, fallback, escalation and worst
case, a cascade diagram, what the user sees, and the test protocol. It asks no model.`,
		Example: `  backstay plan > RECOVERY.md
  backstay plan --all --strict`,
		Args: noArguments(),
	}
	show := func(data any, plans ...plan.Plan) error {
		var papers []string
		for _, p := range plans {
			papers = append(papers, p.Markdown())
		}
		if err := a.report(data, strings.Join(papers, "\n")); err != nil || !strict || !slices.ContainsFunc(plans, plan.Plan.Serious) {
			return err
		}
		tell("the plan has a serious hole. Each is listed first, with the change that closes it.")
		return exitCode(1)
	}
	one := a.withAgent(func(ctx context.Context, e *engine.Engine, _ []string) error {
		p, err := e.Plan(ctx)
		if err != nil {
			return err
		}
		return show(p, p)
	})
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if !all {
			return one(cmd, args)
		}
		if a.agent != "" {
			return usage(cmd, "--all is for every agent and --agent for one, so give only one of them")
		}
		plans, err := engine.Plans(cmd.Context(), a.options())
		if err != nil {
			return err
		}
		return show(map[string][]plan.Plan{"agents": plans}, plans...)
	}
	cmd.Flags().BoolVar(&all, "all", false, "write one for every agent of the state folder")
	cmd.Flags().BoolVar(&strict, "strict", false, "exit 1 if there is a serious hole")
	return a.reporting(cmd)
}
