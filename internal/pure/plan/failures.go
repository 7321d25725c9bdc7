package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/backstay/backstay/internal/pure/config"
	"github.com/backstay/backstay/internal/pure/loop"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/plain"
	"github.com/backstay/backstay/internal/pure/timetable"
)

// Failure is one way in which the agent, or a handoff, can go wrong.
type Failure struct {
	ID        string `json:"id"`
	What      string `json:"what"`
	Detected  string `json:"detected"`
	Recovered string `json:"recovered"`
	// Seen is nil if the record cannot show it.
	Seen *Tally `json:"seen"`
}

func (f Facts) failures() []Failure {
	all := []Failure{
		f.crash(), f.lostSupervisor(), f.hang(), f.secondInstance(), f.loop(), f.lostContext(), f.lostMemory(), f.decay(),
		f.modelOutage(), f.revokedKey(), f.overspending(), f.lostState(), f.lostIdentity(), f.relayOutage(), f.missedSchedule(),
	}
	return slices.DeleteFunc(all, func(failure Failure) bool { return failure.ID == "" })
}

func (f Facts) crash() Failure {
	crashes := f.tallyIf("bad exit", model.EventRun, func(detail string) bool {
		return strings.HasPrefix(detail, "the agent was ended by ") || strings.HasPrefix(detail, "the agent exited ") && detail != "the agent exited 0"
	})
	return Failure{"crash", "The agent crashes", "Under `backstay run`, by its exit. Otherwise by the next call, which finds its action unknown.",
		"`run` probes the unknown actions, writes the brief and restarts it, by default up to 8 quick failures in a row. Confirmed keys are not run again.", crashes}
}

func (f Facts) lostSupervisor() Failure {
	return Failure{"lost-supervisor", "The supervisor is killed, or the machine restarts", "By the next `backstay run`, which finds the lease's holder dead." + f.deadlineWords(),
		"Only a `run --standby` or your process manager starts it again. That run takes up the interrupted task.", f.tally("takeover", model.EventRun, "whose supervisor had died")}
}

func (f Facts) deadlineWords() string {
	deadline := f.Config.Heartbeat.Deadline
	return when(deadline > 0, " A keeper of time, while one lives, reports "+exact(deadline)+" with no heartbeat.")
}

func (f Facts) hang() Failure {
	a := f.Config.Agent
	hang := Failure{"hang", "The agent hangs", sentences(
		when(a.Health != "", "Under `run`, by three failures in a row of "+f.quote(a.Health)+"."),
		when(a.Silence > 0, "Under `run`, by "+exact(a.Silence)+" with no sign of life."),
	), "`run` ends its processes, and restarts it as after a crash.", f.tally("hang", model.EventRun, "^the agent hung")}
	if hang.Detected == "" {
		hang.Detected, hang.Recovered = "By no pinned check: only if `run` is given `--health` or `--silence`.", "Without such a check, by a person."
	}
	hang.Detected += f.deadlineWords()
	return hang
}

func (f Facts) secondInstance() Failure {
	return Failure{"second-instance", "A second instance starts, or a frozen one wakes", "Under `run`, by the lease and its epoch.",
		"The second run exits 122. One that was replaced starts no action, and its late results are kept as evidence.", f.tally("takeover", model.EventRun, "whose lease had expired")}
}

func (f Facts) loop() Failure {
	s := f.Config.Loop.WithDefaults()
	failure := Failure{"loop", "The agent repeats itself", fmt.Sprintf("By %d rounds of the same calls with the same results.", s.Repeats), sentences(
		"It is nudged.", when(s.Guard != loop.Nudge, fmt.Sprintf("At %d rounds an unattended call is refused, and a person is asked.", 2*s.Repeats)),
		when(s.Guard == loop.Pause, "If it goes on, its conversation is paused."),
	), f.tally("nudge", model.EventLoop, "^nudged")}
	if s.Guard == loop.Off {
		failure.Detected, failure.Recovered, failure.Seen = "By nothing, as the loop guard is off.", "By a person.", nil
	}
	return failure
}

func (f Facts) lostContext() Failure {
	h := f.Config.Handoff
	failure := Failure{"lost-context", "The agent loses its context", sentences(
		"By a restart under `run`, or a hooked host's resume or compaction.", when(h.PressurePercent() > 0, fmt.Sprintf("A hooked conversation is asked to take notes when it is %d%% full.", h.PressurePercent())),
	), "It is given the brief. Nothing checks that it reads it.", nil}
	if h.Verify {
		failure.Recovered = "It is given the brief, and its keyed and guarded actions exit 119 until it acknowledges that."
		failure.Seen = f.tally("acknowledgement", model.EventAck, " after a "+string(model.Restarted), " after a "+string(model.Compacted))
	}
	return failure
}

func (f Facts) lostMemory() Failure {
	m := f.Config.Memory
	return Failure{"lost-memory", "A memory file is deleted, emptied or junk", sentences(
		"By a look at each start, around each hooked call, and every 3s under `run`.",
		when(len(m.Paths) > 0, "It also covers "+list(f.quoteAll(m.Paths))+"."), when(len(m.Skip) > 0, "It leaves out "+list(f.quoteAll(m.Skip))+"."),
	), "Its last good version is put back at the next start. What was written after that is lost.", f.tally("repair", model.EventMemory, ", and was restored from version ")}
}

