package console

import (
	"cmp"
	"net/http"

	"github.com/backstay/backstay/internal/engine"
	"github.com/backstay/backstay/internal/pure/handoff"
	"github.com/backstay/backstay/internal/pure/markup"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/plain"
	"github.com/backstay/backstay/internal/pure/shell"
)

var errElsewhere = problem{http.StatusConflict, "The workspace is not on this machine",
	"Diffs, forks and rollbacks need the agent’s files and its vault. Run “backstay serve” where they are, or use “backstay diff” and “backstay rollback” there."}

func (v *visit) checkpoints() (page, error) {
	const perPage = 30
	before := v.query("before")
	found, err := v.engine.CheckpointsBefore(v.ctx(), before, perPage+1)
	list, all, here := markup.HTML(""), found.Checkpoints, v.engine.HasWorkspace()
	for i, c := range firstOf(all, perPage) {
		var links markup.HTML
		if here && i+1 < len(all) {
			links = fill(`<a href="%s">What changed</a>`, v.own("diff", "from", all[i+1].ID, "to", c.ID))
		}
		links += when(here, fill(`<a href="%s">Roll back…</a>`, v.own("rollback", "to", c.ID)))
		list += row(pill(c.Reason), brief(cmp.Or(c.Label, occasion(c.Reason)))+when(c.Good, " "+pill("good"))+
			below(fill(`%s · %s · %s, %s%s`, c.ID, v.ago(c.At), plain.Count(c.Files, "file"), plain.Size(c.Bytes), when(c.SkippedCount > 0, fill(` · %s not saved`, plain.Count(c.SkippedCount, "path"))))), links)
	}
	p := page{title: "Checkpoints", tab: "Checkpoints", live: before == ""}
	switch {
	case !here:
		p.body = banner("", fill(`%s. %s`, errElsewhere.heading, errElsewhere.text))
	case list == "":
		list = empty("There is no checkpoint yet.", "A run and an attached host take them by themselves. To take one now:", "backstay checkpoint -m 'before the upgrade'")
		return page{title: p.title, tab: p.tab, live: p.live, body: v.folderGone("") + live("checkpoints", list)}, err
	default:
		p.body = v.folderGone("") + v.undoForm(found.Undoable) + v.chooser(all)
	}
	if list = rows(list); len(all) > perPage {
		list += more(v.own("checkpoints", "before", all[perPage-1].ID), "Older checkpoints")
	}
	p.body += live("checkpoints", list)
	return p, err
}

// folderGone warns if the workspace is not there. so is what that means on this page.
func (v *visit) folderGone(so string) markup.HTML {
	return when(v.engine.FolderGone() != "", banner("alarm", fill(`The workspace folder %s is not there. If it was moved or is not mounted, put it back. %s`, said(v.engine.Root()), so)))
}

func occasion(o model.Occasion) string {
	return cmp.Or(map[model.Occasion]string{
		model.BeforeStart: "before a start of the agent", model.BeforeCompaction: "before a compaction", model.UnderPressure: "as the context filled", model.OnRequest: "with no label",
	}[o], "taken by backstay")
}

func (v *visit) chooser(list []model.Checkpoint) markup.HTML {
	options := each(list, func(c model.Checkpoint) markup.HTML {
		return fill(`<option value="%[1]s">%[1]s %[2]s</option>`, c.ID, plain.Clip(c.Label, 40))
	})
	return fill(`<form class="controls chooser" action="%s"><label for="from">Compare</label><select id="from" name="from">%s</select>
<label for="to">with</label><select id="to" name="to"><option value="">the workspace as it is</option>%[2]s</select><button>Show the diff</button></form>`, v.own("diff"), options)
}

func (v *visit) undoForm(m *model.Move) markup.HTML {
	if m == nil || !v.person.Operator {
		return ""
	}
	return fill(`<form class="card deed" method="post" action="%s"><input type="hidden" name="shown" value="%s"><div><p>The last change was a rollback, %s.</p>%s</div><button>Undo the rollback</button></form>`,
		v.own("undo"), m.ID, v.ago(m.At), below(said(m.What)))
}

