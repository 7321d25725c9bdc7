package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/backstay/backstay/internal/capabilities/backup"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/storage/object"
)

// Inspection asks what a destination holds.
type Inspection struct {
	Shelf
	// ID, if set, is the beginning of the one backup to look at.
	ID string
	// Read checks every byte against its hash. With a Key too, the newest is restored in a scratch folder.
	Read     bool
	Key      string
	Progress Progress
}

// Inspected is what a destination holds, newest first.
type Inspected struct {
	Destination string          `json:"destination"`
	OK          bool            `json:"ok"`
	Backups     []backup.Listed `json:"backups"`
	// Rehearsed is the one that was restored in a scratch folder, if any.
	Rehearsed string `json:"rehearsed"`
}

// agentIfAny opens the caller's agent for its [backup] table, and gives nil where there is none.
func agentIfAny(ctx context.Context, o Options, s Shelf) (*Engine, error) {
	e, err := Open(ctx, o)
	if err == nil {
		return e, e.settleIn(ctx)
	}
	if s.Path != "" || errors.Is(err, model.ErrNoAgent) {
		return nil, nil
	}
	return nil, err
}

// InspectBackups needs no agent if it is told where to look.
func InspectBackups(ctx context.Context, o Options, in Inspection) (found Inspected, err error) {
	e, err := agentIfAny(ctx, o, in.Shelf)
	if e != nil {
		defer e.Close()
	}
	from, openErr := in.over(e, o.Environ).open()
	if err := cmp.Or(err, openErr); err != nil {
		return found, err
	}
	found = Inspected{Destination: from.String(), Backups: []backup.Listed{}}
	entries, err := backup.Entries(ctx, from)
	if err == nil && in.Read {
		entries, err = narrow(from, entries, in.ID)
	}
	checker := backup.Checker{In: from, Read: in.Read, Progress: in.Progress}
	for i := 0; i < len(entries) && err == nil; i++ {
		var l backup.Listed
		l, err = checker.Check(ctx, entries[i])
		found.Backups = append(found.Backups, l)
	}
	if err == nil && e != nil && in.ID == "" {
		err = e.missLast(ctx, &found)
	}
	for i := 0; i < len(checker.Rotten) && e != nil; i++ {
		backup.Distrust(e.Files().Backups(), checker.Rotten[i])
	}
	if err == nil && in.Key != "" {
		err = found.rehearse(ctx, o, from, entries, in)
	}
	found.OK = !slices.ContainsFunc(found.Backups, func(l backup.Listed) bool { return len(l.Faults) > 0 })
	return found, err
}

// narrow picks the backup that an id names, or all if there is no id.
func narrow(from object.Store, entries []backup.Entry, id string) ([]backup.Entry, error) {
	if len(entries) == 0 {
		return nil, fmt.Errorf("there is no backup in %s.\nName the folder or prefix that holds backups/ and packs/", from)
	}
	if id == "" {
		return entries, nil
	}
	entry, err := pick(id, "backup", "backstay backup list", func(prefix string) ([]backup.Entry, error) {
		return slices.DeleteFunc(slices.Clone(entries), func(e backup.Entry) bool { return !strings.HasPrefix(e.ID, prefix) }), nil
	}, func(e backup.Entry) string { return e.ID })
	return []backup.Entry{entry}, err
}

// missLast notices that the newest backup is gone, which the destination alone cannot show.
func (e *Engine) missLast(ctx context.Context, found *Inspected) error {
	return e.read(ctx, func(t txn) error {
		s, err := backup.GetState(t.Tx, t.agent, found.Destination)
		if s.Last != "" && !slices.ContainsFunc(found.Backups, func(l backup.Listed) bool { return l.Series == s.Series && !l.At.Before(s.At) }) {
			lost := backup.Listed{Entry: backup.Entry{ID: s.Last, At: s.At, Series: s.Series}, Faults: []string{"it was made, and is no longer there"}}
			found.Backups = slices.Insert(found.Backups, 0, lost)
		}
		return err
	})
}

func (found *Inspected) rehearse(ctx context.Context, o Options, from object.Store, entries []backup.Entry, in Inspection) error {
	key, err := readKey(in.Key)
	if err != nil {
		return err
	}
	entry, err := newestOf(ctx, from, entries, key, o.Agent, true)
	if err != nil {
		return err
	}
	found.Rehearsed = entry.ID
	r, err := backup.Open(ctx, from, entry, key)
	if err == nil {
		defer r.Close()
		err = rehearse(ctx, o, r, in.Progress)
	}
	if !errors.Is(err, backup.ErrDamaged) {
		return explainBackup(entry, err)
	}
	if l := &found.Backups[slices.IndexFunc(found.Backups, func(l backup.Listed) bool { return l.ID == entry.ID })]; len(l.Faults) == 0 {
		l.Faults = append(l.Faults, "it "+err.Error())
	}
	return nil
}

// rehearse does all of a restore but the workspace, in a state folder that it then removes.
func rehearse(ctx context.Context, o Options, r *backup.Reader, progress Progress) error {
	dir, err := os.MkdirTemp(o.Environ.Get("TMPDIR"), "backstay-verify-")
	if err != nil {
		return fmt.Errorf("there is no scratch folder: %w.\nSet TMPDIR to one with room for the backup", err)
	}
	defer os.RemoveAll(dir)
	o.Environ = o.Environ.With("BACKSTAY_HOME="+dir, DatabaseVariable+"=")
	e, err := connect(o, true)
	if err != nil {
		return err
	}
	defer e.Close()
	return (&restorer{Engine: e, Restoring: Restoring{Progress: progress}, backup: r}).stage(ctx)
}
