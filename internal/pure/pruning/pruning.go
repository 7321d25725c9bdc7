// Package pruning decides what may go of a record that is old. It never lets a key go.
package pruning

import (
	"slices"

	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/internal/pure/model"
)

// Fate is what becomes of an old action.
type Fate int

// The fates.
const (
	Spare  Fate = iota // it stays whole, and is looked at again
	Strip              // it loses its output, its earlier attempts and its evidence
	Forget             // it goes
)

// Facts are those about an old action.
type Facts struct {
	model.Action
	// Tasks are its own and those above it.
	Tasks []model.Task
	// Remembered means that some event of it has been kept, which must go on finding its action.
	Remembered bool
}

func unsettled(a model.Action) bool {
	return a.State.Open() || a.State == model.Waiting || a.OpenUndo != ""
}

// FateOf judges an action whose last event is old.
func FateOf(f Facts) Fate {
	switch {
	case unsettled(f.Action), f.Kind != model.Watched && f.State == model.Confirmed && slices.ContainsFunc(f.Tasks, f.mayUndo):
		return Spare
	case f.Kind == model.Watched && !f.Remembered, failpoint.Off(failpoint.KeepKeys):
		return Forget
	}
	return Strip
}

// mayUndo takes a declared task's word for it, as an undo that is Go code is not on record.
func (f Facts) mayUndo(t model.Task) bool {
	unfinished := t.Status == model.TaskOpen || t.Status == model.TaskPartial
	return t.Undoing || unfinished && (f.Spec.Undo != nil || t.Origin == model.Declared)
}

// Keeps reports whether an old event stays. a is its action, if it has one. An action's last event
// vouches for its state, and its intent tells a rollback or a fork that it was made since.
// A search finds notes, tasks and conversations by their events.
func Keeps(e model.Event, a model.Action) bool {
	if e.Key == "" {
		return e.Kind == model.EventNote || e.Kind == model.EventTask || e.Kind == model.EventConversation
	}
	return unsettled(a) || a.Kind != model.Watched && !failpoint.Off(failpoint.KeepKeys) && (e.Seq == a.LastEvent || e.Seq == a.IntentEvent)
}
