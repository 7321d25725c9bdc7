package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/backstay/backstay/internal/capabilities/mail"
	"github.com/backstay/backstay/internal/capabilities/resilience"
	"github.com/backstay/backstay/internal/pure/dossier"
	"github.com/backstay/backstay/internal/pure/drill"
	"github.com/backstay/backstay/internal/pure/keylog"
	"github.com/backstay/backstay/internal/pure/plain"
	"github.com/backstay/backstay/internal/pure/relaywire"
	"github.com/backstay/backstay/internal/pure/score"
	"github.com/backstay/backstay/internal/system/relaylink"
)

func (e *Engine) scoreCard(ctx context.Context) (card score.Card, err error) {
	if err := e.refresh(ctx); err != nil {
		return card, err
	}
	err = e.read(ctx, func(t txn) error {
		latest, err := t.latestDrills()
		incidents, incidentsErr := resilience.Incidents(t.Tx, t.agent, t.now)
		card = score.Draw(e.agent.Name, drilledRules(t.inForce.Pinned), latest, incidents, t.now)
		return cmp.Or(err, incidentsErr)
	})
	return card, err
}

func (e *Engine) signBody(ctx context.Context, kind keylog.Kind, statement keylog.Statement, body any, detail string) (signed score.Signed, err error) {
	if statement.Body, err = json.Marshal(body); err != nil {
		return signed, err
	}
	signature, err := e.sign(ctx, kind, statement, detail)
	return score.Signed{Delegation: signature.Delegation, Statement: signature.Statement}, err
}

// signCard gives the sheet unsigned if it fails.
func (e *Engine) signCard(ctx context.Context, card score.Card) (score.Sheet, error) {
	sheet, detail := card.Sheet(card.At.Time()), "signed its score:"
	for _, s := range sheet.Scores {
		detail += fmt.Sprintf(" %s %d", s.Area, s.Score)
	}
	signed, err := e.signBody(ctx, keylog.OfScore, keylog.Statement{}, card, detail)
	if err != nil {
		return sheet, err
	}
	return sheet.SignedBy(signed), nil
}

// Score is the agent's own, by its record. It is signed if it can be, and asks no relay for countersignatures.
func (e *Engine) Score(ctx context.Context) (score.Sheet, error) {
	card, err := e.scoreCard(ctx)
	if err != nil {
		return score.Sheet{}, err
	}
	sheet, err := e.signCard(ctx, card)
	if err != nil && !errors.Is(err, ErrNoIdentity) {
		sheet.Warnings = append(sheet.Warnings, "it could not be signed: "+err.Error())
	}
	return sheet, nil
}

// PublishScore signs the score, and offers it to each pinned relay.
func (e *Engine) PublishScore(ctx context.Context) (sheet score.Sheet, round Round, err error) {
	card, err := e.scoreCard(ctx)
	if err == nil && len(e.relays()) == 0 {
		err = ErrNoRelays
	}
	if err == nil {
		sheet, err = e.signCard(ctx, card)
	}
	if err != nil {
		return sheet, round, err
	}
	return sheet, e.offer(ctx, e.relays(), relaywire.PathScores+string(sheet.ID), sheet.Signature), nil
}

// Countersign signs that a report of this agent's own bears out the passes in another's published score, and tells the relays.
func (q Inquirer) Countersign(ctx context.Context, id keylog.ID, report drill.Report) (round Round, err error) {
	e := q.Engine
	own, err := e.self(ctx)
	if err != nil {
		return round, err
	}
	errOwn := errors.New("an identity cannot countersign its own score, or that of one which it has followed or been followed by.\nAsk a peer to run the drills, and then: backstay score countersign")
	if own.ID == id {
		return round, errOwn
	}
	found, err := q.published(ctx, id)
	if err != nil {
		return round, err
	}
	if score.Kin(own.State, found.subject.State) {
		return round, errOwn
	}
	witnessed, err := found.card.BorneOut(report, keylog.TimeOf(q.now()))
	if err != nil {
		return round, fmt.Errorf("%w. Nothing was signed.\nRun the drills on that agent with: backstay drill --json", err)
	}
	signed, err := e.signBody(ctx, keylog.Countersign, keylog.Statement{To: id, SHA256: found.card.Claim()}, witnessed,
		fmt.Sprintf("countersigned %s in the score of %s", plain.Count(len(found.card.Passes()), "pass", "passes"), id))
	if err != nil {
		return round, err
	}
	return e.offer(ctx, found.holders, relaywire.PathScores+string(id)+relaywire.PathCountersignatures, signed), nil
}

// offer posts a signature to all the relays at once, and registers where that is needed.
func (e *Engine) offer(ctx context.Context, urls []string, path string, signed score.Signed) Round {
	round := Round{Relays: make([]dossier.Relay, len(urls))}
	var work sync.WaitGroup
	for i, url := range urls {
		work.Go(func() {
			l := &relayLink{Engine: e, relay: relaylink.Relay(url)}
			err := e.read(ctx, func(t txn) (err error) {
				l.Link, err = mail.GetLink(t.Tx, t.agent, url)
				return err
			})
			if l.saved = l.Link; err == nil {
				err = l.call(ctx, func(_ self, _ runKey, c relaylink.Caller) error {
					return l.relay.Post(ctx, c, path, signed, &struct{}{})
				})
			}
			if err == nil && slices.Contains(e.relays(), url) { // a score that is refused is no trouble with the relay
				l.conclude(ctx, nil)
			}
			round.Relays[i] = dossier.Relay{URL: url, Key: l.Key, Events: l.Events, Code: relaylink.CodeOf(err), Trouble: troubleOf(err)}
		})
	}
	work.Wait()
	for _, r := range round.Relays {
		if r.Trouble == "" {
			round.Well++
		}
	}
	return round
}
