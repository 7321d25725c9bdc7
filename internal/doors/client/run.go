package client

import (
	"context"
	"os"
	"time"

	"github.com/backstay/backstay/internal/doors/api"
	"github.com/backstay/backstay/internal/engine"
	"github.com/backstay/backstay/internal/pure/config"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/remote"
)

// Introduce learns the agent's name and rules, for a process that passes those on.
func (c *Client) Introduce(ctx context.Context) error {
	if err := c.Refresh(ctx); err != nil || c.agent != api.Own {
		return err
	}
	c.become(c.Name())
	return c.Refresh(ctx)
}

// Settings is the pinned [agent] table.
func (c *Client) Settings() config.Agent { return c.inForce().Agent }

// Distant is true: a server can be cut off while another machine goes on.
func (*Client) Distant() bool { return true }

// RequireGate is left to the server, which asks that of each start.
func (*Client) RequireGate(context.Context) error { return nil }

// MakeHeartbeatFile gives the agent a file to touch.
func (c *Client) MakeHeartbeatFile() error { return os.WriteFile(c.files.Heartbeat(), nil, 0o600) }

// RecordOwnDead tells the server what this machine can see.
func (c *Client) RecordOwnDead(ctx context.Context) error {
	_, err := c.Pass(ctx)
	return err
}

// InFlight lists what was dispatched under an epoch, and still runs on this machine.
func (c *Client) InFlight(ctx context.Context, epoch int64) ([]string, error) {
	return c.living(ctx, func(look *remote.Look) bool { return look.Epoch == epoch })
}

func (c *Client) living(ctx context.Context, wanted func(*remote.Look) bool) (keys []string, err error) {
	open, err := call(ctx, c, api.OpenKeys(), api.Who{})
	for _, key := range open.Keys {
		reply, err := call(ctx, c, api.Look(), remote.Looking{Key: key})
		if err == nil && reply.State == model.Running && reply.Look != nil && wanted(reply.Look) && c.Lives(ctx, reply) {
			keys = append(keys, key)
		}
	}
	return keys, err
}

// anyTerm is for a request that does not touch the lease's end.
const anyTerm = time.Minute

// Holdup says what an obstacle waits for.
func (c *Client) Holdup(ctx context.Context, o engine.Obstacle) (engine.Holdup, error) {
	told, err := c.supervise(ctx, c.epoch.Load(), anyTerm, api.Supervising{Verb: api.Waiting, Obstacle: o})
	return told.Holdup, err
}

// Orphaned stops a run whose supervisor has died from starting more actions.
func (c *Client) Orphaned(ctx context.Context, epoch int64) error {
	_, err := c.supervise(ctx, epoch, anyTerm, api.Supervising{Verb: api.Orphaning})
	return err
}

func (c *Client) supervise(ctx context.Context, epoch int64, term time.Duration, in api.Supervising) (api.Supervised, error) {
	in.Term.Term, in.Detail = remote.MillisOf(term), c.Redact(in.Detail)
	q := c.request(api.Supervise().Route, in)
	q.Epoch, q.Repeatable = epoch, in.Verb != api.Restarting && in.Verb != api.Releasing
	return exchange[api.Supervised](ctx, c, q)
}

// Run is this process's hold on the lease, with the methods of the engine's.
type Run struct {
	engine.Hold
	client *Client
	term   time.Duration
	// turn keeps a renewal from being sent under an epoch that a restart is just ending.
	turn chan struct{}
	// epoch outlasts StepDown.
	epoch int64
}

// StartRun takes the lease.
func (c *Client) StartRun(ctx context.Context, term time.Duration, task, command string) (*Run, error) {
	trace, err := c.RunTrace()
	if err != nil {
		return nil, err
	}
	r := &Run{Hold: engine.Hold{Trace: trace, Asked: time.Now()}, client: c, term: term, turn: make(chan struct{}, 1)}
	in := api.Starting{Term: remote.MillisOf(term), Task: task, Command: c.Redact(command), Holder: trace, Site: new(c.Site())}
	given, err := informing(ctx, c, in.Site, time.Time{}, func() (api.Tenure, error) { return call(ctx, c, api.StartRun(), in) })
	if err != nil {
		return nil, err
	}
	r.Task, r.Predecessor = given.Task, given.Predecessor
	c.epoch.Store(given.Epoch)
	return r, nil
}

