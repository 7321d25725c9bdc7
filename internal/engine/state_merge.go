package engine

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"slices"

	"github.com/backstay/backstay/internal/capabilities/checkpoint"
	"github.com/backstay/backstay/internal/capabilities/fork"
	"github.com/backstay/backstay/internal/capabilities/replica"
	"github.com/backstay/backstay/internal/pure/crdt"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/plain"
	"github.com/backstay/backstay/internal/storage/store"
)

// layers are the replicas that the caller reads. It writes to the first.
func (e *Engine) layers(t txn) ([]replica.Replica, error) {
	if e.stage == nil || e.stage.id == "" {
		return t.layersOf(e.root)
	}
	below, err := t.layersOf(e.stage.workspace)
	return slices.Insert(below, 0, t.branch(e.stage.id)), err
}

func (t txn) layersOf(folder string) ([]replica.Replica, error) {
	layers := []replica.Replica{{Team: t.team()}}
	f, err := fork.At(t.Tx, folder)
	if f != nil {
		layers = slices.Insert(layers, 0, t.branch(f.ID))
	}
	return layers, err
}

func (t txn) branch(id string) replica.Replica {
	return replica.Replica{Agent: t.agent, Branch: id, Team: t.team()}
}

// StateMerged lists the objects that a merge has changed, each as its kind and name.
type StateMerged struct {
	Changed []string `json:"changed"`
}

// MergeState joins a file to the caller's replica, whole or not at all. A file can remove values
// and name any agent as their writer, so only a person may.
func (e *Engine) MergeState(ctx context.Context, f crdt.File) (done StateMerged, err error) {
	if err := cmp.Or(e.RequireOperator(ctx, "merging a file of shared state"), f.Check()); err != nil {
		return done, err
	}
	for _, o := range f.Objects {
		if e.redactor.Surely(o.Name) || slices.ContainsFunc(o.Entries, func(x crdt.Entry) bool { return e.redactor.Surely(x.Field + "\n" + x.Value + "\n" + x.By) }) {
			return done, fmt.Errorf("the file's %q holds a secret, so nothing was merged.\nRemove it where it was written, or export the other objects by name", e.redactor.Text(o.ID()))
		}
	}
	err = e.writeAcross(ctx, store.Durable, func(t txn) error {
		layers, err := e.layers(t)
		if done.Changed = []string{}; err == nil && f.Team != t.team() {
			err = fmt.Errorf("the file is of the team %q, and this agent is of %q, so nothing was merged.\nGive both the same name under [team]", short(f.Team), t.team())
		}
		for i := 0; i < len(f.Objects) && err == nil; i++ {
			err = t.joinObject(layers[0], f.Objects[i], &done)
		}
		if err != nil || len(done.Changed) == 0 {
			return err
		}
		_, err = t.log(model.EventState, "", fmt.Sprintf("merged a file of shared state, which changed %q", done.Changed))
		return err
	})
	return done, err
}

func (t txn) joinObject(into replica.Replica, theirs crdt.Object, done *StateMerged) error {
	ours, err := t.stateOf([]replica.Replica{into}, crdt.Named(theirs.ID()))
	joined := crdt.Merge(ours, theirs)
	if err != nil || reflect.DeepEqual(ours, joined) {
		return err
	}
	id, err := into.ID(t.Tx)
	if err == nil && theirs.Clock[id] > ours.Clock[id] {
		err = into.Retire(t.Tx) // this store has been put back, and has lost writes that it had numbered
	}
	done.Changed = append(done.Changed, theirs.ID())
	return cmp.Or(err, t.putState(into, joined, crdt.MaxMergedBytes))
}

func (t txn) joinReplica(from, into replica.Replica) (done StateMerged, err error) {
	err = t.eachState([]replica.Replica{from}, func(o crdt.Object) error { return t.joinObject(into, o, &done) })
	return done, err
}

// joinBranch brings a fork's or a stage's writes to the replica of a folder. It can be repeated.
func (e *Engine) joinBranch(ctx context.Context, id, folder string) (done StateMerged, err error) {
	var ids []string
	if err := e.read(ctx, func(t txn) (err error) {
		ids, err = t.branch(id).IDs(t.Tx)
		return err
	}); err != nil || len(ids) == 0 {
		return done, err
	}
	err = e.writeAcross(ctx, store.Durable, func(t txn) error {
		layers, err := t.layersOf(folder)
		if err == nil {
			done, err = t.joinReplica(t.branch(id), layers[0])
		}
		if err == nil && len(done.Changed) > 0 {
			_, err = t.log(model.EventState, e.task, fmt.Sprintf("joined the shared state of %s, which changed %q", id, done.Changed))
		}
		return err
	})
	return done, err
}

// mergeForkState follows the merge of a fork's files.
func (e *Engine) mergeForkState(ctx context.Context, f model.Fork, merged *Merged) error {
	var done StateMerged
	var err error
	if e.stage != nil {
		merged.Notes = append(merged.Notes, "Any shared state of the fork is not joined from inside a stage.")
	} else if done, err = e.joinBranch(ctx, f.ID, e.root); len(done.Changed) > 0 {
		merged.Notes = append(merged.Notes, fmt.Sprintf("It joined %s of shared state, which an undo does not take back.", plain.Count(len(done.Changed), "object")))
	}
	if err != nil {
		return fmt.Errorf("the files are merged, but the fork's shared state is not: %w", err)
	}
	return nil
}

// inheritState gives a fork what the one that it was made from has written.
func (t txn) inheritState(f, parent model.Fork) error {
	if parent.ID == "" {
		return nil
	}
	_, err := t.joinReplica(t.branch(parent.ID), t.branch(f.ID))
	return err
}

// dropBranches deletes the replica of a stage, if one is named, and those of the forks that no checkpoint can bring back.
func (t txn) dropBranches(stage string) error {
	replicas, err := replica.OfAgent(t.Tx, t.agent)
	if err != nil || len(replicas) == 0 {
		return err
	}
	forks, err := fork.All(t.Tx, t.agent)
	saved, savedErr := checkpoint.All(t.Tx, t.agent)
	err = cmp.Or(err, savedErr)
	for _, r := range replicas {
		gone := slices.ContainsFunc(forks, func(f model.Fork) bool { return f.ID == r.Branch && f.State == model.ForkDropped }) &&
			!slices.ContainsFunc(saved, func(c model.Checkpoint) bool { return c.DroppedFork == r.Branch })
		if err == nil && (gone || stage != "" && r.Branch == stage) {
			err = r.Drop(t.Tx)
		}
	}
	return err
}

// adoptState joins the team's state that came in a backup to what this store has. The backup's
// writes may have been followed by others, so its replicas' ids did not come with it.
func (t txn) adoptState() error {
	replicas, err := replica.OfAgent(t.Tx, t.agent)
	for _, r := range replicas {
		if err != nil || r.Branch != "" {
			continue
		}
		if _, err = t.joinReplica(r, replica.Replica{Team: r.Team}); err == nil {
			err = r.Drop(t.Tx)
		}
	}
	return err
}
