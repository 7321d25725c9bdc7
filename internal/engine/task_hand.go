package engine

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/backstay/backstay/internal/capabilities/ledger"
	"github.com/backstay/backstay/internal/capabilities/registry"
	"github.com/backstay/backstay/internal/capabilities/task"
	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/internal/pure/model"
)

// HandTask gives a task to another agent of the store, with its notes and the actions that
// happened or may have. It is one transaction, so the task never has two owners or none.
func (e *Engine) HandTask(ctx context.Context, id, to string) (model.Task, error) {
	return changeTaskBy(ctx, e.writeAcross, id, func(t txn, own *model.Task) error {
		if own.Status == model.TaskHanded && own.Handover.To == to {
			return nil
		}
		receiver, err := registry.ByName(t.Tx, to)
		if err != nil || receiver == nil || receiver.ID == t.agent {
			return cmp.Or(err, fmt.Errorf("this state folder has no other agent named %q.\nRun backstay init in that agent's folder first", to))
		}
		p, err := e.pack(t, *own)
		if err != nil {
			return err
		}
		own.Handover = &model.Handover{From: e.agent.Name, To: receiver.Name, At: t.now, Digest: e.digestOf(p)}
		p.task.Handover, own.Status = own.Handover, model.TaskHanded
		theirs := txn{Tx: t.Tx, agent: receiver.ID, now: t.now, inForce: receiver, posted: t.posted}
		return cmp.Or(theirs.unpack(p), t.putTask(own, "handed "+id+" to "+receiver.Name))
	})
}

// consignment is all that goes with a task.
type consignment struct {
	task    model.Task
	notes   []model.Note
	actions []model.Action
	outputs [][]byte
}

func (e *Engine) pack(t txn, own model.Task) (p consignment, err error) {
	children, err := task.OpenChildren(t.Tx, t.agent, own.ID, 1)
	if err := cmp.Or(err, mustBeOpen(own), e.mustBeReady(t, own.ID)); err != nil {
		return p, err
	}
	if len(children) > 0 || own.Origin != model.Declared || own.Queued {
		return p, fmt.Errorf("only a task that was added by hand and has no open subtasks can be handed over, and %q is not one.\nAdd a task for the part that is to go", own.ID)
	}
	line, err := t.ancestry(own.ID)
	p.task = own
	p.task.Parent, p.task.After, p.task.UrgentSince = "", nil, 0
	// What bound it from above goes with it. The nearest scope is within all the others.
	for _, above := range line {
		if len(p.task.Scope) == 0 {
			p.task.Scope = above.Scope
		}
		notes, notesErr := task.NotesOf(t.Tx, t.agent, above.ID, listWindow)
		p.notes = append(p.notes, slices.DeleteFunc(notes, func(n model.Note) bool {
			return n.Kind == model.Said || above.ID != own.ID && n.Kind != model.Constraint
		})...)
		err = cmp.Or(err, notesErr)
	}
	slices.SortFunc(p.notes, func(a, b model.Note) int { return cmp.Compare(a.ID, b.ID) })
	return p, cmp.Or(err, e.packActions(t, &p))
}

func (e *Engine) packActions(t txn, p *consignment) error {
	steps, err := t.stepsOf(p.task.ID)
	if err != nil || failpoint.Off(failpoint.Handover) {
		return err
	}
	for _, a := range slices.Backward(steps) {
		if a, _, _ = e.asSeen(a); a.State == model.Running || a.OpenUndo != "" {
			return model.Refuse(model.ErrUnknown, "%s is still running, or being undone, so the task was not handed over.\nTry again when it has ended: backstay status", a.Key)
		}
		if a.State != model.Confirmed && a.State != model.Unknown {
			continue
		}
		output, err := ledger.Output(t.Tx, a)
		if err != nil {
			return err
		}
		p.actions, p.outputs = append(p.actions, a), append(p.outputs, output)
	}
	return nil
}

