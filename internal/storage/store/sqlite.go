package store

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"time"

	"modernc.org/sqlite"
	codes "modernc.org/sqlite/lib"

	"github.com/backstay/backstay/internal/pure/model"
)

// sqliteDialect is one connection to a SQLite file in WAL mode.
type sqliteDialect struct {
	path    string
	file    fs.FileInfo
	options Options
	// unwritable is why the file was opened for reading only.
	unwritable error
	// synchronous is the level last set on the connection.
	synchronous string
}

// rebind hides a limit from the planner, which would otherwise plan the query again each time that one is bound.
func (*sqliteDialect) rebind(query string) string {
	return strings.ReplaceAll(query, "LIMIT ?", "LIMIT ? + 0")
}

func (*sqliteDialect) types() []string {
	return []string{"{{serial}}", "INTEGER PRIMARY KEY", "{{bytes}}", "BLOB", "{{clustered}}", "WITHOUT ROWID"}
}

func (d *sqliteDialect) begin(tx *Tx, write bool, durability Durability) error {
	if !write {
		return tx.Exec("BEGIN")
	}
	if d.unwritable != nil {
		return d.unwritable
	}
	// In WAL mode NORMAL skips only the fsync at commit; the file stays consistent.
	level := "PRAGMA synchronous = NORMAL"
	if durability == Durable {
		level = "PRAGMA synchronous = FULL"
	}
	if level != d.synchronous {
		// This pragma acts when it is prepared, so a kept statement would do nothing.
		if err := tx.execOnce(level); err != nil {
			return err
		}
		d.synchronous = level
	}
	return tx.Exec("BEGIN IMMEDIATE")
}

// committed catches a file that was deleted or replaced under this connection:
// SQLite would go on writing where nobody can read.
func (d *sqliteDialect) committed() error {
	if now, err := os.Stat(d.path); err != nil || !os.SameFile(now, d.file) {
		return model.Refuse(model.ErrStore, "the store %s was deleted or replaced while it was open.\nPut it back, then start again.", d.path)
	}
	return nil
}

func (*sqliteDialect) version(tx *Tx) (version int, err error) {
	_, err = tx.Get("PRAGMA user_version", nil, &version)
	return version, err
}

func (*sqliteDialect) setVersion(tx *Tx, version int) error {
	return tx.execOnce(fmt.Sprintf("PRAGMA user_version = %d", version))
}

func (d *sqliteDialect) now(*Tx) time.Time { return d.options.Now() }

func (*sqliteDialect) check(tx *Tx) ([]string, error) {
	found, err := List(tx, "PRAGMA integrity_check(10)", nil, func(scan Scan) (line string, err error) {
		err = scan(&line)
		return line, err
	})
	if len(found) == 1 && found[0] == "ok" {
		return nil, err
	}
	return found, err
}

func resultCode(err error) int {
	if failure, ok := errors.AsType[*sqlite.Error](err); ok {
		return failure.Code() & 0xff
	}
	return 0
}

const keepDamaged = "It was left as it is. Put back a good copy; an empty store would forget what has been done."

func (d *sqliteDialect) explain(err error) error {
	problem, next := "cannot be used", "Run: backstay doctor"
	switch resultCode(err) {
	case codes.SQLITE_BUSY, codes.SQLITE_LOCKED, codes.SQLITE_PROTOCOL:
		problem, next = "stayed locked for "+d.options.Patience.String(), "Close or continue the program that has it open for writing, then try again."
	case codes.SQLITE_FULL:
		problem, next = "is on a full disk", "Free some space, then try again."
	case codes.SQLITE_READONLY, codes.SQLITE_CANTOPEN, codes.SQLITE_PERM:
		problem, next = "cannot be written", "Make its folder and files writable for this user, then try again."
	case codes.SQLITE_IOERR:
		problem, next = "cannot be written", "Check that its disk is healthy, writable and not full, then try again."
	case codes.SQLITE_CORRUPT, codes.SQLITE_NOTADB:
		problem, next = "is damaged", keepDamaged
	}
	refusal := model.Refuse(model.ErrStore, "the store %s %s: %v.\n%s", d.path, problem, err, next)
	refusal.Cause = err
	return refusal
}