// Epoch is the run's present one.
func (r *Run) Epoch() int64 { return r.client.epoch.Load() }

func (r *Run) inTurn(do func() error) error {
	r.turn <- struct{}{}
	defer func() { <-r.turn }()
	return do()
}

// Renew extends the lease. One that takes a third of it is given up, so that another server can be tried in time.
func (r *Run) Renew(ctx context.Context) error {
	return r.inTurn(func() error {
		ctx, cancel := context.WithTimeout(ctx, max(r.term/3, time.Second))
		defer cancel()
		renewed, err := call(ctx, r.client, api.Renew(), api.Term{Term: remote.MillisOf(r.term)})
		if renewed.Leave {
			return engine.ErrAskedToLeave
		}
		return err
	})
}

func (r *Run) tell(ctx context.Context, in api.Supervising) (api.Supervised, error) {
	return r.client.supervise(ctx, r.Epoch(), r.term, in)
}

func (r *Run) note(ctx context.Context, in api.Supervising) error {
	_, err := r.tell(ctx, in)
	return err
}

// Enter records what the run is doing.
func (r *Run) Enter(ctx context.Context, phase model.Phase, detail string) error {
	return r.note(ctx, api.Supervising{Verb: map[model.Phase]api.Verb{model.Held: api.Holding, model.Draining: api.Draining}[phase], Detail: detail})
}

// Restart moves to a new epoch.
func (r *Run) Restart(ctx context.Context) error {
	return r.inTurn(func() error {
		err := r.note(ctx, api.Supervising{Verb: api.Restarting})
		if err == nil {
			r.client.epoch.Add(1)
		}
		return err
	})
}

// Release gives the lease up.
func (r *Run) Release(ctx context.Context, finished bool, detail string) (string, error) {
	if err := r.client.deliver(ctx); err != nil {
		return "", err
	}
	told, err := r.tell(ctx, api.Supervising{Verb: api.Releasing, Final: finished, Detail: detail})
	return told.Text, err
}

// Stay declines a handover.
func (r *Run) Stay(ctx context.Context, why string) error {
	return r.note(ctx, api.Supervising{Verb: api.Staying, Detail: why})
}

// Crashed counts an incident.
func (r *Run) Crashed(ctx context.Context, nth int, restarting bool) error {
	return r.note(ctx, api.Supervising{Verb: api.Crashed, Nth: nth, Final: !restarting})
}

// Announce tells of a restart, or of the end of them.
func (r *Run) Announce(ctx context.Context, topic model.Topic, title string) error {
	return r.note(ctx, api.Supervising{Verb: api.Announcing, Final: topic == model.TopicCrashLoop, Detail: title})
}

// Worded is the brief.
func (r *Run) Worded(ctx context.Context, restart bool) (brief, restored string, err error) {
	told, err := r.tell(ctx, api.Supervising{Verb: api.Briefing, Final: restart})
	return told.Text, told.Restored, err
}

// Obstacle is what the agent has exited over.
func (r *Run) Obstacle(ctx context.Context, certain bool) (engine.Obstacle, error) {
	told, err := r.tell(ctx, api.Supervising{Verb: api.Hindered, Final: certain})
	return told.Obstacle, err
}

func (r *Run) standing(ctx context.Context) (api.Supervised, error) {
	return r.client.supervise(ctx, max(r.Epoch(), r.epoch), r.term, api.Supervising{Verb: api.Standing, Holder: r.Trace.Beacon})
}

// Halted reports whether the loop guard has stopped the agent.
func (r *Run) Halted(ctx context.Context) bool {
	told, _ := r.standing(ctx) // the renewal reports a server that fails
	return told.Halted
}

// GaveUp reports whether its task is no longer wanted.
func (r *Run) GaveUp(ctx context.Context) bool {
	told, _ := r.standing(ctx)
	return told.GaveUp
}

// Succeeded reports whether another run has taken the lease.
func (r *Run) Succeeded(ctx context.Context) (bool, error) {
	told, err := r.standing(ctx)
	return told.Succeeded, err
}

// StepDown makes this process one outside any run.
func (r *Run) StepDown() { r.epoch = r.client.epoch.Swap(0) }

// TakeConversation has none to resume, so a host starts a new one, with the brief.
func (*Run) TakeConversation(context.Context) string { return "" }
