package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"time"

	"github.com/backstay/backstay/internal/capabilities/checkpoint"
	"github.com/backstay/backstay/internal/capabilities/history"
	"github.com/backstay/backstay/internal/capabilities/snapshot"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/storage/store"
)

// Saving says what a checkpoint is for.
type Saving struct {
	Reason model.Occasion
	Label  string
	Good   bool
	// Talk names the conversation to save with it. With none, the latest one that was saved is.
	Talk     *model.Transcript
	Progress Progress

	// folder replaces the engine's own.
	folder      string
	mayMakeRoom bool
	// stale means that the folder is behind another machine's, so its memory files are no new versions.
	stale bool
	// vouched means that Good is a person's word.
	vouched bool
	// event, if set, is its place in the history: the call that it comes before is already recorded.
	event int64
	// also runs in the transaction that records the checkpoint.
	also func(txn, model.Checkpoint) error
}

// maxSkipsKept bounds the skipped paths that a checkpoint's record names. Its tree has them all.
const maxSkipsKept = 50

// Checkpoint saves the workspace, and makes room first if the vault is nearly full.
func (e *Engine) Checkpoint(ctx context.Context, s Saving) (c model.Checkpoint, err error) {
	if len(s.Label) > model.MaxKeyBytes && s.Reason == model.OnRequest {
		return c, fmt.Errorf("the label is %d bytes long, and the limit is %d.\nUse a shorter one", len(s.Label), model.MaxKeyBytes)
	}
	if err := cmp.Or(e.needWorkspace(), e.pruneIfDue(ctx)); err != nil {
		return c, err
	}
	try := func(v *snapshot.Vault) (err error) {
		c, err = e.save(ctx, v, s)
		return err
	}
	s.mayMakeRoom, s.vouched = true, s.vouched || s.Good && e.byPerson(ctx)
	if err = e.withVault(ctx, try); !errors.Is(err, errNoRoom) {
		return c, err
	}
	s.mayMakeRoom = false
	if err = e.pruneIfFree(ctx, true); err == nil {
		err = e.withVault(ctx, try)
	}
	return c, err
}

var errNoRoom = errors.New("the vault is at its quota")

// newlyOutOfRoom is false of a file that did not fit last time either: dropping
// the past for it again would gain nothing.
func (e *Engine) newlyOutOfRoom(ctx context.Context, skipped []snapshot.Skip) bool {
	if !slices.ContainsFunc(skipped, func(s snapshot.Skip) bool { return s.Why == snapshot.WhyNoRoom }) {
		return false
	}
	last, err := e.Checkpoints(ctx, 1)
	return err == nil && len(last) > 0 && !slices.ContainsFunc(last[0].Skipped, func(s model.Skip) bool { return s.Why == snapshot.WhyNoRoom })
}

func (e *Engine) needWorkspace() error {
	if e.homeless {
		return fmt.Errorf("%s has no workspace folder, so it has no files to save or put back.\nGive it one with: backstay init --name %[1]s", e.agent.Name)
	}
	return nil
}

func (e *Engine) realHome() string { return canonicalOr(string(e.home)) }

