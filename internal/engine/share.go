package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/backstay/backstay/internal/capabilities/checkpoint"
	"github.com/backstay/backstay/internal/capabilities/share"
	"github.com/backstay/backstay/internal/capabilities/snapshot"
	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/plain"
	"github.com/backstay/backstay/internal/storage/object"
	"github.com/backstay/backstay/internal/storage/store"
	"github.com/backstay/backstay/internal/system/beacon"
)

// Shares reports whether a shared place for checkpoints is pinned.
func (e *Engine) Shares() bool { return e.pinned().Config.Checkpoints.Place.To != "" }

func (t txn) shareKey() share.Key {
	return share.Key{Agent: t.agent, Place: t.config().Checkpoints.Place.To}
}

// sharer is the shared place, and what the record says is in it.
type sharer struct {
	*Engine
	place object.Store
	index *share.Index
}

func (e *Engine) sharer(index *share.Index) (*sharer, error) {
	pinned := e.pinned().Config.Checkpoints.Place
	s := shelf{Backup: pinned.AsBackup(), dir: e.root, env: e.options.Environ}
	s.Endpoint = cmp.Or(s.Endpoint, s.env.Get("AWS_ENDPOINT_URL_S3"), s.env.Get("AWS_ENDPOINT_URL"))
	if key := (share.Key{Agent: e.agent.ID, Place: pinned.To}); index.Key != key {
		*index = share.Index{Key: key}
	}
	if pinned.InBucket() && s.Endpoint == "" {
		return nil, fmt.Errorf("%s has no endpoint, and backstay assumes none.\nSet AWS_ENDPOINT_URL, or endpoint under [checkpoints]", s)
	}
	place, err := s.open()
	return &sharer{e, place, index}, err
}

func (s *sharer) readIndex(ctx context.Context) error { return s.store.Read(ctx, s.index.Read) }

// fetch reads the index again if it must, as a collection may have moved the blob.
func (s *sharer) fetch(ctx context.Context, v *snapshot.Vault, id snapshot.ID) (err error) {
	for range 3 {
		if err = s.index.Fetch(ctx, s.place, v, id); !errors.Is(err, snapshot.ErrDamaged) {
			return err
		}
		if readErr := s.readIndex(ctx); readErr != nil || !s.index.Holds(id) {
			return cmp.Or(readErr, err)
		}
	}
	return err
}

// fetchInto has a vault read what it lacks from the shared place. Until it lacks something this costs nothing.
func (e *Engine) fetchInto(ctx context.Context, v *snapshot.Vault) {
	var mu sync.Mutex
	open := sync.OnceValues(func() (*sharer, error) { return e.sharer(new(share.Index)) })
	v.FetchFrom(func(id snapshot.ID) error {
		mu.Lock()
		defer mu.Unlock()
		s, err := open()
		if err != nil || v.Has(id) {
			return err
		}
		return s.fetch(ctx, v, id)
	})
}

// apply is not fenced: the record of the place guards itself, and is as true from a stale run.
func (s *sharer) apply(ctx context.Context, c share.Change, also func(txn) error) error {
	return s.writeUnfenced(ctx, store.Durable, func(t txn) error {
		if also != nil {
			if err := also(t); err != nil {
				return err
			}
		}
		return s.index.Apply(t.Tx, c)
	})
}

// survey reads the index, with the roots that are whole there and those that the record names.
func (s *sharer) survey(ctx context.Context) (whole map[snapshot.ID]bool, wanted snapshot.Roots, err error) {
	err = s.read(ctx, func(t txn) (err error) {
		if whole, err = s.index.Whole(t.Tx); err == nil {
			wanted, err = t.vaultRoots()
		}
		return cmp.Or(err, s.index.Read(t.Tx))
	})
	return whole, wanted, err
}

