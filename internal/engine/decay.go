package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/backstay/backstay/internal/capabilities/baseline"
	"github.com/backstay/backstay/internal/capabilities/escalation"
	"github.com/backstay/backstay/internal/pure/decay"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/storage/store"
	"github.com/backstay/backstay/internal/system/beacon"
)

// DecayCheck asks for a check on demand.
type DecayCheck struct {
	// Times is how often each canary is run first.
	Times int
	// Ask raises the question even if a person has chosen to leave things as they are.
	Ask bool
	// Force carries out a rebuild that is waiting for a conversation or an action.
	Force bool
}

// DecayReport compares the agent with its baseline.
type DecayReport struct {
	Verdict  decay.State     `json:"verdict"`
	Baseline string          `json:"baseline"`
	Findings []decay.Finding `json:"findings"`
	// Question is the open one, if any.
	Question *model.Escalation `json:"question,omitempty"`
	Rebuild  *Rebuilt          `json:"rebuild,omitempty"`
}

// CheckDecay runs the canaries, judges, and asks a person about decay that is news.
// It is not for an agent, which could drown a canary's failures in passes of its own staging.
func (e *Engine) CheckDecay(ctx context.Context, c DecayCheck) (DecayReport, error) {
	if err := cmp.Or(e.needWorkspace(), e.RequireOperator(ctx, "running the check for decay")); err != nil {
		return DecayReport{}, err
	}
	rebuilt, err := e.rebuild(ctx, rebuilding{force: c.Force})
	if err != nil {
		return DecayReport{}, err
	}
	var report DecayReport
	if err = e.read(ctx, e.needOwnFolder); err == nil {
		err = e.asOnlyChecker(ctx, func() (err error) {
			report, err = e.checkDecay(ctx, c)
			return err
		})
	}
	report.Rebuild = rebuilt
	return report, err
}

// checkDecayIfDue is the periodic pass. However many slots were missed, it checks once.
func (e *Engine) checkDecayIfDue(ctx context.Context) error {
	if _, err := e.rebuild(ctx, rebuilding{}); err != nil || !e.decayDue(ctx) {
		return err
	}
	return e.asOnlyChecker(ctx, func() error {
		if !e.decayDue(ctx) { // another keeper was first
			return nil
		}
		_, failure := e.checkDecay(ctx, DecayCheck{Times: 1})
		// One that was interrupted is still due. One that failed is not tried every second.
		if ctx.Err() != nil {
			return failure
		}
		return cmp.Or(failure, e.write(ctx, store.Lazy, func(t txn) error {
			r, err := baseline.Get(t.Tx, t.agent)
			r.Scheduled = t.now
			return cmp.Or(err, baseline.Put(t.Tx, t.agent, r))
		}))
	})
}

func (e *Engine) decayDue(ctx context.Context) (due bool) {
	table, err := e.pinned().Config.Decay.When.Table()
	return err == nil && !e.homeless && e.read(ctx, func(t txn) error {
		r, err := baseline.Get(t.Tx, t.agent)
		// A clock that was set back must not put the next check off.
		due = r.Rebuild == "" && (r.Scheduled.IsZero() || r.Scheduled.After(t.now) || !table.Next(r.Scheduled).After(t.now))
		if err != nil || !due {
			return err
		}
		return e.needOwnFolder(t)
	}) == nil && due
}

func (e *Engine) asOnlyChecker(ctx context.Context, check func() error) error {
	unlock, err := beacon.Exclusive(ctx, e.Files().Canaries())
	if err != nil {
		return model.Refuse(model.ErrStore, "cannot take the lock on running canaries: %v", err)
	}
	defer unlock()
	return check()
}

func (e *Engine) checkDecay(ctx context.Context, c DecayCheck) (report DecayReport, err error) {
	if err := cmp.Or(e.runCanaries(ctx, c.Times), e.SaveMemory(ctx)); err != nil {
		return report, err
	}
	var judged baseline.Record
	var good *model.Checkpoint
	// The long read comes first, so that no hook waits for it.
	if err := e.read(ctx, func(t txn) (err error) {
		if judged, good, err = t.baseline(); err == nil {
			report, err = e.judgeDecay(t, judged, good)
		}
		return err
	}); err != nil {
		return report, err
	}
	err = e.write(ctx, store.Durable, func(t txn) error {
		r, err := baseline.Get(t.Tx, t.agent)
		if err != nil || r.Checkpoint != judged.Checkpoint || r.Since != judged.Since || r.Rebuild != "" {
			return err // a person has decided meanwhile
		}
		report.Question, err = t.askAboutDecay(r, good, report.Findings, c.Ask)
		return err
	})
	return report, err
}

