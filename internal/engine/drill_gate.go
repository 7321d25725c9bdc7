package engine

import (
	"context"
	"slices"
	"strings"

	"github.com/backstay/backstay/internal/pure/drill"
	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/internal/pure/model"
)

// RequireGate refuses with model.ErrBreaker if the rules that are pinned now demand the gate, and it is not passed under them.
func (e *Engine) RequireGate(ctx context.Context) error {
	if err := e.refresh(ctx); err != nil || !e.Config().Drill.RequireGate || failpoint.Off(failpoint.DrillGate) {
		return err
	}
	latest, err := e.LatestDrills(ctx)
	if why := drill.WhyNotGate(latest); err == nil && why != "" {
		return model.Refuse(model.ErrBreaker, "%s is not started, as require_gate is set and %s.\nPass it with: backstay drill gate", e.agent.Name, why)
	}
	return err
}

func (e *Engine) checkDrills(ctx context.Context) (Health, string, error) {
	latest, err := e.LatestDrills(ctx)
	health, detail := Well, "the gate is passed under the present rules"
	if why := drill.WhyNotGate(latest); why != "" && e.Config().Drill.RequireGate {
		health, detail = Warning, why+", so backstay run will not start the agent. Run: backstay drill gate"
	} else if why != "" {
		detail = why + "; try it with: backstay drill gate"
	}
	failed := drillNames(drill.Failures(latest))
	if len(failed) > 0 {
		health = Warning
	}
	if failed = slices.DeleteFunc(failed, func(name string) bool { return strings.Contains(detail, name) }); len(failed) > 0 {
		detail += ". Failed when last run: " + strings.Join(failed, ", ")
	}
	return health, detail, err
}
