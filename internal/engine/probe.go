package engine

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/recovery"
	"github.com/backstay/backstay/internal/pure/weblink"
)

// ProbeFunc looks for an action's effect in the outside world.
type ProbeFunc func(context.Context, model.Action) Sight

// Sight is what a probe saw. If the effect is present, Output stands as its result.
type Sight struct {
	Finding    model.Finding
	Detail     string
	Output     []byte
	OutputInfo model.OutputInfo
}

const absentCode = 3

// probe runs one probe and weighs it. The start time is taken before the look,
// so a slow probe cannot count time in which the write might have landed.
func (e *Engine) probe(ctx context.Context, a model.Action, look ProbeFunc, amend func(*model.Action)) (model.Action, error) {
	begun := e.clock.Now()
	sight := look(ctx, a)
	failpoint.Hit(failpoint.AfterProbe)
	if ctx.Err() != nil {
		return a, context.Cause(ctx)
	}
	return e.weigh(ctx, a, begun, sight, amend)
}

func (e *Engine) weigh(ctx context.Context, a model.Action, begun time.Time, sight Sight, amend func(*model.Action)) (model.Action, error) {
	p := model.Probe{Finding: sight.Finding, BegunAt: begun, Detail: e.storable(sight.Detail, 300)}
	output, info := e.storableOutput(sight.Output, sight.OutputInfo)
	weighed, err := e.update(ctx, a.Key, func(t txn, stored *model.Action) error {
		if !stored.State.Open() || stored.Spec.Fingerprint != a.Spec.Fingerprint {
			return nil
		}
		before := stored.LastProbe
		if amend != nil {
			amend(stored)
		}
		recovery.Weigh(stored, a.Attempt.Number, p)
		if stored.State.Open() && before != nil && before.Finding == p.Finding {
			return t.keep(stored) // no news, and a loop would fill the history with it
		}
		c := change{kind: model.EventEvidence, detail: probeDetail(p, *stored), evidence: &model.Evidence{Attempt: a.Attempt.Number, Source: model.FromProbe, Finding: p.Finding}}
		if stored.State == model.Confirmed {
			stored.Output, c.output, c.confirmed = info, output, true
			learnUndo(&stored.Spec, string(output))
		}
		if err := t.save(stored, c); err != nil || stored.State.Open() {
			return err
		}
		return t.newsAt(weblink.Action(t.inForce.Name, stored.Key), model.TopicRecovered, stored.Task, fmt.Sprintf("%s was unknown, and is now %s: %s", stored.Key, stored.State, stored.Basis))
	})
	if err != nil {
		return a, err
	}
	failpoint.Hit(failpoint.AfterEvidence)
	return weighed, nil
}

func probeDetail(p model.Probe, after model.Action) string {
	switch {
	case !after.State.Open():
		return after.Basis
	case p.Finding == model.Absent:
		return "its probe did not find it, which is not yet proof"
	}
	return "its probe cannot tell: " + p.Detail
}

// recordedProbe is nil if the record holds no probe that this process can run.
func (e *Engine) recordedProbe(a model.Action) ProbeFunc {
	if a.Spec.Probe == nil || a.Spec.Probe.CallerOnly || e.site != nil || e.stage != nil { // in a stage it would see the view, or no network
		return nil
	}
	return e.scriptProbe(*a.Spec.Probe, a.Spec.AbsentOn)
}

func (e *Engine) scriptProbe(s model.Script, absentOn []int) ProbeFunc {
	return func(ctx context.Context, a model.Action) Sight {
		if s.GoneAfter.IsZero() {
			return e.look(ctx, s, absentOn, actionVariables(a))
		}
		// Until the effect has had time to show everywhere, missing it means nothing.
		if early := s.GoneAfter.Sub(e.clock.Now()); early > scriptTimeout || e.clock.Sleep(ctx, early) != nil {
			return Sight{Finding: model.CannotTell, Detail: "the settle time of what it undoes is not over"}
		}
		if e.look(ctx, s, absentOn, nil).Finding == model.Absent {
			return Sight{Finding: model.Present}
		}
		return Sight{Finding: model.CannotTell, Detail: "what it undoes has not been seen to be gone, and it has no undo probe"}
	}
}

func (e *Engine) look(ctx context.Context, s model.Script, absentOn []int, variables []string) Sight {
	if len(s.Look) > 0 {
		return e.lookBuiltin(ctx, s, variables)
	}
	result, complaint, err := e.runScript(ctx, s, variables)
	switch {
	case err != nil:
		return Sight{Finding: model.CannotTell, Detail: err.Error()}
	case result.Code == 0:
		return Sight{Finding: model.Present, Output: result.Output, OutputInfo: model.OutputInfo{Cut: result.Cut}}
	case result.Signal == 0 && (result.Code == absentCode || s.Tool == nil && slices.Contains(absentOn, result.Code)):
		return Sight{Finding: model.Absent}
	}
	return Sight{Finding: model.CannotTell, Detail: fmt.Sprintf("it %s%s", result.Exit, complaint)}
}

// actionVariables tell a command, its probe and its undo which occurrence they are about.
func actionVariables(a model.Action) []string {
	started := a.DoubtSince
	if started.IsZero() {
		started = a.Attempt.StartedAt
	}
	return []string{
		"BACKSTAY_KEY=" + a.Key,
		"BACKSTAY_IDEMPOTENCY_KEY=" + a.IdempotencyKey,
		"BACKSTAY_UNDOES=" + a.Spec.Undoes,
		"BACKSTAY_ACTION=" + a.Name,
		"BACKSTAY_TARGET=" + a.Target,
		"BACKSTAY_CONTENT=" + cmp.Or(a.Spec.Content.Text, a.Spec.Command),
		"BACKSTAY_DIR=" + a.Spec.Dir,
		"BACKSTAY_STARTED_AT=" + started.UTC().Format(time.RFC3339),
		"BACKSTAY_STARTED_UNIX=" + strconv.FormatInt(started.Unix(), 10),
	}
}
