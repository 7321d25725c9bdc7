package engine

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"

	"github.com/backstay/backstay/internal/capabilities/backlog"
	"github.com/backstay/backstay/internal/capabilities/lease"
	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/queue"
	"github.com/backstay/backstay/internal/storage/store"
)

// ClaimVariable holds the claim that a process works under.
const ClaimVariable = "BACKSTAY_CLAIM"

// joinClaim takes on the claim that this process was started under, and its task.
func (e *Engine) joinClaim(text string) (err error) {
	if text == "" {
		return nil
	}
	if e.claim, err = queue.ParseClaim(text); err != nil {
		return fmt.Errorf("in %s, %w", ClaimVariable, err)
	}
	e.task = e.claim.Task
	return nil
}

// Under opens the agent again, as those that work under a claim meet it. The caller closes it.
func (e *Engine) Under(ctx context.Context, claim string) (*Engine, error) {
	o := e.options
	o.Agent, o.Environ = e.agent.Name, o.Environ.With("BACKSTAY_AGENT="+e.agent.Name, ClaimVariable+"="+claim)
	return Open(ctx, o)
}

// BriefUnder is the brief of the task that a claim is on.
func (e *Engine) BriefUnder(ctx context.Context, claim string) (string, error) {
	under, err := e.Under(ctx, claim)
	if err != nil {
		return "", err
	}
	defer under.Close()
	brief, err := under.Briefed(ctx, 0)
	return brief.Text, err
}

// BrandWorker makes all that this process starts known as an agent's, even if it scrubs its environment.
func (e *Engine) BrandWorker() {
	if e.brand == 0 {
		brandFor(e.home, "worker").PutOn(os.Getpid())
	}
}

func (t txn) fenceClaim() error {
	if t.claim.Task == "" {
		return nil
	}
	_, err := t.underClaim(t.claim)
	return err
}

func (t txn) fenceRun() error {
	t.claim = queue.Claim{}
	return t.fence(lease.Fence)
}

// writeAcrossUnclaimed is for what takes a new claim or names its own, where the caller's last one is of no account.
func (e *Engine) writeAcrossUnclaimed(ctx context.Context, d store.Durability, fn func(txn) error) error {
	return e.writeAcrossUnfenced(ctx, d, func(t txn) error {
		if err := t.fenceRun(); err != nil {
			return err
		}
		t.claim = queue.Claim{}
		return fn(t)
	})
}

// checkClaim refuses an action to a worker that is stopping, and one in a queued task to a caller with no claim on it.
func (g *gate) checkClaim() error {
	if g.claim.Task != "" {
		if q, err := g.underClaim(g.claim); err != nil || q.Try(g.claim.Epoch).Draining && !failpoint.Off(failpoint.ClaimFence) {
			return cmp.Or[error](err, model.Refuse(model.ErrFenced, "the worker that holds %s is stopping, so it starts no action.\nThe next try can take it up.", g.claim))
		}
	}
	i := slices.IndexFunc(g.binding, func(t model.Task) bool { return t.Queued && t.ID != g.claim.Task })
	if i < 0 || failpoint.Off(failpoint.ClaimFence) {
		return nil
	}
	return model.Refuse(model.ErrFenced, "task %s is in the team's queue, and this process has no claim on it, so nothing was started in it.\nKeep %s in the environment of all that a worker starts.", g.binding[i].ID, ClaimVariable)
}

// claimedFor keeps all that is done under a claim in its task, or it would not go with that.
func (t txn) claimedFor(named string) (string, error) {
	if t.claim.Task == "" {
		return named, nil
	}
	line, err := t.ensureTask(named, t.claim.Task)
	if slices.ContainsFunc(line, func(above model.Task) bool { return above.ID == t.claim.Task }) {
		return named, err
	}
	return t.claim.Task, err
}

// claimIsOver is true of an attempt whose worker has lost its task, and may be frozen for good.
func (e *Engine) claimIsOver(ctx context.Context, at model.Attempt) (over bool) {
	c, err := queue.ParseClaim(at.Claim)
	if err != nil {
		return false
	}
	_ = e.read(ctx, func(t txn) error { // if it cannot be read, the caller goes on waiting
		q, err := backlog.Get(t.Tx, t.team(), c.Task)
		over = err == nil && (q == nil || cmp.Or(q.Live(), &queue.Try{}).Epoch != c.Epoch)
		return err
	})
	return over
}
