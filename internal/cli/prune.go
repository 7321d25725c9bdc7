package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/backstay/backstay/internal/engine"
	"github.com/backstay/backstay/internal/pure/plain"
)

func (a *app) pruneRecord() *cobra.Command {
	return a.reporting(&cobra.Command{
		Use:   "prune",
		Short: "Drop the old detail of what is settled, and keep every key",
		Long:  "Apply keep under [retention] now, as a run does every hour. It cannot be undone, and is for a person only.",
		Args:  noArguments(),
		RunE: a.withAgent(func(ctx context.Context, e *engine.Engine, _ []string) error {
			all := engine.RecordPruned{More: true}
			for all.More {
				batch, err := e.PruneRecord(ctx)
				if err != nil {
					return err
				}
				all.Add(batch)
			}
			return a.confirm(all, fmt.Sprintf("dropped %s, %s, %s and %s of output. Every key is kept.",
				plain.Count(all.Events, "event"), plain.Count(all.Watched, "watched call"), plain.Count(all.Questions, "question"), plain.Size(all.OutputBytes)))
		}),
	})
}
