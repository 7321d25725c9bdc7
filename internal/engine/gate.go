package engine

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/backstay/backstay/internal/capabilities/approval"
	"github.com/backstay/backstay/internal/capabilities/escalation"
	"github.com/backstay/backstay/internal/capabilities/registry"
	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/permit"
)

// want is a demand, with the exact call that it comes from.
type want struct {
	permit.Demand
	// call reads files, so it is worked out once and only if needed.
	call func() model.Call
}

// gate checks one call against the pause, its task, the rules' terms, the grants
// and the limits. Every door passes it in the transaction that records the intent.
type gate struct {
	txn
	lineage
	// earlier is the last attempt at the same request, whose approvals a retry keeps.
	earlier model.Attempt
	// grants and counts include what the call's other parts have taken.
	grants map[string]*model.Grant
	counts map[string]int
	// owed is nil for a caller that needs no acknowledgement.
	owed func() ([]model.Debt, error)
}

// clearance is the gate's word on one want.
type clearance struct {
	want
	permits []model.Permit
	counted bool
	// hold is nil if it may run. question is the one that holds it, or would: a
	// new one has no ID.
	hold     *permit.Hold
	question *model.Escalation
}

// errRepinned means that a call was judged by rules that have since been replaced.
var errRepinned = errors.New("the rules have changed")

func (e *Engine) openGate(t txn, revision int64, taskID, conversation string, despitePause bool) (*gate, error) {
	standing, err := registry.StandingOf(t.Tx, t.agent)
	switch {
	case err != nil:
		return nil, err
	case standing.Revision != revision:
		return nil, errRepinned
	case standing.Pause != nil && !despitePause && !failpoint.Off(failpoint.Limits):
		return nil, e.paused(*standing.Pause)
	}
	g := &gate{txn: t}
	if !despitePause {
		g.owed = func() ([]model.Debt, error) { return e.debts(t, conversation) }
	}
	g.lineage, err = e.lineageOf(t, taskID)
	return g, err
}

func (g *gate) weigh(w want) (c clearance, err error) {
	c.want = w
	if w.Deny && !failpoint.Off(failpoint.Approval) {
		c.hold = new(permit.Banned(w.Demand))
		return c, nil
	}
	if i := slices.IndexFunc(g.binding, func(t model.Task) bool { return t.Undoing }); i >= 0 && w.Forward {
		return c, model.Refuse(model.ErrBreaker, "task %s is being undone, so nothing was started in it.\nFinish that first: backstay compensate --task %[1]s", g.binding[i].ID)
	}
	if err := g.checkProof(); err != nil {
		return c, err
	}
	if w.Forward {
		if err := cmp.Or(g.checkOwner(), g.checkClaim(), g.checkWanted(), g.checkPrecedence()); err != nil {
			return c, err
		}
	}
	if err := g.checkLimits(&c); err != nil || c.hold != nil {
		return c, err
	}
	return c, g.checkApproval(&c)
}

func (g *gate) checkApproval(c *clearance) (err error) {
	facts := permit.Facts{Tasks: g.binding, Threshold: g.config().Escalation.Threshold()}
	if facts.HeldBy, err = g.heldBy(c.Demand); err != nil {
		return err
	}
	needs := permit.Needs(c.Demand, facts)
	if len(needs) == 0 {
		return nil
	}
	use := permit.Use{Action: c.Action, Target: c.Target, Grantable: permit.Grantable(needs), Tasks: g.own, Digest: func() string { return exactly(c.call(), needs).Digest }}
	if found, err := g.keep(c, use); found || err != nil {
		return err
	}
	covers := func(grant model.Grant) bool { return permit.Covers(grant, use, g.now) }
	kinds := []model.GrantKind{model.Exact}
	if use.Grantable {
		kinds = append(kinds, model.Literal, model.Wildcard)
	}
	for _, kind := range kinds {
		if found, err := g.take(c, kind, use, covers); found || err != nil {
			return err
		}
	}
	c.hold = new(permit.Needed(c.Demand, needs))
	if q := facts.HeldBy; len(needs) == 1 && q != nil && q.Answer == nil && !q.Lapsed(g.now) {
		c.question = q
		return nil
	}
	q := permit.Request(c.Demand, needs, exactly(c.call(), needs))
	q.Subject, q.GrantTask = "call "+q.Call.Digest+" "+g.declared, g.declared
	if len(q.Call.Scripts) > 0 {
		answered, err := escalation.ClosedSince(g.Tx, g.agent, g.now.Add(-answersKept), 50)
		if err != nil {
			return err
		}
		if news := permit.Rewritten(*q.Call, answered); news != "" {
			q.Failure = news + "; " + q.Failure
		}
	}
	return g.refer(c, q)
}

// exactly marks a call that strays from its task, so that an approval given
// without that warning does not cover it.
func exactly(call model.Call, needs []permit.Need) model.Call {
	if needs[0].Topic == model.TopicScope {
		call.Digest += "+scope"
	}
	return call
}

func (g *gate) heldBy(d permit.Demand) (*model.Escalation, error) {
	if d.Action == "" || !d.Forward {
		return nil, nil
	}
	holding, err := escalation.Holding(g.Tx, g.agent, d.Action)
	for _, q := range holding {
		if q.Target == "" || q.Target == d.Target || d.Doubt != "" {
			return &q, err
		}
	}
	return nil, err
}

