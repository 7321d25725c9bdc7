package supervisor

import (
	"context"
	"errors"
	"time"

	"github.com/backstay/backstay/internal/pure/model"
)

// memoryEvery is how long an edit that no hook reports can go unsaved.
const memoryEvery = 3 * time.Second

// saveMemory only saves. A repair waits for the next start, when the agent is not writing.
func (s *supervisor) saveMemory(ctx context.Context) {
	for warned := false; sleep(ctx, memoryEvery) == nil; {
		err := s.engine.SaveMemory(ctx)
		// A restart moves the epoch under a look, and a lost lease is told of elsewhere.
		if err != nil && !warned && ctx.Err() == nil && !errors.Is(err, model.ErrFenced) {
			s.Tell(err.Error())
		}
		warned = err != nil
	}
	if !s.cutOff.Load() { // what the agent wrote last is saved too
		_ = s.engine.SaveMemory(context.WithoutCancel(ctx))
	}
}
