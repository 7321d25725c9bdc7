package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/backstay/backstay/internal/pure/model"
)

func (a *app) step() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "step",
		Short: "Add a step to a task, or record its progress",
		Long:  "Add a step to a task, or record its progress. STEP is a step's number or its text. A repeat changes nothing.",
		Args:  takes(0, 0, "add, start or done"),
		RunE:  func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(
		a.moveStep("add TEXT", "Add a step at the end and print its number", model.StepPending),
		a.moveStep("start STEP", "Record that a step is under way", model.StepStarted),
		a.moveStep("done STEP", "Record that a step is finished", model.StepDone),
	)
	return cmd
}

func (a *app) moveStep(use, short string, to model.StepState) *cobra.Command {
	var id, result string
	cmd := &cobra.Command{
		Use: use, Short: short, Args: takes(1, 1, "one step, in quotes"),
		RunE: a.withRecord(func(ctx context.Context, e record, args []string) error {
			at, err := e.StepTask(ctx, id, model.Step{Text: args[0], State: to, Result: result})
			switch {
			case err != nil:
				return err
			case to == model.StepPending:
				return a.report(at, fmt.Sprintln(at.Step.Number))
			case at.Step.State != to:
				return a.confirm(at, fmt.Sprintf("step %d is done already.", at.Step.Number))
			}
			return a.report(at, "")
		}),
	}
	cmd.Flags().StringVar(&id, "task", "", "the `ID` of its task (default: the run's, or the only one that fits)")
	if to == model.StepDone {
		cmd.Flags().StringVar(&result, "result", "", "a short `TEXT` that says what came of it")
	}
	return a.reporting(cmd)
}
