// Package look is what the console and the answer page have in common: their style, and the way that a question is shown.
//
// Headings, labels and buttons hold only backstay's words. Whatever an agent may have written
// goes in an element of the class "said", which looks like none of them.
package look

import (
	"cmp"
	_ "embed" // for the style sheet
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/backstay/backstay/internal/pure/handoff"
	"github.com/backstay/backstay/internal/pure/markup"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/plain"
)

// Style has the colours, the type and the controls.
//
//go:embed look.css
var Style string

// Headline is a question in one line, which may be the agent's.
func Headline(q model.Escalation) string { return plain.Exact(handoff.Headline(q)) }

// NoteLabel is that of the field beside the buttons.
func NoteLabel(q model.Escalation) string {
	if q.Offers(model.Reply) {
		return "Your reply, or a note to go with an option"
	}
	return "Note for the agent (optional)"
}

// Facts are the rows of a dl.
func Facts(q model.Escalation) (list markup.HTML) {
	for _, fact := range handoff.Facts(q) {
		class := "said"
		switch fact.Label {
		case "Command", "As part of":
			list += Command(fact.Label, fact.Text)
			continue
		case "Warning":
			class = "warning"
		case "With", "Folder", "Script":
			class = "said literal"
		case "Problem":
			if strings.HasSuffix(Headline(q), fact.Text) {
				continue
			}
		}
		list += markup.Fill(`<dt>%s</dt><dd class="%s">%s</dd>`, fact.Label, class, fact.Text)
	}
	return list
}

// Command is a row of a dl, for text that is plain.Exact. A long one scrolls in its box, and says so first.
func Command(label, text string) markup.HTML {
	const longest = 2000
	if n := utf8.RuneCountInString(text); n > longest {
		return markup.Fill(`<dt>%s</dt><dd><p class="warning">The box holds %s characters. Scroll in it to read them all.</p><div class="said literal command long" tabindex="0">%s</div></dd>`, label, strconv.Itoa(n), text)
	}
	return markup.Fill(`<dt>%s</dt><dd class="said literal command">%s</dd>`, label, text)
}

// Options are a button for each, with its meaning. id sets them apart from another question's on the page.
func Options(q model.Escalation, id string) (list markup.HTML) {
	for _, o := range q.Options {
		class := "meaning"
		if o.Name[0] <= '9' { // the numbered ones are in the agent's words
			class = "said"
		}
		list += markup.Fill(`<button name="option" value="%[1]s" aria-describedby="%[2]s-%[1]s">%[3]s</button><p id="%[2]s-%[1]s" class="%[4]s">%[5]s</p>`,
			o.Name, id, label(o.Name), class, plain.Exact(o.Meaning))
	}
	return list
}

func label(option string) string {
	return cmp.Or(map[string]string{
		model.Approve: "Approve", model.Deny: "Deny", model.Reply: "Send reply", "continue": "Continue", "stop": "Stop",
		string(model.Confirmed): "It happened", string(model.Failed): "It did not",
	}[option], "Choose "+option)
}
