package store

import (
	"cmp"
	"errors"
	"net"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"
)

// wire is one connection. Statements are queued, and sent together when an answer is needed.
type wire struct {
	conn     net.Conn
	frontend *pgproto3.Frontend
	// pooled means that a pooler may give each transaction another session, so nothing is kept in one.
	pooled     bool
	statements map[statementKey]*statement
	prepared   int
	// sent counts statements, and plannedAt is what it was when their plans were last dropped.
	sent, plannedAt int

	queued      []*answer
	queuedBytes int
	// fed is how many of them have been written.
	fed int
	// refused is the first failure of a queued statement, and broken that of the connection.
	refused, broken error
	// idle is true outside a transaction.
	idle bool
}

type statementKey struct {
	query string
	// types has a byte for each parameter.
	types string
}

type statement struct {
	name string
	// columns are the types of the result, once described is set.
	columns   []uint32
	described bool
}

// answer is what the server says to one statement.
type answer struct {
	key       statementKey
	statement *statement
	// parses means that the statement is prepared by this use.
	parses bool
	// portal is named if the rows come a page at a time.
	portal string
	rows   [][]any
	// done is set when the server has answered, and more if rows remain.
	done, more bool
}

const (
	pageRows = 256
	// maxStatements bounds what a session keeps prepared.
	maxStatements = 1000
)

var binaryFormat = []int16{1}

// send queues a statement. Its rows go to a, if that is not nil.
func (w *wire) send(query string, args []any, a *answer) {
	values, oids, types := make([][]byte, len(args)), make([]uint32, len(args)), make([]byte, len(args))
	for i, arg := range args {
		var err error
		if values[i], oids[i], err = encodeValue(arg); err != nil {
			w.broken = cmp.Or(w.broken, error(badValue{err})) // what is queued must never be committed without it
			return
		}
		types[i], w.queuedBytes = byte(oids[i]), w.queuedBytes+len(values[i])
	}
	w.sent++
	described := a == nil
	if a == nil {
		a = &answer{}
	}
	a.key = statementKey{query, string(types)}
	if a.statement = w.statements[a.key]; a.statement == nil {
		a.statement, a.parses = &statement{}, true
		if !w.pooled && w.statements != nil && len(w.statements) < maxStatements {
			w.prepared++
			a.statement.name, w.statements[a.key] = "s"+strconv.Itoa(w.prepared), a.statement
		}
		w.frontend.SendParse(&pgproto3.Parse{Name: a.statement.name, Query: numberMarks(query), ParameterOIDs: oids})
	}
	w.frontend.SendBind(&pgproto3.Bind{DestinationPortal: a.portal, PreparedStatement: a.statement.name, ParameterFormatCodes: binaryFormat, Parameters: values})
	if !described && !a.statement.described {
		w.frontend.SendDescribe(&pgproto3.Describe{ObjectType: 'P', Name: a.portal})
	}
	w.fetch(a)
}

// replan drops the session's plans each time that its work has doubled. On a table that is
// nearly empty all indexes look alike, and a plan made then would last until the next ANALYZE.
func (w *wire) replan() {
	if since := w.sent - w.plannedAt; !w.pooled && since > min(max(w.plannedAt, 200), 100_000) {
		w.plannedAt = w.sent
		w.send("DISCARD PLANS", nil, nil)
	}
}

// badValue is a parameter that could not be encoded.
type badValue struct{ error }

// fetch asks for the rows of a statement that is bound, or for its next page.
func (w *wire) fetch(a *answer) {
	execute := pgproto3.Execute{Portal: a.portal}
	if a.portal != "" {
		execute.MaxRows = pageRows
	}
	w.frontend.SendExecute(&execute)
	a.rows, a.done, a.more, w.queued = nil, false, false, append(w.queued, a)
}

// full says when to stop queueing: the answers must fit in the socket while the statements are written.
func (w *wire) full() bool { return len(w.queued) >= 1000 || w.queuedBytes >= 1<<20 }

// feed lets the server begin on a long queue while the rest is being worked out.
func (w *wire) feed(deadline time.Time) {
	const worthAWrite = 24
	if len(w.queued)-w.fed >= worthAWrite && w.broken == nil {
		w.fed, w.broken = len(w.queued), cmp.Or(w.conn.SetDeadline(deadline), w.frontend.Flush())
	}
}

// flush sends what is queued and reads the answers. After a refusal the server skips the rest.
func (w *wire) flush(deadline time.Time) error {
	if w.broken == nil {
		w.frontend.SendSync(&pgproto3.Sync{})
	}
	return w.exchange(deadline)
}

// script runs several statements that have no parameters.
func (w *wire) script(text string, deadline time.Time) error {
	if err := w.flush(deadline); err != nil {
		return err
	}
	w.frontend.SendQuery(&pgproto3.Query{String: text})
	return w.exchange(deadline)
}

func (w *wire) exchange(deadline time.Time) error {
	if w.broken == nil {
		w.broken = cmp.Or(w.conn.SetDeadline(deadline), w.frontend.Flush())
	}
	for ready := false; !ready && w.broken == nil; {
		var message pgproto3.BackendMessage
		if message, w.broken = w.frontend.Receive(); w.broken == nil {
			ready, w.broken = w.take(message)
		}
	}
	for _, skipped := range w.queued {
		if skipped.parses {
			delete(w.statements, skipped.key)
		}
	}
	w.queued, w.queuedBytes, w.fed = nil, 0, 0
	return cmp.Or(w.broken, w.refused)
}

func (w *wire) take(message pgproto3.BackendMessage) (ready bool, err error) {
	switch m := message.(type) {
	case *pgproto3.ReadyForQuery:
		w.idle = m.TxStatus == 'I'
		return true, nil
	case *pgproto3.ErrorResponse:
		failure := pgconn.ErrorResponseToPgError(m)
		if severity := cmp.Or(m.SeverityUnlocalized, m.Severity); severity != "ERROR" || m.Code[:min(len(m.Code), 2)] == "08" {
			return false, failure
		}
		w.refused = cmp.Or(w.refused, error(failure))
	}
	if len(w.queued) == 0 {
		return false, nil
	}
	switch a := w.queued[0]; m := message.(type) {
	case *pgproto3.ParseComplete:
		a.parses = false
	case *pgproto3.RowDescription:
		a.statement.columns, a.statement.described = nil, true
		for _, field := range m.Fields {
			a.statement.columns = append(a.statement.columns, field.DataTypeOID)
		}
	case *pgproto3.DataRow:
		return false, a.add(m.Values)
	case *pgproto3.PortalSuspended:
		a.done, a.more, w.queued = true, true, w.queued[1:]
	case *pgproto3.CommandComplete:
		a.done, w.queued = true, w.queued[1:]
	}
	return false, nil
}

func (a *answer) add(values [][]byte) error {
	if len(a.statement.columns) != len(values) {
		return nil // nobody asked for them
	}
	row := make([]any, len(values))
	for i, data := range values {
		var err error
		if row[i], err = decodeValue(data, a.statement.columns[i]); err != nil {
			return badValue{err}
		}
	}
	a.rows = append(a.rows, row)
	return nil
}

// scan reads the first row.
func (a *answer) scan(into ...any) error {
	if len(a.rows) == 0 {
		return errors.New("the server gave no row")
	}
	return scanRow(a.rows[0], into)
}

func (w *wire) close() {
	if w.broken == nil && len(w.queued) == 0 {
		w.frontend.Send(&pgproto3.Terminate{})
		_ = w.conn.SetDeadline(time.Now().Add(100 * time.Millisecond))
		_ = w.frontend.Flush()
	}
	_ = w.conn.Close()
}
