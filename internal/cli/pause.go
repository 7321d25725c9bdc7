package cli

import (
	"cmp"
	"context"
	"strings"

	"github.com/spf13/cobra"
)

// pauseReport is the JSON of pause and resume.
type pauseReport struct {
	Paused  bool `json:"paused"`
	Changed bool `json:"changed"`
}

func (a *app) pause() *cobra.Command {
	var why string
	cmd := &cobra.Command{
		Use:   "pause",
		Short: "Stop the agent from starting any action",
		Long:  "Refuse every new action, and every hooked call that may write, with 118. Actions in flight finish, reading goes on, and a run whose agent exits waits.",
		Args:  noArguments(),
		RunE: a.withRecord(func(ctx context.Context, e record, _ []string) error {
			changed, err := e.Pause(ctx, operator(), why)
			if err != nil {
				return err
			}
			return a.confirm(pauseReport{true, changed}, e.Name()+" is paused. Let it go on with: backstay resume")
		}),
	}
	cmd.Flags().StringVarP(&why, "note", "m", "", "`TEXT` on why")
	return a.reporting(cmd)
}

func (a *app) resume() *cobra.Command {
	return a.reporting(&cobra.Command{
		Use:   "resume [CONVERSATION]",
		Short: "End a pause",
		Long:  "End the agent's pause, and that of each conversation which the loop guard has paused. Name a conversation to let only that one go on.",
		Args:  takes(0, 1, "at most one conversation"),
		RunE: a.withRecord(func(ctx context.Context, e record, args []string) error {
			changed, err := e.Resume(ctx, operator(), strings.Join(args, ""))
			if err != nil {
				return err
			}
			who := cmp.Or(strings.Join(args, ""), e.Name())
			message := who + " was not paused."
			if changed {
				message = who + " may act again."
			}
			return a.confirm(pauseReport{false, changed}, message)
		}),
	})
}
