package beacon

import (
	"context"
	"errors"
	"os"
	"syscall"
	"time"

	"github.com/backstay/backstay/internal/system/unix"
)

// Exclusive waits for the lock on a file. It ends with unlock, or with this process.
func Exclusive(ctx context.Context, path string) (unlock func(), err error) {
	return await(ctx, path, unix.LOCK_EX)
}

// Shared is Exclusive for a lock that others may hold too.
func Shared(ctx context.Context, path string) (unlock func(), err error) {
	return await(ctx, path, unix.LOCK_SH)
}

func await(ctx context.Context, path string, how int) (unlock func(), err error) {
	file, err := os.OpenFile(path, os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, err
	}
	for {
		err := unix.Flock(int(file.Fd()), how|unix.LOCK_NB)
		if err == nil {
			return func() { _ = file.Close() }, nil
		}
		if !errors.Is(err, syscall.EWOULDBLOCK) && !errors.Is(err, syscall.EINTR) {
			return nil, errors.Join(err, file.Close())
		}
		select {
		case <-ctx.Done():
			return nil, errors.Join(context.Cause(ctx), file.Close())
		case <-time.After(10 * time.Millisecond):
		}
	}
}
