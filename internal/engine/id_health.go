package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/backstay/backstay/internal/capabilities/history"
	"github.com/backstay/backstay/internal/capabilities/mail"
	"github.com/backstay/backstay/internal/pure/dossier"
	"github.com/backstay/backstay/internal/pure/handoff"
	"github.com/backstay/backstay/internal/pure/keylog"
	"github.com/backstay/backstay/internal/system/keyfolder"
)

const here, away = "here", "away"

func (s self) holding() *dossier.Holding {
	where := func(role keylog.Role, mayBeAway bool) string {
		switch _, err := s.secret(role); {
		case err == nil:
			return here
		case !errors.Is(err, keyfolder.ErrMissing):
			return "damaged"
		case mayBeAway:
			return away
		}
		return "missing"
	}
	backedUp := s.own.Checked == s.Root
	return &dossier.Holding{
		Folder: string(s.keys), Working: where(keylog.Working, false), Next: where(keylog.Next, s.own.NextAway), Master: where(keylog.Master, backedUp), BackedUp: backedUp,
	}
}

// identityView is nil for an agent with none. It asks no relay.
func (e *Engine) identityView(t txn) (*handoff.Identity, error) {
	s, err := e.selfIn(t)
	if s.ID == "" {
		if errors.Is(err, ErrNoIdentity) {
			err = nil
		}
		return nil, err
	}
	v := &handoff.Identity{ID: string(s.ID), Warnings: s.Warnings(0), Relays: []dossier.Relay{}}
	if h := s.holding(); h.Working != here && s.own.Superseded && !e.InRun() {
		v.Warnings = append(v.Warnings, superseded)
	} else if h.Working != here && !e.InRun() {
		remedy := "It is replaced at its next use"
		if h.Next != here && h.Master != here {
			remedy = "Check BACKSTAY_KEYS, or bring it back with: backstay id recover"
		}
		v.Warnings = append(v.Warnings, "its working key is "+h.Working+". "+remedy)
	} else if e.rotationDue(s) && h.Next != here && h.Master != here && !e.InRun() {
		v.Warnings = append(v.Warnings, "its rotation is due, and the next key is not here. Run: backstay id rotate --from BACKUP")
	}
	counters, err := mail.GetCounters(t.Tx, t.agent)
	for _, url := range e.relays() {
		link, linkErr := mail.GetLink(t.Tx, t.agent, url)
		if link.Events == 0 && link.Trouble == "" {
			link.Trouble = "it has not been met yet. Run: backstay id sync"
		}
		v.Relays, err = append(v.Relays, link.Relay), cmp.Or(err, linkErr)
	}
	if lost := s.lostTimers(v.Relays); lost != "" {
		v.Warnings = append(v.Warnings, lost)
	}
	if err == nil {
		v.Unread, err = mail.Count(t.Tx, t.agent, counters.Handed)
	}
	if err == nil {
		v.Unacknowledged, err = mail.Open(t.Tx, t.agent)
	}
	return v, err
}

// lostTimers warns of a relay that was named to time a recovery, and has since gone or changed its key.
func (s self) lostTimers(relays []dossier.Relay) string {
	for _, key := range s.Guardians.Relays {
		if !slices.ContainsFunc(relays, func(r dossier.Relay) bool { return r.Key == key || r.Key == keylog.Key{} }) {
			return "a relay that was named to time a recovery is no longer pinned, or has a new key. Run this again: backstay id guardians set"
		}
	}
	return ""
}

func (e *Engine) checkIdentity(ctx context.Context) (health Health, detail string, err error) {
	err = e.read(ctx, func(t txn) error {
		v, err := e.identityView(t)
		if health, detail = Well, "none; make one with: backstay id init"; v == nil || err != nil {
			return err
		}
		s, err := e.selfIn(t)
		if _, invalid := (keylog.Log{}).Extend(s.Lines...); err != nil || invalid != nil {
			return cmp.Or(err, invalid)
		}
		for _, anchor := range anchors(s.Log) {
			if hash, err := history.HashAt(t.Tx, t.agent, anchor.Head.Seq); err != nil || digestOfHex(hash) != anchor.Head.Hash {
				return cmp.Or(err, errors.New(rewritten(anchor)+putBack))
			}
		}
		problems := v.Warnings
		if !s.holding().BackedUp {
			problems = append(problems, "no backup of its master secret has been read back. Make one with backstay id split or id backup, and then run: backstay id check")
		}
		for _, r := range v.Relays {
			if r.Trouble != "" {
				problems = append(problems, r.String())
			}
		}
		if detail = fmt.Sprintf("%s, at key %d; its log is valid, and agrees with the history", s.ID, s.Seq()); len(problems) > 0 {
			health, detail = Warning, strings.Join(problems, "; ")
		}
		return nil
	})
	return health, detail, err
}
