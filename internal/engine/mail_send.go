package engine

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/backstay/backstay/internal/capabilities/identity"
	"github.com/backstay/backstay/internal/capabilities/lease"
	"github.com/backstay/backstay/internal/capabilities/mail"
	"github.com/backstay/backstay/internal/pure/backoff"
	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/internal/pure/keylog"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/plain"
	"github.com/backstay/backstay/internal/pure/relaywire"
	"github.com/backstay/backstay/internal/pure/slip39"
	"github.com/backstay/backstay/internal/storage/store"
)

const (
	// MaxOutbox bounds the messages that wait for their acknowledgement.
	MaxOutbox               = 50_000
	maxUnread               = 50_000
	firstResend, lastResend = 10 * time.Second, time.Hour
	// MailLife is how long a message is worth sending, unless its sender says otherwise.
	MailLife = 7 * 24 * time.Hour
)

// Sending is mail for one reader.
type Sending struct {
	To     keylog.ID
	Bodies []string
	// Key, if set, names these messages for good, so that a repeat sends nothing more.
	Key  string
	Life time.Duration
	// Wait is how long to wait for the reader's acknowledgement.
	Wait time.Duration
}

// Sent is how mail stands when SendMail returns. What is not acknowledged stays in the outbox.
type Sent struct {
	Messages     int `json:"messages"`
	Acknowledged int `json:"acknowledged"`
	// Repeated counts those that an earlier call had queued under the key, and Expired those that ran out unacknowledged.
	Repeated int `json:"repeated"`
	Expired  int `json:"expired"`
	Round
}

func (e *Engine) checkMail(m Sending) error {
	switch {
	case e.stage != nil:
		return errors.New("no mail is sent from inside a stage, as its work may be discarded.\nSend it after the commit")
	case len(e.relays()) == 0:
		return ErrNoRelays
	case m.Life > relaywire.LongestLife:
		return errors.New("a message can wait for 30 days at most.\nGive a shorter time")
	}
	for i, body := range m.Bodies {
		if len(body) > relaywire.MaxBodyBytes || !utf8.ValidString(body) {
			return fmt.Errorf("message %d is not UTF-8 text of at most 64 KiB, so nothing was sent.\nSend where to find it, with its signature", i+1)
		}
		if e.redactor.Surely(body) || holdsShare(body) {
			return fmt.Errorf("message %d holds a secret, and mail is stored and relayed in the clear, so nothing was sent.\nTake the secret out", i+1)
		}
	}
	return e.checkName("key", m.Key)
}

func holdsShare(text string) bool {
	for line := range strings.Lines(text) {
		if words := strings.Count(line, " ") + 1; words >= 33 && words < 40 {
			if _, err := slip39.ParseShare(line); err == nil {
				return true
			}
		}
	}
	return false
}

// SendMail has the mail on disk before any relay hears of it.
func (e *Engine) SendMail(ctx context.Context, m Sending) (sent Sent, err error) {
	if err := e.checkMail(m); err != nil {
		return sent, err
	}
	if _, _, err := e.runKey(ctx); err != nil {
		return sent, err
	}
	var ids []keylog.Tag
	until := e.clock.Now().Add(cmp.Or(m.Life, MailLife))
	if err := e.write(ctx, store.Durable, func(t txn) (err error) {
		sent = Sent{Messages: len(m.Bodies)}
		if err := e.maySend(t, m); err != nil {
			return err
		}
		ids, sent.Repeated, err = e.queue(t, m)
		return err
	}); err != nil {
		return sent, err
	}
	failpoint.Hit(failpoint.AfterMailQueued)
	how := syncing{enough: always, to: m.To}
	if m.Wait > 0 {
		how.enough = func() bool {
			acked, expired := e.fateOf(ctx, ids, until)
			return acked+expired == len(ids)
		}
		how.until = e.clock.Now().Add(min(m.Wait, relaywire.LongestLife))
	}
	if sent.Round, err = e.sync(ctx, how); !errors.Is(err, model.ErrFenced) {
		err = nil // it is queued, and a caller who is told otherwise would send it again
	}
	sent.Acknowledged, sent.Expired = e.fateOf(ctx, ids, until)
	return sent, err
}

func (e *Engine) maySend(t txn, m Sending) error {
	_, err := e.selfIn(t)
	pause, pauseErr := t.pause()
	reader, readerErr := e.dossier(t, m.To)
	open, openErr := mail.Open(t.Tx, t.agent)
	switch err := cmp.Or(err, pauseErr, readerErr, openErr, t.fence(lease.FenceDispatch)); {
	case err != nil:
		return err
	case pause != nil:
		return e.paused(*pause)
	case reader.Successor != "":
		return fmt.Errorf("%s is deprecated, so nothing was sent.\nIts successor is %s", m.To, reader.Successor)
	case open+len(m.Bodies) > MaxOutbox:
		return model.Refuse(model.ErrBreaker, "the outbox holds %d messages that are not acknowledged, and has room for %d, so nothing was sent.\nSee why with: backstay id sync", open, MaxOutbox)
	}
	return nil
}

