package store

import (
	"cmp"
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/backstay/backstay/internal/pure/failpoint"
)

const (
	// lockClass is the upper half of every advisory lock's key. The lower is the agent.
	lockClass = 0x6261636b
	// maxSilence is how long a writer may keep the others waiting without a word to the server.
	maxSilence = 3 * time.Second
	// maxSlow bounds a read, and a change of the whole store.
	maxSlow = time.Hour
)

// remote is a transaction's state on a server.
type remote struct {
	*wire
	// patience bounds each round trip.
	patience time.Duration
	// began is the server's time once the locks were held, and heard is when that was learned.
	began, heard time.Time
	xid          string
	incarnation  string
	depth        int
	// locks is nil unless the transaction is shared by agents.
	locks map[int64]*answer
	ahead map[any]*answer
	// wanted counts the ids to ask for with the next round trip, and reserved holds those that came, by table.
	wanted   map[string]int
	reserved map[string]*answer
}

// settings last for one transaction, so a pooler may share the session. A table that was small when a
// statement was planned must not be scanned whole once it has grown.
const settings = `SELECT set_config('idle_in_transaction_session_timeout', ?, true), set_config('statement_timeout', ?, true), set_config('lock_timeout', ?, true),
	set_config('enable_seqscan', 'off', true), set_config('jit', 'off', true), set_config('bytea_output', 'hex', true),
	set_config('synchronous_commit', CASE WHEN ? = 0 THEN 'off' ELSE replace(current_setting('synchronous_commit'), 'off', 'on') END, true)`

// serverIncarnation changes when the server restarts, and when it recovers from a crash, which resets its statistics.
const serverIncarnation = "concat(date_part('epoch', pg_postmaster_start_time()), ' ', date_part('epoch', pg_stat_get_bgwriter_stat_reset_time()))"

func (p *postgres) transact(tx *Tx, t terms, fn func(*Tx) error) error {
	if t.deadline.IsZero() {
		t.deadline = time.Now().Add(p.options.Patience)
	}
	w, err := p.borrow(t.deadline)
	if err != nil {
		return p.explain(err)
	}
	r := &remote{wire: w, patience: p.options.Patience}
	if tx.remote = r; t.slow {
		r.patience = maxSlow
	}
	sentCommit, err := p.run(tx, t, fn)
	switch {
	case sentCommit.IsZero() && sqlState(err) == lockNotAvailable:
		p.evict(t.deadline)
	case !sentCommit.IsZero() && err != nil:
		return p.inquire(r, err, sentCommit.Add(p.options.Patience))
	}
	return err
}

// run gives the connection back however it ends. It returns a time only if a commit went out and no answer came.
func (p *postgres) run(tx *Tx, t terms, fn func(*Tx) error) (sentCommit time.Time, err error) {
	r := tx.remote
	defer func() {
		if !r.idle && r.broken == nil {
			if len(r.queued) > 0 {
				_ = r.flush(time.Now().Add(r.patience)) // a refusal among them would skip the rollback
			}
			_ = r.rollBack()
		}
		p.giveBack(r.wire)
	}()
	if err := p.begin(tx, t); err != nil {
		return sentCommit, p.explain(err)
	}
	if err := fn(tx); err != nil {
		return sentCommit, err
	}
	if err := cmp.Or(r.broken, r.refused); err != nil { // fn has passed over it
		return sentCommit, p.explain(err)
	}
	r.send("COMMIT", nil, nil)
	sent := time.Now()
	// The last quarter of the patience is for finding out what became of it.
	switch err = r.flush(sent.Add(r.patience * 3 / 4)); {
	case !t.write:
		return sentCommit, nil // all has been read
	case r.broken != nil:
		return sent, err
	}
	return sentCommit, p.explain(err)
}

func (r *remote) rollBack() error {
	r.refused = nil
	r.send("ROLLBACK", nil, nil)
	return r.flush(time.Now().Add(r.patience))
}

func milliseconds(d time.Duration) string { return strconv.FormatInt(max(d.Milliseconds(), 1), 10) }

// begin takes the locks before anything is read, and each later statement sees all that was committed before that.
func (p *postgres) begin(tx *Tx, t terms) error {
	r, start := tx.remote, &answer{}
	silence, lockWait := maxSilence, min(time.Second, time.Until(t.deadline)*3/4)
	if t.slow || !t.write {
		silence, lockWait = maxSlow, time.Until(t.deadline)*3/4
	}
	if t.write {
		r.send("BEGIN ISOLATION LEVEL READ COMMITTED", nil, nil)
	} else {
		r.send("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY", nil, nil)
	}
	r.idle = false
	r.replan()
	r.send(settings, []any{milliseconds(silence), milliseconds(r.patience), milliseconds(lockWait), t.durability == Durable}, nil)
	const all, facts = lockClass << 32, "SELECT " + serverClock + ", pg_current_xact_id()::text, " + serverIncarnation
	switch {
	case !t.write:
		r.send("SELECT "+serverClock+", '', ''", nil, start)
	case failpoint.Off(failpoint.WriteLock):
		r.send(facts, nil, start)
	case t.agent < 0:
		r.locks = map[int64]*answer{}
		r.send(facts+" FROM pg_advisory_xact_lock_shared(?)", []any{all}, start)
	case t.agent == Everyone:
		r.send(facts+" FROM pg_advisory_xact_lock(?)", []any{all}, start)
	default:
		r.send(facts+" FROM (SELECT pg_advisory_xact_lock_shared(?), pg_advisory_xact_lock(?) OFFSET 0) AS held", []any{all, all + t.agent}, start)
	}
	if t.ahead != nil {
		t.ahead(tx)
	}
	sent := p.options.Now()
	var micros int64
	if err := cmp.Or(r.roundTrip(t.deadline), start.scan(&micros, &r.xid, &r.incarnation)); err != nil {
		return err
	}
	r.began, r.heard = Time(micros), time.Now()
	p.setClock(r.began, sent)
	return nil
}

