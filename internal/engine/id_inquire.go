package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/backstay/backstay/internal/capabilities/identity"
	"github.com/backstay/backstay/internal/capabilities/lease"
	"github.com/backstay/backstay/internal/pure/config"
	"github.com/backstay/backstay/internal/pure/dossier"
	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/internal/pure/keylog"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/relaywire"
	"github.com/backstay/backstay/internal/storage/store"
	"github.com/backstay/backstay/internal/system/relaylink"
)

// stragglers is how long the other relays get once one has done what was needed: as long again, within bounds.
func stragglers(began time.Time) time.Duration {
	return min(max(time.Since(began), 150*time.Millisecond), time.Second)
}

var errStraggler = errors.New("it was not waited for, as another had answered")

// Inquirer looks identities up. With no Engine it remembers nothing.
type Inquirer struct {
	Engine *Engine
	// Logs have been checked. Relays are asked beside the pinned ones.
	Logs   []keylog.Log
	Relays []string
	// hasty does not wait for every relay, and alone asks none.
	hasty, alone bool
}

func (e *Engine) relays() []string {
	relays := e.Config().Identity.Relays
	if failpoint.Off(failpoint.RelayFailover) {
		return firstN(relays, 1)
	}
	return relays
}

func (q Inquirer) settings() (s config.Identity) {
	if q.Engine != nil {
		s = q.Engine.Config().Identity
		if s.Relays = q.Engine.relays(); q.alone {
			s.Relays = nil
		}
	}
	for _, url := range q.Relays {
		if !slices.Contains(s.Relays, url) {
			s.Relays = append(slices.Clip(s.Relays), url)
		}
	}
	return s.WithDefaults()
}

