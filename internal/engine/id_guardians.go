package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/backstay/backstay/internal/capabilities/identity"
	"github.com/backstay/backstay/internal/pure/dossier"
	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/internal/pure/keylog"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/relaywire"
	"github.com/backstay/backstay/internal/system/relaylink"
)

// NameGuardians also names the pinned relays, by their keys, as those that time a recovery.
func (e *Engine) NameGuardians(ctx context.Context, a Authority, g keylog.Guardians) error {
	if err := e.RequireOperator(ctx, "naming guardians"); err != nil {
		return err
	}
	if len(g.Members) > 0 && len(e.relays()) == 0 {
		return errors.New("a recovery's wait is timed by relays, and none is pinned.\nAdd relays under [identity] in backstay.toml, and run: backstay apply")
	}
	for i := 0; len(g.Members) > 0 && i < len(e.relays()); i++ {
		about, err := relaylink.Relay(e.relays()[i]).About(ctx)
		if err != nil {
			return fmt.Errorf("each relay's key is needed, and for %s: %w.\nTry again when it is up, or take it out of backstay.toml", e.relays()[i], err)
		}
		g.Relays = append(g.Relays, about.Key)
	}
	if err := g.Validate(); err != nil {
		return err
	}
	return e.Rotate(ctx, a, keylog.Change{Guardians: &g})
}

// RequestRecovery makes a new master secret, and the request that guardians vouch for. While that request stands, it is given again.
func (q Inquirer) RequestRecovery(ctx context.Context, id keylog.ID, by string) (keylog.Line, keylog.Guardians, error) {
	e := q.Engine
	if err := e.RequireOperator(ctx, "recovering the identity"); err != nil {
		return "", keylog.Guardians{}, err
	}
	d, _, err := q.inquire(ctx, id)
	if err == nil && (len(d.Guardians.Members) == 0 || d.Final) {
		err = fmt.Errorf("%s has no guardians who can bring it back.\nUse its master secret with: backstay id recover. The last resort is: backstay id migrate", id)
	}
	if err != nil {
		return "", d.Guardians, err
	}
	s, _ := e.self(ctx)
	if s.Events > 1 && s.ID != id {
		return "", d.Guardians, fmt.Errorf("this agent's identity is %s.\nUse another agent", s.ID)
	} else if _, err := s.claimedMaster(); err == nil && s.ID == id {
		return s.own.Claim.Request, d.Guardians, nil
	}
	keys, err := e.newKeyFolder(id)
	master := randomSecret()
	request := d.Ask(master, keylog.TimeOf(e.clock.Now()))
	if err == nil {
		err = keys.Put(keylog.Master, master)
	}
	if err == nil {
		err = e.adopt(ctx, d, by, func(own *identity.Own) { own.Claim = keylog.Proof{Request: request} })
	}
	return request, d.Guardians, err
}

func (s self) claimedMaster() (keylog.Secret, error) {
	request, err := keylog.OpenRequest(s.own.Claim.Request)
	if err != nil {
		return keylog.Secret{}, errors.New("no recovery has been asked for here.\nBegin with: backstay id guardians request")
	}
	if request.Basis != s.Basis && !failpoint.Off(failpoint.Veto) {
		return keylog.Secret{}, model.Refuse(model.ErrApproval, "%v.\nSee what has happened with: backstay id show", keylog.ErrVetoed)
	}
	master, err := s.keys.Get(keylog.Master, request.By.Digest())
	if err != nil {
		err = fmt.Errorf("the request's new secret is %w in %s.\nBegin again with: backstay id guardians request", err, s.keys)
	}
	return master, err
}

// Claim takes vouches to the relays. Once they have seen the wait pass, it takes the identity over. Until then it returns when that will be.
func (q Inquirer) Claim(ctx context.Context, vouches []keylog.Line, by string) (ready time.Time, err error) {
	e := q.Engine
	id, err := e.OwnID(ctx)
	if err = cmp.Or(e.RequireOperator(ctx, "recovering the identity"), err); err == nil {
		_, _, err = q.inquire(ctx, id)
	}
	s, selfErr := e.self(ctx)
	master, masterErr := s.claimedMaster()
	if err = cmp.Or(err, selfErr, masterErr); err != nil {
		return ready, err
	}
	proof := s.own.Claim
	for _, vouch := range vouches {
		if !slices.ContainsFunc(proof.Vouches, vouch.SameSigner) {
			proof.Vouches = append(proof.Vouches, vouch)
		}
	}
	names, err := s.Vouched(proof)
	if len(names) > len(s.own.Claim.Vouches) {
		err = cmp.Or(e.changeOwn(ctx, fmt.Sprintf("%v have vouched for a new key", names), func(own *identity.Own) { own.Claim = proof }), err)
	}
	if err != nil {
		return ready, model.Refuse(model.ErrApproval, "%v.\nGive the guardians' files to: backstay id guardians claim", err)
	}
	if proof.Receipts, ready, err = q.collectReceipts(ctx, s, master, proof); err != nil || !ready.IsZero() {
		return ready, err
	}
	if err := e.changeOwn(ctx, "the waiting period is over", func(own *identity.Own) { own.NextAway = false }); err != nil {
		return ready, err
	}
	s.own.NextAway = false
	return ready, e.extend(ctx, s, keylog.Draft{Role: keylog.Master, Secret: master, Salt: randomTag(), Proof: &proof}, by)
}

func (q Inquirer) collectReceipts(ctx context.Context, s self, master keylog.Secret, proof keylog.Proof) (receipts []keylog.Line, ready time.Time, err error) {
	urls := q.settings().Relays
	relays, words := make([]dossier.Relay, len(urls)), make([]relaywire.Pending, len(urls))
	var asking sync.WaitGroup
	for i, url := range urls {
		asking.Go(func() {
			r := relaylink.Relay(url)
			about, err := r.About(ctx)
			if err == nil && !slices.Contains(s.Guardians.Relays, about.Key) {
				err = errors.New("it was not named to time a recovery")
			}
			if caller := (relaylink.Caller{Signer: keylog.Master.Signer(master), Relay: about.Key}); err == nil {
				if err = offerLog(ctx, r, caller, s.Log); err == nil {
					err = r.Post(ctx, caller, relaywire.PathRecoveries+string(s.ID), proof, &words[i])
				}
			}
			relays[i] = dossier.Relay{URL: url, Key: about.Key, Trouble: troubleOf(err)}
		})
	}
	asking.Wait()
	var opened []keylog.Time
	for i, r := range relays {
		if r.Trouble != "" || slices.IndexFunc(relays, func(other dossier.Relay) bool { return other.Key == r.Key }) < i {
			continue
		}
		if opened = append(opened, words[i].Opened); words[i].Receipt != "" {
			if _, _, err := s.Timed(proof.Request, words[i].Receipt); err == nil {
				receipts = append(receipts, words[i].Receipt)
			}
		}
	}
	slices.Sort(opened)
	switch quorum := s.Guardians.Quorum(); {
	case len(receipts) >= quorum:
	case len(opened) >= quorum:
		ready = opened[quorum-1].Add(s.Guardians.Waiting()).Time()
	default:
		err = fmt.Errorf("%d of the relays must time the wait, and %d do.%s\nTry again when those that were named are up", quorum, len(opened), troubles(relays))
	}
	return receipts, ready, err
}
