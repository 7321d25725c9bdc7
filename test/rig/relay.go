package rig

import (
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
)

// Relay is a running backstay relay.
type Relay struct {
	*Process
	URL   string
	world *World
}

// NewRelay starts one on a free port.
func NewRelay(t testing.TB, flags ...string) *Relay {
	t.Helper()
	return Empty(t).Relay(flags...)
}

// Relay starts one in this world.
func (w *World) Relay(flags ...string) *Relay {
	w.T.Helper()
	r := &Relay{URL: "http://127.0.0.1:0", world: w}
	r.Restart(flags...)
	return r
}

// Data is its folder.
func (r *Relay) Data() string { return filepath.Join(r.world.Home, "relay") }

// Restart serves on the same address, once it has been killed.
func (r *Relay) Restart(flags ...string) {
	w := r.world
	w.T.Helper()
	r.Process = w.Start(append([]string{"backstay", "relay", "--listen", strings.TrimPrefix(r.URL, "http://")}, flags...)...)
	listening := regexp.MustCompile(`is on (http://\S+),`)
	w.Await("the relay", func() bool { return listening.MatchString(r.Stderr()) || r.Ended() })
	if r.Ended() {
		w.T.Fatalf("the relay ended: %s", r.Stderr())
	}
	r.URL = listening.FindStringSubmatch(r.Stderr())[1]
}

// Kill ends it with SIGKILL.
func (r *Relay) Kill() {
	r.Signal(syscall.SIGKILL)
	r.Wait()
}

// Order runs one of its operator's commands.
func (r *Relay) Order(args ...string) Result {
	r.world.T.Helper()
	return r.world.Backstay(append([]string{"relay"}, args...)...).Want(0)
}

// Relays is the start of an [identity] table.
func Relays(relays ...*Relay) string {
	var urls []string
	for _, r := range relays {
		urls = append(urls, fmt.Sprintf("%q", r.URL))
	}
	if len(urls) == 0 {
		return "[identity]\n"
	}
	return "[identity]\nrelays = [" + strings.Join(urls, ", ") + "]\n"
}
