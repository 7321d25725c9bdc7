package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/backstay/backstay/internal/capabilities/checkpoint"
	"github.com/backstay/backstay/internal/capabilities/seat"
	"github.com/backstay/backstay/internal/capabilities/snapshot"
	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/plain"
	"github.com/backstay/backstay/internal/pure/rewind"
	"github.com/backstay/backstay/internal/storage/store"
)

// Pruned is what a pruning did.
type Pruned struct {
	Dropped int   `json:"dropped"`
	Freed   int64 `json:"freed"`
	Size    int64 `json:"size"`
	Quota   int64 `json:"quota"`
}

// pruneEvery is how many checkpoints may be added between two prunings.
const pruneEvery = 100

// pruneIfDue prunes once enough has been added since the last time, or the vault
// has grown past two thirds of its quota. One that others have open is left for later.
func (e *Engine) pruneIfDue(ctx context.Context) error {
	var count, countThen int
	var size, sizeThen int64
	mark, _ := os.ReadFile(e.Files().Pruned())
	_, _ = fmt.Sscan(string(mark), &countThen, &sizeThen)
	err := e.read(ctx, func(t txn) (err error) {
		count, err = checkpoint.Count(t.Tx, t.agent)
		return err
	})
	if err != nil || count == 0 {
		return err
	}
	if size, err = e.vaultSize(ctx); err != nil {
		return err
	}
	settings := e.pinned().Config.Checkpoints
	tight := size > settings.QuotaBytes()/3*2 && (size != sizeThen || count != countThen)
	if !tight && count < countThen+min(pruneEvery, settings.KeepLast()) {
		return nil
	}
	return e.pruneIfFree(ctx, false)
}

func (e *Engine) pruneIfFree(ctx context.Context, full bool) error {
	if _, err := e.prune(ctx, full); !errors.Is(err, snapshot.ErrBusy) && !errors.Is(err, snapshot.ErrDamaged) {
		return err
	}
	return nil
}

func (e *Engine) vaultSize(ctx context.Context) (size int64, err error) {
	err = e.withVault(ctx, func(v *snapshot.Vault) error {
		size, err = v.Size()
		return err
	})
	return size, err
}

// Prune drops the automatic checkpoints that have expired. If the vault is still
// over two thirds of its quota, it drops the oldest others until it is under half.
func (e *Engine) Prune(ctx context.Context) (Pruned, error) { return e.prune(ctx, false) }

// prune with full set goes down to a quarter, as something has not fitted.
func (e *Engine) prune(ctx context.Context, full bool) (p Pruned, err error) {
	settings := e.pinned().Config.Checkpoints
	p.Quota = settings.QuotaBytes()
	choose := func(t txn, droppable []model.Checkpoint) []model.Checkpoint {
		return rewind.Expired(droppable, settings.KeepLast(), settings.KeepWithin(), t.now)
	}
	for round, left := 0, 0; ; round++ {
		if left, err = e.dropAndCollect(ctx, &p, choose); err != nil {
			return p, err
		}
		enough := p.Quota / 2
		if full {
			enough = p.Quota / 4
		} else if round == 0 {
			enough = p.Quota / 3 * 2
		}
		if left == 0 || p.Size <= enough {
			break
		}
		choose = func(_ txn, droppable []model.Checkpoint) []model.Checkpoint { return droppable[:(len(droppable)+1)/2] }
	}
	return p, e.read(ctx, func(t txn) error {
		count, err := checkpoint.Count(t.Tx, t.agent)
		// Only a hint of when to prune next, so it needs no care.
		_ = os.WriteFile(e.Files().Pruned(), fmt.Appendln(nil, count, p.Size), 0o600)
		return err
	})
}

// dropAndCollect drops rows only once the vault is its alone, and durably before
// any blob goes, so that no checkpoint ever names what is gone.
func (e *Engine) dropAndCollect(ctx context.Context, p *Pruned, choose func(txn, []model.Checkpoint) []model.Checkpoint) (left int, err error) {
	chosen := false
	freed, err := snapshot.Collect(ctx, e.Files().Vault(), func() (roots snapshot.Roots, err error) {
		var dropped []model.Checkpoint
		err = e.write(ctx, store.Durable, func(t txn) error {
			droppable, err := t.droppable()
			if !chosen { // a collection asks for its roots more than once
				dropped = choose(t, droppable)
			}
			for _, c := range dropped {
				err = cmp.Or(err, checkpoint.Drop(t.Tx, t.agent, c.ID))
			}
			if left = len(droppable) - len(dropped); err != nil {
				return err
			}
			roots, err = t.vaultRoots()
			return cmp.Or(err, t.Touch()) // even with nothing dropped, the rows that were read must be on disk
		})
		p.Dropped, chosen = p.Dropped+len(dropped), true
		failpoint.Hit(failpoint.AfterDrop)
		return roots, err
	})
	if p.Freed += freed; err == nil {
		p.Size, err = e.vaultSize(ctx)
	}
	return left, err
}

