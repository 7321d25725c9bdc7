package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/backstay/backstay/internal/capabilities/lease"
	"github.com/backstay/backstay/internal/capabilities/locks"
	"github.com/backstay/backstay/internal/pure/locking"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/plain"
	"github.com/backstay/backstay/internal/storage/store"
	"github.com/backstay/backstay/internal/system/proc"
)

// The bounds of a lock's lease, and of nesting.
const (
	DefaultLockLease = 30 * time.Second
	minLockLease     = time.Second
	maxLockLease     = 24 * time.Hour
	maxLockDepth     = 32
)

// LockRequest asks for a lock, or for more time with one.
type LockRequest struct {
	Name string `json:"name"`
	// Holder is the caller's own id for the work that holds it. It means nothing to another agent.
	Holder string `json:"holder"`
	// LeaseMillis is 0 for the default, or in a renewal for the same again.
	LeaseMillis int64 `json:"lease_ms,omitempty"`
	// Queue keeps the caller's place if the lock is not free. It must ask again within the lease.
	Queue bool `json:"queue,omitempty"`
	// Within are the holders that the caller is nested in, outermost first.
	Within []string `json:"within,omitempty"`
	// Work tells that this is a new try by the loser of a deadlock. The default is Holder.
	Work string `json:"work,omitempty"`
	// Trace is the processes whose death frees the lock, and Waiter one whose death ends the wait.
	Trace  model.Trace   `json:"trace,omitzero"`
	Waiter model.Process `json:"waiter,omitzero"`
}

func (r LockRequest) lease() time.Duration { return time.Duration(r.LeaseMillis) * time.Millisecond }

func (e *Engine) checkLockRequest(r LockRequest) error {
	err := cmp.Or(e.checkSharedName("the lock's name", r.Name), e.checkSharedName("the holder's id", r.Holder), e.checkSharedName("the work's id", cmp.Or(r.Work, r.Holder)))
	for _, holder := range r.Within {
		err = cmp.Or(err, e.checkSharedName("the id of an outer holder", holder))
	}
	switch {
	case err != nil:
	case r.LeaseMillis != 0 && (r.LeaseMillis < minLockLease.Milliseconds() || r.LeaseMillis > maxLockLease.Milliseconds()):
		err = errors.New("a lock's lease must be from 1s to 24h.\nTo hold it for longer, renew it")
	case len(r.Within) >= maxLockDepth:
		err = fmt.Errorf("locks nest at most %d deep.\nGuard several resources with one name", maxLockDepth)
	case len(fmt.Sprint(r.Trace, r.Waiter)) > 2000:
		err = errors.New("the description of the holder's processes is too long.\nLeave it out, and the lease alone frees the lock")
	}
	return err
}

// checkSharedName refuses a secret, as a name is stored as it is and other agents read it.
func (e *Engine) checkSharedName(what, name string) error {
	if len(name) <= model.MaxTextBytes && e.redactor.Surely(name) {
		return fmt.Errorf("%s holds a secret, so nothing was stored.\nUse another", what)
	}
	return plain.CheckName(what, name)
}

// TakeLock is one step towards a lock, and never waits: see Held in the answer. It can be repeated.
// The loser of a deadlock gets model.ErrBreaker.
func (e *Engine) TakeLock(ctx context.Context, r LockRequest) (got model.Lock, err error) {
	if err := e.checkLockRequest(r); err != nil {
		return got, err
	}
	var refusal error
	step := func(t txn, table *locking.Table) (lost *model.Deadlock) {
		got, lost, refusal = t.takeLock(table, r)
		return lost
	}
	// Most looks of a waiter change nothing, and need not hold up the store's writers.
	changed := false
	if err := e.read(ctx, func(t txn) error {
		was, table, err := t.lockTable(r)
		step(t, &table)
		changed = !reflect.DeepEqual(was.Claims, table.Claims)
		return cmp.Or(err, t.fence(lease.Fence))
	}); err != nil || !changed {
		return got, cmp.Or(err, refusal)
	}
	err = e.changeLocks(ctx, r, func(t txn, table *locking.Table) error {
		lost := step(t, table)
		if lost == nil {
			return nil
		}
		_, err := t.log(model.EventLock, e.task, "deadlock: "+lost.String())
		return cmp.Or(err, t.news(model.TopicDeadlock, e.task, "A deadlock was broken", "Cycle", plain.Clip(lost.String(), 2000)))
	})
	return got, cmp.Or(err, refusal)
}

