package blob

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"strconv"
	"syscall"

	"github.com/backstay/backstay/internal/pure/failpoint"
)

// A memo is a cache about one path outside the store: the path, the generation
// under which its blobs were present, the size of the packs then, the body, and a
// checksum. It is never flushed, as one that is torn or lost only costs time.

func (s *Store) memoPath(subject string) string {
	return s.path(memosDir, Sum([]byte(subject)).String()[:32])
}

// Memo returns what was noted about a path, or nil, and whether every blob that
// was present then is sure to be present under the given generation.
func (s *Store) Memo(subject, generation string) (body []byte, current bool) {
	raw, err := os.ReadFile(s.memoPath(subject))
	end := len(raw) - crc32.Size
	if err != nil || end < 0 || crc32.ChecksumIEEE(raw[:end]) != binary.LittleEndian.Uint32(raw[end:]) {
		return nil, false
	}
	fields := bytes.SplitN(raw[:end], []byte{0}, 4)
	if len(fields) < 4 || string(fields[0]) != subject {
		return nil, false
	}
	return fields[3], failpoint.Off(failpoint.Generation) || string(fields[1]) == generation && !s.shrunk(string(fields[2]))
}

// shrunk notices packs that someone has deleted or cut short, as to free a full disk.
func (s *Store) shrunk(recorded string) bool {
	then, badNumber := strconv.ParseInt(recorded, 10, 64)
	if now, err := s.sizeOf(packsDir); badNumber == nil && err == nil && now >= then {
		return false
	}
	s.forget()
	_ = s.newGeneration() // for the other memos; this one is doubted either way
	return true
}

// SetMemo notes something about a path, if it can. The blobs that the body names must be committed.
func (s *Store) SetMemo(subject, generation string, body ...[]byte) {
	packs, err := s.sizeOf(packsDir)
	if err != nil {
		return
	}
	f, err := s.scratch()
	if err != nil {
		return
	}
	out, sum := bufio.NewWriterSize(f, 32<<10), uint32(0)
	for _, part := range append([][]byte{fmt.Appendf(nil, "%s\x00%s\x00%d\x00", subject, generation, packs)}, body...) {
		sum = crc32.Update(sum, crc32.IEEETable, part)
		_, _ = out.Write(part) // Flush repeats the error
	}
	_, _ = out.Write(binary.LittleEndian.AppendUint32(nil, sum))
	failpoint.Hit(failpoint.InsideMemo)
	if errors.Join(out.Flush(), f.Close()) == nil {
		// ext4 writes a file out at once if it is renamed over another.
		os.Remove(s.memoPath(subject))
		if os.Rename(f.Name(), s.memoPath(subject)) == nil {
			return
		}
	}
	os.Remove(f.Name())
}

// orphaned reports whether a memo is about a path that is gone.
func orphaned(memo string) bool {
	f, err := os.Open(memo)
	if err != nil {
		return false
	}
	defer f.Close()
	subject, err := bufio.NewReader(f).ReadString(0)
	if err != nil {
		return true
	}
	_, err = os.Lstat(subject[:len(subject)-1])
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}
