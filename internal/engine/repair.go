package engine

import (
	"context"

	"github.com/backstay/backstay/internal/capabilities/ledger"
	"github.com/backstay/backstay/internal/pure/handoff"
	"github.com/backstay/backstay/internal/pure/llm"
)

// OutcomeOf is what the ledger knows of a tool call whose result a conversation has lost.
// The call is known by what a hook recorded, or as the action whose key is its id.
func (e *Engine) OutcomeOf(ctx context.Context, conversation string, c llm.Call) llm.Outcome {
	var found []handoff.Lost
	err := e.read(ctx, func(t txn) error {
		actions, err := t.actionsOfCall(conversation, c.ID)
		if keyed, isKey, _ := ledger.Get(t.Tx, t.agent, c.ID); isKey {
			actions = append(actions, keyed)
		}
		for i := 0; i < len(actions) && err == nil; i++ {
			lost := handoff.Lost{}
			lost.Action, _, _ = e.asSeen(actions[i])
			lost.Output, err = ledger.Output(t.Tx, actions[i])
			found = append(found, lost)
		}
		return err
	})
	if err != nil {
		found = nil
	}
	text, worked := handoff.LostResult(found)
	return llm.Outcome{Text: text, Worked: worked}
}

// BriefWithin is the brief of a conversation in about so many tokens, or in as many as a host gets if that is 0.
func (e *Engine) BriefWithin(ctx context.Context, conversation string, tokens int) string {
	s, err := e.brief(ctx, conversation)
	if err != nil {
		return "The record cannot be read, so take any action that you remember starting as unknown."
	}
	if s = forHost(s, conversation); tokens > 0 {
		s.Budget = min(tokens, handoff.HostBudget)
	}
	return handoff.Brief(s)
}
