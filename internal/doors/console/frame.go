package console

import (
	"cmp"
	"context"
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/backstay/backstay/internal/engine"
	"github.com/backstay/backstay/internal/pure/markup"
	"github.com/backstay/backstay/internal/pure/weblink"
)

// page is an answer, before it is framed.
type page struct {
	status int
	// goTo, if set, is all of it.
	goTo string
	// title is in backstay's own words. tab is the one of its agent's that it is under.
	title, tab string
	// heading replaces the title at the head of a page that is no agent's.
	heading, body markup.HTML
	// live has the script keep each element of the class "live" up to date.
	live bool
	// marks are further attributes for the script.
	marks markup.HTML
}

// href is the address of a page, for this login.
func (v *visit) href(link string) string { return v.prefix + "/~" + v.login.Key + link }

// own is the address of one of the present agent's pages.
func (v *visit) own(page string, query ...string) string {
	return v.href(weblink.Of(v.engine.Name(), page, query...))
}

func (v *visit) send(p page) {
	switch {
	case p.goTo != "":
		v.w.Header().Set("Location", p.goTo)
		v.w.WriteHeader(http.StatusSeeOther)
		return
	case p.status == http.StatusNoContent:
		v.w.WriteHeader(p.status)
		return
	case p.status == http.StatusTooManyRequests:
		v.w.Header().Set("Retry-After", "2")
	}
	title, body := p.title, fill(`<body class="bare"><main><p class="brand">%s</p><h1>%s</h1>%s</main></body>`, v.brand(), p.title, p.body)
	if v.person.Signature != "" {
		title, body = v.frame(p)
		p.marks += fill(` data-key="%s" data-pulse="%s"`, v.login.Key, v.beat) + when(p.live, " data-live")
	}
	v.w.Header().Set("Content-Type", "text/html; charset=utf-8")
	v.w.WriteHeader(cmp.Or(p.status, http.StatusOK))
	_, _ = io.WriteString(v.w, string(fill(`<!doctype html>
<html lang="en" data-prefix="%s"%s><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="format-detection" content="telephone=no, date=no, address=no, email=no"><title>%s · backstay</title>
<link rel="icon" href="%s"><link rel="stylesheet" href="%s"><script src="%s"></script></head>
%s</html>
`, v.prefix, p.marks, title, v.file("icon.svg"), v.file("console.css"), v.file("console.js"), body)))
}

func (v *visit) brand() markup.HTML {
	return fill(`<img src="%s" alt="" width="24" height="24"><span>backstay</span>`, v.file("icon.svg"))
}

func (v *visit) allNeeds() (engine.Needs, error) {
	if v.needed == nil {
		n, err := v.fleet.NeedsOf(v.ctx(), v.person)
		if err != nil {
			return n, err
		}
		v.needed = &n
	}
	return *v.needed, nil
}

// needsOf counts those of an agent.
func (v *visit) needsOf(agent string) (n int) {
	needs, _ := v.allNeeds() // the first page says why not
	for _, need := range needs.List {
		if need.Agent == agent {
			n++
		}
	}
	return n
}

func (v *visit) frame(p page) (title string, body markup.HTML) {
	title, heading, count := p.title, cmp.Or(p.heading, fill(`%s`, p.title)), ""
	head := fill(`<h1 id="heading" class="live" aria-live="polite">%s</h1>`, heading)
	if v.engine != nil {
		title, head = title+" · "+v.engine.Name(), fill(`<h1>%s</h1>%s`, v.engine.Name(), v.tabs(p.tab))
		if p.tab == "" || p.heading != "" {
			head += fill(`<h2 class="title">%s</h2>`, heading)
		}
	}
	if needs, err := v.allNeeds(); err != nil {
		count = "?"
	} else if len(needs.List) > 0 {
		count = strconv.Itoa(len(needs.List)) + string(when(needs.More, "+"))
		title = "(" + count + ") " + title
	}
	return title, fill(`<body><a class="skip" href="#main">Skip to the content</a>
<header class="side"><a class="brand" href="%s">%s</a><nav id="places" class="live" aria-label="Console">%s</nav></header>
<main id="main" tabindex="-1"><p id="offline" class="banner warn" role="status" hidden>The server does not answer, so this page may be out of date.</p>%s%s</main>
<footer><p>%s%s</p><form method="post" action="%s"><button class="quiet">Log out</button>%s<button type="button" class="quiet" popovertarget="keys" data-scripted hidden>Keys</button></form></footer>
%s</body>`, v.href("/"), v.brand(), v.places(count), head, p.body,
		said(v.person.Name), when(!v.person.Operator, " may only look"), v.href("/logout"),
		when(v.person.Operator && v.person.Agent == "" && v.r.URL.Path == "/agents", `<button class="quiet" name="everyone">Log everyone out</button>`), keys)
}

