package home

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

func (d Dir) databases() string { return filepath.Join(string(d), "databases") }

// Database is the folder for what is local of a store in PostgreSQL. Each store
// numbers its agents from 1, so each has a folder. One that was moved from here keeps the folder that it had.
func (d Dir) Database(id string) Dir {
	dir := filepath.Join(d.databases(), filepath.Base(id))
	if target, _ := os.Readlink(dir); target == ".." {
		return d
	}
	return Dir(dir)
}

// Databases lists those folders.
func (d Dir) Databases() (all []Dir) {
	entries, _ := os.ReadDir(d.databases())
	for _, entry := range entries {
		if !strings.Contains(entry.Name(), ".") {
			all = append(all, d.Database(entry.Name()))
		}
	}
	return all
}

// Bequeath gives the agents' folders of the SQLite store to a database. Nothing is renamed, as forks and hosts know their paths.
func (d Dir) Bequeath(id string) error {
	dir := d.Database(id)
	if dir == d {
		return nil
	}
	_ = os.Remove(string(dir)) // only if it is empty
	return link("..", string(dir))
}

// Disown undoes Bequeath.
func (d Dir) Disown(id string) error {
	if d.Database(id) != d {
		return nil
	}
	return os.Remove(filepath.Join(d.databases(), id))
}

// Bookmark is the link that names the store which was found at a database's address.
func (d Dir) Bookmark(address string) string {
	sum := sha256.Sum256([]byte(address))
	return filepath.Join(d.databases(), hex.EncodeToString(sum[:8])+".address")
}

// StoreAt is the id of the store that was found at an address, if one was.
func (d Dir) StoreAt(address string) string {
	id, _ := os.Readlink(d.Bookmark(address))
	return id
}

// NoteStoreAt sets what StoreAt says, unless it is set.
func (d Dir) NoteStoreAt(address, id string) error {
	if err := link(id, d.Bookmark(address)); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

// Machine is a random name for this state folder, by which a database tells its paths from other machines'.
func (d Dir) Machine() (string, error) {
	path := filepath.Join(d.databases(), "this.machine")
	if id, err := os.Readlink(path); err == nil {
		return id, nil
	}
	if err := link(strings.ToLower(rand.Text()[:16]), path); err != nil && !errors.Is(err, fs.ErrExist) {
		return "", err
	}
	return os.Readlink(path)
}

// Boots holds a file for each start of this machine.
func (d Dir) Boots() string { return filepath.Join(d.databases(), "these.boots") }

// link keeps a short value as a symbolic link, which is made whole or not at all, and only once.
func link(value, path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	if err := os.Symlink(value, path); err != nil {
		return err
	}
	folder, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer folder.Close()
	return folder.Sync()
}

// Spool holds the outcomes that wait for the store to be in reach.
func (a Agent) Spool() string { return filepath.Join(string(a), "spool") }

// Revision is the link that says which pinning the copy of the rules is of.
func (a Agent) Revision() string { return filepath.Join(string(a), "rules-revision") }

// Server is this machine's folder for one agent of one server.
func (d Dir) Server(key string) Dir { return Dir(filepath.Join(string(d), "servers", key)) }

// Servers lists those.
func (d Dir) Servers() (all []Dir) {
	entries, _ := os.ReadDir(string(d.Server("")))
	for _, entry := range entries {
		all = append(all, d.Server(entry.Name()))
	}
	return all
}
