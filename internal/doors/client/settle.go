package client

import (
	"context"
	"sync"
	"time"

	"github.com/backstay/backstay/internal/doors/api"
	"github.com/backstay/backstay/internal/engine"
	"github.com/backstay/backstay/internal/pure/backoff"
	"github.com/backstay/backstay/internal/pure/handoff"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/remote"
)

// settle looks at an open action until that teaches nothing more, or a wait would pass a time. due is when a settle time ends.
func (c *Client) settle(ctx context.Context, key string, until time.Time) (state model.State, due time.Time, err error) {
	for looking := (remote.Looking{Key: key}); ; {
		reply, err := call(ctx, c, api.Look(), looking)
		look := reply.Look
		if err != nil || look == nil || look.Busy {
			return reply.State, due, err
		}
		if end := time.Now().Add(look.Wait.Duration()); look.Wait > 0 && end.After(until) {
			return reply.State, end, nil
		}
		if looking.Seen, err = c.See(ctx, key, reply, nil); err != nil {
			return reply.State, due, err
		}
	}
}

// rests space out the probes of actions that stay unknown.
type rests struct {
	mu  sync.Mutex
	all map[string]rest
}

type rest struct {
	passes int
	until  time.Time
}

// Pass is a reconciler's: it looks once at every open action.
func (c *Client) Pass(ctx context.Context) (found engine.Reconciled, err error) {
	found.Actions = []handoff.Action{}
	if err := c.deliver(ctx); err != nil {
		return found, err
	}
	open, err := call(ctx, c, api.OpenKeys(), api.Who{})
	if err != nil {
		return found, err
	}
	c.rests.mu.Lock()
	defer c.rests.mu.Unlock()
	next := map[string]rest{}
	for _, key := range open.Keys {
		if next[key] = c.rests.all[key]; time.Now().Before(next[key].until) {
			continue
		}
		state, due, err := c.settle(ctx, key, time.Time{})
		if err != nil {
			return found, err
		}
		if passes := next[key].passes + 1; state == model.Unknown && due.IsZero() {
			next[key] = rest{passes, time.Now().Add(backoff.Delay(passes, time.Second, time.Minute))}
		} else if !due.IsZero() && (found.Due.IsZero() || due.Before(found.Due)) {
			found.Due = due
		}
		if log, err := c.Log(ctx, key, 0); err == nil && log.Action != nil {
			found.Actions = append(found.Actions, *log.Action)
		}
	}
	c.rests.all = next
	c.Tidy()
	return found, nil
}
