package engine

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/backstay/backstay/internal/capabilities/conversation"
	"github.com/backstay/backstay/internal/capabilities/lease"
	"github.com/backstay/backstay/internal/capabilities/spending"
	"github.com/backstay/backstay/internal/pure/config"
	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/spend"
	"github.com/backstay/backstay/internal/storage/store"
)

// meterLag is how old the meter's view of the store may be, and how long a count waits
// to be written. It keeps the store out of the way of a busy gateway's requests.
const meterLag = 100 * time.Millisecond

// Meter admits requests to models, and counts what they cost.
type Meter struct {
	engine *Engine
	tell   func(string)

	// mu is held through each read and write of the store, so that no count is seen twice or not at all.
	mu      sync.Mutex
	readAt  time.Time
	lease   model.Lease
	pauses  []model.LoopPause
	stored  map[spend.Account]spend.Sum
	pending map[spend.Account]map[string]spend.Sum
	due     *time.Timer
	// unwritten is why the last counts could not be stored.
	unwritten error
	told      map[spend.Account]string
}

// Meter starts one. Close it to write its last counts.
func (e *Engine) Meter(tell func(string)) *Meter {
	return &Meter{engine: e, tell: tell, pending: map[spend.Account]map[string]spend.Sum{}, told: map[spend.Account]string{}}
}

// Ticket is an admitted request.
type Ticket struct {
	spend.Occasion
	Epoch int64
}

// Config is the pinned configuration, as of the last request.
func (m *Meter) Config(ctx context.Context) *config.Config {
	m.mu.Lock()
	defer m.mu.Unlock()
	_ = m.look(ctx, 0) // a broken store is reported by Admit, where it matters
	return &m.engine.pinned().Config
}

// Ticket says whose a request is, and refuses none.
func (m *Meter) Ticket(ctx context.Context, epoch int64, talk string) Ticket {
	m.mu.Lock()
	defer m.mu.Unlock()
	_ = m.look(ctx, epoch) // what needs the store will meet the same fault
	return m.ticket(epoch, talk)
}

func (m *Meter) ticket(epoch int64, talk string) Ticket {
	t := Ticket{spend.Occasion{At: m.engine.clock.Now(), Conversation: talk}, epoch}
	if epoch != 0 && epoch == m.lease.Epoch {
		t.Task = m.lease.Task
	}
	t.Task = cmp.Or(m.engine.claim.Task, t.Task)
	return t
}

// Admit refuses a request of a stale run or a paused conversation, and one past a budget. Without a
// budget, a store that cannot be read does not keep an agent from thinking.
func (m *Meter) Admit(ctx context.Context, epoch int64, talk string) (Ticket, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	unread := m.look(ctx, epoch)
	ticket := m.ticket(epoch, talk)
	if epoch != 0 && unread == nil {
		if err := lease.Fence(m.lease, epoch); err != nil {
			return ticket, err
		}
	}
	if err := m.paused(ctx, ticket); err != nil {
		return ticket, err
	}
	for _, budget := range m.engine.pinned().Config.Budgets {
		account := ticket.Account(budget.Per)
		if account == (spend.Account{Per: spend.Conversation}) {
			continue // it is a conversation's first request
		}
		spent, err := m.spent(ctx, account)
		if err = cmp.Or(unread, m.unwritten, err); err != nil {
			return ticket, model.Refuse(model.ErrStore, "the budgets cannot be kept, so the request was not sent: %v", err)
		}
		if how := budget.UsedUp(spent); how != "" && !failpoint.Off(failpoint.Budgets) {
			return ticket, m.usedUp(ctx, ticket, account, how)
		}
	}
	return ticket, nil
}