func (e *Engine) digestOf(p consignment) string {
	parts := []string{p.task.ID, p.task.Goal, fmt.Sprint(p.task.Scope, p.task.Steps)}
	for _, n := range p.notes {
		parts = append(parts, string(n.Kind), n.Text, n.Reason, n.Source)
	}
	for _, a := range p.actions {
		parts = append(parts, a.Key, string(a.State))
	}
	return e.Fingerprint(parts...)[:12]
}

func (t txn) unpack(p consignment) error {
	id := p.task.ID
	had, err := task.Get(t.Tx, t.agent, id)
	if err != nil || had != nil && had.Status != model.TaskHanded {
		return cmp.Or(err, fmt.Errorf("%s has a task %q of its own, so nothing was handed over.\nAdd the work again under another id", t.inForce.Name, id))
	}
	if err := t.putTask(&p.task, "was handed "+id+" by "+p.task.Handover.From+": "+p.task.Goal); err != nil {
		return err
	}
	kept, err := task.NotesOf(t.Tx, t.agent, id, listWindow)
	for _, n := range p.notes {
		if n.Task = id; err == nil && !slices.ContainsFunc(kept, func(k model.Note) bool { return k.Kind == n.Kind && k.Text == n.Text }) {
			err = t.addNote(&n)
		}
	}
	for i := 0; i < len(p.actions) && err == nil; i++ {
		err = t.adopt(p.actions[i], p.outputs[i], p.task)
	}
	return cmp.Or(err, t.reviewConflicts(), t.owe(model.Debt{Holder: "task " + id, Cause: model.HandedOver, Digest: p.task.Handover.Digest}))
}

// adopt enters another agent's action in this one's ledger. Its probe, undo and approvals stay behind, as they are the other's to use.
func (t txn) adopt(a model.Action, output []byte, into model.Task) error {
	own, found, err := ledger.Get(t.Tx, t.agent, a.Key)
	switch {
	case err != nil:
		return err
	case found && own.Spec.Fingerprint != a.Spec.Fingerprint, found && own.State == model.Running:
		return model.Refuse(model.ErrKeyConflict, "%s uses the key %s for an action of its own, so nothing was handed over.\nSee it with: backstay log %[2]s --agent %[1]s", t.inForce.Name, a.Key)
	case found && (own.State == model.Confirmed || own.State == a.State):
		return nil
	}
	a.ID, a.LastEvent, a.Escalation, a.Was, a.Task = own.ID, own.LastEvent, own.Escalation, a.State, into.ID
	a.Spec = model.Spec{Fingerprint: a.Spec.Fingerprint, Command: a.Spec.Command, Content: a.Spec.Content, Irreversible: a.Spec.Irreversible, Costly: a.Spec.Costly}
	a.Attempt.Permits, a.Attempt.Counted, a.Attempt.Presumed, a.Wait, a.LastProbe, a.Waived, a.Gap = nil, false, nil, nil, nil, false, 0
	if !found { // an output is stored in a row that is there
		if err := t.save(&a, change{kind: model.EventObserved, detail: "made by " + into.Handover.From + ", and handed over with its task"}); err != nil {
			return err
		}
		a.IntentEvent = a.LastEvent
		return ledger.PutWithOutput(t.Tx, &a, output)
	}
	return t.save(&a, change{kind: model.EventObserved, detail: "handed back by " + into.Handover.From, confirmed: a.State == model.Confirmed, output: output})
}

// checkOwner refuses an action in a task that has gone to another agent.
func (g *gate) checkOwner() error {
	i := slices.IndexFunc(g.binding, func(t model.Task) bool { return t.Status == model.TaskHanded })
	if i < 0 || failpoint.Off(failpoint.Handover) {
		return nil
	}
	return model.Refuse(model.ErrFenced, "task %s was handed to %s, so nothing was started in it.\nSee what is yours with: backstay task list", g.binding[i].ID, g.binding[i].Handover.To)
}