// takeLock returns a deadlock once, in the step that tells its loser.
func (t txn) takeLock(table *locking.Table, r LockRequest) (got model.Lock, lost *model.Deadlock, refusal error) {
	agent := t.inForce.Name
	if table.Find(agent, r.Holder, r.Name) == nil {
		c := locking.Claim{
			Lock: model.Lock{Name: r.Name, Agent: agent, Holder: r.Holder}, Within: r.Within, Work: cmp.Or(r.Work, r.Holder),
			Lease: cmp.Or(r.lease(), DefaultLockLease), AgentID: t.agent, Epoch: t.epoch, Trace: r.Trace, Waiter: r.Waiter,
		}
		switch yielding := table.Yielding(c); {
		case table.Free(c) && len(table.Claims) < locking.MaxClaims:
		case yielding != nil:
			return c.Lock, nil, lostDeadlock(*yielding.Lost)
		case len(table.Claims) >= locking.MaxClaims:
			return c.Lock, nil, model.Refuse(model.ErrBreaker, "the team already holds or waits for %d locks, which is the limit.\nSee them with: backstay lock list", locking.MaxClaims)
		case !r.Queue:
			return c.Lock, nil, nil
		}
		table.Join(c)
		table.Settle()
	}
	c := table.Find(agent, r.Holder, r.Name)
	switch got, lost = c.Lock, c.Lost; {
	case c.Held:
		refusal = t.renewLock(c, r)
		return c.Lock, nil, refusal
	case lost != nil:
		table.Drop(func(o locking.Claim) bool { return o.Lock == got })
		return got, lost, lostDeadlock(*lost)
	case c.ExpiresAt.Sub(t.now) < c.Lease*2/3:
		c.ExpiresAt = t.now.Add(c.Lease)
	}
	return c.Lock, nil, nil
}

// renewLock gives the loser of a deadlock one lease in which to let go by itself.
func (t txn) renewLock(c *locking.Claim, r LockRequest) error {
	if c.Lost != nil && t.now.Sub(c.Lost.At) > c.Lease {
		return lostDeadlock(*c.Lost)
	}
	if c.Lost == nil {
		c.Lease = cmp.Or(r.lease(), c.Lease)
	}
	c.ExpiresAt, c.Epoch, c.Trace, c.Waiter = t.now.Add(c.Lease), cmp.Or(t.epoch, c.Epoch), cmp.Or(r.Trace, c.Trace), model.Process{}
	return nil
}

func lostDeadlock(d model.Deadlock) error {
	return model.Refuse(model.ErrBreaker, "deadlock: %s.\nRelease %q, and try again from there. The same command or holder keeps its age, so it cannot lose for ever.", d, d.Cycle[0].Holds)
}

// RenewLock begins a lock's lease afresh. The error is model.ErrFenced if the holder no longer has it.
func (e *Engine) RenewLock(ctx context.Context, r LockRequest) (got model.Lock, err error) {
	if err := e.checkLockRequest(r); err != nil {
		return got, err
	}
	var refusal error
	err = e.changeLocks(ctx, r, func(t txn, table *locking.Table) error {
		if c := table.Find(t.inForce.Name, r.Holder, r.Name); c != nil && c.Held {
			refusal = t.renewLock(c, r)
			got = c.Lock
		} else {
			refusal = model.Refuse(model.ErrFenced, "%s does not hold the lock %q: it was released or broken, or its lease ran out.\nStop using the resource, as another may have it. See: backstay lock list", r.Holder, r.Name)
		}
		return nil
	})
	return got, cmp.Or(err, refusal)
}

// LockRelease names a lock or a wait to give up.
type LockRelease struct {
	Name   string `json:"name"`
	Holder string `json:"holder,omitempty"`
	// Force takes the lock from whoever holds it, which only a person may. By is who.
	Force bool   `json:"force,omitempty"`
	By    string `json:"by,omitempty"`
}

// LockReleased says whether there was anything to give up.
type LockReleased struct {
	Released bool `json:"released"`
}

