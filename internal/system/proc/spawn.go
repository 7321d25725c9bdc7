package proc

import (
	"bytes"
	"os"
	"os/exec"
	"strconv"
	"sync"
	"syscall"

	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/system/unix"
)

// awaited holds the children whose exit status belongs to a call to Wait.
var awaited struct {
	sync.Mutex
	pids map[int]bool
}

// Start starts cmd and identifies it. Follow it with Wait.
func Start(cmd *exec.Cmd) (model.Process, error) {
	awaited.Lock()
	defer awaited.Unlock()
	if err := cmd.Start(); err != nil {
		return model.Process{}, err
	}
	if awaited.pids == nil {
		awaited.pids = map[int]bool{}
	}
	awaited.pids[cmd.Process.Pid] = true
	// The child is not reaped yet, so the PID is still its own.
	e, _ := Find(cmd.Process.Pid)
	return e.Process, nil
}

// Wait waits for a command begun by Start.
func Wait(cmd *exec.Cmd) error {
	pid := cmd.Process.Pid
	err := cmd.Wait()
	awaited.Lock()
	defer awaited.Unlock()
	delete(awaited.pids, pid)
	return err
}

// Output is cmd.Output for a process that may reap orphans, and would take cmd for one.
func Output(cmd *exec.Cmd) ([]byte, error) {
	var out bytes.Buffer
	cmd.Stdout = &out
	_, err := Start(cmd)
	if err == nil {
		err = Wait(cmd)
	}
	return out.Bytes(), err
}

// ReapOrphans collects the dead children that this process adopted.
func ReapOrphans() {
	if failpoint.Off(failpoint.Reaping) {
		return
	}
	awaited.Lock()
	defer awaited.Unlock()
	for _, e := range snapshot() {
		if e.zombie && e.Parent == os.Getpid() && !awaited.pids[e.PID] {
			unix.Reap(e.PID)
		}
	}
}

// Exit is how a process ended.
type Exit struct {
	// Code is the exit status, or 128 plus the signal as shells report it.
	Code   int
	Signal syscall.Signal
}

// ExitOf reads how a waited-for command ended.
func ExitOf(cmd *exec.Cmd) Exit {
	if cmd.ProcessState == nil {
		return Exit{Code: -1}
	}
	if status, ok := cmd.ProcessState.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return Exit{Code: 128 + int(status.Signal()), Signal: status.Signal()}
	}
	return Exit{Code: cmd.ProcessState.ExitCode()}
}

func (e Exit) String() string {
	if e.Signal != 0 {
		return "was ended by " + unix.SignalName(e.Signal)
	}
	return "exited " + strconv.Itoa(e.Code)
}
