package child

import (
	"errors"
	"os"
	"os/exec"
	"syscall"

	"golang.org/x/term"

	"github.com/backstay/backstay/internal/system/proc"
	"github.com/backstay/backstay/internal/system/unix"
)

// Terminal is the terminal that this process is a job of. A nil one does nothing.
type Terminal struct {
	file  *os.File
	modes *term.State
}

func controlling() *Terminal {
	file, err := os.OpenFile("/dev/tty", os.O_RDWR, 0)
	if err != nil {
		return nil
	}
	return &Terminal{file: file}
}

// JobTerminal returns the terminal if this process is in its foreground, or has
// it for input and so may be brought there. Otherwise it returns nil.
func JobTerminal() *Terminal {
	t := controlling()
	if t == nil || t.ours() || term.IsTerminal(unix.Stdin) {
		return t
	}
	t.file.Close()
	return nil
}

func (t *Terminal) foreground() (group int, err error) {
	return unix.IoctlGetInt(int(t.file.Fd()), unix.TIOCGPGRP)
}

func (t *Terminal) ours() bool {
	group, err := t.foreground()
	return err == nil && group == unix.Getpgrp()
}

// Save notes the modes for Restore. In the background they are another job's.
func (t *Terminal) Save() {
	if t != nil && t.ours() {
		t.modes, _ = term.GetState(int(t.file.Fd()))
	}
}

// Restore undoes what a killed program left behind: raw modes, and a foreground
// process group that no longer exists.
func (t *Terminal) Restore() {
	if t == nil {
		return
	}
	if group, err := t.foreground(); err == nil && errors.Is(unix.Kill(-group, 0), syscall.ESRCH) {
		t.takeForeground()
	}
	if t.ours() && t.modes != nil {
		_ = term.Restore(int(t.file.Fd()), t.modes)
	}
}

// takeForeground has a child do it, between fork and exec. This process would
// have to ignore SIGTTOU, which Go cannot undo, and every later child would inherit that.
func (t *Terminal) takeForeground() {
	cmd := exec.Command("/bin/sh", "-c", ":")
	cmd.SysProcAttr = unix.InForeground(int(t.file.Fd()))
	if _, err := proc.Start(cmd); err == nil {
		_ = proc.Wait(cmd)
	}
}

// SentByTerminal reports whether sig is one that the terminal has already sent
// to this whole process group. Many programs take a second Ctrl-C as "abort now".
func SentByTerminal(sig syscall.Signal) bool {
	if sig != syscall.SIGINT && sig != syscall.SIGQUIT {
		return false
	}
	t := controlling()
	if t == nil {
		return false
	}
	defer t.file.Close()
	return t.ours()
}
