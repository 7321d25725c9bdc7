package language_test

import (
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/backstay/backstay/internal/pure/model"
)

func TestConfirmedActionIsReplayedAndItsKeyRefusesOtherInput(t *testing.T) {
	each(t, anywhere, func(t *testing.T, p program) {
		pay := step{Name: "pay", Target: "to {item}", Amount: map[string]int{"euros": 5, "cents": 1}}
		p.run(pay).Want(0, receipt)
		pay.Result = "not run, so not returned"
		p.run(pay, step{Name: "pay", Target: "to {item}", Amount: map[string]int{"euros": 6, "cents": 1}}).Want(0, receipt, "KeyConflictError key_conflict 123")
		p.WantLines("effects", 1)
		if a := p.Action(key); a.State != model.Confirmed || a.Action != "pay" || a.Target != "to ada" {
			t.Errorf("%+v", a)
		}
	})
}

func TestOneOfManyCallersActs(t *testing.T) {
	each(t, anywhere, func(t *testing.T, p program) {
		first, second := p.held(step{Do: "hold effect", Copies: 8}), p.start(step{Op: "brief"}, step{Copies: 8})
		p.Await("the second", func() bool { return second.Stdout() != "" })
		p.release()
		wantTimes(t, first.Wait(), "receipt", 8)
		second.Wait().Want(0, strings.Repeat(`{"receipt":[7,"é"]},`, 7))
		p.WantLines("effects", 1)
	})
}

func TestKilledCallerIsSettledByEvidenceAlone(t *testing.T) {
	each(t, anywhere, func(_ *testing.T, p program) {
		p = p.through(&tap{})
		p.run(step{Item: "early", Do: "kill"}).Want(137)
		p.run(step{Item: "early", Probe: "blind"}, step{Item: "early", Probe: "false", SettleMs: 1}).Want(0, "UnknownError unknown 120")
		p.WantLines("effects", 0)
		p.run(step{Item: "early", Probe: "reads", SettleMs: 50}, step{Do: "effect kill"}).Want(137, receipt)
		p.WantLines("effects", 2)
		p.run(step{}, step{Probe: "reads", SettleMs: 1}).Want(0, "UnknownError", "resolve "+key, receipt)
		p.WantLines("effects", 2)
		p.WantState(key, model.Confirmed)
	})
}

func TestDeathIsNeverGuessed(t *testing.T) {
	each(t, served, func(t *testing.T, p program) {
		saysDead := func(rewrite ...string) bool {
			line := &tap{rewrite: strings.NewReplacer(append(rewrite, `"boot":"far-`, `"boot":"`)...)}
			later := p.through(line).start(step{})
			p.Await("two looks", func() bool { return len(line.bodies("ask")) > 2 || later.Ended() })
			later.Signal(syscall.SIGKILL)
			return strings.Contains(strings.Join(line.bodies("ask"), ""), `"dead"`)
		}
		first := p.through(&tap{}).held(step{Do: "hold effect"})
		if first.Signal(syscall.SIGSTOP); saysDead() {
			t.Error("a frozen process was called dead")
		}
		first.Signal(syscall.SIGKILL)
		first.Wait()
		for what, rewrite := range map[string][]string{
			"another machine's process": {`"boot":"far-`, `"boot":"x`}, "another container's": {`"ns":"`, `"ns":"1`}, "a command": {`"beacon":`, `"marker":"M=1","beacon":`},
		} {
			if saysDead(rewrite...) {
				t.Errorf("%s was called dead", what)
			}
		}
		if !saysDead() {
			t.Error("a dead process of this machine was not")
		}
	})
}

func TestOnlyWhatIsKnownSafeIsRetried(t *testing.T) {
	each(t, anywhere, func(t *testing.T, p program) {
		r := p.run(
			step{Item: "idempotent", Do: "throw|effect", Idempotent: true, Retries: 1},
			step{Item: "failed", Do: "failed|effect", Retries: 1},
			step{Item: "found", Do: "throw", Probe: "reads", SettleMs: 1, Retries: 1},
			step{Item: "rejected", Do: "rejected|effect", Retries: 1},
			step{Item: "broken", Do: "throw|effect", Retries: 1},
			step{Item: "outer", Do: "inner|effect", Retries: 1},
			step{Item: "itself", Do: "itself"},
		).Want(0, "FailedError failed", "cause: status 400", "cause: it broke")
		wantTimes(t, r, receipt, 3)
		wantTimes(t, r, "UnknownError unknown", 3)
		p.WantLines("effects", 2)
		p.WantLines("attempts", 9)
		first := strings.Fields(p.Read("attempts"))[:4]
		if again := strings.Join([]string{"pay-idempotent", first[1], "2", first[3]}, " "); !strings.Contains(p.Read("attempts"), again) || first[2] != "1" {
			t.Errorf("no %q in\n%s", again, p.Read("attempts"))
		}
		if since, _ := strconv.ParseInt(first[3], 10, 64); time.Since(time.Unix(since, 0)).Abs() > 10*time.Minute {
			t.Errorf("since is %s", first[3])
		}
		p.WantState("pay-outer", model.Unknown)
	})
}

func TestControlFlowPassesThroughAndLeavesTheActionUnknown(t *testing.T) {
	each(t, anywhere, func(t *testing.T, p program) {
		r := p.run(step{Item: "a", Do: "effect bubble", Idempotent: true, Retries: 2}, step{Item: "b", Do: "effect cancel", Idempotent: true, Retries: 2})
		wantTimes(t, r, "passed through", 2)
		p.WantLines("effects", 2)
		wantTimes(t, p.Backstay("log"), "outcome", 2)
		p.WantState("pay-a", model.Unknown)
		p.WantState("pay-b", model.Unknown)
	})
}

func TestDamagedResultIsNotPassedOffAsWhole(t *testing.T) {
	const secret = `hunter2 "of" this/machine`
	each(t, anywhere, func(t *testing.T, p program) {
		line := &tap{}
		p = p.through(line).with("SHOP_PASSWORD=" + secret)
		steps := []step{{Item: "object", Result: "object"}, {Item: "large", Result: "large"}, {Item: "secret", Result: "it is " + secret}}
		probed := step{Item: "probed", Do: "throw", Result: secret, Probe: "reads"}
		p.run(append(steps, probed)...).Want(0, "ok {}", `ok "xxx`, `ok "it is hunter2`, "UnknownError")
		r := p.run(append(steps, probed, step{Item: secret}, step{Op: "escalate", Item: "Is it " + secret})...).Want(0, "was lost", "was cut", "the key holds a secret")
		wantTimes(t, r, "OutputLostError output_lost 117", 4)
		wantTimes(t, r, "had secrets redacted", 2)
		p.WantLines("effects", 3)
		kept := p.Sh("backstay log --json; backstay brief --json").Want(0, "it broke on [redacted]").Stdout
		if kept += strings.Join(line.bodies("ask", "report", "questions"), ""); strings.Contains(kept, "hunter2") {
			t.Errorf("the secret is in %.3000s", kept)
		}
	})
}

func TestBadNamesStartNothing(t *testing.T) {
	each(t, anywhere, func(t *testing.T, p program) {
		r := p.run(step{Item: map[string]int{"a": 1}}, step{Key: "pay-{whom}"}, step{Item: "surrogate"}, step{Item: "a\nb"}, step{Item: strings.Repeat("x", 600)}, step{SettleMs: -1})
		wantTimes(t, r.Want(0, "no lasting text", "not valid Unicode", "control character", "the limit is 512", "not negative"), "InvalidError invalid", 6)
		p.WantLines("attempts", 0)
	})
}
