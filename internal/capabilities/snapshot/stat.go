package snapshot

import (
	"errors"
	"io"
	"io/fs"
	"strings"
	"time"

	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/internal/system/unix"
)

// stamp changes whenever a file does. No program can set ctime back.
type stamp struct{ inode, mtime, ctime int64 }

func stampOf(st *unix.Stat_t) stamp {
	if failpoint.Off(failpoint.ChangeTime) {
		return stamp{mtime: st.Mtim.Nano()}
	}
	return stamp{int64(st.Ino), st.Mtim.Nano(), st.Ctim.Nano()}
}

// The kernel stamps files from a clock that lags by up to a tick, and some file
// systems round to one or two seconds.
const (
	fineTick   = 20 * time.Millisecond
	coarseTick = 2*time.Second + fineTick
)

// settled returns the stamp if any write after began must change it, and otherwise
// the zero stamp, which matches no file.
func (s stamp) settled(began time.Time) stamp {
	tick := fineTick
	if s.ctime%int64(10*time.Millisecond) == 0 {
		tick = coarseTick
	}
	if s.ctime >= began.Add(-tick).UnixNano() {
		return stamp{}
	}
	return s
}

func fileType(st *unix.Stat_t) uint32 { return modeOf(st) & unix.S_IFMT }

func modeOf(st *unix.Stat_t) uint32 { return uint32(st.Mode) } //nolint:unconvert // 16 bits on darwin

func deviceOf(st *unix.Stat_t) uint64 { return uint64(st.Dev) } //nolint:unconvert // 32 bits on darwin

var specialBits = [...]struct {
	unix uint32
	mode fs.FileMode
}{{unix.S_ISUID, fs.ModeSetuid}, {unix.S_ISGID, fs.ModeSetgid}, {unix.S_ISVTX, fs.ModeSticky}}

func fileMode(bits uint32) fs.FileMode {
	mode := fs.FileMode(bits) & fs.ModePerm
	for _, b := range specialBits {
		if bits&b.unix != 0 {
			mode |= b.mode
		}
	}
	return mode
}

func unixMode(mode fs.FileMode) uint32 {
	bits := uint32(mode.Perm())
	for _, b := range specialBits {
		if mode&b.mode != 0 {
			bits |= b.unix
		}
	}
	return bits
}

// A FIFO or a terminal that was swapped in must not block the open, or become ours.
const (
	readFlags   = unix.O_RDONLY | unix.O_NOFOLLOW | unix.O_NONBLOCK | unix.O_NOCTTY
	folderFlags = unix.O_RDONLY | unix.O_NOFOLLOW | unix.O_DIRECTORY
)

// patiently repeats a call that a signal cut short, as network and FUSE file systems let it.
func patiently(call func() error) error {
	for {
		if err := call(); !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}

func openAt(dir int, path string, flags int) (fd int, err error) {
	err = patiently(func() error { fd, err = unix.Openat(dir, path, flags|unix.O_CLOEXEC, 0o600); return err })
	return fd, err
}

func lstatAt(dir int, name string, st *unix.Stat_t) error {
	return patiently(func() error { return unix.Fstatat(dir, name, st, unix.AT_SYMLINK_NOFOLLOW) })
}

func readLinkAt(dir int, name string) (string, error) {
	var target [unix.PathMax]byte
	n, err := unix.Readlinkat(dir, name, target[:])
	return string(target[:max(n, 0)]), err
}

func namesIn(dir int, buffer []byte) (names []string, err error) {
	for {
		var n int
		if err := patiently(func() error { n, err = unix.ReadDirent(dir, buffer); return err }); err != nil || n == 0 {
			return names, err
		}
		_, _, names = unix.ParseDirent(buffer[:n], -1, names)
	}
}

// source reads up to left bytes of an open file, and keeps its failure apart from the vault's.
type source struct {
	fd           int
	offset, left int64
	err          error
}

func (s *source) Read(into []byte) (n int, err error) {
	if s.left == 0 {
		return 0, io.EOF
	}
	into = into[:min(int64(len(into)), s.left)]
	if s.err = patiently(func() error { n, err = unix.Pread(s.fd, into, s.offset); return err }); s.err != nil {
		return 0, s.err
	}
	if n == 0 {
		return 0, io.EOF
	}
	s.offset, s.left = s.offset+int64(n), s.left-int64(n)
	return n, nil
}

// enter opens a folder under root one name at a time, and follows no symlink.
func enter(root int, path string) (int, error) {
	if path == "" {
		path = "."
	}
	flags := folderFlags
	if failpoint.Off(failpoint.Confinement) {
		flags &^= unix.O_NOFOLLOW
	}
	dir := root
	for name := range strings.SplitSeq(path, "/") {
		next, err := openAt(dir, name, flags)
		if dir != root {
			unix.Close(dir)
		}
		if err != nil {
			return -1, err
		}
		dir = next
	}
	return dir, nil
}

func notAFolder(err error) bool {
	return errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR) || errors.Is(err, unix.ELOOP)
}