// paused looks again before it refuses, as a person may just have ended the pause.
func (m *Meter) paused(ctx context.Context, t Ticket) error {
	stops := func(p model.LoopPause) bool { return p.Conversation == t.Conversation || p.Halts && p.Task == t.Task }
	if slices.ContainsFunc(m.pauses, stops) {
		m.readAt = time.Time{}
		_ = m.look(ctx, t.Epoch) // the pause stands while the store cannot be read
	}
	if i := slices.IndexFunc(m.pauses, stops); i >= 0 {
		return pausedForLoop(m.pauses[i])
	}
	return nil
}

// look reads the store again if the view is old, or cannot be right about the caller's run.
func (m *Meter) look(ctx context.Context, epoch int64) error {
	if time.Since(m.readAt) < meterLag && (epoch == 0 || epoch == m.lease.Epoch) {
		return nil
	}
	err := cmp.Or(m.engine.refresh(ctx), m.engine.read(ctx, func(t txn) (err error) {
		if m.lease, err = lease.Get(t.Tx, t.agent); err == nil {
			m.pauses, err = conversation.Pauses(t.Tx, t.agent)
		}
		return err
	}))
	if m.stored = map[spend.Account]spend.Sum{}; err == nil {
		m.readAt = time.Now()
	}
	return err
}

func (m *Meter) spent(ctx context.Context, account spend.Account) (spend.Sum, error) {
	sum, known := m.stored[account]
	if !known {
		if err := m.engine.read(ctx, func(t txn) (err error) {
			sum, err = spending.Total(t.Tx, t.agent, account)
			return err
		}); err != nil {
			return sum, err
		}
		m.stored[account] = sum
	}
	for _, more := range m.pending[account] {
		sum = sum.Plus(more)
	}
	return sum, nil
}

func (m *Meter) usedUp(ctx context.Context, ticket Ticket, account spend.Account, how string) error {
	const remedy = "To go on before then, raise it under [[budget]] in backstay.toml, and run: backstay apply"
	if m.told[account] == "" {
		m.told[account] = how
		m.tell(how)
		_ = m.engine.writeUnfenced(ctx, store.Lazy, func(t txn) error { // the refusal stands without it
			_, err := t.log(model.EventModel, ticket.Task, how)
			return cmp.Or(err, t.news(model.TopicBudget, ticket.Task, "The agent was stopped: "+how, "Next", remedy))
		})
	}
	if account.Per == spend.Task && ticket.Task == "" {
		how, account.Per = how+". Requests outside a run have no task, and count as one each day", spend.Day
	}
	return model.Refuse(model.ErrBreaker, "%s. No request is sent until the next %s. %s", how, account.Per, remedy)
}

// Count adds what one attempt at a model cost.
func (m *Meter) Count(ticket Ticket, name string, s spend.Sum) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, account := range ticket.Accounts() {
		if m.pending[account] == nil {
			m.pending[account] = map[string]spend.Sum{}
		}
		m.pending[account][name] = m.pending[account][name].Plus(s)
		delete(m.told, account)
	}
	m.writeSoon(meterLag)
}

func (m *Meter) writeSoon(wait time.Duration) {
	if m.due == nil {
		m.due = time.AfterFunc(wait, func() {
			m.mu.Lock()
			defer m.mu.Unlock()
			if m.due = nil; m.write() != nil {
				m.writeSoon(time.Second)
			}
		})
	}
}

func (m *Meter) write() error {
	if len(m.pending) == 0 {
		return nil
	}
	err := m.engine.writeUnfenced(context.Background(), store.Lazy, func(t txn) error {
		for account, byModel := range m.pending {
			for name, s := range byModel {
				if err := spending.Add(t.Tx, t.agent, account, m.engine.storable(name, model.MaxKeyBytes), s); err != nil {
					return err
				}
			}
		}
		return nil
	})
	if err == nil {
		clear(m.pending)
		clear(m.stored)
	} else if m.unwritten == nil {
		m.tell("what models cost cannot be recorded for now: " + err.Error())
	}
	m.unwritten = err
	return err
}

// Close writes what is still pending.
func (m *Meter) Close() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.due != nil {
		m.due.Stop()
	}
	defer clear(m.pending)
	return m.write()
}
