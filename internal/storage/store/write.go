package store

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"time"

	"github.com/backstay/backstay/internal/pure/model"
)

// Durability says whether a write must survive a power cut.
type Durability bool

const (
	// Durable writes are fsynced before Write returns.
	Durable Durability = true
	// Lazy writes survive the death of any process, and reach the disk with the
	// next durable one. They are for facts whose loss leaves only an unknown.
	// A server can crash while those who acted on such a fact live on, so there
	// they are durable too, unless they are Repeated.
	Lazy Durability = false
)

// Everyone stands for all agents, and for the rows that are no agent's.
const Everyone int64 = 0

// ErrInDoubt is in the error of a write that may have been committed all the same.
var ErrInDoubt = errors.New("it may have been committed")

// Change describes a write.
type Change struct {
	// Agent is the only one whose rows it changes, or Everyone. Other agents' writes may run beside it.
	Agent      int64
	Durability Durability
	// Repeated means that the caller writes it again if the server loses it. See Tx.Incarnation.
	Repeated bool
	// Ahead may call Tx.Ahead and Tx.Reserve, to save round trips to a server. Such
	// a write must be brief, as it may share its transaction with other agents'.
	Ahead func(*Tx)
}

// maxBatch bounds how long one commit keeps other processes waiting.
const maxBatch = 256

// sharedQueues is how many transactions at a time can serve many agents each.
const sharedQueues = 4

type write struct {
	Change
	fn       func(*Tx) error
	deadline time.Time
	err      error
	// aside means that it took no effect in a shared queue, and must go to its agent's own.
	aside bool
	// wake carries true when this writer must lead the next commit, and false
	// when a leader has committed for it.
	wake chan bool
}

// writeQueues holds the writes that wait, for each queue that has a leader. A queue is
// one agent's, or Everyone's, or has a negative number and is shared by many agents.
type writeQueues struct {
	mu      sync.Mutex
	waiting map[int64][]*write
}

// Write runs fn in a transaction that no other writer interleaves with. Writes
// that arrive during a transaction share it, or the next one, and so its fsync.
//
// An error from one of them rolls all back, and each then runs again alone. So
// fn must be safe to run twice, and should report a refusal through a variable.
func (s *Store) Write(ctx context.Context, d Durability, fn func(*Tx) error) error {
	return s.Apply(ctx, Change{Durability: d}, fn)
}

// Apply is Write for a change of which more is known.
func (s *Store) Apply(ctx context.Context, c Change, fn func(*Tx) error) error {
	touched := c.Agent
	if s.server == nil {
		c.Agent = Everyone
	} else if !c.Repeated {
		c.Durability = Durable
	}
	err := s.persist(ctx, func(deadline time.Time) (bool, error) {
		w := &write{Change: c, fn: fn, deadline: deadline, wake: make(chan bool, 1)}
		if c.Agent != Everyone && c.Ahead != nil && !s.writes.busy(c.Agent) {
			if s.await(-1-c.Agent%sharedQueues, w); !w.aside {
				return true, w.err
			}
		}
		s.await(c.Agent, w)
		return true, w.err
	})
	if err == nil {
		s.announce(touched)
	}
	return err
}

func (s *Store) await(queue int64, w *write) {
	if w.aside = false; s.writes.join(queue, w) || <-w.wake {
		batch := s.commit(queue)
		s.writes.handOver(queue)
		for _, other := range batch[1:] {
			other.wake <- false
		}
	}
}

// commit runs the waiting writes and returns them. The first is the leader's.
func (s *Store) commit(queue int64) []*write {
	batch := s.writes.take(queue, maxBatch, Durable)
	t := termsOf(queue, batch)
	memberFailed := false
	err := s.transact(t, func(tx *Tx) (err error) {
		for i := 0; i < len(batch); i++ {
			w := batch[i]
			if w.aside, err = tx.lockedOut(w.Agent); err == nil && !w.aside {
				err = w.run(tx)
			}
			if memberFailed = err != nil; memberFailed {
				return err
			}
			// The last commit's writers come back one by one. Without this,
			// the first of them would spend a whole fsync on itself.
			if i == len(batch)-1 {
				late := s.writes.take(queue, maxBatch-len(batch), t.durability)
				batch = append(batch, late...)
				tx.lookAhead(late)
			}
		}
		return nil
	})
	// A server may refuse a statement only when the commit sends it.
	oneIsToBlame := (memberFailed || errors.Is(err, errStatement)) && !errors.Is(err, errPassing) && len(batch) > 1
	for _, w := range batch {
		switch w.err = err; {
		case oneIsToBlame && queue < 0:
			w.aside = true
		case oneIsToBlame:
			w.err = s.transact(termsOf(queue, []*write{w}), w.run)
		}
	}
	return batch
}

func termsOf(queue int64, batch []*write) terms {
	first := slices.MinFunc(batch, func(a, b *write) int { return a.deadline.Compare(b.deadline) })
	return terms{write: true, durability: needed(batch), agent: queue, deadline: first.deadline, ahead: func(tx *Tx) { tx.lookAhead(batch) }}
}

func (tx *Tx) lookAhead(batch []*write) {
	for _, w := range batch {
		if tx.remote != nil && w.Ahead != nil {
			tx.remote.tryLock(w.Agent)
			w.Ahead(tx)
		}
	}
}

func needed(batch []*write) Durability {
	return Durability(slices.ContainsFunc(batch, func(w *write) bool { return w.Durability == Durable }))
}

// run keeps one writer's panic from stranding those that wait behind it.
func (w *write) run(tx *Tx) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%w, nothing was written: %v", model.ErrInternal, cause)
		}
	}()
	return w.fn(tx)
}

func (q *writeQueues) join(queue int64, w *write) (leads bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.waiting == nil {
		q.waiting = map[int64][]*write{}
	}
	waiting, led := q.waiting[queue]
	q.waiting[queue] = append(waiting, w)
	return !led
}

func (q *writeQueues) busy(queue int64) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	_, led := q.waiting[queue]
	return led
}

// take returns up to limit writes, or none if one of them needs more than is
// offered: a transaction's durability is fixed when it begins.
func (q *writeQueues) take(queue int64, limit int, offered Durability) []*write {
	q.mu.Lock()
	defer q.mu.Unlock()
	waiting := q.waiting[queue]
	n := min(len(waiting), limit)
	batch := waiting[:n:n]
	if offered == Lazy && needed(batch) == Durable {
		return nil
	}
	q.waiting[queue] = waiting[n:]
	return batch
}

func (q *writeQueues) handOver(queue int64) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if waiting := q.waiting[queue]; len(waiting) > 0 {
		waiting[0].wake <- true
	} else {
		delete(q.waiting, queue)
	}
}
