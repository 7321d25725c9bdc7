package cli

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/backstay/backstay/internal/doors/client"
	"github.com/backstay/backstay/internal/doors/hook"
	"github.com/backstay/backstay/internal/doors/hosts"
	"github.com/backstay/backstay/internal/engine"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/plain"
)

func (a *app) doctor() *cobra.Command {
	return a.reporting(&cobra.Command{
		Use:   "doctor",
		Short: "Verify the store, the history, the rules and the hooks",
		Long: `Verify the store, the hash chain, the pinned rules and the hooks. It starts each attached
host, with no model, to see the hooks fire. It exits 125 if anything is broken.`,
		Args: noArguments(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			var checks []engine.Check
			switch e, err := engine.Open(cmd.Context(), a.options()); {
			case client.Wanted(os.Environ()):
				checks = []engine.Check{a.checkServer(cmd.Context())}
			case err == nil:
				checks = e.Doctor(cmd.Context())
				_ = e.Close()
			case errors.Is(err, model.ErrStore):
				checks = []engine.Check{{Name: "store", Health: engine.Broken, Detail: err.Error()}}
			default:
				return err
			}
			for _, h := range hosts.All() {
				health, detail := hook.Try(cmd.Context(), h, os.Environ(), a.dir)
				checks = append(checks, engine.Check{Name: h.Name, Health: health, Detail: detail})
			}
			var text strings.Builder
			for _, c := range checks {
				fmt.Fprintf(&text, "%-8s %-13s %s\n", c.Health, c.Name, plain.Line(strings.ReplaceAll(c.Detail, "\n", " ")))
			}
			broken := slices.ContainsFunc(checks, func(c engine.Check) bool { return c.Health == engine.Broken })
			err := a.report(struct {
				OK     bool           `json:"ok"`
				Checks []engine.Check `json:"checks"`
			}{!broken, checks}, text.String())
			if err == nil && broken {
				return exitCode(model.ExitOwnFailure)
			}
			return err
		},
	})
}
