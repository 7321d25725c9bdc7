package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/backstay/backstay/internal/doors/client"
	"github.com/backstay/backstay/internal/engine"
	"github.com/backstay/backstay/internal/processes/lockholder"
	"github.com/backstay/backstay/internal/processes/supervisor"
	"github.com/backstay/backstay/internal/processes/worker"
	"github.com/backstay/backstay/internal/pure/config"
	"github.com/backstay/backstay/internal/pure/crdt"
	"github.com/backstay/backstay/internal/pure/handoff"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/policy"
	"github.com/backstay/backstay/internal/pure/queue"
)

// record is an agent for the commands that work on a server too: the engine, or a client of it.
type record interface {
	supervisor.Agent
	worker.Desk
	lockholder.Desk
	Fingerprint(texts ...string) string
	Settings() config.Agent
	Root() string
	Rules() policy.Rules

	DoCommand(context.Context, engine.Command) (engine.Result, error)
	Resolve(context.Context, engine.Resolution) (handoff.Action, error)
	Status(ctx context.Context, last int) (handoff.Situation, error)
	Log(ctx context.Context, key string, last int) (engine.Log, error)
	Briefed(ctx context.Context, budget int) (engine.Briefed, error)

	Escalate(context.Context, engine.Asking) (*model.Escalation, error)
	AwaitAnswer(ctx context.Context, id string) (model.Escalation, error)
	Answer(context.Context, engine.Answering) (engine.Answered, error)
	Grant(context.Context, engine.Granting) (model.Grant, error)
	Grants(ctx context.Context, limit int) ([]model.Grant, error)
	Revoke(ctx context.Context, id, by string) (model.Grant, error)
	Pause(ctx context.Context, by, why string) (bool, error)
	Resume(ctx context.Context, by, conversation string) (bool, error)

	AddTask(context.Context, engine.NewTask) (model.Task, error)
	Tasks(context.Context) (engine.TaskList, error)
	NextTask(context.Context) (engine.Position, error)
	ShowTask(ctx context.Context, id string) (handoff.TaskDetail, error)
	StartTask(ctx context.Context, id string) (model.Task, error)
	CancelTask(ctx context.Context, id string) (model.Task, error)
	FinishTask(ctx context.Context, id string, partial bool) (handoff.Report, error)
	SetTask(ctx context.Context, id string, c engine.TaskChange) (model.Task, error)
	StepTask(ctx context.Context, id string, s model.Step) (engine.Position, error)
	AddNote(context.Context, model.Note) (handoff.Instruction, error)
	Notes(ctx context.Context, last int) ([]handoff.Instruction, error)
	PinNote(ctx context.Context, id int64) (model.Note, error)
	WithdrawNote(ctx context.Context, id int64) (model.Note, error)
	Acknowledge(context.Context, handoff.Ack) (engine.Acknowledged, error)
	AdmitLoss(ctx context.Context, words string) (engine.Acknowledged, error)

	Enqueue(context.Context, engine.Queueing) (queue.Task, error)
	ListQueue(context.Context, engine.QueueQuery) (engine.QueueList, error)
	CancelQueued(context.Context, engine.QueueChange) (queue.Task, error)
	RetryQueued(context.Context, engine.QueueChange) (queue.Task, error)
	WithdrawResult(context.Context, engine.QueueChange) (queue.Task, error)
	Locks(context.Context) (model.Locks, error)
	WriteState(context.Context, crdt.Write) (engine.StateWritten, error)
	ReadState(context.Context, engine.StateQuery) (crdt.Value, error)
	ListState(context.Context) (engine.StateList, error)
}

// introduce is for a command that passes the agent's name and settings on.
func introduce(ctx context.Context, r record) error {
	if c, remote := r.(*client.Client); remote {
		return c.Introduce(ctx)
	}
	return nil
}

func (a *app) openRecord(ctx context.Context) (record, error) {
	o := a.options()
	if client.Wanted(o.Environ) {
		return client.Open(o)
	}
	return engine.Open(ctx, o)
}

// withRecord is withAgent for such a command.
func (a *app) withRecord(run func(ctx context.Context, e record, args []string) error) runFunc {
	return func(cmd *cobra.Command, args []string) error {
		e, err := a.openRecord(cmd.Context())
		if err != nil {
			return err
		}
		defer e.Close()
		return run(cmd.Context(), e, args)
	}
}
