package queue

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/internal/pure/model"
)

// Settle works out a task's state from its own record, and from the tasks that it is after.
func (t *Task) Settle(upstream []Task, now time.Time) {
	t.HeldBy = nil
	for _, u := range upstream {
		t.HeldBy = append(t.HeldBy, u.faults()...)
	}
	t.HeldBy = slices.Compact(slices.Sorted(slices.Values(t.HeldBy)))
	t.HeldBy = t.HeldBy[:min(len(t.HeldBy), model.MaxAfter)]
	fed := !slices.ContainsFunc(upstream, func(u Task) bool { return u.State != Done })
	if len(t.HeldBy) > 0 {
		t.End(Revoked, "the task was held by "+strings.Join(t.HeldBy, ", "), false, now)
	} else if r := t.Standing(); r != nil && fed && r.Basis != basisOf(upstream) {
		t.Reopen("a result that it was made from has changed")
	}
	switch {
	case t.Stop != "":
		t.State = t.Stop
	case len(t.HeldBy) > 0:
		t.State = Held
	case t.Result != 0:
		t.State = Done
	case t.Live() != nil:
		t.State = Running
	case fed:
		t.State = Ready
	default:
		t.State = Waiting
	}
}

// faults lists what holds the tasks that are after this one.
func (t Task) faults() []string {
	switch {
	case failpoint.Off(failpoint.Holds):
		return nil
	case t.Stop != "" || t.Reopened != "":
		return append(slices.Clip(t.HeldBy), t.ID)
	}
	return t.HeldBy
}

// Outlook is all of a task that those after it depend on. While it stays the same, so do they.
func (t Task) Outlook() string { return fmt.Sprint(t.State == Done, t.Result, t.faults()) }

func basisOf(upstream []Task) string {
	if len(upstream) == 0 {
		return ""
	}
	hash := sha256.New()
	for _, u := range upstream {
		if r := u.Standing(); r != nil {
			fmt.Fprintln(hash, u.ID, r.Digest)
		}
	}
	return hex.EncodeToString(hash.Sum(nil)[:8])
}

// InOrder lists the tasks that can be reached from one, each after all of them that it waits for.
// In any other order a task could be judged by a hold that has been lifted on one path only.
func InOrder(from string, dependents func(id string) ([]string, error)) (order []string, err error) {
	seen := map[string]bool{}
	var visit func(id string)
	visit = func(id string) {
		if seen[id] || err != nil {
			return
		}
		seen[id] = true
		var next []string
		next, err = dependents(id)
		for _, after := range next {
			visit(after)
		}
		order = append(order, id)
	}
	visit(from)
	slices.Reverse(order)
	return order[1:], err
}
