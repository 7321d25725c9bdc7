// Package history keeps each agent's append-only chain of events. Every event's
// hash covers the one before it, so an edit or a gap shows.
package history

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"strings"

	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/plain"
	"github.com/backstay/backstay/internal/storage/store"
)

const maxDetailBytes = 600

type head struct {
	seq  int64
	hash []byte
}

type headOf int64

const selectHead = "SELECT seq, hash FROM events WHERE agent_id = ? ORDER BY seq DESC LIMIT 1"

// Expect says that Append will follow.
func Expect(tx *store.Tx, agent int64) { tx.Ahead(headOf(agent), selectHead, agent) }

// Append adds e to the agent's chain and returns its number.
func Append(tx *store.Tx, agent int64, e model.Event) (int64, error) {
	last, known := tx.Memo()[headOf(agent)].(head)
	if !known {
		_, err := tx.GetBehind(headOf(agent), selectHead, []any{agent}, &last.seq, &last.hash)
		if err != nil {
			return 0, err
		}
	}
	e.Seq, e.Detail = last.seq+1, plain.Clip(e.Detail, maxDetailBytes)
	hash := Link(last.hash, e)
	tx.Memo()[headOf(agent)] = head{e.Seq, hash}
	return e.Seq, tx.Exec("INSERT INTO events (agent_id, "+columns+") VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
		agent, e.Seq, e.At.UnixMicro(), string(e.Kind), e.Key, string(e.State), e.Task, e.Epoch, e.Previous, e.Detail, hash)
}

// Link is the format that docs/architecture.md specifies.
func Link(previous []byte, e model.Event) []byte {
	data := append(make([]byte, 0, 256), previous...)
	for _, number := range []int64{e.Seq, e.At.UnixMicro(), e.Epoch, e.Previous} {
		data = binary.BigEndian.AppendUint64(data, uint64(number))
	}
	for _, text := range []string{string(e.Kind), e.Key, string(e.State), e.Task, e.Detail} {
		data = append(binary.BigEndian.AppendUint32(data, uint32(len(text))), text...)
	}
	sum := sha256.Sum256(data)
	return sum[:]
}

const columns = "seq, at, kind, key, state, task, epoch, previous, detail, hash"

func read(scan store.Scan) (e model.Event, err error) {
	var at int64
	var hash []byte
	err = scan(&e.Seq, &at, &e.Kind, &e.Key, &e.State, &e.Task, &e.Epoch, &e.Previous, &e.Detail, &hash)
	e.At, e.Hash = store.Time(at), hex.EncodeToString(hash)
	return e, err
}

// Head is the number of the agent's latest event.
func Head(tx *store.Tx, agent int64) (seq int64, err error) {
	_, err = tx.Get("SELECT seq FROM events WHERE agent_id = ? ORDER BY seq DESC LIMIT 1", []any{agent}, &seq)
	return seq, err
}

// Latest returns up to limit events, newest first.
func Latest(tx *store.Tx, agent int64, limit int) ([]model.Event, error) {
	return store.List(tx, "SELECT "+columns+" FROM events WHERE agent_id = ? ORDER BY seq DESC LIMIT ?", []any{agent, limit}, read)
}

// From returns up to limit events in order, beginning with the one numbered seq.
func From(tx *store.Tx, agent, seq int64, limit int) ([]model.Event, error) {
	return store.List(tx, "SELECT "+columns+" FROM events WHERE agent_id = ? AND seq >= ? ORDER BY seq LIMIT ?", []any{agent, seq, limit}, read)
}

// OfKinds returns the events of some kinds in order, from the one numbered seq on. It passes over every event since.
func OfKinds(tx *store.Tx, agent, seq int64, kinds []model.EventKind) ([]model.Event, error) {
	args := []any{agent, seq}
	for _, kind := range kinds {
		args = append(args, string(kind))
	}
	return store.List(tx, "SELECT "+columns+" FROM events WHERE agent_id = ? AND seq >= ? AND kind IN (?"+strings.Repeat(", ?", len(kinds)-1)+") ORDER BY seq", args, read)
}

// OfAction returns up to limit events of one action, newest first, given its last.
func OfAction(tx *store.Tx, agent, last int64, limit int) ([]model.Event, error) {
	events := []model.Event{}
	for seq := last; seq > 0 && len(events) < limit; {
		found, err := store.List(tx, "SELECT "+columns+" FROM events WHERE agent_id = ? AND seq = ?", []any{agent, seq}, read)
		if err != nil || len(found) == 0 {
			return events, err
		}
		events, seq = append(events, found[0]), found[0].Previous
	}
	return events, nil
}

// Verify recomputes the chain. It returns its length and its first fault, if any.
func Verify(tx *store.Tx, agent int64) (length int64, fault string, err error) {
	p, err := GetPruning(tx, agent)
	if err != nil {
		return 0, "", err
	}
	chain := NewChecker(p.Anchor)
	err = tx.Each("SELECT "+columns+" FROM events WHERE agent_id = ? ORDER BY seq", []any{agent}, func(scan store.Scan) error {
		e, err := read(scan)
		fault = cmp.Or(fault, chain.Next(e))
		return err
	})
	return chain.Seq, cmp.Or(fault, chain.End()), err
}
