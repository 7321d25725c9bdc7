package snapshot

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"slices"

	"github.com/backstay/backstay/internal/storage/blob"
	"github.com/backstay/backstay/internal/system/spread"
	"github.com/backstay/backstay/internal/system/unix"
)

// unread is a file that the stat cache could not vouch for.
type unread struct {
	folder *folder
	index  int
	size   int64
	stamp  stamp
	mode   fs.FileMode
}

func (u unread) path() string { return join(u.folder.path, u.folder.nodes[u.index].name) }

func (u unread) become(e Entry, s stamp) {
	u.folder.nodes[u.index].Entry, u.folder.stamps[u.index+1] = e, s
}

// fill stores the unread files. Those that are sure to fit go several at a time.
// The next may still fit, compressed or as mostly known chunks, so it is measured first.
func (t *taking) fill(ctx context.Context) error {
	files := t.unread
	if t.sureToFit(files) < len(files) {
		slices.SortStableFunc(files, func(a, b unread) int { return cmp.Compare(a.size, b.size) })
	}
	for len(files) > 0 {
		n := t.sureToFit(files)
		if n == 0 {
			n = 1
			if _, err := t.read(ctx, t.batch.Estimate(t.Room-t.batch.Added()), files[0]); errors.Is(err, blob.ErrNoRoom) {
				files[0].become(t.skip(files[0].path(), WhyNoRoom), stamp{})
				files = files[1:]
				continue
			}
		}
		if err := spread.Each(ctx, blob.Workers(), files[:n], func(u unread) error { return t.save(ctx, u) }); err != nil {
			return err
		}
		files = files[n:]
	}
	return nil
}

func (t *taking) sureToFit(files []unread) int {
	if t.Room > 0 {
		left := t.Room - t.batch.Added()
		for i, u := range files {
			if left -= blob.MostRoom(u.size); left < 0 {
				return i
			}
		}
	}
	return len(files)
}

// unreadable is a failure of the file, which is skipped, and not of the vault.
type unreadable struct{ error }

func (t *taking) save(ctx context.Context, u unread) error {
	to := &metered{taking: t}
	piece, err := t.read(ctx, to, u)
	if failure, ok := errors.AsType[unreadable](err); ok {
		t.wasted.Add(to.bytes)
		u.become(t.skip(u.path(), whyUnreadable(failure.error)), stamp{})
		return nil
	} else if err != nil {
		return err
	}
	settled := u.stamp.settled(t.began)
	if settled != (stamp{}) {
		t.saving.Add(openCostBytes + u.size)
	}
	u.become(Entry{Kind: File, Mode: u.mode, Size: piece.Size, Content: piece.ID}, settled)
	t.tally.add(1, 0)
	return nil
}

// metered reports progress chunk by chunk, as one file can take minutes.
type metered struct {
	*taking
	bytes int64
}

func (m *metered) Put(plain []byte) (ID, error) {
	if plain[0] == blob.Data {
		m.bytes += int64(len(plain) - 1)
		m.tally.add(0, int64(len(plain)-1))
	}
	return m.batch.Put(plain)
}

// read believes what it read only if the file is the one scanned, both before and after.
func (t *taking) read(ctx context.Context, to blob.Putter, u unread) (blob.Piece, error) {
	fd, err := openAt(t.root, u.path(), readFlags)
	if err != nil {
		return blob.Piece{}, unreadable{err}
	}
	defer unix.Close(fd)
	if !unchanged(fd, u.stamp, u.size) {
		return blob.Piece{}, unreadable{errChanged}
	}
	from := &source{fd: fd, left: u.size}
	piece, err := blob.Write(ctx, to, from)
	if from.err != nil {
		return piece, unreadable{from.err}
	}
	if err == nil && (piece.Size != u.size || !unchanged(fd, u.stamp, u.size)) {
		return piece, unreadable{errChanged}
	}
	return piece, err
}

func unchanged(fd int, was stamp, size int64) bool {
	var st unix.Stat_t
	return unix.Fstat(fd, &st) == nil && fileType(&st) == unix.S_IFREG && stampOf(&st) == was && st.Size == size
}
