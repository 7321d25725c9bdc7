package cli

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/backstay/backstay/internal/engine"
	"github.com/backstay/backstay/internal/pure/plain"
)

func (a *app) restore() *cobra.Command {
	var r engine.Restoring
	var stopped, closeGap bool
	cmd := &cobra.Command{
		Use:   "restore --from PLACE --key-file FILE",
		Short: "Bring an agent back from a backup",
		Long: `Put the files of a backup in a folder, after saving what is there. If this state folder
has the agent, its ledger stays. If not, the ledger comes back too, on your word that the
old instance is stopped. Its grants are then void, and the time since the backup is a gap:
an action that is not shown confirmed is probed before it runs, and waits for a person if
no probe can tell. If it is cut off, repeat it.`,
		Example: "  backstay restore --from /mnt/backups --key-file backup.key --to ~/releaser\n  backstay restore --close-gap",
		Args:    takes(0, 0, "no arguments; name the backups with --from"),
		RunE: func(cmd *cobra.Command, args []string) error {
			switch r.By = signed(r.By); {
			case closeGap && (r.Key != "" || r.Path != ""):
				return usage(cmd, "--close-gap goes alone, once the restore is done and you have checked the outside systems")
			case closeGap:
				return a.withAgent(func(ctx context.Context, e *engine.Engine, _ []string) error { return a.closeGap(ctx, e, r.By) })(cmd, args)
			case r.Key == "":
				return usage(cmd, "restore needs --key-file, the file that opens the backup")
			}
			var done func()
			r.Shelf, r.Key, r.To = a.shelf(r.Shelf), a.typedPath(r.Key), a.typedPath(r.To)
			r.Stopped = func(agent string, age time.Duration) bool { return stopped || a.askStopped(agent, age) }
			r.Progress, done = progress("restoring")
			restored, err := engine.Restore(cmd.Context(), a.options(), r)
			if done(); err != nil {
				return err
			}
			return a.confirm(restored, restoredText(restored))
		},
	}
	shelfFlags(cmd, "from", &r.Shelf)
	f := cmd.Flags()
	f.StringVar(&r.Key, "key-file", "", "the `FILE` of the key")
	f.StringVar(&r.To, "to", "", "the `DIR` for the files (default: the agent's workspace here, or else the current folder)")
	f.StringVar(&r.ID, "backup", "", "the backup's `ID` (default: the newest)")
	f.BoolVar(&stopped, "old-instance-stopped", false, "give your word that the instance which made the backup is stopped for good")
	f.BoolVar(&closeGap, "close-gap", false, "give your word that nothing was done after the backup but what is now on record")
	byFlag(cmd, &r.By)
	return a.reporting(cmd)
}

func (a *app) askStopped(agent string, age time.Duration) bool {
	if a.asJSON || !term.IsTerminal(int(os.Stdin.Fd())) {
		return false
	}
	fmt.Fprintf(os.Stderr, "backstay: this backup of %s is %s old. Is the instance that made it stopped for good? [y/N] ", agent, plain.Span(age))
	answer, _ := bufio.NewReader(os.Stdin).ReadString('\n')
	answer = strings.ToLower(strings.TrimSpace(answer))
	return answer == "y" || answer == "yes"
}

func restoredText(r engine.Restored) string {
	files := r.Files
	text := fmt.Sprintf("restored %s from %s, which is %s old.", r.Agent, r.Backup, plain.Span(max(time.Since(r.At), 0)))
	if r.Folder != "" {
		text += fmt.Sprintf("\n%s changed in %s. How it was is saved as %s.", plain.Count(len(files.Changes), "path"), r.Folder, files.Saved)
	}
	if len(files.Left) > 0 {
		text += "\nNot restored:" + strings.ReplaceAll(skipLines(files.Left, len(files.Left)), "\n", "\n  ")
	}
	for _, note := range files.Notes {
		text += "\n" + note
	}
	if r.LedgerKept {
		return text + "\nThe ledger here already holds all of the backup's, and was kept." + effectLines(files)
	}
	return text + fmt.Sprintf("\nThe epoch is now %d, %s void, and %s held.\n"+
		"A gap is open: an action that is not shown confirmed is probed before it runs, and waits for you if no probe can tell.\n"+
		"Once you know what was done after the backup: backstay restore --close-gap", r.Epoch, plain.Count(r.VoidedGrants, "grant is", "grants are"), plain.Count(r.HeldMessages, "queued notification is", "queued notifications are"))
}

func (a *app) closeGap(ctx context.Context, e *engine.Engine, by string) error {
	closed, err := e.CloseGap(ctx, by)
	if err != nil {
		return err
	}
	text := "the gap is closed, so actions run unprobed again."
	if len(closed.Released) > 0 {
		text += "\nOn your word these did not happen, and may run: " + plain.Short(strings.Join(closed.Released, ", "), 2000)
	}
	if closed.Messages > 0 {
		text += fmt.Sprintf("\n%s queued again.", plain.Count(closed.Messages, "held notification is", "held notifications are"))
	}
	return a.confirm(closed, text)
}
