package language_test

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/backstay/backstay/internal/pure/model"
)

func TestActionWaitsForAPerson(t *testing.T) {
	each(t, anywhere, func(_ *testing.T, p program) {
		waiting := p.start(step{Item: "bob", Irreversible: true}, step{Name: "pay", Target: "{item}", WaitMs: 60_000})
		p.Await("both questions", func() bool { return len(p.Status().Approvals) == 2 || waiting.Ended() })
		p.WantLines("effects", 0)
		for _, asked := range p.Status().Approvals {
			if asked.Target == "ada" {
				p.operator.Backstay("approve", asked.ID).Want(0)
			}
		}
		waiting.Wait().Want(0, "ApprovalError approval 121 awaiting=true", receipt)
		p.Backstay("pause").Want(0)
		p.run(step{Item: "eve"}).Want(0, "BreakerError breaker 118")
		p.WantLines("effects", 1)
	}, "[[rule]]\naction = 'pay'\nmatch = './pay.sh {who}'\ntarget = '{who}'\napprove = true")
}

func TestEscalateGivesTheAnswer(t *testing.T) {
	each(t, anywhere, func(_ *testing.T, p program) {
		region := step{Op: "escalate", Item: "Which region?", List: []string{"eu", "us"}, WaitMs: 1}
		patient := region
		patient.WaitMs = 60_000
		asking := p.start(region, patient, step{Op: "escalate", Item: "May I?", WaitMs: 60_000})
		for _, turn := range [][2]string{{"has no answer yet", "eu"}, {`ok "eu"`, "deny"}} {
			p.Await("the question", func() bool { return strings.Contains(asking.Stdout(), turn[0]) && len(p.Status().Escalations) == 1 })
			p.operator.Backstay("answer", p.Status().Escalations[0].ID, turn[1]).Want(0)
		}
		asking.Wait().Want(0, "awaiting=true", "ApprovalError approval 121 awaiting=false", "was denied")
	})
}

func TestRestartedAgentMustAcknowledgeItsBrief(t *testing.T) {
	each(t, private, func(_ *testing.T, p program) {
		quoted := func(steps ...step) string { return "'" + strings.Join(p.command(steps...), "' '") + "'" }
		next := step{Item: "bob"}
		p.Write("agent.sh", "#!/bin/sh\ntest -e effects || exec "+quoted(step{Do: "effect kill"})+"\nexec "+
			quoted(next, step{Op: "brief"}, step{Op: "ack"}, step{Op: "ack", List: []string{key}}, next))
		p.Backstay("run", "--", "./agent.sh").Want(0, "UnacknowledgedError unacknowledged 119", `ok "`, "does not count", "ok null\n"+receipt)
		p.WantLines("effects", 2)
	}, "[handoff]\nverify = true")
}

func TestCallerBelongsToItsRun(t *testing.T) {
	each(t, anywhere, func(t *testing.T, p program) {
		p.Backstay("task", "add", "Pay", "--id", "pay ✓ 100%").Want(0)
		p.Write("beat", "")
		long := time.Unix(1, 0)
		if err := os.Chtimes(p.Path("beat"), long, long); err != nil {
			t.Fatal(err)
		}
		p.with("BACKSTAY_TASK=pay ✓ 100%", "BACKSTAY_HEARTBEAT="+p.Path("beat")).run(step{}).Want(0, receipt)
		if a := p.Action(key); a.State != model.Confirmed || a.Task != "pay ✓ 100%" {
			t.Errorf("%+v", a)
		}
		if info, _ := os.Stat(p.Path("beat")); !info.ModTime().After(long) {
			t.Error("the heartbeat was not touched")
		}
		p.with("BACKSTAY_EPOCH=9").run(step{Item: "bob"}).Want(0, "FencedError fenced 122")
		p.WantLines("effects", 1)
	})
}

func TestCallerWorksUnderItsClaim(t *testing.T) {
	each(t, anywhere, func(t *testing.T, p program) {
		p.Backstay("queue", "add", "Pay", "--id", "pay").Want(0)
		claim := strings.TrimSpace(p.Backstay("queue", "claim").Want(0).Stdout)
		p.with("BACKSTAY_CLAIM="+claim).run(step{}).Want(0, receipt)
		if a := p.Action(key); a.Task != "pay" {
			t.Errorf("%+v", a)
		}
		p.with("BACKSTAY_CLAIM="+claim+"0").run(step{Item: "bob"}).Want(0, "FencedError")
	})
}
