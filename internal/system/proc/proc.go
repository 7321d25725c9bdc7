// Package proc identifies, finds and signals processes. It never takes a PID
// for a process: each is known by its start time too, so that a reused PID is
// neither waited for nor signalled.
package proc

import (
	"errors"
	"os"
	"runtime"
	"strconv"
	"sync"
	"syscall"

	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/system/unix"
)

// Presence is what can be seen of a process.
type Presence int

// What can be seen of a process.
const (
	Gone Presence = iota
	Alive
	Unseen // it ran on another machine or in another container
)

// Entry is one row of the process table.
type Entry struct {
	model.Process
	Parent int
	Name   string
	zombie bool
}

var here = sync.OnceValue(func() model.Process {
	host, _ := os.Hostname()
	boot, namespace := space()
	return model.Process{Host: host, Boot: boot, Namespace: namespace}
})

var self = sync.OnceValue(func() model.Process {
	if e, err := Find(os.Getpid()); err == nil {
		return e.Process
	}
	// With no start time to check, others must treat this process as unseen.
	return model.Process{PID: os.Getpid()}
})

// Self identifies this process.
func Self() model.Process { return self() }

// CheckTable fails if the process table numbers processes otherwise than signals do,
// as in a PID namespace that has kept the /proc of another.
func CheckTable() error {
	if own, err := os.Readlink("/proc/self"); runtime.GOOS == "linux" && (err != nil || own != strconv.Itoa(os.Getpid())) {
		return errors.New("/proc is missing or is another PID namespace's, so an agent's processes could not be told from others.\nMount one for this namespace, as with: unshare --pid --fork --mount-proc")
	}
	return nil
}

func local(pid int, start uint64) model.Process {
	p := here()
	p.PID, p.Start = pid, start
	return p
}

// Check looks for p.
func Check(p model.Process) Presence {
	switch at := here(); {
	case p.Boot == "" || at.Boot == "": // Windows shares its name with WSL, and sees none of its processes
		return Unseen
	case p.Boot != at.Boot && p.Host == at.Host && ownBoot(p.Boot):
		return Gone
	case p.Boot != at.Boot || p.Namespace != at.Namespace:
		return Unseen
	}
	e, err := Find(p.PID)
	switch {
	case err == nil && e.Start == p.Start && !e.zombie:
		return Alive
	case err == nil, errors.Is(unix.Kill(p.PID, 0), syscall.ESRCH):
		return Gone
	}
	return Unseen
}

// Signal sends sig to p, and to no process that has taken its PID since. It
// reports whether p was alive to get it.
func Signal(p model.Process, sig syscall.Signal) bool {
	// Where the system has pidfds, the handle pins the process before the check.
	handle, err := os.FindProcess(p.PID)
	if err != nil {
		return false
	}
	defer handle.Release() //nolint:errcheck // nothing to do about it
	return Check(p) == Alive && handle.Signal(sig) == nil
}
