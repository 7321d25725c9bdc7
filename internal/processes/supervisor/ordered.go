package supervisor

import (
	"context"
	"errors"
	"time"
)

// These end a start on the record's word, so they are no failure of the agent's.
var (
	errRebuild = errors.New("the agent is stopped for a rebuild")
	errLooping = errors.New("the agent is stopped, as it went on with a loop")
)

func isOrdered(err error) bool { return errors.Is(err, errRebuild) || errors.Is(err, errLooping) }

// watchOrders tells once the agent must stop. The next start does the rebuild, or waits for a person.
func (s *supervisor) watchOrders(ctx context.Context, ordered chan<- error) {
	var order error
	for order == nil && sleep(ctx, time.Second) == nil {
		if s.engine != nil && s.engine.RebuildOwed(ctx) {
			order = errRebuild
		} else if s.run.Halted(ctx) {
			order = errLooping
		}
	}
	if order != nil {
		s.Tell(order.Error())
		ordered <- order
	}
}
