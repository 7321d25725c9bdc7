// Package identity keeps key logs, and the public facts of an agent's own identity. It stores no secret.
package identity

import (
	"time"

	"github.com/backstay/backstay/internal/pure/dossier"
	"github.com/backstay/backstay/internal/pure/keylog"
	"github.com/backstay/backstay/internal/storage/store"
)

// Own is an agent's hold on its identity.
type Own struct {
	ID    keylog.ID `json:"id"`
	Since time.Time `json:"since"`
	// Whole is the event since which every signature is on record here.
	Whole keylog.Digest `json:"whole,omitzero"`
	// Shares are the digests of those that were last made, and Checked the root key whose backup has been read back.
	Shares  []keylog.Digest `json:"shares,omitempty"`
	Checked keylog.Key      `json:"checked,omitzero"`
	// NextAway means that the next key is kept off this machine.
	NextAway bool `json:"next_away,omitempty"`
	// Superseded means that the last event was made on another machine.
	Superseded bool `json:"superseded,omitempty"`
	// Claim is the recovery that this agent has asked guardians for.
	Claim keylog.Proof `json:"claim,omitzero"`
}

// Get gives a zero Own if the agent has no identity.
func Get(tx *store.Tx, agent int64) (o Own, err error) {
	_, err = tx.Get("SELECT record FROM identities WHERE agent_id = ?", []any{agent}, store.JSON(&o))
	return o, err
}

// Put stores it.
func Put(tx *store.Tx, agent int64, o Own) error {
	return tx.Exec("INSERT INTO identities (agent_id, record) VALUES (?, ?) ON CONFLICT (agent_id) DO UPDATE SET record = excluded.record", agent, store.JSON(&o))
}

// Lines gives up to limit events of a log, beginning with the one numbered from.
func Lines(tx *store.Tx, agent int64, id keylog.ID, from, limit int) ([]keylog.Line, error) {
	return store.List(tx, "SELECT line FROM key_events WHERE agent_id = ? AND identity = ? AND seq >= ? ORDER BY seq LIMIT ?", []any{agent, string(id), from, limit},
		func(scan store.Scan) (l keylog.Line, err error) {
			err = scan(&l)
			return l, err
		})
}

// Log reads a whole one, unless known is that already.
func Log(tx *store.Tx, agent int64, id keylog.ID, known keylog.Log) (keylog.Log, error) {
	if known.Events > 0 {
		if last, err := Lines(tx, agent, id, known.Seq(), 2); err != nil || len(last) == 1 && last[0].Digest() == known.Last {
			return known, err
		}
	}
	lines, err := Lines(tx, agent, id, 0, keylog.MaxEvents)
	if err != nil {
		return keylog.Log{}, err
	}
	return keylog.Trusted(lines)
}

// PutLines makes them the end of a log, beginning at the event numbered from.
func PutLines(tx *store.Tx, agent int64, id keylog.ID, from int, lines []keylog.Line) error {
	if len(lines) == 0 {
		return nil
	}
	err := tx.Exec("DELETE FROM key_events WHERE agent_id = ? AND identity = ? AND seq >= ?", agent, string(id), from)
	for i := 0; i < len(lines) && err == nil; i++ {
		err = tx.Exec("INSERT INTO key_events (agent_id, identity, seq, line) VALUES (?, ?, ?, ?)", agent, string(id), from+i, string(lines[i]))
	}
	return err
}

// Hearsay is what has been learnt of an identity beside its log.
func Hearsay(tx *store.Tx, agent int64, id keylog.ID) (h dossier.Hearsay, err error) {
	_, err = tx.Get("SELECT record FROM dossiers WHERE agent_id = ? AND identity = ?", []any{agent, string(id)}, store.JSON(&h))
	return h, err
}

// PutHearsay stores it.
func PutHearsay(tx *store.Tx, agent int64, id keylog.ID, h dossier.Hearsay) error {
	return tx.Exec("INSERT INTO dossiers (agent_id, identity, peer, record) VALUES (?, ?, 0, ?) ON CONFLICT (agent_id, identity) DO UPDATE SET record = excluded.record", agent, string(id), store.JSON(&h))
}

// AddPeer notes one who is to be told of a recovery.
func AddPeer(tx *store.Tx, agent int64, id keylog.ID) error {
	return tx.Exec("INSERT INTO dossiers (agent_id, identity, peer, record) VALUES (?, ?, 1, '{}') ON CONFLICT (agent_id, identity) DO UPDATE SET peer = 1", agent, string(id))
}

// Peers lists them.
func Peers(tx *store.Tx, agent int64) ([]keylog.ID, error) {
	return store.List(tx, "SELECT identity FROM dossiers WHERE agent_id = ? AND peer = 1 ORDER BY identity", []any{agent}, func(scan store.Scan) (id keylog.ID, err error) {
		err = scan(&id)
		return id, err
	})
}

// AddSignature notes one for the next event to list.
func AddSignature(tx *store.Tx, agent int64, tag keylog.Tag) error {
	return tx.Exec("INSERT INTO signatures (agent_id, tag) VALUES (?, ?)", agent, tag.String())
}

// Unsealed counts those that no event lists yet.
func Unsealed(tx *store.Tx, agent int64) (n int, err error) {
	_, err = tx.Get("SELECT count(*) FROM signatures WHERE agent_id = ?", []any{agent}, &n)
	return n, err
}

// TakeSignatures gives them, and forgets them.
func TakeSignatures(tx *store.Tx, agent int64) ([]keylog.Tag, error) {
	tags, err := store.List(tx, "SELECT tag FROM signatures WHERE agent_id = ? ORDER BY tag", []any{agent}, func(scan store.Scan) (tag keylog.Tag, err error) {
		var text string
		if err = scan(&text); err == nil {
			err = tag.UnmarshalText([]byte(text))
		}
		return tag, err
	})
	if err != nil {
		return nil, err
	}
	return tags, tx.Exec("DELETE FROM signatures WHERE agent_id = ?", agent)
}
