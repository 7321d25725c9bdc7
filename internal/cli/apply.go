package cli

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/backstay/backstay/internal/doors/client"
	"github.com/backstay/backstay/internal/engine"
	"github.com/backstay/backstay/internal/pure/plain"
	"github.com/backstay/backstay/internal/pure/policy"
)

func (a *app) apply() *cobra.Command {
	cmd := a.reporting(&cobra.Command{
		Use:   "apply",
		Short: "Put the changes to backstay.toml into force",
		Long: `Pin backstay.toml, and the probe and undo scripts that it names. Until then an edit
changes nothing. If the file has a mistake, the pinned rules stay.`,
		Args: noArguments(),
		RunE: a.withAgent(func(ctx context.Context, e *engine.Engine, _ []string) error {
			before := e.Rules()
			if err := e.Apply(ctx, operator()); err != nil {
				return fmt.Errorf("%w\nThe rules that were pinned stay in force", err)
			}
			saveMemory(ctx, e)
			for _, missing := range e.MissingKeys() {
				tell(missing)
			}
			if e.HasLetters(ctx) {
				callPostman(e) // a corrected channel may now take what it refused
			}
			return a.reportPinned(e, fmt.Sprintf("backstay.toml is in force for %s, with %s.%s", e.Name(), plain.Count(len(e.Rules()), "rule"), dropped(before, e.Rules())))
		}),
	})
	direct := cmd.RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if client.Wanted(os.Environ()) {
			return a.pinOnServer(cmd.Context(), a.agent, true, false)
		}
		return direct(cmd, args)
	}
	return cmd
}

// dropped names the actions that have lost their last rule, on a line of its own.
func dropped(before, after policy.Rules) string {
	seen, actions := map[string]bool{"": true}, []string{}
	for i, rule := range slices.Concat(after, before) {
		if i >= len(after) && !seen[rule.Action] {
			actions = append(actions, rule.Action)
		}
		seen[rule.Action] = true
	}
	if len(actions) == 0 {
		return ""
	}
	return "\nNo rule is left for: " + plain.Clip(strings.Join(actions, ", "), 500)
}
