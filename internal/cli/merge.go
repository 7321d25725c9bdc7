package cli

import (
	"cmp"
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/backstay/backstay/internal/engine"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/plain"
)

// exitConflicts is the exit code of a merge that leaves a person something to settle.
const exitConflicts exitCode = 1

func (a *app) merge() *cobra.Command {
	var m engine.Merging
	cmd := &cobra.Command{
		Use:   "merge NAME",
		Short: "Bring a fork's changes into this workspace",
		Long: `Save the present, then merge what a fork has changed since it was made or last merged: by
path and, in text, by line. A conflict keeps both versions, between markers or side by side,
and makes the exit code 1. The workspace's own .git is not merged. backstay undo takes the
merge back.`,
		Args: takes(1, 1, "one fork"),
		RunE: a.withAgent(func(ctx context.Context, e *engine.Engine, args []string) error {
			var done func()
			m.Name = args[0]
			m.Progress, done = progress("merging")
			merged, err := e.Merge(ctx, m)
			if done(); err != nil {
				return err
			}
			return a.reportMerge(merged)
		}),
	}
	cmd.Flags().BoolVar(&m.DryRun, "dry-run", false, "say what would change and conflict, and change nothing")
	return a.reporting(cmd)
}

// reportMerge is reportMove with the conflicts, and ends the command with 1 if there are any.
func (a *app) reportMerge(m engine.Merged) (outcome error) {
	if len(m.Conflicts) > 0 {
		outcome = exitConflicts
	}
	if a.asJSON {
		return cmp.Or(a.report(m, ""), outcome)
	}
	if len(m.Conflicts) > 0 {
		m.Notes = append([]string{conflictLines(m.Conflicts)}, m.Notes...)
	}
	if !m.DryRun {
		return cmp.Or(a.reportMove(m.Moved, "backstay undo"), outcome)
	}
	message := fmt.Sprintf("%s would change %s. Nothing was changed.", m.What, plain.Count(len(m.Changes), "path"))
	for _, f := range m.Changes {
		message += "\n  " + changeLine(f)
	}
	if len(m.Left) > 0 {
		message += "\nLeft as they are:" + indented(m.Left)
	}
	for _, note := range m.Notes {
		message += "\n" + note
	}
	return cmp.Or(a.confirm(m, message), outcome)
}

// conflictLines names every conflict, as a later merge does not show them again.
func conflictLines(conflicts []model.Conflict) string {
	text := fmt.Sprintf("%s to settle:", plain.Count(len(conflicts), "conflict"))
	for _, c := range conflicts {
		how := map[model.ConflictKind]string{
			model.ConflictLines:        "both changed the same lines; see the markers in it",
			model.ConflictContent:      "both changed it, and it cannot be merged by line",
			model.ConflictDeletedHere:  "deleted here and changed there; that version is put back",
			model.ConflictDeletedThere: "changed here and deleted there; it stays",
			model.ConflictMode:         "each gave it another mode; it keeps the one that it has here",
			model.ConflictLink:         "each made the link point elsewhere",
			model.ConflictType:         "each has another kind of thing there",
		}[c.Kind]
		if c.Beside != "" {
			how += "; the other version is " + c.Beside
		}
		text += "\n  " + plain.Line(c.Path+": "+how)
	}
	return text
}
