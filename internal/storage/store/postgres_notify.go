package store

import (
	"strconv"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"
)

const (
	// noticeGap is the least time between two rounds of notices from one process.
	noticeGap = 20 * time.Millisecond
	// listenerPing is how long a listener trusts a silent connection.
	listenerPing = 15 * time.Second
)

// notices holds the agents whose changes other processes have not been told of.
type notices struct {
	mu      sync.Mutex
	due     map[int64]bool
	sending chan struct{}
}

// notify tells of a commit after it, and not in it: a transaction that notifies
// holds a lock on the whole server until its flush ends, so none could share one.
func (p *postgres) notify(agent int64) {
	n := &p.notices
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.due == nil {
		n.due = map[int64]bool{}
	}
	if n.due[agent] = true; n.sending == nil {
		n.sending = make(chan struct{})
		go p.sendNotices()
	}
}

func (p *postgres) sendNotices() {
	n := &p.notices
	for {
		n.mu.Lock()
		due := n.due
		if n.due = nil; len(due) == 0 {
			close(n.sending)
			n.sending = nil
			n.mu.Unlock()
			return
		}
		n.mu.Unlock()
		_ = p.once(time.Now().Add(p.options.Patience), func(w *wire) { // waiters poll too
			w.send("SELECT set_config('synchronous_commit', 'off', true)", nil, nil)
			for agent := range due {
				w.send("SELECT pg_notify('backstay', ?)", []any{strconv.FormatInt(agent, 10)}, nil)
			}
		})
		select {
		case <-time.After(noticeGap):
		case <-p.closing:
		}
	}
}

// lastNotices gives those that are due a moment to go out.
func (p *postgres) lastNotices() {
	p.notices.mu.Lock()
	sending := p.notices.sending
	p.notices.mu.Unlock()
	if sending != nil {
		select {
		case <-sending:
		case <-time.After(100 * time.Millisecond):
		}
	}
}

// listen passes on other processes' notices until the store is closed.
func (p *postgres) listen(wake func(agent int64)) {
	for {
		if w, err := p.dial(time.Now().Add(p.options.Patience)); err == nil {
			if !w.pooled { // a pooler would lend the listening session to others
				p.hear(w, wake)
			}
			if w.close(); w.pooled {
				return
			}
		}
		select {
		case <-time.After(time.Second):
		case <-p.closing:
			return
		}
	}
}

func (p *postgres) hear(w *wire, wake func(agent int64)) {
	done := make(chan struct{})
	defer close(done)
	go func() {
		select {
		case <-p.closing:
			_ = w.conn.Close()
		case <-done:
		}
	}()
	// Saying it again shows that the connection lives. Waking all covers what was missed before and meanwhile.
	for w.send("LISTEN backstay", nil, nil); w.flush(time.Now().Add(p.options.Patience)) == nil; w.send("LISTEN backstay", nil, nil) {
		wake(Everyone)
		for {
			_ = w.conn.SetDeadline(time.Now().Add(listenerPing))
			message, err := w.frontend.Receive()
			if err != nil {
				break
			}
			if notice, ok := message.(*pgproto3.NotificationResponse); ok {
				agent, _ := strconv.ParseInt(notice.Payload, 10, 64)
				wake(agent)
			}
		}
	}
}