func (t txn) droppable() ([]model.Checkpoint, error) {
	all, err := checkpoint.All(t.Tx, t.agent)
	moves, movesErr := checkpoint.AllMoves(t.Tx, t.agent)
	seated, seatErr := seat.Get(t.Tx, t.agent)
	inUse := map[string]bool{seated.Checkpoint: true}
	for _, m := range moves {
		recent := m.State == model.MoveOpen && t.now.Sub(m.At) < t.config().Checkpoints.KeepWithin()
		inUse[m.Checkpoint] = inUse[m.Checkpoint] || recent || m.State == model.MoveApplying || revertsMerge(m, moves)
	}
	return rewind.Droppable(all, inUse), cmp.Or(err, movesErr, seatErr)
}

// vaultRoots lists everything in the vault that the record names.
func (t txn) vaultRoots() (roots snapshot.Roots, err error) {
	all, err := checkpoint.All(t.Tx, t.agent)
	moves, movesErr := checkpoint.AllMoves(t.Tx, t.agent)
	for _, c := range all {
		own := rootsOf(c)
		roots.Trees, roots.Files = append(roots.Trees, own.Trees...), append(roots.Files, own.Files...)
	}
	for _, m := range moves {
		roots.Trees = append(roots.Trees, treeOf(m.From), treeOf(m.To))
	}
	forked, forksErr := t.forkRoots(all, moves)
	roots.Trees = append(roots.Trees, forked...)
	versions, memoryErr := t.memoryRoots()
	swapped, swapsErr := t.swapRoots(moves)
	roots.Files = slices.Concat(roots.Files, versions, swapped)
	return roots, cmp.Or(err, movesErr, memoryErr, swapsErr, forksErr)
}

func rootsOf(c model.Checkpoint) snapshot.Roots {
	roots := snapshot.Roots{Trees: []snapshot.ID{treeOf(c.Tree)}}
	if talk := c.Conversation; talk != nil {
		roots.Files = []snapshot.Entry{transcriptEntry(*talk)}
	}
	return roots
}

func transcriptEntry(talk model.Transcript) snapshot.Entry {
	return snapshot.Entry{Kind: snapshot.File, Mode: 0o600, Size: talk.Size, Content: treeOf(talk.Content)}
}

// DropCheckpoint forgets one for good, which only a person may do.
func (e *Engine) DropCheckpoint(ctx context.Context, ref string) (c model.Checkpoint, err error) {
	if err := cmp.Or(e.RequireOperator(ctx, "dropping a checkpoint"), e.finishMoves(ctx)); err != nil {
		return c, err
	}
	err = e.write(ctx, store.Durable, func(t txn) error {
		if c, err = t.findCheckpoint(e.root, ref); err != nil {
			return err
		}
		if len(c.KeptFor) > 0 {
			return fmt.Errorf("%s is needed by %s.\nMerge or drop that first", c.ID, strings.Join(c.KeptFor, ", "))
		}
		_, err = t.log(model.EventCheckpoint, "", "dropped "+c.ID)
		return cmp.Or(err, checkpoint.Drop(t.Tx, t.agent, c.ID))
	})
	return c, err
}

// Damage is what is wrong with one checkpoint.
type Damage struct {
	Checkpoint string       `json:"checkpoint"`
	Paths      []model.Skip `json:"paths"`
}

// checkCheckpoints reads only the latest back, which is the one that an undo needs.
func (e *Engine) checkCheckpoints(ctx context.Context) (Health, string, error) {
	checked, damage, err := e.VerifyCheckpoints(ctx, 1)
	if err != nil || checked == 0 {
		return Well, "none yet", err
	}
	if len(damage) > 0 {
		return Broken, fmt.Sprintf("the latest is damaged at %s. Take a new one, and check the rest with: backstay checkpoint verify", damage[0].Paths[0].Path), nil
	}
	last, err := e.FindCheckpoint(ctx, "last")
	size, sizeErr := e.vaultSize(ctx)
	use := plain.Size(size) + " of " + plain.Size(e.pinned().Config.Checkpoints.QuotaBytes())
	if i := slices.IndexFunc(last.Skipped, func(s model.Skip) bool { return s.Why == snapshot.WhyNoRoom }); i >= 0 {
		return Warning, fmt.Sprintf("%s did not fit in the quota (%s used). Drop checkpoints, or raise quota under [checkpoints]", last.Skipped[i].Path, use), err
	}
	return Well, "the latest is intact; all take " + use, cmp.Or(err, sizeErr)
}

// VerifyCheckpoints reads every byte of up to limit of the workspace's checkpoints, newest first.
func (e *Engine) VerifyCheckpoints(ctx context.Context, limit int) (checked int, damage []Damage, err error) {
	damage = []Damage{}
	err = e.withVault(ctx, func(v *snapshot.Vault) error {
		list, err := e.Checkpoints(ctx, limit)
		var all snapshot.Roots
		for _, c := range list {
			all.Trees, all.Files = append(all.Trees, treeOf(c.Tree)), append(all.Files, rootsOf(c).Files...)
		}
		if checked = len(list); err != nil {
			return err
		}
		// Together they share most of their blobs, so the usual case reads each once.
		if paths, err := v.Verify(ctx, all); err != nil || len(paths) == 0 {
			return err
		}
		for _, c := range list {
			paths, err := v.Verify(ctx, rootsOf(c))
			if err != nil {
				return err
			}
			if len(paths) > 0 {
				damage = append(damage, Damage{c.ID, skipsOf(paths)})
			}
		}
		return nil
	})
	return checked, damage, err
}
