package store

import (
	"embed"
	"io/fs"
	"strings"

	"github.com/backstay/backstay/internal/pure/model"
)

// Migration n, in the order of the file names, takes a store to version n.
//
//go:embed migrations/*.sql
var embedded embed.FS

// migrate brings the store to the newest version in one transaction.
func (s *Store) migrate(migrations fs.FS, version int) error {
	names, err := fs.Glob(migrations, "migrations/*.sql")
	if err != nil || version == len(names) {
		return err
	}
	if version > len(names) {
		return tooNew(version, len(names))
	}
	return s.transact(terms{write: true, durability: Durable, slow: true}, func(tx *Tx) error { return tx.migrate(migrations) })
}

func (tx *Tx) migrate(migrations fs.FS) error {
	d := tx.store.dialect
	names, _ := fs.Glob(migrations, "migrations/*.sql") // the pattern is sound
	// Another process may have migrated while this one waited for the lock.
	version, err := d.version(tx)
	if err != nil {
		return err
	}
	if version > len(names) {
		return tooNew(version, len(names))
	}
	for _, name := range names[version:] {
		script, err := fs.ReadFile(migrations, name)
		if err != nil {
			return err
		}
		if err := tx.execOnce(strings.NewReplacer(d.types()...).Replace(string(script))); err != nil {
			return err
		}
	}
	return d.setVersion(tx, len(names))
}

func tooNew(version, known int) error {
	return model.Refuse(model.ErrStore, "the store has format %d, and this backstay knows formats up to %d. It was left as it is.\nUpgrade backstay.", version, known)
}

// Touch rewrites the version as it is, to show that the store can be written.
func (tx *Tx) Touch() error {
	version, err := tx.store.dialect.version(tx)
	if err != nil {
		return err
	}
	return tx.store.dialect.setVersion(tx, version)
}
