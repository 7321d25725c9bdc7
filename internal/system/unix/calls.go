//go:build !windows

//nolint:revive // the names and their meanings are the system's
package unix

import (
	"syscall"

	sys "golang.org/x/sys/unix"
)

// Available is false on Windows.
const Available = true

const (
	AT_FDCWD            = sys.AT_FDCWD
	AT_REMOVEDIR        = sys.AT_REMOVEDIR
	AT_SYMLINK_NOFOLLOW = sys.AT_SYMLINK_NOFOLLOW
	FD_CLOEXEC          = sys.FD_CLOEXEC
	F_DUPFD             = sys.F_DUPFD
	F_GETFD             = sys.F_GETFD
	F_SETFD             = sys.F_SETFD
	LOCK_EX             = sys.LOCK_EX
	LOCK_NB             = sys.LOCK_NB
	LOCK_SH             = sys.LOCK_SH
	LOCK_UN             = sys.LOCK_UN
	O_DIRECTORY         = sys.O_DIRECTORY
	O_NOFOLLOW          = sys.O_NOFOLLOW
	POLLIN              = sys.POLLIN
	PathMax             = sys.PathMax
	R_OK                = sys.R_OK
	TIOCGPGRP           = sys.TIOCGPGRP
	SIGCHLD             = sys.SIGCHLD
	SIGCONT             = sys.SIGCONT
	SIGSTOP             = sys.SIGSTOP
	SIGUSR1             = sys.SIGUSR1
	SIGUSR2             = sys.SIGUSR2
	Stdin               = 0
)

type (
	Stat_t = sys.Stat_t
	PollFd = sys.PollFd
	// FileSys is what a FileInfo's Sys points to.
	FileSys = syscall.Stat_t
)

// NewSession starts a process with no terminal, out of reach of signals to this one's group.
func NewSession() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }

// NewGroup starts a process in a group of its own.
func NewGroup() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }

// InForeground starts a process that gives the terminal to this one's group.
func InForeground(terminal int) *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Foreground: true, Ctty: terminal, Pgid: Getpgrp()}
}

// Reap collects a child if it is dead.
func Reap(pid int) { _, _ = sys.Wait4(pid, nil, sys.WNOHANG, nil) }

// These are functions and not variables, so that they are inlined and their arguments stay on the stack.

func CloseOnExec(fd int)                   { sys.CloseOnExec(fd) }
func Getpgrp() int                         { return sys.Getpgrp() }
func SignalName(sig syscall.Signal) string { return sys.SignalName(sig) }
func Sync()                                { syscall.Sync() }
func ParseDirent(data []byte, most int, names []string) (int, int, []string) {
	return sys.ParseDirent(data, most, names)
}
func Close(fd int) error { return sys.Close(fd) }
func Faccessat(dir int, path string, mode uint32, flags int) error {
	return sys.Faccessat(dir, path, mode, flags)
}
func Fchmod(fd int, mode uint32) error               { return sys.Fchmod(fd, mode) }
func FcntlInt(fd uintptr, cmd, arg int) (int, error) { return sys.FcntlInt(fd, cmd, arg) }
func Flock(fd, how int) error                        { return sys.Flock(fd, how) }
func Fstat(fd int, st *Stat_t) error                 { return sys.Fstat(fd, st) }
func Fstatat(dir int, path string, st *Stat_t, flags int) error {
	return sys.Fstatat(dir, path, st, flags)
}
func Fsync(fd int) error                                    { return sys.Fsync(fd) }
func IoctlGetInt(fd int, request uint) (int, error)         { return sys.IoctlGetInt(fd, request) }
func Kill(pid int, sig syscall.Signal) error                { return sys.Kill(pid, sig) }
func Mkdirat(dir int, path string, mode uint32) error       { return sys.Mkdirat(dir, path, mode) }
func Open(path string, flags int, mode uint32) (int, error) { return sys.Open(path, flags, mode) }
func Openat(dir int, path string, flags int, mode uint32) (int, error) {
	return sys.Openat(dir, path, flags, mode)
}
func Poll(fds []PollFd, millis int) (int, error)           { return sys.Poll(fds, millis) }
func Pread(fd int, into []byte, offset int64) (int, error) { return sys.Pread(fd, into, offset) }
func Read(fd int, into []byte) (int, error)                { return sys.Read(fd, into) }
func ReadDirent(fd int, into []byte) (int, error)          { return sys.ReadDirent(fd, into) }
func Readlinkat(dir int, path string, into []byte) (int, error) {
	return sys.Readlinkat(dir, path, into)
}
func Renameat(fromDir int, from string, toDir int, to string) error {
	return sys.Renameat(fromDir, from, toDir, to)
}
func Stat(path string, st *Stat_t) error                  { return sys.Stat(path, st) }
func Symlinkat(target string, dir int, path string) error { return sys.Symlinkat(target, dir, path) }
func Unlink(path string) error                            { return sys.Unlink(path) }
func Unlinkat(dir int, path string, flags int) error      { return sys.Unlinkat(dir, path, flags) }
