package child

import (
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/backstay/backstay/internal/system/unix"
)

// Identify names the file behind a stream, alike in every process that has it.
func Identify(file *os.File) string {
	info, err := file.Stat()
	if err != nil {
		return ""
	}
	st, _ := info.Sys().(*unix.FileSys)
	return fmt.Sprint(st.Dev, ":", st.Ino)
}

// Unread reports whether input has data for a command, or may yet get some. The
// file that ambient identifies was not made for the command, so silence on it is no data.
func Unread(input *os.File, ambient string) bool {
	info, err := input.Stat()
	switch {
	case err != nil || info.Mode()&fs.ModeCharDevice != 0:
		return false
	case info.Mode().IsRegular():
		offset, err := input.Seek(0, io.SeekCurrent)
		return err != nil || offset < info.Size()
	}
	const patienceMillis = 200
	waiting := []unix.PollFd{{Fd: int32(input.Fd()), Events: unix.POLLIN}}
	_, _ = unix.Poll(waiting, patienceMillis)
	if waiting[0].Revents == 0 {
		return Identify(input) != ambient
	}
	// Asking for the count leaves the data to whoever reads next.
	n, err := unix.IoctlGetInt(int(input.Fd()), bytesWaiting)
	return err != nil || n > 0
}
