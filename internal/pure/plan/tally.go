package plan

import (
	"slices"
	"strings"
	"time"

	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/plain"
)

// Counted lists the kinds of event in which failures show.
func Counted() []model.EventKind {
	return []model.EventKind{
		model.EventRun, model.EventAck, model.EventMemory, model.EventModel, model.EventRestore, model.EventIdentity, model.EventLoop,
		model.EventSchedule, model.EventHeartbeat, model.EventVerdict, model.EventMail, model.EventDecay,
	}
}

// Tally is how often the record shows something.
type Tally struct {
	Count int       `json:"count"`
	Last  time.Time `json:"last,omitzero"`
	// Of is the noun for what was counted.
	Of string `json:"of"`
}

func (t *Tally) add(at time.Time) {
	if t.Count++; at.After(t.Last) {
		t.Last = at.UTC()
	}
}

// tallyIf goes by an event's words, as its kind does not say whether it tells of a failure.
func (f Facts) tallyIf(of string, kind model.EventKind, counts func(detail string) bool) *Tally {
	t := &Tally{Of: of}
	for _, e := range f.Events {
		if e.Kind == kind && counts(e.Detail) {
			t.add(e.At)
		}
	}
	return t
}

// tally counts the events that have one of the phrases. One that begins with ^ must begin the detail.
func (f Facts) tally(of string, kind model.EventKind, phrases ...string) *Tally {
	return f.tallyIf(of, kind, func(detail string) bool {
		return slices.ContainsFunc(phrases, func(phrase string) bool {
			start, anchored := strings.CutPrefix(phrase, "^")
			return strings.HasPrefix(detail, start) || !anchored && strings.Contains(detail, phrase)
		})
	})
}

func (t *Tally) String() string {
	switch {
	case t == nil:
		return "not recorded"
	case t.Count == 0:
		return "no " + t.Of
	}
	return plain.Count(t.Count, t.Of) + ", last on " + day(t.Last)
}
