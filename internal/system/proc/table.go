package proc

import (
	"bytes"
	"context"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/system/unix"
)

// Family returns the living processes that root picks, and their descendants.
// This process and its ancestors are never among them.
func Family(root func(Entry) bool) []Entry {
	table := snapshot()
	byPID := make(map[int]Entry, len(table))
	children := make(map[int][]Entry, len(table))
	for _, e := range table {
		byPID[e.PID] = e
		children[e.Parent] = append(children[e.Parent], e)
	}
	passed := map[int]bool{}
	for pid := os.Getpid(); pid > 0 && !passed[pid]; pid = byPID[pid].Parent {
		passed[pid] = true
	}
	var family []Entry
	var add func(Entry)
	add = func(e Entry) {
		if passed[e.PID] {
			return
		}
		passed[e.PID] = true
		if !e.zombie {
			family = append(family, e)
		}
		for _, child := range children[e.PID] {
			add(child)
		}
	}
	for _, e := range table {
		if !passed[e.PID] && root(e) {
			add(e)
		}
	}
	return family
}

// maxListings bounds the search on a machine that never stops starting processes.
const maxListings = 200

// Extinct reports whether root picks no living process, apart from this one and
// its ancestors. An empty Family does not show that: a process can fork and exit
// between the listing of the table and the look at its row. So the table is
// listed until it holds nothing new, and if it never does the answer is no.
func Extinct(root func(Entry) bool) bool {
	passed := map[int]bool{}
	for pid := os.Getpid(); pid > 0 && !passed[pid]; {
		passed[pid] = true
		e, _ := Find(pid)
		pid = e.Parent
	}
	for range maxListings {
		before := len(passed)
		for _, pid := range slices.Backward(pids()) { // the young are likeliest to slip away
			if passed[pid] {
				continue
			}
			passed[pid] = true
			if e, err := Find(pid); err == nil && !e.zombie && root(e) {
				return false
			}
		}
		if len(passed) == before {
			return true
		}
	}
	return false
}

// Traced picks the processes of an attempt or a run: its child, and whatever
// carries its marker. A marker survives setsid and the death of every parent.
func Traced(t model.Trace) func(Entry) bool {
	return func(e Entry) bool {
		if e.Process == t.Child {
			return true
		}
		inWindow := e.Start >= t.From && (t.Until == 0 || e.Start <= t.Until)
		return t.Marker != "" && inWindow && hasVariable(e.PID, t.Marker)
	}
}

// Environ lists the variables that a process was started with, as far as they can be read.
func Environ(pid int) []string { return strings.Split(string(environ(pid)), "\x00") }

func hasVariable(pid int, entry string) bool {
	for field := range bytes.SplitSeq(environ(pid), []byte{0}) {
		if string(field) == entry {
			return true
		}
	}
	return false
}

// killPatience bounds the wait for a process that is stuck in the kernel, or
// that belongs to another user.
const killPatience = 5 * time.Second

// End stops a family: SIGTERM, then SIGKILL for what is left after grace, or
// once ctx ends. It returns the processes that would not die.
func End(ctx context.Context, root func(Entry) bool, grace time.Duration) []Entry {
	// A child stays in the family after its parent has died and left no trail.
	known := map[model.Process]bool{}
	look := func() []Entry {
		family := Family(func(e Entry) bool { return known[e.Process] || root(e) })
		for _, e := range family {
			known[e.Process] = true
		}
		return family
	}
	family := look()
	if grace > 0 {
		signalAll(family, syscall.SIGTERM)
		signalAll(family, unix.SIGCONT)
		for end := time.Now().Add(grace); len(family) > 0 && ctx.Err() == nil && time.Now().Before(end); family = look() {
			time.Sleep(10 * time.Millisecond)
		}
	}
	for end := time.Now().Add(killPatience); len(family) > 0 && time.Now().Before(end); family = look() {
		signalAll(family, syscall.SIGKILL)
		time.Sleep(time.Millisecond)
	}
	return family
}

func signalAll(family []Entry, sig syscall.Signal) {
	for _, e := range family {
		Signal(e.Process, sig)
	}
}