// send stores what the place lacks of some roots, or with nil of all that the record names.
func (s *sharer) send(ctx context.Context, only *snapshot.Roots) (sent share.Sent, err error) {
	if err := s.readIndex(ctx); err != nil {
		return sent, err
	}
	if s.index.Claimed() {
		// One object in a folder that is not mounted would make it pass for a place that has lost the rest.
		_, err = s.index.Audit(ctx, s.place, nil, false)
	} else {
		err = s.writeUnfenced(ctx, store.Durable, func(t txn) error { return s.index.Claim(t.Tx, s.agent.Name) })
	}
	if err != nil {
		return sent, err
	}
	for try := 0; try == 0 || try < 5 && errors.Is(err, share.ErrOvertaken); try++ {
		err = s.withVault(ctx, func(v *snapshot.Vault) error {
			whole, wanted, err := s.survey(ctx)
			if err != nil {
				return err
			}
			var missing []snapshot.Roots
			cmp.Or(only, &wanted).Each(func(id snapshot.ID, root snapshot.Roots) {
				if !whole[id] {
					whole[id], missing = true, append(missing, root)
				}
			})
			sent, err = s.index.Send(ctx, s.place, v, missing, func(c share.Change) error { return s.apply(ctx, c, nil) })
			return err
		})
	}
	return sent, err
}

// audit forgets what has gone from the place, so that it is sent again.
func (s *sharer) audit(ctx context.Context, afresh bool) (lost int, err error) {
	whole, _, err := s.survey(ctx)
	if err != nil || !s.index.Claimed() {
		return 0, err
	}
	c, err := s.index.Audit(ctx, s.place, whole, afresh)
	if err == nil && c.Sweeps {
		err = s.apply(ctx, c, nil)
	}
	if errors.Is(err, share.ErrOvertaken) { // what was missing had been collected
		return 0, nil
	}
	return len(c.Dropped), err
}

// placeIsThere fails for a place with nothing in it, which is likelier not mounted than wiped.
func (e *Engine) placeIsThere(ctx context.Context) error {
	s, err := e.sharer(new(share.Index))
	if err == nil {
		err = s.readIndex(ctx)
	}
	if err == nil {
		_, err = s.index.Audit(ctx, s.place, nil, false)
	}
	return err
}

// collect deletes objects only after the record has durably let go of them.
func (s *sharer) collect(ctx context.Context) (freed int64, err error) {
	var copied int64
	err = s.withVault(ctx, func(v *snapshot.Vault) error {
		whole, wanted, err := s.survey(ctx)
		if err != nil || !s.index.Claimed() {
			return err
		}
		c, err := s.index.Collect(ctx, s.place, v, whole, wanted)
		if err != nil {
			return err
		}
		for _, b := range c.Added {
			copied += b.Bytes
		}
		return s.apply(ctx, c, func(t txn) error {
			// A checkpoint taken since may have the very tree of one that was dropped.
			wanted, err := t.vaultRoots()
			wanted.Each(func(id snapshot.ID, _ snapshot.Roots) {
				if slices.Contains(c.Unwanted, id) {
					err = share.ErrOvertaken
				}
			})
			return err
		})
	})
	if err = cmp.Or(err, s.readIndex(ctx)); err != nil || !s.index.Claimed() {
		return 0, err
	}
	failpoint.Hit(failpoint.BeforeSweep)
	freed, err = s.index.Sweep(ctx, s.place)
	return max(freed-copied, 0), err
}

// Sharing says what Share is to do beside sending.
type Sharing struct {
	// Audit first looks for what has gone from the place, and Afresh takes all to have gone.
	Audit, Afresh bool
	// Collect then frees what no checkpoint or memory version needs.
	Collect bool
}

// Shared is what Share did.
type Shared struct {
	Place string `json:"place"`
	share.Sent
	// Lost counts the objects that had gone from the place.
	Lost  int   `json:"lost"`
	Freed int64 `json:"freed"`
	Size  int64 `json:"size"`
}

// Share sends the shared place all that this machine has and it lacks.
func (e *Engine) Share(ctx context.Context, r Sharing) (Shared, error) {
	// Two at once would each send the same, which is wasteful and no worse.
	turn, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	if unlock, err := beacon.Exclusive(turn, e.Files().Sharing()); err == nil {
		defer unlock()
	}
	return e.shareNow(ctx, r)
}

