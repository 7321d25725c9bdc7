package approval_test

import (
	"context"
	"errors"
	"testing"

	"github.com/backstay/backstay"
)

const refundRule = "[[rule]]\naction = 'refund'\nby_name = true\n"

// program is a long-lived user of the library.
type program struct {
	world
	agent   *backstay.Agent
	refunds int
}

func newProgram(t *testing.T, config ...string) *program {
	w := newWorld(t, config...)
	agent, err := backstay.Open(t.Context(), backstay.Options{Name: "workspace", Home: w.Home, Database: w.Database})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = agent.Close() })
	return &program{world: w, agent: agent}
}

func (p *program) refund(a backstay.Action[int], want error) {
	p.T.Helper()
	before := p.refunds
	a.Name, a.Run = "refund", func(context.Context, backstay.Attempt) (int, error) {
		p.refunds++
		return 0, nil
	}
	if _, err := backstay.Do(p.T.Context(), p.agent, a); !errors.Is(err, want) || (p.refunds > before) != (want == nil) {
		p.T.Fatalf("%s ran %d time(s) with error %v, want %v", a.Key, p.refunds-before, err, want)
	}
}

type refund = backstay.Action[int]

func TestLibraryActionRunsOnlyAsItWasApproved(t *testing.T) {
	p := newProgram(t, refundRule, "approve = true")
	p.refund(refund{Key: "a", Target: "order-1", Input: 10}, backstay.ErrApproval)
	p.Backstay("approve", p.Status().Approvals[0].ID).Want(0)
	p.refund(refund{Key: "b", Target: "order-1", Input: 10}, backstay.ErrApproval)
	p.refund(refund{Key: "a", Target: "order-1", Input: 1000}, backstay.ErrApproval)
	p.refund(refund{Key: "a", Target: "order-2", Input: 10}, backstay.ErrApproval)
	p.refund(refund{Key: "a", Target: "order-1", Input: 10}, nil)
	p.id("grant", "--action", "refund", "--target", "order-*")
	p.refund(refund{Key: "c", Target: "order-3"}, nil)
	p.refund(refund{Key: "d", Target: "order-4"}, backstay.ErrApproval)
}

func TestLibraryObeysPauseScopeAndNewlyAppliedRules(t *testing.T) {
	p := newProgram(t)
	p.refund(refund{Key: "a"}, nil)
	p.refund(refund{Key: "b", Irreversible: true}, backstay.ErrApproval)
	p.refund(refund{Key: "c", Task: p.id("task", "add", "Reply", "--scope", "comment")}, backstay.ErrApproval)
	p.id("pause")
	p.refund(refund{Key: "d"}, backstay.ErrBreaker)
	p.id("resume")
	p.Write("backstay.toml", refundRule+"max_per_hour = 1")
	p.id("apply")
	p.refund(refund{Key: "e"}, nil)
	p.refund(refund{Key: "f"}, backstay.ErrBreaker)
	p.Write("backstay.toml", refundRule+"deny = true")
	p.id("apply")
	p.refund(refund{Key: "g"}, backstay.ErrApproval)
}