// tryLock never waits, so an agent that is locked holds up none that share its queue.
func (r *remote) tryLock(agent int64) {
	if r.locks != nil && r.locks[agent] == nil {
		r.locks[agent] = &answer{}
		r.send("SELECT pg_try_advisory_xact_lock(?)", []any{lockClass<<32 + agent}, r.locks[agent])
	}
}

func (tx *Tx) lockedOut(agent int64) (bool, error) {
	if tx.remote == nil || tx.remote.locks == nil {
		return false, nil
	}
	held := false
	err := tx.store.server.rows(tx.remote, tx.remote.locks[agent], func(scan Scan) error { return scan(&held) })
	return err == nil && !held, err
}

func (r *remote) roundTrip(deadline time.Time) error {
	for table, n := range r.wanted {
		r.reserved[table] = &answer{} // with n as a parameter, it would be planned each time
		r.send("SELECT nextval('"+table+"_id_seq') FROM generate_series(1, "+strconv.Itoa(n)+")", nil, r.reserved[table])
	}
	clear(r.wanted)
	return r.flush(deadline)
}

func (p *postgres) await(r *remote) error {
	return p.explain(r.roundTrip(time.Now().Add(r.patience)))
}

func (*postgres) now(tx *Tx) time.Time { return tx.remote.began.Add(time.Since(tx.remote.heard)) }

// exec does not wait. If the statement is refused, the next one that does wait fails, or the commit.
func (p *postgres) exec(tx *Tx, query string, args []any) error {
	if tx.remote.send(query, args, nil); tx.remote.full() {
		return p.await(tx.remote)
	}
	tx.remote.feed(time.Now().Add(tx.remote.patience))
	return p.explain(cmp.Or(tx.remote.broken, tx.remote.refused))
}

func (p *postgres) insert(tx *Tx, query string, args []any) (id int64, err error) {
	table, rest, _ := strings.Cut(strings.TrimPrefix(query, "INSERT INTO "), " (")
	if ids := tx.remote.reserved[table]; ids != nil && len(ids.rows) > 0 {
		err, ids.rows = ids.scan(&id), ids.rows[1:]
		query = "INSERT INTO " + table + " (id, " + strings.Replace(rest, "VALUES (", "VALUES (?, ", 1)
		return id, cmp.Or(err, p.exec(tx, query, append([]any{id}, args...)))
	}
	var inserted answer
	tx.remote.send(query, args, nil)
	tx.remote.send("SELECT lastval()", nil, &inserted)
	if err := p.explain(tx.remote.flush(time.Now().Add(tx.remote.patience))); err != nil {
		return 0, err
	}
	err = inserted.scan(&id)
	return id, err
}

func (p *postgres) script(tx *Tx, text string) error {
	return p.explain(tx.remote.script(text, time.Now().Add(tx.remote.patience)))
}

// each holds one page of rows at a time, and row may run statements of its own.
func (p *postgres) each(tx *Tx, query string, args []any, row func(Scan) error) error {
	r := tx.remote
	r.depth++
	defer func() { r.depth-- }()
	a := &answer{portal: "p" + strconv.Itoa(r.depth)}
	r.frontend.SendClose(&pgproto3.Close{ObjectType: 'P', Name: a.portal})
	for r.send(query, args, a); ; r.fetch(a) {
		if err := p.rows(r, a, row); errors.Is(err, errEnough) {
			return nil
		} else if err != nil || !a.more {
			return err
		}
	}
}

func (p *postgres) rows(r *remote, a *answer, row func(Scan) error) error {
	if !a.done {
		if err := p.await(r); err != nil {
			return err
		}
	}
	for _, values := range a.rows {
		if err := row(func(into ...any) error {
			if err := scanRow(values, into); err != nil {
				return p.explain(badValue{err})
			}
			return nil
		}); err != nil {
			return err
		}
	}
	return nil
}

// evict ends the sessions of writers that fell silent half way through a message, which no timeout of the server's sees.
func (p *postgres) evict(deadline time.Time) {
	_ = p.once(deadline, func(w *wire) { // the wait goes on either way
		w.send(`SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = current_database() AND state = 'active'
			AND wait_event IN ('ClientRead', 'ClientWrite') AND state_change < clock_timestamp() - ? * interval '1 ms'
			AND pid IN (SELECT pid FROM pg_locks WHERE locktype = 'advisory' AND granted AND classid = ? AND objsubid = 1)`, []any{maxSilence.Milliseconds(), lockClass}, nil)
	})
}
