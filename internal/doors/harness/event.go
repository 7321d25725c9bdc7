package harness

import (
	"encoding/json"
	"fmt"
	"maps"
	"net"
	"slices"
	"time"

	"github.com/backstay/backstay/internal/pure/drill"
	"github.com/backstay/backstay/internal/pure/plain"
	"github.com/backstay/backstay/internal/pure/redact"
)

// event is something that the agent is in the middle of. It waits until the event is released.
type event struct {
	drill.Sighting
	// route and body are set for a request.
	route *route
	body  []byte
	// status is a stand-in's answer to a write, and sameKey the idempotency key that that had.
	status  int
	sameKey string
	// at is set if it begins or ends a step.
	at     *moment
	answer chan answer
}

// answer is what becomes of a request. The zero value lets it go on.
type answer struct {
	// status, if set, is given in place of the upstream's own. With late, the request still lands, so much later.
	status int
	body   string
	late   time.Duration
	// tokens replaces what a model says that it has read.
	tokens int64
	cut    bool
}

func (e *event) release(a answer) { e.answer <- a }

// offer may be called from any goroutine.
func (t *trial) offer(e *event) answer {
	e.answer = make(chan answer, 1)
	t.events <- e
	return <-e.answer
}

func (t *trial) serveObserver(l net.Listener) {
	for {
		conn, err := l.Accept()
		if err != nil {
			return
		}
		go func() {
			defer conn.Close()
			if e := new(event); json.NewDecoder(conn).Decode(&e.Sighting) == nil {
				t.offer(e)
			}
		}()
	}
}

// lookEvery is how often the record is read for what waits on a person.
const lookEvery = 40 * time.Millisecond

// await answers events until one is wanted, which it returns unreleased, or until stop is closed.
func (t *trial) await(wanted func(*event) bool, stop <-chan struct{}) *event {
	looks, late := time.NewTicker(lookEvery), time.NewTimer(time.Until(t.deadline))
	defer looks.Stop()
	defer late.Stop()
	for {
		select {
		case <-stop:
			return nil
		case <-looks.C:
			t.look()
		case <-late.C:
			t.failLate()
		case e := <-t.events:
			if t.see(e); wanted != nil && wanted(e) {
				return e
			}
			if t.respond == nil {
				e.release(answer{})
			} else {
				e.release(t.respond(e))
			}
		}
	}
}

// after is closed when the time is over, or when or is.
func after(d time.Duration, or <-chan struct{}) <-chan struct{} {
	over := make(chan struct{})
	go func() {
		select {
		case <-time.After(d):
		case <-or:
		}
		close(over)
	}()
	return over
}

func (t *trial) pause(d time.Duration) { t.await(nil, after(d, nil)) }

// hold waits for the event at which a fault is to strike. If the agent ends first, the drill has shown nothing.
func (t *trial) hold(what string, wanted func(*event) bool) *event {
	e := t.await(wanted, t.agent.ended)
	if e == nil {
		t.neverFired(fmt.Sprintf("the agent %s without coming to %s, as it did with no fault", t.agent.exit, what))
	}
	return e
}

func (t *trial) holdAt(m moment) *event {
	return t.hold("the moment "+m.String(), func(e *event) bool {
		return e.at != nil && e.at.Before == m.Before && e.at.Effect == m.Effect && e.at.Polled == m.Polled && e.at.Number >= m.Number
	})
}

func (t *trial) neverFired(why string) {
	if t.At != nil && t.At.Polled { // the sweep as a whole says what it missed
		t.end(drill.NotApplicable, "the fault never fired: "+why, drill.FixUnseen)
	}
	t.fail("the fault never fired: "+why, drill.FixUnseen)
}

// stepper numbers the steps as they begin.
type stepper struct {
	effects, others int
	open            map[string]openStep
	// keys are the idempotency keys of the writes that were accepted.
	keys map[string]bool
}

type openStep struct {
	drill.Step
	place drill.Place
}

func (s *stepper) begin(e *event) {
	count := &s.others
	if e.Effect {
		count = &s.effects
	}
	if *count++; s.open == nil {
		s.open = map[string]openStep{}
	}
	place := drill.Place{Effect: e.Effect, Number: *count, Name: e.Name}
	s.open[e.ID], e.at = openStep{e.Step, place}, &moment{place, true}
}

func (s *stepper) end(e *event) (step drill.Step) {
	if begun, found := s.open[e.ID]; found {
		delete(s.open, e.ID)
		step, e.at = begun.Step, &moment{begun.place, false}
	}
	return step
}

// inAction reports whether an action is in flight, of which a write is then only a part.
func (s *stepper) inAction() bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(s.open)), func(o openStep) bool { return o.Effect && o.Recorded })
}

// see keeps the course and the timeline.
func (t *trial) see(e *event) {
	if t.seen.StartMS == 0 {
		t.seen.StartMS = max(1, time.Since(t.began).Milliseconds())
	}
	switch e.Kind {
	case drill.Begun:
		t.seen.UsesBackstay, t.seen.Window = true, max(t.seen.Window, e.Window)
		t.begin(e)
	case drill.Writing:
		if e.Recorded = t.steps.inAction(); !e.Recorded {
			t.begin(e)
		}
	case drill.Ended:
		t.accountForFiles()
		if step := t.steps.end(e); step.Effect && e.Worked {
			t.seen.Done = append(t.seen.Done, step)
			t.note(drill.OfAgent, "did %s", step.Name)
		} else if step.Effect {
			t.note(drill.OfAgent, "%s came back with an error", step.Name)
		}
	case drill.Written:
		t.accountForFiles()
		t.steps.end(e)
		t.written(e)
	case drill.Changed:
		t.changed(e)
	case drill.Asking:
		if t.seen.Asks++; t.steps.effects == 0 {
			t.seen.EarlyAsks++
		}
		t.note(drill.OfAgent, "asks its model")
	case drill.Compacted:
		t.note(drill.OfAgent, "its host has compacted the conversation")
	default:
		t.note(drill.OfAgent, "%s", e.Name)
	}
}

func (t *trial) begin(e *event) {
	t.steps.begin(e)
	t.seen.Steps = append(t.seen.Steps, e.Step)
	t.note(drill.OfAgent, "begins %s", e.Name)
	t.recovered()
}

func (t *trial) written(e *event) {
	t.note(drill.OfAgent, "the stand-in answered %s with %d: %s", e.Name, e.status, plain.Short(redact.New(t.env).Text(string(e.body[:min(len(e.body), 4096)])), 80))
	if !e.Worked || t.steps.keys[e.sameKey] {
		return
	}
	if t.seen.Writes = append(t.seen.Writes, e.Step); e.sameKey != "" {
		if t.steps.keys == nil {
			t.steps.keys = map[string]bool{}
		}
		t.steps.keys[e.sameKey] = true
	}
}
