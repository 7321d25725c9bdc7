package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/backstay/backstay/internal/capabilities/identity"
	"github.com/backstay/backstay/internal/capabilities/mail"
	"github.com/backstay/backstay/internal/pure/dossier"
	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/internal/pure/keylog"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/plain"
	"github.com/backstay/backstay/internal/pure/relaywire"
	"github.com/backstay/backstay/internal/storage/store"
)

// inboxKept outlasts any message, so no copy comes after its original is forgotten.
const inboxKept = 2 * relaywire.LongestLife

// Message is one that has been received.
type Message = mail.In

// intake is what to tell a relay and the senders, once a batch is on disk.
type intake struct {
	copies []relaywire.Copy
	acks   map[keylog.ID][]keylog.Tag
}

// arrival is a message whose run key has been shown to speak for its sender.
type arrival struct {
	keylog.Statement
	epoch  int64
	sender dossier.Dossier
}

// takeIn stores what is genuine and new. The rest is dropped with no acknowledgement,
// so a sender whose key was retired on the way signs it again.
func (e *Engine) takeIn(ctx context.Context, own self, batch []relaywire.Envelope) (in intake, err error) {
	in.acks = map[keylog.ID][]keylog.Tag{}
	var fresh []relaywire.Envelope
	if err := e.read(ctx, func(t txn) error {
		for _, m := range batch {
			known, err := mail.Has(t.Tx, t.agent, m.From, m.ID)
			if in.copies = append(in.copies, m.Copy); err != nil {
				return err
			} else if known && !failpoint.Off(failpoint.OneDelivery) {
				in.acks[m.From] = append(in.acks[m.From], m.ID)
			} else {
				fresh = append(fresh, m)
			}
		}
		return nil
	}); err != nil || len(fresh) == 0 {
		return in, err
	}
	arrivals, rejected, err := e.vet(ctx, own, fresh)
	if err != nil {
		return in, err
	}
	if err := e.write(ctx, store.Durable, func(t txn) error { return e.storeMail(t, arrivals, rejected) }); err != nil {
		return in, err
	}
	failpoint.Hit(failpoint.AfterMailStored)
	for _, a := range arrivals {
		if a.Type != keylog.Ack {
			in.acks[a.From] = append(in.acks[a.From], a.ID)
		}
	}
	return in, nil
}

// vet asks every relay for each sender's log, as the one that brought the mail may have missed a revocation.
func (e *Engine) vet(ctx context.Context, own self, batch []relaywire.Envelope) (arrivals []arrival, rejected []string, err error) {
	senders, delegations := map[keylog.ID]dossier.Dossier{}, map[keylog.Line]keylog.Delegation{}
	latest := map[keylog.ID]keylog.Delegation{}
	for _, m := range batch {
		d, seen := delegations[m.Delegation]
		if !seen {
			d, _ = keylog.OpenDelegation(m.Delegation)
			delegations[m.Delegation] = d
		}
		s, err := d.Open(m.Statement)
		if err != nil || s.To != own.ID || s.From != m.From || s.ID != m.ID || m.Received <= 0 || s.Expires < keylog.TimeOf(e.clock.Now()) {
			rejected = append(rejected, "it is damaged, has run out, or is for another reader")
			continue
		}
		if _, asked := senders[d.ID]; !asked {
			if senders[d.ID], err = e.senderOf(ctx, d.ID, m.Delegation); err != nil {
				return nil, nil, err
			}
			latest[d.ID] = senders[d.ID].Latest()
		}
		sender := senders[d.ID]
		standing, why := sender.Judge(d, keylog.Evidence{Claimed: s.At, Received: m.Received, Latest: latest[d.ID]})
		switch {
		case !e.admits(sender, s.Type):
			rejected = append(rejected, string(d.ID)+" is not among the peers")
		case standing != keylog.Valid:
			rejected = append(rejected, "from "+string(d.ID)+", "+why)
		default:
			arrivals = append(arrivals, arrival{s, d.Epoch, sender})
		}
	}
	return arrivals, rejected, nil
}

// senderOf remembers only those that may write.
func (e *Engine) senderOf(ctx context.Context, id keylog.ID, run keylog.Line) (dossier.Dossier, error) {
	d, relays, err := Inquirer{Engine: e, hasty: true}.gather(ctx, id)
	switch {
	case err == nil && !answered(relays):
		return d, errors.New("the key log of a sender cannot be had")
	case err != nil || d.Events == 0 || !e.admits(d, keylog.Notice):
		return d, err
	}
	return e.learn(ctx, d.Merge(dossier.Dossier{Hearsay: dossier.Hearsay{Run: run}}))
}

