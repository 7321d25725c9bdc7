package engine

import (
	"cmp"
	"slices"

	"github.com/backstay/backstay/internal/capabilities/task"
	"github.com/backstay/backstay/internal/pure/agenda"
	"github.com/backstay/backstay/internal/pure/model"
)

const (
	// agendaWindow is how many tasks of each tier an agenda reads, and listWindow how many a list does.
	agendaWindow = 200
	listWindow   = 10_000
	// shownTasks is how many tasks a situation holds.
	shownTasks = 30
)

// agenda lists the open tasks as this caller should see them, the current one
// first. Of thousands it holds only those that could come first.
func (e *Engine) agenda(t txn, conversation string) ([]agenda.Item, error) {
	tasks, viewer, err := e.contenders(t, agendaWindow)
	if err != nil {
		return nil, err
	}
	for _, open := range tasks {
		switch {
		case open.Queued && open.ID != t.claim.Task: // another worker's
			viewer.Hidden[open.ID] = true
		case open.Origin != model.OfRequest:
		case open.Conversation == conversation, t.ofOwnThread(conversation, open):
			viewer.Own = append(viewer.Own, open.ID)
		case !t.interrupted(open), t.ofOtherThread(conversation, open): // what another window is working on is not this one's to take up
			viewer.Hidden[open.ID] = true
		}
	}
	// A firing that has a command is that command's work.
	err = t.eachCalendar(func(c *calendar) error {
		if c.Command != "" && c.last != nil && !slices.Contains(viewer.Own, c.last.Task) {
			viewer.Hidden[c.last.Task] = true
		}
		return nil
	})
	return agenda.Order(tasks, viewer), err
}

// ownTask is the task that the caller was started for: its run's, unless it is a firing's command beside the run's agent.
func (e *Engine) ownTask(t txn) (string, error) {
	if t.claim.Task != "" {
		return t.claim.Task, nil
	}
	ofRun, err := e.taskOfRun(t)
	if err != nil || e.task == "" || e.task == ofRun {
		return ofRun, err
	}
	named, err := task.Get(t.Tx, t.agent, e.task)
	if named != nil && named.Origin == model.OfSchedule {
		return e.task, err
	}
	return ofRun, err
}

// everyones is the agenda with the requests of all windows in it.
func (e *Engine) everyones(t txn, window int) ([]agenda.Item, error) {
	tasks, viewer, err := e.contenders(t, window)
	return agenda.Order(tasks, viewer), err
}

// shown cuts an agenda short, but keeps each task that is half undone.
func shown(items []agenda.Item) []agenda.Item {
	n := min(len(items), shownTasks)
	return append(items[:n], slices.DeleteFunc(items[n:], func(i agenda.Item) bool { return !i.Undoing })...)
}

// contenders loads the tasks that could come first, and those on which their order depends.
func (e *Engine) contenders(t txn, window int) ([]model.Task, agenda.Viewer, error) {
	ofRun, runErr := e.ownTask(t)
	viewer := agenda.Viewer{Own: []string{cmp.Or(ofRun, e.task)}, Hidden: map[string]bool{}}
	oldest, err := task.Foremost(t.Tx, t.agent, window)
	set := taskSet{txn: t, seen: map[string]bool{"": true}, err: cmp.Or(runErr, err)}
	set.add(oldest...)
	set.fetch(viewer.Own...)
	set.complete(0)
	viewer.Held, err = t.heldTasks(set.tasks)
	// A subtask may be young or of low priority, and still comes before its parent.
	leaders := firstN(agenda.Order(set.tasks, viewer), shownTasks)
	for _, open := range set.tasks {
		if open.Priority == model.Urgent && open.Status == model.TaskOpen && len(leaders) < 2*shownTasks {
			leaders = append(leaders, agenda.Item{Task: open})
		}
	}
	loaded := len(set.tasks)
	for _, leader := range leaders {
		set.descend(leader.ID, window)
	}
	set.complete(loaded)
	return set.tasks, viewer, cmp.Or(set.err, err)
}

// taskSet gathers tasks, each once. After an error it reads no more.
type taskSet struct {
	txn
	tasks []model.Task
	seen  map[string]bool
	err   error
}

func (s *taskSet) add(tasks ...model.Task) {
	for _, found := range tasks {
		if !s.seen[found.ID] {
			s.seen[found.ID], s.tasks = true, append(s.tasks, found)
		}
	}
}

func (s *taskSet) fetch(ids ...string) {
	for _, id := range ids {
		if s.seen[id] || s.err != nil {
			continue
		}
		var found *model.Task
		if found, s.err = task.Get(s.Tx, s.agent, id); found != nil {
			s.add(*found)
		}
	}
}

// complete adds all that the open tasks from an index on are under or after.
func (s *taskSet) complete(from int) {
	for i := from; i < len(s.tasks); i++ {
		if open := s.tasks[i]; open.Status == model.TaskOpen {
			s.fetch(open.Parent)
			s.fetch(open.After...)
		}
	}
}

// descend adds the open tasks under one, until it has met about limit of them.
func (s *taskSet) descend(id string, limit int) {
	for ids, i := []string{id}, 0; i < len(ids) && i < limit && s.err == nil; i++ {
		var children []model.Task
		children, s.err = task.OpenChildren(s.Tx, s.agent, ids[i], limit)
		for _, child := range children {
			ids = append(ids, child.ID)
		}
		s.add(children...)
	}
}
