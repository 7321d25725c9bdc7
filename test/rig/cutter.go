package rig

import (
	"bytes"
	"io"
	"net"
	"net/url"
	"sync"
	"sync/atomic"
	"testing"
)

// Fault is what a Cutter does at a commit.
type Fault int

// The faults.
const (
	// LoseCommit closes the connection before the server has the commit.
	LoseCommit Fault = iota
	// LoseReply closes it once the server has committed.
	LoseReply
	// HalfCommit sends the server the start of the message, and then nothing more.
	HalfCommit
)

// Cutter is a TCP proxy in front of a test's PostgreSQL.
type Cutter struct {
	// URL is that of the same database, through the proxy.
	URL string
	// Silent, while it is set, has every byte swallowed. Down has every connection closed.
	Silent, Down atomic.Bool
	// Cuts counts the faults that have happened.
	Cuts atomic.Int64
	next atomic.Pointer[cut]
}

type cut struct {
	fault Fault
	text  []byte
	then  func()
}

// Cut starts a proxy to the database at a URL.
func Cut(t testing.TB, database string) *Cutter {
	t.Helper()
	u, _ := url.Parse(database)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	server := u.Host
	u.Host = listener.Addr().String()
	c := &Cutter{URL: u.String()}
	var open sync.Map
	t.Cleanup(func() {
		_ = listener.Close()
		open.Range(func(conn, _ any) bool { _ = conn.(io.Closer).Close(); return true })
	})
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			if upstream, err := net.Dial("tcp", server); err != nil {
				_ = client.Close()
			} else {
				open.Store(client, nil)
				open.Store(upstream, nil)
				go c.relay(client, upstream)
			}
		}
	}()
	return c
}

// At has the fault happen once, to the next statements that are sent with the text in them, and calls then before the client learns of it.
// A transaction's last writes go with its commit.
func (c *Cutter) At(text string, fault Fault, then func()) {
	c.next.Store(&cut{fault, []byte(text), then})
}

func (c *Cutter) relay(client, server net.Conn) {
	var losing atomic.Pointer[cut]
	done := func(k *cut) {
		if c.Cuts.Add(1); k.then != nil {
			k.then()
		}
	}
	pump := func(from, to net.Conn, pass func([]byte) bool) {
		buffer := make([]byte, 1<<16)
		for n, err := from.Read(buffer); err == nil && !c.Down.Load(); n, err = from.Read(buffer) {
			if c.Silent.Load() {
				continue
			}
			if !pass(buffer[:n]) {
				break
			}
			_, _ = to.Write(buffer[:n])
		}
		_, _ = client.Close(), server.Close()
	}
	go pump(server, client, func(data []byte) bool {
		k := losing.Load()
		if k == nil || !bytes.Contains(data, []byte("COMMIT")) {
			return true
		}
		done(k)
		return false
	})
	pump(client, server, func(data []byte) bool {
		k := c.next.Load()
		if k == nil || !bytes.Contains(data, k.text) || !c.next.CompareAndSwap(k, nil) {
			return true
		}
		switch k.fault {
		case LoseReply:
			losing.Store(k)
			return true
		case HalfCommit:
			start, _, _ := bytes.Cut(data, k.text)
			_, _ = server.Write(start)
			done(k)
			_, _ = io.Copy(io.Discard, server) // until the server gives up
			return false
		}
		done(k)
		return false
	})
}
