package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/backstay/backstay/internal/engine"
	"github.com/backstay/backstay/internal/pure/model"
)

// changeTask is a command that changes one task.
func (a *app) changeTask(use, short string, change func(record, context.Context, string) (model.Task, error)) *cobra.Command {
	return a.reporting(&cobra.Command{
		Use: use, Short: short, Args: takes(1, 1, "one task id"),
		RunE: a.withRecord(func(ctx context.Context, e record, args []string) error {
			task, err := change(e, ctx, args[0])
			if err != nil {
				return err
			}
			return a.report(task, "")
		}),
	})
}

func (a *app) setTask() *cobra.Command {
	var c engine.TaskChange
	cmd := a.changeTask("set ID", "Change a task's priority, or what it waits for", func(e record, ctx context.Context, id string) (model.Task, error) {
		if c.Priority == "" && len(c.After)+len(c.NotAfter) == 0 {
			return model.Task{}, errors.New("nothing was given to change.\nGive --priority, --after or --not-after")
		}
		return e.SetTask(ctx, id, c)
	})
	priorityFlag(cmd, &c.Priority)
	cmd.Flags().StringArrayVar(&c.After, "after", nil, "the `ID` of a task that must be done first")
	cmd.Flags().StringArrayVar(&c.NotAfter, "not-after", nil, "the `ID` of a task to wait for no longer")
	return cmd
}

func (a *app) syncTasks(ctx context.Context, e *engine.Engine, _ []string) error {
	synced, err := e.SyncBoard(ctx)
	if err != nil {
		return err
	}
	return a.confirm(synced, fmt.Sprintf("read the board: %d added, %d changed, %d cancelled.", len(synced.Added), len(synced.Changed), len(synced.Cancelled)))
}
