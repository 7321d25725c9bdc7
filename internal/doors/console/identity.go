package console

import (
	"fmt"
	"slices"
	"strings"

	"github.com/backstay/backstay/internal/pure/dossier"
	"github.com/backstay/backstay/internal/pure/keylog"
	"github.com/backstay/backstay/internal/pure/markup"
)

func (v *visit) identity() (page, error) {
	const mostEvents = 200
	h, err := v.engine.KeyHistory(v.ctx())
	p := page{title: "Identity", tab: "Identity", live: true}
	if h == nil {
		p.body = live("identity", empty("It has no identity.", "An identity is a permanent id whose keys can be rotated, lost and brought back. To give it one:", "backstay id init"))
		return p, err
	}
	events := slices.Clone(h.Events)
	slices.Reverse(events)
	p.body = live("identity", each(h.Warnings, func(warning string) markup.HTML { return banner("warn", said(warning)) })+
		fill(`<div class="card prose">%s</div>`, identityFacts(h.Report))+
		section("Recoveries", rows(each(h.Recoveries, func(r keylog.Recovered) markup.HTML {
			return row(pill(fmt.Sprint("key ", r.Seq)), said(r), v.ago(r.At))
		})))+
		section("Key log", rows(each(firstOf(events, mostEvents), func(e keylog.Event) markup.HTML {
			return row(toned(string(when(e.Seq == h.Seq, "good")), fmt.Sprint("key ", e.Seq)), fill(`<p>%s</p>`, e.Words())+below(said(e.Key)), when(e.At != 0, v.ago(e.At.Time())))
		}))+when(len(events) > mostEvents, below(fill(`These are the latest %s of %s.`, mostEvents, len(events))))))
	return p, nil
}

func identityFacts(r dossier.Report) markup.HTML {
	secrets, guardians, inherits := markup.HTML("They are not on this machine."), markup.HTML(`None. Name some with <code>backstay id guardians</code>.`), ""
	if h := r.Holding; h != nil {
		secrets = fill(`The working key is %s, the next key is %s, and the master secret is %s.`, h.Working, h.Next, h.Master) +
			when(!h.BackedUp, ` No backup has been read back: <code>backstay id backup</code>`)
	}
	if g := r.Guardians; g != nil {
		var names []string
		for _, m := range g.Members {
			names = append(names, m.Name)
		}
		guardians = said(fmt.Sprintf("%d of %s, with a wait of %s", g.Need, strings.Join(names, ", "), g.Waiting()))
	}
	if i := r.Inherits; i != nil {
		inherits = fmt.Sprintf("the first %d events of its ledger from %s", i.Events, i.ID) + string(when(!i.Confirmed, ", by its own claim alone"))
	}
	return facts(fact("Id", r.ID), fact("Key", fmt.Sprintf("number %d, %s", r.Seq, r.Key)), fact("Secrets", secrets), fact("Guardians", guardians),
		fact("Inherits", inherits), fact("Successor", string(r.Successor)), each(r.Relays, func(relay dossier.Relay) markup.HTML { return fact("Relay", relay) }))
}
