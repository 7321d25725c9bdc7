//go:build linux

package failover_test

import (
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/backstay/backstay/internal/system/proc"
	"github.com/backstay/backstay/test/machine"
)

// fault begins on a host, and returns what ends it.
type fault struct {
	name  string
	begin func(s *show, h *host) (end func())
}

func cutting(port func(*show) int) func(*show, *host) func() {
	return func(s *show, h *host) func() {
		link := h.Links[port(s)]
		link.Cut()
		return link.Heal
	}
}

var ambush = fault{"SIGSTOP just before a fenced write", freezeBeforeWrite}

var faults = []fault{
	ambush,
	{"partition", func(_ *show, h *host) func() { h.Cut(); return h.Heal }},
	{"partition from the database", cutting(func(s *show) int { return s.database.Port })},
	{"partition from the service", cutting(func(s *show) int { return machine.PortOf(s.service.URL) })},
	{"SIGSTOP of a host", func(_ *show, h *host) func() {
		h.Signal(syscall.SIGSTOP)
		return func() { h.Signal(syscall.SIGCONT) }
	}},
	{"SIGSTOP of a supervisor", func(_ *show, h *host) func() {
		h.signalSupervisor(syscall.SIGSTOP)
		return func() { h.Signal(syscall.SIGCONT) }
	}},
	{"SIGKILL of a host", func(_ *show, h *host) func() {
		h.down = true
		h.Signal(syscall.SIGKILL)
		return func() { h.down = false }
	}},
	{"SIGKILL of a supervisor", func(_ *show, h *host) func() { h.signalSupervisor(syscall.SIGKILL); return func() {} }},
	{"database restart", func(s *show, _ *host) func() { s.database.Restart(s.t); return func() {} }},
	{"SIGKILL of the database", func(s *show, _ *host) func() {
		s.database.Kill()
		return s.startDatabase
	}},
	{"handover", func(_ *show, h *host) func() { h.Start("backstay", "handover", "--timeout", "20s"); return func() {} }},
}

// freezeBeforeWrite is the worst case for a fence: the write wakes before its supervisor, after another run has written.
func freezeBeforeWrite(s *show, _ *host) func() {
	frozen := make(chan *host, 1)
	s.service.ambush <- func() {
		h := s.holder()
		h.Signal(syscall.SIGSTOP)
		frozen <- h
	}
	s.passUntil(5*showLease, func() bool { return len(frozen) > 0 })
	select {
	case <-s.service.ambush:
		return func() {}
	default:
	}
	h, before := <-frozen, s.highest()
	return func() {
		s.passUntil(5*showLease, func() bool { return s.highest() > before })
		thaw(h.Machine, "failover.test")
		s.pass(300 * time.Millisecond)
		h.Signal(syscall.SIGCONT)
	}
}

func (s *show) highest() int64 {
	s.service.mu.Lock()
	defer s.service.mu.Unlock()
	return s.service.highest
}

// thaw continues those of a machine's processes that have one of the names.
func thaw(m *machine.Machine, names ...string) {
	for _, p := range m.Processes() {
		if slices.Contains(names, p.Name) {
			proc.Signal(p.Process, syscall.SIGCONT)
		}
	}
}

func (h *host) signalSupervisor(sig syscall.Signal) {
	for _, p := range h.Processes() {
		if p.Parent == h.run.PID && strings.HasPrefix(p.Name, "backstay") {
			proc.Signal(p.Process, sig)
		}
	}
}
