package engine

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/backstay/backstay/internal/capabilities/backlog"
	"github.com/backstay/backstay/internal/pure/config"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/queue"
	"github.com/backstay/backstay/internal/storage/store"
)

// Queueing asks for a task in the team's queue. Only its goal is needed.
type Queueing struct {
	queue.Spec
	Input string `json:"input,omitempty"`
}

// Enqueue adds a task to the team's queue. Under an id, a repeat returns the first as it now stands.
func (e *Engine) Enqueue(ctx context.Context, asked Queueing) (added queue.Task, err error) {
	worded, input, err := e.wordQueued(ctx, asked)
	if err != nil {
		return added, err
	}
	err = e.writeAcross(ctx, store.Durable, func(t txn) error {
		switch found, err := backlog.Get(t.Tx, t.team(), worded.ID); {
		case err != nil:
			return err
		case found != nil && found.Digest != worded.Digest:
			return model.Refuse(model.ErrKeyConflict, "the id %s belongs to a queued task that was asked for differently.\nChoose another, or look at it with: backstay queue show %[1]s", worded.ID)
		case found != nil:
			added = *found
			return nil
		}
		added = worded
		added.AddedAt = t.now
		if err := cmp.Or(t.checkQueueRoom(), t.checkMembers(added)); err != nil {
			return err
		}
		if _, err := t.settleQueued(&added, func() string { return "added " + added.ID + " " + added.Goal }); err != nil {
			return err
		}
		return cmp.Or(backlog.Link(t.Tx, t.team(), added), backlog.PutText(t.Tx, t.team(), added.ID, backlog.Input, input), t.hasten(added))
	})
	return added, err
}

// wordQueued checks a new task, and takes out of it what must not be stored.
func (e *Engine) wordQueued(ctx context.Context, asked Queueing) (q queue.Task, input string, err error) {
	q = queue.Task{Owner: e.agent.Name, Spec: queue.Spec{ID: cmp.Or(asked.ID, newID("q")), After: asSet(asked.After), Limit: cmp.Or(asked.Limit, queue.DefaultTries)}}
	switch {
	case q.Limit < 1 || q.Limit > queue.MaxTries:
		return q, "", fmt.Errorf("a task has from 1 to %d tries, and %d were asked for.\nGive it a fallback if it needs more", queue.MaxTries, q.Limit)
	case len(q.After) > model.MaxAfter:
		return q, "", fmt.Errorf("a task can be after %d others at most.\nAdd tasks that gather them in groups, and wait for those", model.MaxAfter)
	case len(asked.Constraints) > queue.MaxConstraints:
		return q, "", fmt.Errorf("a queued task has %d constraints at most.\nJoin some, or put the detail in its input", queue.MaxConstraints)
	}
	if q.Priority, err = model.ParsePriority(string(cmp.Or(asked.Priority, model.Normal))); err != nil {
		return q, "", fmt.Errorf("the priority %w", err)
	}
	for _, text := range asked.Constraints {
		note, noteErr := e.wordNote(model.Note{Kind: model.Constraint, Text: text})
		q.Constraints, err = append(q.Constraints, note.Text), cmp.Or(err, noteErr)
	}
	var errs [5]error
	q.Goal, errs[0] = e.userText("goal", asked.Goal)
	q.For, errs[1] = wordRoute(asked.For)
	q.Fallback, errs[2] = wordRoute(asked.Fallback)
	input, q.InputRedacted, errs[3] = e.queueText("input", asked.Input)
	q.By, errs[4] = e.authority(ctx)
	q.Urgency, q.Digest = q.Priority, e.Fingerprint(fmt.Sprintf("%q", []any{q.Goal, q.Priority, q.After, q.Constraints, q.For, q.Fallback, fmt.Sprint(q.Limit)}), input)
	return q, input, cmp.Or(queue.CheckID(q.ID), e.checkName("id", q.ID), err, cmp.Or(errs[:]...))
}

func asSet(names []string) []string { return slices.Compact(slices.Sorted(slices.Values(names))) }

func wordRoute(asked queue.Route) (r queue.Route, err error) {
	for _, need := range asked.Needs {
		r.Needs = append(r.Needs, strings.ToLower(need))
	}
	r.Agents, r.Needs = asSet(asked.Agents), asSet(r.Needs)
	if max(len(r.Agents), len(r.Needs)) > queue.MaxNames {
		return r, fmt.Errorf("a task names %d agents and %[1]d capabilities at most.\nGive the agents a capability under [team], and ask for that", queue.MaxNames)
	}
	for _, name := range slices.Concat(r.Agents, r.Needs) {
		if config.CheckName(name) != nil {
			return r, fmt.Errorf("%.80q is not the name of an agent or a capability.\nGive each by itself, as a word of letters, digits, '.', '_' and '-'", name)
		}
	}
	return r, nil
}

// queueText is an input or a result as it may be stored. It is never cut, as other work is made from it.
func (e *Engine) queueText(what, text string) (stored string, redacted bool, err error) {
	switch {
	case len(text) > queue.MaxTextBytes:
		return "", false, fmt.Errorf("the %s is longer than the limit of %d bytes.\nKeep it where the team can read it, and give its address", what, queue.MaxTextBytes)
	case !utf8.ValidString(text) || strings.ContainsRune(text, 0):
		return "", false, fmt.Errorf("the %s is not UTF-8 text, or holds a zero byte.\nEncode it, as with base64", what)
	}
	stored = e.redactor.Text(text)
	return stored, stored != text, nil
}

func (t txn) checkQueueRoom() error {
	counts, err := backlog.Counts(t.Tx, t.team())
	unfinished := 0
	for _, n := range counts {
		unfinished += n
	}
	if err == nil && unfinished >= queue.MaxUnfinished {
		err = model.Refuse(model.ErrBreaker, "the queue has %d unfinished tasks, which is the limit, so nothing was added.\nLet workers finish some, or cancel some: backstay queue list", unfinished)
	}
	return err
}

// checkMembers refuses a name by which nobody would ever take the task.
func (t txn) checkMembers(q queue.Task) error {
	for _, name := range slices.Concat(q.For.Agents, q.Fallback.Agents) {
		if theirs, ok, err := t.as(name); err != nil || !ok || theirs.team() != t.team() {
			return cmp.Or(err, fmt.Errorf("%s has no agent named %s in its team.\nGive both the same name under [team] in backstay.toml, and run: backstay apply", t.inForce.Name, name))
		}
	}
	return nil
}

// hasten makes all that a task waits for as urgent as it is.
func (t txn) hasten(q queue.Task) error {
	for ids := slices.Clone(q.After); len(ids) > 0; ids = ids[1:] {
		u, err := t.queued(ids[0])
		if err != nil {
			return err
		}
		if u.State == queue.Done || u.Urgency.Rank() >= q.Urgency.Rank() {
			continue
		}
		u.Urgency, ids = q.Urgency, append(ids, u.After...)
		if err := backlog.Put(t.Tx, t.team(), *u); err != nil {
			return err
		}
	}
	return nil
}
