package pruning

import (
	"testing"

	"github.com/backstay/backstay/internal/pure/model"
)

func TestFateOf(t *testing.T) {
	undo := model.Record{Spec: model.Spec{Undo: &model.Script{}}}
	run, done := model.Task{Origin: model.OfRun, Status: model.TaskOpen}, model.Task{Origin: model.Declared, Status: model.TaskDone}
	of := func(kind model.Kind, state model.State, r model.Record, tasks ...model.Task) Facts {
		return Facts{Action: model.Action{Kind: kind, State: state, Record: r}, Tasks: tasks}
	}
	for name, c := range map[string]struct {
		Facts
		want Fate
	}{
		"confirmed":        {of(model.Keyed, model.Confirmed, undo, done), Strip},
		"failed":           {of(model.Guarded, model.Failed, undo, run), Strip},
		"unknown":          {of(model.Keyed, model.Unknown, model.Record{}), Spare},
		"waiting":          {of(model.Keyed, model.Waiting, model.Record{}), Spare},
		"being undone":     {of(model.Keyed, model.Confirmed, model.Record{OpenUndo: "u"}), Spare},
		"open above":       {of(model.Keyed, model.Confirmed, undo, done, run), Spare},
		"no undo in a run": {of(model.Keyed, model.Confirmed, model.Record{}, run), Strip},
		"declared":         {of(model.Keyed, model.Confirmed, model.Record{}, model.Task{Origin: model.Declared, Status: model.TaskPartial}), Spare},
		"watched":          {of(model.Watched, model.Confirmed, model.Record{}, run), Forget},
		"cut off":          {of(model.Watched, model.Unknown, model.Record{}), Spare},
		"remembered":       {Facts{Action: model.Action{Kind: model.Watched, State: model.Ended}, Remembered: true}, Strip},
	} {
		if got := FateOf(c.Facts); got != c.want {
			t.Errorf("%s: got %d, want %d", name, got, c.want)
		}
	}
}
