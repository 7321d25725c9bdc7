package model

import (
	"fmt"
	"strings"
	"time"
)

// EventLock tells of a deadlock that the agent lost, or a lock that was broken.
const EventLock EventKind = "lock"

// TopicDeadlock is news of a cycle of waits that was broken.
const TopicDeadlock Topic = "deadlock"

// Lock is one holder's claim to a named lock.
type Lock struct {
	Name   string `json:"name"`
	Agent  string `json:"agent"`
	Holder string `json:"holder"`
	Held   bool   `json:"held"`
	// Fence is greater than that of every earlier holder. It is 0 until the lock is held.
	Fence int64 `json:"fence"`
	// Since is when it was granted, or else asked for.
	Since     time.Time `json:"since"`
	ExpiresAt time.Time `json:"expires_at"`
}

// Deadlock is a cycle of waits. The first is the one that was refused.
type Deadlock struct {
	At    time.Time  `json:"at"`
	Cycle []LockWait `json:"cycle"`
}

// LockWait is a holder of one lock that waits for another.
type LockWait struct {
	Agent  string `json:"agent"`
	Holder string `json:"holder"`
	Holds  string `json:"holds"`
	Wants  string `json:"wants"`
}

func (d Deadlock) String() string {
	waits := make([]string, len(d.Cycle))
	for i, w := range d.Cycle {
		waits[i] = fmt.Sprintf("%s holds %q and wants %q", w.Agent, w.Holds, w.Wants)
	}
	return fmt.Sprintf("%s. %s is the youngest, and has to let go", strings.Join(waits, "; "), d.Cycle[0].Agent)
}

// Locks is what a team holds and waits for, and its latest deadlocks, newest first.
type Locks struct {
	Locks     []Lock     `json:"locks"`
	Deadlocks []Deadlock `json:"deadlocks"`
}