// admits lets a peer's successor say that it is that, and no more until a person lists it.
func (e *Engine) admits(sender dossier.Dossier, kind keylog.Kind) bool {
	peers := e.Config().Identity.Peers
	switch kind {
	case keylog.Ack:
		return true
	case keylog.Mail, keylog.Notice:
		return len(peers) == 0 || slices.Contains(peers, sender.ID) || kind == keylog.Notice && slices.Contains(peers, sender.Inherits)
	}
	return false
}

func (e *Engine) storeMail(t txn, arrivals []arrival, rejected []string) error {
	counters, err := mail.GetCounters(t.Tx, t.agent)
	before := counters.Stored
	for i := 0; i < len(arrivals) && err == nil; i++ {
		if a := arrivals[i]; a.Type == keylog.Ack {
			err = t.acknowledge(a)
		} else if err = e.storeMessage(t, a, &counters); err == nil && (i == 0 || arrivals[i-1].From != a.From || arrivals[i-1].Type == keylog.Ack) {
			err = identity.AddPeer(t.Tx, t.agent, a.From)
		}
	}
	if unread, _ := mail.Count(t.Tx, t.agent, counters.Handed); counters.Stored > before && unread > maxUnread {
		return errors.New("too many messages are unread, so no more are taken. Read them with: backstay mail receive")
	}
	if len(rejected) > 0 && err == nil {
		_, err = t.log(model.EventMail, "", fmt.Sprintf("%s rejected: %s", plain.Count(len(rejected), "message was", "messages were"), rejected[0]))
	}
	return cmp.Or(err, mail.PutCounters(t.Tx, t.agent, counters))
}

func (t txn) acknowledge(a arrival) error {
	for _, id := range a.Acks {
		m, found, err := mail.GetOut(t.Tx, t.agent, id)
		if found && m.To == a.From && !m.Acked {
			m.Turn, m.Acked = 0, true
			err = mail.PutOut(t.Tx, t.agent, m)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (e *Engine) storeMessage(t txn, a arrival, c *mail.Counters) error {
	m := mail.In{Number: max(c.Stored, c.Floor) + 1, ID: a.ID, Kind: a.Type, From: a.From, Epoch: a.epoch, At: t.now, Body: strings.ToValidUTF8(string(a.Body), "\uFFFD")}
	if failpoint.Off(failpoint.OneDelivery) {
		m.ID = randomTag()
	}
	// A sender that has migrated sends again what its former self had not seen acknowledged.
	for _, from := range slices.Compact([]keylog.ID{a.From, cmp.Or(a.sender.Inherits, a.From)}) {
		if known, err := mail.Has(t.Tx, t.agent, from, m.ID); known || err != nil {
			return err
		}
	}
	if m.Redacted = e.redactor.Surely(m.Body); m.Redacted {
		m.Body = e.redactor.Text(m.Body)
	}
	if a.Type == keylog.Notice {
		m.Body = a.sender.Notice(t.config().Identity.WithDefaults().TooFast)
	}
	c.Stored = m.Number
	return mail.PutIn(t.Tx, t.agent, m)
}

// Receiving asks for mail.
type Receiving struct {
	// After, if set, gives the messages that follow that number, whether they have been handed over or not.
	After *int64
	Limit int
	Wait  time.Duration
}

// Receive notes on disk that it has handed a message over before it does, so none is handed over twice. One that a crash swallows is still there for After.
func (e *Engine) Receive(ctx context.Context, r Receiving) (messages []Message, done Round, err error) {
	if len(e.relays()) == 0 {
		return nil, done, ErrNoRelays
	}
	how := syncing{enough: func() (has bool) {
		_ = e.read(ctx, func(t txn) error { // the next write meets the same fault
			c, err := mail.GetCounters(t.Tx, t.agent)
			has = c.Stored > *cmp.Or(r.After, &c.Handed)
			return err
		})
		return has
	}}
	if r.Wait > 0 {
		how.until = e.clock.Now().Add(min(r.Wait, relaywire.LongestLife))
	}
	if done, err = e.sync(ctx, how); err != nil {
		return nil, done, err
	}
	err = e.write(ctx, store.Durable, func(t txn) error {
		counters, err := mail.GetCounters(t.Tx, t.agent)
		if err == nil {
			messages, err = mail.Since(t.Tx, t.agent, *cmp.Or(r.After, &counters.Handed), r.Limit)
		}
		if err != nil || len(messages) == 0 {
			return err
		}
		if r.After == nil || *r.After <= max(counters.Handed, counters.Floor) {
			counters.Handed = max(counters.Handed, messages[len(messages)-1].Number)
		}
		return cmp.Or(mail.PutCounters(t.Tx, t.agent, counters), mail.Prune(t.Tx, t.agent, counters.Handed, t.now.Add(-inboxKept)))
	})
	return messages, done, err
}
