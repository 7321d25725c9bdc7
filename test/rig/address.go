package rig

import (
	"fmt"
	"net"
	"os"
	"sync/atomic"
	"syscall"
	"testing"
)

// Ports is the first of 10,000 that one package's tests hand out. They lie below the range
// from which the system picks, so that no connection takes one before its server has started.
type Ports int64

// The packages run side by side, so each has its own.
const (
	ConsolePorts Ports = 10000
	NotifyPorts  Ports = 20000
)

var handedOut atomic.Int64

// Free is an address on loopback that nothing listens on.
func (first Ports) Free(t testing.TB) string {
	// A child that another test forked meanwhile would hold the port until its exec.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	for range 1000 {
		address := fmt.Sprint("127.0.0.1:", int64(first)+(int64(os.Getpid())*100+handedOut.Add(1))%10000)
		if l, err := net.Listen("tcp", address); err == nil {
			if err := l.Close(); err != nil {
				t.Fatal(err)
			}
			return address
		}
	}
	t.Fatal("no port is free")
	return ""
}