func (v *visit) preview() (page, error) {
	if !v.engine.HasWorkspace() {
		return page{}, errElsewhere
	}
	p, err := v.engine.PreviewRollback(v.ctx(), v.query("to"), v.patches())
	if err != nil {
		return page{}, err
	}
	s, err := v.engine.Status(v.ctx(), 0)
	c := p.Target
	button := fill(`<form method="post" action="%s"><input type="hidden" name="shown" value="%s"><button class="primary">Roll back %s</button></form>`,
		v.own("rollback", "to", c.ID), p.Shown, plain.Count(len(p.Changes), "path"))
	switch {
	case len(p.Changes) == 0:
		button = `<p class="aside">The files are already so.</p>`
	case !v.person.Operator:
		button = `<p class="aside">This login may only look.</p>`
	}
	body := fill(`<div class="card deed"><div><p>%s</p>%s%s</div>%s</div>`, said(c.ID+" "+c.Label), below(fill(`Taken %s. The present is saved first, so this can be undone. The ledger and .git stay as they are.`, v.ago(c.At))),
		when(len(p.Reopens) > 0, below("These tasks would be open again: "+each(p.Reopens, func(id string) markup.HTML { return linked(v.own("task", "id", id), id) + " " }))), button)
	return page{title: "Roll back", tab: "Checkpoints", heading: "What a rollback would do",
		body: v.folderGone("A rollback would make a new folder in its place, with only what this checkpoint holds.") + body +
			when(s.Run != nil, banner("warn", "The agent is running. It will find its files changed.")) + v.aftermath(p.Moved) +
			section("Files that would change", v.changes(p.Changes, "now", "after the rollback"))}, err
}

// aftermath is what a move leaves as it is.
func (v *visit) aftermath(m engine.Moved) markup.HTML {
	const mostNamed = 50
	return each(m.Notes, func(note string) markup.HTML { return banner("", said(note)) }) +
		when(m.Unguarded > 0, banner("", fill(`%s that no rule guards ran in that time. What they did outside the workspace is not known.`, plain.Count(m.Unguarded, "call")))) +
		section("Outside effects that still stand", rows(each(m.Effects, func(s handoff.Step) markup.HTML {
			advice := "it has no undo"
			if s.State.Open() {
				advice = s.Advice
			} else if s.Undo != "" {
				advice = "undo it with: backstay compensate --key " + shell.Join([]string{s.Key})
			}
			return row(pill(s.State), linked(v.own("action", "key", s.Key), s.Key)+below(brief(advice)), v.ago(s.StartedAt))
		}))) +
		section("Left as they are", rows(each(firstOf(m.Left, mostNamed), func(s model.Skip) markup.HTML { return row(pill("left"), said(s.Path)+below(said(s.Why)), "") }))+
			when(len(m.Left) > mostNamed, below(fill(`And %s more.`, len(m.Left)-mostNamed))))
}

func (v *visit) rollBack() (page, error) {
	if !v.engine.HasWorkspace() {
		return page{}, errElsewhere
	}
	moved, err := v.engine.RollbackShown(v.ctx(), v.query("to"), v.r.PostForm.Get("shown"), v.person.Signature)
	if err != nil {
		return page{}, err
	}
	found, _ := v.engine.CheckpointsBefore(v.ctx(), "", 1) // it is done even if the way to undo it cannot be read
	if found.Undoable != nil && found.Undoable.Checkpoint != moved.Saved {
		found.Undoable = nil
	}
	return v.moved("Rolled back", moved, v.undoForm(found.Undoable)), nil
}

func (v *visit) undo() (page, error) {
	if !v.engine.HasWorkspace() {
		return page{}, errElsewhere
	}
	moved, err := v.engine.UndoShown(v.ctx(), v.r.PostForm.Get("shown"), v.person.Signature)
	return v.moved("The rollback is undone", moved, ""), err
}

// moved puts the way back last, away from where a second click would land.
func (v *visit) moved(heading string, m engine.Moved, back markup.HTML) page {
	return page{title: heading, tab: "Checkpoints", heading: fill(`%s`, heading),
		body: banner("good", fill(`%s changed. How things were is saved as %s.`, plain.Count(len(m.Changes), "path"), m.Saved)) + v.aftermath(m) + section("Changed", paths(m.Changes)) + back}
}
