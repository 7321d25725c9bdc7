package engine

import (
	"cmp"

	"github.com/backstay/backstay/internal/capabilities/outbox"
	"github.com/backstay/backstay/internal/capabilities/registry"
	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/internal/pure/handoff"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/notice"
	"github.com/backstay/backstay/internal/pure/permit"
)

// parcel is the letters of one try, as one message.
type parcel struct {
	letters []outbox.Letter
	message notice.Message
	channel notice.Channel
	// revision is that of the configuration that the channel was read from.
	revision int64
}

// claimParcel drops the letters whose question has ended, and takes the rest. It takes
// none under an outdated configuration, whose address may have been given up.
func (t txn) claimParcel(channel string, batch []outbox.Letter) (p parcel, err error) {
	standing, err := registry.StandingOf(t.Tx, t.agent)
	if p.revision = t.inForce.Revision; err != nil || standing.Revision != p.revision {
		return p, err
	}
	p.channel, _ = t.channel(channel)
	var messages []notice.Message
	for _, l := range batch {
		m, moot, err := t.reword(l)
		l.DueAt = t.now.Add(claimFor)
		if err == nil && (moot || failpoint.Off(failpoint.Outbox)) {
			err = outbox.Drop(t.Tx, l)
		} else if err == nil {
			err = outbox.Put(t.Tx, l)
		}
		if err != nil {
			return p, err
		}
		if !moot {
			p.letters, messages = append(p.letters, l), append(messages, m)
		}
	}
	return p, t.wrap(&p, messages)
}

// wrap makes the parcel's message. Only the questions that it shows get a link that answers.
func (t txn) wrap(p *parcel, messages []notice.Message) (err error) {
	letters := map[string]outbox.Letter{}
	for _, l := range p.letters {
		letters[l.Message.ID] = l
	}
	link := func(m *notice.Message) (err error) {
		switch l, base := letters[m.ID], t.config().Serve.Base(); {
		case l.Question != "" && m.Mode == notice.Participatory:
			m.Link, err = t.newLink(l.Question, p.channel.Name)
		case base == "" || l.Page == "":
		case len(base+l.Page) > notice.MaxLinkBytes:
			m.Link = base
		default:
			m.Link = base + l.Page
		}
		return err
	}
	switch len(messages) {
	case 0:
		return nil
	case 1:
		p.message = messages[0]
		return link(&p.message)
	}
	p.message = notice.Digest(messages[0].ID+"-"+messages[len(messages)-1].ID, messages)
	for i := range p.message.Items {
		err = cmp.Or(err, link(&p.message.Items[i]))
	}
	return err
}

// reword brings a question's message up to date, since it may go out late.
func (t txn) reword(l outbox.Letter) (m notice.Message, moot bool, err error) {
	if m = l.Message; l.Question == "" {
		return m, false, nil
	}
	q, err := t.question(l.Question)
	switch a := q.Answer; {
	case err != nil:
		return m, false, err
	case a == nil:
		q.RaisedAt = t.now // the time that is left counts from here
		m.Fields = handoff.Notice(q, m.Agent).Fields
	case m.Mode == notice.HonestFailure && a.Option == model.Deny && a.By == "":
		m.Fields, m.Commands = append(handoff.Facts(q), notice.Field{Label: "Outcome", Text: permit.Verdict(*a)}), nil
	default:
		moot = true
	}
	return m, moot, nil
}
