package snapshot

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"io"
	"io/fs"
	"path/filepath"
	"slices"
	"time"

	"github.com/backstay/backstay/internal/storage/blob"
	"github.com/backstay/backstay/internal/system/unix"
)

// A log counts as appended to if this many blocks, spread from its start to its old end, are the same.
const (
	logSamples     = 16
	logSampleBytes = 4 << 10
)

// logMemo is what the last TakeLog saved.
type logMemo struct {
	Inode, Ctime int64 // Ctime is 0 unless it had settled
	Saved        blob.Piece
	Samples      ID
}

// TakeLog saves an append-only file durably, in time and space that go by its growth.
// A file that was replaced, cut or rewritten is read in full. Content depends on the
// steps by which the file grew, so equal logs may have unequal entries.
func (v *Vault) TakeLog(ctx context.Context, path string) (Entry, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return Entry{}, err
	}
	fd, err := openAt(unix.AT_FDCWD, path, readFlags&^unix.O_NOFOLLOW)
	if err != nil {
		return Entry{}, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	defer unix.Close(fd)
	began := time.Now()
	var st unix.Stat_t
	if err := unix.Fstat(fd, &st); err != nil || fileType(&st) != unix.S_IFREG {
		return Entry{}, &fs.PathError{Op: "read", Path: path, Err: errors.Join(err, errors.New("not a regular file"))}
	}
	generation, err := v.store.Generation()
	if err != nil {
		return Entry{}, err
	}
	batch := v.store.Begin()
	defer batch.Abandon()
	var last logMemo
	memo, trusted := v.store.Memo(path, generation)
	if _, err := binary.Decode(memo, binary.LittleEndian, &last); err != nil || !trusted && !batch.Holds(last.Saved) || !v.continues(ctx, fd, &st, last) {
		last = logMemo{}
	}
	// Sampled first, so that a rewrite during the read shows next time.
	now := logMemo{Inode: int64(st.Ino), Ctime: stampOf(&st).settled(began).ctime, Samples: sample(fd, st.Size)}
	if now.Saved, err = extend(ctx, batch, last.Saved, &source{fd: fd, offset: last.Saved.Size, left: st.Size - last.Saved.Size}); err != nil {
		return Entry{}, errors.Join(at(path, err), batch.Commit())
	}
	if err := batch.Commit(); err != nil {
		return Entry{}, err
	}
	if fresh, _ := binary.Append(nil, binary.LittleEndian, now); !trusted || !bytes.Equal(fresh, memo) {
		v.store.SetMemo(path, generation, fresh)
	}
	return Entry{Kind: File, Mode: fileMode(modeOf(&st)), Size: now.Saved.Size, Content: now.Saved.ID}, nil
}

// continues reports whether the file still starts with what was saved.
func (v *Vault) continues(ctx context.Context, fd int, st *unix.Stat_t, last logMemo) bool {
	switch sameFile := int64(st.Ino) == last.Inode; {
	case st.Size < last.Saved.Size:
		return false
	case sameFile && st.Size == last.Saved.Size && st.Ctim.Nano() == last.Ctime:
		return true
	case sameFile && st.Size > last.Saved.Size:
		return sample(fd, last.Saved.Size) == last.Samples
	}
	// Something other than an append may have happened, so every byte counts.
	same, _ := v.store.Matches(ctx, last.Saved, &source{fd: fd, left: last.Saved.Size})
	return same
}

func sample(fd int, size int64) ID {
	hash, block := sha256.New(), make([]byte, min(size, logSampleBytes))
	for i := range int64(logSamples) {
		offset := (size - int64(len(block))) * i / (logSamples - 1)
		n, _ := io.ReadFull(&source{fd: fd, offset: offset, left: int64(len(block))}, block) // a short read changes the hash
		hash.Write(block[:n])
	}
	return ID(hash.Sum(nil))
}

func extend(ctx context.Context, batch *blob.Batch, saved blob.Piece, growth io.Reader) (blob.Piece, error) {
	added, err := blob.Write(ctx, batch, growth)
	if err != nil {
		return blob.Piece{}, err
	}
	return blob.Join(batch, slices.DeleteFunc([]blob.Piece{saved, added}, func(p blob.Piece) bool { return p.Size == 0 }))
}
