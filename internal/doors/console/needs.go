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
	"github.com/backstay/backstay/internal/pure/recovery"
	"github.com/backstay/backstay/internal/pure/weblink"
)

// mostCards bounds the first page. Deciding them makes room for the rest.
const mostCards = 50

// needs is the first page: does anything need me?
func (v *visit) needs() (page, error) {
	const mostAgents = 8
	needs, err := v.allNeeds()
	if err != nil {
		return page{}, err
	}
	agents, troubled, next, err := v.agentRows("", mostAgents)
	p, n := page{title: "Needs you", heading: "Nothing needs you", live: true}, len(needs.List)
	var after markup.HTML
	switch {
	case agents == "":
		after = noAgents()
	case needs.More && n <= mostCards:
		after = banner("", "Too many agents have something open for this page to look at them all. Those with a question or an unknown action were taken first.")
	case n > mostCards:
		after = banner("", fill(`These are %s of them. More follow as you decide these.`, mostCards))
	case n == 0:
		after = empty("No action is unknown, and no question is open.", "Approvals, escalations and unknown actions appear here as they come. To see one:", "backstay escalate 'Is anyone there?'")
	}
	switch {
	case n == 1:
		p.heading = "1 thing needs you"
	case n > 1:
		p.heading = fill(`%s%s things need you`, n, when(needs.More, " or more"))
	case troubled > 0:
		p.heading = fill(`Nothing to decide, but look at %s`, plain.Count(troubled, "agent"))
	}
	p.body = v.cards(needs.List) + live("rest", after+section("Agents", agents+when(next != "", more(v.href("/agents"), "All agents"))))
	return p, err
}

// cards never move once they are shown, so that a click lands on what was read. The script only adds to their end.
func (v *visit) cards(needs []engine.Need) markup.HTML {
	return fill(`<div id="cards" class="stack">%s</div>`, each(firstOf(needs, mostCards), v.card))
}

func (v *visit) card(n engine.Need) markup.HTML {
	q, kind, heading, address := n.Question, "escalation", n.Agent+" has a question", weblink.Question(n.Agent, n.Question.ID)
	headline, evidence, fallback := look.Headline(q), look.Facts(q), fill(`With no answer, %s.`, handoff.Timeout(q, v.fleet.Now()))
	var attempt markup.HTML
	if a := n.Action; a != nil {
		attempt = fill(` data-attempt="%s"`, a.Attempts)
		kind, heading, address = "unknown", "Did "+n.Agent+" do this?", weblink.Action(n.Agent, a.Key)
		evidence = look.Command("Command", plain.Exact(q.Call.Command)) + when(a.Action != "" && a.Kind == model.Keyed, fact("Key", a.Key)) +
			fact("Folder", q.Call.Folder) + fact("Goal", n.Goal) + fact("Why", a.Basis) + fact("Tried", q.Tried) + when(a.Next != recovery.Ask, fact("Next", a.Advice))
	} else if q.Call != nil && q.Offers(model.Approve) {
		kind, heading = "approval", "May "+n.Agent+" do this?"
	}
	id := fmt.Sprintf("need-%x", engine.Sum([]byte(address), []byte(n.Shown)))
	// In a one-line field, Enter would press the first button. 600 characters fit an answer's bytes.
	decision := fill(`<form method="post" action="%[1]s"><input type="hidden" name="shown" value="%[2]s">
<label for="%[3]s-note">%[4]s</label><textarea id="%[3]s-note" name="note" rows="1" maxlength="600"></textarea><div class="options">%[5]s</div></form>`,
		v.href(address), n.Shown, id, look.NoteLabel(q), look.Options(q, id))
	switch {
	case q.Answer != nil:
		decision, fallback = v.verdict(*q.Answer), ""
	case !v.person.Operator:
		decision = `<p class="aside">This login may only look. An operator decides.</p>`
	}
	// The buttons come last, so that nobody reaches them without passing the whole command.
	return fill(`<article id="%[1]s" class="card need%[10]s" data-item data-page="%[2]s"%[11]s tabindex="-1" aria-labelledby="%[1]s-heading %[1]s-headline"><div class="evidence">
<header>%[3]s<h2 id="%[1]s-heading">%[4]s</h2><p class="aside">%[5]s · <a href="%[2]s">Details</a></p></header>
<p id="%[1]s-headline" class="said headline">%[6]s</p><dl>%[7]s</dl></div><div class="decision">%[8]s%[9]s</div></article>`,
		id, v.href(address), pill(kind), heading, v.ago(n.Since), headline, evidence, decision, below(fallback), when(q.Answer != nil, " settled"), attempt)
}

// verdict is also what the script puts in place of a card's buttons, as is an action's standing.
func (v *visit) verdict(a model.Answer) markup.HTML {
	word := cmp.Or(map[string]string{model.Approve: "approved", model.Deny: "denied", model.TimedOut: a.Option, model.Withdrawn: a.Option}[a.Option], "answered")
	already := "this was already " + word
	if a.Option == model.TimedOut {
		already = "this had timed out"
	}
	return outcome(already, pill(word)+fill(` <span class="aside">%s</span>`, v.ago(a.At)), permit.Verdict(a))
}

// outcome is how something ended. already tells somebody whose decision came too late.
func outcome(already string, head markup.HTML, words string) markup.HTML {
	return fill(`<div class="verdict" data-already="%s"><p>%s</p><p class="said">%s</p></div>`, already, head, words)
}

func (v *visit) question() (page, error) {
	n, err := v.engine.NeedOfQuestion(v.ctx(), v.query("id"))
	q := n.Question
	if err == nil && q.Trigger == model.TopicUnknown {
		return page{goTo: v.href(weblink.Action(n.Agent, q.Key))}, nil
	}
	about := fact("Question", q.ID) + fact("Topic", q.Trigger) + when(q.Task != "", fact("Task", linked(v.href(weblink.Task(n.Agent, q.Task)), q.Task))) +
		when(q.Key != "" && q.Trigger == model.TopicFailedTwice, fact("Action", linked(v.href(weblink.Action(n.Agent, q.Key)), q.Key)))
	p := page{title: "Question", live: q.Answer == nil, body: v.card(n)}
	if p.live {
		p.body = v.cards([]engine.Need{n})
	}
	p.body += fill(`<div class="card prose">%s</div>`, facts(about)) + more(v.href("/"), "What else needs you")
	return p, err
}

func (v *visit) note() string { return strings.ReplaceAll(v.r.PostForm.Get("note"), "\r\n", "\n") }

// answer leads to the question's own page. On the first, the next question's button would be where this one's was.
func (v *visit) answer() (page, error) {
	a := engine.Answering{ID: v.query("id"), Option: v.r.PostForm.Get("option"), Note: v.note(), By: v.person.Signature}
	return page{goTo: v.own("question", "id", a.ID)}, v.engine.AnswerShown(v.ctx(), v.r.PostForm.Get("shown"), a)
}

func (v *visit) resolve() (page, error) {
	r := engine.Resolution{Key: v.query("key"), As: model.State(v.r.PostForm.Get("option")), Why: v.note(), By: v.person.Signature}
	return page{goTo: v.own("action", "key", r.Key)}, v.engine.ResolveShown(v.ctx(), v.r.PostForm.Get("shown"), r)
}
