package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/backstay/backstay/internal/pure/dossier"
	"github.com/backstay/backstay/internal/pure/keylog"
	"github.com/backstay/backstay/internal/pure/relaywire"
	"github.com/backstay/backstay/internal/pure/score"
	"github.com/backstay/backstay/internal/system/relaylink"
)

// ErrNoScore is for an identity of which no score can be had that verifies.
var ErrNoScore = errors.New("no valid score is at hand")

// publication is the newest score that verifies, with all that the relays offer as its countersignatures.
type publication struct {
	subject           dossier.Dossier
	card              score.Card
	signature         score.Signed
	countersignatures []score.Signed
	// holders are the relays that have a valid score.
	holders  []string
	warnings []string
}

func (q Inquirer) now() time.Time {
	if q.Engine == nil {
		return time.Now()
	}
	return q.Engine.clock.Now()
}

// consider takes a score if it verifies, and is the newest so far.
func (p *publication) consider(signed score.Signed, now time.Time) error {
	card, err := signed.Card(p.subject.ID, keylog.TimeOf(now))
	if err = cmp.Or(err, signed.Judge(p.subject.Log, p.subject.Latest())); err != nil {
		return fmt.Errorf("the score does not verify: %w", err)
	}
	if p.signature.Statement == "" || card.At > p.card.At {
		p.card, p.signature = card, signed
	}
	return nil
}

func (q Inquirer) publicationOf(ctx context.Context, id keylog.ID) (p publication, err error) {
	var relays []dossier.Relay
	if p.subject, relays, err = q.inquire(ctx, id); err != nil {
		return p, err
	}
	if p.warnings = p.subject.Warnings(q.settings().TooFast); !answered(relays) && !q.owns(ctx, id) {
		p.warnings = append(p.warnings, "no relay has confirmed the key log at hand, so a later revocation would not be seen")
	}
	return p, nil
}

func (q Inquirer) published(ctx context.Context, id keylog.ID) (p publication, err error) {
	urls := q.settings().Relays
	if len(urls) == 0 {
		return p, errors.New("there is no relay to ask for the score.\nName one with --relay")
	}
	answers, failures := make([]relaywire.Scored, len(urls)), make([]error, len(urls))
	var work sync.WaitGroup
	for i, url := range urls {
		work.Go(func() { answers[i], failures[i] = relaylink.Relay(url).Score(ctx, id) })
	}
	work.Wait()
	// The log is read second, so that it has the key of any score that was.
	if p, err = q.publicationOf(ctx, id); err != nil {
		return p, err
	}
	var lacking []dossier.Relay
	for i, url := range urls {
		if failures[i] == nil {
			failures[i] = p.consider(answers[i].Signature, q.now())
		}
		if failures[i] != nil {
			lacking = append(lacking, dossier.Relay{URL: url, Trouble: troubleOf(failures[i])})
			p.warnings = append(p.warnings, lacking[len(lacking)-1].String())
			continue
		}
		p.holders, p.countersignatures = append(p.holders, url), append(p.countersignatures, firstN(answers[i].Countersignatures, score.MaxPeers)...)
	}
	if len(p.holders) == 0 {
		return p, fmt.Errorf("%w for %s.%s\nIts agent puts one there with: backstay score publish", ErrNoScore, id, troubles(lacking))
	}
	return p, nil
}

// Score gives an identity's published score, faded to the present. It checks every signature itself, and takes no relay's label.
// If any peers are trusted, no other's countersignature counts.
func (q Inquirer) Score(ctx context.Context, id keylog.ID, trusted []keylog.ID) (score.Sheet, error) {
	p, err := q.published(ctx, id)
	if err != nil {
		return score.Sheet{}, err
	}
	var peers []score.Peer
	q.hasty = len(p.holders) < len(q.settings().Relays) // or a relay that hangs is waited for once for each peer
	for i, signed := range p.countersignatures {
		by := signed.Signer()
		if len(trusted) > 0 && !slices.Contains(trusted, by) || slices.ContainsFunc(peers, func(counted score.Peer) bool { return counted.ID == by }) ||
			slices.ContainsFunc(p.countersignatures[:i], func(seen score.Signed) bool {
				return seen.Statement == signed.Statement && seen.Delegation == signed.Delegation
			}) {
			continue
		}
		if peer, err := q.peerOf(ctx, p, signed); err != nil {
			p.warnings = append(p.warnings, "a countersignature does not count: "+err.Error())
		} else {
			peers = append(peers, peer)
		}
	}
	return p.sheet(q.now(), peers...), nil
}

// peerOf remembers nothing of the peer, as anyone can countersign.
func (q Inquirer) peerOf(ctx context.Context, p publication, signed score.Signed) (score.Peer, error) {
	by := signed.Signer()
	if by == "" {
		return score.Peer{}, errors.New("it cannot be read")
	}
	known, _, err := q.gather(ctx, by)
	if err != nil || known.Events == 0 {
		return score.Peer{}, cmp.Or(err, fmt.Errorf("%w for %s", errUnknownIdentity, by))
	}
	peer, err := signed.Countersigns(p.card, p.subject.State, known.State, keylog.TimeOf(q.now()))
	return peer, cmp.Or(err, signed.Judge(known.Log, known.Latest()))
}

func (p publication) sheet(now time.Time, peers ...score.Peer) score.Sheet {
	sheet := p.card.Sheet(now).SignedBy(p.signature, peers...)
	sheet.Warnings = append(sheet.Warnings, p.warnings...)
	return sheet
}

// VerifyScore is Score for a signature that was handed over, and not published.
func (q Inquirer) VerifyScore(ctx context.Context, id keylog.ID, signed score.Signed) (score.Sheet, error) {
	p, err := q.publicationOf(ctx, id)
	if err != nil {
		return score.Sheet{}, err
	}
	signed.Received = 0 // no relay has said so
	if err := p.consider(signed, q.now()); err != nil {
		return score.Sheet{}, fmt.Errorf("%w for %s: %w.\nAsk for another, from: backstay score --json", ErrNoScore, id, err)
	}
	return p.sheet(q.now()), nil
}
