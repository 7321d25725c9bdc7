package store

import (
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"runtime"

	codes "modernc.org/sqlite/lib"

	"github.com/backstay/backstay/internal/pure/model"
)

// Open opens the SQLite store at path. It never makes one: a missing file is
// fs.ErrNotExist. On a disk that is full or read-only, reads still work.
func Open(path string, o Options) (*Store, error) { return openFile(path, o, embedded) }

func openFile(path string, o Options, migrations fs.FS) (*Store, error) {
	s, version, err := connect(path, o, nil)
	if code := resultCode(err); code == codes.SQLITE_CANTOPEN || code == codes.SQLITE_READONLY || code == codes.SQLITE_IOERR || code == codes.SQLITE_FULL {
		// Reading a WAL database needs files made beside it. With no log to
		// replay, the main file is the whole truth and can be read alone.
		if log, statErr := os.Stat(path + "-wal"); statErr != nil || log.Size() == 0 {
			s, version, err = connect(path, o, err)
		}
	}
	if err != nil {
		return nil, err
	}
	switch {
	case version == 0:
		err = model.Refuse(model.ErrStore, "the store %s is damaged: it is empty, or not backstay's.\n%s", path, keepDamaged)
	case version < sealedVersions:
		err = s.migrate(migrations, version)
	case !o.moving:
		err = s.refuseSealed(path)
	}
	if err != nil {
		_ = s.Close()
		return nil, err
	}
	return s, nil
}

func connect(path string, o Options, unwritable error) (*Store, int, error) {
	o = o.filled()
	d := &sqliteDialect{path: path, options: o, unwritable: unwritable}
	var err error
	if d.file, err = os.Stat(path); err != nil {
		return nil, 0, d.explain(err)
	}
	if d.file.Size() == 0 && !o.creating {
		// SQLite would take it for a new database, and delete its log.
		return nil, 0, model.Refuse(model.ErrStore, "the store %s is damaged: it is empty.\n%s", path, keepDamaged)
	}
	query := fmt.Sprintf("mode=rw&_pragma=busy_timeout(%d)", o.Patience.Milliseconds())
	if runtime.GOOS == "darwin" {
		query += "&_pragma=fullfsync(1)" // plain fsync there stops at the drive's cache
	}
	if unwritable != nil {
		query = "mode=ro&immutable=1"
	}
	db, err := sql.Open("sqlite", (&url.URL{Scheme: "file", Path: path, RawQuery: query}).String())
	if err != nil {
		return nil, 0, d.explain(err)
	}
	s, err := open(db, d)
	if err != nil {
		return nil, 0, err
	}
	version, err := d.version(&Tx{store: s})
	if err != nil {
		_ = s.Close()
		return nil, 0, err
	}
	return s, version, nil
}

// Create makes a store at path unless one is there. It is built under another
// name and linked into place, so a file at path is never a half-made store.
func Create(path string) error { return createFile(path, embedded) }

func createFile(path string, migrations fs.FS) error {
	draft, err := os.CreateTemp(filepath.Dir(path), ".new-store-")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	if err := draft.Close(); err != nil {
		return err
	}
	s, _, err := connect(draft.Name(), Options{creating: true}, nil)
	if err != nil {
		return err
	}
	tx := &Tx{store: s}
	err = tx.execOnce(fmt.Sprintf("PRAGMA page_size = %d", pageBytes))
	if err == nil {
		err = s.migrate(migrations, 0)
	}
	if err == nil {
		err = tx.execOnce("PRAGMA journal_mode = WAL")
	}
	if err := errors.Join(err, s.Close()); err != nil {
		return err
	}
	if err := os.Link(draft.Name(), path); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	folder, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer folder.Close()
	return folder.Sync()
}

const pageBytes = 4096