func (f Facts) decay() Failure {
	failure := Failure{"decay", "The agent gets worse without failing", "By nothing, as no checkpoint is marked good.", "By a person, who can roll back to a checkpoint.", f.tally("rebuild", model.EventDecay, "^rebuilt from ")}
	if f.Baseline {
		failure.Detected = "By comparison with the checkpoint that is marked good, " + either(f.checksDecay(), "which a keeper of time makes.", "when somebody runs `backstay decay`.")
		failure.Recovered = "A person is asked, and can have it rebuilt from that checkpoint."
	}
	return failure
}

func (f Facts) checksDecay() bool { return len(f.Config.Canaries) > 0 || f.Config.Decay.Scheduled() }

func (f Facts) modelOutage() Failure {
	failure := Failure{"model-outage", "A model is down or overloaded", "By nothing, as no model is behind the gateway.", "By the agent's own client, if at all.", nil}
	if len(f.Config.Models) == 0 {
		return failure
	}
	var steps []string
	for i := range f.Config.Models {
		if next := f.modelsAfter(i); len(next) > 0 {
			steps = append(steps, code(f.modelName(i))+" to "+code(f.modelName(next[0])))
		}
	}
	failure.Detected = "By the gateway: an error, a stall or a broken answer."
	failure.Recovered = "The request is tried again" + either(len(steps) > 0, ", and falls back from "+list(steps)+".", ", with no other model to fall back to.") +
		" After six rounds or " + exact(f.Config.Gateway.WithDefaults().Patience) + " the agent gets the error."
	failure.Seen = f.tally("outage", model.EventModel, " answered in place of ", " gave no answer, and no other model did")
	return failure
}

func (f Facts) revokedKey() Failure {
	failure := Failure{"revoked-key", "An API key is revoked", "By nothing, as the gateway holds no key.", "By the agent's own client, if at all.", nil}
	fresh, stuck := f.keys()
	if len(fresh)+len(stuck) > 0 {
		failure.Detected, failure.Seen = "By the gateway, when the key is refused.", f.tally("replaced key", model.EventModel, "^the key from ")
		failure.Recovered = sentences(
			when(len(fresh) > 0, "For "+list(fresh)+", the key is read again or the next source is tried."),
			when(len(stuck) > 0, "For "+list(stuck)+", only a restart of the gateway with a new variable helps."))
	}
	return failure
}

func (f Facts) overspending() Failure {
	if len(f.Config.Models) == 0 {
		return Failure{}
	}
	if len(f.Config.Budgets) == 0 {
		return Failure{"overspending", "The agent spends too much", "By nothing, as no budget is pinned.", "By a person.", nil}
	}
	return Failure{"overspending", "The agent spends too much", "By the gateway, which checks " + plain.Count(len(f.Config.Budgets), "budget") + " before each request.",
		"Requests are refused until the period ends or the budget is raised.", f.tally("stop", model.EventModel, "^the budget of ")}
}

func (f Facts) lostState() Failure {
	failure := Failure{"lost-state", "The record, or the whole machine, is lost", "By any command, if the store is missing or damaged: keyed and guarded actions are then refused. Nothing on a machine can report its loss.",
		"Not at all, as no backup is pinned. A new record would let every action run again.", f.tally("restore", model.EventRestore, "said that the old instance is stopped")}
	if b := f.Backup; b != nil {
		failure.Recovered = fmt.Sprintf("A person runs `backstay restore` from %s, where `run` sends a backup every %s. %s What the backup does not show done counts as unknown until the gap is closed.",
			f.quote(b.Destination), exact(f.Config.Backup.Interval()), either(b.Last == "", "None has been made yet.", "The newest is from "+day(b.At)+"."))
	}
	return failure
}

func (f Facts) lostIdentity() Failure {
	id := f.Identity
	if id == nil {
		return Failure{}
	}
	return Failure{"lost-identity", "The agent's keys are lost", "At the next use of the working key, and by `status`.", sentences(
		either(id.Spare, "A lost working key is replaced by the next one.", "The next key is not on this machine, so a lost working key needs a person."),
		either(id.BackedUp, "If all are lost, `backstay id recover` takes the backup of the master secret.", "No backup of the master secret has been read back."),
		when(id.Guardians > 0, plain.Count(id.Guardians, "guardian")+" can give the identity to a new master secret."),
	), f.tally("replaced key", model.EventIdentity, "(the working key was ")}
}

func (f Facts) relayOutage() Failure {
	relays := len(f.Config.Identity.Relays)
	if f.Identity == nil || relays == 0 {
		return Failure{}
	}
	t := f.tallyIf("outage", model.EventIdentity, func(detail string) bool {
		return strings.HasPrefix(detail, "the relay ") && !strings.HasSuffix(detail, " answers again")
	})
	return Failure{"relay-outage", "A relay is down, or blocks the agent", "At each exchange with it: every 5s under `run` or `serve`.",
		either(relays > 1, "It goes on with the other relays, and keeps trying.", "It keeps trying. Mail waits, as there is no other relay."), t}
}

func (f Facts) missedSchedule() Failure {
	if len(f.Config.Schedules) == 0 {
		return Failure{}
	}
	var terms []string
	for _, s := range f.Config.Schedules {
		terms = append(terms, f.quote(s.Name)+" "+catchUp(s))
	}
	return Failure{"missed-schedule", "A schedule misses its time", "By a keeper of time, once one runs again.",
		"Then " + list(terms) + ". Other slots are recorded as missed, and none fires twice.", f.tally("lapse", model.EventSchedule, ": missed ")}
}

func catchUp(s config.Schedule) string {
	switch terms := s.Terms(); terms.CatchUp {
	case timetable.Skip:
		return "fires if it is at most " + exact(terms.Grace) + " late"
	case timetable.All:
		return "fires up to " + plain.Count(terms.Cap, "slot")
	}
	return "fires once"
}
