package engine

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/backstay/backstay/internal/capabilities/approval"
	"github.com/backstay/backstay/internal/capabilities/conversation"
	"github.com/backstay/backstay/internal/capabilities/debt"
	"github.com/backstay/backstay/internal/capabilities/escalation"
	"github.com/backstay/backstay/internal/capabilities/history"
	"github.com/backstay/backstay/internal/capabilities/lease"
	"github.com/backstay/backstay/internal/capabilities/ledger"
	"github.com/backstay/backstay/internal/capabilities/task"
	"github.com/backstay/backstay/internal/pure/drill"
	"github.com/backstay/backstay/internal/pure/handoff"
	"github.com/backstay/backstay/internal/pure/instruct"
	"github.com/backstay/backstay/internal/pure/model"
)

// Status is where the agent stands, with up to last settled actions. It writes
// nothing, yet shows an attempt whose processes are gone as the unknown it is.
func (e *Engine) Status(ctx context.Context, last int) (handoff.Situation, error) {
	s, err := e.situation(ctx, last, func(t txn, s *handoff.Situation, _ []model.Action) error {
		tasks, err := e.everyones(t, agendaWindow)
		if s.Tasks = shown(tasks); err == nil {
			s.Identity, err = e.identityView(t)
		}
		drills, drillsErr := t.latestDrills()
		s.FailedDrills = drill.Failures(drills)
		locks, locksErr := t.locks()
		s.Locks = model.Locks{Locks: firstN(locks.Locks, 20), Deadlocks: firstN(locks.Deadlocks, 3)}
		o, ordersErr := t.allOrders()
		s.Constraints, s.Owed = judged(o.constraints, instruct.Judge(o.all)), []model.Debt{}
		if err = cmp.Or(err, drillsErr, locksErr, ordersErr); err != nil || !t.config().Handoff.Verify {
			return err
		}
		owed, err := debt.All(t.Tx, t.agent)
		s.Owed = append(s.Owed, slices.DeleteFunc(owed, lapsed)...)
		return err
	})
	if gone := e.FolderGone(); gone != "" {
		s.Drift, s.FolderGone = []string{gone}, true // which is why every pinned file is missing
	} else {
		s.Drift = e.Drift()
	}
	return s, err
}

func (e *Engine) situation(ctx context.Context, last int, more func(txn, *handoff.Situation, []model.Action) error) (s handoff.Situation, err error) {
	var open []model.Action
	err = e.read(ctx, func(t txn) error {
		s = handoff.Situation{Agent: e.agent.Name, Folder: e.root, At: t.now, Actions: []handoff.Action{}}
		settled, err := t.latestSettled(last + 1)
		if err != nil {
			return err
		}
		s.More, settled = len(settled) > last, firstN(settled, last)
		for _, a := range settled {
			s.Actions = append(s.Actions, e.view(a))
		}
		if open, err = t.openActions(); err != nil {
			return err
		}
		waiting, err := ledger.InState(t.Tx, t.agent, model.Keyed, model.Waiting, model.MaxOpenQuestions)
		open = append(open, waiting...)
		if err := cmp.Or(err, e.surroundings(t, &s), t.decisions(&s)); err != nil || more == nil {
			return err
		}
		return more(t, &s, settled)
	})
	slices.SortFunc(open, newestFirst)
	views := []handoff.Action{}
	for _, a := range open {
		views = append(views, e.view(a))
	}
	s.Actions = append(views, s.Actions...)
	return s, err
}

func (e *Engine) view(a model.Action) handoff.Action {
	seen, life, _ := e.asSeen(a)
	return handoff.View(seen, life, e.clock.Now())
}

func (e *Engine) surroundings(t txn, s *handoff.Situation) (err error) {
	l, err := lease.Get(t.Tx, t.agent)
	if err != nil {
		return err
	}
	if l.Phase != model.Released && !e.holderGone(l) {
		s.Run = &handoff.Run{Epoch: l.Epoch, Phase: l.Phase, Host: l.Holder.Owner.Host, PID: l.Holder.Owner.PID, Expired: t.now.After(l.ExpiresAt)}
	} else {
		l.Task = ""
	}
	if s.Moves, err = e.moveNews(t, func(m model.Move) bool { return t.now.Sub(m.At) < answersKept }); err != nil {
		return err
	}
	if err := e.seatNews(t, s, l.Task); err != nil {
		return err
	}
	if s.Memory, err = e.memoryNotices(t); err != nil {
		return err
	}
	if s.Stages, err = t.stageNews(); err != nil {
		return err
	}
	if err := e.timekeeping(t, s); err != nil {
		return err
	}
	if s.Ladders, err = e.unfinishedClimbs(t); err != nil {
		return err
	}
	if err := t.queueNews(s); err != nil {
		return err
	}
	if s.Models, err = t.models(l.Task); err != nil {
		return err
	}
	if s.Backup, _, err = e.backupState(t); err != nil {
		return err
	}
	s.Notes, err = task.Notes(t.Tx, t.agent, briefNotes, task.Findings)
	return err
}

