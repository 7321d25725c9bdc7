package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/backstay/backstay/internal/capabilities/escalation"
	"github.com/backstay/backstay/internal/capabilities/history"
	"github.com/backstay/backstay/internal/capabilities/ledger"
	"github.com/backstay/backstay/internal/capabilities/outbox"
	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/pruning"
	"github.com/backstay/backstay/internal/storage/store"
)

// These bound how long one transaction keeps other writers waiting.
const (
	pruneBatchRows  = 500
	pruneBatchBytes = 16 << 20
)

const passEvery = time.Hour

// RecordPruned counts what one batch has dropped.
type RecordPruned struct {
	Events      int   `json:"events"`
	Watched     int   `json:"watched_calls"`
	Outputs     int   `json:"outputs"`
	OutputBytes int64 `json:"output_bytes"`
	Questions   int   `json:"questions"`
	// More means that the pass is not over.
	More bool `json:"more"`
}

// Add counts a later batch in.
func (p *RecordPruned) Add(next RecordPruned) {
	*p = RecordPruned{p.Events + next.Events, p.Watched + next.Watched, p.Outputs + next.Outputs, p.OutputBytes + next.OutputBytes, p.Questions + next.Questions, next.More}
}

// PruneRecord drops one batch of what is settled and older than the pinned retention. Call it again while there is More.
func (e *Engine) PruneRecord(ctx context.Context) (RecordPruned, error) {
	if err := cmp.Or(e.RequireOperator(ctx, "pruning the record"), e.refresh(ctx)); err != nil {
		return RecordPruned{}, err
	}
	if e.Config().Retention.Keep == 0 {
		return RecordPruned{}, errors.New("no retention is pinned, so everything is kept.\nPut keep = \"90d\" under [retention] in backstay.toml, and run: backstay apply")
	}
	return e.pruneBatch(ctx)
}

// pruneRecordIfDue is PruneRecord for upkeep. It does nothing within an hour of the end of a pass.
func (e *Engine) pruneRecordIfDue(ctx context.Context) (RecordPruned, error) {
	if e.Config().Retention.Keep == 0 {
		return RecordPruned{}, nil
	}
	due := false
	if err := e.read(ctx, func(t txn) error {
		p, err := history.GetPruning(t.Tx, t.agent)
		due = t.now.Sub(p.Ended).Abs() >= passEvery
		return err
	}); err != nil || !due {
		return RecordPruned{}, err
	}
	if err := e.refresh(ctx); err != nil {
		return RecordPruned{}, err
	}
	return e.pruneBatch(ctx)
}

// keepPruned makes a batch for each second of upkeep, or a whole pass where there is only one.
func (e *Engine) keepPruned(ctx context.Context, k Keeping) error {
	for {
		if done, err := e.pruneRecordIfDue(ctx); err != nil || !done.More || !k.Once {
			return err
		}
	}
}

func (e *Engine) pruneBatch(ctx context.Context) (done RecordPruned, err error) {
	err = e.write(ctx, store.Lazy, func(t txn) (err error) {
		keep := t.config().Retention.Keep
		p := pruner{txn: t, before: t.now.Add(-keep)}
		if p.Pruning, err = history.GetPruning(t.Tx, t.agent); err != nil || keep == 0 {
			return err
		}
		for _, step := range []func() error{func() error { return p.passEvents(e) }, p.dropMessages, p.revisit} {
			if err == nil && !p.done.More {
				err = step()
			}
		}
		if done = p.done; !done.More {
			p.Ended = t.now
		}
		failpoint.Hit(failpoint.InsidePrune)
		return cmp.Or(err, history.PutPruning(t.Tx, t.agent, p.Pruning))
	})
	return done, err
}

type pruner struct {
	txn
	history.Pruning
	before time.Time
	done   RecordPruned
}

// passEvents moves the anchor on. An event goes only once the next is old too, so whatever
// has lately read the head of the history, as a backup or a rotation does, still finds it.
func (p *pruner) passEvents(e *Engine) error {
	events, err := history.From(p.Tx, p.agent, p.Anchor.Seq+1, pruneBatchRows+1)
	old := 0
	for old < len(events) && events[old].At.Before(p.before) {
		old++
	}
	if err != nil || old < 2 {
		return err
	}
	needed, err := e.eventsInUse(p.txn)
	if err = cmp.Or(err, p.checkAnchor()); err != nil {
		return err
	}
	chain := history.NewChecker(p.Anchor)
	p.done.More = old > pruneBatchRows
	for _, event := range events[:old-1] {
		if fault := chain.Next(event); fault != "" {
			return damaged(fault)
		}
		if err := p.passEvent(event, needed(event)); err != nil {
			return err
		}
		if p.Anchor.Seq, p.Anchor.Hash = event.Seq, event.Hash; p.full() {
			break
		}
	}
	p.Anchor.Event, err = p.log(model.EventPrune, "", p.Anchor.Detail())
	return err
}

