package engine

import (
	"cmp"
	"fmt"
	"time"

	"github.com/backstay/backstay/internal/capabilities/approval"
	"github.com/backstay/backstay/internal/capabilities/lease"
	"github.com/backstay/backstay/internal/capabilities/outbox"
	"github.com/backstay/backstay/internal/capabilities/registry"
	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/recovery"
	"github.com/backstay/backstay/internal/pure/score"
)

// bringToLife takes from a loaded ledger all that the old instance may have used up
// since, opens the gap, and gives the agent its name.
func (r *restorer) bringToLife(t txn) (err error) {
	m, by := r.backup.Manifest, r.storable(r.By, 200)
	if r.done.Epoch, err = t.outrun(m.At); err != nil {
		return err
	}
	gap := model.Gap{Backup: r.done.Backup, Since: m.At, Until: t.now}
	if gap.Event, err = t.log(model.EventRestore, "", fmt.Sprintf("%s restored %s, at epoch %d, and said that the old instance is stopped", by, gap.Backup, r.done.Epoch)); err != nil {
		return err
	}
	if r.done.HeldMessages, err = outbox.Hold(t.Tx, t.agent); err != nil {
		return err
	}
	if r.done.VoidedGrants, err = t.voidGrants("the restore of " + gap.Backup); err != nil {
		return err
	}
	if err := cmp.Or(t.openGap(&gap), t.passOverGap(), t.loseIdentityRecord(), t.adoptState(), t.incidentNow(score.Restore, score.Helped)); err != nil {
		return err
	}
	r.done.Gap = &gap
	err = registry.Rename(t.Tx, t.agent, m.Agent)
	failpoint.Hit(failpoint.InsideRevival)
	return err
}

// outrun sets an epoch that the old instance cannot have reached: it takes more than a
// millisecond to use one up. The clock's own reading covers another restore of the same backup.
func (t txn) outrun(backedUp time.Time) (epoch int64, err error) {
	l, err := lease.Get(t.Tx, t.agent)
	epoch = max(l.Epoch+t.now.Sub(backedUp).Abs().Milliseconds()+1, t.now.UnixMilli())
	return epoch, cmp.Or(err, lease.Put(t.Tx, t.agent, model.Lease{Epoch: epoch, Phase: model.Released, ExpiresAt: t.now}))
}

// voidGrants counts those that had a use left.
func (t txn) voidGrants(by string) (voided int, err error) {
	if failpoint.Off(failpoint.VoidGrants) {
		return 0, nil
	}
	grants, err := approval.Valid(t.Tx, t.agent, t.now)
	for _, g := range grants {
		if g.RevokedBy = by; !g.Spent() {
			voided++
		}
		_, logErr := t.log(model.EventGrant, g.Task, g.ID+" was revoked by "+by)
		err = cmp.Or(err, logErr, approval.Put(t.Tx, t.agent, g))
	}
	return voided, cmp.Or(err, t.eachWaiting(func(a *model.Action) bool {
		if a.Wait.Approved {
			recovery.Settle(a, model.Expired, "its approval was revoked by "+by)
		}
		return a.Wait.Approved
	}))
}

// openGap takes in a gap that was still open at the backup.
func (t txn) openGap(gap *model.Gap) error {
	standing, err := registry.StandingOf(t.Tx, t.agent)
	if earlier := standing.Gap; earlier != nil {
		gap.Since = earlier.Since
		q, questionErr := t.question(earlier.Question)
		err = cmp.Or(questionErr, t.conclude(&q, model.Answer{Option: model.Withdrawn, Note: "a later restore has widened the gap"}, nil))
	}
	if err != nil {
		return err
	}
	q := recovery.GapQuestion(*gap)
	q.Subject = "gap"
	if err := t.raise(&q); err != nil {
		return err
	}
	gap.Question = q.ID
	open, err := t.openActions()
	for i := 0; i < len(open) && err == nil; i++ {
		recovery.CutOff(&open[i], *gap)
		err = t.save(&open[i], change{kind: model.EventObserved, detail: "nothing of it runs, on the word of the operator who restored it"})
	}
	return cmp.Or(err, registry.SetGap(t.Tx, t.agent, gap))
}
