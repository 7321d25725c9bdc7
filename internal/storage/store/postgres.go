package store

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/backstay/backstay/internal/pure/dburl"
	"github.com/backstay/backstay/internal/pure/model"
)

// aboutTable has one row: the store's id and version.
const aboutTable = "backstay_store"

// ErrEmpty is in the error for a database that holds no store.
var ErrEmpty = errors.New("it holds no store")

// postgres is a pool of connections to one database.
type postgres struct {
	config  *pgconn.Config
	address string
	options Options
	// skew is how far the server's clock is ahead of this machine's.
	skew atomic.Int64

	slots chan struct{}
	mu    sync.Mutex // guards the next three
	idle  []*wire
	// id tells this store from any other that is later found at its address.
	id     string
	closed bool

	closing   chan struct{}
	closeOnce sync.Once
	notices   notices
}

// OpenPostgres opens the store in a database. Only with create does it make one, and only where there are no other tables.
func OpenPostgres(ctx context.Context, url dburl.URL, o Options, create bool) (*Store, error) {
	return openPostgres(ctx, url, o, create, embedded)
}

func openPostgres(ctx context.Context, url dburl.URL, o Options, create bool, migrations fs.FS) (*Store, error) {
	config, err := pgconn.ParseConfig(url.Secret())
	if err != nil { // its text may quote the password
		return nil, model.Refuse(model.ErrStore, "the URL of the database %s has a setting that is wrong, or names a file that cannot be read.\nTry it with psql.", url)
	}
	config.RuntimeParams["client_encoding"] = "UTF8"
	config.RuntimeParams["application_name"] = cmp.Or(config.RuntimeParams["application_name"], "backstay")
	p := &postgres{config: config, address: url.String(), options: o.filled(), slots: make(chan struct{}, poolSize), closing: make(chan struct{})}
	s := &Store{dialect: p, server: p}
	version, err := p.identify(ctx, s)
	if errors.Is(err, ErrEmpty) && create {
		if err = s.transact(terms{write: true, durability: Durable, slow: true}, func(tx *Tx) error { return p.found(tx, migrations) }); err == nil {
			version, err = p.identify(ctx, s)
		}
	}
	if err == nil {
		err = s.migrate(migrations, version)
	}
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func (p *postgres) identify(ctx context.Context, s *Store) (version int, err error) {
	var about answer
	err = s.persist(ctx, func(deadline time.Time) (bool, error) {
		var sent time.Time
		err := p.once(deadline, func(w *wire) {
			about, sent = answer{}, p.options.Now()
			w.send("SELECT id, version, "+serverClock+" FROM "+aboutTable, nil, &about)
		})
		if sqlState(err) == undefinedTable {
			return false, &model.Refusal{Class: model.ErrStore, Cause: ErrEmpty, Text: fmt.Sprintf(
				"the database %s holds no store, and an empty one would forget what has been done.\nCheck BACKSTAY_DB. To begin a store there, run: backstay init", p.address)}
		}
		var id string
		var micros int64
		if err = cmp.Or(err, about.scan(&id, &version, &micros)); err == nil {
			p.setClock(Time(micros), sent)
			p.mu.Lock()
			p.id = id
			p.mu.Unlock()
		}
		// Each tool call of a host would otherwise wait for a server that is plainly not there.
		return !errors.Is(err, syscall.ECONNREFUSED), p.explain(err)
	})
	return version, err
}

// found makes the whole schema, unless another process has.
func (p *postgres) found(tx *Tx, migrations fs.FS) error {
	var ours, all int
	var encoding string
	_, err := tx.Get(`SELECT count(*) FILTER (WHERE tablename = ?), count(*), current_setting('server_encoding') FROM pg_tables WHERE schemaname = current_schema()`,
		[]any{aboutTable}, &ours, &all, &encoding)
	switch {
	case err != nil || ours > 0:
		return err
	case all > 0:
		return model.Refuse(model.ErrStore, "the database %s has tables that are not backstay's. It was left as it is.\nGive backstay a database of its own.", p.address)
	case encoding != "UTF8":
		return model.Refuse(model.ErrStore, "the database %s has the encoding %s.\nMake one with: createdb --encoding UTF8 --template template0", p.address, encoding)
	}
	err = cmp.Or(tx.execOnce("CREATE TABLE "+aboutTable+" (id TEXT PRIMARY KEY, version BIGINT NOT NULL, origin TEXT NOT NULL)"),
		tx.Exec("INSERT INTO "+aboutTable+" VALUES (?, 0, '')", strings.ToLower(rand.Text()[:16])))
	if err != nil {
		return err
	}
	return tx.migrate(migrations)
}

// ID names a store in PostgreSQL for good, whatever its address. That of a file is empty.
func (s *Store) ID() string {
	if s.server == nil {
		return ""
	}
	return s.server.id
}

// SetMachine says whose folders are meant. Call it before the store is used.
func (s *Store) SetMachine(id string) { s.machine = id }

// Skew is how far the database's clock is ahead of this machine's.
func (s *Store) Skew() time.Duration {
	if s.server == nil {
		return 0
	}
	return time.Duration(s.server.skew.Load())
}

const serverClock = "(date_part('epoch', clock_timestamp()) * 1e6)::bigint"

// setClock moves the skew no further than a reading demands, which was taken at some time between sent and now.
func (p *postgres) setClock(reading, sent time.Time) {
	least, most := reading.Sub(p.options.Now()), reading.Sub(sent)
	p.skew.Store(int64(max(least, min(most, time.Duration(p.skew.Load())))))
}

// The collation makes text sort by its bytes, as in SQLite.
func (*postgres) types() []string {
	return []string{"{{serial}}", "BIGINT GENERATED BY DEFAULT AS IDENTITY PRIMARY KEY", "{{bytes}}", "BYTEA", "{{clustered}}", "", " TEXT", ` TEXT COLLATE "C"`}
}

func (*postgres) version(tx *Tx) (version int, err error) {
	_, err = tx.Get("SELECT version FROM "+aboutTable, nil, &version)
	return version, err
}

func (*postgres) setVersion(tx *Tx, version int) error {
	return tx.Exec("UPDATE "+aboutTable+" SET version = ?", version)
}

func (*postgres) tables(tx *Tx) ([]Table, error) {
	return List(tx, `SELECT t.relname, string_agg(c.attname, ',' ORDER BY c.attnum),
			coalesce(string_agg(c.attname, ',' ORDER BY array_position(k.conkey, c.attnum)) FILTER (WHERE c.attnum = ANY (k.conkey)), ''),
			coalesce(max(c.attname::text) FILTER (WHERE c.attidentity <> ''), '')
		FROM pg_class t JOIN pg_attribute c ON c.attrelid = t.oid AND c.attnum > 0 AND NOT c.attisdropped
		LEFT JOIN pg_constraint k ON k.conrelid = t.oid AND k.contype = 'p'
		WHERE t.relkind = 'r' AND t.relname <> '`+aboutTable+`' AND t.relnamespace = (SELECT relnamespace FROM pg_class WHERE oid = '`+aboutTable+`'::regclass)
		GROUP BY t.relname ORDER BY t.relname`, nil, scanTable)
}

func (*postgres) check(tx *Tx) ([]string, error) {
	return List(tx, "SELECT name FROM pg_settings WHERE name IN ('fsync', 'full_page_writes', 'synchronous_commit') AND reset_val = 'off' ORDER BY name", nil,
		func(scan Scan) (name string, err error) {
			err = scan(&name)
			return name, err
		})
}
