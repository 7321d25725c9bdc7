package engine

import (
	"cmp"
	"context"
	"slices"

	"github.com/backstay/backstay/internal/capabilities/conversation"
	"github.com/backstay/backstay/internal/capabilities/ledger"
	"github.com/backstay/backstay/internal/capabilities/task"
	"github.com/backstay/backstay/internal/pure/agenda"
	"github.com/backstay/backstay/internal/pure/handoff"
	"github.com/backstay/backstay/internal/pure/model"
)

// How much a brief reads. Its budget decides how much of that is shown.
const (
	briefActions = 20
	briefNotes   = 20
	briefHits    = 5
)

// Brief is the situation as a restarted agent is told it.
func (e *Engine) Brief(ctx context.Context) (handoff.Situation, error) {
	return e.brief(ctx, e.options.Conversation)
}

// Briefed is a brief with its text.
type Briefed struct {
	handoff.Situation
	Text string `json:"text"`
}

// Briefed words the brief, within a budget if one is given.
func (e *Engine) Briefed(ctx context.Context, budget int) (Briefed, error) {
	s, err := e.Brief(ctx)
	if err != nil {
		return Briefed{}, err
	}
	s.Budget = cmp.Or(budget, s.Budget)
	text := handoff.Brief(s)
	s.Drift = e.Drift()
	return Briefed{s, text}, nil
}

func (e *Engine) brief(ctx context.Context, conversation string) (handoff.Situation, error) {
	s, err := e.briefOfRecord(ctx, conversation)
	if e.site != nil && e.site.workspace != nil {
		e = e.site.workspace
	}
	if err != nil || e.homeless {
		return s, err
	}
	// A hook's time for probes may be over, and the brief is still owed.
	ctx = context.WithoutCancel(ctx)
	var unrestored []string
	read := make(chan struct{})
	go func() {
		defer close(read)
		s.Pages, unrestored = e.pages(ctx)
	}()
	hits, caveats := e.hitsFor(ctx, s.Tasks)
	<-read
	s.Hits = firstN(slices.DeleteFunc(hits, s.Shows), briefHits)
	s.Unrestored = slices.Concat(s.Unrestored, unrestored, caveats)
	return s, nil
}

// hitsFor searches for the current task, with room for the hits that the brief shows anyway.
func (e *Engine) hitsFor(ctx context.Context, tasks []agenda.Item) ([]handoff.Hit, []string) {
	current, ok := agenda.Current(tasks)
	if !ok {
		return nil, nil
	}
	_, step, _ := current.NextStep()
	return e.related(ctx, current.Goal+" "+step.Text, 4*briefHits)
}

// briefOfRecord is the part of a brief that one transaction reads.
func (e *Engine) briefOfRecord(ctx context.Context, talk string) (handoff.Situation, error) {
	s, err := e.situation(ctx, briefActions, func(t txn, s *handoff.Situation, settled []model.Action) error {
		tasks, err := e.agenda(t, talk)
		if err != nil {
			return err
		}
		s.Tasks, s.Budget = shown(tasks), t.config().Handoff.Budget
		c, err := conversation.Get(t.Tx, t.agent, talk)
		if err := cmp.Or(err, t.addOutputs(s.Actions, settled), t.addOwnNotes(s), t.addInstructions(s, c), t.dropOthersConstraints(s)); err != nil {
			return err
		}
		s.Usage = c.Usage
		if s.Ended, err = e.endedTask(t); err != nil {
			return err
		}
		if s.Owed, err = e.debts(t, talk); err != nil {
			return err
		}
		if trouble, err := e.boardTrouble(t); err != nil {
			return err
		} else if trouble != "" {
			s.Unrestored = append(s.Unrestored, trouble)
		}
		s.Branch, err = e.branchNews(t, talk)
		return err
	})
	s.Drift = []string{}
	return s, err
}

// endedTask is the task that the caller was started for, if that is no longer open.
func (e *Engine) endedTask(t txn) (*model.Task, error) {
	id, err := e.ownTask(t)
	if err != nil || id == "" {
		return nil, err
	}
	own, err := task.Get(t.Tx, t.agent, id)
	if own == nil || own.Status == model.TaskOpen {
		return nil, err
	}
	return own, err
}

func (t txn) addOutputs(views []handoff.Action, settled []model.Action) error {
	for i, a := range settled {
		if a.State != model.Confirmed {
			continue
		}
		output, err := ledger.Output(t.Tx, a)
		if err != nil {
			return err
		}
		views[i].Output = string(firstN(output, 400))
	}
	return nil
}

// addOwnNotes keeps what was found in the current task from being crowded out by newer notes on other work.
func (t txn) addOwnNotes(s *handoff.Situation) error {
	if len(s.Tasks) == 0 {
		return nil
	}
	for _, id := range []string{s.Tasks[0].ID, s.Tasks[0].Parent} {
		own, err := task.NotesOf(t.Tx, t.agent, id, 5*briefNotes)
		if err != nil {
			return err
		}
		for _, n := range own {
			if n.Kind != model.Constraint && n.Kind != model.Said && !slices.ContainsFunc(s.Notes, func(has model.Note) bool { return has.ID == n.ID }) {
				s.Notes = append(s.Notes, n)
			}
		}
	}
	return nil
}
