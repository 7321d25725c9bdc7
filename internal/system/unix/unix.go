// Package unix is the seam between the systems. It holds the calls that backstay makes
// on Linux and macOS, under their usual names. Windows has none of them: the commands, the
// hooks and the library ask Available first, and a lock or a signal that gets past them fails.
package unix

import (
	"errors"
	"syscall"
)

// ErrWindows is why most of backstay refuses to run there.
var ErrWindows = errors.New("on Windows, backstay can only look and decide through a server, as it cannot tell there whether an action's processes are alive.\nFor anything else, use its Linux build in WSL")

// What Go names on every system.
//
//nolint:revive // the names are the system's
const (
	EACCES       = syscall.EACCES
	EBUSY        = syscall.EBUSY
	EDQUOT       = syscall.EDQUOT
	EILSEQ       = syscall.EILSEQ
	EINTR        = syscall.EINTR
	EINVAL       = syscall.EINVAL
	EISDIR       = syscall.EISDIR
	ELOOP        = syscall.ELOOP
	ENAMETOOLONG = syscall.ENAMETOOLONG
	ENOENT       = syscall.ENOENT
	ENOSPC       = syscall.ENOSPC
	ENOTDIR      = syscall.ENOTDIR
	EPERM        = syscall.EPERM
	EROFS        = syscall.EROFS

	O_CLOEXEC  = syscall.O_CLOEXEC
	O_CREAT    = syscall.O_CREAT
	O_EXCL     = syscall.O_EXCL
	O_NOCTTY   = syscall.O_NOCTTY
	O_NONBLOCK = syscall.O_NONBLOCK
	O_RDONLY   = syscall.O_RDONLY
	O_WRONLY   = syscall.O_WRONLY

	S_IFDIR  = syscall.S_IFDIR
	S_IFIFO  = syscall.S_IFIFO
	S_IFLNK  = syscall.S_IFLNK
	S_IFMT   = syscall.S_IFMT
	S_IFREG  = syscall.S_IFREG
	S_IFSOCK = syscall.S_IFSOCK
	S_ISGID  = syscall.S_ISGID
	S_ISUID  = syscall.S_ISUID
	S_ISVTX  = syscall.S_ISVTX
)
