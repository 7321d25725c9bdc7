package cli

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/backstay/backstay/internal/pure/handoff"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/plain"
)

func (a *app) note() *cobra.Command {
	var n model.Note
	kinds := map[model.NoteKind]*bool{}
	cmd := &cobra.Command{
		Use:   "note TEXT",
		Short: "Keep a decision, a fact or a constraint for the brief",
		Example: `  backstay note --decision "Use the v2 API" --because "v1 drops attachments"
  backstay note --fact "The old bucket is still read" --source "billing/cron.py:40"
  backstay note --constraint "Never delete mail without asking"`,
		Args: takes(1, 1, "one text, in quotes"),
	}
	cmd.RunE = a.withRecord(func(ctx context.Context, e record, args []string) error {
		for kind, set := range kinds {
			if *set {
				n.Kind = kind
			}
		}
		n.Text = args[0]
		added, err := e.AddNote(ctx, n)
		if err != nil {
			return err
		}
		if added.Conflict != "" {
			return a.confirm(added, added.Name()+" is kept, but "+added.Conflict+".")
		}
		return a.confirm(added, added.Name()+" is kept.")
	})
	kinds[model.Decision] = cmd.Flags().Bool("decision", false, "TEXT is a decision")
	cmd.Flags().StringVar(&n.Reason, "because", "", "the `REASON` for it")
	kinds[model.Fact] = cmd.Flags().Bool("fact", false, "TEXT is a fact")
	cmd.Flags().StringVar(&n.Source, "source", "", "`WHERE` it was found")
	kinds[model.Constraint] = cmd.Flags().Bool("constraint", false, "TEXT is a rule that every brief repeats word for word")
	cmd.Flags().StringVar(&n.Task, "task", "", "the `ID` of its task (default: the current one, or none for a constraint)")
	cmd.MarkFlagsMutuallyExclusive("decision", "fact", "constraint")
	weightFlags(cmd, &n.Weight)
	cmd.AddCommand(a.listNotes(),
		a.changeNote("pin", "Make something that the user said hold in every conversation", "now holds in every conversation", record.PinNote),
		a.changeNote("withdraw", "Take a note, or something that the user said, out of the brief", "is withdrawn", record.WithdrawNote))
	return a.reporting(cmd)
}

func (a *app) listNotes() *cobra.Command {
	last := 50
	cmd := &cobra.Command{
		Use: "list", Short: "List the constraints, the latest notes and what the user has said", Args: noArguments(),
		RunE: a.withRecord(func(ctx context.Context, e record, _ []string) error {
			notes, err := e.Notes(ctx, last)
			if err != nil {
				return err
			}
			var text strings.Builder
			for _, n := range slices.Backward(notes) {
				fmt.Fprintln(&text, handoff.InstructionLine(n))
			}
			return a.list(map[string][]handoff.Instruction{"notes": notes}, text.String(), "there is no note. Add one with: backstay note")
		}),
	}
	cmd.Flags().IntVar(&last, "last", last, "show the last `N` notes, beside every constraint")
	return a.reporting(cmd)
}

func (a *app) changeNote(name, short, outcome string, change func(record, context.Context, int64) (model.Note, error)) *cobra.Command {
	cmd := &cobra.Command{Use: name + " ID", Short: short, Args: takes(1, 1, "one note's number")}
	cmd.RunE = a.withRecord(func(ctx context.Context, e record, args []string) error {
		id, err := strconv.ParseInt(strings.TrimSpace(strings.TrimPrefix(args[0], "note")), 10, 64)
		if err != nil {
			return usage(cmd, "%q is not a note's number, as backstay note list shows them", plain.Clip(args[0], 40))
		}
		n, err := change(e, ctx, id)
		if err != nil {
			return err
		}
		return a.confirm(n, fmt.Sprintf("%s %s: %s", n.Name(), outcome, plain.Short(n.Text, 300)))
	})
	return a.reporting(cmd)
}
