package relay

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/backstay/backstay/internal/capabilities/identity"
	"github.com/backstay/backstay/internal/capabilities/mailbox"
	"github.com/backstay/backstay/internal/pure/dossier"
	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/internal/pure/httpsig"
	"github.com/backstay/backstay/internal/pure/keylog"
	"github.com/backstay/backstay/internal/pure/relaywire"
	"github.com/backstay/backstay/internal/storage/store"
)

const (
	// noAgent owns a relay's key logs.
	noAgent    = 0
	pageEvents = 500
)

func unknown(id keylog.ID) error {
	return relaywire.Refuse(relaywire.NotFound, "this relay has no key log of %s", id)
}

// View is open to anyone.
func (r *Relay) View(ctx context.Context, id keylog.ID, from int) (v relaywire.View, err error) {
	err = r.store.Read(ctx, func(tx *store.Tx) error {
		a, err := mailbox.Get(tx, id)
		if err != nil || a.Log.Events == 0 {
			return cmp.Or(err, unknown(id))
		}
		lines, err := identity.Lines(tx, noAgent, id, from, pageEvents)
		v = relaywire.View{
			Events: relaywire.Events{From: from, Lines: relaywire.Page(lines)}, Length: a.Log.Events, Last: a.Log.Last,
			Witness: a.Log.Witness(r.signer, now(tx)), Run: a.Run, Forks: a.Forks, Recoveries: a.Recoveries,
		}
		return err
	})
	return v, err
}

// Witness takes events. It does so for a blocked identity too, as an old log would mislead its peers.
func (r *Relay) Witness(ctx context.Context, s httpsig.Signed, id keylog.ID, offer relaywire.Events) error {
	if err := r.fromAnyone(ctx, s); err != nil {
		return err
	}
	return r.decide(ctx, store.Durable, id, func(tx *store.Tx, a *mailbox.Account) error {
		if err := r.admitsLog(tx, *a, offer); err != nil {
			return err
		}
		held, err := identity.Lines(tx, noAgent, id, offer.From, len(offer.Lines))
		shared := 0
		for shared < len(held) && held[shared].Digest() == offer.Lines[shared].Digest() {
			shared++
		}
		from, lines := offer.From+shared, offer.Lines[shared:]
		switch {
		case err != nil || len(lines) == 0:
			return err
		case from < a.Log.Events:
			return contest(tx, a, from, lines)
		}
		state := a.Log
		for _, line := range lines {
			if state, _, err = state.Apply(line); err != nil || state.ID != id {
				return invalid(err)
			}
		}
		return adopt(tx, a, state, lines)
	})
}

func (r *Relay) admitsLog(tx *store.Tx, a mailbox.Account, offer relaywire.Events) error {
	switch {
	case offer.From < 0 || len(offer.Lines) == 0:
		return relaywire.Refuse(relaywire.Malformed, "the request needs lines, and the number of the first")
	case a.Log.Events == 0 && (a.Blocked || r.Closed && !a.Allowed):
		return notAdmitted(a)
	case offer.From > a.Log.Events:
		return behind(a)
	case a.Log.Events > 0 || a.Allowed:
		return nil
	}
	n, err := mailbox.Count(tx)
	if err == nil && n >= r.MaxAccounts {
		return relaywire.Refuse(relaywire.Full, "this relay holds %d identities, and takes no more", n)
	}
	return err
}

func invalid(err error) error {
	switch {
	case err == nil:
		return relaywire.Refuse(relaywire.Malformed, "the events are of another identity")
	case errors.Is(err, keylog.ErrElsewhere):
		return relaywire.Refuse(relaywire.Differs, "%v", err)
	}
	return relaywire.Refuse(relaywire.Malformed, "%v", err)
}

func adopt(tx *store.Tx, a *mailbox.Account, state keylog.State, lines []keylog.Line) error {
	if state.Basis != a.Log.Basis && !failpoint.Off(failpoint.Veto) {
		a.Recoveries = nil
	}
	a.Log, a.Run = state, ""
	return cmp.Or(identity.PutLines(tx, noAgent, a.ID, state.Events-len(lines), lines), mailbox.Put(tx, *a))
}

// contest judges events for places that are taken, and keeps the proof if they are valid.
func contest(tx *store.Tx, a *mailbox.Account, from int, lines []keylog.Line) error {
	held, err := identity.Log(tx, noAgent, a.ID, keylog.Log{})
	if err != nil {
		return err
	}
	offered, err := held.Before(from).Extend(lines...)
	if err != nil || offered.ID != a.ID {
		return invalid(err)
	}
	kept, fork := held.Meet(offered)
	if a.Forks = keylog.WithFork(a.Forks, fork); kept.Last == offered.Last {
		return adopt(tx, a, offered.State, lines)
	}
	return cmp.Or[error](mailbox.Put(tx, *a), relaywire.Refuse(relaywire.Forked, "the key log has forked: this relay has witnessed another event %d, and shows both to whoever asks", from))
}

// Time begins the waiting period of a recovery, and gives its receipt once that is over.
func (r *Relay) Time(ctx context.Context, s httpsig.Signed, id keylog.ID, proof keylog.Proof) (p relaywire.Pending, err error) {
	request, err := keylog.OpenRequest(proof.Request)
	if err != nil {
		return p, relaywire.Refuse(relaywire.Malformed, "%v", err)
	}
	if err := r.authentic(ctx, s, request.By); err != nil {
		return p, err
	}
	err = r.decide(ctx, store.Durable, id, func(tx *store.Tx, a *mailbox.Account) error {
		_, err := a.Log.Vouched(proof)
		i := slices.IndexFunc(a.Recoveries, func(known relaywire.Pending) bool { return known.Request == proof.Request })
		switch {
		case a.Log.Events == 0:
			return unknown(id)
		case errors.Is(err, keylog.ErrVetoed):
			return relaywire.Refuse(relaywire.Vetoed, "%v", err)
		case err != nil:
			return relaywire.Refuse(relaywire.Malformed, "%v", err)
		case i < 0 && len(a.Recoveries) == dossier.MaxPending:
			return relaywire.Refuse(relaywire.Full, "%d recoveries of this identity are under way already", len(a.Recoveries))
		case i < 0:
			i, a.Recoveries = len(a.Recoveries), append(a.Recoveries, relaywire.Pending{Proof: keylog.Proof{Request: proof.Request, Vouches: proof.Vouches}, Opened: now(tx)})
		}
		if p = a.Recoveries[i]; now(tx) >= p.Opened.Add(a.Log.Guardians.Waiting()) || failpoint.Off(failpoint.WaitingPeriod) {
			p.Receipt = keylog.Waited(r.signer, p.Request, p.Opened, now(tx))
		}
		return mailbox.Put(tx, *a)
	})
	return p, err
}
