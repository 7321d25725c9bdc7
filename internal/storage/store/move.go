package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/internal/pure/model"
)

// sealedVersions is added to the version of a file that has moved, so that opening any other costs no look for a seal.
const sealedVersions = 1 << 20

// Seal says where a SQLite store has gone.
type Seal struct {
	// Store is the ID of the one at Address, and Token marks this move there.
	Store, Address, Token string
}

// OpenToMove is Open, but also for a file that is sealed. Its seal is otherwise nil.
func OpenToMove(path string, o Options) (*Store, *Seal, error) {
	o.moving = true
	s, err := Open(path, o)
	if err != nil {
		return nil, nil, err
	}
	seal, err := s.seal()
	if err != nil {
		return nil, nil, errors.Join(err, s.Close())
	}
	return s, seal, nil
}

func (s *Store) seal() (seal *Seal, err error) {
	err = s.transact(terms{}, func(tx *Tx) error {
		version, err := s.dialect.version(tx)
		if err == nil && version >= sealedVersions {
			seal = &Seal{}
			_, err = tx.Get("SELECT store, address, token FROM sealed", nil, &seal.Store, &seal.Address, &seal.Token)
		}
		return err
	})
	return seal, err
}

func (s *Store) refuseSealed(path string) error {
	seal, err := s.seal()
	if err != nil || seal == nil {
		return err
	}
	return model.Refuse(model.ErrStore, "the store %s has moved to the database %s.\nSet BACKSTAY_DB to its URL. If the move was cut off, finish it with: backstay migrate", path, seal.Address)
}

var kindsOfWrite = []string{"INSERT", "UPDATE", "DELETE"}

// Seal makes a file refuse to be opened, and refuse the writes of processes that have it open.
func (tx *Tx) Seal(seal Seal) error {
	version, tables, err := tx.Schema()
	if err != nil || failpoint.Off(failpoint.Seal) {
		return err
	}
	script := "CREATE TABLE sealed (store TEXT, address TEXT, token TEXT);"
	refusal := strings.ReplaceAll("it has moved to the database "+seal.Address+"; set BACKSTAY_DB and start this program again", "'", "''")
	for _, t := range tables {
		for _, kind := range kindsOfWrite {
			script += fmt.Sprintf("CREATE TRIGGER sealed_%s_%s BEFORE %[2]s ON %[1]s BEGIN SELECT RAISE(ABORT, '%[3]s'); END;", t.Name, kind, refusal)
		}
	}
	return cmp.Or(tx.execOnce(script), tx.Exec("INSERT INTO sealed VALUES (?, ?, ?)", seal.Store, seal.Address, seal.Token), tx.store.dialect.setVersion(tx, version+sealedVersions))
}

// Unseal is for a move that is known not to have taken effect.
func (tx *Tx) Unseal() error {
	version, tables, err := tx.Schema()
	if err != nil || version < sealedVersions {
		return err
	}
	script := "DROP TABLE sealed;"
	for _, t := range tables {
		for _, kind := range kindsOfWrite {
			script += "DROP TRIGGER IF EXISTS sealed_" + t.Name + "_" + kind + ";"
		}
	}
	return cmp.Or(tx.execOnce(script), tx.store.dialect.setVersion(tx, version-sealedVersions))
}

// ErrNotMoved is in the error of a move that is known to have left nothing in its target.
var ErrNotMoved = errors.New("nothing was moved")

// TakeOver copies a sealed file into this store in one transaction, which commits only if each table has
// as many rows as it had and verify agrees. It does nothing if that has been done. It returns how many rows there are.
func (s *Store) TakeOver(ctx context.Context, file *Store, seal Seal, verify func(from, to *Tx) error) (rows int64, err error) {
	absent := false
	err = file.Read(ctx, func(from *Tx) error {
		return s.transact(terms{write: true, durability: Durable, slow: true}, func(to *Tx) error {
			var origin string
			if _, err := to.Get("SELECT origin FROM "+aboutTable, nil, &origin); err != nil || origin == seal.Token {
				return err
			}
			absent = true
			if rows, err = copyTables(ctx, from, to); err != nil {
				return err
			}
			failpoint.Hit(failpoint.InsideMove)
			return cmp.Or(to.execOnce("ANALYZE"), verify(from, to), to.Exec("UPDATE "+aboutTable+" SET origin = ?", seal.Token))
		})
	})
	if err != nil && absent && !errors.Is(err, ErrInDoubt) {
		err = &model.Refusal{Class: ErrNotMoved, Cause: err, Text: err.Error()}
	}
	return rows, err
}

// MustBeVacant refuses a store that has agents.
func (tx *Tx) MustBeVacant() error {
	taken, err := tx.Get("SELECT id FROM agents LIMIT 1", nil, new(int64))
	if taken {
		return errors.New("the database already has agents, and two stores cannot be merged.\nUse an empty database, or bring one agent over with backstay backup and restore")
	}
	return err
}

func copyTables(ctx context.Context, from, to *Tx) (rows int64, err error) {
	had, _, fromErr := from.Schema()
	version, tables, toErr := to.Schema()
	if err := cmp.Or(fromErr, toErr, to.MustBeVacant()); err != nil {
		return 0, err
	}
	if had%sealedVersions != version {
		return 0, errors.New("another version of backstay began this move.\nRepeat this command")
	}
	for _, t := range tables {
		copied, err := copyTable(ctx, from, to, t)
		if err != nil {
			return 0, fmt.Errorf("the table %s was not copied: %w", t.Name, err)
		}
		rows += copied
	}
	return rows, nil
}

func copyTable(ctx context.Context, from, to *Tx, t Table) (rows int64, err error) {
	columns, row, into := strings.Join(t.Columns, ", "), make([]any, len(t.Columns)), make([]any, len(t.Columns))
	for i := range row {
		into[i] = &row[i]
	}
	insert := "INSERT INTO " + t.Name + " (" + columns + ") VALUES (?" + strings.Repeat(", ?", len(row)-1) + ")"
	machine := slices.Index(t.Columns, "machine")
	err = from.Each("SELECT "+columns+" FROM "+t.Name, nil, func(scan Scan) error {
		if err := cmp.Or(ctx.Err(), scan(into...)); err != nil {
			return err
		}
		if machine >= 0 && row[machine] == "" {
			row[machine] = to.Machine()
		}
		return to.Exec(insert, row...)
	})
	if err != nil {
		return 0, err
	}
	if t.Serial != "" {
		err = to.Exec("SELECT setval(pg_get_serial_sequence(?, ?), max("+t.Serial+")) FROM "+t.Name, t.Name, t.Serial)
	}
	var want int64
	_, fromErr := from.Get("SELECT count(*) FROM "+t.Name, nil, &want)
	_, toErr := to.Get("SELECT count(*) FROM "+t.Name, nil, &rows)
	if err = cmp.Or(err, fromErr, toErr); err == nil && rows != want {
		err = fmt.Errorf("it has %d rows of %d", rows, want)
	}
	return rows, err
}
