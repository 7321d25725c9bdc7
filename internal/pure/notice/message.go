// Package notice describes a notification and where it goes, and renders it for
// each kind of channel. Whatever an agent wrote, the rendering shows it as text:
// it starts no line, formats nothing, pings nobody, and says where it was cut.
package notice

import "time"

// The modes in which a person is told something.
const (
	Transparent   = "transparent"    // news
	Participatory = "participatory"  // a person must answer
	HonestFailure = "honest_failure" // the work has stopped
)

// Message is one notification. Agent, Title and the text of Fields may be an
// agent's words as it wrote them: the renderers make them safe.
type Message struct {
	// ID stays the same across retries, so that a receiver can drop a repeat.
	ID     string    `json:"id"`
	Agent  string    `json:"agent"`
	Event  string    `json:"event"`
	Mode   string    `json:"mode"`
	At     time.Time `json:"at"`
	Title  string    `json:"title"`
	Fields []Field   `json:"fields,omitempty"`
	// Link is a page of the console, or in a participatory message the page that takes the answer: whoever holds that can answer.
	Link string `json:"link,omitempty"`
	// Commands answer it from a terminal.
	Commands []string `json:"commands,omitempty"`
	// Items are the members of a digest.
	Items []Message `json:"items,omitempty"`
}

// Field is one labelled fact.
type Field struct {
	Label string `json:"label"`
	Text  string `json:"text"`
}
