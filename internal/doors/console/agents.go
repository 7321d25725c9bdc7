package console

import (
	"errors"
	"fmt"
	"net/url"
	"slices"

	"github.com/backstay/backstay/internal/engine"
	"github.com/backstay/backstay/internal/pure/handoff"
	"github.com/backstay/backstay/internal/pure/markup"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/permit"
	"github.com/backstay/backstay/internal/pure/weblink"
)

func noAgents() markup.HTML {
	return empty("No agent is set up yet.", "Run this in an agent’s folder, and it appears here:", "backstay init && backstay attach")
}

func (v *visit) agents() (page, error) {
	const perPage = 20
	list, _, next, err := v.agentRows(v.query("after"), perPage)
	if list == "" {
		list = noAgents()
	}
	return page{title: "Agents", live: true, body: live("agents", list+when(next != "", more(v.href("/agents?after="+url.QueryEscape(next)), "More agents")))}, err
}

// agentRows also counts those that are in trouble. next is empty after the last page.
func (v *visit) agentRows(after string, limit int) (list markup.HTML, troubled int, next string, err error) {
	names, err := v.fleet.AgentsOf(v.ctx(), v.person, after, limit+1)
	if len(names) > limit {
		names, next = names[:limit], names[limit-1]
	}
	for i := 0; i < len(names) && err == nil; i++ {
		var e *engine.Engine
		if e, err = v.fleet.Open(v.ctx(), v.person, names[i]); err != nil {
			break
		}
		s, statusErr := e.Status(v.ctx(), 0)
		last, _, lastErr := e.Timeline(v.ctx(), engine.Sieve{}, 0, 1)
		err = errors.Join(statusErr, lastErr, e.Close())
		troubles := slices.DeleteFunc(s.Remarks(), func(r handoff.Remark) bool { return !r.Trouble })
		if len(troubles) > 0 || s.Run != nil && s.Run.Expired {
			troubled++
		}
		list += v.agentRow(s, troubles, last)
	}
	return rows(list), troubled, next, err
}

func (v *visit) agentRow(s handoff.Situation, troubles []handoff.Remark, last []model.Event) markup.HTML {
	var latest, end markup.HTML
	for _, e := range last {
		latest, end = below(brief(eventWords(e))), v.ago(e.At)
	}
	n := v.needsOf(s.Agent)
	return row(standing(s), fill(`<p><a class="name" href="%s">%s</a> %s %s</p>%s`, v.href(weblink.Of(s.Agent, "")), s.Agent, when(n > 0, toned("warn", fmt.Sprint(n, " to decide"))),
		each(firstOf(troubles, 4), func(r handoff.Remark) markup.HTML { return toned("alarm", r.Label) + " " }), latest), end)
}

func standing(s handoff.Situation) markup.HTML {
	switch {
	case s.Pause != nil:
		return pill("paused")
	case s.Run == nil:
		return pill("no run")
	case s.Run.Expired:
		return pill("silent")
	case s.Run.Phase == model.Active:
		return pill("running")
	}
	return pill(s.Run.Phase)
}

func (v *visit) overview() (page, error) {
	s, err := v.engine.Status(v.ctx(), 10)
	needs, needsErr := v.allNeeds()
	own := slices.DeleteFunc(slices.Clone(needs.List), func(n engine.Need) bool { return n.Agent != s.Agent })
	actions := rows(each(firstOf(s.Actions, 50), v.actionRow))
	if actions == "" {
		actions = empty("No action is on record yet.", "Guarded calls and keyed commands appear here. To make one:", "backstay do --key hello -- echo hello")
	}
	return page{title: "Overview", tab: "Overview", live: true, body: v.cards(own) + live("overview", section("Health", v.health(s))+
		section("Actions", actions+when(s.More, more(v.own("timeline", "show", "actions"), "Older actions")))+
		section("Grants that can still be used", rows(each(s.Grants, func(g model.Grant) markup.HTML {
			return row(pill("grant"), said(permit.Describe(g, s.At))+below(said(g.ID+", given by "+g.By)), v.ago(g.At))
		})))+
		section("Decided lately", rows(each(firstOf(s.Answers, 5), func(q model.Escalation) markup.HTML {
			return row(pill("answer"), linked(v.own("question", "id", q.ID), handoff.Headline(q))+below(brief(permit.Verdict(*q.Answer))), v.ago(q.Answer.At))
		})))),
	}, errors.Join(err, needsErr)
}

func (v *visit) health(s handoff.Situation) markup.HTML {
	run, folder, backups := markup.HTML(`None holds it. Hooked conversations and <code>backstay do</code> need none.`), said(s.Folder), markup.HTML("")
	if s.Run != nil {
		run = said(s.RunLine())
	}
	if !v.engine.HasWorkspace() {
		folder = "It is not on this machine."
	} else if s.FolderGone {
		folder += " is not there."
	}
	if s.Backup != nil && !s.Backup.Troubled() { // or it is among the remarks
		backups = said(s.Backup.Line(s.At))
	}
	return fill(`<div class="card prose">%s</div>`, facts(fact("Run", run), fact("Workspace", folder), fact("Backups", backups),
		when(len(s.Schedules) > 0, fact("Schedules", s.TimeSummary())))) +
		rows(each(firstOf(s.Remarks(), 30), func(r handoff.Remark) markup.HTML {
			return row(when(r.Label != "", toned(string(when(r.Trouble, "alarm")), r.Label)), said(r.Text), "")
		}))
}
