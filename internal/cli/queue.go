package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/backstay/backstay/internal/engine"
	"github.com/backstay/backstay/internal/pure/queue"
)

func (a *app) queue() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "queue",
		Short: "Share tasks among the agents of a team",
		Args:  takes(0, 0, "add, list, show, claim, renew, done, fail, withdraw, retry or cancel"),
		RunE:  func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(a.addQueued(), a.listQueue(), a.reporting(&cobra.Command{
		Use: "show ID", Short: "Show a task with its input, its tries and its results", Args: takes(1, 1, "one task id"),
		RunE: a.withRecord(func(ctx context.Context, e record, args []string) error {
			d, err := e.ShowQueued(ctx, args[0])
			if err != nil {
				return err
			}
			return a.report(d, d.Text())
		}),
	}), a.claimQueued(), a.renewClaim(), a.finishClaim(), a.failClaim(),
		a.changeQueued("withdraw ID", "Take back a result, have the task done afresh, and hold what rests on it", record.WithdrawResult),
		a.changeQueued("retry ID", "Give a parked or cancelled task all its tries again", record.RetryQueued),
		a.changeQueued("cancel ID", "End a task that is no longer wanted, and hold what is after it", record.CancelQueued))
	return cmd
}

func (a *app) addQueued() *cobra.Command {
	var asked engine.Queueing
	cmd := &cobra.Command{
		Use:     "add GOAL",
		Short:   "Add a task and print its id",
		Example: `  backstay queue add "Review the patch" --id review-41 --after patch-41 --needs go --fallback senior`,
		Args:    takes(1, 1, "one goal, in quotes"),
	}
	f := cmd.Flags()
	f.SortFlags = false
	f.StringVar(&asked.ID, "id", "", "an `ID` of your own, so that a repeat adds no twin")
	input := textFlags(cmd, "input", "that its worker is given")
	priorityFlag(cmd, &asked.Priority)
	f.StringArrayVar(&asked.After, "after", nil, "the `ID` of a task whose result it needs; repeat it for each")
	f.StringArrayVar(&asked.Constraints, "constraint", nil, "a `TEXT` that holds for its worker; repeat it for each")
	f.StringArrayVar(&asked.For.Agents, "for", nil, "an `AGENT` that may take it; repeat it for each (default: any of the team)")
	f.StringArrayVar(&asked.For.Needs, "needs", nil, "a `CAPABILITY` that its agent must have; repeat it for each")
	f.StringArrayVar(&asked.Fallback.Agents, "fallback", nil, "an `AGENT` that takes it once its tries are used up; repeat it for each")
	f.StringArrayVar(&asked.Fallback.Needs, "fallback-needs", nil, "a `CAPABILITY` that the fallback must have; repeat it for each")
	f.Var(positive{&asked.Limit}, "tries", "give it `N` tries, and its fallback as many (default 3)")
	cmd.RunE = a.withRecord(func(ctx context.Context, e record, args []string) (err error) {
		if asked.Input, err = input(); err != nil {
			return err
		}
		asked.Goal = args[0]
		added, err := e.Enqueue(ctx, asked)
		if err != nil {
			return err
		}
		if added.InputRedacted {
			tell("the input held a secret, which was redacted. Let the worker read that from its own environment.")
		}
		return a.report(added, added.ID+"\n")
	})
	return a.reporting(cmd)
}

// textFlags adds --NAME and --NAME-file, and returns what reads the one that was given.
func textFlags(cmd *cobra.Command, name, about string) func() (string, error) {
	text := cmd.Flags().String(name, "", "the `TEXT` "+about)
	path := cmd.Flags().String(name+"-file", "", "the same from a `FILE`, or with - from stdin")
	cmd.MarkFlagsMutuallyExclusive(name, name+"-file")
	return func() (_ string, err error) {
		file := os.Stdin
		switch *path {
		case "":
			return *text, nil
		case "-":
		default:
			if file, err = os.Open(*path); err != nil {
				return "", usage(cmd, "cannot read the %s: %v", name, err)
			}
			defer file.Close()
		}
		data, err := io.ReadAll(io.LimitReader(file, queue.MaxTextBytes+1))
		if err != nil {
			return "", usage(cmd, "cannot read the %s: %v", name, err)
		}
		return string(data), nil
	}
}

func (a *app) listQueue() *cobra.Command {
	var query engine.QueueQuery
	cmd := &cobra.Command{
		Use: "list", Short: "List the unfinished tasks, and the latest finished ones", Args: noArguments(),
		RunE: a.withRecord(func(ctx context.Context, e record, _ []string) error {
			list, err := e.ListQueue(ctx, query)
			if err != nil {
				return err
			}
			var text strings.Builder
			for _, q := range list.Tasks {
				fmt.Fprintf(&text, "%-9s  %-6s  %s\n", q.State, q.Urgency, q.Line())
			}
			return a.list(list, text.String(), "the queue has no task to list. Add one with: backstay queue add")
		}),
	}
	cmd.Flags().IntVar(&query.Last, "last", 10, "list the last `N` that are done, and as many that are cancelled")
	return a.reporting(cmd)
}

func (a *app) changeQueued(use, short string, change func(record, context.Context, engine.QueueChange) (queue.Task, error)) *cobra.Command {
	var c engine.QueueChange
	cmd := &cobra.Command{
		Use: use, Short: short, Args: takes(1, 1, "one task id"),
		RunE: a.withRecord(func(ctx context.Context, e record, args []string) error {
			c.ID = args[0]
			return a.confirmQueued(change(e, ctx, c))
		}),
	}
	cmd.Flags().StringVarP(&c.Why, "note", "m", "", "`TEXT` that says why, for the record")
	return a.reporting(cmd)
}

func (a *app) confirmQueued(q queue.Task, err error) error {
	if err != nil {
		return err
	}
	return a.confirm(q, strings.TrimSuffix(fmt.Sprintf("%s is %s: %s", q.ID, q.State, q.Remark()), ": ")+".")
}