// decisions adds what people have been asked, and what they have said.
func (t txn) decisions(s *handoff.Situation) error {
	open, err := t.openQuestions()
	if err != nil {
		return err
	}
	s.Approvals, s.Escalations = []model.Escalation{}, []model.Escalation{}
	for _, q := range open {
		if q.Trigger == model.TopicApproval {
			s.Approvals = append(s.Approvals, q)
		} else {
			s.Escalations = append(s.Escalations, q)
		}
	}
	if s.Answers, err = t.answersSince(t.now.Add(-answersKept)); err != nil {
		return err
	}
	if s.Grants, err = approval.Live(t.Tx, t.agent, t.now, 10); err != nil {
		return err
	}
	if s.Undelivered, err = t.undelivered(); err != nil {
		return err
	}
	if s.Gap, err = t.gap(); err != nil {
		return err
	}
	loops, err := conversation.Pauses(t.Tx, t.agent)
	if s.Loops = append([]model.LoopPause{}, loops...); err != nil {
		return err
	}
	s.Pause, err = t.pause()
	return err
}

// answersKept is how long an answer stays in the brief.
const answersKept = 7 * 24 * time.Hour

// answersSince lists the latest questions that were answered or timed out, newest first.
func (t txn) answersSince(since time.Time) ([]model.Escalation, error) {
	closed, err := escalation.ClosedSince(t.Tx, t.agent, since, 50)
	return firstN(slices.DeleteFunc(closed, func(q model.Escalation) bool { return q.Answer.Option == model.Withdrawn }), 10), err
}

func newestFirst(a, b model.Action) int { return cmp.Compare(b.LastEvent, a.LastEvent) }

func (t txn) latestSettled(limit int) ([]model.Action, error) {
	var settled []model.Action
	for _, kind := range []model.Kind{model.Keyed, model.Guarded} {
		for _, state := range []model.State{model.Confirmed, model.Ended, model.Failed, model.Compensated, model.Expired, model.Denied} {
			found, err := ledger.InState(t.Tx, t.agent, kind, state, limit)
			if err != nil {
				return nil, err
			}
			settled = append(settled, found...)
		}
	}
	slices.SortFunc(settled, newestFirst)
	return firstN(settled, limit), nil
}

// Log is part of the history, oldest first.
type Log struct {
	Events []model.Event `json:"events"`
	// The rest is set for the log of one action.
	Action   *handoff.Action  `json:"action,omitempty"`
	Attempts []LoggedAttempt  `json:"attempts,omitzero"`
	Evidence []model.Evidence `json:"evidence,omitzero"`
	// Tasks are its own and those above it, and Grants those that its attempts ran under.
	Tasks  []model.Task  `json:"tasks,omitzero"`
	Grants []model.Grant `json:"grants,omitzero"`
}

// LoggedAttempt is what the log shows of an attempt.
type LoggedAttempt struct {
	Number    int            `json:"number"`
	Epoch     int64          `json:"epoch"`
	StartedAt time.Time      `json:"started_at"`
	Result    model.Result   `json:"result"`
	ExitCode  int            `json:"exit_code"`
	Permits   []model.Permit `json:"permits,omitempty"`
}

// Log returns the last events of the agent, or of one action if key is set.
func (e *Engine) Log(ctx context.Context, key string, last int) (log Log, err error) {
	err = e.read(ctx, func(t txn) error {
		if key == "" {
			log.Events, err = history.Latest(t.Tx, t.agent, last)
			return err
		}
		a, err := t.action(key)
		if err != nil {
			return err
		}
		log.Action = new(e.view(a))
		attempts, err := ledger.Attempts(t.Tx, a)
		if err != nil {
			return err
		}
		for _, at := range attempts {
			log.Attempts = append(log.Attempts, LoggedAttempt{at.Number, at.Epoch, at.StartedAt, at.Result, at.ExitCode, at.Permits})
		}
		if err := t.anchor(&log, a); err != nil {
			return err
		}
		if log.Evidence, err = ledger.Evidence(t.Tx, a); err != nil {
			return err
		}
		log.Events, err = history.OfAction(t.Tx, t.agent, a.LastEvent, last)
		return err
	})
	slices.Reverse(log.Events)
	return log, err
}

// anchor traces an action to why it was wanted and who allowed it.
func (t txn) anchor(log *Log, a model.Action) (err error) {
	for _, at := range log.Attempts {
		for _, p := range at.Permits {
			grant, err := approval.Get(t.Tx, t.agent, p.Grant)
			if err != nil {
				return err
			}
			if grant != nil && !slices.ContainsFunc(log.Grants, func(g model.Grant) bool { return g.ID == p.Grant }) {
				log.Grants = append(log.Grants, *grant)
			}
		}
	}
	log.Tasks, err = t.ancestry(a.Task)
	return err
}
