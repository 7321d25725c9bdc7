package cli

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/backstay/backstay/internal/engine"
	"github.com/backstay/backstay/internal/pure/handoff"
	"github.com/backstay/backstay/internal/pure/plain"
)

func (a *app) reconcile() *cobra.Command {
	var wait bool
	cmd := &cobra.Command{
		Use:   "reconcile",
		Short: "Probe the unknown actions, and settle what evidence can",
		Long: `Look at every open action once: find out whether its attempt is dead, and run its
probe. It dispatches nothing. It exits 0 even if some stay unknown, and does not wait
for an attempt that still runs.`,
		Args: noArguments(),
		RunE: a.withRecord(func(ctx context.Context, e record, _ []string) error {
			actions, err := reconcile(ctx, reconcilerOf(e), wait)
			if err != nil {
				return err
			}
			texts := make([]string, len(actions))
			for i, action := range actions {
				texts[i] = handoff.Situation{At: time.Now()}.Detail(action)
			}
			return a.list(map[string]any{"actions": actions}, strings.Join(texts, "\n"), "nothing is unknown or in flight.")
		}),
	}
	cmd.Flags().BoolVar(&wait, "wait", false, "wait out settle times, so that an absent effect is proved absent")
	return a.reporting(cmd)
}

type reconciler interface {
	Pass(context.Context) (engine.Reconciled, error)
}

func reconcilerOf(r record) reconciler {
	if e, direct := r.(*engine.Engine); direct {
		return e.Reconciler()
	}
	return r.(reconciler)
}

// reconcile returns each action that was open at some pass, as it last stood.
func reconcile(ctx context.Context, r reconciler, wait bool) ([]handoff.Action, error) {
	actions := []handoff.Action{}
	for {
		found, err := r.Pass(ctx)
		for _, action := range found.Actions {
			actions = append(slices.DeleteFunc(actions, func(a handoff.Action) bool { return a.Key == action.Key }), action)
		}
		if err != nil || !wait || found.Due.IsZero() {
			return actions, err
		}
		tell("waiting " + plain.Span(time.Until(found.Due.Add(-found.Skew))) + " for a settle time to pass")
		time.Sleep(time.Until(found.Due.Add(-found.Skew)))
	}
}
