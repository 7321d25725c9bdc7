package engine

import (
	"cmp"
	"context"
	"slices"

	"github.com/backstay/backstay/internal/capabilities/conversation"
	"github.com/backstay/backstay/internal/capabilities/lease"
	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/storage/store"
	"github.com/backstay/backstay/internal/system/home"
	"github.com/backstay/backstay/internal/system/proc"
	"github.com/backstay/backstay/internal/system/sandbox"
)

func brandFor(dir home.Dir, family string) proc.Brand {
	return proc.BrandFor(canonicalOr(string(dir)), family)
}

// marked reports whether this process bears the signs of an agent of the store
// that need no look at the store: its variables, or a brand on it or above it.
// A probe or an undo is the agent's text, even when a person's command runs it.
func marked(dir home.Dir, env Environ, line []proc.Entry) bool {
	ours := brandFor(dir, "")
	return env.Get("BACKSTAY_EPOCH") != "" || env.Get("BACKSTAY_RUN") != "" || env.Get(ClaimVariable) != "" || env.Get("BACKSTAY_KEY") != "" || sandbox.OwnMark(env.Get) != sandbox.Mark{} ||
		slices.ContainsFunc(line, func(p proc.Entry) bool { return proc.BrandOn(p.PID).SameStore(ours) })
}

// isAgent reports whether this process was started by a run or a hooked host.
// Any agent of the store counts, so that two cannot approve each other.
func (e *Engine) isAgent(ctx context.Context) (inside bool, err error) {
	if failpoint.Off(failpoint.Operator) {
		return false, nil
	}
	if e.site != nil {
		return !e.site.operator, nil
	}
	line := proc.Lineage()
	if e.options.ForAgent || marked(e.home, e.options.Environ, line) {
		return true, nil
	}
	err = e.store.Read(ctx, func(tx *store.Tx) error {
		supervisors, err := lease.Supervisors(tx)
		for i := 0; i < len(line) && err == nil && !inside; i++ {
			inside, err = conversation.IsHost(tx, line[i].Process)
			inside = inside || slices.Contains(supervisors, line[i].Process)
		}
		return err
	})
	return inside, err
}

// RequireOperator refuses an agent what only a person may do.
func (e *Engine) RequireOperator(ctx context.Context, doing string) error {
	inside, err := e.isAgent(ctx)
	if err != nil || !inside {
		return err
	}
	refusal := notForAgents(doing)
	if e.site != nil {
		refusal = model.Refuse(model.ErrApproval, "%s is for a person, and this is an agent's token.\nNothing was changed. A person can do it with an operator's.", doing)
	}
	return cmp.Or(e.read(ctx, func(t txn) error { return t.fence(lease.Fence) }), refusal)
}

// RequireOperatorOffline is RequireOperator for what must work without a store.
func RequireOperatorOffline(env Environ, doing string) error {
	dir, err := home.Locate(env.Get)
	if err != nil || failpoint.Off(failpoint.Operator) || !marked(dir, env, proc.Lineage()) {
		return nil
	}
	return notForAgents(doing)
}

func notForAgents(doing string) error {
	return model.Refuse(model.ErrApproval, "%s is for a person, and this process was started by an agent: a run, a hooked host or an action.\nNothing was changed. A person can do it from a terminal of their own.", doing)
}

// brandHost makes all that a host starts known as an agent's, even if it scrubs
// its environment and leaves its parent. A brand that it has already stays.
func (e *Engine) brandHost(v Visit) {
	if v.Proven && e.site == nil && proc.BrandOn(v.Host.PID) == 0 {
		brandFor(e.home, "host").PutOn(v.Host.PID)
	}
}

// noteHost covers the systems that have no brands.
func (t txn) noteHost(v Visit, talk model.Conversation) error {
	if !v.Proven || talk.Host == v.Host {
		return nil
	}
	return conversation.AddHost(t.Tx, v.Host)
}
