package engine

import (
	"context"
	"encoding/json"
	"io"
	"net"
	"os"
	"slices"

	"github.com/backstay/backstay/internal/capabilities/conversation"
	"github.com/backstay/backstay/internal/pure/drill"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/recovery"
)

// observer is the address of the drill that made this state folder. A live one has none.
func (e *Engine) observer() string {
	if e.observed.Load() == nil {
		address, _ := os.ReadFile(e.home.Observer())
		e.observed.Store(new(string(address)))
	}
	return *e.observed.Load()
}

// show tells a drill of a moment, and waits until it hangs up, so that a fault strikes exactly there.
func (e *Engine) show(s drill.Sighting) {
	address := e.observer()
	if address == "" {
		return
	}
	conn, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	defer conn.Close()
	if s.Epoch = e.Epoch(); json.NewEncoder(conn).Encode(s) == nil {
		_, _ = io.Copy(io.Discard, conn)
	}
}

func (e *Engine) showBegun(a model.Action, window int64) {
	s := drill.Sighting{Kind: drill.Begun, ID: a.Key, Window: window, Step: drill.Step{Name: recovery.Label(a), Action: a.Name, Effect: a.Kind != model.Watched, Recorded: true}}
	switch a.Kind {
	case model.Watched:
		s.Name = a.Spec.Command
	case model.Keyed:
		s.Name = a.Key
	}
	if s.Effect && a.Spec.IdempotentFor == 0 {
		s.Exact = a.Spec.Fingerprint + a.Spec.Content.Digest
	}
	s.Settles = a.Spec.IdempotentFor > 0 || a.Spec.Probe != nil && a.Spec.Settle != nil
	s.Hooked = a.Attempt.Call != nil && !a.Attempt.Call.Relayed
	e.show(s)
}

func (e *Engine) showEnded(key string, worked bool) {
	e.show(drill.Sighting{Kind: drill.Ended, ID: key, Worked: worked})
}

// showCall shows a call that is about to run as one step, named for its foremost action.
func (e *Engine) showCall(ctx context.Context, c ToolCall) {
	if e.observer() == "" {
		return
	}
	var actions []model.Action
	var talk model.Conversation
	if c.api != nil {
		actions = append(actions, c.api.begun)
	} else {
		_ = e.read(ctx, func(t txn) (err error) {
			talk, _ = conversation.Get(t.Tx, t.agent, c.Conversation)
			actions, err = t.actionsOfCall(c.Conversation, c.ID)
			return err
		})
	}
	if a, found := foremost(actions); found {
		e.showBegun(a, talk.Usage.Window)
	}
}

// foremost is the first guarded action of a call that was let run, or else the first of any kind.
func foremost(actions []model.Action) (a model.Action, found bool) {
	actions = slices.DeleteFunc(slices.Clone(actions), func(a model.Action) bool { return !a.State.Open() })
	if len(actions) == 0 {
		return a, false
	}
	return actions[max(0, slices.IndexFunc(actions, func(a model.Action) bool { return a.Kind == model.Guarded }))], true
}
