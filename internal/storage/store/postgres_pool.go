package store

import (
	"cmp"
	"context"
	"errors"
	"os"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

// poolSize bounds one process's connections, however many agents it serves. A listener has one more.
const poolSize = 8

var errClosed = errors.New("it was closed")

// borrow returns an idle connection, or makes one.
func (p *postgres) borrow(deadline time.Time) (*wire, error) {
	select {
	case p.slots <- struct{}{}:
	default:
		timer := time.NewTimer(time.Until(deadline))
		defer timer.Stop()
		select {
		case p.slots <- struct{}{}:
		case <-timer.C:
			return nil, os.ErrDeadlineExceeded
		}
	}
	p.mu.Lock()
	if last := len(p.idle) - 1; last >= 0 {
		w := p.idle[last]
		p.idle = p.idle[:last]
		p.mu.Unlock()
		return w, nil
	}
	closed := p.closed
	p.mu.Unlock()
	w, err := (*wire)(nil), errClosed
	if !closed {
		w, err = p.dial(deadline)
	}
	if err != nil {
		<-p.slots
	}
	return w, err
}

// giveBack keeps a connection that is sound. One that broke takes the idle ones with it, as they have most likely broken too.
func (p *postgres) giveBack(w *wire) {
	p.mu.Lock()
	var drop []*wire
	switch w.refused = nil; {
	case w.broken != nil:
		drop, p.idle = append([]*wire{w}, p.idle...), nil
	case p.closed || !w.idle || len(w.queued) > 0:
		drop = []*wire{w}
	default:
		p.idle = append(p.idle, w)
	}
	p.mu.Unlock()
	for _, w := range drop {
		w.close()
	}
	<-p.slots
}

// once runs statements in one round trip, as a transaction of their own.
func (p *postgres) once(deadline time.Time, queue func(*wire)) error {
	w, err := p.borrow(deadline)
	if err != nil {
		return err
	}
	defer p.giveBack(w)
	queue(w)
	return w.flush(deadline)
}

func (p *postgres) dial(deadline time.Time) (*wire, error) {
	ctx, cancel := context.WithDeadline(context.Background(), deadline)
	defer cancel()
	conn, err := pgconn.ConnectConfig(ctx, p.config)
	if err != nil {
		return nil, err
	}
	if err := conn.SyncConn(ctx); err != nil {
		return nil, errors.Join(err, conn.Close(ctx))
	}
	raw, err := conn.Hijack()
	if err != nil {
		return nil, err
	}
	w := &wire{conn: raw.Conn, frontend: raw.Frontend}
	if err := p.greet(w, raw.PID, deadline); err != nil {
		w.close()
		return nil, err
	}
	w.statements = map[statementKey]*statement{}
	return w, nil
}

var errReplaced = errors.New("it no longer holds the store that was opened")

// greet finds out whether a pooler is in between, which makes up a process number of its own, and whether this is still the same store.
func (p *postgres) greet(w *wire, toldPID uint32, deadline time.Time) error {
	var session, identity answer
	p.mu.Lock()
	want := p.id
	p.mu.Unlock()
	if w.send("SELECT pg_backend_pid()", nil, &session); want != "" {
		w.send("SELECT id FROM "+aboutTable, nil, &identity)
	}
	var pid uint32
	var id string
	err := w.flush(deadline)
	if want != "" && (sqlState(err) == undefinedTable || err == nil && (identity.scan(&id) != nil || id != want)) {
		return errReplaced
	}
	err = cmp.Or(err, session.scan(&pid))
	w.pooled = pid != toldPID
	return err
}

func (p *postgres) close() error {
	p.closeOnce.Do(func() { close(p.closing) })
	p.lastNotices()
	p.mu.Lock()
	idle := p.idle
	p.idle, p.closed = nil, true
	p.mu.Unlock()
	for _, w := range idle {
		w.close()
	}
	return nil
}
