package store

import (
	"database/sql"
	"database/sql/driver"
	"encoding/json"
	"errors"
	"fmt"
	"time"
)

// Tx is one transaction. Its statements take no context: each is short, and one
// that is abandoned half way would leave its outcome in doubt.
type Tx struct {
	store *Store
	memo  map[any]any
	// remote is nil for a file.
	remote *remote
}

// Machine names the one whose folders are meant. With a file there is only one, and its name is empty.
func (tx *Tx) Machine() string { return tx.store.machine }

// Now reads the database's clock, to the precision that is stored.
func (tx *Tx) Now() time.Time { return Time(tx.store.dialect.now(tx).UnixMicro()) }

// Time reads a stored time.
func Time(micros int64) time.Time { return time.UnixMicro(micros).UTC() }

// Memo holds what the callers that share this transaction need not read twice.
func (tx *Tx) Memo() map[any]any {
	if tx.memo == nil {
		tx.memo = map[any]any{}
	}
	return tx.memo
}

// Exec runs a statement that returns no rows. Its failure ends the transaction, and may show only at a later statement or the commit.
func (tx *Tx) Exec(query string, args ...any) error { return tx.store.dialect.exec(tx, query, args) }

// Insert runs an INSERT into a table with a {{serial}} id, and returns the id.
func (tx *Tx) Insert(query string, args ...any) (int64, error) {
	return tx.store.dialect.insert(tx, query, args)
}

func (tx *Tx) execOnce(script string) error { return tx.store.dialect.script(tx, script) }

// Scan reads the columns of one row.
type Scan func(into ...any) error

// Each calls row for every row of a query.
func (tx *Tx) Each(query string, args []any, row func(Scan) error) error {
	return tx.store.dialect.each(tx, query, args, row)
}

// errEnough ends a query early.
var errEnough = errors.New("no more rows are wanted")

// Get reads the first row of a query, and reports whether there was one.
func (tx *Tx) Get(query string, args []any, into ...any) (found bool, err error) {
	err = tx.Each(query, args, func(scan Scan) error {
		if err := scan(into...); err != nil {
			return err
		}
		found = true
		return errEnough
	})
	return found && err == nil, err
}

// List reads every row of a query.
func List[T any](tx *Tx, query string, args []any, read func(Scan) (T, error)) ([]T, error) {
	list := []T{}
	err := tx.Each(query, args, func(scan Scan) error {
		item, err := read(scan)
		list = append(list, item)
		return err
	})
	return list, err
}

// JSON adapts a pointer for use as a parameter or a column that holds JSON text.
func JSON(pointer any) interface {
	sql.Scanner
	driver.Valuer
} {
	return jsonColumn{pointer}
}

type jsonColumn struct{ pointer any }

func (c jsonColumn) Value() (driver.Value, error) {
	data, err := json.Marshal(c.pointer)
	return string(data), err
}

func (c jsonColumn) Scan(value any) error {
	text, ok := value.(string)
	if !ok {
		return fmt.Errorf("a record holds %T in place of text", value)
	}
	return json.Unmarshal([]byte(text), c.pointer)
}
