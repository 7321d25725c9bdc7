package store

import (
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"

	codes "modernc.org/sqlite/lib"
)

// ErrDamagedCache means that a cache must be deleted and made again.
var ErrDamagedCache = errors.New("it was damaged")

// cacheDialect never flushes. The death of a process leaves the file sound, and a power cut may not.
type cacheDialect struct{ sqliteDialect }

// OpenCache opens or makes a SQLite file whose contents can all be worked out
// again, or with no path a database in memory. A new one has version 0.
func OpenCache(path string) (s *Store, version int, err error) {
	d, name := &cacheDialect{}, ":memory:"
	if path != "" {
		// SQLite would make it readable by all.
		if file, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL, 0o600); err == nil {
			_ = file.Close()
		}
		name = (&url.URL{Scheme: "file", Path: path, RawQuery: "_pragma=busy_timeout(1000)&_pragma=synchronous(OFF)"}).String()
	}
	db, err := sql.Open("sqlite", name)
	if err != nil {
		return nil, 0, d.explain(err)
	}
	if s, err = open(db, d); err != nil {
		return nil, 0, err
	}
	if version, err = d.version(&Tx{store: s}); err != nil {
		return nil, 0, errors.Join(err, s.Close())
	}
	return s, version, nil
}

// Furnish gives a cache its tables, unless another process has. Only one may try at a time.
func (s *Store) Furnish(schema string, version int) error {
	if err := (&Tx{store: s}).execOnce("PRAGMA journal_mode = WAL"); err != nil {
		return err
	}
	return s.transact(terms{write: true}, func(tx *Tx) error {
		if now, err := s.dialect.version(tx); err != nil || now != 0 {
			return err
		}
		if err := tx.execOnce(schema); err != nil {
			return err
		}
		return s.dialect.setVersion(tx, version)
	})
}

func (*cacheDialect) begin(tx *Tx, write bool, _ Durability) error {
	if write {
		return tx.Exec("BEGIN IMMEDIATE")
	}
	return tx.Exec("BEGIN")
}

// explain takes for damage whatever the disk or another process does not account for:
// wrong bytes can also show as a missing table, a broken constraint or a value of the wrong type.
func (*cacheDialect) explain(err error) error {
	switch resultCode(err) {
	case codes.SQLITE_BUSY, codes.SQLITE_LOCKED, codes.SQLITE_PROTOCOL, codes.SQLITE_FULL, codes.SQLITE_CANTOPEN, codes.SQLITE_PERM, codes.SQLITE_IOERR, codes.SQLITE_READONLY:
		return err
	}
	return fmt.Errorf("%w: %w", ErrDamagedCache, err)
}
