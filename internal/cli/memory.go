package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/backstay/backstay/internal/engine"
	"github.com/backstay/backstay/internal/pure/handoff"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/plain"
	"github.com/backstay/backstay/internal/pure/recall"
)

func (a *app) memory() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "memory",
		Short: "Check the agent's memory files, and go back to their versions",
		Long: `MEMORY.md, NOW.md, HEARTBEAT.md, the Markdown under memory/ and contexts/, and the paths
under [memory] in backstay.toml are versioned as they change. At each start, one that is
missing, emptied or binary junk is restored. With no subcommand, this lists them.`,
		Args: takes(0, 0, "a subcommand"), RunE: a.withAgent(a.listMemory),
	}
	one, versioned := takes(1, 1, "one path"), takes(1, 2, "a path, and perhaps a version")
	for _, sub := range []*cobra.Command{
		{Use: "check", Short: "Restore what is missing, emptied or junk now", Args: noArguments(), RunE: a.withAgent(a.checkMemory)},
		{Use: "list", Short: "List the guarded files", Args: noArguments(), RunE: a.withAgent(a.listMemory)},
		{Use: "log PATH", Short: "List a file's versions, newest first", Args: one, RunE: a.withAgent(a.logMemory)},
		{Use: "show PATH [VERSION]", Short: "Print a version, or the last good one", Args: versioned, RunE: a.withAgent(a.showMemory)},
		{Use: "restore PATH [VERSION]", Short: "Put back a version, or the last good one that differs", Args: versioned, RunE: a.withAgent(a.restoreMemory)},
		{
			Use: "forget PATH", Short: "Mark a deletion, an emptying or a shrink as meant", Args: one, RunE: a.withAgent(a.forgetMemory),
			Long: `Mark what has become of a file, or of those under a folder, as meant, so that it is not
restored. If a repair has just brought it back, it is deleted or emptied again. Its
versions are kept. Only a person can run this.`,
		},
	} {
		cmd.AddCommand(a.reporting(sub))
	}
	return a.reporting(cmd)
}

// saveMemory gives the files that have just come under guard their first version.
func saveMemory(ctx context.Context, e *engine.Engine) {
	if err := e.SaveMemory(ctx); err != nil {
		tell(err.Error())
	}
}

func (a *app) checkMemory(ctx context.Context, e *engine.Engine, _ []string) error {
	repairs, err := e.RepairMemory(ctx)
	if err != nil {
		return err
	}
	m, err := e.Memories(ctx)
	if err != nil {
		return err
	}
	repairs = slices.DeleteFunc(repairs, func(n handoff.Memory) bool { return n.Kind != recall.Repaired })
	m.Notices = slices.DeleteFunc(m.Notices, func(n handoff.Memory) bool { return n.Kind == recall.Repaired })
	message := []string{fmt.Sprintf("checked %s, and restored %d.", plain.Count(len(m.Files), "memory file"), len(repairs))}
	for _, n := range slices.Concat(repairs, m.Notices) {
		if message = append(message, n.Text); n.Kind == recall.Unrepaired {
			err = exitCode(model.ExitOwnFailure)
		}
	}
	data := map[string]any{"checked": len(m.Files), "restored": repairs, "notices": m.Notices, "gaps": m.Gaps}
	return cmp.Or(a.confirm(data, strings.Join(append(message, m.Gaps...), "\n")), err)
}

// versionTable gives each version a row, after its label.
func versionTable(labels []string, versions []recall.Version) string {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for i, v := range versions {
		row := []string{plain.Line(labels[i]), v.At.Local().Format(time.DateTime), string(v.State), plain.Size(v.Size)}
		if note := cmp.Or(v.Meant, v.Note); note != "" {
			row = append(row, plain.Line(note))
		}
		fmt.Fprintln(table, strings.Join(row, "\t"))
	}
	_ = table.Flush()
	return text.String()
}

func (a *app) listMemory(ctx context.Context, e *engine.Engine, _ []string) error {
	m, err := e.Memories(ctx)
	if err != nil {
		return err
	}
	var paths, remarks []string
	var versions []recall.Version
	for _, f := range m.Files {
		paths, versions = append(paths, f.Path), append(versions, f.Version)
	}
	for _, n := range m.Notices {
		remarks = append(remarks, n.Text)
	}
	if len(m.Files) == 0 {
		remarks = append(remarks, "there is no memory file yet. Name others than the usual ones with paths under [memory] in backstay.toml.")
	}
	err = a.report(m, versionTable(paths, versions))
	if remarks = append(remarks, m.Gaps...); len(remarks) > 0 && !a.asJSON {
		tell(strings.Join(remarks, "\n"))
	}
	return err
}

func (a *app) logMemory(ctx context.Context, e *engine.Engine, args []string) error {
	versions, err := e.MemoryLog(ctx, args[0])
	if err != nil {
		return err
	}
	numbers := make([]string, len(versions))
	for i, v := range versions {
		numbers[i] = strconv.Itoa(v.Number)
	}
	return a.report(map[string]any{"versions": versions}, versionTable(numbers, versions))
}

// versionArgument is 0 where none was given.
func versionArgument(args []string) (int, error) {
	if len(args) < 2 {
		return 0, nil
	}
	number, err := strconv.Atoi(strings.TrimLeft(strings.TrimSpace(args[1]), "vV#"))
	if err != nil || number < 1 {
		return 0, fmt.Errorf("%q is not the number of a version.\nList them with: %s", args[1], recall.Command("log", args[0], 0))
	}
	return number, nil
}

func (a *app) showMemory(ctx context.Context, e *engine.Engine, args []string) error {
	number, err := versionArgument(args)
	if err != nil {
		return err
	}
	v, data, err := e.MemoryVersion(ctx, args[0], number)
	if err != nil {
		return err
	}
	shown := struct {
		recall.Version
		Text   string `json:"text,omitempty"`
		Base64 []byte `json:"base64,omitempty"`
	}{Version: v, Text: string(data)}
	if !utf8.Valid(data) {
		shown.Text, shown.Base64 = "", data
	}
	if term.IsTerminal(int(os.Stdout.Fd())) {
		return a.report(shown, plain.Lines(strings.ReplaceAll(string(data), "\r\n", "\n")))
	}
	return a.report(shown, string(data))
}

func (a *app) restoreMemory(ctx context.Context, e *engine.Engine, args []string) error {
	number, err := versionArgument(args)
	if err != nil {
		return err
	}
	r, err := e.RestoreMemory(ctx, args[0], number)
	switch name := plain.Line(r.Path); {
	case err != nil:
		return err
	case r.Replaced == 0:
		return a.confirm(r, fmt.Sprintf("%s is already as in version %d.", name, r.Restored))
	default:
		return a.confirm(r, fmt.Sprintf("%s is back at version %d. Take that back with: %s", name, r.Restored, recall.Command("restore", r.Path, r.Replaced)))
	}
}

func (a *app) forgetMemory(ctx context.Context, e *engine.Engine, args []string) error {
	marked, err := e.ForgetMemory(ctx, args[0], operator())
	if err != nil {
		return err
	}
	var message []string
	for _, f := range marked {
		message = append(message, fmt.Sprintf("%s is %s, and is left so. Its versions are kept: %s", plain.Line(f.Path), f.State, recall.Command("log", f.Path, 0)))
	}
	return a.confirm(map[string]any{"files": marked}, strings.Join(message, "\n"))
}
