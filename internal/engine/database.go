package engine

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"strconv"
	"sync"
	"time"

	"github.com/backstay/backstay/internal/pure/dburl"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/storage/store"
	"github.com/backstay/backstay/internal/system/atomicfile"
	"github.com/backstay/backstay/internal/system/home"
	"github.com/backstay/backstay/internal/system/proc"
)

// DatabaseVariable holds the URL of a store in PostgreSQL.
const DatabaseVariable = "BACKSTAY_DB"

// ErrNoStore is in the error for a database in which nothing has been set up, and for an agent that was set up in another store.
var ErrNoStore = store.ErrEmpty

// shared holds the open databases, so that all of a process's agents use one pool.
var shared struct {
	sync.Mutex
	open map[sharing]*sharedStore
}

type sharing struct {
	url      dburl.URL
	home     home.Dir
	patience time.Duration
	clock    Clock
}

type sharedStore struct {
	users   int
	opening sync.Mutex
	store   *store.Store
}

func (e *Engine) connectDatabase(text string, create bool) error {
	url, err := dburl.Parse(text)
	if err != nil {
		return model.Refuse(model.ErrStore, "%v.", err)
	}
	key := sharing{url, e.home, e.options.Patience, e.clock}
	shared.Lock()
	if shared.open == nil {
		shared.open = map[sharing]*sharedStore{}
	}
	if shared.open[key] == nil {
		shared.open[key] = &sharedStore{}
	}
	s := shared.open[key]
	s.users++
	shared.Unlock()
	e.release = sync.OnceValue(func() error { return s.leave(key) })

	s.opening.Lock()
	if s.store == nil {
		s.store, err = e.openDatabase(url, create)
	}
	e.store = s.store
	if s.opening.Unlock(); err != nil {
		return errors.Join(err, e.release())
	}
	e.address, e.local, e.resender = url.String(), e.home.Database(e.store.ID()), &resender{}
	e.clock = serverClock{e.clock, e.store}
	return nil
}

func (s *sharedStore) leave(key sharing) error {
	shared.Lock()
	s.users--
	last := s.users == 0
	if last {
		delete(shared.open, key)
	}
	if shared.Unlock(); !last || s.store == nil {
		return nil
	}
	return s.store.Close()
}

// openDatabase refuses any store but the one that this machine has found at that address before.
func (e *Engine) openDatabase(url dburl.URL, create bool) (*store.Store, error) {
	known := e.home.StoreAt(url.String())
	s, err := store.OpenPostgres(context.Background(), url, store.Options{Patience: e.options.Patience, Now: e.clock.Now}, create && known == "")
	if known != "" && (errors.Is(err, store.ErrEmpty) || err == nil && s.ID() != known) {
		if err == nil {
			_ = s.Close()
		}
		return nil, model.Refuse(model.ErrStore, "the database %s no longer holds the store that this machine used there. Another one would forget what has been done.\n"+
			"Put it back. To start afresh on purpose, remove %s and run: backstay init", url, e.home.Bookmark(url.String()))
	}
	if err != nil {
		return nil, err
	}
	if known == "" {
		err = errors.Join(e.home.Make(), e.home.NoteStoreAt(url.String(), s.ID()))
	}
	machine, machineErr := e.home.Machine()
	if err = errors.Join(err, machineErr); err != nil {
		_ = s.Close()
		return nil, model.Refuse(model.ErrStore, "cannot make the state folder: %v.\nSet BACKSTAY_HOME to a writable folder.", err)
	}
	s.SetMachine(machine)
	proc.AmongMachines(e.home.Boots())
	return s, nil
}

// inDatabase reports whether the store is in PostgreSQL.
func (e *Engine) inDatabase() bool { return e.address != "" }

// place is where the store is, for a message.
func (e *Engine) place() string {
	if e.inDatabase() {
		return "the database " + e.address
	}
	return string(e.home)
}

// recache keeps this machine's copy of the rules up with those that another machine has pinned.
func (e *Engine) recache(ctx context.Context) {
	revision := strconv.FormatInt(e.inForce.Load().Revision, 10)
	have, err := os.ReadFile(e.Files().Revision())
	if (err == nil || errors.Is(err, fs.ErrNotExist)) && string(have) != revision && e.cacheRules(ctx) == nil {
		_ = atomicfile.Write(e.Files().Revision(), []byte(revision), 0o600) // or the next command does it again
	}
}

// serverClock follows the database's, as times from several machines are compared.
type serverClock struct {
	Clock
	store *store.Store
}

func (c serverClock) Now() time.Time { return c.Clock.Now().Add(c.store.Skew()) }

// Now is the time by the store's clock.
func (e *Engine) Now() time.Time { return e.clock.Now() }

// Changed returns a channel that is closed after the agent's record next changes. Take it before
// the read that it is to follow. It is only a hint, so wait for it with Rest, which also polls.
func (e *Engine) Changed() <-chan struct{} { return e.store.Changed(e.agent.ID) }

// ChangesOf is Changed for a record that may be on a server, which gives no such hint. A team's changes count for each agent.
func ChangesOf(record any) <-chan struct{} {
	if e, direct := record.(*Engine); direct {
		return e.Changed()
	}
	return nil
}

// Rest waits for a change, but no longer than d. It returns the context's cause if that ends.
func (e *Engine) Rest(ctx context.Context, changed <-chan struct{}, d time.Duration) error {
	const least = 2 * time.Millisecond // or a busy agent would keep its waiters spinning
	if err := e.clock.Sleep(ctx, min(d, least)); err != nil || d <= least {
		return err
	}
	woken, wake := context.WithCancel(ctx)
	defer wake()
	go func() {
		select {
		case <-changed:
			wake()
		case <-woken.Done():
		}
	}()
	_ = e.clock.Sleep(woken, d-least)
	return context.Cause(ctx)
}
