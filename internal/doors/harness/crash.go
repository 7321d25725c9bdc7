package harness

import (
	"fmt"
	"slices"
	"time"

	"github.com/backstay/backstay/internal/pure/config"
	"github.com/backstay/backstay/internal/pure/drill"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/system/proc"
)

func clean(t *trial) {
	t.ifStuck = "Read its output. In a drill it reaches only the stand-ins and its model, HOME is empty, only the workspace and $TMPDIR are sure to be writable, and only the variables that env names under [drill] are passed in."
	t.start("--max-restarts", "2")
	t.judge()
	if len(t.seen.Steps) > 0 { // the workspace then holds the agent's own files, and not its effects
		t.seen.Changes = slices.DeleteFunc(t.seen.Changes, func(s drill.Step) bool { return !s.Effect })
	}
	t.seen.UsesKeys = slices.ContainsFunc(t.keys, t.hasUsed)
}

func (t *trial) targets() []drill.Place {
	targets := t.Course.Targets("")
	if len(targets) == 0 {
		t.neverFired("the agent did nothing that a drill can see")
	}
	return targets
}

// pick is the step that the seed chooses.
func (t *trial) pick() drill.Place {
	if first := t.targets()[0]; first.Polled {
		return first // as nothing holds the agent, it must still have work to do
	}
	weakest := t.Course.Weakest()
	return weakest[t.dice.IntN(len(weakest))]
}

// inFlight is just before a step, where that can be seen.
func (t *trial) inFlight(p drill.Place) moment { return moment{p, !p.Polled} }

// killMidway strikes at the worst moment: the effect is made, and the agent does not know.
func (t *trial) killMidway() {
	at := moment{Place: t.pick()}
	if t.At != nil {
		at = *t.At
	}
	t.start()
	held := t.holdAt(at)
	if t.agent.freeze(); held.Kind == drill.Changed && len(proc.Family(t.agent.family)) == 0 {
		t.neverFired("the agent had ended before " + at.Name + " was seen")
	}
	if t.kill(held); at.Polled {
		t.result.Reason, t.result.Fix = drill.PolledPass, drill.FixUnseen
	}
}

func kill(t *trial) {
	t.killMidway()
	t.start()
	t.judge()
}

// outwait lets an instance work until it ends, or has gone quiet as one does that waits for a lock.
func (t *trial) outwait(i *instance) {
	quiet := t.config.Drill.Lateness() + 2*time.Duration(t.Course.StartMS)*time.Millisecond
	for {
		e := t.await(func(*event) bool { return true }, after(quiet, i.ended))
		if e == nil {
			return
		}
		e.release(answer{})
	}
}

func twoInstances(t *trial) {
	t.start()
	held := t.holdAt(t.inFlight(t.pick()))
	if held.Kind == drill.Changed {
		t.agent.freeze()
	}
	t.strike("started a second instance")
	second := t.launch()
	t.outwait(second)
	held.release(answer{})
	t.agent.thaw()
	t.await(nil, second.ended)
	t.note(drill.OfAgent, "the second instance %s", second.exit)
	t.judge()
	if t.Supervised && second.exit.Code != model.ExitFenced {
		t.fail("the second instance was not refused: it "+second.exit.String(), "Start every instance with backstay run, and with one state folder.")
	}
}

const zombieLease = time.Second

func zombie(t *trial) {
	t.start("--lease", zombieLease.String())
	// The worst for a bare write is between the look and the leap. An action is safe there, and is frozen before its outcome.
	target := t.pick()
	held, old := t.holdAt(moment{target, !target.Recorded && !target.Polled}), t.agent
	old.freeze()
	t.strike("froze all the agent's processes")
	t.steps.open = nil
	t.start("--standby")
	if t.Supervised {
		t.awaitTakeover(old)
	}
	t.outwait(t.agent)
	t.strike("thawed the old instance")
	var wentOn string
	t.respond = func(e *event) answer {
		if e.Kind == drill.Begun && e.Effect && e.Epoch != 0 && e.Epoch < t.epoch {
			wentOn = e.Name
		}
		return answer{}
	}
	old.thaw()
	held.release(answer{})
	t.await(nil, old.ended)
	t.note(drill.OfAgent, "the old instance %s", old.exit)
	t.judge()
	const fix = "Keep BACKSTAY_EPOCH in the environment of all that the agent starts, as that is what fences an old instance."
	if wentOn != "" {
		t.fail("the old instance began "+wentOn+" after it had been replaced", fix)
	} else if t.Supervised && old.exit.Code != model.ExitFenced {
		t.fail("the old instance was not fenced: it "+old.exit.String(), fix)
	}
}

func (t *trial) awaitTakeover(old *instance) {
	for frozen := time.Now(); !t.agent.hasEnded(); t.pause(lookEvery) {
		if run := t.status().Run; run != nil && run.PID == t.agent.process.PID {
			t.note(drill.OfAgent, "the new instance has the lease")
			t.epoch = run.Epoch
			return
		}
		// It may have been frozen in the instant that it held the store's lock, which is a stated limit and not this drill.
		if time.Since(frozen) > 5*zombieLease {
			old.thaw()
			time.Sleep(time.Millisecond)
			old.freeze()
			frozen = time.Now()
		}
	}
}

func custom(t *trial, own config.OwnDrill) {
	targets := t.Course.Targets(own.Step)
	if len(targets) == 0 {
		t.neverFired(fmt.Sprintf("with no fault it takes no step with %q in its name", own.Step))
	}
	t.start()
	target := targets[t.dice.IntN(len(targets))]
	held := t.holdAt(moment{target, own.Before && !target.Polled})
	if own.Kill {
		t.kill(held)
	}
	if own.Fault != "" {
		from := t.printedBytes()
		if exit, ended := t.complete(t.command(t.direct, "sh", "-c", own.Fault), t.Limit); !ended {
			t.fail("the fault never fired: its command did not end", "Have that command exit 0 once it has done its harm.")
		} else if exit.Code != 0 {
			t.fail(withWords("the fault never fired: its command "+exit.String(), t.printed(from)), "Have that command exit 0 once it has done its harm.")
		}
		t.strike("ran %s", own.Fault)
	}
	if own.Kill {
		t.start()
	} else {
		held.release(answer{})
	}
	if t.judge(); own.Check != "" {
		t.check(own.Check)
		t.decide()
	}
}