// save stores the files before the row that names them, so a crash leaves only garbage.
func (e *Engine) save(ctx context.Context, v *snapshot.Vault, s Saving) (c model.Checkpoint, err error) {
	c = model.Checkpoint{ID: newID("c"), Folder: cmp.Or(s.folder, e.root), Reason: s.Reason, Label: e.storable(strings.TrimSpace(s.Label), model.MaxKeyBytes), Good: s.Good}
	if s.Reason == model.OnRequest || s.Reason == model.BeforeMove && !s.stale || s.Reason == model.ForBackup {
		_ = e.saveMemoryOf(ctx, c.Folder) // the checkpoint holds those in the workspace either way
	}
	// The place in the history is read first: an effect made during the scan then counts as later.
	if err := e.read(ctx, func(t txn) (err error) {
		s.Talk, err = t.position(&c, s.Talk)
		c.Event = cmp.Or(s.event, c.Event)
		return err
	}); err != nil {
		return c, err
	}
	files, err := e.scan(ctx, v, c.Folder, s.Progress)
	if err != nil {
		return c, err
	}
	if s.mayMakeRoom && e.newlyOutOfRoom(ctx, files.Skipped) {
		return c, errNoRoom
	}
	// Rebuildable folders come last, so that they crowd no real loss out of the list.
	slices.SortStableFunc(files.Skipped, func(a, b snapshot.Skip) int {
		return strings.Count(a.Why, snapshot.WhyRebuildable) - strings.Count(b.Why, snapshot.WhyRebuildable)
	})
	c.Tree, c.Files, c.Bytes, c.Added = files.Tree.String(), files.Files, files.Bytes, files.Added
	c.Skipped, c.SkippedCount = skipsOf(firstN(files.Skipped, maxSkipsKept)), len(files.Skipped)
	if c.Conversation, err = saveTalk(ctx, v, s.Talk); err != nil {
		return c, err
	}
	// A routine one that a power cut loses leaves the one before it.
	return c, e.write(context.WithoutCancel(ctx), store.Durability(s.Reason == model.OnRequest || s.Reason == model.BeforeMove), func(t txn) error {
		if s.Reason == model.OnRequest {
			if _, err := t.log(model.EventCheckpoint, e.task, strings.TrimSpace("took "+c.ID+" "+c.Label)); err != nil {
				return err
			}
		}
		err := checkpoint.Put(t.Tx, t.agent, c)
		if err == nil && s.also != nil {
			err = s.also(t, c)
		}
		if err != nil || !s.vouched {
			return err
		}
		return e.vouch(t, c)
	})
}

// position notes where the agent stands, and returns the conversation to save.
func (t txn) position(c *model.Checkpoint, talk *model.Transcript) (_ *model.Transcript, err error) {
	if c.Event, err = history.Head(t.Tx, t.agent); err != nil {
		return nil, err
	}
	open, err := t.openTasks(100)
	c.At, c.Tasks = t.now, []string{}
	for _, task := range open {
		c.Tasks = append(c.Tasks, task.ID)
	}
	if talk != nil || err != nil {
		return talk, err
	}
	last, err := checkpoint.Latest(t.Tx, t.agent, c.Folder, 1)
	if len(last) > 0 {
		talk = last[0].Conversation
	}
	return talk, err
}