func (e *Engine) queue(t txn, m Sending) (ids []keylog.Tag, repeated int, err error) {
	counters, err := mail.GetCounters(t.Tx, t.agent)
	digest := fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%s%q", m.To, m.Bodies)))[:32]
	for i := 0; i < len(m.Bodies) && err == nil; i++ {
		out := mail.Out{ID: randomTag(), Kind: keylog.Mail, To: m.To, Body: m.Bodies[i], Expires: t.now.Add(cmp.Or(m.Life, MailLife))}
		if m.Key != "" { // a store from an older backup gives it the same id, so its reader still knows it
			out.ID, out.Digest = keylog.Digest(sha256.Sum256(fmt.Appendf(nil, "%d %s", i, m.Key))).Tag(), digest
		}
		earlier, found, getErr := mail.GetOut(t.Tx, t.agent, out.ID)
		switch ids = append(ids, out.ID); {
		case getErr != nil:
			err = getErr
		case !found:
			err = t.enqueue(&counters, out)
		case earlier.Digest != digest:
			err = model.Refuse(model.ErrKeyConflict, "the key %q belongs to other mail, so nothing was sent.\nGive this a key of its own.", m.Key)
		default:
			repeated++
		}
	}
	if err == nil && repeated < len(ids) {
		_, err = t.log(model.EventMail, e.task, fmt.Sprintf("%s for %s", plain.Count(len(ids)-repeated, "message"), m.To))
	}
	return ids, repeated, cmp.Or(err, identity.AddPeer(t.Tx, t.agent, m.To), mail.PutCounters(t.Tx, t.agent, counters))
}

func (t txn) enqueue(c *mail.Counters, m mail.Out) error {
	c.Turn++
	if m.Turn, m.Due = c.Turn, t.now.Add(backoff.Delay(m.Try+1, firstResend, lastResend)); m.Expires.Before(m.Due) {
		m.Due = m.Expires
	}
	return mail.PutOut(t.Tx, t.agent, m)
}

// fateOf counts the messages that have ended. One with no key leaves no row, and was acknowledged if that was before it ran out.
func (e *Engine) fateOf(ctx context.Context, ids []keylog.Tag, expires time.Time) (acked, expired int) {
	_ = e.read(ctx, func(t txn) error { // they count as open
		for _, id := range ids {
			switch m, found, err := mail.GetOut(t.Tx, t.agent, id); {
			case err != nil:
				return err
			case m.Acked, !found && t.now.Before(expires):
				acked++
			case m.Turn == 0:
				expired++
			}
		}
		return nil
	})
	return acked, expired
}

// requeue gives another turn to the mail that is overdue, and ends what has run out.
func (e *Engine) requeue(ctx context.Context) error {
	const atOnce = 5000
	var due []mail.Out
	look := func(t txn) (err error) {
		due, err = mail.Due(t.Tx, t.agent, t.now, atOnce)
		return err
	}
	if err := e.read(ctx, look); err != nil || len(due) == 0 || failpoint.Off(failpoint.Resend) {
		return err
	}
	return e.write(ctx, store.Lazy, func(t txn) error {
		counters, err := mail.GetCounters(t.Tx, t.agent)
		err, expired := cmp.Or(err, look(t)), map[keylog.ID]int{}
		for _, m := range due {
			if m.Try++; t.now.Before(m.Expires) {
				err = cmp.Or(err, t.enqueue(&counters, m))
				continue
			}
			m.Turn = 0
			expired[m.To]++
			err = cmp.Or(err, mail.PutOut(t.Tx, t.agent, m))
		}
		for to, n := range expired {
			words := fmt.Sprintf("%s for %s ran out with no acknowledgement, and will not be sent again. Whether that mail was read is unknown", plain.Count(n, "message"), to)
			_, logErr := t.log(model.EventMail, "", words)
			err = cmp.Or(err, logErr, t.news(model.TopicRelay, "", words))
		}
		return cmp.Or(err, mail.PutCounters(t.Tx, t.agent, counters))
	})
}

// tellPeers queues a notice for each. It has no words: a peer reads what has happened from the key log.
func (t txn) tellPeers() error {
	peers, err := identity.Peers(t.Tx, t.agent)
	counters, countersErr := mail.GetCounters(t.Tx, t.agent)
	peers = append(peers, t.config().Identity.Peers...)
	slices.Sort(peers)
	for _, to := range slices.Compact(peers) {
		err = cmp.Or(err, t.enqueue(&counters, mail.Out{ID: randomTag(), Kind: keylog.Notice, To: to, Expires: t.now.Add(relaywire.LongestLife)}))
	}
	return cmp.Or(err, countersErr, mail.PutCounters(t.Tx, t.agent, counters))
}
