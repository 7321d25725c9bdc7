package blob

import (
	"context"
	"errors"
	"os"
	"syscall"
	"time"

	"github.com/backstay/backstay/internal/system/unix"
)

// The locks are flocks on the store's folders, so they die with their holder.
const (
	shared    = unix.LOCK_SH
	exclusive = unix.LOCK_EX
)

func tryLock(f *os.File, how int) error {
	err := unix.Flock(int(f.Fd()), how|unix.LOCK_NB)
	if errors.Is(err, syscall.EWOULDBLOCK) {
		return ErrBusy
	}
	return os.NewSyscallError("flock", err)
}

// awaitLock polls, as a blocking flock cannot be called off.
func awaitLock(ctx context.Context, f *os.File, how int) error {
	for {
		if err := tryLock(f, how); !errors.Is(err, ErrBusy) {
			return err
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(2 * time.Millisecond):
		}
	}
}

func unlock(f *os.File) {
	_ = unix.Flock(int(f.Fd()), unix.LOCK_UN) // fails only on a closed file
}

// lockPacks admits one remover of packs at a time, so that two cannot each rely on
// a copy that the other removes.
func (s *Store) lockPacks() (release func(), err error) {
	dir, err := os.Open(s.path(packsDir))
	if err != nil {
		return nil, err
	}
	if err := tryLock(dir, exclusive); err != nil {
		dir.Close()
		return nil, err
	}
	return func() { unlock(dir); dir.Close() }, nil
}
