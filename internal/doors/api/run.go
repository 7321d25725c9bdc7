package api

import (
	"context"
	"errors"

	"github.com/backstay/backstay/internal/engine"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/remote"
)

// Starting asks for the agent's lease.
type Starting struct {
	Term    remote.Millis `json:"term_ms" required:"true"`
	Task    string        `json:"task,omitempty"`
	Command string        `json:"command,omitempty"`
	Holder  model.Trace   `json:"holder,omitzero"`
	// Site is sent by a caller that can see whether the last holder has died.
	Site *remote.Site `json:"site,omitempty"`
}

// Tenure is the lease as it was given. Predecessor is that of a run which died on the caller's machine.
type Tenure struct {
	Epoch       int64        `json:"epoch"`
	Task        string       `json:"task"`
	Predecessor *model.Lease `json:"predecessor,omitempty"`
}

// StartRun takes it.
func StartRun() Op[Starting, Tenure] {
	return post("/run/start", "Take the agent's lease", func(e *engine.Engine, ctx context.Context, in Starting) (Tenure, error) {
		if in.Site != nil {
			e.At(*in.Site)
		}
		r, err := e.StartRemoteRun(ctx, in.Term.Duration(), in.Task, in.Command, in.Holder)
		if err != nil {
			return Tenure{}, err
		}
		return Tenure{r.Epoch(), r.Task, r.Predecessor}, nil
	})
}

// Term is how long the lease is to last from now.
type Term struct {
	Term remote.Millis `json:"term_ms" required:"true"`
}

// Renewed may say that a person has asked the run to hand the agent over.
type Renewed struct {
	Leave bool `json:"leave"`
}

// Renew extends it.
func Renew() Op[Term, Renewed] {
	return post("/run/renew", "Extend the lease", func(e *engine.Engine, ctx context.Context, in Term) (Renewed, error) {
		r, err := e.Rejoin(ctx, in.Term.Duration(), "")
		if err == nil {
			err = r.Renew(ctx)
		}
		if errors.Is(err, engine.ErrAskedToLeave) {
			return Renewed{true}, nil
		}
		return Renewed{}, err
	})
}

// Verb is something that a supervisor tells, or asks.
type Verb string

// The verbs.
const (
	Holding    Verb = "holding"
	Draining   Verb = "draining"
	Restarting Verb = "restarting"
	Releasing  Verb = "releasing"
	Staying    Verb = "staying"
	Crashed    Verb = "crashed"
	Announcing Verb = "announcing"
	Orphaning  Verb = "orphaned"
	Briefing   Verb = "brief"
	Standing   Verb = "standing"
	Hindered   Verb = "obstacle"
	Waiting    Verb = "holdup"
)

// Supervising is one. Final means that the agent has finished, that it is not restarted, that a brief is for a restart, or that an exit was surely a refusal's.
type Supervising struct {
	Term
	Verb     Verb            `json:"verb" required:"true" enum:"holding,draining,restarting,releasing,staying,crashed,announcing,orphaned,brief,standing,obstacle,holdup"`
	Detail   string          `json:"detail,omitempty" maxLength:"2000"`
	Final    bool            `json:"final,omitempty"`
	Nth      int             `json:"nth,omitempty"`
	Obstacle engine.Obstacle `json:"obstacle,omitzero"`
	// Holder is the beacon that the run was started with.
	Holder string `json:"holder,omitempty"`
}

// Supervised has what its verb asks for.
type Supervised struct {
	Text      string          `json:"text,omitempty"`
	Restored  string          `json:"restored,omitempty"`
	Halted    bool            `json:"halted,omitempty"`
	GaveUp    bool            `json:"gave_up,omitempty"`
	Succeeded bool            `json:"succeeded,omitempty"`
	Obstacle  engine.Obstacle `json:"obstacle,omitzero"`
	Holdup    engine.Holdup   `json:"holdup,omitzero"`
}

// Supervise is the rest of what backstay run needs.
func Supervise() Op[Supervising, Supervised] {
	return post("/run/supervise", "Tell of the run's state, or ask what holds it up", supervise)
}

func supervise(e *engine.Engine, ctx context.Context, in Supervising) (out Supervised, err error) { //nolint:revive // in the order of a method's expression
	r, err := e.Rejoin(ctx, in.Term.Term.Duration(), in.Holder)
	if err != nil {
		return out, err
	}
	switch detail := e.Redact(in.Detail); in.Verb {
	case Holding:
		err = r.Enter(ctx, model.Held, detail)
	case Draining:
		err = r.Enter(ctx, model.Draining, detail)
	case Restarting:
		err = r.Restart(ctx)
	case Releasing:
		out.Text, err = r.Release(ctx, in.Final, detail)
	case Staying:
		err = r.Stay(ctx, detail)
	case Crashed:
		err = r.Crashed(ctx, in.Nth, !in.Final)
	case Announcing:
		err = r.Announce(ctx, map[bool]model.Topic{false: model.TopicRestart, true: model.TopicCrashLoop}[in.Final], detail)
	case Orphaning:
		err = e.Orphaned(ctx, r.Epoch())
	case Briefing:
		out.Text, out.Restored, err = r.Worded(ctx, in.Final)
	case Standing:
		out.Halted, out.GaveUp = r.Halted(ctx), r.GaveUp(ctx)
		out.Succeeded, err = r.Succeeded(ctx)
	case Hindered:
		out.Obstacle, err = r.Obstacle(ctx, in.Final)
	case Waiting:
		out.Holdup, err = e.Holdup(ctx, in.Obstacle)
	}
	return out, err
}
