package unix

import "syscall"

// Available is false on Windows.
const Available = false

// No call here reads these, so they need only differ.
const (
	AT_FDCWD = 1 << iota
	AT_REMOVEDIR
	AT_SYMLINK_NOFOLLOW
	FD_CLOEXEC
	F_DUPFD
	F_GETFD
	F_SETFD
	LOCK_EX
	LOCK_NB
	LOCK_SH
	LOCK_UN
	POLLIN
	PathMax
	R_OK
	TIOCGPGRP
)

// These reach os.OpenFile, which has no such flags here.
const O_DIRECTORY, O_NOFOLLOW = 0, 0

// Nothing sends these.
const (
	SIGCHLD syscall.Signal = 32 + iota
	SIGCONT
	SIGSTOP
	SIGUSR1
	SIGUSR2
)

const Stdin = -1

type (
	Stat_t struct {
		Dev, Ino, Nlink uint64
		Mode, Uid, Gid  uint32
		Size            int64
		Mtim, Ctim      syscall.Timespec
	}
	PollFd struct {
		Fd              int32
		Events, Revents int16
	}
	FileSys = Stat_t
)

func NewSession() *syscall.SysProcAttr      { return nil }
func NewGroup() *syscall.SysProcAttr        { return nil }
func InForeground(int) *syscall.SysProcAttr { return nil }

func Reap(int)                                               {}
func CloseOnExec(int)                                        {}
func Getpgrp() int                                           { return -1 }
func SignalName(sig syscall.Signal) string                   { return sig.String() }
func Sync()                                                  {}
func ParseDirent([]byte, int, []string) (int, int, []string) { return 0, 0, nil }

func Close(int) error                              { return ErrWindows }
func Faccessat(int, string, uint32, int) error     { return ErrWindows }
func Fchmod(int, uint32) error                     { return ErrWindows }
func FcntlInt(uintptr, int, int) (int, error)      { return -1, ErrWindows }
func Flock(int, int) error                         { return ErrWindows }
func Fstat(int, *Stat_t) error                     { return ErrWindows }
func Fstatat(int, string, *Stat_t, int) error      { return ErrWindows }
func Fsync(int) error                              { return ErrWindows }
func IoctlGetInt(int, uint) (int, error)           { return -1, ErrWindows }
func Kill(int, syscall.Signal) error               { return ErrWindows }
func Mkdirat(int, string, uint32) error            { return ErrWindows }
func Open(string, int, uint32) (int, error)        { return -1, ErrWindows }
func Openat(int, string, int, uint32) (int, error) { return -1, ErrWindows }
func Poll([]PollFd, int) (int, error)              { return -1, ErrWindows }
func Pread(int, []byte, int64) (int, error)        { return -1, ErrWindows }
func Read(int, []byte) (int, error)                { return -1, ErrWindows }
func ReadDirent(int, []byte) (int, error)          { return -1, ErrWindows }
func Readlinkat(int, string, []byte) (int, error)  { return -1, ErrWindows }
func Renameat(int, string, int, string) error      { return ErrWindows }
func Stat(string, *Stat_t) error                   { return ErrWindows }
func Symlinkat(string, int, string) error          { return ErrWindows }
func Unlink(string) error                          { return ErrWindows }
func Unlinkat(int, string, int) error              { return ErrWindows }