// keep lets a retry go on under the grant of its first attempt. That takes no
// further use, as the effect is still to happen once, but the grant must still be valid.
func (g *gate) keep(c *clearance, use permit.Use) (bool, error) {
	if !c.Alone {
		return false, nil
	}
	for _, p := range g.earlier.Permits {
		grant, err := approval.Get(g.Tx, g.agent, p.Grant)
		if err != nil {
			return false, err
		}
		if grant != nil && permit.Covers(*grant, use, g.now) {
			c.permits = append(c.permits, model.Permit{Grant: p.Grant, By: p.By})
			return true, nil
		}
	}
	return false, nil
}

// take reserves a use of the first live grant of a kind that fits.
func (g *gate) take(c *clearance, kind model.GrantKind, use permit.Use, fits func(model.Grant) bool) (bool, error) {
	detail, limit := "", len(g.grants)+1
	switch kind {
	case model.Exact:
		detail = use.Digest()
	case model.Literal:
		detail = use.Target
	case model.Wildcard:
		limit = model.MaxWildcardGrants
	}
	for _, task := range append(slices.Clip(g.own), "") {
		leads, err := approval.Leads(g.Tx, g.agent, approval.SubjectOf(kind, use.Action, detail), use.Target, task, g.now, limit)
		if err != nil {
			return false, err
		}
		for _, id := range leads {
			if found, err := g.reserve(c, id, fits); found || err != nil {
				return found, err
			}
		}
	}
	return false, nil
}

func (g *gate) reserve(c *clearance, id string, fits func(model.Grant) bool) (found bool, err error) {
	grant := g.grants[id]
	if grant == nil {
		if grant, err = approval.Get(g.Tx, g.agent, id); err != nil {
			return false, err
		}
	}
	if grant.Spent() || !fits(*grant) {
		return false, nil
	}
	if !failpoint.Off(failpoint.GrantUses) {
		grant.Used++
	}
	if g.grants == nil {
		g.grants = map[string]*model.Grant{}
	}
	g.grants[id] = grant
	c.permits = append(c.permits, model.Permit{Grant: id, By: grant.By, Spent: true})
	return true, nil
}

// refer ties a hold to the question on its subject: the open one, a denial that
// still stands, or else a new one.
func (g *gate) refer(c *clearance, q model.Escalation) error {
	q.Task, c.question = g.task, &q
	last, err := escalation.Latest(g.Tx, g.agent, q.Subject)
	switch {
	case last == nil || last.Lapsed(g.now):
	case last.Answer == nil:
		c.question = last
	case last.Answer.Option == model.Deny && last.Task == g.task && g.now.Before(last.Answer.At.Add(g.config().Escalation.Patience())):
		c.question, c.hold = last, new(c.hold.On(*last, g.now))
	}
	return err
}

// turnAway records a hold, and raises its question if that is new.
func (g *gate) turnAway(c *clearance, key string) error {
	q := c.question
	if q == nil {
		return g.news(model.TopicDenied, g.task, c.hold.Fact, "Command", c.call().Command)
	}
	if q.Answer != nil {
		return nil
	}
	if q.ID == "" {
		q.Key = key
	}
	err := g.meet(q)
	c.hold = new(c.hold.On(*q, g.now))
	return err
}

// pass spends what the clearances have reserved, on the attempt that they let start.
func (g *gate) pass(key string, attempt *model.Attempt, clearances ...clearance) error {
	for _, c := range clearances {
		attempt.Permits = append(attempt.Permits, c.permits...)
		attempt.Counted = attempt.Counted || c.counted || g.earlier.Counted
		if c.counted {
			if err := approval.Count(g.Tx, g.agent, approval.Tally{Key: key, Attempt: attempt.Number, Action: c.Action, Task: g.root, At: g.now}); err != nil {
				return err
			}
		}
	}
	for _, p := range attempt.Permits {
		if !p.Spent {
			continue
		}
		grant := g.grants[p.Grant]
		if err := approval.Put(g.Tx, g.agent, *grant); err != nil {
			return err
		}
		if grant.Spent() {
			if err := g.endWaits(grant.ID, key, "its approval was used up by "+key); err != nil {
				return err
			}
		}
	}
	return nil
}

// giveBack returns what an attempt that never started had taken.
func (t txn) giveBack(a *model.Action) error {
	at := &a.Attempt
	for _, p := range at.Permits {
		if !p.Spent {
			continue
		}
		grant, err := approval.Get(t.Tx, t.agent, p.Grant)
		if err != nil {
			return err
		}
		grant.Used--
		if err := approval.Put(t.Tx, t.agent, *grant); err != nil {
			return err
		}
		if _, err := t.log(model.EventGrant, a.Task, fmt.Sprintf("%s has its use back: %s never started", p.Grant, a.Key)); err != nil {
			return err
		}
	}
	at.Permits = slices.DeleteFunc(slices.Clone(at.Permits), func(p model.Permit) bool { return p.Spent || p.Grant == "" })
	if !at.Counted {
		return nil
	}
	at.Counted = false
	return approval.Uncount(t.Tx, t.agent, a.Key, at.Number)
}
