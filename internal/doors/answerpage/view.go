package answerpage

import (
	"cmp"
	_ "embed" // for the style sheet
	"time"

	"github.com/backstay/backstay/internal/doors/look"
	"github.com/backstay/backstay/internal/pure/handoff"
	"github.com/backstay/backstay/internal/pure/markup"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/permit"
	"github.com/backstay/backstay/internal/pure/plain"
)

//go:embed style.css
var style string

// document has a title that says nothing of the question, since link previews show it.
func document(heading string, body markup.HTML) markup.HTML {
	return markup.Fill(`<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="format-detection" content="telephone=no, date=no, address=no, email=no">
<title>%s · backstay</title><style>%s</style></head>
<body><main><h1>%s</h1>%s</main></body></html>
`, heading, markup.HTML(look.Style+style), heading, body)
}

func note(heading, text string) markup.HTML { return document(heading, markup.Fill(`<p>%s</p>`, text)) }

// form is an open question.
type form struct {
	question     model.Escalation
	agent, proof string
	now          time.Time
	// complaint says why the last answer was not taken, and note is the text that came with it.
	complaint, note string
}

// render puts the buttons last, so that nobody reaches them without passing the whole command.
func (f form) render() markup.HTML {
	q := f.question
	var complaint markup.HTML
	if f.complaint != "" {
		complaint = markup.Fill(`<p class="complaint" role="alert">%s</p>`, f.complaint)
	}
	// In a one-line field, Enter would press the first button. 600 characters fit an answer's bytes.
	return document(look.Heading(q), markup.Fill(`<p class="aside">%s · %s · asked %s ago</p>%s<p class="said headline">%s</p><dl>%s</dl>
<form method="post"><input type="hidden" name="proof" value="%s">
<label for="note">%s</label><textarea id="note" name="note" rows="2" maxlength="600">%s</textarea>
<div class="options">%s</div></form><p class="aside">With no answer, %s.</p>`,
		f.agent, q.ID, age(q.RaisedAt, f.now), complaint, look.Headline(q), look.Facts(q), f.proof, look.NoteLabel(q), f.note, look.Options(q, "means"), handoff.Timeout(q, f.now)))
}

func age(then, now time.Time) string { return plain.Span(max(now.Sub(then), time.Second)) }

func outcome(q model.Escalation) markup.HTML {
	return markup.Fill(`<dl><dt>Question</dt><dd class="said">%s</dd><dt>Outcome</dt><dd class="said">%s</dd></dl>`,
		look.Headline(q), plain.Exact(permit.Verdict(*q.Answer)))
}

func receipt(q model.Escalation) markup.HTML {
	heading := cmp.Or(map[string]string{model.Approve: "Approved", model.Deny: "Denied"}[q.Answer.Option], "Answered")
	return document(heading, markup.Fill(`%s<p>Your answer is recorded for the agent. You can close this page.</p>`, outcome(q)))
}

func ended(q model.Escalation, now time.Time) markup.HTML {
	return document("This is already decided", markup.Fill(`%s<p>That was %s ago. This link can change nothing now.</p>`, outcome(q), age(q.Answer.At, now)))
}
