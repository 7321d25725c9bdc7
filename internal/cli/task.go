package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/backstay/backstay/internal/engine"
	"github.com/backstay/backstay/internal/pure/agenda"
	"github.com/backstay/backstay/internal/pure/handoff"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/shell"
)

func (a *app) task() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "task",
		Short: "Keep tasks, with their order and their steps",
		Args:  takes(0, 0, "add, list, next, show, start, step, set, done, cancel, hand or sync"),
		RunE:  func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(a.addTask(), a.reporting(&cobra.Command{
		Use: "list", Short: "List the open tasks in their order", Args: noArguments(), RunE: a.withRecord(a.listTasks),
	}), a.reporting(&cobra.Command{
		Use: "show ID", Short: "Show a task's constraints, steps and notes, and what has worked in it", Args: takes(1, 1, "one task id"), RunE: a.withRecord(a.showTask),
	}), a.doneTask())
	cmd.AddCommand(a.reporting(&cobra.Command{
		Use: "next", Short: "Print the current task and its next step", Args: noArguments(), RunE: a.withRecord(a.nextTask),
	}), a.reporting(&cobra.Command{
		Use: "sync", Short: "Read the outside board", Args: noArguments(), RunE: a.withAgent(a.syncTasks),
	}), a.step(), a.setTask(), a.handTask(),
		a.changeTask("start ID", "Take a task up", record.StartTask),
		a.changeTask("cancel ID", "End a task that is no longer wanted, with those under it", record.CancelTask))
	return cmd
}

func (a *app) addTask() *cobra.Command {
	var asked engine.NewTask
	cmd := &cobra.Command{
		Use:     "add GOAL",
		Short:   "Add a task and print its id",
		Example: `  backstay task add "Check the fix" --parent t-4kx2m7qa3b --scope 'deploy:preview-*' --scope comment`,
		Args:    takes(1, 1, "one goal, in quotes"),
		RunE: a.withRecord(func(ctx context.Context, e record, args []string) error {
			asked.Goal = args[0]
			task, err := e.AddTask(ctx, asked)
			if err != nil {
				return err
			}
			return a.report(task, task.ID+"\n")
		}),
	}
	cmd.Flags().StringVar(&asked.Parent, "parent", "", "the `ID` of the task above it (default: the run's)")
	cmd.Flags().StringArrayVar(&asked.Scope, "scope", nil, "an `ACTION[:TARGET]` that it may make, where * is any text; repeat it for each")
	cmd.Flags().StringVar(&asked.ID, "id", "", "an `ID` of your own, so that a repeat adds no twin")
	cmd.Flags().StringArrayVar(&asked.Constraints, "constraint", nil, "a `TEXT` that holds while it is open; repeat it for each")
	cmd.Flags().StringArrayVar(&asked.After, "after", nil, "the `ID` of a task that must be done first; repeat it for each")
	cmd.Flags().StringArrayVar(&asked.Steps, "step", nil, "the `TEXT` of a step; repeat it for each, in order")
	weightFlags(cmd, &asked.Weight)
	return a.reporting(cmd)
}

func (a *app) showTask(ctx context.Context, e record, args []string) error {
	report, err := e.ShowTask(ctx, args[0])
	if err != nil {
		return err
	}
	return a.report(report, report.Text())
}

func (a *app) doneTask() *cobra.Command {
	var partial bool
	cmd := &cobra.Command{
		Use: "done ID", Short: "Finish a task", Args: takes(1, 1, "one task id"),
		Long: "Finish a task. An agent is refused while an action of the task has failed (118) or is unknown (120).",
		RunE: a.withRecord(func(ctx context.Context, e record, args []string) error {
			return a.finishTask(ctx, e, args, partial)
		}),
	}
	cmd.Flags().BoolVar(&partial, "partial", false, "end it as half done if an action has failed or is unknown")
	return a.reporting(cmd)
}

func (a *app) finishTask(ctx context.Context, e record, args []string, partial bool) error {
	report, err := e.FinishTask(ctx, args[0], partial)
	if err != nil {
		return err
	}
	if report.Task.Status == model.TaskCancelled && !a.asJSON {
		tell(args[0] + " was cancelled, and stays so.")
	}
	if number, _, left := report.Task.NextStep(); left && report.Task.Status == model.TaskDone && !a.asJSON {
		tell(fmt.Sprintf("%s is done, though its step %d was not marked so.", args[0], number))
	}
	if report.Task.Status == model.TaskPartial && !a.asJSON {
		news := args[0] + " has ended half done: " + report.Summary() + "."
		if slices.ContainsFunc(report.Steps, func(s handoff.Step) bool { return s.Undo != "" }) {
			news += "\nTake it up again with backstay task start, or undo it with: backstay compensate --task " + shell.Join(args)
		}
		tell(news)
	}
	return a.report(report, "")
}

func (a *app) listTasks(ctx context.Context, e record, _ []string) error {
	tasks, err := e.Tasks(ctx)
	if err != nil {
		return err
	}
	var text strings.Builder
	for _, task := range tasks.Tasks {
		fmt.Fprintln(&text, handoff.ItemLine(task))
	}
	if tasks.Board != "" && !a.asJSON {
		tell(tasks.Board)
	}
	return a.list(tasks, text.String(), "there is no task to list. Add one with: backstay task add")
}

func (a *app) nextTask(ctx context.Context, e record, _ []string) error {
	at, err := e.NextTask(ctx)
	switch {
	case err != nil:
		return err
	case at.Task == nil:
		return a.confirm(at, "no task is ready.")
	}
	return a.report(at, strings.TrimSpace(handoff.ItemLine(agenda.Item{Task: *at.Task})+"\n"+handoff.NextStepLine(at.Task.Plan))+"\n")
}
