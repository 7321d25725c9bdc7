package relay

import (
	"cmp"
	"context"
	"time"

	"github.com/backstay/backstay/internal/capabilities/mailbox"
	"github.com/backstay/backstay/internal/pure/httpsig"
	"github.com/backstay/backstay/internal/pure/keylog"
	"github.com/backstay/backstay/internal/pure/relaywire"
	"github.com/backstay/backstay/internal/storage/store"
)

const (
	// One sender cannot fill a reader's mailbox.
	mailboxBytes, senderBytes = 128 << 20, 32 << 20
	// remembered is how long the copies of a message that has been taken are dropped.
	remembered = 24 * time.Hour
)

// posting is one request's mail.
type posting struct {
	line keylog.Line
	keylog.Delegation
	// room is what the sender may still add to each mailbox.
	room map[keylog.ID]int
}

// Post has what it takes in on disk before it answers.
func (r *Relay) Post(ctx context.Context, s httpsig.Signed, post relaywire.Post) (answer relaywire.Delivery, err error) {
	p, err := r.poster(ctx, s)
	if err != nil {
		return answer, err
	}
	if len(post.Put) > 2*relaywire.MaxBatch || len(post.Taken) > relaywire.MaxBatch {
		return answer, relaywire.Refuse(relaywire.TooLarge, "a request may put %d messages, and take %d", 2*relaywire.MaxBatch, relaywire.MaxBatch)
	}
	statements := make([]keylog.Statement, len(post.Put))
	for i, line := range post.Put {
		if statements[i], err = p.Open(line); err != nil {
			return answer, relaywire.Refuse(relaywire.Malformed, "message %d: %v", i+1, err)
		}
	}
	err = r.decide(ctx, len(post.Put) > 0, p.ID, func(tx *store.Tx, a *mailbox.Account) (err error) {
		if err := r.standing(*a, p.Delegation, now(tx)); err != nil {
			return err
		}
		if !a.Registered {
			return unregistered()
		}
		answer, p.room = relaywire.Delivery{Refused: map[int]*relaywire.Refusal{}, Recoveries: a.Recoveries, Forks: a.Forks}, map[keylog.ID]int{}
		for i := 0; i < len(statements) && err == nil; i++ {
			var refusal *relaywire.Refusal
			if refusal, err = p.hold(tx, statements[i], post.Put[i]); refusal != nil {
				answer.Refused[i] = refusal
			}
		}
		for _, c := range post.Taken {
			err = cmp.Or(err, mailbox.Release(tx, a.ID, c, now(tx).Add(remembered)))
		}
		if err == nil {
			answer.Mail, err = mailbox.Waiting(tx, a.ID, now(tx))
		}
		return err
	})
	return answer, err
}

func (r *Relay) poster(ctx context.Context, s httpsig.Signed) (p posting, err error) {
	if err := r.store.Read(ctx, func(tx *store.Tx) (err error) {
		p.line, err = mailbox.Session(tx, s.KeyID, now(tx))
		return err
	}); err != nil {
		return p, err
	}
	if p.Delegation, err = keylog.OpenDelegation(p.line); err != nil {
		return p, relaywire.Refuse(relaywire.Expired, "the credential has expired, or is not this relay's. Ask for another")
	}
	return p, r.authentic(ctx, s, p.Key)
}

func (p *posting) hold(tx *store.Tx, s keylog.Statement, line keylog.Line) (*relaywire.Refusal, error) {
	switch {
	case s.Type != keylog.Mail && s.Type != keylog.Notice && s.Type != keylog.Ack, s.Try < 0:
		return relaywire.Refuse(relaywire.Malformed, "it is no mail"), nil
	case len(s.Body) > relaywire.MaxBodyBytes:
		return relaywire.Refuse(relaywire.TooLarge, "its body is larger than 64 KiB"), nil
	case s.Expires < now(tx) || s.Expires > now(tx).Add(relaywire.LongestLife+keylog.Skew):
		return relaywire.Refuse(relaywire.Expired, "it has expired, or would last for more than 30 days"), nil
	}
	if _, known := p.room[s.To]; !known {
		to, err := mailbox.Get(tx, s.To)
		if err != nil || !to.Registered || to.Blocked {
			return relaywire.Refuse(relaywire.NotFound, "its reader is not registered here"), err
		}
		if to.Log.Successor != "" {
			return relaywire.Refuse(relaywire.Deprecated, "its reader is deprecated in favour of %s", to.Log.Successor), nil
		}
		all, own, err := mailbox.Load(tx, s.To, p.ID)
		if p.room[s.To] = min(mailboxBytes-all, senderBytes-own); err != nil {
			return nil, err
		}
	}
	if p.room[s.To] < len(line) {
		return relaywire.Refuse(relaywire.Full, "its reader's mailbox is full"), nil
	}
	grown, err := mailbox.Hold(tx, s.To, relaywire.Envelope{Copy: relaywire.Copy{From: p.ID, ID: s.ID, Try: s.Try}, Delegation: p.line, Statement: line, Received: now(tx)}, s.Expires)
	p.room[s.To] -= grown
	return nil, err
}