// saveTalk keeps what it had of a transcript that has gone or cannot be read.
func saveTalk(ctx context.Context, v *snapshot.Vault, talk *model.Transcript) (*model.Transcript, error) {
	if talk == nil || talk.Path == "" {
		return nil, nil
	}
	file, err := openRegular(talk.Path)
	if err != nil {
		if talk.Content == "" {
			talk = nil
		}
		return talk, nil
	}
	_ = file.Close()
	entry, err := v.TakeLog(ctx, talk.Path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return &model.Transcript{ID: talk.ID, Path: talk.Path, Content: entry.Content.String(), Size: entry.Size}, err
}

// routineWithin bounds an automatic checkpoint. What it has stored by then is
// kept, so that a large workspace is covered after a few tries.
const routineWithin = 8 * time.Second

// routine takes an automatic checkpoint. Its failure stops nothing, and is returned as a warning.
func (e *Engine) routine(ctx context.Context, s Saving) (warning string) {
	if err := e.SaveMemory(ctx); err != nil && ctx.Err() == nil {
		defer func() { warning = cmp.Or(warning, err.Error()) }()
	}
	if !e.savesRoutinely() {
		return ""
	}
	slow, cancel := context.WithTimeout(ctx, routineWithin)
	defer cancel()
	switch _, err := e.Checkpoint(slow, s); {
	case err == nil || ctx.Err() != nil:
		e.saved()
		return ""
	case slow.Err() != nil:
		return fmt.Sprintf("no checkpoint was taken, as saving the workspace took over %s. Finish the first one with: backstay checkpoint", routineWithin)
	default:
		return "no checkpoint was taken, so what comes next cannot be undone: " + err.Error()
	}
}

func (e *Engine) savesRoutinely() bool { return !e.homeless && !e.pinned().Config.Checkpoints.Manual }

// Checkpoints lists up to limit of the workspace's, newest first.
func (e *Engine) Checkpoints(ctx context.Context, limit int) (list []model.Checkpoint, err error) {
	err = e.read(ctx, func(t txn) error {
		list, err = checkpoint.Latest(t.Tx, t.agent, e.root, limit)
		return cmp.Or(err, t.markShared(list))
	})
	return list, err
}

// findCheckpoint reads what a person typed: an id or its beginning, a label, "good" or "last".
func (t txn) findCheckpoint(folder, ref string) (model.Checkpoint, error) {
	found, err := checkpoint.Labelled(t.Tx, t.agent, folder, ref)
	switch name := strings.ToLower(ref); {
	case err != nil:
	case name == "good":
		if found, err = checkpoint.Good(t.Tx, t.agent, folder); err == nil && len(found) == 0 {
			err = errors.New("no checkpoint of this workspace is marked good.\nTake one with: backstay checkpoint --good")
		}
	case name == "last":
		if found, err = checkpoint.Latest(t.Tx, t.agent, folder, 100); err == nil && len(found) == 0 {
			err = errors.New("this workspace has no checkpoint yet.\nTake one with: backstay checkpoint")
		}
		// Otherwise a repeated "rollback last" would go to what the first had just replaced.
		found = found[max(0, slices.IndexFunc(found, func(c model.Checkpoint) bool { return c.Reason != model.BeforeMove })):]
	case len(found) == 0:
		return pick(ref, "checkpoint", "backstay checkpoint list", func(prefix string) ([]model.Checkpoint, error) {
			return checkpoint.Beginning(t.Tx, t.agent, prefix)
		}, func(c model.Checkpoint) string { return c.ID })
	}
	if err != nil {
		return model.Checkpoint{}, err
	}
	return found[0], nil
}

// FindCheckpoint finds one by its id or the beginning of that, its label, "good" or "last".
func (e *Engine) FindCheckpoint(ctx context.Context, ref string) (c model.Checkpoint, err error) {
	err = e.read(ctx, func(t txn) error {
		c, err = t.findCheckpoint(e.root, ref)
		found := []model.Checkpoint{c}
		err = cmp.Or(err, t.markShared(found))
		c = found[0]
		return err
	})
	return c, err
}

// MarkGood marks an earlier checkpoint as known to be good.
func (e *Engine) MarkGood(ctx context.Context, ref string) (c model.Checkpoint, err error) {
	vouched := e.byPerson(ctx)
	err = e.write(ctx, store.Durable, func(t txn) error {
		if c, err = t.findCheckpoint(e.root, ref); err != nil {
			return err
		}
		c.Good = true
		_, err = t.log(model.EventCheckpoint, e.task, "marked "+c.ID+" as good")
		if err := cmp.Or(err, checkpoint.Put(t.Tx, t.agent, c)); err != nil || !vouched {
			return err
		}
		return e.vouch(t, c)
	})
	return c, err
}

// BeforeCompaction saves a conversation that its host is about to summarise.
func (e *Engine) BeforeCompaction(ctx context.Context, v Visit) (warning string) {
	return e.routine(ctx, Saving{Reason: model.BeforeCompaction, Talk: v.talk()})
}

// BeforeStart gets the workspace ready for a start of the agent: it finishes a
// move that was cut off, and saves what the last start left.
func (e *Engine) BeforeStart(ctx context.Context) (warnings []string) {
	if err := e.finishMoves(ctx); err != nil {
		warnings = append(warnings, err.Error())
	}
	if err := e.rebuildFirst(ctx, rebuilding{atStart: true}); err != nil {
		warnings = append(warnings, err.Error())
	}
	if _, err := e.syncBoard(ctx, scriptTimeout); err != nil {
		warnings = append(warnings, err.Error())
	}
	warnings = append(warnings, e.repairAtStart(ctx)...)
	if warning := e.routine(ctx, Saving{Reason: model.BeforeStart}); warning != "" {
		warnings = append(warnings, warning)
	}
	return warnings
}
