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

// SiftWindow is how many events one page passes over, where no index can pick them.
const SiftWindow = 20_000

// ofNote must read as it does in the index events_of_note.
const ofNote = "(kind NOT IN ('intent', 'outcome') OR state = 'unknown')"

// Sift returns up to limit events from below the one numbered before, newest first. next is where the
// page after it begins, or 0 if there is none. A page can be short, or empty, and still have a next.
func Sift(tx *store.Tx, agent int64, s Sieve, before int64, limit int) (events []model.Event, next int64, err error) {
	where, args, floor := "agent_id = ? AND seq < ?", []any{agent, before}, int64(0)
	if s.Actions || s.Text != "" {
		floor = max(0, before-SiftWindow)
		where, args = where+" AND seq >= ?", append(args, floor)
	}
	if s.Actions {
		where += " AND key <> ''"
	}
	if s.Text != "" {
		where += ` AND lower(key || ' ' || task || ' ' || detail) LIKE lower(?) ESCAPE '!'`
		args = append(args, "%"+strings.NewReplacer("!", "!!", "%", "!%", "_", "!_").Replace(s.Text)+"%")
	}
	pick := func(more string, values ...any) {
		found, pickErr := store.List(tx, "SELECT "+columns+" FROM events WHERE "+where+more+" ORDER BY seq DESC LIMIT ?", slices.Concat(args, values, []any{limit + 1}), read)
		events, err = append(events, found...), cmp.Or(err, pickErr)
	}
	if len(s.Kinds) == 0 {
		pick("")
	}
	for _, kind := range s.Kinds {
		pick(" AND kind = ? AND "+ofNote, string(kind))
	}
	if slices.SortFunc(events, func(a, b model.Event) int { return cmp.Compare(b.Seq, a.Seq) }); len(events) > limit {
		return events[:limit], events[limit-1].Seq, err
	}
	var older int64
	_, olderErr := tx.Get("SELECT seq FROM events WHERE agent_id = ? AND seq < ? ORDER BY seq DESC LIMIT 1", []any{agent, floor}, &older)
	if older > 0 {
		next = older + 1
	}
	return events, next, cmp.Or(err, olderErr)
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