// gather merges all that can be had of an identity, and stores nothing. The dossier is empty if nobody knows it.
func (q Inquirer) gather(ctx context.Context, id keylog.ID) (d dossier.Dossier, relays []dossier.Relay, err error) {
	if e := q.Engine; e != nil {
		err = e.read(ctx, func(t txn) (err error) {
			d, err = e.dossier(t, id)
			return err
		})
	}
	for _, l := range q.Logs {
		if l.ID == id {
			d = d.Merge(dossier.Dossier{Log: l})
		}
	}
	type word struct {
		at int
		dossier.Dossier
		key keylog.Key
		err error
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	urls, known, began := q.settings().Relays, d.Log, time.Now()
	words := make(chan word, len(urls))
	for i, url := range urls {
		relays = append(relays, dossier.Relay{URL: url, Trouble: errStraggler.Error()})
		go func() {
			w := word{at: i}
			w.Dossier, w.key, w.err = relaylink.Relay(url).Pull(ctx, id, known)
			words <- w
		}()
	}
	var enough <-chan time.Time
	for range urls {
		select {
		case w := <-words:
			relays[w.at] = dossier.Relay{URL: urls[w.at], Key: w.key, Events: w.Events, Code: relaylink.CodeOf(w.err), Trouble: troubleOf(w.err)}
			if d = d.Merge(w.Dossier); w.err == nil && q.hasty && enough == nil {
				enough = time.After(stragglers(began))
			}
		case <-enough:
			return d, relays, err
		}
	}
	return d, relays, err
}

func troubleOf(err error) string {
	if err == nil {
		return ""
	}
	return strings.ReplaceAll(err.Error(), "\n", " ")
}

// answered reports whether any relay has, if only to say that it does not know.
func answered(relays []dossier.Relay) bool {
	return slices.ContainsFunc(relays, func(r dossier.Relay) bool { return r.Trouble == "" || r.Code == relaywire.NotFound })
}

func troubles(relays []dossier.Relay) (text string) {
	for _, r := range relays {
		if r.Trouble != "" {
			text += "\n" + r.String()
		}
	}
	return text
}

var errUnknownIdentity = errors.New("no key log is at hand")

// inquire is gather for an identity that must be known, and remembers what it finds.
func (q Inquirer) inquire(ctx context.Context, id keylog.ID) (d dossier.Dossier, relays []dossier.Relay, err error) {
	if d, relays, err = q.gather(ctx, id); err == nil && d.Events == 0 {
		err = fmt.Errorf("%w for %s.%s\nGive its file with --log, or a relay that has it with --relay", errUnknownIdentity, id, troubles(relays))
	}
	if err == nil && q.Engine != nil {
		d, err = q.Engine.learn(ctx, d)
	}
	return d, relays, err
}

// learn stores what is new of an identity, and tells of what a person would want to know.
func (e *Engine) learn(ctx context.Context, heard dossier.Dossier) (merged dossier.Dossier, err error) {
	var held dossier.Dossier
	merge := func(t txn) (err error) {
		held, err = e.dossier(t, heard.ID)
		merged = held.Merge(heard)
		return err
	}
	if err := e.read(ctx, merge); err != nil || merged.Last == held.Last && reflect.DeepEqual(merged.Hearsay, held.Hearsay) {
		return merged, err
	}
	err = e.writeUnfenced(ctx, store.Durable, func(t txn) error {
		own, err := identity.Get(t.Tx, t.agent)
		if err := cmp.Or(err, merge(t)); err != nil {
			return err
		}
		whose, news := "The peer "+string(heard.ID), merged.News(held, t.config().Identity.WithDefaults().TooFast)
		if own.ID == heard.ID {
			if whose = "This agent's identity"; merged.Last != held.Last && held.Events > 0 {
				own.Superseded = true
				err = identity.Put(t.Tx, t.agent, own)
				news = append(news, fmt.Sprintf("its keys were changed elsewhere, and key %d is the current one. If that was not your doing: backstay id recover", merged.Seq()))
			}
		}
		for _, item := range news {
			_, logErr := t.log(model.EventIdentity, "", whose+": "+item)
			err = cmp.Or(err, logErr, t.news(model.TopicIdentity, "", whose+": "+item))
		}
		from := merged.Shared(held.Log)
		return cmp.Or(err, identity.PutLines(t.Tx, t.agent, heard.ID, from, merged.Lines[from:]), identity.PutHearsay(t.Tx, t.agent, heard.ID, merged.Hearsay))
	})
	return merged, err
}

// OwnID is the agent's.
func (e *Engine) OwnID(ctx context.Context) (keylog.ID, error) {
	s, err := e.self(ctx)
	return s.own.ID, err
}

// OwnReport says how the agent's identity stands, and asks no relay.
func (e *Engine) OwnReport(ctx context.Context) (dossier.Report, error) {
	id, err := e.OwnID(ctx)
	if err != nil {
		return dossier.Report{}, err
	}
	return Inquirer{Engine: e, alone: true}.Report(ctx, id)
}

// Log gives an identity's key log.
func (q Inquirer) Log(ctx context.Context, id keylog.ID) (keylog.Log, error) {
	d, _, err := q.inquire(ctx, id)
	return d.Log, err
}

// Report says how an identity stands.
func (q Inquirer) Report(ctx context.Context, id keylog.ID) (dossier.Report, error) {
	d, relays, err := q.inquire(ctx, id)
	if err != nil {
		return dossier.Report{}, err
	}
	var former dossier.Dossier
	if d.Inherits != "" {
		former, _, _ = q.inquire(ctx, d.Inherits) // without it the link is only a claim
	}
	r := d.Report(former.Log, relays, q.settings().TooFast)
	if q.Engine == nil {
		return r, nil
	}
	err = q.Engine.read(ctx, func(t txn) error {
		s, err := q.Engine.selfIn(t)
		if s.ID != id {
			return nil
		}
		l, leaseErr := lease.Get(t.Tx, t.agent)
		if r.Epoch = max(r.Epoch, l.Epoch); !q.Engine.InRun() {
			r.Holding = s.holding()
		}
		return cmp.Or(err, leaseErr)
	})
	return r, err
}
