package console

import (
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/backstay/backstay/internal/engine"
	"github.com/backstay/backstay/internal/pure/markup"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/plain"
)

type filter struct {
	name, words string
	sieve       engine.Sieve
}

func filters() []filter {
	of := func(kinds ...model.EventKind) engine.Sieve { return engine.Sieve{Kinds: kinds} }
	return []filter{
		{"", "All", engine.Sieve{}},
		{"runs", "Runs and crashes", of(model.EventRun, model.EventLoop, model.EventModel)},
		{"actions", "Actions", engine.Sieve{Actions: true}},
		{"recoveries", "Recoveries", of(model.EventOutcome, model.EventObserved, model.EventEvidence, model.EventReplayed, model.EventRestore, model.EventLadder, model.EventAck)},
		{"decisions", "Decisions", of(model.EventEscalation, model.EventAnswer, model.EventGrant, model.EventRefused, model.EventPause, model.EventConfig)},
		{"files", "Files", of(model.EventCheckpoint, model.EventMemory, model.EventStage)},
		{"tasks", "Tasks", of(model.EventTask, model.EventNote)},
	}
}

func (v *visit) timeline() (page, error) {
	const perPage, longestText = 60, 200
	show, text, all := v.query("show"), strings.TrimSpace(v.query("q")), filters()
	before, _ := strconv.ParseInt(v.query("before"), 10, 64)
	i := slices.IndexFunc(all, func(f filter) bool { return f.name == show })
	if i < 0 {
		return page{}, errNoPage
	}
	if len(text) > longestText {
		return page{}, problem{http.StatusBadRequest, "That is too long to look for", "Give at most 200 bytes of it."}
	}
	sieve := all[i].sieve
	sieve.Text = text
	events, next, err := v.engine.Timeline(v.ctx(), sieve, before, perPage)
	list := v.events(events, true)
	switch {
	case list != "":
	case next != 0:
		list = empty("None of the events that were looked at is such.", "One page looks at 20,000 of them.", "")
	default:
		list = empty("No such event is on record.", "Runs, crashes, actions and recoveries appear here as they happen. To start a run:", "backstay run -- ./agent.sh")
	}
	controls := fill(`<div class="controls"><nav class="chips" aria-label="Filter">%s</nav><form role="search" action="%s">%s<input type="search" name="q" value="%s" maxlength="200" aria-label="Words to look for" placeholder="Key, task or words"><button>Search</button></form></div>`,
		each(all, func(f filter) markup.HTML {
			return fill(`<a href="%s"%s>%s</a>`, v.own("timeline", "show", f.name, "q", text), when(f.name == show, ` aria-current="true"`), f.words)
		}), v.own("timeline"), when(show != "", fill(`<input type="hidden" name="show" value="%s">`, show)), text)
	return page{title: "Timeline", tab: "Timeline", live: before == 0, body: controls + when(before != 0, more(v.own("timeline", "show", show, "q", text), "Back to the latest")) +
		live("events", list+when(next != 0, more(v.own("timeline", "show", show, "q", text, "before", strconv.FormatInt(next, 10)), "Older events")))}, err
}

func eventWords(e model.Event) string {
	if e.Key == "" {
		return e.Detail
	}
	return e.Key + " is " + string(e.State) + ": " + e.Detail
}

var questionID = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[ae]-[a-z2-7]{10}\b`) })

// events lists them by the day. With keys, each of an action leads to that.
func (v *visit) events(events []model.Event, keys bool) markup.HTML {
	var last string
	return when(len(events) > 0, fill(`<ol class="card events">%s</ol>`, each(events, func(e model.Event) (item markup.HTML) {
		if day := e.At.Local().Format("Monday 2 January 2006, MST"); day != last {
			item, last = fill(`<li class="day">%s</li>`, day), day
		}
		matter, mark := said(plain.Clip(e.Detail, 600)), toned("", string(e.Kind))
		switch id := questionID().FindString(e.Detail); {
		case e.Key != "":
			mark, matter = pill(e.State), when(keys, linked(v.own("action", "key", e.Key), e.Key)+" ")+fill(`<span class="aside">%s</span> `, e.Kind)+matter
		case id != "" && (e.Kind == model.EventEscalation || e.Kind == model.EventAnswer):
			matter = linked(v.own("question", "id", id), id) + said(e.Detail[len(id):])
		case e.Kind == model.EventRun && e.Epoch > 0:
			mark, matter = toned("strong", "run"), fill(`<span class="aside">epoch %s</span> `, e.Epoch)+matter
		}
		return item + fill(`<li data-item tabindex="-1">%s<div class="mark">%s</div><div class="matter">%s</div></li>`, stamp(e.At, e.At.Local().Format(time.TimeOnly)), mark, matter)
	})))
}
