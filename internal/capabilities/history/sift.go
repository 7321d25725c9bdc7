package history

import (
	"cmp"
	"slices"
	"strings"

	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/storage/store"
)

// Sieve picks events. The zero one picks them all.
type Sieve struct {
	// Kinds, if any, are those of note to pick: an intent never is, and an outcome only if it is unknown.
	Kinds []model.EventKind
	// Actions picks the events of actions.
	Actions bool
	// Text must be in the key, the task or the detail, in any case.
	Text string
}

// siftWindow is how many events one page passes over, where no index can pick them.
const siftWindow = 20_000

// ofNote must read as it does in the index events_of_note.
const ofNote = "(kind NOT IN ('intent', 'outcome') OR state = 'unknown')"

// Sift returns up to limit events from below the one numbered before, newest first. next is where the
// page after it begins, or 0 if there is none. A page can be short, or empty, and still have a next.
func Sift(tx *store.Tx, agent int64, s Sieve, before int64, limit int) (events []model.Event, next int64, err error) {
	floor := int64(0)
	if len(s.Kinds) > 0 && !s.Actions && s.Text == "" {
		events, err = latestOfKinds(tx, agent, s.Kinds, before, limit+1)
	} else {
		floor = max(0, before-siftWindow)
		where, args := s.condition()
		events, err = store.List(tx, "SELECT "+columns+" FROM events WHERE agent_id = ? AND seq < ? AND seq >= ?"+where+" ORDER BY seq DESC LIMIT ?",
			slices.Concat([]any{agent, before, floor}, args, []any{limit + 1}), read)
	}
	if len(events) > limit {
		return events[:limit], events[limit-1].Seq, err
	}
	var older int64
	_, olderErr := tx.Get("SELECT seq FROM events WHERE agent_id = ? AND seq < ? ORDER BY seq DESC LIMIT 1", []any{agent, floor}, &older)
	if older > 0 {
		next = older + 1
	}
	return events, next, cmp.Or(err, olderErr)
}

func (s Sieve) condition() (where string, args []any) {
	if s.Actions {
		where += " AND key <> ''"
	}
	if len(s.Kinds) > 0 {
		where += " AND kind || '' IN (?" + strings.Repeat(", ?", len(s.Kinds)-1) + ") AND " + ofNote // the || keeps a planner to the window
	}
	for _, kind := range s.Kinds {
		args = append(args, string(kind))
	}
	if s.Text != "" {
		where += " AND lower(key || ' ' || task || ' ' || detail) LIKE lower(?) ESCAPE '!'"
		args = append(args, "%"+strings.NewReplacer("!", "!!", "%", "!%", "_", "!_").Replace(s.Text)+"%")
	}
	return where, args
}

// latestOfKinds gives up to limit of each, by the index.
func latestOfKinds(tx *store.Tx, agent int64, kinds []model.EventKind, before int64, limit int) (events []model.Event, err error) {
	for _, kind := range kinds {
		found, listErr := store.List(tx, "SELECT "+columns+" FROM events WHERE agent_id = ? AND seq IN (SELECT seq FROM events WHERE agent_id = ? AND kind = ? AND seq < ? AND "+
			ofNote+" ORDER BY seq DESC LIMIT ?)", []any{agent, agent, string(kind), before, limit}, read)
		events, err = append(events, found...), cmp.Or(err, listErr)
	}
	slices.SortFunc(events, func(a, b model.Event) int { return cmp.Compare(b.Seq, a.Seq) })
	return events, err
}

// Pulse is a number that grows with every event of one agent, or with no name of any.
func Pulse(tx *store.Tx, name string) (pulse int64, err error) {
	query, args := "SELECT CAST(COALESCE(SUM((SELECT seq FROM events e WHERE e.agent_id = a.id ORDER BY seq DESC LIMIT 1)), 0) AS BIGINT) FROM agents a", []any{}
	if name != "" {
		query, args = query+" WHERE name = ?", append(args, name)
	}
	_, err = tx.Get(query, args, &pulse)
	return pulse, err
}
