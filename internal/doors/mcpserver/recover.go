package mcpserver

import (
	"context"
	"fmt"

	"github.com/backstay/backstay/internal/engine"
	"github.com/backstay/backstay/internal/pure/handoff"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/plain"
)

func briefTool() tool {
	return tool{
		name: "backstay_brief", readOnly: true,
		about: "Read where you stand: your tasks, the constraints in force, which actions are confirmed and which are unknown, your notes, and people's answers. " +
			"Call it after a restart or a compaction, and whenever you are unsure whether something has been done.",
		run: func(ctx context.Context, e *engine.Engine, _ arguments) (string, error) {
			s, err := e.Brief(ctx)
			if err != nil {
				return "", err
			}
			return handoff.Brief(s), nil
		},
	}
}

func ackTool() tool {
	return tool{
		name: "backstay_ack",
		about: "Show that you have read the brief. Call it when the brief, or a refused action, tells you to run `backstay ack`: your actions are held until then. " +
			"It counts only if it names what the brief does. If you cannot tell what you were doing, give only `lost`.",
		parameters: []parameter{
			{name: "task", kind: text, about: "The id of the first of the brief's current tasks, if it has one."},
			{name: "unknown", kind: list, about: "The key of every action that the brief lists as unknown."},
			{name: "digests", kind: list, about: "The digest of every task that the brief says was handed over to you."},
			{name: "lost", kind: text, about: "Only if you lack your context: what you lack. It is put before a person."},
		},
		run: acknowledge,
	}
}

func acknowledge(ctx context.Context, e *engine.Engine, a arguments) (string, error) {
	if lost := a.text("lost"); lost != "" {
		done, err := e.AdmitLoss(ctx, lost)
		if err != nil {
			return "", err
		}
		return "The loss is reported, as " + done.Escalation.ID + ". You may go on, but tell the user that you lack your context.", nil
	}
	done, err := e.Acknowledge(ctx, handoff.Ack{Task: a.text("task"), Unknown: a.list("unknown"), Digests: a.list("digests")})
	if len(done.Cleared) == 0 {
		return "That is right, and no acknowledgement was owed.", err
	}
	return "Acknowledged; " + plain.Line(done.Restored), err
}

func checkpointTool() tool {
	return tool{
		name: "backstay_checkpoint",
		about: "Save every file of the workspace, so that it can be rolled back to this point. Call it before a risky change, or when something works. " +
			"It changes nothing in the workspace, and does not cover effects outside it.",
		parameters: []parameter{{name: "label", kind: text, about: "A few words to know it by."}},
		run: func(ctx context.Context, e *engine.Engine, a arguments) (string, error) {
			c, err := e.Checkpoint(ctx, engine.Saving{Reason: model.OnRequest, Label: a.text("label")})
			saved := fmt.Sprintf("Saved %s as checkpoint %s.", plain.Count(c.Files, "file"), c.ID)
			if c.SkippedCount > 0 {
				saved += fmt.Sprintf(" %s not saved, among them:", plain.Count(c.SkippedCount, "path was", "paths were"))
			}
			for _, skip := range c.Skipped {
				saved += "\n" + plain.Line(skip.Path+": "+skip.Why)
			}
			return saved, err
		},
	}
}

func escalateTool() tool {
	return tool{
		name: "backstay_escalate",
		about: "Put a question to a person, who may be away. Use it when an action stays unknown, a step has failed twice, instructions conflict, " +
			"or you are unsure of something that cannot be undone. It returns at once, and the answer arrives in the brief. The same question is not raised twice.",
		parameters: []parameter{
			{name: "question", kind: text, required: true, about: "The question, clear to somebody who has not seen this conversation."},
			{name: "tried", kind: text, about: "What you have tried."},
			{name: "recommend", kind: text, about: "What you would do."},
			{name: "options", kind: list, about: "The possible answers, if they are not yes and no."},
			{name: "task", kind: text, about: "The id of the task that it is about."},
			{name: "action", kind: text, about: "The name of an action to hold until somebody says yes."},
			{name: "target", kind: text, about: "Hold that action only for this target."},
		},
		run: func(ctx context.Context, e *engine.Engine, a arguments) (string, error) {
			q, err := e.Escalate(ctx, engine.Asking{
				Question: a.text("question"), Tried: a.text("tried"), Recommendation: a.text("recommend"), Options: a.list("options"),
				Task: a.text("task"), Action: a.text("action"), Target: a.text("target"),
			})
			switch {
			case err != nil:
				return "", err
			case q.Answer != nil:
				return handoff.AnswerLine(*q) + ".", nil
			}
			return q.ID + " is waiting for a person. Go on with work that does not depend on it, and look for the answer in the brief.", nil
		},
	}
}
