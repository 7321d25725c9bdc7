package engine

import (
	"cmp"
	"context"
	"slices"

	"github.com/backstay/backstay/internal/capabilities/outbox"
	"github.com/backstay/backstay/internal/pure/config"
	"github.com/backstay/backstay/internal/pure/handoff"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/notice"
	"github.com/backstay/backstay/internal/pure/plain"
	"github.com/backstay/backstay/internal/pure/weblink"
	"github.com/backstay/backstay/internal/storage/store"
)

// post puts a message in the outbox of every channel, as its topic's mode says.
func (t txn) post(topic model.Topic, question, page string, m notice.Message) error {
	mode := t.config().Modes.Of(topic)
	if mode == model.Invisible || len(t.config().Channels) == 0 {
		return nil
	}
	m.ID, m.Agent, m.Event, m.Mode, m.At = newID("m"), t.inForce.Name, string(topic), string(mode), t.now
	for _, channel := range t.config().Channels {
		if err := outbox.Add(t.Tx, t.agent, outbox.Letter{Channel: channel.Name, Message: m, Question: question, Page: page}); err != nil {
			return err
		}
	}
	*t.posted = true
	return nil
}

// news posts something that needs no answer. fields are labels and texts in turn.
func (t txn) news(topic model.Topic, task, title string, fields ...string) error {
	return t.newsAt(weblink.News(t.inForce.Name, topic, task), topic, task, title, fields...)
}

// newsAt is news that has a page of its own in the console.
func (t txn) newsAt(page string, topic model.Topic, task, title string, fields ...string) error {
	m := notice.Message{Title: title}
	for pair := range slices.Chunk(append(fields, "Task", task), 2) {
		if pair[1] != "" {
			m.Fields = append(m.Fields, notice.Field{Label: pair[0], Text: pair[1]})
		}
	}
	return t.post(topic, "", page, m)
}

// Announce posts news of the run.
func (r *Run) Announce(ctx context.Context, topic model.Topic, title string) error {
	e := r.engine
	if c := e.pinned().Config; len(c.Channels) == 0 || c.Modes.Of(topic) == model.Invisible {
		return nil
	}
	return e.write(ctx, store.Lazy, func(t txn) error {
		report, err := e.report(t, r.Task)
		return cmp.Or(err, t.news(topic, r.Task, e.storable(title, 600), report.Fields()...))
	})
}

// HasLetters reports whether the outbox holds any.
func (e *Engine) HasLetters(ctx context.Context) (has bool) {
	_ = e.read(ctx, func(t txn) error {
		backlogs, err := t.undelivered()
		has = len(backlogs) > 0
		return err
	})
	return has
}

// undelivered says what each channel has yet to take.
func (t txn) undelivered() ([]handoff.Backlog, error) {
	backlogs := []handoff.Backlog{}
	for _, channel := range t.config().Channels {
		letters, err := outbox.Unsent(t.Tx, t.agent, channel.Name, 20)
		if err != nil {
			return nil, err
		}
		if len(letters) == 0 {
			continue
		}
		backlog := handoff.Backlog{Channel: channel.Name}
		for _, l := range letters {
			backlog.Error, backlog.Stuck = cmp.Or(l.Error, backlog.Error), backlog.Stuck || l.Stuck
		}
		if backlog.Messages, err = outbox.CountUnsent(t.Tx, t.agent, channel.Name); err != nil {
			return nil, err
		}
		recent, err := outbox.SentSince(t.Tx, t.agent, channel.Name, t.now.Add(-floodWindow), floodSize)
		if err != nil {
			return nil, err
		}
		backlog.Paced = backlog.Error == "" && len(recent) == floodSize
		backlogs = append(backlogs, backlog)
	}
	return backlogs, nil
}

// readdress follows a change of channels: what a removed one had not taken goes
// to those that were added, and every letter is worth another try.
func (t txn) readdress(before, after config.Config) error {
	has := func(c config.Config, name string) bool {
		return slices.ContainsFunc(c.Channels, func(channel notice.Channel) bool { return channel.Name == name })
	}
	moved := map[string]bool{}
	for _, old := range before.Channels {
		if has(after, old.Name) {
			if err := t.unstick(old.Name); err != nil {
				return err
			}
			continue
		}
		letters, err := outbox.Unsent(t.Tx, t.agent, old.Name, maxBacklog)
		for _, l := range letters {
			for _, added := range after.Channels {
				if err == nil && !has(before, added.Name) && !moved[l.Message.ID] {
					err, *t.posted = outbox.Add(t.Tx, t.agent, outbox.Letter{Channel: added.Name, Message: l.Message, Question: l.Question, Page: l.Page}), true
				}
			}
			moved[l.Message.ID] = true
		}
		if err := cmp.Or(err, outbox.DropChannel(t.Tx, t.agent, old.Name)); err != nil {
			return err
		}
	}
	return nil
}

func (t txn) unstick(channel string) error {
	letters, err := outbox.Unsent(t.Tx, t.agent, channel, maxBacklog)
	for _, l := range letters {
		if err == nil && l.Error != "" {
			l.Stuck, l.DueAt, *t.posted = false, t.now, true
			err = outbox.Put(t.Tx, l)
		}
	}
	return err
}

func short(text string) string { return plain.Clip(text, 300) }
