package memory

import (
	"os"
	"strconv"
	"time"

	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/internal/system/spread"
	"github.com/backstay/backstay/internal/system/unix"
)

// sighting is what a path looks like from outside. It has no stamp if nothing is there.
type sighting struct {
	path, stamp string
	ctime       int64
	isFolder    bool
}

func stampOf(path string) string {
	var s sighting
	s.stampAt(unix.AT_FDCWD, path)
	return s.stamp
}

// stampAll asks by the names that follow the folder's path, which the kernel then need not walk for each.
func stampAll(folder *os.File, nameFrom int, files []sighting) {
	fd := int(folder.Fd())
	spread.Quick(files, func(s *sighting) { s.stampAt(fd, s.path[nameFrom:]) })
}

// stampAt covers both a symlink and what it leads to. No program can set ctime back.
func (s *sighting) stampAt(folder int, name string) {
	var st unix.Stat_t
	if unix.Fstatat(folder, name, &st, unix.AT_SYMLINK_NOFOLLOW) != nil {
		return
	}
	text := appendStamp(make([]byte, 0, 128), &st)
	if st.Mode&unix.S_IFMT == unix.S_IFLNK && unix.Fstatat(folder, name, &st, 0) == nil {
		text = appendStamp(text, &st)
	}
	s.stamp, s.ctime, s.isFolder = string(text[1:]), st.Ctim.Nano(), st.Mode&unix.S_IFMT == unix.S_IFDIR
}

func appendStamp(text []byte, st *unix.Stat_t) []byte {
	numbers := []int64{int64(st.Ino), st.Size, st.Mtim.Nano(), st.Ctim.Nano()}
	if failpoint.Off(failpoint.ChangeTime) {
		numbers = numbers[1:3]
	}
	for _, n := range numbers {
		text = strconv.AppendInt(append(text, ' '), n, 10)
	}
	return text
}

// settled allows for the kernel's lagging clock, and for file systems that round to two seconds.
func settled(ctime int64, began time.Time) bool {
	tick := 20 * time.Millisecond
	if ctime%int64(10*time.Millisecond) == 0 {
		tick += 2 * time.Second
	}
	return ctime < began.Add(-tick).UnixNano()
}
