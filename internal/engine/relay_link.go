package engine

import (
	"cmp"
	"context"
	"errors"

	"github.com/backstay/backstay/internal/capabilities/mail"
	"github.com/backstay/backstay/internal/pure/dossier"
	"github.com/backstay/backstay/internal/pure/keylog"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/relaywire"
	"github.com/backstay/backstay/internal/storage/store"
	"github.com/backstay/backstay/internal/system/relaylink"
)

// maxRemedies bounds what one request does about a relay's refusals.
const maxRemedies = 12

// relayLink is one goroutine's dealings with one relay.
type relayLink struct {
	*Engine
	mail.Link
	relay relaylink.Relay
	// saved is what the store has. register means that the next login is to register too.
	saved    mail.Link
	register bool
	// refusal is the relay's last word on a message that it would not hold, and that is for caresFor if that is set.
	refusal  error
	caresFor keylog.ID
}

// call makes a request under a credential, and mends whatever the relay says is in its way.
func (l *relayLink) call(ctx context.Context, request func(self, runKey, relaylink.Caller) error) error {
	for n := 0; ; n++ {
		s, k, err := l.runKey(ctx)
		if err != nil {
			return err
		}
		if err = l.logIn(ctx, s, k); err == nil {
			err = request(s, k, l.caller(k, l.Credential))
		}
		refusal, refused := errors.AsType[*relaywire.Refusal](err)
		if !refused || n == maxRemedies {
			return err
		}
		if err := l.remedy(ctx, s, k, refusal); err != nil {
			return err
		}
	}
}

func (l *relayLink) caller(k runKey, credential string) relaylink.Caller {
	return relaylink.Caller{Signer: k.signer, Credential: credential, Relay: l.Key}
}

func (l *relayLink) logIn(ctx context.Context, s self, k runKey) error {
	if l.Key == (keylog.Key{}) {
		about, err := l.relay.About(ctx)
		if err != nil {
			return err
		}
		l.Link = mail.Link{Relay: dossier.Relay{URL: l.URL, Key: about.Key}}
	}
	if l.Credential != "" && l.RunKey == k.Key && keylog.TimeOf(l.clock.Now()) < l.Expires {
		return nil
	}
	l.tellOfFormer(ctx, s, k)
	if l.Credential = ""; l.Events > 0 && l.Events < s.Events { // which saves asking to be told so
		_ = l.relay.Publish(ctx, l.caller(k, ""), s.Log, l.Events)
	}
	var session relaywire.Session
	path := relaywire.PathSessions
	if l.register {
		path = relaywire.PathAgents
	}
	if err := l.relay.Post(ctx, l.caller(k, ""), path, relaywire.Login{Delegation: k.line, Last: s.Last}, &session); err != nil {
		return err
	}
	if l.register { // it may have lost what it was given before
		l.Sent, l.register = 0, false
	}
	l.Credential, l.RunKey, l.Expires, l.Events = session.Credential, k.Key, session.Expires, s.Events
	return nil
}

// tellOfFormer publishes the end of the identity that this one has followed.
func (l *relayLink) tellOfFormer(ctx context.Context, s self, k runKey) {
	var former dossier.Dossier
	if s.Inherits != l.Former && l.read(ctx, func(t txn) (err error) {
		former, err = l.dossier(t, s.Inherits)
		return err
	}) == nil && former.Events > 0 && offerLog(ctx, l.relay, l.caller(k, ""), former.Log) == nil {
		l.Former = s.Inherits
	}
}

// offerLog sends what a relay lacks of a log, beginning where the two differ.
func offerLog(ctx context.Context, r relaylink.Relay, c relaylink.Caller, log keylog.Log) error {
	theirs, _, err := r.Pull(ctx, log.ID, log)
	if err != nil && relaylink.CodeOf(err) != relaywire.NotFound || theirs.Shared(log) == log.Events {
		return err
	}
	return r.Publish(ctx, c, log, theirs.Shared(log))
}

// remedy returns nil if the request is worth making again.
func (l *relayLink) remedy(ctx context.Context, s self, k runKey, refusal *relaywire.Refusal) error {
	l.Credential = ""
	switch refusal.Code {
	case relaywire.Expired:
		return nil
	case relaywire.WrongRelay:
		l.Key = keylog.Key{}
		return nil
	case relaywire.Unregistered:
		l.register = true
		return nil
	case relaywire.Behind:
		err := l.relay.Publish(ctx, l.caller(k, ""), s.Log, refusal.Events)
		if relaylink.CodeOf(err) == relaywire.Differs {
			return l.compare(ctx, s, k)
		}
		return err
	case relaywire.Retired, relaywire.Differs:
		return l.compare(ctx, s, k)
	case relaywire.Fenced:
		if _, now, err := l.runKey(ctx); err != nil || now.Succeeds(k.Delegation) {
			return err
		}
		if (dossier.Dossier{Log: s.Log, Hearsay: dossier.Hearsay{Run: refusal.Run}}).Latest().Succeeds(k.Delegation) {
			return &model.Refusal{Class: model.ErrFenced, Cause: refusal, Text: refusal.Message + ". If no run of yours has, the working key is stolen: backstay id rotate"}
		}
	case relaywire.Blocked:
		if l.Events < s.Events && offerLog(ctx, l.relay, l.caller(k, ""), s.Log) == nil {
			l.Events = s.Events
		}
	}
	return refusal
}

// compare is for a relay that has events which this agent lacks, or others in their place.
func (l *relayLink) compare(ctx context.Context, s self, k runKey) error {
	theirs, _, err := l.relay.Pull(ctx, s.ID, s.Log)
	if err != nil {
		return err
	}
	merged, err := l.learn(ctx, theirs)
	if err != nil || merged.Last != s.Last {
		return err
	}
	return l.relay.Publish(ctx, l.caller(k, ""), s.Log, theirs.Shared(s.Log))
}

// conclude records how the relay has answered, and tells when that changes.
func (l *relayLink) conclude(ctx context.Context, err error) {
	cutOff := ctx.Err() != nil
	if !cutOff || err == nil {
		l.Code, l.Trouble = relaylink.CodeOf(err), l.storable(troubleOf(err), 600)
	}
	link, was := l.Link, l.saved
	if link != was && l.writeUnfenced(context.WithoutCancel(ctx), store.Lazy, func(t txn) (err error) {
		if (link.Trouble == "") != (was.Trouble == "") || link.Code != was.Code {
			words, topic := "the relay "+link.String(), model.TopicRelay
			if link.Trouble == "" {
				words, topic = "the relay "+link.URL+" answers again", model.TopicRecovered
			} else if link.Code == relaywire.Fenced {
				topic = model.TopicIdentity
			}
			_, err = t.log(model.EventIdentity, "", words)
			err = cmp.Or(err, t.news(topic, "", words))
		}
		return cmp.Or(err, mail.PutLink(t.Tx, t.agent, link))
	}) == nil {
		l.saved = link
	}
	if cutOff && err != nil && l.Trouble == "" {
		l.Trouble = troubleOf(context.Cause(ctx))
	}
}
