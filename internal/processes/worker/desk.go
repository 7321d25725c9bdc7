package worker

import (
	"context"

	"github.com/backstay/backstay/internal/engine"
	"github.com/backstay/backstay/internal/pure/queue"
	"github.com/backstay/backstay/internal/system/home"
)

// Desk is the record as a worker needs it: the engine, or a client of one on a server.
type Desk interface {
	Name() string
	Home() home.Dir
	Redact(string) string
	BrandWorker()
	RequireGate(context.Context) error

	ClaimNext(context.Context, engine.Claiming) (engine.Claimed, error)
	RenewClaim(context.Context, engine.Renewing) (queue.Try, error)
	FinishClaim(context.Context, engine.Finishing) (queue.Task, error)
	FailClaim(context.Context, engine.Failing) (queue.Task, error)
	ShowQueued(ctx context.Context, id string) (queue.Detail, error)
	BriefUnder(ctx context.Context, claim string) (string, error)
	InFlightUnder(ctx context.Context, claim string) ([]string, error)
}
