package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/backstay/backstay/internal/engine"
	"github.com/backstay/backstay/internal/pure/handoff"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/plain"
)

func (a *app) stageCommit() *cobra.Command {
	var c engine.Commit
	cmd := &cobra.Command{
		Use:   "commit ID",
		Short: "Merge a stage's files, then run its held actions",
		Long: `Merge the stage's files into the workspace as it is now, and then run its held actions in
order, each as backstay do would. Conflicts make the exit code 1, and no action runs until
they are settled. It stops at the first action that is not confirmed, and exits as that did.
Repeat it to go on: nothing is done twice.`,
		Args: takes(1, 1, "one stage"),
		RunE: a.withAgent(func(ctx context.Context, e *engine.Engine, args []string) error {
			c.ID, c.By, c.Streams = args[0], operator(), a.besideJSON()
			return a.commitStage(ctx, e, c)
		}),
	}
	cmd.Flags().BoolVar(&c.Resolved, "resolved", false, "the conflicts are settled, so go on to the held actions")
	cmd.Flags().IntSliceVar(&c.Skip, "skip", nil, "do not run the held actions with these `NUMBERS`, such as 2,3")
	waitFlag(cmd, &c.Wait)
	return a.reporting(cmd)
}

func (a *app) commitStage(ctx context.Context, e *engine.Engine, c engine.Commit) error {
	done, err := e.CommitStage(ctx, c)
	if done.ID == "" {
		return err
	}
	return cmp.Or(a.confirm(done, commitLines(done)), commitOutcome(done, err))
}

func commitLines(done engine.Committed) string {
	text := fmt.Sprintf("%s is %s.", done.ID, done.State)
	if m := done.Moved; m != nil && len(m.Changes) > 0 {
		text += fmt.Sprintf(" %s changed in the workspace; how it was is saved as %s.", plain.Count(len(m.Changes), "path"), m.Saved)
	}
	if done.State.Closed() {
		text += unsavedLines(done.Stage)
	}
	for _, h := range done.Held {
		text += "\n" + handoff.HeldLine(h, 200)
	}
	if text += unsettledLines(done.Stage); done.State == model.StageMerged {
		text += "\n" + handoff.StageOf(done.Stage, done.Held).Next
	}
	return text
}

func commitOutcome(done engine.Committed, err error) error {
	if _, worded := errors.AsType[*model.Refusal](err); errors.Is(err, engine.ErrConflicts) {
		if worded {
			tell(err.Error())
		}
		return exitConflicts
	}
	if err == nil {
		return nil
	}
	return finish(done.Last, err, false)
}

func (a *app) stageDiscard() *cobra.Command {
	return a.reporting(&cobra.Command{
		Use: "discard ID", Short: "Close a stage without its files or its held actions", Args: takes(1, 1, "one stage"),
		Long: "Close a stage. Its held actions never run, and its files stay in a checkpoint.",
		RunE: a.withAgent(a.discardStage),
	})
}

func (a *app) discardStage(ctx context.Context, e *engine.Engine, args []string) error {
	s, err := e.DiscardStage(ctx, args[0], operator())
	if err != nil {
		return err
	}
	text := fmt.Sprintf("%s is discarded, and no more of it will run. Get its files back with: backstay fork %s", s.ID, cmp.Or(s.Result, s.Base))
	if s.Saved != "" {
		text += "\nIts files were merged already, and stay. To take them out: backstay rollback " + s.Saved
	}
	return a.confirm(s, text+unsavedLines(s.Stage))
}
