package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/backstay/backstay/internal/engine"
	"github.com/backstay/backstay/internal/pure/model"
)

func (a *app) resolve() *cobra.Command {
	var r engine.Resolution
	cmd := &cobra.Command{
		Use:   "resolve KEY --as confirmed|failed",
		Short: "Settle an unknown action on your word",
		Long: `Say whether an unknown action happened, once you have checked the outside system.
confirmed: it is never run again. failed: it may run again. The record keeps who
said so and why. An agent may do this only with a note, and where the action's rule
has self_resolve.`,
		Example: `  backstay resolve release-v1.4.0 --as confirmed --note "it is on the releases page"`,
		Args:    takes(1, 1, "one key"),
		PreRunE: func(cmd *cobra.Command, _ []string) error {
			if r.As != model.Confirmed && r.As != model.Failed {
				return usage(cmd, "resolve needs --as confirmed if it happened, or --as failed if it did not")
			}
			return nil
		},
		RunE: a.withRecord(func(ctx context.Context, e record, args []string) error {
			r.Key, r.By = args[0], signed(r.By)
			action, err := e.Resolve(ctx, r)
			if err != nil {
				return err
			}
			return a.confirm(action, fmt.Sprintf("%s is %s: %s.", action.Key, action.State, action.Advice))
		}),
	}
	f := cmd.Flags()
	f.StringVar((*string)(&r.As), "as", "", "the `STATE`: confirmed or failed (required)")
	f.StringVarP(&r.Why, "note", "m", "", "`TEXT` on how you know")
	byFlag(cmd, &r.By)
	f.BoolVar(&r.Force, "force", false, "resolve it as failed although one of its processes still lives")
	return a.reporting(cmd)
}
