package engine

import (
	"cmp"
	"context"
	"strconv"
	"time"

	"github.com/backstay/backstay/internal/capabilities/resilience"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/recall"
	"github.com/backstay/backstay/internal/pure/score"
	"github.com/backstay/backstay/internal/storage/store"
)

func (t txn) incident(kind score.Kind, subject string, ending score.Ending) error {
	return resilience.PutIncident(t.Tx, t.agent, kind, subject, ending, t.now)
}

// incidentNow is for one that is over as soon as it is recorded. Those of one minute are one, such as the files of a lost folder.
func (t txn) incidentNow(kind score.Kind, ending score.Ending) error {
	return t.incident(kind, t.now.Truncate(time.Minute).Format(time.RFC3339), ending)
}

// countUnknown makes one incident of an action, however often it is tried again, and ends that when the action is settled.
func (t txn) countUnknown(a *model.Action, c change) error {
	switch {
	case a.Kind == model.Watched || a.Was == a.State:
	case a.State == model.Unknown:
		return t.incident(score.UnknownAction, a.Key, score.Unrecovered)
	case a.State.Open() || a.State == model.Waiting:
	case a.Was == model.Unknown || a.Attempt.Number > 1:
		ending := score.Unaided
		if c.evidence != nil && c.evidence.Source == model.FromPerson {
			ending = score.Helped
		}
		return resilience.EndIncident(t.Tx, t.agent, score.UnknownAction, a.Key, ending)
	}
	return nil
}

func (t txn) countMemoryLoss(f *recall.File, n recall.Notice) error {
	switch n.Kind {
	case recall.Unrepaired:
		return t.incident(score.MemoryLoss, f.Path, score.Unrecovered)
	case recall.PutBack:
		return resilience.EndIncident(t.Tx, t.agent, score.MemoryLoss, f.Path, score.Helped)
	case recall.Repaired:
		return cmp.Or(resilience.EndIncident(t.Tx, t.agent, score.MemoryLoss, f.Path, score.Unaided), t.incidentNow(score.MemoryLoss, score.Unaided))
	}
	return nil
}

// Crashed records the nth failure of the agent in a row. They are one incident, or a crash loop would count as many recoveries.
func (r *Run) Crashed(ctx context.Context, nth int, restarting bool) error {
	if nth == 1 {
		r.firstCrash = r.Epoch()
	}
	ending := score.Unrecovered
	if restarting {
		ending = score.Unaided
	}
	return r.engine.write(ctx, store.Lazy, func(t txn) error { return t.incident(score.Crash, strconv.FormatInt(r.firstCrash, 10), ending) })
}
