package supervisor

import (
	"context"
	"time"

	"github.com/backstay/backstay/internal/engine"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/system/home"
)

// Agent is the record as every supervisor needs it: the engine, or a client of one on a server.
type Agent interface {
	Name() string
	Home() home.Dir
	Files() home.Agent
	Distant() bool
	RequireGate(context.Context) error
	MakeHeartbeatFile() error
	InFlight(ctx context.Context, epoch int64) ([]string, error)
	Holdup(context.Context, engine.Obstacle) (engine.Holdup, error)
	RecordOwnDead(context.Context) error
	Orphaned(ctx context.Context, epoch int64) error
	Close() error
}

// Lease is a run's hold on it.
type Lease interface {
	Held() *engine.Hold
	Epoch() int64
	Renew(context.Context) error
	Enter(ctx context.Context, phase model.Phase, detail string) error
	Restart(context.Context) error
	Release(ctx context.Context, finished bool, detail string) (halfDone string, err error)
	Stay(ctx context.Context, why string) error
	StepDown()
	Succeeded(context.Context) (bool, error)

	Worded(ctx context.Context, restart bool) (brief, restored string, err error)
	TakeConversation(context.Context) string
	Obstacle(ctx context.Context, certain bool) (engine.Obstacle, error)
	Halted(context.Context) bool
	GaveUp(context.Context) bool
	Crashed(ctx context.Context, nth int, restarting bool) error
	Announce(ctx context.Context, topic model.Topic, title string) error
}

// Reconciler settles what evidence can.
type Reconciler interface {
	Pass(context.Context) (engine.Reconciled, error)
}

// Remote is an agent on a server.
type Remote[L Lease] interface {
	Agent
	Reconciler
	StartRun(ctx context.Context, term time.Duration, task, command string) (L, error)
}

// Run supervises the agent until it exits 0, keeps failing, loses its lease or is
// told to stop. The code is the one to exit with if the error is nil.
func Run(ctx context.Context, e *engine.Engine, c Config) (code int, err error) {
	s := &supervisor{Config: c, agent: e, engine: e}
	s.start = func(ctx context.Context, command string) (l Lease, err error) {
		if c.Firing {
			s.direct, err = e.StartFiringRun(ctx, c.Lease)
		} else {
			s.direct, err = e.StartRun(ctx, c.Lease, c.Task, command)
		}
		s.reconciler = e.Reconciler()
		return s.direct, err
	}
	return s.serve(ctx)
}

// RunRemote is Run without what needs the store itself: checkpoints, memory, backups, schedules and keys.
func RunRemote[L Lease](ctx context.Context, r Remote[L], c Config) (code int, err error) {
	s := &supervisor{Config: c, agent: r, reconciler: r}
	s.start = func(ctx context.Context, command string) (Lease, error) {
		return r.StartRun(ctx, c.Lease, c.Task, command)
	}
	return s.serve(ctx)
}
