package engine

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/backstay/backstay/internal/capabilities/mail"
	"github.com/backstay/backstay/internal/pure/dossier"
	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/internal/pure/keylog"
	"github.com/backstay/backstay/internal/pure/plain"
	"github.com/backstay/backstay/internal/pure/relaywire"
	"github.com/backstay/backstay/internal/system/relaylink"
)

const (
	// maxRounds keeps a relay that never runs dry from holding its caller for ever.
	maxRounds = 1000
	// mailBatchBytes leaves room for base64, and for each message's own fields.
	mailBatchBytes = relaywire.MaxPageBytes / 2
	ackLife        = 7 * 24 * time.Hour
)

// exchange gives the relay what it has not had of the outbox, and takes what it holds, until neither is left.
func (l *relayLink) exchange(ctx context.Context) error {
	var taken intake
	for range maxRounds {
		var out []mail.Out
		var got relaywire.Delivery
		var own self
		if err := l.call(ctx, func(s self, k runKey, c relaylink.Caller) (err error) {
			if out, err = l.nextBatch(ctx); err != nil {
				return err
			}
			own, got = s, relaywire.Delivery{}
			return l.relay.Post(ctx, c, relaywire.PathMail, l.postOf(s, k, out, taken), &got)
		}); err != nil {
			return err
		}
		failpoint.Hit(failpoint.AfterMailPut)
		for i, m := range out {
			if l.Sent = m.Turn; got.Refused[i] != nil && (l.caresFor == "" || l.caresFor == m.To) {
				l.refusal = relaywire.Refuse(got.Refused[i].Code, "a message for %s, as %s", m.To, plain.Short(got.Refused[i].Message, 200))
			}
		}
		var err error
		if len(got.Forks)+len(got.Recoveries) > 0 {
			_, err = l.learn(ctx, dossier.Dossier{Log: own.Log, Hearsay: dossier.Hearsay{Forks: got.Forks, Recoveries: got.Recoveries}})
		}
		if err != nil || len(got.Mail) == 0 && len(out) == 0 {
			return err
		}
		if taken, err = l.takeIn(ctx, own, firstN(got.Mail, relaywire.MaxBatch)); err != nil {
			return err
		}
	}
	return nil
}

func (l *relayLink) nextBatch(ctx context.Context) (batch []mail.Out, err error) {
	err = l.read(ctx, func(t txn) error {
		pause, err := t.pause()
		if pause == nil && err == nil {
			batch, err = mail.After(t.Tx, t.agent, l.Sent, relaywire.MaxBatch)
		}
		return err
	})
	size := 0
	for i, m := range batch {
		if size += len(m.Body); size > mailBatchBytes {
			return batch[:i], err
		}
	}
	return batch, err
}

// postOf signs at the last moment, so no message goes out under a key that has been retired while it waited.
func (l *relayLink) postOf(s self, k runKey, out []mail.Out, taken intake) relaywire.Post {
	p, now := relaywire.Post{Taken: taken.copies}, keylog.TimeOf(l.clock.Now())
	for _, m := range out {
		p.Put = append(p.Put, keylog.Statement{From: s.ID, At: now, ID: m.ID, To: m.To, Try: m.Try, Expires: keylog.TimeOf(m.Expires), Body: []byte(m.Body)}.Sign(k.signer, m.Kind))
	}
	for _, to := range slices.Sorted(maps.Keys(taken.acks)) {
		p.Put = append(p.Put, keylog.Statement{From: s.ID, At: now, ID: randomTag(), To: to, Expires: now.Add(ackLife), Acks: taken.acks[to]}.Sign(k.signer, keylog.Ack))
	}
	return p
}
