package relay

import (
	"cmp"
	"context"
	"crypto/rand"

	"github.com/backstay/backstay/internal/capabilities/mailbox"
	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/internal/pure/httpsig"
	"github.com/backstay/backstay/internal/pure/keylog"
	"github.com/backstay/backstay/internal/pure/relaywire"
	"github.com/backstay/backstay/internal/storage/store"
)

func notAdmitted(a mailbox.Account) error {
	return relaywire.Refuse(relaywire.Blocked, "this relay does not admit the agent. Its operator can change that with: backstay relay allow %s", a.ID)
}

func behind(a mailbox.Account) error {
	return &relaywire.Refusal{Code: relaywire.Behind, Message: "this relay lacks some of the key log. Send that first", Events: a.Log.Events}
}

// standing is checked at each request, so a credential ends with its key or its epoch.
func (r *Relay) standing(a mailbox.Account, d keylog.Delegation, at keylog.Time) error {
	latest, _ := keylog.OpenDelegation(a.Run)
	switch {
	case a.Blocked || r.Closed && !a.Allowed:
		return notAdmitted(a)
	case d.Seq >= a.Log.Events:
		return behind(a)
	case d.Seq < a.Log.Seq() && !failpoint.Off(failpoint.Revocation):
		return relaywire.Refuse(relaywire.Retired, "key %d has been retired, and key %d is the current one", d.Seq, a.Log.Seq())
	case d.Seq == a.Log.Seq() && d.By != a.Log.Key:
		return relaywire.Refuse(relaywire.Differs, "this relay has witnessed another key %d", d.Seq)
	case a.Log.Successor != "":
		return relaywire.Refuse(relaywire.Deprecated, "the identity is deprecated in favour of %s", a.Log.Successor)
	case !d.Covers(at):
		return relaywire.Refuse(relaywire.Expired, "the run key does not hold at the relay's time, %s", at.Time())
	case latest.Succeeds(d) && !failpoint.Off(failpoint.RunFence):
		refusal := relaywire.Refuse(relaywire.Fenced, "the run of epoch %d has taken over from this one, of epoch %d", latest.Epoch, d.Epoch)
		refusal.Run = a.Run
		return refusal
	}
	return nil
}

// Login gives a run key a credential, and fences every older run. Unless it is to register, the agent must be registered.
func (r *Relay) Login(ctx context.Context, s httpsig.Signed, l relaywire.Login, register bool) (session relaywire.Session, err error) {
	d, err := keylog.OpenDelegation(l.Delegation)
	if err != nil {
		return session, relaywire.Refuse(relaywire.Malformed, "%v", err)
	}
	if err := r.authentic(ctx, s, d.Key); err != nil {
		return session, err
	}
	err = r.decide(ctx, store.Durable, d.ID, func(tx *store.Tx, a *mailbox.Account) error {
		if err := r.standing(*a, d, now(tx)); err != nil {
			return err
		}
		if d.Seq == a.Log.Seq() && l.Last != a.Log.Last {
			return relaywire.Refuse(relaywire.Differs, "this relay has witnessed another event %d", d.Seq)
		}
		if a.Registered = a.Registered || register; !a.Registered {
			return unregistered()
		}
		if latest, _ := keylog.OpenDelegation(a.Run); a.Run == "" || d.Succeeds(latest) {
			a.Run = l.Delegation
		}
		session = relaywire.Session{Credential: rand.Text(), Expires: min(now(tx).Add(r.CredentialLife), d.Expires.Add(keylog.Skew))}
		return cmp.Or(mailbox.Put(tx, *a), mailbox.PutSession(tx, session.Credential, a.ID, l.Delegation, session.Expires))
	})
	return session, err
}

func unregistered() error {
	return relaywire.Refuse(relaywire.Unregistered, "the agent is not registered here")
}
