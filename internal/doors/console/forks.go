package console

import (
	"errors"

	"github.com/backstay/backstay/internal/engine"
	"github.com/backstay/backstay/internal/pure/markup"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/shell"
)

func (v *visit) forks() (page, error) {
	const mostCompared = 6
	p := page{title: "Forks", tab: "Forks"}
	if !v.engine.HasWorkspace() {
		p.body = banner("", fill(`%s. %s`, errElsewhere.heading, errElsewhere.text))
		return p, nil
	}
	forks, err := v.engine.Forks(v.ctx())
	if len(forks) == 0 {
		p.body = empty("There is no fork.", "A fork tries another way from a checkpoint, beside the workspace. To make one:", "backstay fork --name retry")
		p.body = v.folderGone("") + p.body
		return p, err
	}
	var columns markup.HTML
	for i := len(forks) - 1; i >= 0; i-- {
		f, matter := forks[i], markup.HTML("")
		if len(forks)-i <= mostCompared {
			changes, err := v.engine.Differences(v.ctx(), f.Checkpoint, f.Name, 0)
			if matter = forkChanges(changes); errors.Is(err, model.ErrStore) {
				return p, err
			} else if err != nil {
				matter = below(said(err.Error()))
			}
		}
		columns += fill(`<article class="card prose" data-item tabindex="-1"><h2>%s%s</h2>%s%s<p><a href="%s">Beside the workspace</a></p>%s</article>`,
			said(f.Name), when(f.State != model.ForkReady, " "+pill(f.State)), below(fill(`Made %s from %s`, v.ago(f.At), f.Checkpoint)), matter,
			v.own("diff", "to", f.Name), fill(`<p><code>backstay merge %s</code></p>`, shell.Join([]string{f.Name})))
	}
	options := func(chosen int) (list markup.HTML) {
		for i, f := range forks {
			list += fill(`<option%s>%s</option>`, when(i == chosen, " selected"), f.Name)
		}
		return list
	}
	p.body = v.folderGone("") + when(len(forks) > 1, fill(`<form class="controls chooser" action="%s"><label for="from">Put</label><select id="from" name="from">%s</select>
<label for="to">beside</label><select id="to" name="to">%s</select><button>Show the diff</button></form>`, v.own("diff"), options(0), options(1))) + fill(`<div class="columns">%s</div>`, columns)
	return p, err
}

func forkChanges(changes []engine.FileChange) markup.HTML {
	const mostNamed = 12
	if len(changes) == 0 {
		return `<p>Nothing has changed in it.</p>`
	}
	return fill(`<ul class="plain">%s</ul>`, each(firstOf(changes, mostNamed), func(f engine.FileChange) markup.HTML { return fill(`<li>%s %s</li>`, pill(f.Change), pathOf(f)) })) +
		when(len(changes) > mostNamed, below(fill(`And %s more.`, len(changes)-mostNamed)))
}
