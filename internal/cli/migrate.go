package cli

import (
	"cmp"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/backstay/backstay/internal/engine"
	"github.com/backstay/backstay/internal/pure/plain"
)

func (a *app) migrate() *cobra.Command {
	var to string
	cmd := &cobra.Command{
		Use:   "migrate",
		Short: "Move this machine's SQLite store to PostgreSQL",
		Long: `Move every agent of the state folder into an empty PostgreSQL database, and check
the copy. Stop the runs first. The SQLite store then refuses to be used. If the move
is cut off, repeat the command.`,
		Args: noArguments(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			url := cmp.Or(to, os.Getenv(engine.DatabaseVariable))
			if url == "" {
				return usage(cmd, "name the database in BACKSTAY_DB, or with --to")
			}
			done, err := engine.Migrate(cmd.Context(), a.options(), url)
			if err != nil {
				return err
			}
			return a.confirm(done, fmt.Sprintf("%s now in the database %s.\nSet BACKSTAY_DB to its URL wherever backstay or a hooked host is started.", plain.Count(len(done.Agents), "agent is", "agents are"), done.Database))
		},
	}
	cmd.Flags().StringVar(&to, "to", "", "the database's `URL` (default: BACKSTAY_DB, which other users cannot see)")
	return a.reporting(cmd)
}
