package cli

import (
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/backstay/backstay/internal/engine"
	"github.com/backstay/backstay/internal/pure/handoff"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/plain"
	"github.com/backstay/backstay/internal/pure/rewind"
	"github.com/backstay/backstay/internal/pure/shell"
)

func (a *app) stageList() *cobra.Command {
	var all bool
	cmd := &cobra.Command{
		Use: "list", Short: "List the stages that are neither committed nor discarded", Args: noArguments(),
		RunE: a.withAgent(func(ctx context.Context, e *engine.Engine, _ []string) error {
			stages, err := e.Stages(ctx, all)
			if err != nil {
				return err
			}
			var b strings.Builder
			table := tabwriter.NewWriter(&b, 0, 0, 2, ' ', 0)
			for _, s := range stages {
				fmt.Fprintf(table, "%s\t%s\t%s ago\t%d changed\t%d held\t%s\n", s.ID, s.State, plain.Span(time.Since(s.At)), s.Changed, len(s.Held), plain.Short(s.Command, 60))
			}
			_ = table.Flush()
			return a.list(map[string][]engine.Staged{"stages": stages}, b.String(), "no stage is open. Make one with: backstay stage -- COMMAND")
		}),
	}
	cmd.Flags().BoolVar(&all, "all", false, "list the closed ones too")
	return a.reporting(cmd)
}

func (a *app) stageShow() *cobra.Command {
	var stat bool
	cmd := &cobra.Command{
		Use: "show ID", Short: "Show a stage's held actions, and its changes as a patch", Args: takes(1, 1, "one stage"),
		RunE: a.withAgent(func(ctx context.Context, e *engine.Engine, args []string) error {
			return a.showStage(ctx, e, args[0], !stat)
		}),
	}
	cmd.Flags().BoolVar(&stat, "stat", false, "list the paths, with no patch")
	return a.reporting(cmd)
}

func (a *app) showStage(ctx context.Context, e *engine.Engine, ref string, patch bool) error {
	s, err := e.FindStage(ctx, ref)
	if err != nil {
		return err
	}
	r, err := reportOf(ctx, e, s, patch)
	if err != nil {
		return err
	}
	text := r.summary(len(r.Changes))
	if s.State == model.StageOpen {
		text += "\nNext: backstay stage commit|discard " + s.ID
	} else if !s.State.Closed() {
		text += "\n" + handoff.StageOf(s.Stage, s.Held).Next
	}
	if err := a.report(r, text+"\n"); err != nil || a.asJSON {
		return err
	}
	return a.showChanges(func(visit func(engine.FileChange) error) (err error) {
		for i := 0; i < len(r.Changes) && err == nil; i++ {
			if r.Changes[i].Patch != "" {
				err = visit(r.Changes[i])
			}
		}
		return err
	})
}

// stageReport is what a review is based on.
type stageReport struct {
	engine.Staged
	Changes []engine.FileChange `json:"changes"`
}

func reportOf(ctx context.Context, e *engine.Engine, s engine.Staged, patch bool) (stageReport, error) {
	r := stageReport{s, []engine.FileChange{}}
	if s.Result == "" {
		return r, nil
	}
	err := e.Diff(ctx, engine.Comparison{From: s.Base, To: s.Result, Git: true, Patch: patch}, func(f engine.FileChange) error {
		if gitData(f.Path) {
			f.Patch = ""
		}
		r.Changes = append(r.Changes, f)
		return nil
	})
	if err != nil && s.State.Closed() {
		return r, nil // its checkpoints have expired
	}
	return r, err
}

// gitData leaves out the repository's hooks and settings: a commit brings those in, and they run code.
func gitData(path string) bool {
	return rewind.InGit(path) && path != ".git/config" && !rewind.Under(path, ".git/hooks")
}

func (r stageReport) summary(mostNamed int) string {
	var b strings.Builder
	fmt.Fprintf(&b, "%s (%s, %s): `%s` %s", r.ID, r.State, r.Isolation, plain.Short(r.Command, 200), plain.Line(r.Outcome))
	if c := r.Check; c != nil {
		fmt.Fprintf(&b, "\nIts check `%s` %s.", plain.Short(c.Command, 200), plain.Line(c.Outcome))
	}
	files := slices.DeleteFunc(slices.Clone(r.Changes), func(f engine.FileChange) bool { return gitData(f.Path) })
	fmt.Fprintf(&b, "\n%s changed", plain.Count(len(r.Changes), "path"))
	for _, f := range files[:min(len(files), mostNamed)] {
		b.WriteString("\n  " + changeLine(f))
	}
	if len(files) > mostNamed {
		fmt.Fprintf(&b, "\n  and %d more", len(files)-mostNamed)
	}
	if inGit := len(r.Changes) - len(files); inGit > 0 {
		fmt.Fprintf(&b, "\n  and %d in .git", inGit)
	}
	b.WriteString(unsavedLines(r.Stage))
	if len(r.Shared) > 0 {
		fmt.Fprintf(&b, "\nShared state written: %q", r.Shared)
	}
	fmt.Fprintf(&b, "\n%s held", plain.Count(len(r.Held), "action"))
	for _, h := range r.Held {
		b.WriteString("\n  " + handoff.HeldLine(h, model.MaxTextBytes) + replayLines(h.Replay, r.Folder))
	}
	return b.String() + unsettledLines(r.Stage)
}

// replayLines shows all else that a commit would run, or run it with.
func replayLines(r *model.Replay, workspace string) (text string) {
	if r == nil {
		return ""
	}
	var variables []string
	for _, name := range slices.Sorted(maps.Keys(r.Setting.Env)) {
		if value := r.Setting.Env[name]; value != os.Getenv(name) {
			variables = append(variables, name+"="+value)
		}
	}
	dir := strings.TrimPrefix(r.Setting.Dir+"/", workspace+"/")
	for _, row := range [][2]string{{"in", dir}, {"with", shell.Join(variables)}, {"probe", r.Probe}, {"fence", r.Fence}, {"undo", r.Undo}, {"undo probe", r.UndoProbe}} {
		if row[1] != "" {
			text += "\n     " + row[0] + " " + plain.Exact(row[1])
		}
	}
	return text
}

func unsavedLines(s model.Stage) string {
	if len(s.Unsaved) == 0 {
		return ""
	}
	return "\nChanged in the view, and in no checkpoint:" + indented(s.Unsaved)
}

func unsettledLines(s model.Stage) (text string) {
	if len(s.Conflicts) > 0 {
		text += "\n" + conflictLines(s.Conflicts)
	}
	if len(s.Unmerged) > 0 {
		text += "\nNot merged:" + indented(s.Unmerged)
	}
	return text
}
