package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/backstay/backstay/internal/capabilities/replica"
	"github.com/backstay/backstay/internal/pure/crdt"
	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/storage/store"
)

// StateQuery names an object, and perhaps one field or member of it.
type StateQuery struct {
	Kind  crdt.Kind `json:"kind"`
	Name  string    `json:"name"`
	Field string    `json:"field,omitempty"`
}

// ReadState reads shared state. What has never been written is empty.
func (e *Engine) ReadState(ctx context.Context, q StateQuery) (v crdt.Value, err error) {
	empty, err := crdt.New(q.Kind, q.Name)
	if err != nil {
		return v, err
	}
	if q.Field != "" && q.Kind != crdt.Map && q.Kind != crdt.Set {
		return v, fmt.Errorf("a %s has no fields.\nRead all of it", q.Kind)
	}
	err = e.read(ctx, func(t txn) error {
		layers, err := e.layers(t)
		o, readErr := t.stateOf(layers, empty)
		v = o.Read(q.Field)
		return cmp.Or(err, readErr)
	})
	return v, err
}

// StateWritten is what a write has left.
type StateWritten struct {
	// Repeat means that its key had been used for the same write, so nothing was changed.
	Repeat bool `json:"repeat"`
	// Redacted means that a secret was taken out of the value.
	Redacted bool `json:"redacted"`
	// Value is the counter, or the one field or member. Of a log it has only the count.
	Value crdt.Value `json:"value"`
}

// WriteState makes one write, at the replica of the caller's stage, fork or team.
func (e *Engine) WriteState(ctx context.Context, w crdt.Write) (done StateWritten, err error) {
	if err := cmp.Or(w.Check(), e.checkSharedName("the name", w.Name), e.checkSharedName("the field or member", cmp.Or(w.Field, w.Name)), e.checkSharedName("the key", cmp.Or(w.Key, w.Name))); err != nil {
		return done, err
	}
	if e.stage != nil && e.stage.id == "" {
		return done, model.Refuse(model.ErrApproval, "this process runs in another agent's stage, which cannot hold the write back, so nothing was changed.\nWrite it from outside the stage.")
	}
	stored := e.redactor.Text(w.Value)
	done.Redacted, w.Value = stored != w.Value, stored
	err = e.writeAcross(ctx, store.Durable, func(t txn) error {
		layers, err := e.layers(t)
		if err != nil {
			return err
		}
		before, err := t.stateOf(layers, crdt.Object{Kind: w.Op.Kind(), Name: w.Name})
		id, idErr := layers[0].ID(t.Tx)
		if err := cmp.Or(err, idErr); err != nil {
			return err
		}
		after, repeat, err := before.Apply(w, id, t.inForce.Name)
		if done.Repeat, done.Value = repeat, after.Read(w.Field); err != nil || repeat {
			return err
		}
		return t.putState(layers[0], after, max(crdt.MaxWrittenBytes, before.Bytes()))
	})
	if done.Value.Kind == crdt.Log {
		done.Value.Items = []crdt.Item{}
	}
	failpoint.Hit(failpoint.AfterStateWritten)
	return done, err
}

// stateOf joins what some replicas have of an object.
func (t txn) stateOf(layers []replica.Replica, o crdt.Object) (crdt.Object, error) {
	for _, r := range layers {
		theirs, found, err := r.Get(t.Tx, o.ID())
		if err != nil {
			return o, err
		}
		if found {
			o = crdt.Merge(o, theirs)
		}
	}
	return o, nil
}

// putState refuses what is past a limit.
func (t txn) putState(r replica.Replica, o crdt.Object, maxBytes int) error {
	ids, err := r.IDs(t.Tx)
	switch err = cmp.Or(err, o.Check()); {
	case err != nil:
		return fmt.Errorf("the %s %q was not changed: %w", o.Kind, o.Name, err)
	case len(ids) >= crdt.MaxObjects && !slices.Contains(ids, o.ID()):
		return fmt.Errorf("the team has %d shared objects, which is the limit, so nothing was changed.\nUse the fields of one map in place of many objects", len(ids))
	case o.Bytes() > maxBytes:
		return fmt.Errorf("the %s %q would be over %d MiB, which is the limit, so nothing was changed.\nGo on under a new name", o.Kind, o.Name, maxBytes>>20)
	}
	return r.Put(t.Tx, o)
}

// eachState visits every object of some replicas, in the order of their ids.
func (t txn) eachState(layers []replica.Replica, visit func(crdt.Object) error) error {
	var all []string
	for _, r := range layers {
		ids, err := r.IDs(t.Tx)
		if all = append(all, ids...); err != nil {
			return err
		}
	}
	slices.Sort(all)
	for _, id := range slices.Compact(all) {
		o, err := t.stateOf(layers, crdt.Named(id))
		if err == nil {
			err = visit(o)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// StateList is every object, in brief.
type StateList struct {
	Objects []StateSummary `json:"objects"`
}

// StateSummary is one object.
type StateSummary struct {
	Kind      crdt.Kind `json:"kind"`
	Name      string    `json:"name"`
	Count     int64     `json:"count"`
	Conflicts int       `json:"conflicts"`
	Bytes     int       `json:"bytes"`
}

// ListState lists the shared state.
func (e *Engine) ListState(ctx context.Context) (list StateList, err error) {
	err = e.read(ctx, func(t txn) error {
		list.Objects = []StateSummary{}
		layers, err := e.layers(t)
		return cmp.Or(err, t.eachState(layers, func(o crdt.Object) error {
			v := o.Read("")
			list.Objects = append(list.Objects, StateSummary{o.Kind, o.Name, v.Count, len(v.Conflicts), o.Bytes()})
			return nil
		}))
	})
	return list, err
}

// StateExport chooses objects by name. With none it takes all.
type StateExport struct {
	Names []string `json:"names,omitempty"`
}

// ExportState packs shared state for another store.
func (e *Engine) ExportState(ctx context.Context, x StateExport) (f crdt.File, err error) {
	err = e.read(ctx, func(t txn) error {
		var objects []crdt.Object
		layers, err := e.layers(t)
		room := crdt.MaxFileBytes - 4096 // for what is around the objects
		err = cmp.Or(err, t.eachState(layers, func(o crdt.Object) error {
			if len(x.Names) > 0 && !slices.Contains(x.Names, o.Name) {
				return nil
			}
			if objects, room = append(objects, o), room-o.Bytes(); room < 0 || len(objects) > crdt.MaxObjects {
				return errors.New("the state is more than one file may hold.\nExport some objects at a time, by name")
			}
			return nil
		}))
		for _, name := range x.Names {
			if err == nil && !slices.ContainsFunc(objects, func(o crdt.Object) bool { return o.Name == name }) {
				err = fmt.Errorf("no shared object is named %q.\nList them with: backstay state list", name)
			}
		}
		f = crdt.NewFile(t.team(), objects)
		return err
	})
	return f, err
}
