package api

import (
	"context"

	"github.com/backstay/backstay/internal/engine"
	"github.com/backstay/backstay/internal/pure/handoff"
	"github.com/backstay/backstay/internal/pure/model"
)

// AddTask adds one.
func AddTask() Op[engine.NewTask, model.Task] {
	return post("/tasks", "Add a task", (*engine.Engine).AddTask)
}

// Tasks lists the open ones.
func Tasks() Op[Who, engine.TaskList] {
	return get("/tasks", "List the open tasks, in order", func(e *engine.Engine, ctx context.Context, _ Who) (engine.TaskList, error) { return e.Tasks(ctx) })
}

// NextTask gives the current one.
func NextTask() Op[Who, engine.Position] {
	return get("/tasks/next", "The current task and step", func(e *engine.Engine, ctx context.Context, _ Who) (engine.Position, error) { return e.NextTask(ctx) })
}

// TaskQuery names one.
type TaskQuery struct {
	Who
	ID string `query:"id" required:"true"`
}

// ShowTask gives all that is known of one.
func ShowTask() Op[TaskQuery, handoff.TaskDetail] {
	return get("/tasks/show", "A task, with its steps, notes and actions",
		func(e *engine.Engine, ctx context.Context, in TaskQuery) (handoff.TaskDetail, error) {
			return e.ShowTask(ctx, in.ID)
		})
}

// Named names a task.
type Named struct {
	ID string `json:"id" required:"true"`
}

// StartTask takes one up.
func StartTask() Op[Named, model.Task] {
	return post("/tasks/start", "Take a task up", func(e *engine.Engine, ctx context.Context, in Named) (model.Task, error) {
		return e.StartTask(ctx, in.ID)
	}).repeatable()
}

// CancelTask ends one.
func CancelTask() Op[Named, model.Task] {
	return post("/tasks/cancel", "End a task that is no longer wanted", func(e *engine.Engine, ctx context.Context, in Named) (model.Task, error) {
		return e.CancelTask(ctx, in.ID)
	})
}

// Finishing owns up, with Partial, to an action that failed or is unknown.
type Finishing struct {
	ID      string `json:"id" required:"true"`
	Partial bool   `json:"partial,omitempty"`
}

// FinishTask closes one.
func FinishTask() Op[Finishing, handoff.Report] {
	return post("/tasks/done", "Finish a task", func(e *engine.Engine, ctx context.Context, in Finishing) (handoff.Report, error) {
		return e.FinishTask(ctx, in.ID, in.Partial)
	})
}

// Setting changes a task's place.
type Setting struct {
	ID string `json:"id" required:"true"`
	engine.TaskChange
}

// SetTask does that.
func SetTask() Op[Setting, model.Task] {
	return post("/tasks/set", "Change a task's priority, or what it waits for",
		func(e *engine.Engine, ctx context.Context, in Setting) (model.Task, error) {
			return e.SetTask(ctx, in.ID, in.TaskChange)
		})
}

// Stepping is progress in a task, or in the current one.
type Stepping struct {
	Task string `json:"task,omitempty"`
	model.Step
}

// StepTask records it.
func StepTask() Op[Stepping, engine.Position] {
	return post("/tasks/step", "Add, start or finish a step",
		func(e *engine.Engine, ctx context.Context, in Stepping) (engine.Position, error) {
			return e.StepTask(ctx, in.Task, in.Step)
		}).repeatable()
}

// Noting is a new note.
type Noting struct {
	Kind   model.NoteKind `json:"kind" required:"true" enum:"decision,fact,constraint"`
	Text   string         `json:"text" required:"true"`
	Task   string         `json:"task,omitempty"`
	Reason string         `json:"reason,omitempty"`
	Source string         `json:"source,omitempty"`
	model.Weight
}

// AddNote keeps one.
func AddNote() Op[Noting, handoff.Instruction] {
	return post("/notes", "Keep a decision, a fact or a constraint", func(e *engine.Engine, ctx context.Context, n Noting) (handoff.Instruction, error) {
		return e.AddNote(ctx, model.Note{Kind: n.Kind, Text: n.Text, Task: n.Task, Reason: n.Reason, Source: n.Source, Weight: n.Weight})
	})
}

// NoteList is some.
type NoteList struct {
	Notes []handoff.Instruction `json:"notes"`
}

// Notes lists them.
func Notes() Op[Latest, NoteList] {
	return get("/notes", "List the notes", func(e *engine.Engine, ctx context.Context, in Latest) (l NoteList, err error) {
		l.Notes, err = e.Notes(ctx, in.Last)
		return l, err
	})
}

// Numbered names a note.
type Numbered struct {
	ID int64 `json:"id" required:"true"`
}

// PinNote makes one hold everywhere.
func PinNote() Op[Numbered, model.Note] {
	return post("/notes/pin", "Make what the user said hold in every conversation", func(e *engine.Engine, ctx context.Context, in Numbered) (model.Note, error) {
		return e.PinNote(ctx, in.ID)
	})
}

// WithdrawNote takes one out of the brief.
func WithdrawNote() Op[Numbered, model.Note] {
	return post("/notes/withdraw", "Take a note out of the brief", func(e *engine.Engine, ctx context.Context, in Numbered) (model.Note, error) {
		return e.WithdrawNote(ctx, in.ID)
	})
}

// Acking shows that the brief was read or, with Lost, admits that the agent cannot find its place.
type Acking struct {
	handoff.Ack
	Lost  bool   `json:"lost,omitempty"`
	Words string `json:"words,omitempty"`
}

// Ack takes that.
func Ack() Op[Acking, engine.Acknowledged] {
	return post("/ack", "Acknowledge the brief", func(e *engine.Engine, ctx context.Context, in Acking) (engine.Acknowledged, error) {
		if in.Lost {
			return e.AdmitLoss(ctx, in.Words)
		}
		return e.Acknowledge(ctx, in.Ack)
	})
}
