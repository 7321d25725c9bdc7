package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/backstay/backstay/internal/engine"
	"github.com/backstay/backstay/internal/pure/keylog"
)

func (a *app) rotation(cmd *cobra.Command, change keylog.Change, message string) *cobra.Command {
	var b bringing
	cmd.Args = noArguments()
	cmd.RunE = a.withAuthority(&b, func(ctx context.Context, e *engine.Engine, authority engine.Authority, _ []string) error {
		if err := e.Rotate(ctx, authority, change); err != nil {
			return err
		}
		return a.announceTo(ctx, e, message, change.Veto)
	})
	return b.flags(a.reporting(cmd))
}

func (a *app) idRotate() *cobra.Command {
	return a.rotation(&cobra.Command{
		Use: "rotate", Short: "Replace the working key, and revoke the old one",
		Long: "A run goes on with a new key at once, and what was signed stays valid. It takes the next key or the master secret, and exits 121 with neither.",
	}, keylog.Change{}, "key %d is the working key now.")
}

func (a *app) idVeto() *cobra.Command {
	return a.rotation(&cobra.Command{
		Use: "veto", Short: "Stop every recovery that guardians have been asked for",
		Long: "A veto is a rotation, so it takes the next key or the master secret, and exits 121 with neither. It must reach half of the relays before their wait is over, and exits 120 if it has not.",
	}, keylog.Change{Veto: true}, "every request for recovery is vetoed, and key %d is the working key now.")
}

func (a *app) idMigrate() *cobra.Command {
	var b bringing
	var unproved bool
	cmd := &cobra.Command{
		Use: "migrate", Short: "Go on under a new id that is linked to the old one: the last resort", Args: noArguments(),
		Long: "Use it when the master secret is stolen, or when it and the guardians are lost. The old id is deprecated for good, and the history so far is shown as inherited.",
		RunE: a.withAuthority(&b, func(ctx context.Context, e *engine.Engine, authority engine.Authority, _ []string) error {
			proved, err := e.Migrate(ctx, authority, unproved)
			if err != nil {
				return err
			}
			if !proved {
				tell("the old key log cannot confirm the link, so tell each peer the new id by another way.")
			}
			return a.announce(ctx, e, "the agent has a new id, at key %d, with a new master secret and no guardians.\nBack that up now, with: backstay id split")
		}),
	}
	cmd.Flags().BoolVar(&unproved, "unproved", false, "go on though no key of the old identity can confirm the link")
	return b.flags(a.reporting(cmd))
}
