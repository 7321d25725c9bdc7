package backstay

import (
	"context"
	"errors"

	"github.com/backstay/backstay/internal/doors/client"
	"github.com/backstay/backstay/internal/engine"
	"github.com/backstay/backstay/internal/processes/postman"
	"github.com/backstay/backstay/internal/pure/handoff"
	"github.com/backstay/backstay/internal/pure/model"
)

// record is the engine, or a client of one on a server.
type record interface {
	Do(context.Context, engine.Request) (engine.Result, error)
	Fingerprint(texts ...string) string
	Briefed(ctx context.Context, budget int) (engine.Briefed, error)
	Acknowledge(context.Context, handoff.Ack) (engine.Acknowledged, error)
	AdmitLoss(ctx context.Context, words string) (engine.Acknowledged, error)
	Escalate(context.Context, engine.Asking) (*model.Escalation, error)
	AwaitAnswer(ctx context.Context, id string) (model.Escalation, error)
	Close() error
}

var errNeedsStore = errors.New("backstay: Undo and Try need the store itself, and this agent is on a server")

func openOnServer(ctx context.Context, o engine.Options) (*Agent, error) {
	c, err := client.Open(o)
	if err == nil {
		err = c.Refresh(ctx)
	}
	if err != nil {
		return nil, err
	}
	return &Agent{record: c, post: postman.NewResident()}, nil
}
