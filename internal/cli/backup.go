package cli

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/backstay/backstay/internal/engine"
	"github.com/backstay/backstay/internal/pure/config"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/plain"
)

func (a *app) backup() *cobra.Command {
	var b engine.BackingUp
	cmd := &cobra.Command{
		Use:   "backup",
		Short: "Send the record and the workspace to a folder or a bucket, encrypted",
		Long: `Take a checkpoint, and send the agent's whole record and its checkpoints to the place
set under [backup]. Only what has changed is sent, the agent is not held up, and the key
is not needed. backstay run does this at intervals. Begin with: backstay backup keygen FILE`,
		Example: "  backstay backup\n  backstay backup --to /mnt/backups --recipient age1…",
		Args:    takes(0, 0, "a subcommand, or a place with --to"),
		RunE: a.withAgent(func(ctx context.Context, e *engine.Engine, _ []string) error {
			var done func()
			b.Shelf = a.shelf(b.Shelf)
			b.Progress, done = progress("backing up")
			made, err := e.Backup(ctx, b)
			if done(); err != nil {
				return err
			}
			if c := made.Checkpoint; c != nil && c.SkippedCount > 0 {
				tell("not in the backup:" + skipLines(c.Skipped, c.SkippedCount))
			}
			for _, warning := range made.Warnings {
				tell(warning)
			}
			if !a.asJSON && made.Host != "" {
				tell("it holds the state of " + made.Host + " too, with its credentials.")
			}
			if !a.asJSON {
				tell(fmt.Sprintf("backed up to %s: %s, of which %s is new.", made.Destination, plain.Size(made.Bytes), plain.Size(min(made.Uploaded, made.Bytes))))
			}
			return a.report(made, made.ID+"\n")
		}),
	}
	shelfFlags(cmd, "to", &b.Shelf)
	cmd.Flags().StringArrayVar(&b.Recipients, "recipient", nil, "encrypt to this age `RECIPIENT` in place of the pinned ones; may be repeated")
	cmd.AddCommand(a.backupKeygen(), a.listBackups(), a.verifyBackups())
	return a.reporting(cmd)
}

func shelfFlags(cmd *cobra.Command, name string, s *engine.Shelf) {
	f := cmd.Flags()
	f.StringVar(&s.Path, name, "", "the `PLACE` of the backups: a folder, or s3://BUCKET/PREFIX")
	f.StringVar(&s.Endpoint, "endpoint", "", "the `URL` of the S3 service")
	f.StringVar(&s.Region, "region", "", "the bucket's `REGION`")
	f.StringVar(&s.CredentialsFile, "credentials", "", "an AWS credentials `FILE`, in place of the variables")
}

// shelf reads the paths in flags from the caller's folder, where those of the table are the workspace's.
func (a *app) shelf(s engine.Shelf) engine.Shelf {
	if !strings.Contains(s.Path, "://") && !strings.HasPrefix(s.Path, "s3:") {
		s.Path = a.typedPath(s.Path)
	}
	s.CredentialsFile = a.typedPath(s.CredentialsFile)
	return s
}

// typedPath also reads the ~ that a shell leaves in --flag=~/path.
func (a *app) typedPath(path string) string {
	if rest, inHome := strings.CutPrefix(path, "~/"); inHome && os.Getenv("HOME") != "" {
		return filepath.Join(os.Getenv("HOME"), rest)
	}
	if path != "" && !filepath.IsAbs(path) {
		path, _ = filepath.Abs(filepath.Join(a.dir, path))
	}
	return path
}

func (a *app) backupKeygen() *cobra.Command {
	return a.reporting(&cobra.Command{
		Use:   "keygen FILE",
		Short: "Make a key for backups, and print its public recipient",
		Long:  "Write a new age key to a file that does not exist yet. Backups are made with the recipient alone, so keep the file elsewhere.",
		Args:  takes(1, 1, "the file to write the key to"),
		RunE: func(_ *cobra.Command, args []string) error {
			file := a.typedPath(args[0])
			recipient, err := engine.NewBackupKey(file)
			if err != nil {
				return err
			}
			tell(fmt.Sprintf("wrote the key to %s. Keep it elsewhere, off this machine: no backup can be read without it, and none needs it to be made.\n"+
				"Add this to %s, and run backstay apply:\n[backup]\nto         = \"/mnt/backups\"\nrecipients = [%q]", file, config.FileName, recipient))
			return a.report(struct {
				File      string `json:"file"`
				Recipient string `json:"recipient"`
			}{file, recipient}, recipient+"\n")
		},
	})
}

func (a *app) listBackups() *cobra.Command {
	var in engine.Inspection
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List the backups, newest first",
		Long:  "List the backups, and say if any lacks an object. It needs no key, and with --from no agent.",
		Args:  noArguments(),
		RunE:  func(cmd *cobra.Command, _ []string) error { return a.inspect(cmd.Context(), in) },
	}
	shelfFlags(cmd, "from", &in.Shelf)
	return a.reporting(cmd)
}

func (a *app) verifyBackups() *cobra.Command {
	in := engine.Inspection{Read: true}
	cmd := &cobra.Command{
		Use:   "verify [ID]",
		Short: "Read the backups back, and name what is damaged",
		Long: `Check every stored byte against its hash. With --key-file, also restore the newest backup, or
the one named, in a scratch folder, and check its hash chain and every file. It exits 125
if anything is damaged.`,
		Args: takes(0, 1, "at most one backup"),
		RunE: func(cmd *cobra.Command, args []string) error {
			in.ID, in.Key = strings.Join(args, ""), a.typedPath(in.Key)
			// The scratch folder holds the backup in the clear, so an interrupt must get to remove it.
			ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
			defer stop()
			return a.inspect(ctx, in)
		},
	}
	shelfFlags(cmd, "from", &in.Shelf)
	cmd.Flags().StringVar(&in.Key, "key-file", "", "the `FILE` of the key")
	return a.reporting(cmd)
}

func (a *app) inspect(ctx context.Context, in engine.Inspection) error {
	var done func()
	in.Shelf = a.shelf(in.Shelf)
	in.Progress, done = progress("verifying")
	found, err := engine.InspectBackups(ctx, a.options(), in)
	if done(); err != nil {
		return err
	}
	if err := a.report(found, backupLines(found, in.Read)); err != nil {
		return err
	}
	switch {
	case len(found.Backups) == 0:
		tell("there is no backup in " + found.Destination + ". Make one with: backstay backup")
	case !found.OK && in.Read:
		tell("do not rely on a damaged one. Where the agent is, the next backup stores afresh what was lost: backstay backup")
		return exitCode(model.ExitOwnFailure)
	case in.Read && in.Key == "" && !a.asJSON:
		tell("every object matches its hash. To check that a backup restores, add --key-file.")
	}
	return nil
}

func backupLines(found engine.Inspected, read bool) string {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, b := range found.Backups {
		state := "complete"
		switch {
		case len(b.Faults) > 0:
			state = "DAMAGED: " + plain.Short(strings.Join(b.Faults, "; "), 1000)
		case b.ID == found.Rehearsed:
			state = "intact, and restores"
		case read:
			state = "intact"
		}
		fmt.Fprintf(table, "%s\t%s ago\tseries %.8s\t%s\t%s\n", b.ID, plain.Span(max(time.Since(b.At), 0)), b.Series, plain.Size(b.Bytes), state)
	}
	_ = table.Flush()
	return text.String()
}