// checkAnchor keeps a new anchor from vouching for one that was tampered with.
func (p *pruner) checkAnchor() error {
	stated, err := history.From(p.Tx, p.agent, p.Anchor.Event, 1)
	if err == nil && p.Anchor != (model.Anchor{}) && (len(stated) == 0 || stated[0].Kind != model.EventPrune || stated[0].Detail != p.Anchor.Detail()) {
		return damaged("no event states the anchor")
	}
	return err
}

func damaged(fault string) error {
	return fmt.Errorf("nothing more was pruned, as that would hide damage to the history: %s.\nSee: backstay doctor", fault)
}

func (p *pruner) full() bool {
	p.done.More = p.done.More || p.done.OutputBytes >= pruneBatchBytes
	return p.done.OutputBytes >= pruneBatchBytes
}

func (p *pruner) passEvent(e model.Event, needed bool) error {
	a, found, err := ledger.Get(p.Tx, p.agent, e.Key)
	if err == nil && e.Key != "" && (!found || a.LastEvent < e.Seq || a.LastEvent == e.Seq && a.State != e.State) {
		err = damaged("the ledger disagrees about " + e.Key)
	}
	switch {
	case err != nil:
	case !needed && !pruning.Keeps(e, a):
		p.done.Events++
		err = history.Drop(p.Tx, p.agent, e.Seq)
	case a.Kind == model.Watched:
		err = ledger.SetSpared(p.Tx, p.agent, a.Key, true)
		fallthrough
	default:
		p.Anchor.Kept = history.Keep(p.Anchor.Kept, e)
	}
	if err != nil || a.LastEvent != e.Seq {
		return err
	}
	return p.passAction(a)
}

func (p *pruner) passAction(a model.Action) error {
	tasks, err := p.ancestry(a.Task)
	spared, sparedErr := ledger.IsSpared(p.Tx, p.agent, a.Key)
	if err := cmp.Or(err, sparedErr); err != nil {
		return err
	}
	fate := pruning.FateOf(pruning.Facts{Action: a, Tasks: tasks, Remembered: spared})
	if fate == pruning.Spare {
		return ledger.SetSpared(p.Tx, p.agent, a.Key, true)
	}
	bytes, err := ledger.Strip(p.Tx, a)
	if p.done.OutputBytes += bytes; bytes > 0 {
		p.done.Outputs++
	}
	switch {
	case err != nil:
	case fate == pruning.Forget:
		p.done.Watched++
		err = ledger.Forget(p.Tx, a)
	case spared && a.Kind != model.Watched:
		err = ledger.SetSpared(p.Tx, p.agent, a.Key, false)
	}
	return err
}

// dropMessages leaves a no for as long as it stands.
func (p *pruner) dropMessages() (err error) {
	before := p.now.Add(-max(p.config().Retention.Keep, p.config().Escalation.Patience()))
	if p.done.Questions, err = escalation.Forget(p.Tx, p.agent, before, pruneBatchRows); err != nil {
		return err
	}
	p.done.More = p.done.Questions == pruneBatchRows
	return cmp.Or(outbox.Forget(p.Tx, p.agent, p.before), escalation.DropLinks(p.Tx, p.agent, p.before), p.dropBranches(""))
}

// revisit looks again at what was spared, as its task may have ended with no event of its own.
func (p *pruner) revisit() error {
	keys, err := ledger.Spared(p.Tx, p.agent, p.After, pruneBatchRows)
	p.done.More = len(keys) == pruneBatchRows
	for i := 0; i < len(keys) && err == nil && !p.full(); i++ {
		var a model.Action
		if a, err = p.action(keys[i]); err == nil && a.LastEvent <= p.Anchor.Seq {
			err = p.passAction(a)
		}
		p.After = keys[i]
	}
	if !p.done.More {
		p.After = ""
	}
	return err
}
