package gateway

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/backstay/backstay/internal/engine"
	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/internal/pure/llm"
	"github.com/backstay/backstay/internal/pure/loop"
	"github.com/backstay/backstay/internal/pure/plain"
)

// aside is words of backstay's in one of the user's turns. A client does not keep them, so they are added to
// each later request too: the model's answer to them makes sense, and the provider's cache holds.
type aside struct {
	turn llm.Digest
	text string
}

func asideIn(talk llm.Talk, text string) (a aside, placed bool) {
	last := talk.LastWord()
	if last < 0 {
		return a, false
	}
	return aside{talk.Turns[last].Digest, text}, true
}

func (a aside) addTo(talk llm.Talk) (_ llm.Talk, added bool) {
	for i, turn := range slices.Backward(talk.Turns) {
		if turn.Digest == a.turn {
			return talk.Aside(i, a.text), true
		}
	}
	return talk, false
}

// amend makes the conversation that the models get. Mostly that is the client's, byte for byte.
func (x *exchange) amend(ctx context.Context) *llm.Fault {
	word, fault := x.guardLoop(ctx)
	if fault != nil {
		return fault
	}
	x.talk = x.said
	changed := x.repair(ctx)
	t := x.thread
	t.Lock()
	if text := strings.TrimSpace(t.news + "\n" + word); text != "" {
		if a, placed := asideIn(x.talk, text); placed {
			t.news, t.asides = "", append(t.asides[max(0, len(t.asides)+1-maxAsides):], a)
		}
	}
	asides := t.asides
	t.Unlock()
	for _, a := range asides {
		var added bool
		x.talk, added = a.addTo(x.talk)
		changed = changed || added
	}
	if changed {
		x.request = x.request.WithTurns(x.talk.Raw)
	}
	return nil
}

func (x *exchange) repair(ctx context.Context) (changed bool) {
	faults := x.talk.Faults()
	if len(faults) == 0 || failpoint.Off(failpoint.Pairs) {
		return false
	}
	x.talk = x.talk.Repaired(func(c llm.Call) llm.Outcome { return x.engine.OutcomeOf(ctx, x.thread.id, c) })
	x.repairs = len(faults)
	t := x.thread
	t.Lock()
	if t.repaired == nil || len(t.repaired) > maxTurns {
		t.repaired = map[llm.Repair]bool{}
	}
	var fresh []string
	for _, f := range faults {
		if !t.repaired[f] {
			t.repaired[f], fresh = true, append(fresh, fmt.Sprintf("%q %s", plain.Clip(f.ID, 60), f.Kind))
		}
	}
	t.Unlock()
	if len(fresh) > 0 {
		x.note(ctx, strings.TrimSpace("repaired conversation "+t.id)+": "+strings.Join(fresh, "; "))
	}
	return true
}

// guardLoop counts the calls that a request reports. They have run already, so it can only warn, and then pause.
func (x *exchange) guardLoop(ctx context.Context) (word string, fault *llm.Fault) {
	calls, results := x.said.Latest()
	if x.thread.id == "" || x.thread.recording.Hosted {
		return "", nil
	}
	s, agent := x.strand, x.agent()
	if err := s.guard.Before(ctx, agent, loop.Step{}); err != nil {
		return "", faultOf(err)
	}
	var step loop.Step
	mark := fmt.Sprint(len(x.said.Turns))
	if len(calls) > 0 {
		var identity []byte
		for _, c := range calls {
			identity = binary.BigEndian.AppendUint64(identity, uint64(c.Digest))
		}
		step, mark = agent.StepOf(calls[0].Name, calls[0].Name+" "+calls[0].Text, identity), mark+calls[0].ID
	}
	x.thread.Lock()
	again := s.counted == mark // a client's retry
	if s.counted = mark; !s.answered.IsZero() {
		step.Began = s.answered
	}
	x.thread.Unlock()
	if again {
		return "", nil
	}
	word = s.guard.After(ctx, agent, step, uint64(results))
	if stopped, is := errors.AsType[engine.LoopStopped](s.guard.Before(ctx, agent, step)); stopped.Paused {
		return "", faultOf(stopped)
	} else if is {
		word = stopped.Warning
	}
	if word != "" {
		word = "backstay: " + word
	}
	return word, nil
}
