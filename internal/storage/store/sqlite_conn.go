package store

import (
	"context"
	"database/sql"
	"errors"
	"sync"
)

// fileKind is what differs between a SQLite store and a SQLite cache.
type fileKind interface {
	catalog
	rebind(query string) string
	begin(tx *Tx, write bool, d Durability) error
	// committed reports whether a durable commit can be relied on.
	committed() error
	// explain words a driver's error, with the next step.
	explain(err error) error
}

// sqliteConn runs one transaction at a time on one connection.
type sqliteConn struct {
	fileKind
	db *sql.DB

	mu         sync.Mutex // guards the connection and its statements
	conn       *sql.Conn
	statements map[string]*sql.Stmt
}

func open(db *sql.DB, kind fileKind) (*Store, error) {
	conn, err := db.Conn(context.Background())
	if err != nil {
		return nil, errors.Join(kind.explain(err), db.Close())
	}
	return &Store{dialect: &sqliteConn{fileKind: kind, db: db, conn: conn, statements: map[string]*sql.Stmt{}}}, nil
}

func (c *sqliteConn) close() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	for query, statement := range c.statements {
		_ = statement.Close()
		delete(c.statements, query)
	}
	_ = c.conn.Close()
	return c.db.Close()
}

func (c *sqliteConn) transact(tx *Tx, t terms, fn func(*Tx) error) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.begin(tx, t.write, t.durability); err != nil {
		return err
	}
	committed := false
	defer func() {
		if !committed {
			_ = c.exec(tx, "ROLLBACK", nil) // fails if the database has already rolled back
		}
	}()
	if err := fn(tx); err != nil {
		return err
	}
	if err := c.exec(tx, "COMMIT", nil); err != nil {
		return err
	}
	committed = true
	if t.durability == Durable {
		return c.committed()
	}
	return nil
}

func (c *sqliteConn) prepare(query string) (*sql.Stmt, error) {
	if statement, ok := c.statements[query]; ok {
		return statement, nil
	}
	statement, err := c.conn.PrepareContext(context.Background(), c.rebind(query))
	if err != nil {
		return nil, c.explain(err)
	}
	c.statements[query] = statement
	return statement, nil
}

func (c *sqliteConn) exec(_ *Tx, query string, args []any) error {
	statement, err := c.prepare(query)
	if err != nil {
		return err
	}
	_, err = statement.Exec(args...)
	return c.worded(err)
}

// insert avoids RETURNING, for which SQLite builds a temporary table.
func (c *sqliteConn) insert(_ *Tx, query string, args []any) (int64, error) {
	statement, err := c.prepare(query)
	if err != nil {
		return 0, err
	}
	result, err := statement.Exec(args...)
	if err != nil {
		return 0, c.explain(err)
	}
	return result.LastInsertId()
}

func (c *sqliteConn) script(_ *Tx, text string) error {
	_, err := c.conn.ExecContext(context.Background(), text)
	return c.worded(err)
}

func (c *sqliteConn) each(_ *Tx, query string, args []any, row func(Scan) error) error {
	statement, err := c.prepare(query)
	if err != nil {
		return err
	}
	rows, err := statement.Query(args...)
	if err != nil {
		return c.explain(err)
	}
	defer rows.Close()
	scan := func(into ...any) error { return c.worded(rows.Scan(into...)) }
	for rows.Next() {
		if err := row(scan); errors.Is(err, errEnough) {
			return c.worded(rows.Close())
		} else if err != nil {
			return err
		}
	}
	return c.worded(rows.Err())
}

func (c *sqliteConn) worded(err error) error {
	if err == nil {
		return nil
	}
	return c.explain(err)
}
