package rig

import (
	"database/sql"
	"path/filepath"
)

// LockStore holds the store's write lock, as a frozen process would, until unlock.
func (w *World) LockStore() (unlock func()) {
	w.T.Helper()
	if w.Database != "" {
		return w.lockDatabase()
	}
	db, err := sql.Open("sqlite", filepath.Join(w.Home, "backstay.db")+"?_txlock=immediate&_pragma=busy_timeout(30000)")
	if err != nil {
		w.T.Fatal(err)
	}
	tx, err := db.Begin()
	if err != nil {
		w.T.Fatal(err)
	}
	unlock = func() {
		_ = tx.Rollback()
		_ = db.Close()
	}
	w.T.Cleanup(unlock)
	return unlock
}