// askAboutDecay returns the question that is open afterwards.
func (t txn) askAboutDecay(r baseline.Record, good *model.Checkpoint, findings []decay.Finding, again bool) (*model.Escalation, error) {
	open, err := t.decayQuestion()
	if err != nil || good == nil {
		return nil, cmp.Or(err, t.withdrawDecay("its checkpoint has been dropped"))
	}
	if again && open == nil {
		r.Asked = nil
	}
	still, fresh := decay.News(r.Asked, findings)
	if open != nil && len(still) == 0 {
		open, err = nil, t.withdrawDecay("the agent has recovered")
	}
	if open == nil && len(fresh) > 0 && err == nil {
		open, still = new(decay.Question(*good, findings)), append(still, fresh...)
		err = t.meet(open)
	}
	if err != nil || slices.Equal(still, r.Asked) {
		return open, err
	}
	r.Asked = still
	return open, baseline.Put(t.Tx, t.agent, r)
}

// decayQuestion is nil unless one is open.
func (t txn) decayQuestion() (*model.Escalation, error) {
	q, err := escalation.Latest(t.Tx, t.agent, string(model.TopicDecay))
	if q == nil || q.Answer != nil {
		return nil, err
	}
	return q, err
}

func (t txn) withdrawDecay(why string) error {
	q, err := t.decayQuestion()
	if q == nil {
		return err
	}
	return t.conclude(q, model.Answer{Option: model.Withdrawn, Note: why}, nil)
}

// judgeDecay still shows the canaries' results where there is no baseline.
func (e *Engine) judgeDecay(t txn, r baseline.Record, good *model.Checkpoint) (DecayReport, error) {
	report, thresholds := DecayReport{Verdict: decay.NoBaseline, Findings: []decay.Finding{}}, t.config().Decay.Thresholds()
	var at int64
	if good != nil {
		at = good.Event
	}
	for _, c := range t.config().Canaries {
		s, lastFailure, err := t.canarySeries(e.canaryDigest(c), at, r.Since)
		if err != nil {
			return report, err
		}
		f := thresholds.JudgeCanary(c.Name, s)
		if good == nil {
			f = decay.Finding{Sign: f.Sign, Name: f.Name, State: decay.NoBaseline, Now: decay.CountOf(s.Latest)}
		}
		f.Last = lastFailure
		report.Findings = append(report.Findings, f)
	}
	if good == nil {
		return report, nil
	}
	failures, repeats, err := t.callSeries(at, r.Since)
	now, memoryErr := e.memoryAt(t, good.Folder, r.Memory.Paths, r.Memory.Skip, nil)
	report.Findings = append(report.Findings,
		thresholds.JudgeCalls(decay.Failures, failures), thresholds.JudgeCalls(decay.Repeats, repeats), thresholds.JudgeMemory(r.Memory.Bytes, now.Bytes))
	report.Baseline, report.Verdict = good.ID, decay.Verdict(report.Findings)
	return report, cmp.Or(err, memoryErr)
}

// spans gives the three parts of a decay.Series, in its order.
func spans(at, since int64, before, latest int) [3]baseline.Span {
	return [3]baseline.Span{
		{Through: at, Limit: before}, {After: at, Through: math.MaxInt64, Limit: before, First: true}, {After: since, Through: math.MaxInt64, Limit: latest},
	}
}

func callSpans(at, since int64) [3]baseline.Span {
	const eventsPerCall = 3 // an intent, an outcome, and room for what is no trial
	return spans(at, since, eventsPerCall*decay.BaselineActions, eventsPerCall*decay.LatestActions)
}

func (t txn) callSeries(at, since int64) (failures, repeats decay.Series, err error) {
	var calls [3][]decay.Call
	var errs [3]error
	for i, span := range callSpans(at, since) {
		calls[i], errs[i] = baseline.Calls(t.Tx, t.agent, span)
	}
	series := func(trialsOf func([]decay.Call) []decay.Trial) decay.Series {
		return decay.Series{Before: trialsOf(calls[0]), First: trialsOf(calls[1]), Latest: trialsOf(calls[2])}
	}
	return series(decay.FailuresOf), series(decay.RepeatsOf), errors.Join(errs[:]...)
}

// checkBaseline runs no canary.
func (e *Engine) checkBaseline(ctx context.Context) (health Health, detail string, err error) {
	err = e.read(ctx, func(t txn) error {
		r, good, err := t.baseline()
		settings := t.config().Decay
		switch health = Warning; {
		case r.Rebuild != "":
			detail = "the rebuild that " + r.Rebuild + " asked for is still to be done. See why with: backstay decay"
		case !settings.Scheduled():
			health, detail = Well, "not checked on a schedule. Add [decay] or a [[canary]] to backstay.toml"
		case good == nil:
			detail = "no person has marked a checkpoint good, so there is nothing to compare with. When the agent works well: backstay checkpoint --good"
		case len(r.Asked) > 0:
			detail = "the agent has decayed since " + good.ID + ". See how with: backstay decay"
		default:
			health, detail = Well, fmt.Sprintf("compared with %s, %s", good.ID, settings.When)
		}
		return err
	})
	return health, detail, err
}
