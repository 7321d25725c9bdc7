package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/backstay/backstay/internal/engine"
	"github.com/backstay/backstay/internal/pure/plain"
	"github.com/backstay/backstay/internal/pure/rewind"
	"github.com/backstay/backstay/internal/pure/shell"
)

func (a *app) rollback() *cobra.Command {
	var r engine.Rollback
	var withTalk bool
	cmd := &cobra.Command{
		Use:   "rollback ID [PATH...]",
		Short: "Put the workspace back as it was at a checkpoint",
		Long: `Save the present, then put the files back: all of them, or the paths named. Nothing is
deleted that has not been saved, and backstay undo takes the rollback back. What has
happened outside stays happened, and is listed. The workspace's own .git is left alone
unless you ask.`,
		Example: "  backstay rollback good\n  backstay rollback c-4kx2 src/parser.go",
		Args:    takes(1, 10_000, "a checkpoint, and any paths"),
		RunE: a.withAgent(func(ctx context.Context, e *engine.Engine, args []string) (err error) {
			if r.Paths, err = a.absolute(args[1:]); err != nil {
				return err
			}
			var done func()
			r.Checkpoint = args[0]
			r.Progress, done = progress("rolling back")
			if withTalk {
				return a.rollbackConversation(ctx, e, r, done)
			}
			moved, err := e.Rollback(ctx, r)
			if done(); err != nil {
				return err
			}
			return a.reportMove(moved, "backstay undo")
		}),
	}
	cmd.Flags().BoolVar(&r.Git, "git", false, "put the workspace's own .git back too: its branches, index and history")
	cmd.Flags().BoolVar(&withTalk, "conversation", false, "also make a conversation that ends at the checkpoint, and show how to resume it")
	return a.reporting(cmd)
}

func (a *app) rollbackConversation(ctx context.Context, e *engine.Engine, r engine.Rollback, done func()) error {
	moved, talk, err := e.RollbackConversation(ctx, r)
	if done(); err != nil {
		return err
	}
	if a.asJSON {
		return a.report(struct {
			engine.Moved
			engine.Resumable
		}{moved, talk}, "")
	}
	moved.Notes = append(moved.Notes, "Resume the conversation from there with: "+plain.Line(talk.Resume))
	return a.reportMove(moved, "backstay undo")
}

// reportMove says what a move changed, what it left, and what it could not take back.
func (a *app) reportMove(m engine.Moved, reverse string) error {
	const mostNamed = 20
	var b strings.Builder
	fmt.Fprintf(&b, "%s: %s changed.", plain.Line(m.What), plain.Count(len(m.Changes), "path"))
	named, inGit := 0, 0
	for _, f := range m.Changes {
		if rewind.InGit(f.Path) {
			inGit++
		} else if named++; named <= mostNamed {
			b.WriteString("\n  " + changeLine(f))
		}
	}
	if named > mostNamed {
		fmt.Fprintf(&b, "\n  and %d more", named-mostNamed)
	}
	if inGit > 0 {
		fmt.Fprintf(&b, "\n  and %d in .git", inGit)
	}
	if len(m.Left) > 0 {
		b.WriteString("\nLeft as they are:" + strings.ReplaceAll(skipLines(m.Left, len(m.Left)), "\n", "\n  "))
	}
	if len(m.Changes) > 0 {
		fmt.Fprintf(&b, "\nHow things were is saved as %s. Take this back with: %s", m.Saved, reverse)
	}
	b.WriteString(effectLines(m))
	for _, note := range m.Notes {
		b.WriteString("\n" + note)
	}
	return a.confirm(m, b.String())
}

func effectLines(m engine.Moved) (text string) {
	if len(m.Effects) > 0 {
		text = "\nThese outside effects still stand:"
	}
	for _, effect := range m.Effects {
		advice := "it has no undo"
		switch {
		case effect.State.Open():
			advice = effect.Advice
		case effect.Undo != "":
			advice = "undo it with: backstay compensate --key " + shell.Join([]string{effect.Key})
		}
		text += "\n  " + effect.Brief() + "\n    " + plain.Line(advice)
	}
	if m.Unguarded > 0 {
		text += fmt.Sprintf("\n%s that no rule guards ran in that time. What was done outside the workspace is not known: backstay log", plain.Count(m.Unguarded, "call"))
	}
	return text
}
