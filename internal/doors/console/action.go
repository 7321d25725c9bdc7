package console

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/backstay/backstay/internal/doors/look"
	"github.com/backstay/backstay/internal/engine"
	"github.com/backstay/backstay/internal/pure/handoff"
	"github.com/backstay/backstay/internal/pure/markup"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/permit"
	"github.com/backstay/backstay/internal/pure/plain"
)

func (v *visit) actionRow(a handoff.Action) markup.HTML {
	return row(pill(a.State), linked(v.own("action", "key", a.Key), a.Key)+below(brief(cmp.Or(a.Command, strings.TrimSpace(a.Action+" "+a.Target), a.Basis))), v.ago(a.StartedAt))
}

func (v *visit) action() (page, error) {
	const mostEvents, mostAttempts = 100, 20
	key := v.query("key")
	log, err := v.engine.Log(v.ctx(), key, mostEvents)
	if err != nil {
		return page{}, err
	}
	record, output, err := v.engine.Particulars(v.ctx(), key)
	need, needErr := v.engine.NeedOfAction(v.ctx(), key)
	var needs []engine.Need
	if need != nil {
		needs = append(needs, *need)
	}
	a, attempts := log.Action, log.Attempts[max(0, len(log.Attempts)-mostAttempts):]
	about := fill(`<div class="card prose">%s%s</div>`, outcome("this was already "+string(a.State), pill(a.State)+" "+said(a.Key), a.Basis), facts(
		fact("Next", a.Advice), when(a.Command != "", look.Command("Command", plain.Exact(a.Command))),
		fact("Action", a.Action), fact("Target", a.Target), fact("Content", record.Spec.Content.Text), fact("Folder", record.Spec.Dir), fact("Kind", a.Kind),
		scriptFact("Probe", record.Spec.Probe), scriptFact("Undo", record.Spec.Undo),
		each(log.Tasks, func(t model.Task) markup.HTML {
			return fact("Task", linked(v.own("task", "id", t.ID), cmp.Or(t.Goal, t.ID)))
		}),
		each(log.Grants, func(g model.Grant) markup.HTML {
			return fact("Under", g.ID+", given by "+g.By+" for "+permit.Subject(g))
		})))
	return page{title: "Action", live: true, body: v.cards(needs) + live("action", about+
		section("Evidence", rows(each(log.Evidence[max(0, len(log.Evidence)-mostAttempts):], func(e model.Evidence) markup.HTML {
			return row(pill(e.Finding), said(e.Detail)+below(fill(`%s, on attempt %s`, strings.ReplaceAll(string(e.Source), "_", " "), e.Attempt)), v.ago(e.At))
		})))+
		section("Attempts", rows(each(attempts, v.attemptRow)))+
		each(attempts, func(at engine.LoggedAttempt) markup.HTML { return v.earlier(log, at.Number) })+
		section("Recorded output", cmp.Or(v.output(output, record.Output), noOutput(record)))+section("History", v.events(log.Events, false))),
	}, cmp.Or(err, needErr)
}

// earlier is how an attempt was settled, once the action has gone on from it. The script puts it on that attempt's card.
func (v *visit) earlier(log engine.Log, number int) markup.HTML {
	if a := log.Action; number == a.Attempts && a.State != model.Waiting && a.State != model.Denied && a.State != model.Expired {
		return ""
	}
	since := fill(` <span class="aside">Attempt %s. It has been asked for again since.</span>`, number)
	ended := outcome("that attempt was over", pill("over")+since, "")
	for _, e := range log.Evidence {
		if e.Attempt == number && e.Finding == model.Absent {
			ended = outcome("that attempt was already settled as failed", pill(model.Failed)+since, e.Detail)
		}
	}
	return fill(`<template id="attempt-%s">%s</template>`, number, ended)
}

// noOutput says why an action that was started has none, unless that is because it printed nothing.
func noOutput(a model.Action) markup.HTML {
	return when(a.Attempt.Number > 0 && (a.OnWord || a.State == model.Unknown || a.State == model.Failed),
		`<div class="card prose"><p>None is kept, as only the output of a success is recorded. What this printed went to whoever ran it, so look in the agent’s own log.</p></div>`)
}

func scriptFact(label string, s *model.Script) markup.HTML {
	if s == nil {
		return ""
	}
	return fact(label, s.Text)
}

func (v *visit) attemptRow(at engine.LoggedAttempt) markup.HTML {
	words := fmt.Sprint("Attempt ", at.Number)
	if at.Epoch > 0 {
		words += fmt.Sprint(", in epoch ", at.Epoch)
	}
	if at.ExitCode != 0 {
		words += fmt.Sprint(", with exit code ", at.ExitCode)
	}
	return when(at.Number > 0, row(pill(cmp.Or(at.Result, "no result")), fill(`%s`, words), v.ago(at.StartedAt)))
}

// output is not for a read token, to which the API does not give it either.
func (v *visit) output(output []byte, info model.OutputInfo) markup.HTML {
	const mostBytes = 8 << 10
	if len(output) == 0 || !v.person.Operator {
		return ""
	}
	lines := strings.Split(strings.TrimSuffix(plain.Clip(string(output), mostBytes), "\n"), "\n")
	return fill(`<div class="card prose"><div class="said literal">%s</div>%s%s</div>`, each(lines, func(line string) markup.HTML { return verbatim(line) + "\n" }),
		when(len(output) > mostBytes, below(fill(`This is the start of %s.`, plain.Size(int64(len(output)))))), when(info.Flaw() != "", below(fill(`It %s.`, info.Flaw()))))
}