func (e *Engine) shareNow(ctx context.Context, r Sharing) (done Shared, err error) {
	if !e.Shares() {
		return done, errors.New("no shared place is pinned.\nSet to under [checkpoints], and run: backstay apply")
	}
	if r.Afresh {
		if err := e.RequireOperator(ctx, "forgetting what has been shared"); err != nil {
			return done, err
		}
	}
	s, err := e.sharer(new(share.Index))
	if err != nil {
		return done, err
	}
	if done.Place = s.place.String(); r.Audit || r.Afresh {
		done.Lost, err = s.audit(ctx, r.Afresh)
	}
	if err == nil {
		done.Sent, err = s.send(ctx, nil)
	}
	if err == nil && (r.Collect || s.crowded()) {
		done.Freed, err = s.collectAndNote(ctx)
	}
	err = cmp.Or(err, s.readIndex(ctx))
	done.Size = s.index.Size()
	return done, err
}

// crowded goes by a hint of how things stood after this machine last collected.
func (s *sharer) crowded() bool {
	then := 0
	mark, _ := os.ReadFile(s.Files().Collected())
	_, _ = fmt.Sscan(string(mark), &then)
	return s.index.Crowded(then)
}

func (s *sharer) collectAndNote(ctx context.Context) (freed int64, err error) {
	if freed, err = s.collect(ctx); err == nil {
		_ = os.WriteFile(s.Files().Collected(), fmt.Appendln(nil, s.index.Count()), 0o600)
	}
	if errors.Is(err, share.ErrOvertaken) { // the next time will do
		return 0, nil
	}
	return freed, err
}

// ShareInTurn is Share for a process that a hook has left behind. One works and one
// waits. A third gives up, as the one that waits has yet to read the record.
func (e *Engine) ShareInTurn(ctx context.Context) error {
	now, cancel := context.WithCancel(ctx)
	cancel()
	leaveQueue, err := beacon.Exclusive(now, e.Files().Sharing()+"-next")
	if err != nil {
		return nil
	}
	unlock, err := beacon.Exclusive(ctx, e.Files().Sharing())
	if leaveQueue(); err != nil {
		return err
	}
	defer unlock()
	ctx, cancel = context.WithTimeout(ctx, time.Hour)
	defer cancel()
	_, err = e.shareNow(ctx, Sharing{})
	return err
}

// saved has what was just put in the vault sent by another process. A run sends its own.
func (e *Engine) saved() {
	if e.options.Saved != nil && e.Shares() && !e.InRun() && e.site == nil && e.stage == nil {
		e.options.Saved(e)
	}
}

// markShared fills in which of some checkpoints are whole in the shared place.
func (t txn) markShared(list []model.Checkpoint) error {
	if t.shareKey().Place == "" {
		return nil
	}
	whole, err := t.shareKey().Whole(t.Tx)
	for i := range list {
		list[i].Shared = true
		rootsOf(list[i]).Each(func(id snapshot.ID, _ snapshot.Roots) { list[i].Shared = list[i].Shared && whole[id] })
	}
	return err
}

func (e *Engine) checkSharing(ctx context.Context) (Health, string, error) {
	if !e.Shares() {
		return Well, "no place is pinned", nil
	}
	s, err := e.sharer(new(share.Index))
	var latest []model.Checkpoint
	if err == nil {
		err = e.read(ctx, func(t txn) (err error) {
			latest, err = checkpoint.Latest(t.Tx, t.agent, e.root, 1)
			return cmp.Or(err, t.markShared(latest), s.index.Read(t.Tx))
		})
	}
	if err != nil {
		return Broken, "", err
	}
	c, err := s.index.Audit(ctx, s.place, nil, false)
	switch {
	case len(c.Dropped) > 0:
		return Broken, fmt.Sprintf("%s gone from %s. Send them again with: backstay checkpoint share", plain.Count(len(c.Dropped), "object has", "objects have"), s.place), err
	case len(latest) > 0 && !latest[0].Shared:
		return Warning, fmt.Sprintf("the latest checkpoint is not in %s. On the machine that took it, run: backstay checkpoint share", s.place), err
	}
	return Well, fmt.Sprintf("%s holds %s", s.place, plain.Size(s.index.Size())), err
}
