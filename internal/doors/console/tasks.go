package console

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/backstay/backstay/internal/pure/agenda"
	"github.com/backstay/backstay/internal/pure/handoff"
	"github.com/backstay/backstay/internal/pure/markup"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/queue"
)

func (v *visit) tasks() (page, error) {
	const mostOpen = 60
	g, err := v.engine.TaskGraph(v.ctx(), mostOpen)
	var own, queued []node
	for _, t := range g.Tasks {
		own = append(own, node{id: t.ID, goal: t.Goal, state: taskState(t), parent: t.Parent, after: t.After, href: v.own("task", "id", t.ID)})
	}
	for _, t := range g.Queue {
		queued = append(queued, node{id: t.ID, goal: t.Goal, state: string(t.State), after: t.After})
	}
	body := graph("tasks", own) + rows(each(g.Tasks, v.taskRow))
	if len(own) == 0 {
		body = empty("There is no task yet.", "A task is a goal that owns actions, and outlasts a restart. To add one:", "backstay task add 'Ship the release'")
	}
	body += section("The team’s queue", graph("queue", queued)+rows(each(g.Queue, func(t queue.Task) markup.HTML {
		return row(pill(t.State), brief(t.Goal)+below(brief(dotted(t.ID, after(t.After), t.Remark()))), v.ago(t.AddedAt))
	})))
	return page{title: "Tasks", tab: "Tasks", live: true, body: live("tasks", body+
		when(g.More, banner("", `More are open than this page shows. See them all with <code>backstay task list</code> and <code>backstay queue list</code>.`)))}, err
}

func taskState(t agenda.Item) string {
	switch {
	case t.Status != model.TaskOpen:
		return string(t.Status)
	case t.Started():
		return "started"
	case len(t.Waits) > 0:
		return "waiting"
	}
	return "open"
}

func after(ids []string) string {
	if len(ids) == 0 {
		return ""
	}
	return "after " + strings.Join(ids, ", ")
}

func dotted(parts ...string) string {
	return strings.Join(slices.Compact(slices.DeleteFunc(parts, func(part string) bool { return part == "" })), " · ")
}

// taskRow also words the lines that lead to the task in the graph.
func (v *visit) taskRow(t agenda.Item) markup.HTML {
	parts := []string{t.ID, after(t.After)}
	if t.Parent != "" {
		parts = append(parts, "under "+t.Parent)
	}
	if number, _, ok := t.NextStep(); ok && t.Status == model.TaskOpen {
		parts = append(parts, fmt.Sprintf("at step %d of %d", number, len(t.Steps)))
	}
	if t.Priority.Rank() != model.Normal.Rank() {
		parts = append(parts, string(t.Priority))
	}
	return row(pill(taskState(t)), linked(v.own("task", "id", t.ID), cmp.Or(t.Goal, t.ID))+
		below(said(dotted(parts...))), v.ago(t.CreatedAt))
}

func (v *visit) task() (page, error) {
	const mostListed = 100
	d, err := v.engine.ShowTask(v.ctx(), v.query("id"))
	if err != nil {
		return page{}, err
	}
	t := d.Task
	other := func(id string) markup.HTML { return when(id != "", linked(v.own("task", "id", id), id)+" ") }
	about := fill(`<div class="card prose"><p>%s <span class="said headline">%s</span></p>%s</div>`, pill(taskState(agenda.Item{Task: *t, Waits: d.Waits})), cmp.Or(t.Goal, t.ID), facts(
		fact("Task", t.ID), fact("Added", v.ago(t.CreatedAt)), fact("Origin", t.Origin), fact("By", string(t.By)), fact("Priority", string(t.Priority)), fact("Under", other(t.Parent)),
		fact("After", each(t.After, other)), fact("Waits", strings.Join(d.Waits, "; ")), fact("Scope", strings.Join(t.Scope, ", "))))
	return page{title: "Task", tab: "Tasks", live: true, body: live("task", about+
		section("Steps", rows(each(t.Steps, func(s model.Step) markup.HTML {
			return row(pill(s.State), said(s.Text)+when(s.Result != "", below(said(s.Result))), "")
		})))+
		section("Constraints and notes", rows(each(firstOf(slices.Concat(d.Constraints, d.Notes), mostListed), func(n model.Note) markup.HTML {
			return row(pill(n.Kind), said(handoff.NoteText(n, 2000)), v.ago(n.At))
		})))+
		section("Actions", rows(each(firstOf(d.Steps, mostListed), func(s handoff.Step) markup.HTML { return v.actionRow(s.Action) })))+
		when(d.More || max(len(d.Steps), len(d.Constraints)+len(d.Notes)) > mostListed, below(`It has more. See it all with <code>backstay task show</code>.`))),
	}, nil
}
