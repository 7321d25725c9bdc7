// Package manager is the side of systemd and launchd that backstay touches: the folder of a
// user's services, and sd_notify(3). It never commands a manager.
package manager

import (
	"context"
	"net"
	"os"
	"strconv"
	"sync/atomic"
	"time"
)

// Link leads to the manager. A nil one does nothing.
type Link struct {
	socket  string
	timeout time.Duration
	began   time.Time
	// petted is the time from began to the last pet.
	petted atomic.Int64
	ready  atomic.Bool
}

// Take returns nil if no manager listens. It takes the manager's variables out of the
// environment, so that no child speaks for this process.
func Take() *Link {
	take := func(name string) string {
		defer os.Unsetenv(name)
		return os.Getenv(name)
	}
	socket, micros, pid := take("NOTIFY_SOCKET"), take("WATCHDOG_USEC"), take("WATCHDOG_PID")
	if socket == "" {
		return nil
	}
	l := &Link{socket: socket, began: time.Now()}
	if n, err := strconv.ParseInt(micros, 10, 54); err == nil && n > 0 && (pid == "" || pid == strconv.Itoa(os.Getpid())) {
		l.timeout = max(time.Duration(n)*time.Microsecond, 8*time.Millisecond)
	}
	return l
}

// send waits for no manager: one that does not hear acts on the silence.
func (l *Link) send(state string) bool {
	conn, err := net.Dial("unixgram", l.socket)
	if err != nil {
		return false
	}
	defer conn.Close()
	_ = conn.SetWriteDeadline(time.Now().Add(100 * time.Millisecond))
	_, err = conn.Write([]byte(state))
	return err == nil
}

// Ready says, once, that the service has started.
func (l *Link) Ready() {
	if l != nil && !l.ready.Load() {
		l.ready.Store(l.send("READY=1"))
	}
}

// Timeout is the silence after which the manager ends this process, or zero if it never does.
func (l *Link) Timeout() time.Duration {
	if l == nil {
		return 0
	}
	return l.timeout
}

// Ticks says when to pet. With no watchdog it never does.
func (l *Link) Ticks() <-chan time.Time { return time.Tick(l.Timeout() / 4) }

// Pet puts the watchdog off. It may be called as often as a loop turns.
func (l *Link) Pet() {
	if l.Timeout() == 0 {
		return
	}
	if now := time.Since(l.began); now-time.Duration(l.petted.Load()) >= l.timeout/8 && l.send("WATCHDOG=1") {
		l.petted.Store(int64(now))
	}
}

// Attend is for a server that has begun to listen. Until ctx ends, it pets each time that
// turn returns. A turn that fails counts too, as a restart would not mend what is outside.
func (l *Link) Attend(ctx context.Context, turn func()) {
	l.Ready()
	for ticks := l.Ticks(); ticks != nil; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
			turn()
			l.Pet()
		}
	}
}
