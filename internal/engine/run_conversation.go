package engine

import (
	"context"
	"os"
	"slices"
	"strings"

	"github.com/backstay/backstay/internal/capabilities/conversation"
	"github.com/backstay/backstay/internal/capabilities/lease"
	"github.com/backstay/backstay/internal/system/proc"
)

// noteRunsConversation leaves word of the conversation that a run's agent holds. It is a
// hint: without it the agent starts a new conversation, which is given the brief.
func (e *Engine) noteRunsConversation(ctx context.Context, v Visit) {
	if !e.InRun() || !v.Proven || e.site != nil {
		return
	}
	line := proc.Lineage()
	above := line[slices.IndexFunc(line, func(p proc.Entry) bool { return p.Process == v.Host })+1:]
	_ = e.read(ctx, func(t txn) error {
		l, err := lease.Get(t.Tx, t.agent)
		if err != nil || l.Task != e.task || l.Epoch != e.epoch.Load() {
			return err
		}
		for _, p := range above {
			if p.Process == l.Holder.Owner {
				return os.WriteFile(e.Files().Conversation(), []byte(e.task+"\n"+v.Conversation), 0o600)
			}
			if nested, err := conversation.IsHost(t.Tx, p.Process); nested || err != nil {
				return err // a host that the agent has started is not the agent
			}
		}
		return nil
	})
}

func (e *Engine) isRunsConversation(id string) bool {
	noted, _ := os.ReadFile(e.Files().Conversation())
	return e.InRun() && string(noted) == e.task+"\n"+id
}

// TakeConversation gives the conversation in which the run's task was cut off, or "".
// It is given once, so one that the host cannot open is not tried again.
func (r *Run) TakeConversation(ctx context.Context) (id string) {
	path := r.engine.Files().Conversation()
	noted, _ := os.ReadFile(path)
	_ = os.Remove(path)
	task, held, _ := strings.Cut(string(noted), "\n")
	if task != r.Task {
		return ""
	}
	_ = r.engine.read(ctx, func(t txn) error {
		c, err := conversation.Get(t.Tx, t.agent, held)
		if transcriptStamp(c.Transcript) != noTranscript {
			id = held
		}
		return err
	})
	return id
}
