// Package store is the database under the ledger: a SQLite file, or PostgreSQL. It
// promises that a durable write is on disk when it returns, that concurrent writers
// in one process share commits, and that a store which is missing, damaged or too
// new is refused and left as it is. Callers write their SQL once, with ? for parameters.
package store

import (
	"context"
	"errors"
	"time"
)

// dialect is what differs between databases.
type dialect interface {
	// transact runs fn between a begin and a commit.
	transact(tx *Tx, t terms, fn func(*Tx) error) error
	exec(tx *Tx, query string, args []any) error
	insert(tx *Tx, query string, args []any) (id int64, err error)
	// script runs text that is not worth keeping prepared, or cannot be.
	script(tx *Tx, text string) error
	each(tx *Tx, query string, args []any, row func(Scan) error) error
	close() error
	catalog
}

// catalog is what a database says of itself.
type catalog interface {
	// types lists the pairs of a migration's {{word}} and its replacement.
	types() []string
	version(tx *Tx) (int, error)
	setVersion(tx *Tx, version int) error
	tables(tx *Tx) ([]Table, error)
	// now is the database's clock, which decides when leases expire.
	now(tx *Tx) time.Time
	// check returns the damage that the database finds in itself.
	check(tx *Tx) ([]string, error)
}

// terms say what kind of transaction is wanted.
type terms struct {
	write      bool
	durability Durability
	// agent is the one whose writers are kept out, or Everyone. If it is negative, each is locked as it comes.
	agent int64
	// deadline is when to give up on beginning. Zero is the store's patience from now.
	deadline time.Time
	// slow lifts the limits on time, for a change of the whole store.
	slow bool
	// ahead says what will be read first.
	ahead func(*Tx)
}

// Options tunes an open store.
type Options struct {
	// Patience is how long to wait for another process's write, or for a server. The default is 10 s.
	Patience time.Duration
	// Now replaces this machine's clock.
	Now func() time.Time

	creating, moving bool
}

func (o Options) filled() Options {
	if o.Patience == 0 {
		o.Patience = 10 * time.Second
	}
	if o.Now == nil {
		o.Now = time.Now
	}
	return o
}

// Store is an open database. It is safe for concurrent use.
type Store struct {
	dialect dialect
	// server is nil for a file.
	server  *postgres
	machine string
	writes  writeQueues
	changes changes
}

// Close releases the database.
func (s *Store) Close() error { return s.dialect.close() }

// Read runs fn once, on one consistent view.
func (s *Store) Read(ctx context.Context, fn func(*Tx) error) error {
	ran := false
	return s.persist(ctx, func(deadline time.Time) (bool, error) {
		err := s.transact(terms{deadline: deadline}, func(tx *Tx) error {
			ran = true
			return fn(tx)
		})
		return !ran, err
	})
}

// errPassing marks a failure that left nothing behind, and that may not recur.
var errPassing = errors.New("it may pass")

// persist repeats a try that may be repeated, until the store's patience ends.
func (s *Store) persist(ctx context.Context, try func(deadline time.Time) (repeatable bool, err error)) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if s.server == nil { // SQLite does its own waiting
		_, err := try(time.Time{})
		return err
	}
	deadline := time.Now().Add(s.server.options.Patience)
	for rest := time.Millisecond; ; rest = min(2*rest, 200*time.Millisecond) {
		repeatable, err := try(deadline)
		if !repeatable || !errors.Is(err, errPassing) || time.Until(deadline) < rest+s.server.options.Patience/8 || ctx.Err() != nil {
			return err
		}
		time.Sleep(rest)
	}
}

// Check returns the damage that the database finds in its own pages and indexes,
// or the settings of a server that would lose a durable write.
func (s *Store) Check(ctx context.Context) (problems []string, err error) {
	err = s.Read(ctx, func(tx *Tx) error {
		problems, err = s.dialect.check(tx)
		return err
	})
	return problems, err
}

func (s *Store) transact(t terms, fn func(*Tx) error) error {
	return s.dialect.transact(&Tx{store: s}, t, fn)
}