func current(is bool) markup.HTML { return when(is, ` aria-current="page"`) }

func (v *visit) places(count string) markup.HTML {
	const mostNamed = 12
	names, _ := v.fleet.AgentsOf(v.ctx(), v.person, "", mostNamed) // the page of agents says why not
	return fill(`<a href="%s" data-shortcut="n"%s>Needs you<span id="tally">%s</span></a><a href="%s" data-shortcut="a"%s>Agents</a><div class="names">%s</div>`,
		v.href("/"), current(v.r.URL.Path == "/"), when(count != "", fill(`<span class="count">%s</span>`, count)), v.href("/agents"), current(v.r.URL.Path == "/agents"),
		each(names, func(name string) markup.HTML {
			n := v.needsOf(name)
			return fill(`<a href="%s"%s>%s%s</a>`, v.href(weblink.Of(name, "")), when(name == v.r.PathValue("agent"), ` aria-current="true"`), name, when(n > 0, fill(`<span class="aside">%s</span>`, n)))
		}))
}

func (v *visit) tabs(present string) markup.HTML {
	type tab struct{ page, name, key string }
	return fill(`<nav class="tabs" aria-label="Agent">%s</nav>`, each([]tab{
		{"", "Overview", "o"}, {"timeline", "Timeline", "l"}, {"checkpoints", "Checkpoints", "c"}, {"forks", "Forks", "f"},
		{"tasks", "Tasks", "t"}, {"drills", "Drills", "d"}, {"identity", "Identity", "i"},
	}, func(t tab) markup.HTML {
		return fill(`<a href="%s" data-shortcut="%s"%s>%s</a>`, v.own(t.page), t.key, current(t.name == present), t.name)
	}))
}

const keys markup.HTML = `<div id="keys" class="card" popover role="dialog" aria-label="Keys"><h2>Keys</h2><dl>
<dt><kbd>j</kbd> <kbd>k</kbd></dt><dd>the next item, or the one before</dd>
<dt><kbd>Tab</kbd> <kbd>Enter</kbd></dt><dd>go to a button, and press it. No single key decides</dd>
<dt><kbd>g</kbd> <kbd>n</kbd></dt><dd>what needs you</dd><dt><kbd>g</kbd> <kbd>a</kbd></dt><dd>agents</dd>
<dt><kbd>g</kbd> <kbd>o</kbd></dt><dd>an agent’s overview</dd><dt><kbd>g</kbd> <kbd>l</kbd></dt><dd>its timeline</dd>
<dt><kbd>g</kbd> <kbd>c</kbd></dt><dd>checkpoints</dd><dt><kbd>g</kbd> <kbd>f</kbd></dt><dd>forks</dd><dt><kbd>g</kbd> <kbd>t</kbd></dt><dd>tasks</dd>
<dt><kbd>g</kbd> <kbd>d</kbd></dt><dd>drills</dd><dt><kbd>g</kbd> <kbd>i</kbd></dt><dd>identity</dd>
<dt><kbd>/</kbd></dt><dd>search the timeline</dd><dt><kbd>?</kbd> <kbd>Esc</kbd></dt><dd>show these keys, or hide them</dd></dl></div>`

// emptyFrame is where the script of a page that stays as it was shown reads the count of needs.
func (v *visit) emptyFrame() (page, error) { return page{title: "Console"}, nil }

// pulse answers once there is a new event, or after a while: a process can die with none.
func (v *visit) pulse() (page, error) {
	const longest = 10 * time.Second
	known, _ := strconv.ParseInt(v.query("after"), 10, 64)
	waiting, stop := context.WithTimeout(v.ctx(), longest)
	defer stop()
	defer context.AfterFunc(v.closing, stop)()
	if err := v.fleet.AwaitPulse(waiting, v.person, known); waiting.Err() == nil && err != nil {
		return page{}, err
	}
	return page{status: http.StatusNoContent}, nil
}