// ReleaseLock hands a lock to the next in its queue. It can be repeated.
func (e *Engine) ReleaseLock(ctx context.Context, r LockRelease) (done LockReleased, err error) {
	if r.Force {
		r.Holder, err = "force", e.RequireOperator(ctx, "breaking a lock")
	}
	if err := cmp.Or(err, e.checkLockRequest(LockRequest{Name: r.Name, Holder: r.Holder})); err != nil {
		return done, err
	}
	err = e.changeLocks(ctx, LockRequest{}, func(t txn, table *locking.Table) (err error) {
		if h := table.HolderOf(r.Name); r.Force && h != nil {
			_, err = t.log(model.EventLock, "", fmt.Sprintf("%s broke the lock %q, which %s held", e.storable(r.By, 200), r.Name, h.Agent))
		}
		done.Released = table.Drop(func(c locking.Claim) bool {
			return c.Name == r.Name && (r.Force && c.Held || !r.Force && c.Agent == t.inForce.Name && c.Holder == r.Holder)
		})
		table.Settle()
		return err
	})
	return done, err
}

// Locks lists the team's locks, those who wait in their order, and the deadlocks of the last week.
func (e *Engine) Locks(ctx context.Context) (list model.Locks, err error) {
	err = e.read(ctx, func(t txn) error {
		list, err = t.locks()
		return err
	})
	return list, err
}

// locks hands nothing on, so that it shows no fence that was never given.
func (t txn) locks() (model.Locks, error) {
	list := model.Locks{Locks: []model.Lock{}, Deadlocks: []model.Deadlock{}}
	_, table, err := t.sweptLocks("", "")
	for _, c := range table.Claims {
		if c.Held || c.Lost == nil {
			list.Locks = append(list.Locks, c.Lock)
		}
	}
	slices.SortStableFunc(list.Locks, func(a, b model.Lock) int { return cmp.Compare(a.Name, b.Name) })
	for _, d := range table.Deadlocks {
		if t.now.Sub(d.At) < answersKept {
			list.Deadlocks = append(list.Deadlocks, d)
		}
	}
	return list, err
}

// changeLocks flushes, as a fence or a lease that a power cut took back could be given twice.
func (e *Engine) changeLocks(ctx context.Context, r LockRequest, change func(txn, *locking.Table) error) error {
	return e.writeAcross(ctx, store.Durable, func(t txn) error {
		was, table, err := t.lockTable(r)
		if err == nil {
			err = change(t, &table)
		}
		if err != nil {
			return err
		}
		return locks.Save(t.Tx, t.team(), was, table)
	})
}

// lockTable gives the table as it is stored, and as it stands for a request.
func (t txn) lockTable(r LockRequest) (was, table locking.Table, err error) {
	was, table, err = t.sweptLocks(r.Name, r.Holder)
	table.Settle()
	return was, table, err
}

// sweptLocks counts a lock as wanted unless the one who asks is its holder.
func (t txn) sweptLocks(wanted, by string) (was, table locking.Table, err error) {
	was, err = locks.Load(t.Tx, t.team())
	table = locking.Table{Book: was.Book, Claims: slices.Clone(was.Claims), Now: t.now}
	if table.Find(t.inForce.Name, by, wanted) != nil {
		wanted = ""
	}
	runs := map[int64]model.Lease{}
	table.Sweep(func(c locking.Claim) model.Life {
		if _, read := runs[c.AgentID]; c.Epoch != 0 && !read && err == nil {
			runs[c.AgentID], err = lease.Get(t.Tx, c.AgentID)
		}
		if c.Epoch != 0 && lease.Fence(runs[c.AgentID], c.Epoch) != nil {
			return model.Dead
		}
		return lifeOfClaim(c)
	}, wanted)
	return was, table, err
}

func lifeOfClaim(c locking.Claim) model.Life {
	switch {
	case proc.Check(c.Waiter) == proc.Gone:
		return model.Dead
	case proc.Check(c.Trace.Owner) != proc.Gone:
		return model.Attended
	case c.Held && c.Trace.Marker != "" && !proc.Extinct(proc.Traced(c.Trace)):
		return model.Orphaned
	}
	return model.Dead
}
