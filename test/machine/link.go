//go:build linux

package machine

import (
	"net"
	"strconv"
	"sync"
	"testing"
)

// Link carries a machine's connections to one port. While it is cut nothing passes either
// way, not even the close of a connection, and nobody is told. What was sent meanwhile
// arrives when it heals, as TCP would send it again, even if its sender has died.
type Link struct {
	mu     sync.Mutex
	healed *sync.Cond
	cut    bool
}

func newLink(t testing.TB, socket string, port int) *Link {
	l := &Link{}
	l.healed = sync.NewCond(&l.mu)
	listener, err := net.Listen("unix", socket)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = listener.Close()
		l.Heal()
	})
	go relay(listener, "tcp", "127.0.0.1:"+strconv.Itoa(port), l.pass)
	return l
}

// Cut holds all traffic back.
func (l *Link) Cut() { l.set(true) }

// Heal lets it through.
func (l *Link) Heal() { l.set(false) }

func (l *Link) set(cut bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.cut = cut
	l.healed.Broadcast()
}

func (l *Link) pass() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for l.cut {
		l.healed.Wait()
	}
}

// relay joins each connection to an address. It calls pass before each step.
func relay(l net.Listener, network, address string, pass func()) {
	for {
		near, err := l.Accept()
		if err != nil {
			return
		}
		go func() {
			defer near.Close()
			pass()
			far, err := net.Dial(network, address)
			if err != nil {
				return
			}
			defer far.Close()
			var both sync.WaitGroup
			both.Go(func() { pump(far, near, pass) })
			both.Go(func() { pump(near, far, pass) })
			both.Wait()
		}()
	}
}

func pump(to, from net.Conn, pass func()) {
	defer to.(interface{ CloseWrite() error }).CloseWrite() //nolint:errcheck // the other end may be gone
	for buffer := make([]byte, 32<<10); ; {
		n, err := from.Read(buffer)
		pass()
		if _, failure := to.Write(buffer[:n]); err != nil || failure != nil {
			return
		}
	}
}
