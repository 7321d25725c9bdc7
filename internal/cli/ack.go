package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/backstay/backstay/internal/pure/handoff"
)

func (a *app) ack() *cobra.Command {
	var named handoff.Ack
	var lost bool
	var why string
	cmd := &cobra.Command{
		Use:   "ack",
		Short: "Show that you have read the brief, or admit that you are lost",
		Long: `With verify = true under [handoff], guarded actions exit 119 after a restart, a compaction
or a handover. This ends that, if it names the first of the brief's current tasks and
each of its unknown actions. Otherwise it exits 119 too, and prints the brief.`,
		Example: `  backstay ack --task t-4kx2m7qa3b --unknown release-v1.4.0
  backstay ack --lost -m "I cannot tell which customer this is for"`,
		Args: noArguments(),
		RunE: a.withRecord(func(ctx context.Context, e record, _ []string) error {
			if lost {
				done, err := e.AdmitLoss(ctx, why)
				if err != nil {
					return err
				}
				return a.confirm(done, "the loss is reported, as "+done.Escalation.ID+". You may go on, but tell the user that you lack your context.")
			}
			done, err := e.Acknowledge(ctx, named)
			if err != nil {
				return err
			}
			if len(done.Cleared) == 0 {
				return a.confirm(done, "that is right, and no acknowledgement was owed.")
			}
			return a.confirm(done, "acknowledged; "+done.Restored)
		}),
	}
	cmd.Flags().StringVar(&named.Task, "task", "", "the `ID` of the current task, if there is one")
	cmd.Flags().StringArrayVar(&named.Unknown, "unknown", nil, "the `KEY` of an unknown action; repeat it for each")
	cmd.Flags().StringArrayVar(&named.Digests, "digest", nil, "the `DIGEST` of a task that was handed over; repeat it for each")
	cmd.Flags().BoolVar(&lost, "lost", false, "admit that you lack your context, which is put before a person")
	cmd.Flags().StringVarP(&why, "note", "m", "", "with --lost, `TEXT` that says what you lack")
	return a.reporting(cmd)
}
