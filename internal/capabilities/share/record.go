// Package share keeps a copy of a vault's blobs in a place that several machines reach.
//
// The blobs travel in bundles, and the store is their index: a bundle counts once its row
// is written, and a root counts as whole once all that it reaches is in bundles that count.
// No machine needs a lock or a clock. A bundle can be recorded only under the generation in
// its name, and whoever forgets a bundle begins a new generation in the same transaction. So a
// sender that relied on what was forgotten is refused, and an object of an older generation
// with no row can be deleted by anyone.
package share

import (
	"cmp"
	"crypto/rand"
	"errors"
	"strings"

	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/internal/storage/blob"
	"github.com/backstay/backstay/internal/storage/store"
)

// ErrOvertaken means that another process changed the record first. Read it again, and repeat.
var ErrOvertaken = errors.New("another process changed the shared checkpoints meanwhile")

// Key names one agent's record of one place.
type Key struct {
	Agent int64
	Place string
}

func (k Key) with(more ...any) []any { return append([]any{k.Agent, k.Place}, more...) }

const byKey = " WHERE agent_id = ? AND place = ?"

// head is empty until the place has been claimed.
type head struct {
	folder               string
	generation, revision int64
}

func (k Key) head(tx *store.Tx) (h head, err error) {
	_, err = tx.Get("SELECT folder, generation, revision FROM shares"+byKey, k.with(), &h.folder, &h.generation, &h.revision)
	return h, err
}

// Claim picks the agent's folder in the place, unless it has one. The name is partly
// random, so that two stores with one bucket never collect each other's objects.
func (k Key) Claim(tx *store.Tx, agentName string) error {
	return tx.Exec("INSERT INTO shares (agent_id, place, folder, generation, revision) VALUES (?, ?, ?, 1, 1) ON CONFLICT (agent_id, place) DO NOTHING",
		k.with(agentName+"-"+strings.ToLower(rand.Text()[:10]))...)
}

// Whole is the set of the roots that are whole in the place.
func (k Key) Whole(tx *store.Tx) (map[blob.ID]bool, error) {
	whole := map[blob.ID]bool{{}: true}
	err := tx.Each("SELECT root FROM share_roots"+byKey, k.with(), func(scan store.Scan) error {
		var text string
		var id blob.ID
		err := scan(&text)
		if id.UnmarshalText([]byte(text)) == nil {
			whole[id] = true
		}
		return err
	})
	return whole, err
}

// Change is what one transaction does to the record.
type Change struct {
	// Added are bundles that have been stored, and Whole the roots that now lack nothing.
	Added []Bundle
	Whole []blob.ID
	// Dropped are bundles to forget, and Unwanted the roots that may have needed them.
	Dropped  []string
	Unwanted []blob.ID
	// Sweeps begins a new generation. It must be set if anything is dropped.
	Sweeps bool
}

// Apply makes a change that was worked out from the index, unless that no longer holds.
// An addition minds only what was forgotten since. A sweep minds any change.
func (x *Index) Apply(tx *store.Tx, c Change) error {
	k := x.Key
	now, err := k.head(tx)
	if err != nil {
		return err
	}
	if overtaken := now.generation != x.generation || c.Sweeps && now.revision != x.revision; overtaken && !failpoint.Off(failpoint.ShareGeneration) {
		return ErrOvertaken
	}
	if c.Sweeps {
		now.generation++
	}
	err = tx.Exec("UPDATE shares SET generation = ?, revision = ?"+byKey, now.generation, now.revision+1, k.Agent, k.Place)
	do := func(query string, args ...any) {
		if err == nil {
			err = tx.Exec(query, k.with(args...)...)
		}
	}
	for _, name := range c.Dropped {
		do("DELETE FROM share_bundles"+byKey+" AND name = ?", name)
	}
	for _, id := range c.Unwanted {
		do("DELETE FROM share_roots"+byKey+" AND root = ?", id.String())
	}
	for _, b := range c.Added {
		do("INSERT INTO share_bundles (agent_id, place, name, bytes, blobs) VALUES (?, ?, ?, ?, ?)", b.Name, b.Bytes, b.blobs)
	}
	for _, id := range c.Whole {
		do("INSERT INTO share_roots (agent_id, place, root) VALUES (?, ?, ?) ON CONFLICT (agent_id, place, root) DO NOTHING", id.String())
	}
	return err
}

// Index is the record as it was last read. It is not safe for concurrent use, and must
// not be read again between working a change out and applying it.
type Index struct {
	Key
	head
	bundles map[string]*Bundle
	where   map[blob.ID]spot
	// done holds the blobs of which all is known to be in bundles of this generation.
	done map[blob.ID]bool
}

type spot struct {
	bundle *Bundle
	tag    blob.Tag
}

// Claimed reports whether anything can be stored.
func (x *Index) Claimed() bool { return x.folder != "" }

// Read brings the index up to date. Within a generation it reads only the new bundles.
func (x *Index) Read(tx *store.Tx) error {
	now, err := x.Key.head(tx)
	if err != nil || now == x.head && x.bundles != nil {
		return err
	}
	if now.generation != x.generation || x.bundles == nil {
		x.bundles, x.where, x.done = map[string]*Bundle{}, map[blob.ID]spot{}, map[blob.ID]bool{}
	}
	listed, err := store.List(tx, "SELECT name, bytes FROM share_bundles"+byKey, x.with(), func(scan store.Scan) (b Bundle, err error) {
		err = scan(&b.Name, &b.Bytes)
		return b, err
	})
	for _, b := range listed {
		if x.bundles[b.Name] != nil {
			continue
		}
		if _, readErr := tx.Get("SELECT blobs FROM share_bundles"+byKey+" AND name = ?", x.with(b.Name), &b.blobs); cmp.Or(err, readErr) != nil {
			return cmp.Or(err, readErr)
		}
		x.bundles[b.Name] = &b
		for id, tag := range b.each {
			x.where[id] = spot{&b, tag}
		}
	}
	if err == nil {
		x.head = now
	}
	return err
}

// Holds reports whether a bundle has the blob.
func (x *Index) Holds(id blob.ID) bool { return x.where[id].bundle != nil }

// Size is the bytes that the bundles take.
func (x *Index) Size() (bytes int64) {
	for _, b := range x.bundles {
		bytes += b.Bytes
	}
	return bytes
}
