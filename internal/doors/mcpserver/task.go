package mcpserver

import (
	"cmp"
	"context"
	"fmt"

	"github.com/backstay/backstay/internal/engine"
	"github.com/backstay/backstay/internal/pure/handoff"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/plain"
)

func taskTool() tool {
	return tool{
		name: "backstay_task",
		about: "Keep a plan that survives a crash or a compaction. Add a task for work of several steps, and record each step as you finish it. " +
			"`list` gives the open tasks in their order; every other operation returns the task as it then stands.",
		parameters: []parameter{
			{
				name: "operation", kind: text, required: true, about: "What to do. `done`, `partial` and `cancel` end the whole task, and undo nothing. Use `partial` if an action of it has failed or is unknown.",
				choices: []string{"list", "show", "add", "start", "add_step", "start_step", "finish_step", "done", "partial", "cancel"},
			},
			{name: "id", kind: text, about: "The task's id. With `add` it is optional: a short name of your own, so that a repeat adds no twin."},
			{name: "goal", kind: text, about: "With `add`: what the task is to achieve."},
			{name: "steps", kind: list, about: "With `add`: its steps, in order."},
			{name: "parent", kind: text, about: "With `add`: the id of the task that it is part of."},
			{name: "after", kind: list, about: "With `add`: the ids of tasks that must be done first."},
			{name: "priority", kind: text, about: "With `add`. The default is normal.", choices: names(model.Low, model.Normal, model.High, model.Urgent)},
			{name: "step", kind: text, about: "With an operation on a step: its text, or its number."},
			{name: "result", kind: text, about: "With `finish_step`: what came of it, in a few words."},
		},
		run: task,
	}
}

func task(ctx context.Context, e *engine.Engine, a arguments) (string, error) {
	if a.text("operation") == "list" {
		return listTasks(ctx, e)
	}
	id, err := changeTask(ctx, e, a)
	if err != nil {
		return "", err
	}
	detail, err := e.ShowTask(ctx, id)
	if err != nil {
		return "", err
	}
	return detail.Text(), nil
}

func changeTask(ctx context.Context, e *engine.Engine, a arguments) (id string, err error) {
	operation, id := a.text("operation"), a.text("id")
	toStep := map[string]model.StepState{"add_step": model.StepPending, "start_step": model.StepStarted, "finish_step": model.StepDone}[operation]
	switch {
	case operation == "add":
		added, err := e.AddTask(ctx, engine.NewTask{
			ID: id, Goal: a.text("goal"), Parent: a.text("parent"), After: a.list("after"), Steps: a.list("steps"),
			Weight: model.Weight{Priority: model.Priority(a.text("priority"))},
		})
		return added.ID, err
	case id == "":
		err = fmt.Errorf(`%s needs the "id" of a task. See them with the operation list`, operation)
	case a.text("step") != "" && toStep == "": // "done" with a step must not end the whole task
		err = fmt.Errorf("%s is for a whole task, so nothing was done. For a step, use add_step, start_step or finish_step", operation)
	case toStep != "":
		_, err = e.StepTask(ctx, id, model.Step{Text: a.text("step"), State: toStep, Result: a.text("result")})
	case operation == "start":
		_, err = e.StartTask(ctx, id)
	case operation == "done", operation == "partial":
		_, err = e.FinishTask(ctx, id, operation == "partial")
	case operation == "cancel":
		_, err = e.CancelTask(ctx, id)
	}
	return id, err
}

// maxListed keeps a long board from filling the model's context.
const maxListed = 100

func listTasks(ctx context.Context, e *engine.Engine) (string, error) {
	open, err := e.Tasks(ctx)
	var listed []string
	for _, item := range open.Tasks[:min(len(open.Tasks), maxListed)] {
		listed = append(listed, handoff.ItemLine(item))
	}
	if more := len(open.Tasks) - maxListed; more > 0 {
		listed = append(listed, fmt.Sprintf("%d more come after these.", more))
	}
	return lines(cmp.Or(lines(listed...), "No task is open."), plain.Line(open.Board)), err
}
