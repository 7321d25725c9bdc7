// Package beacon shows that some process of a group is alive, by a lock on a
// file that they all inherit. The kernel drops the lock when the last of them
// dies, so it has no gap around fork and exec, and works between containers
// that share the folder.
package beacon

import (
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/backstay/backstay/internal/system/unix"
)

// Dir is a folder of beacons.
type Dir string

// Beacon is a held lock.
type Beacon struct {
	Name string
	path string
	fd   int
}

// Light makes a beacon that this process holds.
func (d Dir) Light() (*Beacon, error) {
	b := &Beacon{Name: rand.Text()[:16]}
	b.path = filepath.Join(string(d), b.Name)
	const flags = unix.O_RDONLY | unix.O_CREAT | unix.O_EXCL | unix.O_CLOEXEC
	var err error
	b.fd, err = unix.Open(b.path, flags, 0o600)
	if errors.Is(err, unix.ENOENT) && os.MkdirAll(string(d), 0o700) == nil {
		b.fd, err = unix.Open(b.path, flags, 0o600)
	}
	if err != nil {
		return nil, &os.PathError{Op: "create", Path: b.path, Err: err}
	}
	if err := unix.Flock(b.fd, unix.LOCK_EX); err != nil {
		b.Remove()
		return nil, &os.PathError{Op: "lock", Path: b.path, Err: err}
	}
	return b, nil
}

// inheritedFloor keeps clear of the descriptors that scripts use by number.
const inheritedFloor = 100

// Inherit passes the lock to the children that this process starts from now on.
func (b *Beacon) Inherit() error {
	fd, err := unix.FcntlInt(uintptr(b.fd), unix.F_DUPFD, inheritedFloor)
	if err != nil {
		_, err = unix.FcntlInt(uintptr(b.fd), unix.F_SETFD, 0)
		return err
	}
	b.Release()
	b.fd = fd
	return nil
}

// Release drops this process's share of the lock.
func (b *Beacon) Release() {
	if b.fd >= 0 {
		_ = unix.Close(b.fd)
		b.fd = -1
	}
}

// Remove releases a beacon that nobody will ask about again.
func (b *Beacon) Remove() {
	b.Release()
	_ = unix.Unlink(b.path)
}

// State is what a look at a beacon shows.
type State int

// The states of a beacon.
const (
	Missing State = iota
	Lit
	Out // every process that held it is dead
)

// Look tests the named beacon.
func (d Dir) Look(name string) State {
	if name == "" {
		return Missing
	}
	fd, err := unix.Open(filepath.Join(string(d), filepath.Base(name)), unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return Missing
	}
	defer unix.Close(fd)
	if unix.Flock(fd, unix.LOCK_SH|unix.LOCK_NB) != nil {
		return Lit
	}
	// A child forked at this moment would hold the shared lock until its exec.
	_ = unix.Flock(fd, unix.LOCK_UN)
	return Out
}

// Stale lists the beacons that are out and older than age.
func (d Dir) Stale(age time.Duration) []string {
	entries, _ := os.ReadDir(string(d))
	var names []string
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > age && d.Look(entry.Name()) == Out {
			names = append(names, entry.Name())
		}
	}
	return names
}

// Remove deletes the named beacon.
func (d Dir) Remove(name string) { _ = os.Remove(filepath.Join(string(d), name)) }
